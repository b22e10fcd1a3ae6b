//! Works out when a pool's next round of patching is due.
//!
//! If `every` counted from the very moment at which a round began, each round would begin a little
//! later than the last. With `every: 168h` and one weekly window, one of them would miss its window
//! and wait for a week. So `every` counts from the opening of the window in which a round began.

use jiff::{SignedDuration, Timestamp};
use mco_crds::parsed::{PatchSettings, RolloutSchedule};

use super::context::PoolContext;
use crate::record::{PatchRound, Record};
use crate::time::add_duration;

/// How far back the opening of a window is looked for. That covers a window of a whole weekend.
const MAX_WINDOW_AGE: SignedDuration = SignedDuration::from_hours(72);
const SEARCH_STEP: SignedDuration = SignedDuration::from_mins(15);
/// When the clocks go forward, a weekly window opens after 167 hours.
const CLOCK_CHANGE: SignedDuration = SignedDuration::from_mins(61);

/// When a pool is patched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PatchSchedule {
    /// When the latest round began, if one has.
    pub began: Option<Timestamp>,
    /// When the next round is due. It begins then, or as soon afterwards as a window is open, the
    /// pool is not paused, and the latest round has finished. This time may be in the past.
    pub next_due: Timestamp,
}

impl PatchSchedule {
    /// Returns `None` unless the pool's rollout policy has `patching`.
    pub(crate) fn of(context: &PoolContext, record: &Record) -> Option<Self> {
        let policy = context.pool.valid_policy()?;
        let settings = policy.patching.as_ref()?;
        let next_due = match &record.patching {
            Some(round) if round.scope == settings.scope => {
                due_after(round, settings, &policy.schedule)
            }
            _ => context.now,
        };
        let began = record.patching.as_ref().map(|round| round.began);
        Some(Self { began, next_due })
    }
}

fn due_after(round: &PatchRound, settings: &PatchSettings, windows: &RolloutSchedule) -> Timestamp {
    let due = add_duration(round.counts_from, settings.every);
    let tolerance = CLOCK_CHANGE.min(settings.every / 4);
    let earlier = windows.closed_period(add_duration(due, -tolerance));
    match earlier.and_then(|closed| closed.until) {
        Some(opening) => opening.min(due),
        None => due,
    }
}

/// The time from which `every` counts for a round that begins at `now`, in an open window. That is
/// the window's opening, unless that was so long ago that the next round would follow too soon.
pub(crate) fn counts_from(
    now: Timestamp,
    settings: &PatchSettings,
    windows: &RolloutSchedule,
) -> Timestamp {
    let max_age = MAX_WINDOW_AGE.min(settings.every / 2);
    let mut age = SEARCH_STEP;
    while age <= max_age {
        if let Some(closed) = windows.closed_period(add_duration(now, -age)) {
            return closed.until.unwrap_or(now).min(now);
        }
        age += SEARCH_STEP;
    }
    now
}

#[cfg(test)]
mod tests {
    use mco_crds::parsed::ValidatedRolloutPolicy;
    use serde_json::{Value, json};

    use super::*;

    /// When the next round is due, under this policy, after one that began at `began`.
    fn next_due(mut spec: Value, every: &str, began: &str) -> String {
        spec["patching"] = json!({"updates": "All", "every": every});
        let policy = ValidatedRolloutPolicy::read(&spec).unwrap();
        let settings = policy.patching.as_ref().unwrap();
        let counts_from = counts_from(began.parse().unwrap(), settings, &policy.schedule);
        let round = json!({"began": began, "countsFrom": counts_from, "scope": settings.scope});
        let round = serde_json::from_value(round).unwrap();
        due_after(&round, settings, &policy.schedule).to_string()
    }

    fn tuesdays_in(time_zone: &str) -> Value {
        let window = json!({"days": ["Tue"], "start": "02:00", "end": "02:45"});
        json!({"timeZone": time_zone, "windows": [window]})
    }

    #[test]
    fn without_windows_the_time_counts_from_the_beginning_of_a_round() {
        let due = next_due(json!({}), "24h", "2027-01-05T02:40:00Z");

        assert_eq!(due, "2027-01-06T02:40:00Z");
    }

    #[test]
    fn a_round_that_began_late_in_its_window_does_not_delay_the_next() {
        let due = next_due(tuesdays_in("UTC"), "168h", "2027-01-05T02:40:00Z");

        assert_eq!(due, "2027-01-12T02:00:00Z");
    }

    #[test]
    fn a_weekly_round_does_not_miss_its_window_when_the_clocks_go_forward() {
        let due = next_due(tuesdays_in("Europe/Berlin"), "168h", "2027-03-23T01:00:00Z");

        assert_eq!(due, "2027-03-30T00:00:00Z");
    }

    #[test]
    fn a_long_window_does_not_let_one_round_follow_another_at_once() {
        let all_day = json!({"windows": [{"days": ["Tue"], "start": "00:00", "end": "23:00"}]});

        let due = next_due(all_day, "6h", "2027-01-05T12:00:00Z");

        assert_eq!(due, "2027-01-05T18:00:00Z");
    }
}
