//! Plans the base configs, `00-master` and `00-worker`, from the templates.

use std::collections::BTreeMap;

use kube::Resource;
use mco_crds::names::annotation::KUBELET_CONFIG_DIR;
use mco_crds::names::{MASTER, WORKER};
use serde_json::{Value, json};

use super::planned_config::{
    ConfigIdentity, DesiredContent, PlannedConfig, generated_by, spec_with_ignition,
};
use crate::configs::GeneratedConfigFlags;
use crate::configs::version_gate::OpenVersionGate;
use crate::observe::CachedConfig;

/// The roles that have a base config.
pub(crate) const ROLES: [&str; 2] = [MASTER, WORKER];

/// The name of the base config of `role`.
pub(crate) fn name(role: &str) -> String {
    format!("00-{role}")
}

/// Plans the base config of `role`. `existing` is the cluster's MachineConfig of that name.
pub(crate) fn plan(
    role: &str,
    gate: &OpenVersionGate,
    flags: &GeneratedConfigFlags,
    existing: Option<&CachedConfig>,
) -> PlannedConfig {
    let identity = ConfigIdentity {
        name: name(role),
        role: role.to_owned(),
    };

    if let Some(existing) = existing
        && !was_written_by_a_controller(existing)
    {
        return PlannedConfig::name_is_taken(identity);
    }

    let ignition = match flags.templates.fill(role, &template_variables(role, gate)) {
        Ok(ignition) => ignition,
        Err(error) => {
            let remedy = "mend the controller's --templates";
            return PlannedConfig::failed(identity, &error.to_string(), remedy);
        }
    };

    let kubelet_config_dir = flags.generator_settings.kubelet_config_dir.clone();
    let content = DesiredContent {
        spec: spec_with_ignition(ignition),
        owner: gate.controller_config().controller_owner_ref(&()),
        annotations: BTreeMap::from([(KUBELET_CONFIG_DIR.to_owned(), kubelet_config_dir)]),
    };
    PlannedConfig::new(identity, content, gate, existing)
}

fn template_variables(role: &str, gate: &OpenVersionGate) -> Value {
    json!({
        "role": role,
        "version": gate.version(),
        "release": gate.revision().release,
        "config": gate.controller_config().spec,
    })
}

fn was_written_by_a_controller(config: &CachedConfig) -> bool {
    let mut owners = config.metadata.owner_references.iter().flatten();
    owners.any(|owner| owner.kind == "ControllerConfig") || generated_by(config).is_some()
}
