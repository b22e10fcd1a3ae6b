//! Previews the objects inside ACM policies, as if each policy were enforced on this cluster.

use mco_manifests::{Compliance, Form, Object, Problem};
use mco_render::Severity;

use super::Change;
use super::unmodelled::can_change_nodes;
use crate::snapshot::{differs, merged_onto};

impl Change<'_> {
    pub(super) fn enforce(&mut self, manifest: &Object, problems: &mut Vec<Problem>) {
        if !can_change_nodes(manifest, &self.after) {
            return;
        }
        if manifest.name.is_empty() || manifest.value.to_string().contains("{{") {
            let reason = "only the hub can tell what this policy asks for";
            return self.mark_policy_not_previewed(manifest, reason);
        }

        let edits_so_far = self.edits.len();
        match (manifest.form, self.after.manifests.counterpart(manifest)) {
            (Form::Policy(Compliance::MustNotHave), _) => self.delete(manifest, &mut Vec::new()),
            (_, None) => self.apply(manifest, None, problems),
            (Form::Policy(Compliance::MustHave), Some(live))
                if !differs(&merged_onto(live, manifest), live) => {}
            (_, Some(live)) if !differs(manifest, live) => {}
            (_, Some(_)) => {
                let reason = "it differs from the cluster's, and ACM merges objects in its own way";
                self.mark_policy_not_previewed(manifest, reason);
            }
        }

        if self.edits.len() > edits_so_far {
            let problem = "it is in an ACM policy, which is taken to be enforced on this cluster";
            let remedy = "pass only the policies that are placed here";
            problems.push(manifest.problem(Severity::Warning, &[], problem, remedy));
        }
    }

    fn mark_policy_not_previewed(&mut self, manifest: &Object, reason: &str) {
        let remedy = "pass the object as it will be, in a file of its own";
        self.consequences
            .mark_not_previewed(manifest, reason, remedy);
    }
}
