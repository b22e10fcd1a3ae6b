//! Generates a story from a seed.
//!
//! Some tests name seeds that once found a bug. Any change to the number, the order or the ranges
//! of the random draws here gives those seeds other stories.

use fastrand::Rng;

use super::event::{Event, NodeChoice, NodeEvent, ObjectKind, RestoreScope};
use super::script::{Setup, Step, Story, Undo};
use crate::api::{ConfigEffect, PolicySpec, PoolName, UpdateKind};

impl Story {
    /// A story that begins with a push, followed by 3 to 23 further events.
    pub(crate) fn from_seed(seed: u64) -> Self {
        let mut generator = Generator {
            rng: Rng::with_seed(seed),
        };
        let setup = generator.setup();

        let mut steps = vec![Step {
            event: generator.push(),
            then_wait: generator.wait(),
        }];
        for _ in 0..generator.rng.usize(3..24) {
            steps.push(Step {
                event: generator.event(),
                then_wait: generator.wait(),
            });
        }

        let ending = generator.one_of(&[Undo::Deletion, Undo::Edit, Undo::Rollback]);
        Self {
            setup,
            steps,
            autoscaler: None,
            ending,
        }
    }

    /// The same story, in a cluster with an autoscaler.
    pub(crate) fn autoscaled_from_seed(seed: u64) -> Self {
        Self {
            autoscaler: Some(seed),
            ..Self::from_seed(seed)
        }
    }

    /// The same story, with changes to the labels that templates read among its steps. Every fourth
    /// of these stories has an autoscaler too.
    pub(crate) fn relabelled_from_seed(seed: u64) -> Self {
        let mut story = Self::from_seed(seed);
        let mut generator = Generator {
            rng: Rng::with_seed(!seed),
        };
        // A refresh waits for a rollout, and many rollouts here fail. So half the stories have
        // none.
        if generator.rng.bool() {
            let is_push = |step: &Step| matches!(step.event, Event::Push { .. });
            story.steps.retain(|step| !is_push(step));
        }
        for _ in 0..generator.rng.usize(1..8) {
            let step = Step {
                event: generator.label_change(),
                then_wait: generator.wait(),
            };
            let index = generator.rng.usize(..=story.steps.len());
            story.steps.insert(index, step);
        }
        story.autoscaler = generator.one_in(4).then_some(seed);
        story
    }
}

pub(super) struct Generator {
    pub(super) rng: Rng,
}

impl Generator {
    /// Picks one of the choices. A choice that is listed twice is twice as likely.
    pub(super) fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Returns true once in `odds` calls, on average.
    pub(super) fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    fn setup(&mut self) -> Setup {
        Setup {
            masters: self.one_of(&[0, 1, 3, 3, 5]),
            workers: self.rng.usize(2..7),
            budget: self.one_of(&[1, 1, 2, 3]),
            policy: self.policy(),
        }
    }

    pub(super) fn policy(&mut self) -> Option<PolicySpec> {
        let policy = PolicySpec {
            canaries: self.one_of(&[0, 1, 1, 2]),
            has_canary_selector: false,
            rolls_back: self.rng.bool(),
            has_health_gate: self.one_in(3),
            is_frozen: self.one_in(8),
            one_zone_at_a_time: self.one_in(5),
            has_drain_timeout: self.one_in(3),
            ..PolicySpec::default()
        };
        if self.one_in(4) { None } else { Some(policy) }
    }

    pub(super) fn wait(&mut self) -> i64 {
        self.one_of(&[0, 1, 3, 7, 9, 20, 70, 150, 400, 900, 4000])
    }

    pub(super) fn pool(&mut self) -> PoolName {
        use PoolName::{Infra, Master, Worker};
        self.one_of(&[Worker, Worker, Worker, Worker, Master, Infra])
    }

    pub(super) fn node(&mut self) -> NodeChoice {
        if self.one_in(3) {
            NodeChoice::LastStarted
        } else {
            NodeChoice::Index(self.rng.usize(..12))
        }
    }

    fn event(&mut self) -> Event {
        match self.rng.u32(..10) {
            0..2 => self.push(),
            2..4 => self.administrator_action(),
            4..8 => self.node_trouble(),
            _ => self.object_trouble(),
        }
    }

    fn push(&mut self) -> Event {
        let effect = self.one_of(&[
            ConfigEffect::Good,
            ConfigEffect::Good,
            ConfigEffect::Good,
            ConfigEffect::FailsUpdate,
            ConfigEffect::KillsNode,
            ConfigEffect::KillsNodeLater,
            ConfigEffect::ClosesHealthGate,
        ]);
        let pool = self.pool();
        let update = if self.one_in(4) {
            UpdateKind::Restart
        } else {
            UpdateKind::Reboot
        };
        Event::Push {
            pool,
            effect,
            update,
        }
    }

    /// Half of these effects are good.
    pub(super) fn good_or_bad_effect(&mut self) -> ConfigEffect {
        self.one_of(&[
            ConfigEffect::Good,
            ConfigEffect::Good,
            ConfigEffect::Good,
            ConfigEffect::FailsUpdate,
            ConfigEffect::KillsNode,
            ConfigEffect::KillsNodeLater,
        ])
    }

    fn label_change(&mut self) -> Event {
        let effect = self.good_or_bad_effect();
        let update = self.one_of(&[UpdateKind::Reboot, UpdateKind::Restart]);
        match self.rng.u32(..8) {
            0..3 => Event::ChangeAllOutputs(self.pool(), effect, update),
            3..6 => Event::Node(self.node(), NodeEvent::ChangeOutput(effect, update)),
            6 => Event::RestoreAllOutputs(self.pool()),
            _ => Event::Node(self.node(), NodeEvent::RestoreOutput),
        }
    }

    fn administrator_action(&mut self) -> Event {
        match self.rng.u32(..13) {
            0..2 => Event::UndoPush(self.pool()),
            2..5 => Event::RollBack(self.pool()),
            5 => Event::Retry(self.pool()),
            6 => Event::Accept(self.pool()),
            7 => self.pause_or_resume(),
            8 => Event::SetBudget(self.pool(), self.rng.usize(1..4)),
            9..11 => Event::SetPolicy(self.pool(), self.policy()),
            11 => Event::InvalidatePolicy(PoolName::Infra),
            _ => Event::Node(self.node(), NodeEvent::Retry),
        }
    }

    fn pause_or_resume(&mut self) -> Event {
        let pool = self.pool();
        if self.rng.bool() {
            Event::Pause(pool)
        } else {
            Event::Resume(pool)
        }
    }

    fn node_trouble(&mut self) -> Event {
        let duration = self.one_of(&[1, 1, 30, 300, 2500]);
        match self.rng.u32(..17) {
            0..2 => Event::Node(self.node(), NodeEvent::NotReadyFor(duration)),
            2 => Event::Node(self.node(), NodeEvent::DiskPressureFor(duration)),
            3 => Event::AllNotReadyFor(self.pool(), self.one_of(&[1, 10, 100])),
            4 => Event::Node(self.node(), NodeEvent::Die),
            5 => Event::Node(self.node(), NodeEvent::Delete),
            6..9 => Event::ReplaceNotReadyNodes,
            9 => Event::Node(self.node(), self.scale_down()),
            10 => Event::Join(self.pool()),
            11..13 => Event::Node(self.node(), self.cordon_or_uncordon()),
            13 => Event::Node(self.node(), self.add_or_remove_hold_label()),
            14 => Event::Node(self.node(), NodeEvent::Relabel),
            15 => Event::Node(self.node(), self.block_drain()),
            _ => Event::Node(self.node(), NodeEvent::RetryByItself),
        }
    }

    fn scale_down(&mut self) -> NodeEvent {
        NodeEvent::ScaleDownLasting(self.one_of(&[30, 1000]))
    }

    fn block_drain(&mut self) -> NodeEvent {
        NodeEvent::BlockDrainFor(self.one_of(&[100, 5400, 9000]))
    }

    fn cordon_or_uncordon(&mut self) -> NodeEvent {
        if self.one_in(3) {
            NodeEvent::Uncordon
        } else {
            NodeEvent::Cordon
        }
    }

    fn add_or_remove_hold_label(&mut self) -> NodeEvent {
        if self.one_in(3) {
            NodeEvent::RemoveHoldLabel
        } else {
            NodeEvent::AddHoldLabel
        }
    }

    fn object_trouble(&mut self) -> Event {
        match self.rng.u32(..16) {
            0..4 => Event::Recreate(self.object_kind(), self.pool()),
            4 => Event::ReplacePool(self.pool()),
            5 => Event::Export,
            6 => Event::ApplyExport,
            7 => Event::Restore(self.restore_scope()),
            8 => Event::Reinstall,
            9..12 => Event::RestartController,
            12..15 => Event::StaleNodesFor(self.rng.i64(1..10)),
            _ => Event::StalePoolsFor(self.rng.i64(1..10)),
        }
    }

    fn object_kind(&mut self) -> ObjectKind {
        self.one_of(&[
            ObjectKind::MachineConfig,
            ObjectKind::RolloutPolicy,
            ObjectKind::MachineConfigPool,
        ])
    }

    fn restore_scope(&mut self) -> RestoreScope {
        if self.rng.bool() {
            RestoreScope::WithConfigMaps
        } else {
            RestoreScope::WithoutConfigMaps
        }
    }
}
