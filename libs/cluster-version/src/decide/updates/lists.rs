//! Sets `status.availableUpdates`, `status.conditionalUpdates` and the `RetrievedUpdates`
//! condition.

use jiff::{SignedDuration, Timestamp};
use mco_crds::{ClusterVersionStatus, Condition, ConditionalUpdate};

use super::graph::{GraphAnswer, RiskyUpdate, Updates};
use super::query::{GraphQuery, QueryError};
use super::risks::recommended_condition;
use crate::decide::conditions::{self, RETRIEVED_UPDATES};

/// Lists that could not be refreshed for this long are dropped.
const MAX_LIST_AGE: SignedDuration = SignedDuration::from_hours(24);

/// Fills the lists from the graph's `answer` to `query`.
///
/// Without a good answer, the lists in `status` stay if they belong to the same query and are not
/// too old. `stored_query` is the query that they belong to.
pub(crate) fn set_lists(
    status: &mut ClusterVersionStatus,
    query: &Result<GraphQuery, QueryError>,
    stored_query: Option<&GraphQuery>,
    answer: Option<&GraphAnswer>,
    now: Timestamp,
) {
    let is_same_query = matches!(query, Ok(query) if stored_query == Some(query));
    if let Some(Ok(updates)) = answer {
        replace_lists(status, updates, now);
    } else if !is_same_query || has_failed_too_long(status, now) {
        status.available_updates = None;
        status.conditional_updates.clear();
    }

    let condition = match (query, answer) {
        (Err(error), _) => Condition::new(RETRIEVED_UPDATES, false)
            .reason(error.reason())
            .message(error.to_string()),
        (Ok(_), Some(Err(error))) => Condition::new(RETRIEVED_UPDATES, false)
            .reason(error.reason())
            .message(format!("Unable to retrieve available updates: {error}")),
        (Ok(_), Some(Ok(_))) => Condition::new(RETRIEVED_UPDATES, true),
        // After a restart, the stored condition stays until the graph answers again.
        (Ok(_), None) if is_same_query => return,
        (Ok(_), None) => Condition::unknown(RETRIEVED_UPDATES).reason("Retrieving"),
    };
    conditions::set(&mut status.conditions, condition, now);
}

fn has_failed_too_long(status: &ClusterVersionStatus, now: Timestamp) -> bool {
    let failure = status.conditions.get_if_false(RETRIEVED_UPDATES);
    match failure.and_then(Condition::since) {
        Some(since) => now.duration_since(since) >= MAX_LIST_AGE,
        None => false,
    }
}

fn replace_lists(status: &mut ClusterVersionStatus, updates: &Updates, now: Timestamp) {
    // Upstream writes null, and not an empty list, when there are no updates.
    status.available_updates = if updates.recommended.is_empty() {
        None
    } else {
        Some(updates.recommended.clone())
    };

    let previous = std::mem::take(&mut status.conditional_updates);
    for risky in &updates.risky {
        let update = conditional_update(risky, &previous, now);
        status.conditional_updates.push(update);
    }
}

/// Starts from the previous entry for the same image, so that its condition keeps its time.
fn conditional_update(
    risky: &RiskyUpdate,
    previous: &[ConditionalUpdate],
    now: Timestamp,
) -> ConditionalUpdate {
    let image = &risky.release.image;
    let previous_entry = previous.iter().find(|entry| entry.release.image == *image);

    let mut update = previous_entry.cloned().unwrap_or_default();
    update.release = risky.release.clone();
    update.risks = risky.risks.clone();
    let recommended = recommended_condition(&risky.risks);
    conditions::set(&mut update.conditions, recommended, now);
    update
}
