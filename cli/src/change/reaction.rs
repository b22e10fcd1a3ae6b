//! What the controllers make of some edited objects.

use std::collections::{BTreeMap, BTreeSet};

use mco_crds::names::label;
use mco_manifests::{Kind, Object, Problem};
use mco_render::{Item, Severity};
use serde_json::{Value, json};

use super::request::Edit;
use crate::snapshot::{Pool, Snapshot};

/// What to do about a ConfigMap that is not among some files, when there is no cluster to ask.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AbsentConfigMaps {
    /// It is an error, because the command would show the contents.
    Refuse,
    /// The NodeConfig is checked without the contents.
    Tolerate,
}

/// What a change leads to, beyond what the MachineConfigs after it show.
#[derive(Default)]
pub(crate) struct Consequences {
    pub(crate) effects: Vec<Effect>,
    /// For each generated MachineConfig that changes, by name, the objects that make it change.
    pub(crate) causes: BTreeMap<String, Vec<Object>>,
    /// The roles for which a generator was edited. A pool that was stuck on the generator may move
    /// now, even if its MachineConfigs are the same.
    pub(crate) regenerated_roles: BTreeSet<String>,
    /// The roles of the NodeConfigs that are not previewed in full. The names of their pools'
    /// configs cannot be known.
    pub(crate) uncertain_roles: BTreeSet<String>,
    /// The problems that generators have anyway, by role. They matter to each pool that takes the
    /// role, once the change affects that pool.
    pub(crate) problems_by_role: BTreeMap<String, Vec<Problem>>,
    /// The objects that can change nodes, and whose effect is not known.
    pub(crate) not_previewed: Vec<Problem>,
}

/// An item that is known to change in a pool, although its new contents are not known.
pub(crate) struct Effect {
    pub(crate) pool: String,
    pub(crate) item: Item,
    pub(crate) cause: Object,
}

impl Consequences {
    pub(crate) fn mark_not_previewed(&mut self, object: &Object, reason: &str, remedy: &str) {
        self.not_previewed
            .push(object.problem(Severity::Warning, &[], reason, remedy));
    }

    /// Warnings for a command that shows only MachineConfigs, about all that it leaves out.
    pub(crate) fn into_warnings(self) -> Vec<Problem> {
        let mut warnings = self.not_previewed;
        for effect in self.effects {
            let problem = format!("the new {} cannot be worked out here", effect.item);
            let remedy = "kubectl mco plan shows what it costs";
            warnings.push(
                effect
                    .cause
                    .problem(Severity::Warning, &[], &problem, remedy),
            );
        }
        warnings
    }
}

/// The work of the controllers, under way. Each module beside this one adds its steps.
pub(super) struct Reaction<'a> {
    pub(super) before: &'a Snapshot,
    pub(super) after: &'a mut Snapshot,
    pub(super) edits: &'a [Edit],
    /// All the objects that the user passed, whether or not they change anything.
    pub(super) applied: &'a [Object],
    pub(super) absent_config_maps: AbsentConfigMaps,
    pub(super) consequences: &'a mut Consequences,
    pub(super) problems: &'a mut Vec<Problem>,
}

impl<'a> Reaction<'a> {
    pub(super) fn run(mut self) {
        self.run_generators();
        self.run_node_configs();
        if let Some(version) = self.after.operator.openshift() {
            self.react_as_openshift(version);
        }
        self.list_unmodelled_edits();
        self.list_edits_that_need_more_of_the_dump();
    }

    pub(super) fn edits_of(&self, kind: Kind) -> impl Iterator<Item = &'a Edit> + use<'a> {
        self.edits.iter().filter(move |edit| edit.kind() == kind)
    }

    /// Creates a generated MachineConfig, or gives the existing one this Ignition config. `owner` is
    /// the KubeletConfig or the like that it belongs to.
    pub(super) fn write_config(&mut self, name: &str, role: &str, ignition: Value, owner: &Object) {
        let mut config = match self.after.machine_config(name) {
            Some(stored) if stored.value["spec"]["config"] == ignition => return,
            Some(stored) => stored.value.clone(),
            None => json!({"metadata": {"name": name, "labels": {label::ROLE: role}}}),
        };
        config["metadata"]["ownerReferences"] = json!([{
            "apiVersion": owner.kind.resource().api_version,
            "kind": owner.kind.resource().kind,
            "name": owner.name,
            "uid": "",
        }]);
        config["spec"] = json!({"config": ignition});

        self.after
            .put(Object::generated_from(owner, Kind::MachineConfig, config));
        self.add_cause(name, owner);
    }

    pub(super) fn add_cause(&mut self, config_name: &str, cause: &Object) {
        let causes = self
            .consequences
            .causes
            .entry(config_name.to_owned())
            .or_default();
        if !causes.iter().any(|known| known.key() == cause.key()) {
            causes.push(cause.clone());
        }
    }

    /// Notes that `item` changes in every pool that takes the MachineConfigs of `role`.
    pub(super) fn add_effect(&mut self, role: &str, item: &Item, cause: &Object) {
        for pool in self.existing_pools() {
            if Pool::new(&pool).selects_role(role) {
                self.add_effect_in(&pool.name, item, cause);
            }
        }
    }

    pub(super) fn add_effect_in(&mut self, pool_name: &str, item: &Item, cause: &Object) {
        self.consequences.effects.push(Effect {
            pool: pool_name.to_owned(),
            item: item.clone(),
            cause: cause.clone(),
        });
    }

    /// The pools after the change, without a built-in one that a dump lacks.
    pub(super) fn existing_pools(&self) -> Vec<Object> {
        let mut objects = Vec::new();
        for pool in self.after.pools() {
            let is_stand_in = pool.object.file().is_none() && !pool.is_in_cluster();
            if !is_stand_in || !self.after.origin.is_cluster() {
                objects.push(pool.object.clone());
            }
        }
        objects
    }

    pub(super) fn error(&mut self, object: &Object, keys: &[&str], problem: &str, remedy: &str) {
        self.problems
            .push(object.problem(Severity::Error, keys, problem, remedy));
    }

    pub(super) fn warn(&mut self, object: &Object, problem: &str, remedy: &str) {
        self.problems
            .push(object.problem(Severity::Warning, &[], problem, remedy));
    }
}
