//! How often a watch must prove that it is up to date.

use std::time::Duration;

/// The lengths of a watch's rounds. Shorter rounds notice silence sooner, and cost more requests.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// The length of a round when nothing is happening.
    pub(super) longest_round: Duration,
    /// How late a round may end before its connection counts as silent.
    pub(super) grace: Duration,
}

impl Pace {
    /// For the caches of a leader, which decides for the whole cluster. They are never used when
    /// they are more than 10 seconds old.
    pub(crate) const STRICT: Self = Self {
        longest_round: Duration::from_secs(5),
        grace: Duration::from_secs(5),
    };

    /// For watches of which a cluster may have thousands, such as each daemon's watch on its Node.
    pub(crate) const RELAXED: Self = Self {
        longest_round: Duration::from_secs(60),
        grace: Duration::from_secs(10),
    };

    /// For how long one proof keeps a watch fresh.
    pub(crate) fn max_age(self) -> Duration {
        self.longest_round + self.grace
    }
}
