//! Wakes the daemon when a managed path may have changed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use notify::{EventKindMask, INotifyWatcher, RecursiveMode, Watcher as _};
use tokio::sync::watch;

use crate::disk::path;

pub(super) struct Watcher {
    /// `None` where the kernel has no inotify instance to spare. The periodic check then finds drift.
    inotify: Option<INotifyWatcher>,
    /// The managed paths, and the directories above them.
    relevant: Arc<Mutex<BTreeSet<PathBuf>>>,
    directories: BTreeSet<PathBuf>,
}

impl Watcher {
    pub(super) fn new() -> (Self, watch::Receiver<()>) {
        let ((sender, changes), relevant) =
            (watch::channel(()), Arc::<Mutex<BTreeSet<_>>>::default());
        let filter = relevant.clone();
        let handler = move |event: notify::Result<notify::Event>| {
            let relevant = filter.lock().unwrap_or_else(PoisonError::into_inner);
            if event.ok().is_none_or(|event| {
                event.need_rescan() || event.paths.iter().any(|path| relevant.contains(path))
            }) {
                sender.send_replace(());
            }
        };
        // Without the mask, our own reads would raise events.
        let inotify = INotifyWatcher::new(
            handler,
            notify::Config::default().with_event_kinds(EventKindMask::CORE),
        );
        let inotify = inotify
            .inspect_err(|error| {
                tracing::warn!("drift will be found late: cannot watch files: {error}")
            })
            .ok();
        (
            Self {
                inotify,
                relevant,
                directories: BTreeSet::new(),
            },
            changes,
        )
    }

    /// Directories are watched, since replacing a file would end a watch on it. Call it again after each change,
    /// for those that have appeared.
    pub(super) fn watch(&mut self, root: &Path, paths: &BTreeSet<String>) {
        let outside = |path: &str| root.join(path.trim_start_matches('/'));
        let directories: BTreeSet<_> = paths
            .iter()
            .flat_map(|path| path::ancestors(path))
            .chain(["/"])
            .map(outside)
            .collect();
        let relevant = paths
            .iter()
            .map(|path| outside(path))
            .chain(directories.iter().cloned())
            .collect();
        *self.relevant.lock().unwrap_or_else(PoisonError::into_inner) = relevant;
        let Some(inotify) = &mut self.inotify else {
            return;
        };
        for directory in self.directories.difference(&directories) {
            let _ = inotify.unwatch(directory);
        }
        for directory in directories
            .iter()
            .filter(|directory| directory.join(".").symlink_metadata().is_ok())
        {
            if let Err(error) = inotify.watch(directory, RecursiveMode::NonRecursive) {
                tracing::warn!("drift will be found late: cannot watch {directory:?}: {error}");
            }
        }
        self.directories = directories;
    }
}
