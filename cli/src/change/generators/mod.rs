//! Brings the MachineConfigs of KubeletConfigs and ContainerRuntimeConfigs up to date.
//!
//! A stored MachineConfig is left as it is unless the change concerns it. So a dump that lacks some
//! generators does no harm to the plan for the others.

mod placement;

use mco_manifests::{Kind, Object, Problem};
use mco_render::Severity;
use mco_render::generators::{GeneratorError, GeneratorOutput, SpecProblem};

pub(super) use self::placement::{Placement, WantedConfig};
use super::reaction::Reaction;
use crate::snapshot::{GENERATOR_KINDS, Operator, Origin, role_of};

impl Reaction<'_> {
    pub(super) fn run_generators(&mut self) {
        for kind in GENERATOR_KINDS {
            for edit in self.edits_of(kind).filter(|edit| edit.new.is_none()) {
                self.remove_configs_of(&edit.manifest);
            }

            // New names are handed out in this order, in which the objects came to exist.
            let unedited: Vec<Object> = self.after.manifests.of(kind).cloned().collect();
            for object in unedited {
                let is_edited = self
                    .edits_of(kind)
                    .any(|edit| edit.manifest.name == object.name);
                if !is_edited && object.value["metadata"]["deletionTimestamp"].is_null() {
                    self.follow_pools(&object);
                }
            }
            for object in self.edits_of(kind).filter_map(|edit| edit.new.as_ref()) {
                self.regenerate(object);
            }
        }
        self.leave_out_pools_that_unknown_generators_may_select();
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

    fn remove_config(&mut self, config: &Object, generator: &Object) {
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
    fn follow_pools(&mut self, object: &Object) {
        let old_placement = Placement::new(object, self.before);
        let placement = Placement::new(object, self.after);
        let is_passed = self
            .applied
            .iter()
            .any(|applied| applied.key() == object.key());

        for config in &placement.unselected {
            if old_placement.selects(role_of(config)) {
                self.drop_from_pool(config, object);
            }
        }

        let output = match placement.output(self.after) {
            Ok(output) => output,
            Err(error) if is_passed && !self.after.is_openshift() => {
                return self.report_refusal(object, &placement, &error);
            }
            Err(error) => return self.note_failure(object, &old_placement, &placement, &error),
        };
        if is_passed {
            self.warn_of_doubtful_settings(object, output);
        }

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

    /// Handles an object that fails, and that the change does not touch.
    fn note_failure(
        &mut self,
        object: &Object,
        old_placement: &Placement,
        placement: &Placement,
        error: &GeneratorError,
    ) {
        if !self.after.is_openshift() {
            let mut roles: Vec<_> = placement
                .wanted
                .iter()
                .map(|config| &*config.pool)
                .collect();
            let kept_configs = placement.unselected.iter().map(role_of);
            roles.extend(kept_configs.filter(|role| !old_placement.selects(role)));
            for role in roles {
                let errors = self
                    .consequences
                    .errors_by_role
                    .entry(role.to_owned())
                    .or_default();
                errors.extend(problems_of(error, object));
                if !old_placement.selects(role) && placement.selects(role) {
                    self.consequences.regenerated_roles.insert(role.to_owned());
                }
            }
        } else if placement
            .wanted
            .iter()
            .any(|config| !old_placement.selects(&config.pool))
        {
            let reason = format!("it would select another pool, but fails our checks: {error}");
            self.consequences.leave_out(object, &reason, "correct it");
        }
    }

    fn report_refusal(&mut self, object: &Object, placement: &Placement, error: &GeneratorError) {
        let generated = &placement.generated;
        let may_select_other_pools = !self.after.origin.is_cluster()
            && generated
                .pool_selector()
                .is_ok_and(|selector| !selector.is_empty());

        match (error, generated.output()) {
            (GeneratorError::NoPoolSelected { .. }, Ok(output)) => {
                self.report_invalid_settings(object, output.faults());
                self.warn_of_doubtful_settings(object, output);
                if may_select_other_pools {
                    let reason = "it selects no pool in these files, so it is left out";
                    self.consequences
                        .leave_out(object, reason, "add the pool, with its labels");
                } else {
                    self.problems.extend(problems_of(error, object));
                }
            }
            (GeneratorError::InvalidSettings(settings), _) => {
                self.report_invalid_settings(object, settings);
            }
            _ => self.problems.extend(problems_of(error, object)),
        }
    }

    fn report_invalid_settings(&mut self, object: &Object, settings: &[SpecProblem]) {
        for setting in settings {
            if self.after.origin != Origin::Patch || !setting.depends_on_other_fields() {
                let error = setting.to_diagnostic(Severity::Error);
                self.problems.push(Problem::of(&error, object));
            }
        }
    }

    fn warn_of_doubtful_settings(&mut self, object: &Object, output: &GeneratorOutput) {
        for setting in output.doubtful_settings() {
            // OpenShift's hosts read the sizing file, and set the fields that others depend on. Files
            // may be meant for such hosts, and sizing is so common there that they get no warning.
            let is_about_sizing = setting.field().to_string() == "spec.autoSizingReserved";
            let applies = match self.after.operator {
                Operator::McoRs => true,
                Operator::Unknown => !is_about_sizing,
                _ => !is_about_sizing && !setting.depends_on_other_fields(),
            };
            if applies {
                let warning = setting.to_diagnostic(Severity::Warning);
                self.problems.push(Problem::of(&warning, object));
            }
        }
    }

    /// A pool's labels decide which generators it gets, so they must all be known.
    fn leave_out_pools_that_unknown_generators_may_select(&mut self) {
        for edit in self.edits_of(Kind::MachineConfigPool) {
            let labels_of = |pool: &Option<Object>| pool.as_ref()?.metadata().labels;
            if edit.new.is_some()
                && labels_of(&edit.old) != labels_of(&edit.new)
                && self.before.lacks_generators()
            {
                self.consequences.leave_out(
                    &edit.manifest,
                    "its labels change, and the objects that may select it by those were not read",
                    "add kubeletconfigs and containerruntimeconfigs to the dump, or to your rights",
                );
            }
        }
    }
}

fn problems_of(error: &GeneratorError, object: &Object) -> Vec<Problem> {
    let diagnostics = error.diagnostics();
    diagnostics
        .iter()
        .map(|diagnostic| Problem::of(diagnostic, object))
        .collect()
}
