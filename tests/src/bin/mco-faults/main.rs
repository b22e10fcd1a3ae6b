//! `cargo faults`: injects faults between the real programs and a real API server.
//!
//! A run plays one scenario, such as a rollout, while a proxy disturbs the operator and the
//! controller. The run passes if no event breaks an invariant and the cluster converges afterwards.
//!
//! Start reading at `runner`, which performs one run.
//!
//! | Module | Job |
//! |---|---|
//! | `plan` | Turns a seed into a scenario and its faults |
//! | `scenario` | What an administrator does during a run |
//! | `cluster`, `program` | The cluster under test, and each of our programs in it |
//! | `objects`, `convergence` | The scenarios' objects, and the state in which a run must end |
//! | `checker` | Checks the invariants on every event |
//! | `sweep` | Runs many plans and prints their results |
//! | `mutants`, `mutant_list`, `mutation` | Shows that the checks catch a product without a guard |

mod checker;
mod cluster;
mod convergence;
mod mutant_list;
mod mutants;
mod mutation;
mod objects;
mod plan;
mod program;
mod runner;
mod scenario;
mod sweep;

use clap::Parser;

use crate::scenario::Scenario;

/// Injects faults between the real programs and a real API server of its own on loopback.
#[derive(Parser)]
#[command(name = "cargo faults", bin_name = "cargo faults")]
enum Command {
    /// Run one scenario for each seed, with the mixed faults that the seed chooses
    Seeds {
        #[arg(required = true)]
        seeds: Vec<u64>,
    },
    /// In each scenario, kill each program after each of its writes, and lose each reply; then run
    /// 40 seeds
    Sweep {
        /// The scenarios [default: all]
        scenarios: Vec<Scenario>,
    },
    /// Take out each invariant's guard, in a copy of the source, and see the fault run and the
    /// model catch it
    Mutants,
    /// Take out each promise's guards in the same way, and see the fleet simulator catch it
    PromiseMutants,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Seeds { seeds } => sweep::run_seeds(&seeds).await,
        Command::Sweep { scenarios } if scenarios.is_empty() => sweep::run(&Scenario::ALL).await,
        Command::Sweep { scenarios } => sweep::run(&scenarios).await,
        Command::Mutants => mutants::run_invariant_mutants(),
        Command::PromiseMutants => mutants::run_promise_mutants(),
    }
}
