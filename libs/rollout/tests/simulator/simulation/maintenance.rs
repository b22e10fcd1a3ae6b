//! The events that give nodes reasons to reboot or to be patched.

use super::state::Simulation;
use crate::api::annotation::{MAINTENANCE, REBOOT};
use crate::api::{Platform, PoolName, Release};
use crate::story::NodeEvent;

impl Simulation {
    pub(super) fn publish_release(&mut self, release: Release) {
        let number = self.world.api.releases.len();
        self.world
            .log_event(format!("Release {number} comes out: {release:?}"));
        self.world.api.releases.push(release);
    }

    /// A flag can be changed only by restarting the controller.
    pub(super) fn set_cluster_budget(&mut self, budget: Option<usize>) {
        self.world
            .log_event(format!("The budget over all pools is set to {budget:?}"));
        self.world.api.cluster_budget = budget;
        self.world.restart_controller();
    }

    pub(super) fn apply_to_all_nodes(&mut self, pool: PoolName, event: NodeEvent) {
        let members = self.world.api.members(pool);
        let names: Vec<String> = members.map(|node| node.name.clone()).collect();
        for name in names {
            self.apply_to_named_node(&name, event);
        }
    }

    pub(super) fn request_reboot(&mut self, name: &str) {
        let request = self.world.next_id().to_string();
        self.world
            .edit_node(name, |node| node.annotate(REBOOT, &request));
    }

    pub(super) fn cancel_reboot(&mut self, name: &str) {
        self.world.edit_node(name, |node| {
            node.annotations.remove(REBOOT);
        });
    }

    pub(super) fn set_platform(&mut self, name: &str, platform: Platform) {
        self.world.host_mut(name).os.platform = platform;
        self.remove_report(name);
    }

    pub(super) fn use_old_daemon(&mut self, name: &str) {
        self.world.host_mut(name).os.has_old_daemon = true;
        self.remove_report(name);
    }

    fn remove_report(&mut self, name: &str) {
        self.world.edit_node(name, |node| {
            node.annotations.remove(MAINTENANCE);
        });
    }
}
