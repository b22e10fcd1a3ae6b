//! Says until when the objects that a watch has delivered may be acted on.
//!
//! Freshness is a deadline and not a flag. A process that was frozen could otherwise act on old
//! objects in the moment before its watches notice how much time has passed.

use std::time::Instant;

use tokio::sync::watch;

use crate::readiness::{NotReadyGuard, Readiness};

/// For each watch of a context, when its objects become stale, or `None` if they are stale.
type Deadlines = Vec<Option<Instant>>;

/// Whether one watch, or every watch of a context, has recently proved to be up to date.
#[derive(Clone, Default)]
pub struct Freshness {
    deadlines: watch::Sender<Deadlines>,
    /// The index of the one watch that this is about, or `None` if it is about all of them.
    only_index: Option<usize>,
}

impl Freshness {
    /// Whether the watched objects may be acted on now.
    pub fn is_fresh(&self) -> bool {
        self.deadline().is_some()
    }

    /// When the objects become stale unless more proof arrives, or `None` if they are stale now.
    pub fn deadline(&self) -> Option<Instant> {
        let deadlines = self.deadlines.borrow();
        let earliest = match self.only_index {
            Some(index) => deadlines[index],
            // `None` sorts first, so one stale watch makes the result `None`.
            None => deadlines.iter().copied().min().flatten(),
        };
        earliest.filter(|deadline| Instant::now() < *deadline)
    }

    /// A channel that signals when a watch of the context becomes stale, or fresh again.
    pub fn changes(&self) -> watch::Receiver<impl Send + Sync + use<>> {
        self.deadlines.subscribe()
    }

    /// Adds a watch, which is stale at first. The process is not ready while the watch is stale.
    pub(crate) fn add_watch(&self, readiness: Readiness) -> FreshnessReporter {
        let mut index = 0;
        self.deadlines.send_modify(|deadlines| {
            index = deadlines.len();
            deadlines.push(None);
        });
        FreshnessReporter {
            deadlines: self.deadlines.clone(),
            index,
            not_ready: Some(readiness.block()),
            readiness,
        }
    }
}

/// The end of a [`Freshness`] that one watch writes to.
pub(crate) struct FreshnessReporter {
    deadlines: watch::Sender<Deadlines>,
    index: usize,
    readiness: Readiness,
    not_ready: Option<NotReadyGuard>,
}

impl FreshnessReporter {
    /// A reporter for a watch on which neither decisions nor readiness depend.
    pub(crate) fn unobserved() -> Self {
        Freshness::default().add_watch(Readiness::default())
    }

    /// The freshness of this watch alone.
    pub(crate) fn freshness(&self) -> Freshness {
        Freshness {
            deadlines: self.deadlines.clone(),
            only_index: Some(self.index),
        }
    }

    pub(crate) fn set_fresh_until(&mut self, deadline: Instant) {
        if deadline <= Instant::now() {
            return self.set_stale();
        }
        self.not_ready = None;
        self.deadlines.send_if_modified(|deadlines| {
            let old_deadline = deadlines[self.index].replace(deadline);
            // Merely moving the deadline wakes nobody, so that the loops of an idle process sleep.
            old_deadline.is_none_or(|old| old <= Instant::now())
        });
    }

    pub(crate) fn set_stale(&mut self) {
        self.not_ready = Some(self.readiness.block());
        self.deadlines
            .send_if_modified(|deadlines| deadlines[self.index].take().is_some());
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn in_minutes(minutes: u64) -> Instant {
        Instant::now() + Duration::from_mins(minutes)
    }

    #[test]
    fn a_context_is_as_fresh_and_as_ready_as_its_stalest_watch() {
        let context = Freshness::default();
        let readiness = Readiness::default();
        let mut pools = context.add_watch(readiness.clone());
        let mut nodes = context.add_watch(readiness.clone());
        let soon = in_minutes(1);

        pools.set_fresh_until(soon);
        assert!(pools.freshness().is_fresh());
        assert!(!context.is_fresh());
        assert!(!readiness.is_ready());

        nodes.set_fresh_until(in_minutes(2));
        assert_eq!(context.deadline(), Some(soon));
        assert!(readiness.is_ready());
    }

    #[test]
    fn a_deadline_that_has_passed_is_stale_before_the_watch_says_so() {
        let watch = FreshnessReporter::unobserved();

        watch.deadlines.send_replace(vec![Some(Instant::now())]);

        assert!(!watch.freshness().is_fresh());
    }

    #[test]
    fn only_a_change_between_fresh_and_stale_wakes_a_loop() {
        let mut watch = FreshnessReporter::unobserved();
        let mut changes = watch.freshness().changes();

        watch.set_fresh_until(in_minutes(1));
        assert!(changes.borrow_and_update().has_changed());

        watch.set_fresh_until(in_minutes(2));
        assert!(!changes.borrow_and_update().has_changed());

        watch.set_stale();
        assert!(changes.borrow_and_update().has_changed());
    }
}
