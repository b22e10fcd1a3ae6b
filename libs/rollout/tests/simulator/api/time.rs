//! The simulator's times, which are seconds since the Unix epoch.

use jiff::Timestamp;

/// The controller's settle time.
pub(crate) const SETTLE: i64 = 5;

pub(crate) fn timestamp(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}
