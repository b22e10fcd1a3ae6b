//! Plans the MachineConfigs of NodeConfigs: which ones should exist, and which are obsolete. It writes
//! nothing.

use std::collections::{BTreeMap, BTreeSet};

use mco_common::Stored;
use mco_crds::MachineConfigSpec;
use mco_crds::names::annotation::GENERATED_FROM;
use mco_render::Diagnostic;
use mco_render::node_config::{config_name, generate, roles_of};

use super::lookup::{Lookup, NewValues};
use crate::configs::generated::origin::Origin;
use crate::configs::generated::planned_config::{
    ConfigIdentity, ConfigState, DesiredContent, PlannedConfig, generated_by, role_of,
};
use crate::configs::observation::Observation;
use crate::configs::version_gate::OpenVersionGate;
use crate::observe::{CachedConfig, CachedNodeConfig};

#[derive(Default)]
pub(in crate::configs::generated) struct NodeConfigPlan<'a> {
    /// The configs that should exist.
    pub(in crate::configs::generated) configs: Vec<PlannedConfig>,
    /// The stored configs that no NodeConfig asks for any more.
    pub(in crate::configs::generated) obsolete: Vec<&'a Stored<CachedConfig>>,
    /// The roles whose configs cannot be planned before a new value of a Secret shows in the cache.
    pub(in crate::configs::generated) waiting_roles: BTreeSet<String>,
    /// By name, the outcome of each NodeConfig that does not wait.
    pub(in crate::configs::generated) outcomes: BTreeMap<String, NodeConfigOutcome>,
}

pub(in crate::configs::generated) struct NodeConfigOutcome {
    pub(super) roles: BTreeSet<String>,
    /// The errors and the warnings about the NodeConfig by itself.
    pub(super) diagnostics: Vec<Diagnostic>,
}

pub(in crate::configs::generated) fn plan<'a>(
    observation: &'a Observation,
    gate: &OpenVersionGate,
    new_values: &NewValues,
) -> NodeConfigPlan<'a> {
    let planner = Planner {
        observation,
        gate,
        new_values,
    };
    let mut stored = stored_configs_by_node_config(observation);
    let mut plan = NodeConfigPlan::default();
    for node_config in live_node_configs(observation) {
        let stored_configs = stored.remove(node_config.name()).unwrap_or_default();
        planner.plan_one(node_config, stored_configs, &mut plan);
    }
    plan.obsolete.extend(stored.into_values().flatten());
    plan
}

/// The roles for which a NodeConfig has no MachineConfig.
pub(in crate::configs::generated) fn find_missing_roles(observation: &Observation) -> Vec<String> {
    let mut missing = Vec::new();
    for node_config in live_node_configs(observation) {
        for role in roles_of(&node_config.spec) {
            let name = config_name(&role, node_config.name());
            if !observation.snapshot.configs.contains_key(&name) {
                missing.push(role);
            }
        }
    }
    missing
}

fn live_node_configs(observation: &Observation) -> Vec<&Stored<CachedNodeConfig>> {
    let all = observation.node_configs().node_configs.values();
    let live = all.filter(|node_config| node_config.metadata.deletion_timestamp.is_none());
    live.map(AsRef::as_ref).collect()
}

fn stored_configs_by_node_config(
    observation: &Observation,
) -> BTreeMap<String, Vec<&Stored<CachedConfig>>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for config in observation.snapshot.configs.values() {
        if let Some(name) = Origin::of_config(config).and_then(Origin::into_node_config) {
            by_name.entry(name).or_default().push(config.as_ref());
        }
    }
    by_name
}

struct Planner<'a> {
    observation: &'a Observation,
    gate: &'a OpenVersionGate,
    new_values: &'a NewValues,
}

impl Planner<'_> {
    fn plan_one<'a>(
        &self,
        node_config: &Stored<CachedNodeConfig>,
        stored_configs: Vec<&'a Stored<CachedConfig>>,
        plan: &mut NodeConfigPlan<'a>,
    ) {
        let name = node_config.name();
        let mut affected_roles = roles_of(&node_config.spec);
        affected_roles.extend(
            stored_configs
                .iter()
                .map(|config| role_of(config).to_owned()),
        );
        if self.waits_for_a_value(node_config) {
            plan.waiting_roles.extend(affected_roles);
            return;
        }

        let lookup = Lookup {
            objects: self.observation.node_configs(),
            new_values: self.new_values,
        };
        let generated = generate(name, &node_config.spec, &lookup);
        if let Some(spec) = generated.spec() {
            let first = plan.configs.len();
            for role in generated.roles() {
                plan.configs.push(self.plan_config(node_config, role, spec));
            }
            let wanted = &plan.configs[first..];
            let is_wanted = |name: &str| wanted.iter().any(|config| config.identity.name == name);
            let obsolete = stored_configs
                .into_iter()
                .filter(|config| !is_wanted(config.name()));
            plan.obsolete.extend(obsolete);
        } else {
            // A mistake must take nothing off any node, so the roles that it drops are held too.
            for role in affected_roles {
                plan.configs.push(PlannedConfig {
                    state: ConfigState::Failed(Box::new(generated.placeholder(&role))),
                    identity: identity_of(name, &role),
                });
            }
        }

        let outcome = NodeConfigOutcome {
            roles: generated.roles().clone(),
            diagnostics: generated.diagnostics().to_vec(),
        };
        plan.outcomes.insert(name.to_owned(), outcome);
    }

    /// A refusal to store a value is an error of the NodeConfig. Any other delay is not.
    fn waits_for_a_value(&self, node_config: &CachedNodeConfig) -> bool {
        let mut references = node_config.secret_references.iter();
        references.any(|reference| match self.new_values.get(reference) {
            Some(Err(error)) => !error.is_lasting(),
            Some(Ok(())) => true,
            None => false,
        })
    }

    fn plan_config(
        &self,
        node_config: &Stored<CachedNodeConfig>,
        role: &str,
        spec: &MachineConfigSpec,
    ) -> PlannedConfig {
        let identity = identity_of(node_config.name(), role);
        let stored = self.observation.snapshot.configs.get(&identity.name);
        let existing = stored.map(|config| config.value());
        if existing.is_some_and(|config| generated_by(config).is_none()) {
            return PlannedConfig::name_is_taken(identity);
        }

        let origin = Origin::of_node_config(node_config.name());
        let content = DesiredContent {
            spec: spec.clone(),
            owner: node_config.owner_reference.clone(),
            annotations: BTreeMap::from([(GENERATED_FROM.to_owned(), origin.to_annotation())]),
        };
        PlannedConfig::new(identity, content, self.gate, existing)
    }
}

fn identity_of(node_config: &str, role: &str) -> ConfigIdentity {
    ConfigIdentity {
        name: config_name(role, node_config),
        role: role.to_owned(),
    }
}
