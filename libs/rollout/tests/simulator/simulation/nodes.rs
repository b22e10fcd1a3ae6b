//! The events that happen to nodes.

use super::state::Simulation;
use crate::api::{
    ConfigEffect, NO_CONFIG, NodeObject, Output, PoolName, STARTUP_TAINT, UpdateKind, annotation,
};
use crate::story::{NodeChoice, NodeEvent};

impl Simulation {
    /// Does nothing if there is no such node.
    pub(super) fn apply_to_node(&mut self, choice: NodeChoice, event: NodeEvent) {
        if let Some(name) = self.choose_node(choice) {
            self.apply_to_named_node(&name, event);
        }
    }

    pub(super) fn apply_to_named_node(&mut self, name: &str, event: NodeEvent) {
        let world = &mut self.world;
        world.log_event(format!("{name}: {event:?}"));

        let now = world.api.now;
        let host = world.host_mut(name);
        match event {
            NodeEvent::NotReadyFor(seconds) => host.not_ready_until = now + seconds,
            NodeEvent::DiskPressureFor(seconds) => host.disk_pressure_until = now + seconds,
            NodeEvent::BlockDrainFor(seconds) => host.drain_blocked_until = now + seconds,
            NodeEvent::Die => host.is_dead = true,
            NodeEvent::RetryByItself => host.failed_config = None,
            NodeEvent::ScaleDownLasting(seconds) => world.scale_down(name, seconds),
            NodeEvent::Delete => world.delete_node(name),
            NodeEvent::Cordon => world.edit_node(name, |node| node.cordoned = true),
            NodeEvent::Uncordon => world.edit_node(name, |node| node.cordoned = false),
            NodeEvent::AddStartupTaint => {
                world.edit_node(name, |node| node.add_taint(STARTUP_TAINT))
            }
            NodeEvent::AddHoldLabel => world.edit_node(name, |node| node.held = true),
            NodeEvent::RemoveHoldLabel => world.edit_node(name, |node| node.held = false),
            NodeEvent::Relabel => world.edit_node(name, relabel),
            NodeEvent::Retry => world.edit_node(name, request_retry_if_failed),
            NodeEvent::RequestReboot => self.request_reboot(name),
            NodeEvent::CancelReboot => self.cancel_reboot(name),
            NodeEvent::SetSignal(signal) => host.os.signal = signal,
            NodeEvent::FailHookFor(seconds) => host.hook_fails_until = now + seconds,
            NodeEvent::FailTasks => host.os.fails_tasks = true,
            NodeEvent::Mend if host.deletion_time.is_some() => {}
            NodeEvent::Mend => host.repair(),
            NodeEvent::SetPlatform(platform) => self.set_platform(name, platform),
            NodeEvent::UseOldDaemon => self.use_old_daemon(name),
            NodeEvent::UpgradeDaemon => host.os.has_old_daemon = false,
            NodeEvent::RestoreOutput => host.want_output(Output::default()),
            NodeEvent::ChangeOutput(effect, update) => {
                let output = self.new_output(effect, update);
                self.world.host_mut(name).want_output(output);
            }
        }
    }

    pub(super) fn new_output(&mut self, effect: ConfigEffect, update: UpdateKind) -> Output {
        Output {
            number: self.world.next_id(),
            effect,
            update,
        }
    }

    pub(super) fn set_all_outputs(&mut self, pool: PoolName, output: Output) {
        let world = &mut self.world;
        world.log_event(format!("All nodes of {pool} are labelled for {output:?}"));
        for node in world.api.members(pool) {
            world.hosts.get_mut(&node.name).unwrap().want_output(output);
        }
    }

    fn choose_node(&self, choice: NodeChoice) -> Option<String> {
        let nodes = &self.world.api.nodes;
        let node = match choice {
            NodeChoice::Index(index) => nodes.values().nth(index.checked_rem(nodes.len())?)?,
            NodeChoice::LastStarted => {
                let last_turns = [self.world.starts.last(), self.world.turns_in_rounds.last()];
                let last_turn = last_turns
                    .into_iter()
                    .flatten()
                    .max_by_key(|turn| turn.time)?;
                nodes.get(&last_turn.node)?
            }
        };
        Some(node.name.clone())
    }

    pub(super) fn make_all_not_ready(&mut self, pool: PoolName, seconds: i64) {
        let world = &mut self.world;
        world.log_event(format!("All nodes of {pool} are NotReady for {seconds}s"));
        for node in world.api.members(pool) {
            let host = world.hosts.get_mut(&node.name).unwrap();
            host.not_ready_until = world.api.now + seconds;
        }
    }

    pub(super) fn replace_not_ready_nodes(&mut self) {
        let world = &mut self.world;
        for name in world.api.node_names() {
            let node = &world.api.nodes[&name];
            if node.ready.is_good {
                continue;
            }
            let role = node.role;
            world.delete_node(&name);
            let replacement = world.add_node(role, NO_CONFIG);
            world.log_event(format!(
                "{name} is not Ready, and is replaced by {replacement}"
            ));
        }
    }

    pub(super) fn join(&mut self, pool: PoolName) {
        let name = self.world.add_node(pool, NO_CONFIG);
        self.world.log_event(format!("{name} joins {pool}"));
    }
}

fn relabel(node: &mut NodeObject) {
    node.role = match node.role {
        PoolName::Worker => PoolName::Infra,
        PoolName::Infra => PoolName::Worker,
        PoolName::Master => PoolName::Master,
    };
}

fn request_retry_if_failed(node: &mut NodeObject) {
    if node.has_failed() {
        node.annotate(annotation::RETRY, "requested");
    }
}
