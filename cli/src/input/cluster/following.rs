//! What is remembered from one look at the cluster to the next, and when the next one is due.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::time::{sleep_until, timeout_at};

use super::denied::ListDenied;
use super::mirror::{Listing, Mirror, Mirrored, WatchEnd};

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
    /// Begins the first look.
    pub(super) fn new() -> Self {
        Self {
            mirrors: BTreeMap::new(),
            denied_lists: BTreeMap::new(),
            forbidden_watches: BTreeMap::new(),
            news: Rc::default(),
            listed_all_at: Instant::now(),
            look: Look::begin(),
        }
    }

    pub(super) fn begin_next_look(&mut self) {
        self.look = Look::begin();
    }

    pub(super) fn is_relist_due(&self) -> bool {
        self.listed_all_at.elapsed() >= RELIST_INTERVAL
    }

    pub(super) fn forget_lists(&mut self) {
        self.mirrors.clear();
        self.denied_lists.clear();
        self.listed_all_at = Instant::now();
    }

    pub(super) fn mirrored_objects<T: Mirrored>(&self, path: &str) -> Option<Vec<T>> {
        self.mirrors.get(&mirror_key::<T>(path))?.objects()
    }

    /// Remembers how a list has ended. `make_mirror` is given the signal for its news.
    pub(super) fn note_list<T: Mirrored>(
        &mut self,
        path: &str,
        result: &anyhow::Result<Listing<T>>,
        duration: Duration,
        make_mirror: impl FnOnce(&Listing<T>, Rc<Notify>) -> Mirror,
    ) {
        self.look.time_in_lists += duration;
        match result {
            Ok(listing) if self.may_watch(path) => {
                let mirror = make_mirror(listing, self.news.clone());
                self.mirrors.insert(mirror_key::<T>(path), mirror);
            }
            Err(error) if let Some(denial) = error.downcast_ref::<ListDenied>() => {
                let denied = (*denial, Instant::now());
                self.denied_lists.insert(path.to_owned(), denied);
            }
            Ok(_) | Err(_) => self.look.must_list_again = true,
        }
    }

    pub(super) fn recent_denial(&self, path: &str) -> Option<ListDenied> {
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
    pub(super) async fn wait_for_next_look(&self) {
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
    pub(super) fn drop_ended_mirrors(&mut self) -> bool {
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

fn mirror_key<T: Mirrored>(path: &str) -> MirrorKey {
    (path.to_owned(), TypeId::of::<T>())
}

fn pause_after(work: Duration) -> Duration {
    (work * PAUSE_FACTOR).clamp(MIN_PAUSE, MAX_PAUSE)
}
