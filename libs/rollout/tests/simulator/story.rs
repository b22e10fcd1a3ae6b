//! A story: a small cluster, and what happens to it. A seed fixes all of it.

use std::fmt;

use fastrand::Rng;

use crate::api::{PolicySpec, PoolName, Quality};

#[derive(Clone, Debug)]
pub(crate) struct Story {
    pub(crate) setup: Setup,
    pub(crate) steps: Vec<Step>,
    /// How the administrator takes back whatever is still wrong at the end.
    pub(crate) ending: Undo,
}

#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub(crate) masters: usize,
    pub(crate) workers: usize,
    /// The `maxUnavailable` of every pool.
    pub(crate) budget: usize,
    /// For the pool `worker`.
    pub(crate) policy: Option<PolicySpec>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Undo {
    Deletion,
    Edit,
    Rollback,
}

/// An event, and the seconds that pass after it.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) event: Event,
    pub(crate) then_wait: i64,
}

/// Which node an event strikes. It is resolved when the event happens, so that any step can be left out.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pick {
    Any(usize),
    /// The one that was started last.
    Latest,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Object {
    Config,
    Policy,
    Pool,
}

#[derive(Clone, Debug)]
pub(crate) enum Event {
    Push {
        pool: PoolName,
        quality: Quality,
        needs_drain: bool,
    },
    UndoPush(PoolName),
    RollBack(PoolName),
    Retry(PoolName),
    Accept(PoolName),
    SetPaused(PoolName, bool),
    SetBudget(PoolName, usize),
    SetPolicy(PoolName, Option<PolicySpec>),
    /// Gives the pool an invalid policy, until the very end.
    Break(PoolName),

    NotReadyFor(Pick, i64),
    DiskPressureFor(Pick, i64),
    AllNotReadyFor(PoolName, i64),
    Die(Pick),
    Delete(Pick),
    /// Deletes every node that is not Ready, as a cloud's repair does, and adds a new one for each.
    ReplaceUnready,
    /// An autoscaler taints it, takes it down, and deletes it after these seconds.
    Reclaim(Pick, i64),
    Join(PoolName),
    SetCordon(Pick, bool),
    SetHold(Pick, bool),
    Relabel(Pick),
    BlockDrainFor(Pick, i64),
    RetryNode(Pick),
    /// Its daemon forgets a failure, and tries again without asking.
    RetryByItself(Pick),

    /// It is deleted, and made again within the settle time.
    Recreate(Object, PoolName),
    Replace(PoolName),
    Export,
    ApplyExport,
    Restore {
        with_backups: bool,
    },
    Reinstall,
    RestartController,
    StaleNodesFor(i64),
    StalePoolsFor(i64),
}

impl Story {
    pub(crate) fn of(seed: u64) -> Self {
        let mut dice = Dice(Rng::with_seed(seed));
        let setup = dice.setup();
        let mut steps = vec![Step {
            event: dice.push(),
            then_wait: dice.wait(),
        }];
        for _ in 0..dice.0.usize(3..24) {
            steps.push(Step {
                event: dice.event(),
                then_wait: dice.wait(),
            });
        }
        Self {
            setup,
            steps,
            ending: dice.one_of(&[Undo::Deletion, Undo::Edit, Undo::Rollback]),
        }
    }

    /// The shortest story that can be cut from this one and still `fails`.
    pub(crate) fn shrink(mut self, fails: impl Fn(&Self) -> bool) -> Self {
        while let Some(simpler) = self.simpler_stories().into_iter().find(&fails) {
            self = simpler;
        }
        self
    }

    fn simpler_stories(&self) -> Vec<Self> {
        let mut all = Vec::new();
        let mut add = |edit: &dyn Fn(&mut Self)| {
            let mut story = self.clone();
            edit(&mut story);
            all.push(story);
        };
        for index in (0..self.steps.len()).rev() {
            add(&|story| {
                story.steps.remove(index);
            });
            if index > 0 {
                add(&|story| {
                    story.steps[index - 1].then_wait += story.steps.remove(index).then_wait
                });
            }
        }
        if self.setup.masters > 0 {
            add(&|story| story.setup.masters = story.setup.masters.saturating_sub(2));
        }
        if self.setup.workers > 1 {
            add(&|story| story.setup.workers -= 1);
        }
        if self.setup.policy.is_some() {
            add(&|story| story.setup.policy = None);
        }
        all
    }
}

pub(crate) struct Dice(pub(crate) Rng);

impl Dice {
    pub(crate) fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.0.u32(..odds) == 0
    }

    fn setup(&mut self) -> Setup {
        Setup {
            masters: self.one_of(&[0, 1, 3, 3, 5]),
            workers: self.0.usize(2..7),
            budget: self.one_of(&[1, 1, 2, 3]),
            policy: self.policy(),
        }
    }

    fn policy(&mut self) -> Option<PolicySpec> {
        let policy = PolicySpec {
            canaries: self.one_of(&[0, 1, 1, 2]),
            rolls_back: self.0.bool(),
            has_gate: self.one_in(3),
            is_frozen: self.one_in(8),
            one_zone_at_a_time: self.one_in(5),
            limits_drains: self.one_in(3),
            is_invalid: false,
        };
        (!self.one_in(4)).then_some(policy)
    }

    fn wait(&mut self) -> i64 {
        self.one_of(&[0, 1, 3, 7, 9, 20, 70, 150, 400, 900, 4000])
    }

    fn pool(&mut self) -> PoolName {
        use PoolName::{Infra, Master, Worker};
        self.one_of(&[Worker, Worker, Worker, Worker, Master, Infra])
    }

    fn node(&mut self) -> Pick {
        if self.one_in(3) {
            Pick::Latest
        } else {
            Pick::Any(self.0.usize(..12))
        }
    }

    fn push(&mut self) -> Event {
        use Quality::{ClosesGate, FailsUpdate, Good, KillsNode, KillsNodeLater};
        let quality = self.one_of(&[
            Good,
            Good,
            Good,
            FailsUpdate,
            KillsNode,
            KillsNodeLater,
            ClosesGate,
        ]);
        Event::Push {
            pool: self.pool(),
            quality,
            needs_drain: !self.one_in(4),
        }
    }

    fn event(&mut self) -> Event {
        match self.0.u32(..10) {
            0..2 => self.push(),
            2..4 => self.administrator(),
            4..8 => self.node_trouble(),
            _ => self.object_trouble(),
        }
    }

    fn administrator(&mut self) -> Event {
        match self.0.u32(..13) {
            0..2 => Event::UndoPush(self.pool()),
            2..5 => Event::RollBack(self.pool()),
            5 => Event::Retry(self.pool()),
            6 => Event::Accept(self.pool()),
            7 => Event::SetPaused(self.pool(), self.0.bool()),
            8 => Event::SetBudget(self.pool(), self.0.usize(1..4)),
            9..11 => Event::SetPolicy(self.pool(), self.policy()),
            11 => Event::Break(PoolName::Infra),
            _ => Event::RetryNode(self.node()),
        }
    }

    fn node_trouble(&mut self) -> Event {
        let span = self.one_of(&[1, 1, 30, 300, 2500]);
        match self.0.u32(..17) {
            0..2 => Event::NotReadyFor(self.node(), span),
            2 => Event::DiskPressureFor(self.node(), span),
            3 => Event::AllNotReadyFor(self.pool(), self.one_of(&[1, 10, 100])),
            4 => Event::Die(self.node()),
            5 => Event::Delete(self.node()),
            6..9 => Event::ReplaceUnready,
            9 => Event::Reclaim(self.node(), self.one_of(&[30, 1000])),
            10 => Event::Join(self.pool()),
            11..13 => Event::SetCordon(self.node(), !self.one_in(3)),
            13 => Event::SetHold(self.node(), !self.one_in(3)),
            14 => Event::Relabel(self.node()),
            15 => Event::BlockDrainFor(self.node(), self.one_of(&[100, 5400, 9000])),
            _ => Event::RetryByItself(self.node()),
        }
    }

    fn object_trouble(&mut self) -> Event {
        match self.0.u32(..16) {
            0..4 => Event::Recreate(
                self.one_of(&[Object::Config, Object::Policy, Object::Pool]),
                self.pool(),
            ),
            4 => Event::Replace(self.pool()),
            5 => Event::Export,
            6 => Event::ApplyExport,
            7 => Event::Restore {
                with_backups: self.0.bool(),
            },
            8 => Event::Reinstall,
            9..12 => Event::RestartController,
            12..15 => Event::StaleNodesFor(self.0.i64(1..10)),
            _ => Event::StalePoolsFor(self.0.i64(1..10)),
        }
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} masters and {} workers, with a budget of {}",
            self.masters, self.workers, self.budget
        )?;
        match &self.policy {
            Some(policy) => write!(f, ". The workers' policy is {}", policy.to_json()),
            None => write!(f, " and no policy"),
        }
    }
}
