//! When the next reconcile is due, if no change to the Node or to a file triggers one sooner.

use std::time::{Duration, Instant};

use crate::host::HostStatus;

/// The longest time between reconciles. A periodic reconcile finds the drift that raises no inotify
/// event, such as a mount over a managed path.
pub(super) const RESYNC_INTERVAL: Duration = Duration::from_secs(300);

/// The shortest time between reconciles on a node that has its desired config. This limits the work
/// that a frequently written file can cause.
pub(super) const IDLE_MIN_INTERVAL: Duration = Duration::from_millis(200);

const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);
pub(super) const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);

/// The delay after a failure, given the one that came before it.
pub(super) fn next_retry_delay(earlier: Option<Duration>) -> Duration {
    match earlier {
        Some(earlier) => (earlier * 2).min(MAX_RETRY_DELAY),
        None => FIRST_RETRY_DELAY,
    }
}

/// Spaces out the tries at an update that keeps failing.
#[derive(Default)]
pub(super) struct RetryBackoff {
    scheduled: Option<ScheduledRetry>,
}

struct ScheduledRetry {
    /// The desired config at the time of the failure.
    config: String,
    /// Whether the force file existed at the time of the failure.
    had_force_file: bool,
    delay: Duration,
    due: Instant,
}

impl RetryBackoff {
    /// Schedules the next try and returns its delay, which doubles with each failure of one config.
    pub(super) fn record_failure(&mut self, config: &str, host: &HostStatus) -> Duration {
        let earlier = self
            .scheduled
            .as_ref()
            .filter(|earlier| earlier.config == config);
        let delay = next_retry_delay(earlier.map(|earlier| earlier.delay));
        self.scheduled = Some(ScheduledRetry {
            config: config.to_owned(),
            had_force_file: host.has_force_file,
            delay,
            due: Instant::now() + delay,
        });
        delay
    }

    /// How long an update to `config` still has to wait, or `None` if it may start.
    ///
    /// Choosing another config, or creating or removing the force file, ends the wait.
    pub(super) fn remaining_wait(&self, config: &str, host: &HostStatus) -> Option<Duration> {
        let retry = self.scheduled.as_ref()?;
        if retry.config != config || retry.had_force_file != host.has_force_file {
            return None;
        }
        retry.due.checked_duration_since(Instant::now())
    }

    pub(super) fn reset(&mut self) {
        self.scheduled = None;
    }
}
