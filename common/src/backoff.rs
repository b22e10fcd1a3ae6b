//! Delays between retries.

use std::time::Duration;

const FIRST_DELAY: Duration = Duration::from_millis(200);
const MAX_DELAY: Duration = Duration::from_secs(15);

/// An exponential backoff. To reset it after a success, replace it with `Backoff::default()`.
#[derive(Clone, Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Counts a failure, and returns how long to wait before the next attempt.
    pub fn fail(&mut self) -> Duration {
        let factor = 2u32.saturating_pow(self.failures);
        let full_delay = FIRST_DELAY.saturating_mul(factor).min(MAX_DELAY);
        self.failures = self.failures.saturating_add(1);

        // Wait for a random 50% to 100% of the delay, so that processes which failed together do
        // not all retry together.
        let jitter = 0.5 + fastrand::f64() / 2.0;
        full_delay.mul_f64(jitter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_grows_to_a_maximum_and_keeps_its_jitter() {
        let mut backoff = Backoff::default();

        let delays: Vec<_> = (0..100).map(|_| backoff.fail()).collect();

        assert!(delays[0] <= FIRST_DELAY);
        for delay in &delays[7..] {
            assert!((MAX_DELAY / 2..=MAX_DELAY).contains(delay), "{delay:?}");
        }
        assert_ne!(delays[98], delays[99]);
    }
}
