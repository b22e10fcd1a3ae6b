//! Lets a command read the cluster again and again, without listing it again.
//!
//! After [`Connection::follow`], each list leaves a [`Mirror`] behind, which answers later reads of
//! that resource. A command then takes *looks* at the cluster with its usual reads, and calls
//! [`Connection::wait_for_change`] between them.
//!
//! A mirror whose watch ends, for whatever reason, is dropped, and the next look lists its resource.
//! An account that may list but not watch therefore polls, and needs no code of its own.
//!
//! Each watch has its own delay, so mirrors can show a mix of states that the cluster never had. A
//! command must call [`Connection::forget_mirrors`] and look once more before it gives a verdict.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use kube::api::ListParams;
use tokio::sync::Notify;
use tokio::time::{sleep_until, timeout_at};

use super::connection::Connection;
use super::list::ListDenied;
use super::mirror::{Mirror, Mirrored, WatchEnd};

/// The pause after a look is this many times as long as that look took. All changes that arrive
/// during the pause share the next look.
const PAUSE_FACTOR: u32 = 4;
const MIN_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(30);

/// The time between looks while no watch has news. Such a look notices what no watch can report:
/// that time has passed, that a CRD or a right has been added, or that a Secret has a new value.
const IDLE_INTERVAL: Duration = Duration::from_secs(5);

/// How long a resource is polled before its watch is asked for again. An API server that has just
/// started can refuse a right that the account does have.
const FORBIDDEN_WATCH_RETRY: Duration = Duration::from_secs(60);

/// After this long without a look that listed everything, the next one does. An API server whose cache
/// is stuck keeps its watches open and sends nothing, which looks the same as a quiet cluster.
const RELIST_INTERVAL: Duration = Duration::from_secs(120);

/// A resource's URL path, and the type in which its objects are kept.
type MirrorKey = (String, TypeId);

/// What a connection remembers from one look to the next.
pub(super) struct Following {
    mirrors: BTreeMap<MirrorKey, Mirror>,
    /// The lists that were denied, by path, and when.
    denied_lists: BTreeMap<String, (ListDenied, Instant)>,
    /// The watches that were forbidden, by path, and when.
    forbidden_watches: BTreeMap<String, Instant>,
    news: Rc<Notify>,
    listed_all_at: Instant,
    look: Look,
}

/// The look that is under way.
struct Look {
    started: Instant,
    time_in_lists: Duration,
    /// Whether a list has failed or cannot be watched, so that only another list can bring news.
    must_list_again: bool,
}

impl Look {
    fn begin() -> Self {
        Self {
            started: Instant::now(),
            time_in_lists: Duration::ZERO,
            must_list_again: false,
        }
    }
}

impl Following {
    fn recent_denial(&self, path: &str) -> Option<ListDenied> {
        let (denial, time) = self.denied_lists.get(path)?;
        (time.elapsed() < IDLE_INTERVAL).then_some(*denial)
    }

    fn may_watch(&self, path: &str) -> bool {
        let forbidden_at = self.forbidden_watches.get(path);
        forbidden_at.is_none_or(|time| time.elapsed() >= FORBIDDEN_WATCH_RETRY)
    }

    fn needs_a_list(&self) -> bool {
        let mut mirrors = self.mirrors.values();
        self.look.must_list_again || mirrors.any(|mirror| mirror.watch_end().is_some())
    }

    /// Returns when the next look is due.
    async fn wait_for_next_look(&self) {
        let look_ended = tokio::time::Instant::now();
        let look_took = self.look.started.elapsed();
        for mirror in self.mirrors.values() {
            mirror.start_watch();
        }

        let own_work = look_took.saturating_sub(self.look.time_in_lists);
        sleep_until(look_ended + pause_after(own_work)).await;
        if !self.needs_a_list() {
            let _ = timeout_at(look_ended + IDLE_INTERVAL, self.news.notified()).await;
        }
        // A large cluster takes longer to list, and so is listed less often.
        if self.needs_a_list() {
            sleep_until(look_ended + pause_after(look_took)).await;
        }
    }

    /// Returns whether any of the watches had failed.
    fn drop_ended_mirrors(&mut self) -> bool {
        let mut has_failure = false;
        for ((path, _), mirror) in &self.mirrors {
            match mirror.watch_end() {
                Some(WatchEnd::Forbidden) => {
                    self.forbidden_watches.insert(path.clone(), Instant::now());
                }
                Some(WatchEnd::Failed) => has_failure = true,
                None => {}
            }
        }
        self.mirrors
            .retain(|_, mirror| mirror.watch_end().is_none());
        has_failure
    }
}

fn pause_after(work: Duration) -> Duration {
    (work * PAUSE_FACTOR).clamp(MIN_PAUSE, MAX_PAUSE)
}

impl Connection {
    /// Begins the first look. From now on, what has been listed is kept up to date by watches.
    pub(crate) fn follow(&mut self) {
        *self.following.get_mut() = Some(Following {
            mirrors: BTreeMap::new(),
            denied_lists: BTreeMap::new(),
            forbidden_watches: BTreeMap::new(),
            news: Rc::default(),
            listed_all_at: Instant::now(),
            look: Look::begin(),
        });
    }

    /// Makes the reads that come next go to the API server, and so show its present state.
    pub(crate) fn forget_mirrors(&mut self) {
        if let Some(following) = self.following.get_mut() {
            following.mirrors.clear();
            following.denied_lists.clear();
            following.listed_all_at = Instant::now();
        }
        // A connection that has been idle during a long wait may have died unnoticed.
        self.reconnect();
    }

    /// Returns when another look may show something new, and at `deadline` at the latest.
    pub(crate) fn wait_for_change(&mut self, deadline: Option<Instant>) {
        let Some(mut following) = self.following.take() else {
            return;
        };
        let time_left = match deadline {
            Some(deadline) => deadline.saturating_duration_since(Instant::now()),
            None => Duration::MAX,
        };
        let _ = self.run_with_timeout(time_left, following.wait_for_next_look());

        // Whatever has silenced one connection has probably silenced the idle ones too.
        if following.drop_ended_mirrors() {
            self.reconnect();
        }
        following.look = Look::begin();
        let is_relist_due = following.listed_all_at.elapsed() >= RELIST_INTERVAL;
        *self.following.get_mut() = Some(following);
        if is_relist_due {
            self.forget_mirrors();
        }
    }

    /// All objects at a URL path. `resource` is their name in messages.
    pub(super) fn list<T: Mirrored>(&self, path: &str, resource: &str) -> anyhow::Result<Vec<T>> {
        match &mut *self.following.borrow_mut() {
            Some(following) => self.read_mirror_or_list(following, path, resource),
            None => self.list_selected(path, resource, ListParams::default()),
        }
    }

    fn read_mirror_or_list<T: Mirrored>(
        &self,
        following: &mut Following,
        path: &str,
        resource: &str,
    ) -> anyhow::Result<Vec<T>> {
        let key = (path.to_owned(), TypeId::of::<T>());
        if let Some(objects) = following.mirrors.get(&key).and_then(Mirror::objects) {
            return Ok(objects);
        }
        if let Some(denial) = following.recent_denial(path) {
            return Err(denial.explain(&self.address, resource));
        }

        let started = Instant::now();
        let result = self.list_pages(path, resource, ListParams::default());
        following.look.time_in_lists += started.elapsed();

        match &result {
            Ok(listing) if following.may_watch(path) => {
                let news = following.news.clone();
                let mirror = Mirror::new(listing, self.client.clone(), path, news, &self.watches);
                following.mirrors.insert(key, mirror);
            }
            Err(error) if let Some(denial) = error.downcast_ref::<ListDenied>() => {
                let denied = (*denial, Instant::now());
                following.denied_lists.insert(path.to_owned(), denied);
            }
            Ok(_) | Err(_) => following.look.must_list_again = true,
        }
        Ok(result?.items)
    }
}
