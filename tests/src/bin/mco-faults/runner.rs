//! Performs one run: plays a scenario, injects the planned faults, and checks what happened.

use std::cell::Cell;
use std::fmt;
use std::time::Duration;

use anyhow::bail;
use mco_tests::{Faults, eventually};

use crate::checker::InvariantChecker;
use crate::cluster::ClusterUnderTest;
use crate::convergence::wait_for_convergence;
use crate::plan::{Fault, FaultPlan};
use crate::program::{Component, LeaderElection};

/// How often the count of a component's writes is read, while its fault is pending.
const WRITE_POLL_INTERVAL: Duration = Duration::from_millis(2);
/// How often the programs are checked for having exited.
const SUPERVISION_INTERVAL: Duration = Duration::from_millis(50);
/// The invariants are checked once in this many rounds of supervision.
const ROUNDS_PER_INVARIANT_CHECK: u32 = 100;

/// This is long enough for each of a program's watches to be throttled.
const THROTTLING_TIME: Duration = Duration::from_secs(6);

/// The result of a run that passed.
pub(crate) struct Outcome {
    /// False if the scenario ended before the write at which the fault was planned.
    pub(crate) fault_was_injected: bool,
    pub(crate) events_checked: usize,
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} events were sound", self.events_checked)?;
        if !self.fault_was_injected {
            write!(formatter, "; it ended before that write")?;
        }
        Ok(())
    }
}

/// Runs plans one after another on a single cluster, which has converged between any two runs.
pub(crate) struct Runner {
    cluster: ClusterUnderTest,
    checker: InvariantChecker,
}

impl Runner {
    pub(crate) async fn start() -> anyhow::Result<Self> {
        let cluster = ClusterUnderTest::create().await?;
        // The checker starts before the programs, so that it sees their first writes too.
        let checker = InvariantChecker::start(cluster.sandbox.plane.client()).await?;
        cluster.start_programs().await?;
        wait_for_convergence(&cluster).await?;
        Ok(Self { cluster, checker })
    }

    /// Fails if an invariant is broken, a program crashes, or the cluster does not converge.
    pub(crate) async fn run(&mut self, plan: &FaultPlan) -> anyhow::Result<Outcome> {
        self.prepare_faults(plan).await?;
        match self.play_and_check(plan).await {
            Ok(outcome) => Ok(outcome),
            Err(error) => bail!("{error:#}\n{}", self.cluster.logs().await),
        }
    }

    async fn prepare_faults(&self, plan: &FaultPlan) -> anyhow::Result<()> {
        let affected = self.cluster.program(plan.component);
        let election = if plan.fault == Fault::FreezeLeader {
            LeaderElection::On
        } else {
            LeaderElection::Off
        };
        affected
            .set_leader_election(&self.cluster.sandbox, election)
            .await?;

        self.cluster.inject_for_both_programs(&plan.background);
        affected.proxy.inject(plan.faults_of_affected_component());
        Ok(())
    }

    async fn play_and_check(&mut self, plan: &FaultPlan) -> anyhow::Result<Outcome> {
        let cluster = &self.cluster;
        let events_before = self.checker.events_checked();

        let scenario_is_over = Cell::new(false);
        let result = futures::try_join!(
            play_scenario(cluster, plan, &scenario_is_over),
            inject_fault(cluster, plan, &scenario_is_over),
            supervise(cluster, &mut self.checker, &scenario_is_over),
        );
        cluster.inject_for_both_programs(&Faults::default());
        let ((), fault_was_injected, ()) = result?;

        cluster
            .program(plan.component)
            .set_leader_election(&cluster.sandbox, LeaderElection::Off)
            .await?;
        wait_for_convergence(cluster).await?;
        self.checker.check_new_events().await?;

        Ok(Outcome {
            fault_was_injected,
            events_checked: self.checker.events_checked() - events_before,
        })
    }
}

async fn play_scenario(
    cluster: &ClusterUnderTest,
    plan: &FaultPlan,
    scenario_is_over: &Cell<bool>,
) -> anyhow::Result<()> {
    plan.scenario.play(cluster, plan.first_upgraded).await?;
    scenario_is_over.set(true);
    Ok(())
}

/// Waits for the planned write and injects the fault. Returns false if that write never came.
async fn inject_fault(
    cluster: &ClusterUnderTest,
    plan: &FaultPlan,
    scenario_is_over: &Cell<bool>,
) -> anyhow::Result<bool> {
    let program = cluster.program(plan.component);
    while program.proxy.writes() < plan.write_number {
        if scenario_is_over.get() {
            return Ok(false);
        }
        tokio::time::sleep(WRITE_POLL_INTERVAL).await;
    }

    match plan.fault {
        Fault::Kill => {
            eventually("the write to be made", async || {
                Ok(program.proxy.cut_path())
            })
            .await?;
            program.restart(&cluster.sandbox).await?;
        }
        // The proxy injects these faults by itself.
        Fault::LoseReply | Fault::SlowWebhook => {}
        Fault::RestartApiServer => {
            cluster.sandbox.plane.stop_api_server();
            cluster.sandbox.plane.start_api_server().await?;
        }
        Fault::FreezeLeader => program.freeze_leader().await?,
        Fault::SilenceConnections => program.proxy.silence_open_connections(),
        Fault::Throttle => {
            program.proxy.throttle("/");
            tokio::time::sleep(THROTTLING_TIME).await;
            program.proxy.stop_throttling();
        }
    }
    Ok(true)
}

/// Checks that the programs still run while the scenario plays, and the invariants now and then.
///
/// A broken invariant often keeps the scenario from ending, so the check cannot wait for the end.
async fn supervise(
    cluster: &ClusterUnderTest,
    checker: &mut InvariantChecker,
    scenario_is_over: &Cell<bool>,
) -> anyhow::Result<()> {
    let operator = cluster.program(Component::Operator);
    let controller = cluster.program(Component::Controller);

    let mut rounds = 0;
    while !scenario_is_over.get() {
        tokio::time::sleep(SUPERVISION_INTERVAL).await;
        operator.ensure_running().await?;
        controller.ensure_running().await?;

        rounds += 1;
        if rounds % ROUNDS_PER_INVARIANT_CHECK == 0 {
            checker.check_new_events().await?;
        }
    }
    Ok(())
}
