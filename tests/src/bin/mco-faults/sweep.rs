//! The commands `seeds` and `sweep`, which run one plan after another and print the results.

use std::collections::BTreeSet;
use std::io::{Write, stdout};

use anyhow::Context;
use futures::future::try_join_all;

use crate::plan::{Fault, FaultPlan};
use crate::program::Component;
use crate::runner::{Outcome, Runner};
use crate::scenario::Scenario;

/// A sweep ends with the seeds below this one, which mix several faults.
const MIXED_SEEDS: u64 = 40;

/// Runs the plan of each seed, all on one cluster.
pub(crate) async fn run_seeds(seeds: &[u64]) -> anyhow::Result<()> {
    let mut runner = Runner::start().await?;
    for seed in seeds {
        run_and_print_seed(&mut runner, *seed).await?;
    }
    Ok(())
}

/// Sweeps the scenarios at the same time, each on a cluster of its own.
pub(crate) async fn run(scenarios: &[Scenario]) -> anyhow::Result<()> {
    let distinct: BTreeSet<Scenario> = scenarios.iter().copied().collect();
    try_join_all(distinct.into_iter().map(sweep_scenario)).await?;
    Ok(())
}

async fn sweep_scenario(scenario: Scenario) -> anyhow::Result<()> {
    let mut runner = Runner::start().await?;

    for component in scenario.writing_components() {
        for fault in [Fault::Kill, Fault::LoseReply] {
            inject_at_each_write(&mut runner, scenario, *component, fault).await?;
        }
    }

    for seed in 0..MIXED_SEEDS {
        if FaultPlan::from_seed(seed).scenario == scenario {
            run_and_print_seed(&mut runner, seed).await?;
        }
    }
    Ok(())
}

/// Injects the fault at write 1, then at write 2, and so on, until the scenario ends sooner.
async fn inject_at_each_write(
    runner: &mut Runner,
    scenario: Scenario,
    component: Component,
    fault: Fault,
) -> anyhow::Result<()> {
    let mut writes = 0;
    let mut events = 0;
    loop {
        let seed = FaultPlan::single_fault_seed(scenario, component, fault, writes + 1);
        let outcome = run_seed(runner, seed).await?;
        events += outcome.events_checked;
        if !outcome.fault_was_injected {
            break;
        }
        writes += 1;
    }

    writeln!(
        stdout(),
        "{scenario:?}: {fault:?} at each of {writes} writes of the {component:?}: \
         {events} events were sound"
    )?;
    Ok(())
}

async fn run_and_print_seed(runner: &mut Runner, seed: u64) -> anyhow::Result<()> {
    let outcome = run_seed(runner, seed).await?;
    let plan = FaultPlan::from_seed(seed);
    writeln!(stdout(), "seed {seed}: {plan}: {outcome}")?;
    Ok(())
}

async fn run_seed(runner: &mut Runner, seed: u64) -> anyhow::Result<Outcome> {
    let plan = FaultPlan::from_seed(seed);
    let outcome = runner.run(&plan).await;
    outcome.with_context(|| format!("{plan}; repeat it with: cargo faults seeds {seed}"))
}
