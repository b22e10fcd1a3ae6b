//! Generates stories with reboots, patches and a budget over all pools.
//!
//! As in `generate`, any change to the random draws gives every seed another story.

use fastrand::Rng;

use super::event::{Event, NodeChoice, NodeEvent};
use super::generate::Generator;
use super::script::{Step, Story};
use crate::api::{PatchSpec, Platform, PolicySpec, PoolName, Release, UpdateKind};
use crate::os::Signal;

impl Story {
    /// The story of [`Self::from_seed`], with reboots and patches among its steps. Every fourth of
    /// these stories has refreshes too, and every eighth has an autoscaler.
    pub(crate) fn maintained_from_seed(seed: u64) -> Self {
        let mut generator = Generator {
            rng: Rng::with_seed(seed.rotate_left(32) ^ 1),
        };
        let mut story = if generator.one_in(4) {
            Self::relabelled_from_seed(seed)
        } else {
            Self::from_seed(seed)
        };
        story.autoscaler = generator.one_in(8).then_some(seed);

        // Tasks wait for a rollout that has failed, so a third of the stories have no rollout.
        if generator.one_in(3) {
            let is_push = |step: &Step| matches!(step.event, Event::Push { .. });
            story.steps.retain(|step| !is_push(step));
        }
        for step in &mut story.steps {
            if let Event::SetPolicy(_, Some(policy)) = &mut step.event {
                generator.add_maintenance(policy);
            }
        }
        for _ in 0..generator.rng.usize(2..12) {
            let step = Step {
                event: generator.maintenance_event(),
                then_wait: generator.wait(),
            };
            let index = generator.rng.usize(..=story.steps.len());
            story.steps.insert(index, step);
        }

        let opening = generator.opening().into_iter().map(|event| Step {
            event,
            then_wait: 1,
        });
        story.steps.splice(..0, opening);
        story
    }
}

impl Generator {
    /// The events that make the hosts differ. They come first, because no host changes its platform.
    fn opening(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        for _ in 0..self.rng.usize(..4) {
            let event = self.one_of(&[
                NodeEvent::SetPlatform(Platform::Fedora),
                NodeEvent::SetPlatform(Platform::Fedora),
                NodeEvent::SetPlatform(Platform::Image),
                NodeEvent::UseOldDaemon,
            ]);
            events.push(Event::Node(NodeChoice::Index(self.rng.usize(..12)), event));
        }
        events.push(self.cluster_budget());
        events.push(self.release());
        if !self.one_in(4) {
            events.push(self.maintenance_policy(PoolName::Worker));
        }
        events
    }

    fn maintenance_event(&mut self) -> Event {
        match self.rng.u32(..16) {
            0..3 => self.release(),
            3..6 => {
                let pool = self.pool();
                self.maintenance_policy(pool)
            }
            6 => self.cluster_budget(),
            7..11 => Event::AllNodes(self.any_pool(), self.reason_to_reboot()),
            11..13 => Event::Node(self.node(), self.reason_to_reboot()),
            _ => Event::Node(self.node(), self.host_change()),
        }
    }

    fn any_pool(&mut self) -> PoolName {
        self.one_of(&[PoolName::Worker, PoolName::Worker, PoolName::Master])
    }

    fn cluster_budget(&mut self) -> Event {
        Event::SetClusterBudget(self.one_of(&[None, None, Some(1), Some(1), Some(2), Some(3)]))
    }

    fn release(&mut self) -> Event {
        let effect = self.good_or_bad_effect();
        let update = self.one_of(&[UpdateKind::Reboot, UpdateKind::Restart]);
        Event::Publish(Release { effect, update })
    }

    fn maintenance_policy(&mut self, pool: PoolName) -> Event {
        let mut policy = self.policy().unwrap_or_default();
        self.add_maintenance(&mut policy);
        Event::SetPolicy(pool, Some(policy))
    }

    fn add_maintenance(&mut self, policy: &mut PolicySpec) {
        policy.reboots_when_required = !self.one_in(3);
        policy.has_pause = self.one_in(4);
        let patching = PatchSpec {
            every: self.one_of(&[3000, 30_000, 30_000]),
            excludes_package: self.one_in(8),
        };
        policy.patching = (!self.one_in(3)).then_some(patching);
    }

    fn reason_to_reboot(&mut self) -> NodeEvent {
        self.one_of(&[
            NodeEvent::RequestReboot,
            NodeEvent::RequestReboot,
            NodeEvent::CancelReboot,
            NodeEvent::SetSignal(Signal::Ordinary),
            NodeEvent::SetSignal(Signal::Ordinary),
            NodeEvent::SetSignal(Signal::Stubborn),
            NodeEvent::SetSignal(Signal::None),
        ])
    }

    fn host_change(&mut self) -> NodeEvent {
        self.one_of(&[
            NodeEvent::FailHookFor(100),
            NodeEvent::FailHookFor(5000),
            NodeEvent::FailTasks,
            NodeEvent::Mend,
            NodeEvent::Retry,
            NodeEvent::UpgradeDaemon,
        ])
    }
}
