//! Runs the host's operations, which block, on a thread where that holds up nothing else.

use std::path::Path;
use std::sync::Arc;

use tracing::Span;

use crate::host::Host;

#[derive(Clone)]
pub(super) struct HostWorker {
    host: Arc<Host>,
}

impl HostWorker {
    pub(super) fn new(host: Arc<Host>) -> Self {
        Self { host }
    }

    /// Where the host's root is in the daemon's own file system.
    pub(super) fn root_path(&self) -> &Path {
        self.host.root().path()
    }

    /// Runs an operation in the caller's span. If the operation panics, so does the caller.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&Host) -> T + Send + 'static,
    ) -> T {
        let host = self.host.clone();
        let span = Span::current();
        let task = tokio::task::spawn_blocking(move || {
            let _entered = span.enter();
            operation(&host)
        });
        match task.await {
            Ok(result) => result,
            Err(error) => std::panic::resume_unwind(Box::new(error)),
        }
    }
}
