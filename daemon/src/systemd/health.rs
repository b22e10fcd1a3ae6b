//! Reads how a unit is doing, and how it last ended.

use std::time::Duration;

use anyhow::Context;
use rustix::time::{ClockId, clock_gettime};
use zbus::proxy::CacheProperties;

use super::client::{Systemd, unit_proxy};
use super::proxies::{ServiceProxy, UnitProxy};

/// The value of `ExecMainCode` for a process that has exited by itself.
const EXITED: i32 = 1;

/// What a unit is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Activity {
    /// The unit does not run, and nothing is about to start it.
    Stopped,
    /// The unit is starting or stopping, or waits for others before it does.
    Changing,
    /// The unit has been active for this long.
    Running(Duration),
    /// The service has crashed, and systemd is going to start it again.
    AwaitingRestart,
    /// The service has ended well, and systemd is going to start it again, as it may a poller.
    BetweenRuns,
    /// The unit has failed, or systemd cannot make sense of its file.
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct UnitHealth {
    pub(crate) activity: Activity,
    /// How often systemd has restarted the service by itself.
    pub(crate) restarts: u32,
}

impl Systemd {
    pub(crate) fn health(&self, unit: &str) -> anyhow::Result<UnitHealth> {
        let read = async {
            let proxy = unit_proxy(&self.manager, unit).await?;
            let mut activity = read_activity(&proxy).await?;
            let mut restarts = 0;
            if let Some(service) = service_proxy(&proxy, unit).await? {
                restarts = service.restarts().await?;
                if activity == Activity::AwaitingRestart && has_ended_well(&service).await? {
                    activity = Activity::BetweenRuns;
                }
            }
            anyhow::Ok(UnitHealth { activity, restarts })
        };
        self.runtime
            .block_on(read)
            .with_context(|| format!("cannot ask systemd about {unit:?}"))
    }

    /// Whether a unit runs, or systemd is about to start it.
    pub(crate) fn is_running(&self, unit: &str) -> anyhow::Result<bool> {
        let activity = self.health(unit)?.activity;
        Ok(activity != Activity::Stopped && activity != Activity::Failed)
    }

    /// Whether a unit is a service that does one job and ends.
    pub(crate) fn is_oneshot(&self, unit: &str) -> anyhow::Result<bool> {
        self.runtime.block_on(async {
            let proxy = unit_proxy(&self.manager, unit).await?;
            match service_proxy(&proxy, unit).await? {
                Some(service) => Ok(service.service_type().await? == "oneshot"),
                None => Ok(false),
            }
        })
    }

    pub(crate) fn is_shutting_down(&self) -> anyhow::Result<bool> {
        Ok(self.runtime.block_on(self.manager.system_state())? == "stopping")
    }

    /// The instances of a template such as `getty@.service` that systemd has loaded.
    pub(crate) fn instances_of(&self, template: &str) -> anyhow::Result<Vec<String>> {
        let pattern = template.replacen("@.", "@*.", 1);
        let listed = self
            .runtime
            .block_on(self.manager.list_units_by_patterns(&[], &[&pattern]))
            .with_context(|| format!("cannot ask systemd about {template:?}"))?;
        Ok(listed.into_iter().map(|unit| unit.name).collect())
    }

    /// The files that a service takes variables from. A path may have wildcards.
    pub(crate) fn environment_files(&self, unit: &str) -> anyhow::Result<Vec<String>> {
        self.runtime.block_on(async {
            let proxy = unit_proxy(&self.manager, unit).await?;
            let Some(service) = service_proxy(&proxy, unit).await? else {
                return Ok(Vec::new());
            };
            let files = service.environment_files().await?;
            Ok(files.into_iter().map(|(path, _)| path).collect())
        })
    }

    /// Says how a service last ended badly, such as "exit status 1", if systemd knows.
    pub(crate) fn describe_end(&self, unit: &str) -> Option<String> {
        let read = async {
            let proxy = unit_proxy(&self.manager, unit).await?;
            if is_invalid(&proxy.load_state().await?) {
                return Ok(Some("a unit file that systemd refuses".to_owned()));
            }
            match service_proxy(&proxy, unit).await? {
                Some(service) => read_end(&service).await,
                None => Ok(None),
            }
        };
        self.runtime.block_on(read).ok()?
    }
}

async fn read_activity(unit: &UnitProxy<'_>) -> anyhow::Result<Activity> {
    let load_state = unit.load_state().await?;
    if is_invalid(&load_state) {
        return Ok(Activity::Failed);
    }
    if unit.sub_state().await?.contains("auto-restart") {
        return Ok(Activity::AwaitingRestart);
    }

    // The job is read first. If it ends in between, the state shows its result.
    let (job_number, _) = unit.job().await?;
    Ok(match unit.active_state().await?.as_str() {
        "active" | "reloading" => {
            let since = Duration::from_micros(unit.active_enter_timestamp_monotonic().await?);
            let now = Duration::try_from(clock_gettime(ClockId::Monotonic))?;
            Activity::Running(now.saturating_sub(since))
        }
        // systemd remembers a failure even after the unit has been removed or masked.
        "failed" if load_state != "loaded" => Activity::Stopped,
        "failed" if job_number == 0 => Activity::Failed,
        "inactive" if job_number == 0 => Activity::Stopped,
        _ => Activity::Changing,
    })
}

fn is_invalid(load_state: &str) -> bool {
    load_state == "bad-setting" || load_state == "error"
}

/// A new start clears the result, so it counts only while the main process is one that has ended.
async fn has_ended_well(service: &ServiceProxy<'_>) -> zbus::Result<bool> {
    let is_success = service.result().await? == "success";
    let has_exited = service.exec_main_code().await? == EXITED;
    Ok(is_success && has_exited && service.exec_main_status().await? == 0)
}

async fn read_end(service: &ServiceProxy<'_>) -> zbus::Result<Option<String>> {
    let status = service.exec_main_status().await?;
    let result = service.result().await?;
    if status != 0 && service.exec_main_code().await? == EXITED {
        return Ok(Some(format!("exit status {status}")));
    }
    Ok(match result.as_str() {
        "success" => None,
        "signal" | "core-dump" => Some(format!("signal {status}")),
        _ => Some(format!("the result {result}")),
    })
}

async fn service_proxy<'a>(
    unit: &UnitProxy<'a>,
    name: &str,
) -> zbus::Result<Option<ServiceProxy<'a>>> {
    if !name.ends_with(".service") {
        return Ok(None);
    }
    let service = ServiceProxy::builder(unit.inner().connection())
        .path(unit.inner().path().to_owned())
        .cache_properties(CacheProperties::No);
    Ok(Some(service.build().await?))
}
