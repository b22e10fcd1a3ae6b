//! Brings the MachineConfigs of NodeConfigs up to date.
//!
//! A stored MachineConfig is left as it is unless the change concerns its NodeConfig, or a
//! ConfigMap or a Secret that the NodeConfig refers to.
//!
//! | Module | Job |
//! |---|---|
//! | `lookup` | The values that a NodeConfig refers to, as far as they are known |
//! | `report` | Refusals, warnings, and what is not previewed |

mod lookup;
mod report;

use mco_crds::MachineConfigSpec;
use mco_crds::names::{annotation, label};
use mco_manifests::{Kind, Object};
use mco_render::node_config::{GeneratedNodeConfig, config_name, generate};
use serde::Deserialize;
use serde_json::json;

use self::lookup::{Gap, Lookup};
use super::reaction::Reaction;
use crate::snapshot::{references_of, role_of};

impl<'a> Reaction<'a> {
    pub(super) fn run_node_configs(&mut self) {
        if self.refuse_node_configs_of_cluster_without_them() {
            return;
        }
        for edit in self
            .edits_of(Kind::NodeConfig)
            .filter(|edit| edit.new.is_none())
        {
            self.release_roles_of(&edit.manifest);
            self.remove_configs_of_other_roles(&edit.manifest, |_| false);
        }

        let objects: Vec<Object> = self.after.manifests.of(Kind::NodeConfig).cloned().collect();
        for object in &objects {
            if !object.value["metadata"]["deletionTimestamp"].is_null() {
                continue;
            }
            let is_edited = self
                .edits_of(Kind::NodeConfig)
                .any(|edit| edit.manifest.name == object.name);
            if is_edited || !self.edited_data_of(object).is_empty() {
                self.regenerate_node_config(object);
            } else {
                let (generated, gaps) = self.generate_node_config(object);
                self.report_unchanged_node_config(object, &generated, &gaps);
            }
        }
        self.mark_data_of_unread_node_configs();
    }

    /// The edited ConfigMaps and Secrets that a NodeConfig refers to.
    fn edited_data_of(&self, node_config: &Object) -> Vec<&'a Object> {
        let references = references_of(node_config);
        let mut edited: Vec<_> = self.edits.iter().map(|edit| &edit.manifest).collect();
        edited.retain(|object| {
            object.may_be_in(&self.after.namespace)
                && references.iter().any(|reference| reference.is_to(object))
        });
        edited
    }

    fn generate_node_config(&self, object: &Object) -> (GeneratedNodeConfig, Vec<Gap>) {
        let lookup = Lookup::new(self);
        let generated = generate(&object.name, &object.spec(), &lookup);
        (generated, lookup.into_gaps())
    }

    fn regenerate_node_config(&mut self, object: &Object) {
        let (generated, mut gaps) = self.generate_node_config(object);
        gaps.extend(self.find_keys_of_later_version(object));
        self.report_node_config(object, &generated);
        self.mark_gaps(object, &generated, &gaps);

        let Some(spec) = generated.spec() else {
            return;
        };
        if gaps.iter().any(Gap::spoils_config) {
            return;
        }
        self.release_roles_of(object);
        let version = self.generating_version(object);
        for role in generated.roles() {
            self.write_node_config(object, role, spec, version.as_deref());
        }
        self.remove_configs_of_other_roles(object, |role| generated.roles().contains(role));
    }

    /// The pools that a NodeConfig has held with its errors may move once it changes or goes.
    fn release_roles_of(&mut self, node_config: &Object) {
        if let Some(old) = self.before.manifests.counterpart(node_config) {
            let roles = mco_render::node_config::roles_of(&old.value["spec"]);
            self.consequences.regenerated_roles.extend(roles);
        }
    }

    /// The renderer takes the configs of two roles for one NodeConfig only if this is the same.
    fn generating_version(&self, node_config: &Object) -> Option<String> {
        let stored = self.after.configs_generated_from(node_config);
        let of_stored = || self.after.source(&stored.first()?.name)?.generated_by();
        self.after
            .controller_version()
            .or_else(of_stored)
            .map(str::to_owned)
    }

    fn write_node_config(
        &mut self,
        object: &Object,
        role: &str,
        spec: &MachineConfigSpec,
        version: Option<&str>,
    ) {
        let name = config_name(role, &object.name);
        if self
            .after
            .source(&name)
            .is_some_and(|source| source.node_config() != Some(&object.name))
        {
            let problem = format!(
                "its MachineConfig would be {name}, which exists and is not known to come from it"
            );
            let remedy = "rename one of the two, or update kubectl mco if the controller is newer";
            return self.error(object, &[], &problem, remedy);
        }
        let stored = self.after.machine_config(&name);
        let stored_spec =
            stored.and_then(|stored| MachineConfigSpec::deserialize(stored.spec()).ok());
        if stored_spec.as_ref() != Some(spec) {
            self.add_cause(&name, object);
            for data in self.edited_data_of(object) {
                self.add_cause(&name, data);
            }
        }

        let config = json!({
            "metadata": {
                "name": name,
                "labels": {label::ROLE: role},
                "annotations": {annotation::GENERATED_BY_CONTROLLER: version},
            },
            "spec": spec,
        });
        self.after
            .put(Object::generated_from(object, Kind::MachineConfig, config));
        self.consequences.regenerated_roles.insert(role.to_owned());
    }

    fn remove_configs_of_other_roles(&mut self, object: &Object, is_kept: impl Fn(&str) -> bool) {
        let configs = self.after.configs_generated_from(object);
        let configs: Vec<Object> = configs.into_iter().cloned().collect();
        for config in configs.iter().filter(|config| !is_kept(role_of(config))) {
            self.remove_config(config, object);
        }
    }
}
