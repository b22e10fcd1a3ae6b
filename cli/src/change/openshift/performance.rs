//! Works out which pools a PerformanceProfile reboots.
//!
//! OpenShift's node tuning operator makes a MachineConfig, a KubeletConfig and kernel arguments of
//! a profile. Those depend on the nodes' hardware, so their contents cannot be previewed.

use std::collections::BTreeSet;

use mco_crds::{LabelSelector, Selector};
use mco_manifests::{Kind, Object};
use mco_render::Item;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::change::reaction::Reaction;
use crate::change::request::Edit;
use crate::snapshot::{Pool, Snapshot, differs};

/// A change to only these may reach the nodes through the tuning daemon, with no reboot.
const TUNED_FIELDS: [&str; 3] = ["globallyDisableIrqLoadBalancing", "hardwareTuning", "net"];

impl Reaction<'_> {
    pub(super) fn follow_performance_profiles(&mut self) {
        for edit in self.edits_of(Kind::PerformanceProfile) {
            self.follow_edited_profile(edit);
        }

        // A pool that is new, or has new labels, may come under a profile that stays the same.
        for profile in self.before.manifests.of(Kind::PerformanceProfile) {
            let after = self.after.manifests.counterpart(profile);
            if after.is_some_and(|after| !differs(after, profile)) {
                let old_pools = tuned_pools(profile, self.before);
                for pool in tuned_pools(profile, self.after).difference(&old_pools) {
                    self.add_effect_in(pool, &Item::Generated(profile.label()), profile);
                }
            }
        }
    }

    fn follow_edited_profile(&mut self, edit: &Edit) {
        let manifest = &edit.manifest;
        let fields = edit.changed_fields();
        let needs_reboot = fields
            .iter()
            .any(|field| !TUNED_FIELDS.contains(&field.as_str()));
        if edit.old.is_some() && edit.new.is_some() && !needs_reboot {
            let reason = "we cannot tell whether this change to the profile needs a reboot";
            return self
                .consequences
                .mark_not_previewed(manifest, reason, "expect that it does");
        }

        let mut pools = BTreeSet::new();
        if let Some(old) = &edit.old {
            pools.extend(tuned_pools(old, self.before));
        }
        if let Some(new) = &edit.new {
            pools.extend(tuned_pools(new, self.after));
        }
        if pools.is_empty() {
            let reason = "we cannot find the pool that this profile tunes";
            let remedy = "add the pool to the files, or the profile to the dump";
            return self
                .consequences
                .mark_not_previewed(manifest, reason, remedy);
        }
        for pool in pools {
            self.add_effect_in(&pool, &Item::Generated(manifest.label()), manifest);
        }
    }
}

/// The pools that a profile is for, and those that inherit their MachineConfigs.
fn tuned_pools(profile: &Object, snapshot: &Snapshot) -> BTreeSet<String> {
    let spec = profile.spec();
    let mut own_pools: Vec<_> = snapshot.pools().collect();
    own_pools.retain(|pool| is_own_pool(&spec, pool));

    let mut names = BTreeSet::new();
    for pool in snapshot.pools() {
        let is_tuned = |own: &Pool| own.name() == pool.name() || pool.selects_role(own.name());
        if own_pools.iter().any(is_tuned) || takes_labels(&pool, &spec["machineConfigLabel"]) {
            names.insert(pool.name().to_owned());
        }
    }
    names
}

/// A profile names its pool by the pool's labels, or by the labels of the pool's nodes.
fn is_own_pool(spec: &Value, pool: &Pool) -> bool {
    let by_labels = json!({"matchLabels": spec["machineConfigPoolSelector"]});
    if let Ok(selector) = LabelSelector::deserialize(by_labels)
        && let Ok(selector) = Selector::new(Some(&selector))
        && pool.is_matched_by(&selector)
    {
        return true;
    }

    let node_labels = &spec["nodeSelector"];
    let selects_nodes = |selector: &Selector| selector.matches(|key| node_labels[key].as_str());
    node_labels.is_object() && pool.spec.nodes.as_ref().is_ok_and(selects_nodes)
}

fn takes_labels(pool: &Pool, labels: &Value) -> bool {
    let selects = |selector: &Selector| selector.matches(|key| labels[key].as_str());
    labels.is_object() && pool.spec.configs.as_ref().is_ok_and(selects)
}
