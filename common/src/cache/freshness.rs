//! Says until when the objects that a watch has delivered may be acted on.
//!
//! Freshness is a deadline and not a flag. A process that was frozen could otherwise act on old
//! objects in the moment before its watches notice how much time has passed.

use std::time::Instant;

use tokio::sync::watch;

use crate::readiness::{NotReadyGuard, Readiness};

/// A stretch of time throughout which a watch is known to be up to date.
#[derive(Clone, Copy)]
struct FreshPeriod {
    since: Instant,
    until: Instant,
}

impl FreshPeriod {
    fn is_current(&self) -> bool {
        Instant::now() < self.until
    }
}

/// The latest fresh period of each watch of a context, or `None` for a watch that has failed.
type Periods = Vec<Option<FreshPeriod>>;

/// Whether one watch, or every watch of a context, has recently proved to be up to date.
#[derive(Clone, Default)]
pub struct Freshness {
    periods: watch::Sender<Periods>,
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
        Some(self.current_period()?.until)
    }

    /// Since when the objects have been fresh without a break, or `None` if they are stale now.
    ///
    /// Whatever was worked out from them before that time may have missed changes of any age.
    pub fn fresh_since(&self) -> Option<Instant> {
        Some(self.current_period()?.since)
    }

    /// A channel that signals when a watch of the context becomes stale, or fresh again.
    pub fn changes(&self) -> watch::Receiver<impl Send + Sync + use<>> {
        self.periods.subscribe()
    }

    /// Adds a watch, which is stale at first. The process is not ready while the watch is stale.
    pub(crate) fn add_watch(&self, readiness: Readiness) -> FreshnessReporter {
        let mut index = 0;
        self.periods.send_modify(|periods| {
            index = periods.len();
            periods.push(None);
        });
        FreshnessReporter {
            periods: self.periods.clone(),
            index,
            not_ready: Some(readiness.block()),
            readiness,
        }
    }

    fn current_period(&self) -> Option<FreshPeriod> {
        let periods = self.periods.borrow();
        let period = match self.only_index {
            Some(index) => periods[index],
            None => overlap(&periods),
        };
        period.filter(FreshPeriod::is_current)
    }
}

/// The time in which all of the watches are fresh, or `None` if one of them has failed.
fn overlap(periods: &Periods) -> Option<FreshPeriod> {
    let mut overlap = (*periods.first()?)?;
    for period in periods {
        let period = period.as_ref()?;
        overlap.since = overlap.since.max(period.since);
        overlap.until = overlap.until.min(period.until);
    }
    Some(overlap)
}

/// The end of a [`Freshness`] that one watch writes to.
pub(crate) struct FreshnessReporter {
    periods: watch::Sender<Periods>,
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
            periods: self.periods.clone(),
            only_index: Some(self.index),
        }
    }

    pub(crate) fn set_fresh_until(&mut self, until: Instant) {
        if until <= Instant::now() {
            return self.set_stale();
        }
        self.not_ready = None;
        self.periods.send_if_modified(|periods| {
            let unbroken = periods[self.index].filter(FreshPeriod::is_current);
            let since = match unbroken {
                Some(period) => period.since,
                None => Instant::now(),
            };
            periods[self.index] = Some(FreshPeriod { since, until });
            // Merely moving the deadline wakes nobody, so that the loops of an idle process sleep.
            unbroken.is_none()
        });
    }

    pub(crate) fn set_stale(&mut self) {
        self.not_ready = Some(self.readiness.block());
        self.periods
            .send_if_modified(|periods| periods[self.index].take().is_some());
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

        let now = Instant::now();
        let ended = FreshPeriod {
            since: now,
            until: now,
        };
        watch.periods.send_replace(vec![Some(ended)]);

        assert!(!watch.freshness().is_fresh());
    }

    #[test]
    fn a_break_in_any_watch_begins_a_new_fresh_period() {
        let context = Freshness::default();
        let mut pools = context.add_watch(Readiness::default());
        let mut nodes = context.add_watch(Readiness::default());
        pools.set_fresh_until(in_minutes(1));
        nodes.set_fresh_until(in_minutes(1));
        let first = context.fresh_since().unwrap();

        pools.set_fresh_until(in_minutes(2));
        assert_eq!(context.fresh_since(), Some(first));

        pools.set_stale();
        assert_eq!(context.fresh_since(), None);

        pools.set_fresh_until(in_minutes(2));
        assert!(context.fresh_since().unwrap() > first);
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
