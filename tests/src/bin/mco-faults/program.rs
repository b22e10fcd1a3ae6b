//! One of our programs, behind its proxy.

use mco_tests::{Process, Proxy, Sandbox, eventually};
use rustix::process::Signal;
use serde_json::json;
use tokio::sync::Mutex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Name {
    Operator,
    Controller,
}

pub(crate) struct Program {
    name: &'static str,
    pub(crate) proxy: Proxy,
    /// The story and a fault may both want to restart it.
    running: Mutex<Running>,
}

#[derive(Default)]
struct Running {
    version: u32,
    flags: Vec<String>,
    /// With an election, there is a standby too. Without, a successor need not wait for a lease.
    elects: bool,
    processes: Vec<Process>,
}

impl Program {
    pub(crate) async fn new(
        sandbox: &Sandbox,
        name: &'static str,
        flags: Vec<String>,
    ) -> anyhow::Result<Self> {
        let running = Running {
            version: 1,
            flags,
            ..Running::default()
        };
        Ok(Self {
            name,
            proxy: Proxy::start(sandbox, name).await?,
            running: running.into(),
        })
    }

    pub(crate) async fn version(&self) -> u32 {
        self.running.lock().await.version
    }

    /// Kills it, and starts it again as this version, or else as the same.
    pub(crate) async fn restart(
        &self,
        sandbox: &Sandbox,
        version: Option<u32>,
    ) -> anyhow::Result<()> {
        let mut running = self.running.lock().await;
        running.version = version.unwrap_or(running.version);
        self.start(sandbox, &mut running, version.is_none()).await
    }

    pub(crate) async fn set_election(&self, sandbox: &Sandbox, elects: bool) -> anyhow::Result<()> {
        let mut running = self.running.lock().await;
        if running.elects == elects {
            return Ok(());
        }
        running.elects = elects;
        self.start(sandbox, &mut running, true).await
    }

    async fn start(
        &self,
        sandbox: &Sandbox,
        running: &mut Running,
        mends: bool,
    ) -> anyhow::Result<()> {
        for process in running
            .processes
            .iter_mut()
            .filter(|process| process.log().contains("standing by") || running.elects)
        {
            process.signal(Signal::TERM)?;
            let _ = tokio::time::timeout(std::time::Duration::from_secs(2), process.exited()).await;
        }
        running.processes.clear();
        // A lease would give its last writes the time to land.
        eventually("its last writes", async || {
            Ok(self.proxy.is_idle().then_some(()))
        })
        .await?;
        if mends {
            self.proxy.mend_cut();
        }
        let version = running.version.to_string();
        let mut flags = [
            running.flags.clone(),
            vec![format!("--leader-elect={}", running.elects)],
        ]
        .concat();
        if self.name == "operator" {
            flags.push(format!("--operator-image=image-{version}"));
        } else {
            let metadata =
                json!({"name": mco_tests::invariants::CONTROLLER, "labels": {"version": version}});
            let marker = json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": metadata, "spec": {}});
            crate::rig::put(sandbox, &marker).await?;
        }
        for _ in 0..=usize::from(running.elects) {
            let flags: Vec<_> = flags.iter().map(String::as_str).collect();
            running.processes.push(sandbox.start_with(
                self.proxy.kubeconfig(),
                self.name,
                &version,
                &flags,
            )?);
        }
        Ok(())
    }

    /// Stops the leader until the standby has taken over, and lets it go on.
    pub(crate) async fn freeze(&self) -> anyhow::Result<()> {
        let mut running = self.running.lock().await;
        let leads = |process: &Process| process.log().contains("leading");
        let leader = eventually("a leader", async || {
            Ok(running.processes.iter().position(leads))
        })
        .await?;
        running.processes[leader].signal(Signal::STOP)?;
        eventually("the standby to lead", async || {
            Ok(running.processes.iter().all(leads).then_some(()))
        })
        .await?;
        running.processes[leader].signal(Signal::CONT)
    }

    /// Starts again a process that found no API server at start-up, as its kubelet would. Any other end is a failure.
    pub(crate) async fn tend(&self, sandbox: &Sandbox) -> anyhow::Result<()> {
        let mut running = self.running.lock().await;
        let Some(log) = running
            .processes
            .iter_mut()
            .find_map(|process| process.exit_status().map(|_| process.log_tail()))
        else {
            return Ok(());
        };
        anyhow::ensure!(
            log.lines().count() == 1 && log.starts_with("error: "),
            "the {} ended:\n{log}",
            self.name
        );
        self.start(sandbox, &mut running, false).await
    }

    pub(crate) async fn logs(&self) -> String {
        self.running
            .lock()
            .await
            .processes
            .iter()
            .map(|process| format!("--- {}\n{}\n", self.name, process.log_tail()))
            .collect()
    }
}
