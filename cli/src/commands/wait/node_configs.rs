//! Finds the NodeConfigs that the controller has refused, or has not caught up with.

use std::collections::BTreeSet;

use mco_crds::NodeConfigStatus;
use mco_crds::names::condition::{ACCEPTED, RENDER_DEGRADED};
use mco_manifests::{Kind, Object};
use mco_render::node_config::roles_of;
use serde::Deserialize;

use super::freshness::{find_changed_secret, generates_other_configs};
use super::state::{PoolFailure, WaitState};
use crate::snapshot::{NodeConfigList, Pool, Snapshot, role_of};

/// The NodeConfigs whose MachineConfigs cannot be relied on yet.
pub(super) struct PendingNodeConfigs<'a> {
    snapshot: &'a Snapshot,
    pending: Vec<Pending>,
}

struct Pending {
    /// The roles that the NodeConfig has, and those for which it still has a MachineConfig.
    roles: BTreeSet<String>,
    state: WaitState,
}

impl<'a> PendingNodeConfigs<'a> {
    pub(super) fn find(snapshot: &'a Snapshot) -> Self {
        let mut names = snapshot.unread_node_configs();
        for node_config in snapshot.manifests.of(Kind::NodeConfig) {
            names.insert(&node_config.name);
        }

        let mut pending = Vec::new();
        for name in names {
            let generated = Generated::find(snapshot, name);
            if let Some(state) = generated.pending_state() {
                let roles = generated.roles();
                pending.push(Pending { roles, state });
            }
        }
        // A change that the controller has yet to see may be the one that ends a refusal.
        pending.sort_by_key(|pending| matches!(pending.state, WaitState::Failed(_)));
        Self { snapshot, pending }
    }

    /// The state of a pool that one of these NodeConfigs holds back.
    pub(super) fn state_of(&self, pool: &Pool) -> Option<WaitState> {
        let mut all = self.pending.iter();
        let first = all.find(|pending| pending.roles.iter().any(|role| pool.selects_role(role)))?;

        // Without the status of the NodeConfig, only the pool shows that it has been refused.
        if self.snapshot.node_config_list == NodeConfigList::Denied
            && let Some(degraded) = pool.status().conditions.get_if_true(RENDER_DEGRADED)
        {
            let message = degraded.message.clone();
            return Some(WaitState::Failed(PoolFailure::Degraded { message }));
        }
        Some(first.state.clone())
    }
}

/// One NodeConfig, and the MachineConfigs that the controller has generated from it.
struct Generated<'a> {
    snapshot: &'a Snapshot,
    name: &'a str,
    /// This is `None` if the NodeConfig has been deleted, or may not be read.
    node_config: Option<&'a Object>,
    configs: Vec<&'a Object>,
}

impl<'a> Generated<'a> {
    fn find(snapshot: &'a Snapshot, name: &'a str) -> Self {
        let node_config = snapshot.manifests.get(Kind::NodeConfig, name);
        let mut configs = snapshot.configs_of_node_config(name);
        // The controller never touches a MachineConfig that lacks its mark.
        configs.retain(|config| {
            let source = snapshot.source(&config.name);
            source.is_some_and(|source| source.generated_by().is_some())
        });
        Self {
            snapshot,
            name,
            node_config: node_config
                .filter(|object| object.value["metadata"]["deletionTimestamp"].is_null()),
            configs,
        }
    }

    fn roles(&self) -> BTreeSet<String> {
        let mut roles = BTreeSet::new();
        if let Some(node_config) = self.node_config {
            roles = roles_of(&node_config.value["spec"]);
        }
        roles.extend(self.configs.iter().map(|config| role_of(config).to_owned()));
        roles
    }

    fn pending_state(&self) -> Option<WaitState> {
        if self.snapshot.node_config_list != NodeConfigList::Denied
            && let Some(state) = self.state_by_status()
        {
            return Some(state);
        }
        // A change of a ConfigMap or a Secret leaves no trace in the NodeConfig.
        if let Some(secret) = find_changed_secret(self.snapshot, &self.configs) {
            return Some(WaitState::NotGenerated(format!("Secret {secret}")));
        }
        generates_other_configs(self.snapshot, self.node_config?, &self.configs)
            .then(|| self.not_generated())
    }

    /// Returns `None` if the controller has accepted the present spec.
    fn state_by_status(&self) -> Option<WaitState> {
        let Some(node_config) = self.node_config else {
            return Some(self.not_generated());
        };
        let value = &node_config.value;
        let status = NodeConfigStatus::deserialize(&value["status"]).unwrap_or_default();
        if value["metadata"]["generation"] != status.observed_generation {
            return Some(self.not_generated());
        }
        if let Some(message) = self.snapshot.refusal_of_node_config(self.name) {
            return Some(WaitState::Failed(PoolFailure::NodeConfigRefused {
                name: self.name.to_owned(),
                message: message.replace('\n', "; "),
            }));
        }
        // The condition is unknown while the version gate is closed.
        (!status.conditions.is_true(ACCEPTED)).then(|| self.not_generated())
    }

    fn not_generated(&self) -> WaitState {
        WaitState::NotGenerated(format!("NodeConfig {}", self.name))
    }
}
