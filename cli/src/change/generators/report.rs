//! Reports the generators that are refused, or that have doubtful settings.

use mco_manifests::{Object, Problem};
use mco_render::Severity;
use mco_render::generators::{GeneratorError, GeneratorOutput, SpecProblem};

use super::placement::Placement;
use crate::change::reaction::Reaction;
use crate::snapshot::{Operator, Origin, role_of};

impl Reaction<'_> {
    pub(super) fn report_refusal(
        &mut self,
        object: &Object,
        placement: &Placement,
        error: &GeneratorError,
    ) {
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
                    self.consequences.mark_not_previewed(
                        object,
                        reason,
                        "add the pool, with its labels",
                    );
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

    pub(super) fn warn_of_doubtful_settings(&mut self, object: &Object, output: &GeneratorOutput) {
        for setting in output.doubtful_settings() {
            if applies_under(self.after.operator, setting) {
                let warning = setting.to_diagnostic(Severity::Warning);
                self.problems.push(Problem::of(&warning, object));
            }
        }
    }

    /// A pool keeps a fault that it has already. But the fault then reaches every node that the
    /// change moves to a config of that pool, so the plan warns of it.
    pub(super) fn warn_of_tolerated_faults(
        &mut self,
        object: &Object,
        placement: &Placement,
        output: &GeneratorOutput,
    ) {
        for fault in output.faults() {
            if self.after.is_openshift() && fault.depends_on_other_fields() {
                continue;
            }
            let warning = Problem::of(&fault.to_diagnostic(Severity::Warning), object);
            for config in &placement.wanted {
                let problems_by_role = &mut self.consequences.problems_by_role;
                let problems = problems_by_role.entry(config.pool.clone()).or_default();
                problems.push(warning.clone());
            }
        }
    }

    /// Our controller keeps the target of each pool that a failing generator concerns.
    pub(super) fn hold_pools_of_failing(
        &mut self,
        object: &Object,
        old_placement: &Placement,
        placement: &Placement,
        error: &GeneratorError,
    ) {
        let mut roles = placement.pools_held_by_failure(self.after);
        let kept_configs = placement.unselected.iter().map(role_of);
        roles.extend(kept_configs.filter(|role| !old_placement.selects(role)));

        for role in roles {
            let problems_by_role = &mut self.consequences.problems_by_role;
            let errors = problems_by_role.entry(role.to_owned()).or_default();
            errors.extend(problems_of(error, object));
            if !old_placement.selects(role) && placement.selects(role) {
                self.consequences.regenerated_roles.insert(role.to_owned());
            }
        }
    }

    /// OpenShift has fewer checks than we have, so it may well accept an object that fails ours.
    pub(super) fn mark_if_it_selects_new_pool(
        &mut self,
        object: &Object,
        old_placement: &Placement,
        placement: &Placement,
        error: &GeneratorError,
    ) {
        let mut wanted = placement.wanted.iter();
        if wanted.any(|config| !old_placement.selects(&config.pool)) {
            let reason = format!("it would select another pool, but fails our checks: {error}");
            self.consequences
                .mark_not_previewed(object, &reason, "correct it");
        }
    }
}

/// Some warnings are about plain hosts, and do not hold for OpenShift's.
fn applies_under(operator: Operator, warning: &SpecProblem) -> bool {
    // A plain host has nothing that sizes the reservations. OpenShift's has, and the setting is so
    // common there that files for an unknown cluster get no warning either.
    let is_about_sizing = warning.field().to_string() == "spec.autoSizingReserved";
    match operator {
        Operator::McoRs => true,
        Operator::Unknown => !is_about_sizing,
        // OpenShift's own configuration sets the fields that others depend on.
        _ => !is_about_sizing && !warning.depends_on_other_fields(),
    }
}

fn problems_of(error: &GeneratorError, object: &Object) -> Vec<Problem> {
    let diagnostics = error.diagnostics();
    diagnostics
        .iter()
        .map(|diagnostic| Problem::of(diagnostic, object))
        .collect()
}
