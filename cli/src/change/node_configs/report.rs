//! Reports the NodeConfigs that are refused, and what is not known about the others.

use std::collections::BTreeSet;

use mco_crds::names::{MASTER, WORKER};
use mco_manifests::{Kind, Object, Problem};
use mco_render::Severity;
use mco_render::node_config::GeneratedNodeConfig;

use super::lookup::Gap;
use crate::change::reaction::Reaction;
use crate::snapshot::{NodeConfigList, Origin, intended_role, references_of, role_of};

impl Reaction<'_> {
    /// Returns whether the cluster has no such kind.
    pub(super) fn refuse_node_configs_of_cluster_without_them(&mut self) -> bool {
        let (problem, remedy) = if self.after.is_openshift() {
            (
                "OpenShift has no NodeConfig, which is a kind of mco-rs",
                "write a MachineConfig",
            )
        } else if self.after.node_config_list == NodeConfigList::NotInstalled {
            (
                "the cluster does not have the CRD of this kind",
                "upgrade mco-rs, with its CRDs",
            )
        } else {
            return false;
        };
        for object in self
            .edits_of(Kind::NodeConfig)
            .filter_map(|edit| edit.new.as_ref())
        {
            self.error(object, &["kind"], problem, remedy);
        }
        true
    }

    fn is_in_users_files(&self, object: &Object) -> bool {
        self.applied
            .iter()
            .any(|applied| applied.key() == object.key())
    }

    /// The user's own keys are checked with the files. A key that only the cluster has was accepted
    /// by its CRD, so the controller may well act on it.
    pub(super) fn find_keys_of_later_version(&self, object: &Object) -> Option<Gap> {
        let live = self.before.manifests.counterpart(object)?;
        let has_unknown_keys = |object: &Object| !object.check_keys_of_node_config().is_empty();
        (has_unknown_keys(live) && has_unknown_keys(object)).then_some(Gap::LaterVersion)
    }

    pub(super) fn report_node_config(&mut self, object: &Object, generated: &GeneratedNodeConfig) {
        for diagnostic in generated.diagnostics() {
            self.problems.push(Problem::of(diagnostic, object));
        }
        for role in generated.roles() {
            self.warn_of_role_without_pool(object, role);
        }
        let references = references_of(object);
        for data in self
            .applied
            .iter()
            .filter(|data| data.namespace().is_empty())
        {
            if references.iter().any(|reference| reference.is_to(data)) {
                let namespace = &self.after.namespace;
                let problem = format!("it names no namespace, so it is taken to be in {namespace}");
                self.warn(data, &problem, "apply it there, or add metadata.namespace");
            }
        }
    }

    fn warn_of_role_without_pool(&mut self, object: &Object, role: &str) {
        let is_selected = self.after.pools().any(|pool| pool.selects_role(role));
        if is_selected || [MASTER, WORKER].contains(&role) || self.after.origin == Origin::Patch {
            return;
        }
        let remedy = match intended_role(role) {
            Some(hint) => hint,
            None if self.after.origin.is_cluster() => "create a pool that selects it".to_owned(),
            // The pool probably exists outside these files.
            None => return,
        };
        let problem = format!("no pool selects the role {role}, so it reaches no node");
        self.problems.push(object.problem(
            Severity::Warning,
            &["spec", "pools"],
            &problem,
            &remedy,
        ));
    }

    /// A NodeConfig with errors holds the pools of its roles, and of those that it had before.
    pub(super) fn report_unchanged_node_config(
        &mut self,
        object: &Object,
        generated: &GeneratedNodeConfig,
        gaps: &[Gap],
    ) {
        if self.is_in_users_files(object) {
            self.report_node_config(object, generated);
        }
        let mut errors = Vec::new();
        for error in generated
            .diagnostics()
            .iter()
            .filter(|diagnostic| diagnostic.is_error())
        {
            errors.push(Problem::of(error, object));
        }
        // The cause may lie in what was not read, and then only the controller can name it.
        if let Some(message) = self.before.refusal_of_node_config(&object.name)
            && errors.is_empty()
            && !gaps.is_empty()
            && !self.had_conflict(object)
        {
            let problem = format!("the controller has not accepted it: {message}");
            errors.push(object.problem(Severity::Error, &[], &problem, "correct that first"));
        }

        for role in self.past_and_present_roles(object, generated) {
            let problems = self.consequences.problems_by_role.entry(role).or_default();
            problems.extend_from_slice(&errors);
        }
    }

    /// Whether a render finds fault with the NodeConfig before the change. That explains a refusal,
    /// and the render after the change shows whether it still holds.
    fn had_conflict(&self, node_config: &Object) -> bool {
        let mut problems = Vec::new();
        for pool in self.before.pools() {
            self.before.render(&pool, &mut problems);
        }
        let label = Some(node_config.label());
        problems
            .iter()
            .any(|problem| problem.is_error() && problem.object == label)
    }

    fn past_and_present_roles(
        &self,
        object: &Object,
        generated: &GeneratedNodeConfig,
    ) -> BTreeSet<String> {
        let mut roles = generated.roles().clone();
        for config in self.after.configs_generated_from(object) {
            roles.insert(role_of(config).to_owned());
        }
        roles
    }

    pub(super) fn mark_gaps(
        &mut self,
        object: &Object,
        generated: &GeneratedNodeConfig,
        gaps: &[Gap],
    ) {
        let to_read = self.remedy_for_unread_data();
        for gap in gaps {
            let (problem, remedy) = match gap {
                Gap::ConfigMap(from) => (
                    format!(
                        "the value of {} in ConfigMap {} is not known",
                        from.key, from.name
                    ),
                    to_read.as_str(),
                ),
                Gap::SecretUncompared(from) => (
                    format!(
                        "the value of {} in Secret {} cannot be compared with what the nodes have",
                        from.key, from.name
                    ),
                    to_read.as_str(),
                ),
                Gap::SecretUnchecked(from) => {
                    let problem = format!(
                        "Secret {} is taken to exist, with the key {}",
                        from.name, from.key
                    );
                    self.warn(
                        object,
                        &problem,
                        "check that, or the pools will keep what they have",
                    );
                    continue;
                }
                Gap::SecretWithoutCluster(from) => (
                    format!(
                        "only a cluster has a version for the value of {} in Secret {}",
                        from.key, from.name
                    ),
                    "kubectl mco plan compares it with the cluster's",
                ),
                Gap::LaterVersion => (
                    "it has keys that this version does not know".to_owned(),
                    "update kubectl mco",
                ),
            };
            self.consequences
                .mark_not_previewed(object, &problem, remedy);
            let roles = self.past_and_present_roles(object, generated);
            self.consequences.uncertain_roles.extend(roles);
        }
    }

    fn remedy_for_unread_data(&self) -> String {
        let namespace = &self.after.namespace;
        match self.after.origin {
            Origin::Dump => format!("add that object of the namespace {namespace} to the dump"),
            _ => format!("ask for the right to get that object in the namespace {namespace}"),
        }
    }

    /// A NodeConfig that was not read may refer to an edited ConfigMap or Secret.
    pub(super) fn mark_data_of_unread_node_configs(&mut self) {
        let is_denied = self.after.node_config_list == NodeConfigList::Denied;
        for edit in self.edits.iter().filter(|edit| edit.kind().holds_data()) {
            let data = &edit.manifest;
            let data_name = (data.kind, data.name.clone());
            // A NodeConfig that waits for this object has left no trace in the MachineConfigs.
            // That is suspected only if the manifest itself names the controller's namespace.
            let may_be_awaited = is_denied && self.is_in_users_files(data);
            if data.may_be_in(&self.after.namespace)
                && (may_be_awaited || self.after.may_have_unread_reference_to(&data_name))
            {
                self.consequences.mark_not_previewed(
                    data,
                    "a NodeConfig that was not read may refer to it",
                    "add nodeconfigs to the dump, or to your rights",
                );
            }
        }
    }
}
