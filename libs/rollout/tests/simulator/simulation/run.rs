//! Runs a story from its first event to its end.

use super::state::Simulation;
use crate::api::Output;
use crate::checker::Violation;
use crate::story::{Event, Step, Story};
use crate::world::{Autoscaler, Log};

/// How a story went.
pub(crate) struct Outcome {
    pub(crate) result: Result<(), Violation>,
    pub(crate) log: Log,
}

/// Runs a story until it ends or breaks a promise.
pub(crate) fn run_story(story: &Story) -> Outcome {
    match Simulation::new(&story.setup) {
        Ok(mut simulation) => Outcome {
            result: simulation.run(story),
            log: simulation.world.log,
        },
        Err(violation) => Outcome {
            result: Err(violation),
            log: Log::default(),
        },
    }
}

impl Simulation {
    fn run(&mut self, story: &Story) -> Result<(), Violation> {
        self.world.autoscaler = story.autoscaler.map(Autoscaler::new);
        self.run_steps(&story.steps)?;
        self.world.autoscaler = None;
        self.run_ending(story.ending)
    }

    pub(crate) fn run_steps(&mut self, steps: &[Step]) -> Result<(), Violation> {
        for step in steps {
            self.apply(&step.event)?;
            self.world.pass_time(step.then_wait)?;
        }
        Ok(())
    }

    /// Makes one event happen. Only `Recreate` and `Restore` take any time.
    pub(crate) fn apply(&mut self, event: &Event) -> Result<(), Violation> {
        match *event {
            Event::Push {
                pool,
                effect,
                update,
            } => self.push_unless_history_is_full(pool, effect, update),
            Event::UndoPush(pool) => self.undo_push(pool),
            Event::RollBack(pool) => self.roll_back_to_last_good(pool),
            Event::Retry(pool) => self.retry(pool),
            Event::Accept(pool) => self.accept(pool),
            Event::Pause(pool) => self.pause(pool),
            Event::Resume(pool) => self.resume(pool),
            Event::SetBudget(pool, budget) => self.set_budget(pool, budget),
            Event::SetPolicy(pool, policy) => self.set_policy_unless_invalid(pool, policy),
            Event::InvalidatePolicy(pool) => self.invalidate_policy(pool),
            Event::SetClusterBudget(budget) => self.set_cluster_budget(budget),
            Event::Publish(release) => self.publish_release(release),

            Event::Node(choice, event) => self.apply_to_node(choice, event),
            Event::AllNodes(pool, event) => self.apply_to_all_nodes(pool, event),
            Event::ChangeAllOutputs(pool, effect, update) => {
                let output = self.new_output(effect, update);
                self.set_all_outputs(pool, output);
            }
            Event::RestoreAllOutputs(pool) => self.set_all_outputs(pool, Output::default()),
            Event::AllNotReadyFor(pool, seconds) => self.make_all_not_ready(pool, seconds),
            Event::ReplaceNotReadyNodes => self.replace_not_ready_nodes(),
            Event::Join(pool) => self.join(pool),
            Event::Register(pool, arrival) => self.world.register(pool, arrival),

            Event::Recreate(kind, pool) => self.recreate(kind, pool)?,
            Event::ReplacePool(pool) => self.replace_pool(pool),
            Event::Export => self.export_pools(),
            Event::ApplyExport => self.apply_export(),
            Event::Restore(scope) => self.restore(scope)?,
            Event::Reinstall => self.reinstall(),
            Event::RestartController => self.restart_controller(),
            Event::StaleNodesFor(seconds) => self.keep_nodes_stale(seconds),
            Event::StalePoolsFor(seconds) => self.keep_pools_stale(seconds),
        }
        Ok(())
    }
}
