//! One story with one plan of faults. A seed fixes the plan; it cannot fix the order in which threads run.

use std::cell::Cell;
use std::fmt;
use std::time::Duration;

use mco_tests::Faults;

use crate::program::Name;
use crate::rig::{Cluster, Rig};
use crate::scenario::Scenario;

/// From here on a seed stands for a single stroke, as in the sweep. Its digits say which.
const SINGLE: u64 = 1_000_000;
const WATCHES: [&str; 6] = [
    "nodes",
    "machineconfigpools",
    "machineconfigs",
    "controllerconfigs",
    "clusterversions",
    "rolloutpolicies",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stroke {
    Kill,
    LoseReply,
    RestartApiServer,
    FreezeLeader,
}

const STROKES: [Stroke; 4] = [
    Stroke::Kill,
    Stroke::LoseReply,
    Stroke::RestartApiServer,
    Stroke::FreezeLeader,
];

pub(crate) struct Run {
    pub(crate) story: Scenario,
    /// Whom the stroke hits, at which of its writes.
    program: Name,
    stroke: Stroke,
    write: usize,
    /// What goes wrong for both programs all along.
    background: Faults,
    first_upgraded: Name,
}

pub(crate) struct Outcome {
    pub(crate) was_struck: bool,
    pub(crate) events: usize,
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?}, {:?} at write {} of the {:?}",
            self.story, self.stroke, self.write, self.program
        )?;
        self.background
            .slow_watch
            .iter()
            .try_for_each(|(resource, delay)| write!(f, ", errors, {resource} {delay:?} late"))
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} events were sound{}",
            self.events,
            if self.was_struck {
                ""
            } else {
                "; it ended before that write"
            }
        )
    }
}

impl Run {
    pub(crate) fn seed_of(story: Scenario, program: Name, stroke: Stroke, write: usize) -> u64 {
        SINGLE
            + story as u64 * 100_000
            + program as u64 * 10_000
            + stroke as u64 * 1000
            + write as u64
    }

    /// Sixteen seeds in a row have each stroke in each story.
    pub(crate) fn seeded(seed: u64) -> Self {
        let (programs, digit) = (
            [Name::Operator, Name::Controller],
            |unit: u64, base: u64| (seed / unit % base) as usize,
        );
        if seed >= SINGLE {
            let (story, stroke, write) = (
                Scenario::ALL[digit(100_000, 10) % 4],
                STROKES[digit(1000, 10) % 4],
                digit(1, 1000),
            );
            let (program, first_upgraded) = (programs[digit(10_000, 10) % 2], Name::Operator);
            return Self {
                story,
                program,
                stroke,
                write,
                background: Faults::default(),
                first_upgraded,
            };
        }
        let (mut random, story) = (fastrand::Rng::with_seed(seed), Scenario::ALL[digit(1, 4)]);
        let program = story.writers()[random.usize(..3) / 2 % story.writers().len()];
        let slow_watch = Some((
            WATCHES[random.usize(..WATCHES.len() + 2) % WATCHES.len()],
            Duration::from_millis(random.u64(50..600)),
        ));
        Self {
            story,
            program,
            stroke: STROKES[digit(4, 4)],
            write: random.usize(1..if program == Name::Operator { 4 } else { 12 }),
            first_upgraded: programs[random.usize(..2)],
            background: Faults {
                slow_watch,
                noise: Some(random),
                ..Faults::default()
            },
        }
    }

    pub(crate) async fn go(&self, Rig { cluster, observer }: &mut Rig) -> anyhow::Result<Outcome> {
        let (cluster, events) = (&*cluster, observer.events);
        let (struck, programs) = (
            cluster.program(self.program),
            [Name::Operator, Name::Controller].map(|name| cluster.program(name)),
        );
        struck
            .set_election(&cluster.sandbox, self.stroke == Stroke::FreezeLeader)
            .await?;
        programs
            .iter()
            .for_each(|program| program.proxy.inject(self.background.clone()));
        let at = |stroke| (self.stroke == stroke).then_some(self.write);
        struck.proxy.inject(Faults {
            cut_at: at(Stroke::Kill),
            lose_at: at(Stroke::LoseReply),
            ..self.background.clone()
        });

        let is_over = Cell::new(false);
        let story = async {
            self.story
                .tell(cluster, self.first_upgraded)
                .await
                .map(|()| is_over.set(true))
        };
        let watch = async {
            // A broken invariant often keeps the story from ending, so it is not left until then.
            for tick in (1..).take_while(|_| !is_over.get()) {
                tokio::time::sleep(Duration::from_millis(50)).await;
                futures::future::try_join_all(
                    programs.map(|program| program.tend(&cluster.sandbox)),
                )
                .await?;
                if tick % 100 == 0 {
                    observer.catch_up().await?;
                }
            }
            anyhow::Ok(())
        };
        let told = futures::try_join!(story, self.strike(cluster, &is_over), watch);
        programs
            .iter()
            .for_each(|program| program.proxy.inject(Faults::default()));
        let ended = async {
            let ((), was_struck, ()) = told?;
            struck.set_election(&cluster.sandbox, false).await?;
            cluster.converge().await?;
            observer.catch_up().await.map(|()| Outcome {
                was_struck,
                events: observer.events - events,
            })
        };
        match ended.await {
            Err(error) => anyhow::bail!(
                "{error:#}\n{}{}",
                programs[0].logs().await,
                programs[1].logs().await
            ),
            outcome => outcome,
        }
    }

    /// Returns whether the write came.
    async fn strike(&self, cluster: &Cluster, is_over: &Cell<bool>) -> anyhow::Result<bool> {
        let program = cluster.program(self.program);
        while program.proxy.writes() < self.write {
            if is_over.get() {
                return Ok(false);
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        match self.stroke {
            Stroke::Kill => {
                mco_tests::eventually("the write to be made", async || Ok(program.proxy.cut()))
                    .await?;
                program.restart(&cluster.sandbox, None).await?;
            }
            Stroke::LoseReply => {}
            Stroke::RestartApiServer => {
                cluster.sandbox.plane.stop_api_server();
                cluster.sandbox.plane.start_api_server().await?;
            }
            Stroke::FreezeLeader => program.freeze().await?,
        }
        Ok(true)
    }
}
