//! The connection to the host's systemd, and blocking operations on its units.

use std::collections::BTreeSet;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures::StreamExt;
use jiff::Timestamp;
use rustix::fs::OFlags;
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::Runtime;
use tokio::time::timeout;
use zbus::proxy::CacheProperties;
use zbus::{MessageStream, OwnedObjectPath};

use super::proxies::{JobRemoved, ManagerProxy, UnitProxy};
use crate::rootfs::Root;
use crate::runtime;

const BUS_SOCKET: &str = "/run/dbus/system_bus_socket";
const CALL_TIMEOUT: Duration = Duration::from_secs(90);
const JOB_TIMEOUT: Duration = Duration::from_secs(300);

const JOB_REMOVED_RULE: &str =
    "type='signal',interface='org.freedesktop.systemd1.Manager',member='JobRemoved'";

/// A connection to the host's systemd.
pub(crate) struct Systemd {
    // Fields are dropped in order, and the proxy's connection must be dropped before its runtime.
    pub(super) manager: ManagerProxy<'static>,
    pub(super) runtime: Runtime,
}

/// What a job does to its unit.
#[derive(Clone, Copy)]
enum JobType {
    Start,
    Stop,
    Restart,
    Reload,
}

/// Which of a unit's states to read: `LoadState` or `ActiveState`.
#[derive(Clone, Copy)]
enum StateKind {
    Load,
    Active,
}

impl Systemd {
    pub(crate) fn connect(root: &Root) -> anyhow::Result<Self> {
        let runtime = runtime::current_thread()?;
        let manager = runtime
            .block_on(connect_to_manager(root))
            .with_context(|| format!("no systemd answers at {BUS_SOCKET} below the root"))?;
        Ok(Self { manager, runtime })
    }

    /// Has systemd read all unit files again.
    pub(crate) fn daemon_reload(&self) -> anyhow::Result<()> {
        self.runtime
            .block_on(self.manager.reload())
            .context("systemd cannot reload its units")
    }

    /// Whether systemd has the unit and would start it, which means that it is not masked.
    pub(crate) fn is_loaded(&self, unit: &str) -> anyhow::Result<bool> {
        let load_state = self.unit_state(unit, StateKind::Load)?;
        Ok(load_state != "not-found" && load_state != "masked")
    }

    pub(crate) fn is_active(&self, unit: &str) -> anyhow::Result<bool> {
        Ok(self.unit_state(unit, StateKind::Active)? == "active")
    }

    /// Whether any unit whose name matches the pattern is active, or is starting or stopping.
    pub(crate) fn is_any_running(&self, pattern: &str) -> anyhow::Result<bool> {
        let states = ["activating", "active", "deactivating"];
        let units = self
            .runtime
            .block_on(self.manager.list_units_by_patterns(&states, &[pattern]))
            .with_context(|| format!("cannot ask systemd about {pattern:?}"))?;
        Ok(!units.is_empty())
    }

    /// The units that systemd would start first, if it had to start them together with `unit`.
    pub(crate) fn units_that_start_before(&self, unit: &str) -> anyhow::Result<BTreeSet<String>> {
        let read = async { unit_proxy(&self.manager, unit).await?.after().await };
        let units = self
            .runtime
            .block_on(read)
            .with_context(|| format!("cannot ask systemd about {unit:?}"))?;
        Ok(BTreeSet::from_iter(units))
    }

    pub(crate) fn start(&self, unit: &str) -> anyhow::Result<()> {
        self.run_job(JobType::Start, unit)
            .with_context(|| format!("cannot start {unit}"))
    }

    /// Makes a unit inactive, whether it is running or has failed.
    pub(crate) fn stop(&self, unit: &str) -> anyhow::Result<()> {
        match self.unit_state(unit, StateKind::Active)?.as_str() {
            "inactive" => Ok(()),
            "failed" => self.reset_failed(unit),
            _ => self
                .run_job(JobType::Stop, unit)
                .with_context(|| format!("cannot stop {unit}")),
        }
    }

    /// Restarts a unit. A unit that has been removed or masked is stopped instead.
    pub(crate) fn restart(&self, unit: &str) -> anyhow::Result<()> {
        if !self.is_loaded(unit)? {
            return self.stop(unit);
        }

        // A unit that a bad config made crash may have reached its start limit, which the reset
        // clears. The reset fails for a unit that is not in memory, which has nothing to clear.
        let _ = self.reset_failed(unit);
        self.run_job(JobType::Restart, unit)
            .with_context(|| format!("cannot restart {unit}"))
    }

    /// Reloads a running unit. A unit that has been removed or masked is stopped instead.
    pub(crate) fn reload(&self, unit: &str) -> anyhow::Result<()> {
        let active_state = self.unit_state(unit, StateKind::Active)?;
        if active_state == "inactive" || active_state == "failed" {
            // The unit will read its files when it next starts.
            return Ok(());
        }
        if !self.is_loaded(unit)? {
            return self.stop(unit);
        }

        self.run_job(JobType::Reload, unit)
            .with_context(|| format!("cannot reload {unit}"))
    }

    /// When systemd started, which is when the host booted.
    pub(crate) fn startup_time(&self) -> anyhow::Result<Timestamp> {
        let microseconds = self
            .runtime
            .block_on(self.manager.userspace_timestamp())
            .context("systemd does not say when it started")?;
        Ok(Timestamp::from_microsecond(microseconds.try_into()?)?)
    }

    /// How long ago systemd started. A timer's `OnStartupSec=` counts from the same moment.
    pub(crate) fn time_since_startup(&self) -> anyhow::Result<Duration> {
        let microseconds = self
            .runtime
            .block_on(self.manager.userspace_timestamp_monotonic())
            .context("systemd does not say when it started")?;
        let now = Duration::try_from(clock_gettime(ClockId::Monotonic))?;
        Ok(now.saturating_sub(Duration::from_micros(microseconds)))
    }

    /// The variables that every service gets, each as `NAME=value`.
    pub(crate) fn environment(&self) -> anyhow::Result<Vec<String>> {
        self.runtime
            .block_on(self.manager.environment())
            .context("systemd does not show its environment")
    }

    fn reset_failed(&self, unit: &str) -> anyhow::Result<()> {
        let reset = self.manager.reset_failed_unit(unit);
        Ok(self.runtime.block_on(reset)?)
    }

    fn unit_state(&self, unit: &str, kind: StateKind) -> anyhow::Result<String> {
        self.runtime
            .block_on(read_unit_state(&self.manager, unit, kind))
            .with_context(|| format!("cannot ask systemd about {unit:?}"))
    }

    fn run_job(&self, job_type: JobType, unit: &str) -> anyhow::Result<()> {
        self.runtime
            .block_on(queue_job_and_wait(&self.manager, job_type, unit))
    }
}

async fn connect_to_manager(root: &Root) -> anyhow::Result<ManagerProxy<'static>> {
    // Connecting through an open descriptor keeps links on the way from leading out of the root.
    let socket = root.open_following_links(BUS_SOCKET, OFlags::PATH)?;
    let stream = UnixStream::connect(format!("/proc/self/fd/{}", socket.as_raw_fd()))?;

    let builder = zbus::connection::Builder::unix_stream(stream).method_timeout(CALL_TIMEOUT);
    let connection = timeout(CALL_TIMEOUT, builder.build()).await??;
    let manager = ManagerProxy::builder(&connection).cache_properties(CacheProperties::No);
    Ok(manager.build().await?)
}

pub(super) async fn unit_proxy(
    manager: &ManagerProxy<'_>,
    unit: &str,
) -> zbus::Result<UnitProxy<'static>> {
    let unit_path = manager.load_unit(unit).await?;
    // The daemon acts on the answer, so each read must ask systemd and never a cache.
    UnitProxy::builder(manager.inner().connection())
        .path(unit_path)
        .cache_properties(CacheProperties::No)
        .build()
        .await
}

async fn read_unit_state(
    manager: &ManagerProxy<'_>,
    unit: &str,
    kind: StateKind,
) -> zbus::Result<String> {
    let unit = unit_proxy(manager, unit).await?;
    match kind {
        StateKind::Load => unit.load_state().await,
        StateKind::Active => unit.active_state().await,
    }
}

/// systemd's methods only queue a job. The result arrives later as a `JobRemoved` signal, so the
/// daemon must listen before it queues the job.
async fn queue_job_and_wait(
    manager: &ManagerProxy<'_>,
    job_type: JobType,
    unit: &str,
) -> anyhow::Result<()> {
    // The proxy's own `receive_job_removed` would first look up the owner of systemd's bus name,
    // with no timeout, and would hide the error of a broken connection.
    let connection = manager.inner().connection();
    let signals = MessageStream::for_match_rule(JOB_REMOVED_RULE, connection, None).await?;
    // This call fails if an earlier job has already subscribed on this connection.
    let _ = manager.subscribe().await;

    // In this mode the job replaces any queued job that conflicts with it.
    let mode = "replace";
    let job = match job_type {
        JobType::Start => manager.start_unit(unit, mode).await?,
        JobType::Stop => manager.stop_unit(unit, mode).await?,
        JobType::Restart => manager.restart_unit(unit, mode).await?,
        JobType::Reload => manager.reload_unit(unit, mode).await?,
    };

    let result = timeout(JOB_TIMEOUT, wait_for_result(signals, &job))
        .await
        .with_context(|| format!("its job took over {JOB_TIMEOUT:?}"))??;
    ensure!(result == "done", "its job ended with the result {result}");
    Ok(())
}

async fn wait_for_result(
    mut signals: MessageStream,
    job: &OwnedObjectPath,
) -> anyhow::Result<String> {
    while let Some(message) = signals.next().await {
        let Some(signal) = JobRemoved::from_message(message?) else {
            continue;
        };
        let removed = signal.args()?;
        if removed.job() == job {
            return Ok(removed.result().clone());
        }
    }
    bail!("systemd closed the connection")
}
