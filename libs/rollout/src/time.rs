//! Time arithmetic, and the deadlines that tell the controller when to decide again.

use jiff::{SignedDuration, Timestamp};

/// Returns `time` plus `duration`, or the latest possible time if the sum overflows.
pub(crate) fn add_duration(time: Timestamp, duration: SignedDuration) -> Timestamp {
    time.saturating_add(duration).unwrap_or(Timestamp::MAX)
}

/// The API server stores whole seconds. Rounding up ensures that no soak is cut short.
pub(crate) fn round_up_to_second(time: Timestamp) -> Timestamp {
    let has_fraction = time.subsec_nanosecond() > 0;
    let second = time.as_second() + i64::from(has_fraction);
    Timestamp::from_second(second).unwrap_or(time)
}

/// Collects the future times at which a decision could change although no object has changed.
///
/// The steps of a decision compare times through [`Deadlines::has_passed`], so a step cannot wait
/// for a time without also arranging for the controller to wake up then.
#[derive(Debug)]
pub(crate) struct Deadlines {
    now: Timestamp,
    earliest: Option<Timestamp>,
}

impl Deadlines {
    pub(crate) fn new(now: Timestamp) -> Self {
        Self {
            now,
            earliest: None,
        }
    }

    /// Returns whether `deadline` has come, and remembers it if it has not.
    pub(crate) fn has_passed(&mut self, deadline: Timestamp) -> bool {
        self.add(deadline);
        deadline <= self.now
    }

    /// Remembers `deadline`, if it lies in the future.
    pub(crate) fn add(&mut self, deadline: Timestamp) {
        if deadline <= self.now {
            return;
        }
        self.earliest = match self.earliest {
            Some(earliest) => Some(earliest.min(deadline)),
            None => Some(deadline),
        };
    }

    pub(crate) fn earliest(&self) -> Option<Timestamp> {
        self.earliest
    }
}
