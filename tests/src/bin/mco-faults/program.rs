//! Runs the operator or the controller behind a proxy, and restarts it when a run asks for that.

use std::time::Duration;

use anyhow::bail;
use mco_tests::{Process, Proxy, Sandbox, eventually};
use rustix::process::Signal;
use tokio::sync::Mutex;

use crate::objects;

/// How long a process gets to release its lease before it is killed.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// One of the two programs that faults are injected into.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Component {
    Operator,
    Controller,
}

impl Component {
    /// The components in the order of their declaration, which seeds rely on.
    pub(crate) const ALL: [Self; 2] = [Self::Operator, Self::Controller];

    pub(crate) fn other(self) -> Self {
        match self {
            Self::Operator => Self::Controller,
            Self::Controller => Self::Operator,
        }
    }

    /// The name by which the sandbox knows the component's binary and its account.
    fn name(self) -> &'static str {
        match self {
            Self::Operator => "operator",
            Self::Controller => "controller",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LeaderElection {
    /// A leader and a standby run.
    On,
    /// One process runs, and its successor does not have to wait for a lease to expire.
    Off,
}

/// A component's processes, and the proxy through which they reach the API server.
pub(crate) struct Program {
    component: Component,
    flags: Vec<String>,
    pub(crate) proxy: Proxy,
    /// This is locked because a scenario and a fault may both restart the program at once.
    deployment: Mutex<Deployment>,
}

/// The part of a program that changes during a run.
struct Deployment {
    version: u32,
    election: LeaderElection,
    processes: Vec<Process>,
}

impl Program {
    /// Prepares version 1 of a component. No process runs until [`Self::restart`] is called.
    pub(crate) async fn new(
        sandbox: &Sandbox,
        component: Component,
        flags: Vec<String>,
    ) -> anyhow::Result<Self> {
        let deployment = Deployment {
            version: 1,
            election: LeaderElection::Off,
            processes: Vec::new(),
        };
        Ok(Self {
            component,
            flags,
            proxy: Proxy::start(sandbox, component.name()).await?,
            deployment: Mutex::new(deployment),
        })
    }

    pub(crate) async fn version(&self) -> u32 {
        self.deployment.lock().await.version
    }

    /// Kills the program and starts the same version, whose writes the proxy lets pass again.
    pub(crate) async fn restart(&self, sandbox: &Sandbox) -> anyhow::Result<()> {
        let mut deployment = self.deployment.lock().await;
        self.stop(&mut deployment).await?;
        self.proxy.cancel_cut();
        self.start(sandbox, &mut deployment).await
    }

    /// Kills the program and starts another version. A kill that is still pending stays planned.
    pub(crate) async fn upgrade(&self, sandbox: &Sandbox, version: u32) -> anyhow::Result<()> {
        let mut deployment = self.deployment.lock().await;
        deployment.version = version;
        self.stop(&mut deployment).await?;
        self.start(sandbox, &mut deployment).await
    }

    /// Restarts the program with or without leader election, unless it runs that way already.
    pub(crate) async fn set_leader_election(
        &self,
        sandbox: &Sandbox,
        election: LeaderElection,
    ) -> anyhow::Result<()> {
        let mut deployment = self.deployment.lock().await;
        if deployment.election == election {
            return Ok(());
        }
        deployment.election = election;
        self.stop(&mut deployment).await?;
        self.proxy.cancel_cut();
        self.start(sandbox, &mut deployment).await
    }

    /// Fails if a process has exited. No fault justifies that, not even during its start-up.
    pub(crate) async fn ensure_running(&self) -> anyhow::Result<()> {
        match self.deployment.lock().await.log_of_exited_process() {
            Some(log) => bail!("the {} ended:\n{log}", self.component.name()),
            None => Ok(()),
        }
    }

    /// Suspends the leader until the standby has taken over, and then lets the old leader continue.
    pub(crate) async fn freeze_leader(&self) -> anyhow::Result<()> {
        let mut deployment = self.deployment.lock().await;
        let processes = &mut deployment.processes;

        let leader =
            eventually("a leader", async || Ok(processes.iter().position(has_led))).await?;
        processes[leader].signal(Signal::STOP)?;
        eventually("the standby to lead", async || {
            Ok(processes.iter().all(has_led).then_some(()))
        })
        .await?;
        processes[leader].signal(Signal::CONT)
    }

    /// The end of each process's log, for the report of a failure.
    pub(crate) async fn logs(&self) -> String {
        let mut logs = String::new();
        for process in &self.deployment.lock().await.processes {
            logs += &format!("--- {}\n{}\n", self.component.name(), process.log_tail());
        }
        logs
    }

    async fn stop(&self, deployment: &mut Deployment) -> anyhow::Result<()> {
        // A process that takes part in an election gets the chance to release its lease.
        for process in &mut deployment.processes {
            if deployment.election == LeaderElection::On || process.log().contains("standing by") {
                process.signal(Signal::TERM)?;
                let _ = tokio::time::timeout(GRACE_PERIOD, process.exited()).await;
            }
        }
        // Dropping a process kills it.
        deployment.processes.clear();

        // In production the successor waits for a lease, which gives these writes time to land.
        eventually("its last writes", async || {
            Ok(self.proxy.is_idle().then_some(()))
        })
        .await
    }

    async fn start(&self, sandbox: &Sandbox, deployment: &mut Deployment) -> anyhow::Result<()> {
        let version = deployment.version.to_string();
        let is_elected = deployment.election == LeaderElection::On;

        let mut flags = self.flags.clone();
        flags.push(format!("--leader-elect={is_elected}"));
        match self.component {
            Component::Operator => flags.push(format!("--operator-image=image-{version}")),
            Component::Controller => {
                objects::apply(sandbox, &objects::running_controller_marker(&version)).await?;
            }
        }

        let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
        let kubeconfig = self.proxy.kubeconfig();
        let replicas = if is_elected { 2 } else { 1 };
        for _ in 0..replicas {
            let process =
                sandbox.start_with(kubeconfig, self.component.name(), &version, &flags)?;
            deployment.processes.push(process);
        }
        Ok(())
    }
}

impl Deployment {
    fn log_of_exited_process(&mut self) -> Option<String> {
        for process in &mut self.processes {
            if process.exit_status().is_some() {
                return Some(process.log_tail());
            }
        }
        None
    }
}

/// Whether the process has been the leader at some time.
fn has_led(process: &Process) -> bool {
    process.log().contains("leading")
}
