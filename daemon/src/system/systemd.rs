//! The host's systemd, over the D-Bus socket below the root.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use futures::StreamExt;
use rustix::fs::OFlags;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;
use zbus::connection::Builder;
use zbus::{Connection, MessageStream};
use zbus::{DynamicType, OwnedObjectPath, OwnedVariant, Type};

use crate::disk::Root;

const BUS: &str = "/run/dbus/system_bus_socket";
const SYSTEMD: &str = "org.freedesktop.systemd1";
const MANAGER: Address = (
    SYSTEMD,
    "/org/freedesktop/systemd1",
    "org.freedesktop.systemd1.Manager",
);
const LOGIN: Address = (
    "org.freedesktop.login1",
    "/org/freedesktop/login1",
    "org.freedesktop.login1.Manager",
);
const CALL_DEADLINE: Duration = Duration::from_secs(90);
const JOB_DEADLINE: Duration = Duration::from_secs(300);

/// A service, an object and an interface.
type Address<'a> = (&'a str, &'a str, &'a str);

pub(crate) struct Systemd {
    // Dropped in this order.
    connection: Connection,
    runtime: Runtime,
}

impl Systemd {
    pub(crate) fn connect(root: &Root) -> anyhow::Result<Self> {
        let runtime = super::runtime()?;
        let connect = || {
            let socket = root.follow(BUS, OFlags::PATH)?;
            let stream = UnixStream::connect(format!("/proc/self/fd/{}", socket.as_raw_fd()))?;
            let connection = Builder::unix_stream(stream)
                .method_timeout(CALL_DEADLINE)
                .build();
            anyhow::Ok(
                runtime
                    .block_on(async { tokio::time::timeout(CALL_DEADLINE, connection).await })??,
            )
        };
        let connection =
            connect().with_context(|| format!("no systemd answers at {BUS} below the root"))?;
        Ok(Self {
            connection,
            runtime,
        })
    }

    pub(crate) fn reload_units(&self) -> anyhow::Result<()> {
        self.call(MANAGER, "Reload", &())
            .context("systemd cannot reload its units")
    }

    /// Whether systemd has the unit, and would start it.
    pub(crate) fn is_loaded(&self, unit: &str) -> anyhow::Result<bool> {
        Ok(!["not-found", "masked"].contains(&&*self.property(unit, "LoadState")?))
    }

    pub(crate) fn start(&self, unit: &str) -> anyhow::Result<()> {
        self.job("StartUnit", unit)
            .with_context(|| format!("cannot start {unit}"))
    }

    pub(crate) fn stop(&self, unit: &str) -> anyhow::Result<()> {
        match &*self.property(unit, "ActiveState")? {
            "inactive" => Ok(()),
            "failed" => self.call(MANAGER, "ResetFailedUnit", &unit),
            _ => self
                .job("StopUnit", unit)
                .with_context(|| format!("cannot stop {unit}")),
        }
    }

    /// A unit that is gone or masked is stopped.
    pub(crate) fn restart(&self, unit: &str) -> anyhow::Result<()> {
        if !self.is_loaded(unit)? {
            return self.stop(unit);
        }
        // A unit that a bad config made crash has used up its starts. One that is not in memory has nothing to reset.
        let _ = self.call::<()>(MANAGER, "ResetFailedUnit", &unit);
        self.job("RestartUnit", unit)
            .with_context(|| format!("cannot restart {unit}"))
    }

    /// A unit that is not running reads its files when it starts.
    pub(crate) fn reload(&self, unit: &str) -> anyhow::Result<()> {
        match &*self.property(unit, "ActiveState")? {
            "inactive" | "failed" => Ok(()),
            _ if !self.is_loaded(unit)? => self.stop(unit),
            _ => self
                .job("ReloadUnit", unit)
                .with_context(|| format!("cannot reload {unit}")),
        }
    }

    pub(crate) fn check_alive(&self, unit: &str) -> anyhow::Result<()> {
        let state = self.property(unit, "SubState")?;
        let has_died = state == "failed" || state.contains("auto-restart");
        ensure!(
            !has_died,
            "{unit} died after its restart; see journalctl -u {unit}"
        );
        Ok(())
    }

    /// Through logind where it runs, since a kubelet delays the shutdown there to stop its pods.
    pub(crate) fn reboot(&self) -> anyhow::Result<()> {
        let directly = || {
            self.call::<OwnedObjectPath>(
                MANAGER,
                "StartUnit",
                &("reboot.target", "replace-irreversibly"),
            )
        };
        match self.call(LOGIN, "Reboot", &false) {
            Err(error) if format!("{error:#}").contains("OperationInProgress") => Ok(()),
            asked => asked
                .or_else(|_| directly().map(drop))
                .context("systemd does not reboot"),
        }
    }

    fn property(&self, unit: &str, name: &str) -> anyhow::Result<String> {
        let read = || {
            let object: OwnedObjectPath = self.call(MANAGER, "LoadUnit", &unit)?;
            let properties = (SYSTEMD, object.as_str(), "org.freedesktop.DBus.Properties");
            let value: OwnedVariant =
                self.call(properties, "Get", &("org.freedesktop.systemd1.Unit", name))?;
            anyhow::Ok(String::try_from(value)?)
        };
        read().with_context(|| format!("cannot ask systemd about {unit:?}"))
    }

    /// A method only queues its job. The outcome is a signal, for which we must listen first.
    fn job(&self, method: &str, unit: &str) -> anyhow::Result<()> {
        let rule = format!(
            "type='signal',interface='{}',member='JobRemoved'",
            MANAGER.2
        );
        let mut ended = self.runtime.block_on(MessageStream::for_match_rule(
            &*rule,
            &self.connection,
            None,
        ))?;
        // It fails when we have subscribed before.
        let _ = self.call::<()>(MANAGER, "Subscribe", &());
        let job: OwnedObjectPath = self.call(MANAGER, method, &(unit, "replace"))?;
        let outcome = async move {
            while let Some(signal) = ended.next().await {
                let (_, path, _, result): (u32, OwnedObjectPath, String, String) =
                    signal?.body().deserialize()?;
                if path == job {
                    ensure!(
                        result == "done",
                        "its job ended with the result {result}; see journalctl -u {unit}"
                    );
                    return Ok(());
                }
            }
            bail!("systemd closed the connection")
        };
        let waited = self
            .runtime
            .block_on(async { tokio::time::timeout(JOB_DEADLINE, outcome).await });
        waited.with_context(|| {
            format!("its job took over {JOB_DEADLINE:?}; see journalctl -u {unit}")
        })?
    }

    fn call<T: DeserializeOwned + Type>(
        &self,
        (service, object, interface): Address,
        method: &str,
        arguments: &(impl Serialize + DynamicType),
    ) -> anyhow::Result<T> {
        let reply =
            self.connection
                .call_method(Some(service), object, Some(interface), method, arguments);
        Ok(self.runtime.block_on(reply)?.body().deserialize()?)
    }
}
