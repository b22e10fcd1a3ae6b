//! Triggers a reconcile when a managed path may have changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use notify::{Config, Event, EventHandler, EventKindMask, INotifyWatcher, RecursiveMode, Watcher};
use tokio::sync::watch;

use crate::rootfs::path;

/// Watches the directories above the managed paths. A watch on a file itself would end as soon as
/// the file was replaced.
pub(super) struct FileWatcher {
    /// `None` if the kernel had no inotify instance to spare. The periodic reconcile then finds
    /// drift.
    inotify: Option<INotifyWatcher>,
    watched_directories: BTreeSet<PathBuf>,
    relevant_paths: RelevantPaths,
    changes: watch::Receiver<()>,
}

/// The managed paths and the directories above them, shared with the thread that receives events.
#[derive(Clone, Default)]
struct RelevantPaths(Arc<Mutex<BTreeSet<PathBuf>>>);

impl RelevantPaths {
    fn lock(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Passes on the events that concern a relevant path, and drops those for its neighbours.
struct EventFilter {
    relevant_paths: RelevantPaths,
    changes: watch::Sender<()>,
}

impl EventHandler for EventFilter {
    fn handle_event(&mut self, event: notify::Result<Event>) {
        let relevant = self.relevant_paths.lock();
        let may_matter = match event {
            // After lost events or an error, anything may have changed.
            Ok(event) if event.need_rescan() => true,
            Err(_) => true,
            Ok(event) => event.paths.iter().any(|path| relevant.contains(path)),
        };
        if may_matter {
            self.changes.send_replace(());
        }
    }
}

impl FileWatcher {
    pub(super) fn new() -> Self {
        let (sender, receiver) = watch::channel(());
        let relevant_paths = RelevantPaths::default();
        let filter = EventFilter {
            relevant_paths: relevant_paths.clone(),
            changes: sender,
        };

        // Without this mask, the daemon's own reads would raise events.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let inotify = INotifyWatcher::new(filter, config);
        if let Err(error) = &inotify {
            tracing::warn!("drift will be found late: cannot watch files: {error}");
        }

        Self {
            inotify: inotify.ok(),
            watched_directories: BTreeSet::new(),
            relevant_paths,
            changes: receiver,
        }
    }

    pub(super) fn changes(&self) -> watch::Receiver<()> {
        self.changes.clone()
    }

    /// Watches these canonical paths below `root`, and no others.
    ///
    /// Only directories that exist can be watched, so this must be called again after each change.
    pub(super) fn watch(&mut self, root: &Path, paths: &BTreeSet<String>) {
        let mut directories = BTreeSet::from([below_root(root, "/")]);
        let mut relevant = BTreeSet::new();
        for path in paths {
            relevant.insert(below_root(root, path));
            for ancestor in path::ancestors(path) {
                directories.insert(below_root(root, ancestor));
            }
        }
        relevant.extend(directories.iter().cloned());

        *self.relevant_paths.lock() = relevant;
        self.watch_directories(directories);
    }

    fn watch_directories(&mut self, directories: BTreeSet<PathBuf>) {
        let Some(inotify) = &mut self.inotify else {
            return;
        };

        for directory in self.watched_directories.difference(&directories) {
            let _ = inotify.unwatch(directory);
        }
        for directory in &directories {
            // A path that ends in `/.` can be looked up only if it leads to a directory.
            let is_directory = directory.join(".").symlink_metadata().is_ok();
            if is_directory
                && let Err(error) = inotify.watch(directory, RecursiveMode::NonRecursive)
            {
                tracing::warn!("drift will be found late: cannot watch {directory:?}: {error}");
            }
        }
        self.watched_directories = directories;
    }
}

/// Where a path of the host is in the daemon's own file system.
fn below_root(root: &Path, path: &str) -> PathBuf {
    root.join(path.trim_start_matches('/'))
}
