//! Generates the MachineConfig of a KubeletConfig as OpenShift does.

use mco_crds::names::{WORKER, label};
use mco_manifests::{Kind, Object, parse_documents};
use mco_render::Item;
use mco_render::generators::GeneratorOutput;
use serde_json::{Value, json};

use super::files::{GeneratedFiles, files_of};
use crate::change::generators::WantedConfig;
use crate::change::reaction::Reaction;
use crate::openshift::kubelet::{self, KUBELET_CONF, LOGGING_FILE, NODE_SIZING_FILE};
use crate::openshift::{Version, normalized_spec};
use crate::snapshot::Snapshot;

/// OpenShift numbers a pool's generated kubelet configs, and refuses to go past this number.
const HIGHEST_CONFIG_NUMBER: u32 = 9;

/// The kubelet's configuration before any KubeletConfig is merged into it.
pub(super) struct Base {
    /// The MachineConfig that has it.
    config_name: String,
    pub(super) configuration: Value,
}

impl Base {
    /// The generated MachineConfigs have the release's feature gates, so they come before the plain
    /// template. A custom pool uses the template of `worker`.
    pub(super) fn of_pool(snapshot: &Snapshot, pool: &str) -> Option<Self> {
        for role in [pool, WORKER] {
            for config_name in [
                format!("98-{role}-generated-kubelet"),
                format!("97-{role}-generated-kubelet"),
                format!("01-{role}-kubelet"),
            ] {
                if let Some(configuration) = configuration_in(snapshot, &config_name) {
                    return Some(Self {
                        config_name,
                        configuration,
                    });
                }
            }
        }
        None
    }

    /// The configuration that a KubeletConfig with this spec gives. `output` is what our own
    /// generator has made of the same spec.
    fn merged_with(&self, spec: &Value, output: &GeneratorOutput, version: Version) -> Value {
        let mut configuration = self.configuration.clone();
        let profile = &spec["tlsSecurityProfile"];
        if !profile.is_null() {
            kubelet::set_tls_profile(&mut configuration, profile, &our_dropin(output), version);
        }
        let settings = spec["kubeletConfig"].as_object().cloned();
        kubelet::merge(configuration, &settings.unwrap_or_default(), version)
    }

    /// Whether the file is written just as a KubeletConfig's would be. The template's is not.
    fn is_generated(&self) -> bool {
        self.config_name.ends_with("-generated-kubelet")
    }
}

/// The kubelet's configuration in one MachineConfig.
pub(super) fn configuration_in(snapshot: &Snapshot, config_name: &str) -> Option<Value> {
    parse_configuration(&snapshot.file_in(config_name, KUBELET_CONF)?)
}

fn parse_configuration(bytes: &[u8]) -> Option<Value> {
    let documents = parse_documents(str::from_utf8(bytes).ok()?).ok()?;
    documents.into_iter().next().filter(Value::is_object)
}

impl Reaction<'_> {
    pub(super) fn write_kubelet_config(
        &mut self,
        object: &Object,
        config: &WantedConfig,
        output: &GeneratorOutput,
        version: Version,
    ) {
        if number_in_name(&config.name).is_some_and(|number| number > HIGHEST_CONFIG_NUMBER) {
            let problem = format!(
                "OpenShift allows ten KubeletConfigs in pool {}",
                config.pool
            );
            return self.error(object, &[], &problem, "merge some, and delete the newest");
        }

        let spec = normalized_spec(object);
        if let Some(setting) = kubelet::setting_of_unknown_effect(&spec, version) {
            let reason = format!("we cannot tell what OpenShift {version} makes of {setting}");
            self.consequences
                .mark_not_previewed(object, &reason, "expect its pools to reboot");
        }

        let base = Base::of_pool(self.after, &config.pool);
        let mut stored_configs = vec![config.name.as_str()];
        if let Some(base) = base.as_ref().filter(|base| base.is_generated()) {
            stored_configs.push(&base.config_name);
        }

        let mut files = GeneratedFiles::new(self.after, stored_configs);
        if let Some(text) = kubelet::node_sizing_text(&spec, version) {
            files.add_exactly(NODE_SIZING_FILE, &text);
        }
        if let Some(text) = kubelet::logging_text(&spec) {
            files.add_exactly(LOGGING_FILE, &text);
        }
        match &base {
            Some(base) => {
                let merged = base.merged_with(&spec, output, version);
                if kubelet::has_different_system_cgroups(&merged, version) {
                    let problem = format!(
                        "OpenShift {version} refuses a systemReservedCgroup that differs from systemCgroups"
                    );
                    return self.error(object, &[], &problem, "set both, or neither");
                }
                files.add(
                    KUBELET_CONF,
                    &kubelet::kubelet_conf_text(&merged, version),
                    |stored| {
                        let stored = parse_configuration(stored).unwrap_or_default();
                        kubelet::is_same_configuration(&stored, &merged)
                    },
                );
            }
            None => files.keep(KUBELET_CONF),
        }

        let ignition = files.into_ignition();
        self.write_config(&config.name, &config.pool, ignition, object);
        if base.is_none() {
            self.add_effect(&config.pool, &Item::Path(KUBELET_CONF.into()), object);
        }
    }

    /// OpenShift generates a base for every pool. In a custom pool it can hide the KubeletConfigs of
    /// `worker`, so it matters to the nodes that move there.
    pub(super) fn give_new_pools_a_kubelet_base(&mut self) {
        let workers_base = format!("98-{WORKER}-generated-kubelet");
        for edit in self.edits_of(Kind::MachineConfigPool) {
            let pool = &edit.manifest;
            let name = format!("98-{}-generated-kubelet", pool.name);
            if edit.old.is_some()
                || edit.new.is_none()
                || self.after.machine_config(&name).is_some()
            {
                continue;
            }
            let Some(base) = self.after.machine_config(&workers_base) else {
                continue;
            };

            let config = json!({
                "metadata": {"name": name, "labels": {label::ROLE: pool.name}},
                "spec": {"config": base.value["spec"]["config"]},
            });
            self.after
                .put(Object::generated_from(pool, Kind::MachineConfig, config));
            self.add_cause(&name, pool);
        }
    }
}

/// The number at the end of a name such as `99-worker-generated-kubelet-2`.
fn number_in_name(config_name: &str) -> Option<u32> {
    let (_, last_part) = config_name.rsplit_once('-')?;
    last_part.parse().ok()
}

/// The kubelet's settings as our own generator has written them.
fn our_dropin(output: &GeneratorOutput) -> Value {
    let mut files = files_of(output).into_iter();
    let dropin = files.find_map(|(_, text)| serde_json::from_str(&text).ok());
    dropin.unwrap_or_default()
}
