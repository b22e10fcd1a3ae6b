//! Hands control planes from finished tests to later ones.
//!
//! Starting an API server and installing the manifests takes more processor time than most tests.
//! Only one test uses a control plane at a time, and finds the objects as they were after the
//! installation. A control plane whose objects cannot be restored is discarded.
//!
//! The API server's own memory is not reset. A test that reads that server's metrics must therefore
//! compare two readings.

use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use super::baseline::Baseline;
use super::servers::{Servers, check_ready, lock};

/// The control planes that no test is using. Their watchdogs end them when this process exits.
static IDLE: Mutex<Vec<Reusable>> = Mutex::new(Vec::new());

struct Reusable {
    servers: Arc<Servers>,
    baseline: Baseline,
}

/// Records the present state of new servers, and offers them once the current test has ended.
pub(super) async fn add_after_test(servers: Arc<Servers>) -> anyhow::Result<()> {
    let record = move || -> anyhow::Result<Reusable> {
        let baseline = Baseline::record(&servers)?;
        Ok(Reusable { servers, baseline })
    };
    let reusable = tokio::task::spawn_blocking(record).await??;
    return_after_test(reusable);
    Ok(())
}

/// Takes idle servers on `ip` for the current test, if there are any that can be restored.
pub(super) async fn take(ip: IpAddr) -> Option<Arc<Servers>> {
    loop {
        let used = remove_idle(ip)?;
        match restore(used).await {
            Ok(restored) => {
                let servers = Arc::clone(&restored.servers);
                return_after_test(restored);
                return Some(servers);
            }
            Err(error) => eprintln!("Discarded the control plane of an earlier test: {error:#}"),
        }
    }
}

fn remove_idle(ip: IpAddr) -> Option<Reusable> {
    let mut idle = lock(&IDLE);
    let position = idle
        .iter()
        .rposition(|idle| idle.servers.address.ip() == ip)?;
    Some(idle.remove(position))
}

async fn restore(reusable: Reusable) -> anyhow::Result<Reusable> {
    // The earlier test may have stopped the API server.
    check_ready(&reusable.servers.admin_client().await?).await?;

    let restore = move || -> anyhow::Result<Reusable> {
        reusable.baseline.restore(&reusable.servers)?;
        Ok(reusable)
    };
    tokio::task::spawn_blocking(restore).await?
}

/// Each test has its own Tokio runtime, which drops its tasks after the test's function returns.
/// By then the test's processes are dead, in whatever order it dropped its variables.
fn return_after_test(reusable: Reusable) {
    let guard = ReturnOnDrop(Some(reusable));
    tokio::spawn(async move {
        let _guard = guard;
        std::future::pending::<()>().await;
    });
}

struct ReturnOnDrop(Option<Reusable>);

impl Drop for ReturnOnDrop {
    fn drop(&mut self) {
        if let Some(reusable) = self.0.take() {
            lock(&IDLE).push(reusable);
        }
    }
}
