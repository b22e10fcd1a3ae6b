//! Reads and prunes `status.history`, which lists the accepted releases, newest first.

use mco_crds::HistoryEntry;

const MAX_ENTRIES: usize = 100;

/// The values of an entry's `state`.
#[derive(Clone, Copy, strum::IntoStaticStr)]
pub(super) enum EntryState {
    /// The release was accepted, and has not been applied in full.
    Partial,
    /// All of the release was applied and was healthy. An entry never leaves this state.
    Completed,
}

impl EntryState {
    pub(super) fn as_str(self) -> &'static str {
        self.into()
    }
}

/// How the target is applied. The names are upstream's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    /// No release has ever been completed. Components start together, as they may need each other.
    Install,
    /// An earlier release was completed, but the target was not. The manifests are applied in
    /// stages, and each stage waits for the one before it.
    Update,
    /// The target has been completed, and is being kept applied.
    Reconcile,
}

pub(super) fn mode(history: &[HistoryEntry]) -> Mode {
    match history.iter().position(is_completed) {
        None => Mode::Install,
        Some(0) => Mode::Reconcile,
        Some(_) => Mode::Update,
    }
}

pub(super) fn is_completed(entry: &HistoryEntry) -> bool {
    entry.state == EntryState::Completed.as_str()
}

pub(super) fn newest_completed(history: &[HistoryEntry]) -> Option<&HistoryEntry> {
    history.iter().find(|entry| is_completed(entry))
}

/// Drops the entries that tell least about the cluster's past, until the history fits its limit.
pub(super) fn prune(history: &mut Vec<HistoryEntry>) {
    while history.len() > MAX_ENTRIES {
        let lowest = (0..history.len()).min_by_key(|&index| score(history, index));
        history.remove(lowest.unwrap_or_default());
    }
}

/// Upstream's score, `weight - 1.01 * index`, in hundredths. One place in age thus counts for
/// slightly more than one point of weight.
fn score(history: &[HistoryEntry], index: usize) -> i64 {
    weight(history, index) * 100 - index as i64 * 101
}

/// How much an entry is worth keeping, by upstream's rules.
fn weight(history: &[HistoryEntry], index: usize) -> i64 {
    const NEWEST_ALWAYS_KEPT: usize = 5;
    const ALWAYS_KEPT: i64 = 1000;
    const FIRST_OR_LAST_OF_ITS_MINOR: i64 = 30;
    const PARTIAL_BETWEEN_MINORS: i64 = 20;
    const PARTIAL_BETWEEN_PATCHES: i64 = -20;

    let is_oldest = index + 1 == history.len();
    if index < NEWEST_ALWAYS_KEPT || is_oldest {
        return ALWAYS_KEPT;
    }

    // These are the nearest completed entries on either side.
    let newer = history[..index].iter().rfind(|entry| is_completed(entry));
    let older = newest_completed(&history[index + 1..]);

    let entry = &history[index];
    if is_completed(entry) {
        return match (newer, older) {
            (None, _) => ALWAYS_KEPT,
            (Some(newer), Some(older)) if same_minor(entry, newer) && same_minor(entry, older) => 0,
            (Some(_), _) => FIRST_OR_LAST_OF_ITS_MINOR,
        };
    }
    match (newer, older) {
        (Some(newer), Some(older)) if !same_minor(newer, older) => PARTIAL_BETWEEN_MINORS,
        (Some(newer), Some(older)) if newer.version != older.version => PARTIAL_BETWEEN_PATCHES,
        _ => 0,
    }
}

/// Compares the versions as text, since a stored version need not be a semantic version.
fn same_minor(first: &HistoryEntry, second: &HistoryEntry) -> bool {
    let first_major_minor = first.version.split('.').take(2);
    let second_major_minor = second.version.split('.').take(2);
    first_major_minor.eq(second_major_minor)
}
