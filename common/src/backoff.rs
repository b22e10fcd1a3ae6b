//! Delays between retries.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(200);
const LONGEST: Duration = Duration::from_secs(15);

/// Doubles with each failure, with jitter so that retries do not march in step. The default is a fresh start.
#[derive(Clone, Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Counts a failure, and returns how long to wait.
    pub fn fail(&mut self) -> Duration {
        let ceiling = FIRST
            .saturating_mul(2u32.saturating_pow(self.failures))
            .min(LONGEST);
        self.failures = self.failures.saturating_add(1);
        ceiling.mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grows_to_a_ceiling_and_stays_there() {
        let mut backoff = Backoff::default();
        let delays: Vec<_> = (0..100).map(|_| backoff.fail()).collect();
        assert!(delays[0] <= FIRST);
        assert!(
            delays[7..]
                .iter()
                .all(|delay| (LONGEST / 2..=LONGEST).contains(delay))
        );
        assert_ne!(delays[98], delays[99]);
    }
}
