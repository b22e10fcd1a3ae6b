//! Asks for a reboot, and finds the programs that forbid one.

use anyhow::{Context, bail};
use mco_crds::diagnostic::quoted;

use super::client::Systemd;
use super::proxies::{Inhibitor, LogindProxy};

/// The error with which logind refuses a reboot while the host is already shutting down.
const OPERATION_IN_PROGRESS: &str = "org.freedesktop.login1.OperationInProgress";

/// What a reboot does about a program that blocks shutdowns.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum OnInhibitor {
    /// The reboot is refused, and the error names the program.
    Refuse,
    /// The host reboots all the same, without waiting for the kubelet to stop its pods.
    Override,
}

impl Systemd {
    /// Describes a program that blocks shutdowns, if logind knows of one.
    ///
    /// Before systemd 257, logind lets root reboot in spite of such a program. The daemon asks
    /// first, so that it waits on every host alike.
    pub(crate) fn describe_reboot_inhibitor(&self) -> Option<String> {
        let list = async { self.logind().await?.list_inhibitors().await };
        let inhibitors = self.runtime.block_on(list).ok()?;
        let Inhibitor { who, why, pid, .. } = inhibitors.into_iter().find(blocks_shutdown)?;
        Some(format!(
            "{} (process {pid}) blocks shutdowns, saying {}",
            quoted(&who),
            quoted(&why)
        ))
    }

    /// Asks for a reboot, and returns without waiting for it.
    ///
    /// The request goes to logind first, because that is where the kubelet delays a shutdown in
    /// order to stop its pods. If logind is absent or fails, systemd is asked directly.
    pub(crate) fn reboot(&self, on_inhibitor: OnInhibitor) -> anyhow::Result<()> {
        let interactive = false;
        let reboot = async { self.logind().await?.reboot(interactive).await };
        match self.runtime.block_on(reboot) {
            Ok(()) => return Ok(()),
            Err(zbus::Error::MethodError(name, ..)) if name.as_str() == OPERATION_IN_PROGRESS => {
                return Ok(());
            }
            Err(_) => {}
        }

        if on_inhibitor == OnInhibitor::Refuse
            && let Some(inhibitor) = self.describe_reboot_inhibitor()
        {
            bail!("the reboot is refused: {inhibitor}");
        }
        let start_reboot = self
            .manager
            .start_unit("reboot.target", "replace-irreversibly");
        self.runtime
            .block_on(start_reboot)
            .context("systemd does not reboot")?;
        Ok(())
    }

    async fn logind(&self) -> zbus::Result<LogindProxy<'static>> {
        LogindProxy::new(self.manager.inner().connection()).await
    }
}

fn blocks_shutdown(inhibitor: &Inhibitor) -> bool {
    inhibitor.mode == "block" && inhibitor.what.split(':').any(|what| what == "shutdown")
}
