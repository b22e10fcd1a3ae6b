//! The faults that a proxy can inject, and the decision of which request gets which.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use http::StatusCode;
use serde_json::{Value, json};

/// How long the proxy asks a program to wait when it throttles a request.
pub const RETRY_AFTER: Duration = Duration::from_secs(2);

/// What goes wrong behind a proxy. By default nothing does.
///
/// Requests for leases and the access reviews at start-up suffer none of these faults. Writes are
/// numbered from 1.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// The write with this number is made but never answered, and no later write is made. The
    /// cluster is then as if the program had died right after that write.
    pub cut_at: Option<usize>,
    /// The write with this number is made, but its reply is lost.
    pub lose_reply_at: Option<usize>,
    /// With a generator, some writes are answered 409, 429 or 500 or lose their reply, and some
    /// watches end with 410.
    pub random_errors: Option<fastrand::Rng>,
    /// The events of this resource, such as `nodes`, arrive late by [`Self::watch_delay`].
    pub delayed_resource: Option<&'static str>,
    /// How late the events of [`Self::delayed_resource`] arrive.
    pub watch_delay: Duration,
    /// Every watch on this resource, whether open or new, delivers nothing more and never ends.
    pub silent_resource: Option<&'static str>,
    /// A list that accepts any resource version gets this one, as from a cache that has fallen behind.
    pub cache_version: Option<String>,
    /// The write with this number is made late, by [`Self::write_delay`].
    pub slow_write_at: Option<usize>,
    /// All writes to this resource are made late, by [`Self::write_delay`].
    pub slow_resource: Option<&'static str>,
    /// How long a slow write waits, as if for a webhook. It is made even if its sender has gone.
    pub write_delay: Duration,
}

/// What the proxy does with one write.
#[derive(Clone, Copy)]
pub(super) enum WriteAction {
    /// Answer with this error, and do not make the write.
    Reject(StatusCode),
    /// Neither make the write nor answer it.
    Ignore,
    /// Make the write, and treat its reply in this way.
    Forward(ReplyAction),
}

/// What the proxy does with the API server's reply to a write.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ReplyAction {
    /// Pass the reply on.
    Deliver,
    /// Break the connection instead of passing the reply on.
    Lose,
    /// Keep the sender waiting forever. This is the write at [`Faults::cut_at`].
    Withhold,
}

/// The faults of one proxy, and the counts that say when they apply.
#[derive(Default)]
pub(super) struct Injector {
    faults: Faults,
    writes: usize,
    /// How many writes were passed on to the API server and have no answer yet.
    writes_in_flight: usize,
    /// The path of the write at [`Faults::cut_at`], once the API server has answered it.
    cut_path: Option<String>,
    /// Requests whose URL contains this are throttled.
    pub(super) throttled_part: Option<&'static str>,
    /// The time and the URL of every request so far.
    requests: Vec<(Instant, String)>,
}

impl Injector {
    pub(super) fn replace_faults(&mut self, faults: Faults) {
        self.faults = faults;
        self.writes = 0;
        self.cut_path = None;
    }

    pub(super) fn cancel_cut(&mut self) {
        self.faults.cut_at = None;
        self.cut_path = None;
    }

    pub(super) fn writes(&self) -> usize {
        self.writes
    }

    pub(super) fn is_idle(&self) -> bool {
        self.writes_in_flight == 0
    }

    pub(super) fn cut_path(&self) -> Option<String> {
        if self.is_idle() {
            self.cut_path.clone()
        } else {
            None
        }
    }

    pub(super) fn note_request(&mut self, url: &str) {
        self.requests.push((Instant::now(), url.to_owned()));
    }

    pub(super) fn times_of_requests(&self, part: &str) -> Vec<Instant> {
        let matching = self.requests.iter().filter(|(_, url)| url.contains(part));
        matching.map(|(time, _)| *time).collect()
    }

    pub(super) fn is_throttled(&self, url: &str) -> bool {
        self.throttled_part.is_some_and(|part| url.contains(part))
    }

    /// The URL that asks the real API server for what [`Faults::cache_version`] calls for, if any.
    pub(super) fn url_of_outdated_list(&self, url: &str) -> Option<String> {
        let version = self.faults.cache_version.as_ref()?;
        let (before, after) = url.split_once("resourceVersion=0")?;
        Some(format!(
            "{before}resourceVersion={version}&resourceVersionMatch=Exact{after}"
        ))
    }

    pub(super) fn is_watch_silent(&self, path: &str) -> bool {
        let resource = self.faults.silent_resource;
        resource.is_some_and(|resource| path.ends_with(resource))
    }

    /// How long to hold back the write that has just begun, which is to this path.
    pub(super) fn write_delay(&self, path: &str) -> Duration {
        let resource = self.faults.slow_resource;
        let is_slow_resource = resource.is_some_and(|resource| path.contains(resource));
        if is_slow_resource || self.faults.slow_write_at == Some(self.writes) {
            return self.faults.write_delay;
        }
        Duration::ZERO
    }

    /// Counts a write and decides on it. A forwarded write must end with [`Self::finish_write`].
    pub(super) fn begin_write(&mut self) -> WriteAction {
        self.writes += 1;

        // Every write draws a number, so that a seed gives the same errors wherever the cut is.
        let random_action = self.random_write_action();
        let action = self.planned_write_action().unwrap_or(random_action);
        if let WriteAction::Forward(_) = action {
            self.writes_in_flight += 1;
        }
        action
    }

    /// Records that the API server has answered a forwarded write.
    pub(super) fn finish_write(&mut self, path: String, reply_action: ReplyAction) {
        self.writes_in_flight -= 1;
        if reply_action == ReplyAction::Withhold {
            self.cut_path = Some(path);
        }
    }

    /// How long to hold back the events of the watch on this path.
    pub(super) fn watch_delay(&self, path: &str) -> Duration {
        match self.faults.delayed_resource {
            Some(resource) if path.ends_with(resource) => self.faults.watch_delay,
            _ => Duration::ZERO,
        }
    }

    /// Decides whether a watch ends with 410 in place of its next events. One time in 40 it does.
    pub(super) fn should_expire_watch(&mut self) -> bool {
        match &mut self.faults.random_errors {
            Some(random) => random.u8(..40) == 0,
            None => false,
        }
    }

    fn planned_write_action(&self) -> Option<WriteAction> {
        if let Some(last_write) = self.faults.cut_at {
            if self.writes > last_write {
                return Some(WriteAction::Ignore);
            }
            if self.writes == last_write {
                return Some(WriteAction::Forward(ReplyAction::Withhold));
            }
        }
        if self.faults.lose_reply_at == Some(self.writes) {
            return Some(WriteAction::Forward(ReplyAction::Lose));
        }
        None
    }

    /// Each of the four random errors hits one write in 30.
    fn random_write_action(&mut self) -> WriteAction {
        let Some(random) = &mut self.faults.random_errors else {
            return WriteAction::Forward(ReplyAction::Deliver);
        };
        match random.u8(..30) {
            0 => WriteAction::Reject(StatusCode::CONFLICT),
            1 => WriteAction::Reject(StatusCode::TOO_MANY_REQUESTS),
            2 => WriteAction::Reject(StatusCode::INTERNAL_SERVER_ERROR),
            3 => WriteAction::Forward(ReplyAction::Lose),
            _ => WriteAction::Forward(ReplyAction::Deliver),
        }
    }
}

/// An [`Injector`] that the proxy's handle and all of its connections share.
#[derive(Clone, Default)]
pub(super) struct SharedInjector(Arc<Mutex<Injector>>);

impl SharedInjector {
    pub(super) fn lock(&self) -> MutexGuard<'_, Injector> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The Status object with which the API server would report this error.
pub(super) fn failure_status(code: StatusCode) -> Value {
    json!({
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code.as_u16(),
        "message": "an injected fault",
    })
}
