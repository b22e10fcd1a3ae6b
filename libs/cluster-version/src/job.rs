//! Slow work beside the loop, so that the status stays current while a registry or a server stalls.

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// At most one task, for one key. It ends when another key is wanted, or when this is dropped.
pub(super) struct Job<K, V> {
    running: Option<(K, AbortOnDropHandle<()>)>,
    latest: watch::Sender<Option<(K, V)>>,
}

/// Where a task tells what it has found.
pub(super) struct Outlet<K, V> {
    pub(super) key: K,
    latest: watch::Sender<Option<(K, V)>>,
}

impl<K: Clone + PartialEq, V: Clone> Job<K, V> {
    pub(super) fn new() -> Self {
        Self {
            running: None,
            latest: watch::Sender::new(None),
        }
    }

    pub(super) fn changes(&self) -> watch::Receiver<Option<(K, V)>> {
        self.latest.subscribe()
    }

    /// It carries its key, since an ended task may still have had its say.
    pub(super) fn latest(&self) -> Option<(K, V)> {
        self.latest.borrow().clone()
    }

    /// Tasks run for ever, so one that has ended has panicked, and is started again.
    pub(super) fn want<F>(&mut self, key: Option<K>, task: impl FnOnce(Outlet<K, V>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        if self
            .running
            .as_ref()
            .filter(|(_, task)| !task.is_finished())
            .map(|(key, _)| key)
            == key.as_ref()
        {
            return;
        }
        self.running = None;
        self.latest.send_replace(None);
        self.running = key.map(|key| {
            (
                key.clone(),
                AbortOnDropHandle::new(tokio::spawn(task(Outlet {
                    key,
                    latest: self.latest.clone(),
                }))),
            )
        });
    }
}

impl<K: Clone + PartialEq, V: PartialEq> Outlet<K, V> {
    /// Returns whether it is news.
    pub(super) fn tell(&self, outcome: V) -> bool {
        let new = Some((self.key.clone(), outcome));
        self.latest.send_if_modified(|latest| {
            let is_news = *latest != new;
            *latest = new;
            is_news
        })
    }
}

/// Runs blocking work. If the caller is dropped it runs on, to its own deadline.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
