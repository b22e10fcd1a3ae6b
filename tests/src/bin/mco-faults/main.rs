//! `cargo faults`: the real operator and controller behind a proxy that makes things go wrong, while an observer checks
//! the invariants on every event.

mod mutant_list;
mod mutants;
mod mutation;
mod observer;
mod program;
mod rig;
mod run;
mod scenario;

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Context;
use clap::Parser;
use futures::future::try_join_all;

use crate::rig::Rig;
use crate::run::{Run, Stroke};
use crate::scenario::Scenario;

/// Injects faults between the real programs and a real API server of its own on loopback.
#[derive(Parser)]
#[command(name = "cargo faults", bin_name = "cargo faults")]
enum Command {
    /// Tell one story for each seed, with the mixed faults that the seed chooses
    Seeds {
        #[arg(required = true)]
        seeds: Vec<u64>,
    },
    /// In each story, kill each program after each of its writes, and lose each reply; then run 40 seeds
    Sweep {
        /// The stories [default: all]
        stories: Vec<Scenario>,
    },
    /// Take out each invariant's guard, in a copy of the source, and see the fault run and the model catch it
    Mutants,
    /// Take out each promise's guards in the same way, and see the fleet simulator catch it
    PromiseMutants,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Seeds { seeds } => seeded(&mut Rig::start().await?, seeds).await,
        Command::Sweep { stories } => {
            let stories: BTreeSet<_> = if stories.is_empty() {
                Scenario::ALL.into()
            } else {
                stories.into_iter().collect()
            };
            try_join_all(stories.into_iter().map(sweep)).await.map(drop)
        }
        Command::Mutants => mutants::of_invariants(),
        Command::PromiseMutants => mutants::of_promises(),
    }
}

fn say(line: &str) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

async fn seeded(rig: &mut Rig, seeds: impl IntoIterator<Item = u64>) -> anyhow::Result<()> {
    for seed in seeds {
        let run = Run::seeded(seed);
        let outcome = run
            .go(rig)
            .await
            .with_context(|| format!("{run}; repeat it with: cargo faults seeds {seed}"))?;
        say(&format!("seed {seed}: {run}: {outcome}"))?;
    }
    Ok(())
}

async fn sweep(story: Scenario) -> anyhow::Result<()> {
    let mut rig = Rig::start().await?;
    for (program, stroke) in story
        .writers()
        .iter()
        .flat_map(|program| [(program, Stroke::Kill), (program, Stroke::LoseReply)])
    {
        let (mut struck, mut events) = (0, 0);
        loop {
            let seed = Run::seed_of(story, *program, stroke, struck + 1);
            let run = Run::seeded(seed);
            let outcome = run
                .go(&mut rig)
                .await
                .with_context(|| format!("{run}; repeat it with: cargo faults seeds {seed}"))?;
            events += outcome.events;
            if !outcome.was_struck {
                break;
            }
            struck += 1;
        }
        say(&format!(
            "{story:?}: {stroke:?} at each of {struck} writes of the {program:?}: {events} events were sound"
        ))?;
    }
    seeded(
        &mut rig,
        (0..40).filter(|seed| Run::seeded(*seed).story == story),
    )
    .await
}
