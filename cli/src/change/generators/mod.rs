//! Brings the MachineConfigs of KubeletConfigs and ContainerRuntimeConfigs up to date.
//!
//! A stored MachineConfig is left as it is unless the change concerns it. So a dump that lacks some
//! generators does no harm to the plan for the others.
//!
//! | Module | Job |
//! |---|---|
//! | `placement` | The pools that an object selects, and the names of its MachineConfigs |
//! | `report` | Refusals and warnings |
//! | `uncertain` | What depends on timing, or on objects that were not read |

mod placement;
mod report;
mod uncertain;

use std::collections::BTreeSet;

use mco_manifests::{Kind, Object};
use mco_render::generators::GeneratorOutput;

pub(super) use self::placement::{Placement, WantedConfig};
use super::reaction::Reaction;
use crate::snapshot::{GENERATOR_KINDS, role_of};

impl Reaction<'_> {
    pub(super) fn run_generators(&mut self) {
        for kind in GENERATOR_KINDS {
            self.run_generators_of(kind);
        }
        self.mark_runtime_configs_that_race();
        self.mark_pools_that_unknown_generators_may_select();
    }

    /// New MachineConfigs get their numbers in the order of these steps: first those of the objects
    /// that stay as they are, by name, and then those of the others, in the order of the files.
    fn run_generators_of(&mut self, kind: Kind) {
        for edit in self.edits_of(kind).filter(|edit| edit.new.is_none()) {
            self.remove_configs_of(&edit.manifest);
        }

        let edited: BTreeSet<_> = self
            .edits_of(kind)
            .map(|edit| edit.manifest.key())
            .collect();
        let in_users_files: BTreeSet<_> = self.applied.iter().map(Object::key).collect();
        let objects: Vec<Object> = self.after.manifests.of(kind).cloned().collect();
        for object in objects {
            let is_being_deleted = !object.value["metadata"]["deletionTimestamp"].is_null();
            if !edited.contains(&object.key()) && !is_being_deleted {
                self.follow_pools(&object, in_users_files.contains(&object.key()));
            }
        }

        for object in self.edits_of(kind).filter_map(|edit| edit.new.as_ref()) {
            self.regenerate(object);
        }
    }

    fn remove_configs_of(&mut self, generator: &Object) {
        let configs = self.after.configs_generated_from(generator);
        let configs: Vec<Object> = configs.into_iter().cloned().collect();
        for config in &configs {
            self.remove_config(config, generator);
        }

        if let Some(old) = self.before.manifests.counterpart(generator) {
            for config in Placement::new(old, self.before).wanted {
                self.consequences.regenerated_roles.insert(config.pool);
            }
        }
    }

    pub(super) fn remove_config(&mut self, config: &Object, generator: &Object) {
        self.after.remove(config);
        self.add_cause(&config.name, generator);
    }

    /// Handles an object that is new or has been edited.
    fn regenerate(&mut self, object: &Object) {
        let placement = Placement::new(object, self.after);
        self.problems.extend_from_slice(&placement.release_errors);
        let output = match placement.output(self.after) {
            Ok(output) => output,
            Err(error) => return self.report_refusal(object, &placement, &error),
        };
        self.warn_of_doubtful_settings(object, output);
        self.warn_of_tolerated_faults(object, &placement, output);

        for config in &placement.wanted {
            self.consequences
                .regenerated_roles
                .insert(config.pool.clone());
            self.write_generated(object, config, output);
        }
        for config in &placement.unselected {
            self.drop_from_pool(config, object);
        }
    }

    /// Handles an object that stays as it is, although the pools that it selects may change.
    fn follow_pools(&mut self, object: &Object, is_in_users_files: bool) {
        let old_placement = Placement::new(object, self.before);
        let placement = Placement::new(object, self.after);

        for config in &placement.unselected {
            if old_placement.selects(role_of(config)) {
                self.drop_from_pool(config, object);
            }
        }

        let output = match placement.output(self.after) {
            Ok(output) => output,
            Err(error) if self.after.is_openshift() => {
                return self.mark_if_it_selects_new_pool(
                    object,
                    &old_placement,
                    &placement,
                    &error,
                );
            }
            Err(error) if is_in_users_files => {
                return self.report_refusal(object, &placement, &error);
            }
            Err(error) => {
                return self.hold_pools_of_failing(object, &old_placement, &placement, &error);
            }
        };
        if is_in_users_files {
            self.warn_of_doubtful_settings(object, output);
        }
        self.warn_of_tolerated_faults(object, &placement, output);

        let worked_before = old_placement.output(self.before).is_ok();
        for config in &placement.wanted {
            let is_new_to_pool = !worked_before || !old_placement.selects(&config.pool);
            if is_new_to_pool && !config.is_stored {
                self.write_generated(object, config, output);
            }
        }
    }

    fn write_generated(
        &mut self,
        object: &Object,
        config: &WantedConfig,
        output: &GeneratorOutput,
    ) {
        match self.after.operator.openshift() {
            Some(version) => self.write_as_openshift(object, config, output, version),
            None => self.write_config(&config.name, &config.pool, output.ignition(), object),
        }
    }

    /// Handles the MachineConfig for a pool that its generator no longer selects.
    fn drop_from_pool(&mut self, config: &Object, generator: &Object) {
        if !self.after.is_openshift() {
            return self.remove_config(config, generator);
        }
        let problem = format!(
            "it no longer selects pool {}, but OpenShift leaves {} in place",
            role_of(config),
            config.name
        );
        self.warn(generator, &problem, "delete it, and create it again");
    }
}
