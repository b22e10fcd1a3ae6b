//! Whether the process is ready, as `/readyz` reports it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The process is ready while no [`NotReadyGuard`] exists. Clones share the same state.
///
/// Readiness does not depend on leadership. If a standby were not ready, a rolling update of its
/// Deployment would wait for it forever.
#[derive(Clone, Default)]
pub(crate) struct Readiness {
    guard_count: Arc<AtomicUsize>,
}

/// Keeps the process from being ready until this guard is dropped.
pub(crate) struct NotReadyGuard(Readiness);

impl Readiness {
    pub(crate) fn block(&self) -> NotReadyGuard {
        self.guard_count.fetch_add(1, Ordering::Relaxed);
        NotReadyGuard(self.clone())
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.guard_count.load(Ordering::Relaxed) == 0
    }
}

impl Drop for NotReadyGuard {
    fn drop(&mut self) {
        self.0.guard_count.fetch_sub(1, Ordering::Relaxed);
    }
}
