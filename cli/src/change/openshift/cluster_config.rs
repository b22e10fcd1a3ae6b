//! Works out which pools OpenShift's Node config and its Proxy change.
//!
//! Every cluster has both objects, and a dump may lack them. So the new object is compared with
//! what the nodes have, wherever that shows.

use mco_crds::names::{MASTER, WORKER};
use mco_manifests::{Kind, Object};
use mco_render::Item;
use mco_render::generators::parse_go_duration;
use serde_json::Value;

use super::ONLY_NAME;
use super::kubelet::configuration_in;
use crate::change::reaction::Reaction;
use crate::change::request::Edit;
use crate::openshift::kubelet::KUBELET_CONF;
use crate::openshift::{Behavior, USER_CA_BUNDLE, Version};
use crate::snapshot::{Pool, role_of};

const CGROUP_MODE: &str = "cgroupMode";
const CGROUPS_V1: &str = "systemd.unified_cgroup_hierarchy=0";
const CGROUPS_V2: &str = "systemd.unified_cgroup_hierarchy=1";

const LATENCY_PROFILE: &str = "workerLatencyProfile";

/// Each latency profile, and the seconds between a kubelet's reports that it stands for.
const LATENCY_PROFILES: [(&str, f64); 4] = [
    ("", 10.0),
    ("Default", 10.0),
    ("MediumUpdateAverageReaction", 20.0),
    ("LowUpdateSlowReaction", 60.0),
];

const PROXY_FIELDS: [&str; 3] = ["httpProxy", "httpsProxy", "noProxy"];
const PROXY_FILE: &str = "/etc/mco/proxy.env";

impl<'a> Reaction<'a> {
    /// The edit of the one object of this kind that is read, unless that deletes it.
    fn edit_of_only(&mut self, kind: Kind) -> Option<&'a Edit> {
        let edit = self
            .edits_of(kind)
            .find(|edit| edit.manifest.name == ONLY_NAME)?;
        if edit.new.is_none() {
            let reason = "OpenShift needs this object, and we cannot tell what it does without it";
            self.consequences
                .mark_not_previewed(&edit.manifest, reason, "empty its spec instead");
            return None;
        }
        Some(edit)
    }

    pub(super) fn follow_node_config(&mut self, version: Version) {
        let Some(edit) = self.edit_of_only(Kind::OpenShiftNodeConfig) else {
            return;
        };
        for field in edit.changed_fields() {
            let is_modelled = match field.as_str() {
                CGROUP_MODE => version.has(Behavior::ReadsCgroupMode),
                LATENCY_PROFILE => version.has(Behavior::ReadsLatencyProfile),
                _ => false,
            };
            if !is_modelled {
                let reason = format!("we cannot work out the effect of this change to {field}");
                self.consequences.mark_not_previewed(
                    &edit.manifest,
                    &reason,
                    "expect every pool to reboot",
                );
            }
        }

        let may_change_mode =
            edit.changes(CGROUP_MODE) || (edit.old.is_none() && self.has_cgroups_v1());
        if may_change_mode && version.has(Behavior::ReadsCgroupMode) {
            self.follow_cgroup_mode(edit, version);
        }
        let may_change_latency = edit.changes(LATENCY_PROFILE) || edit.old.is_none();
        if may_change_latency && version.has(Behavior::ReadsLatencyProfile) {
            self.follow_latency_profile(edit);
        }
    }

    fn has_cgroups_v1(&self) -> bool {
        let item = Item::KernelArgument(CGROUPS_V1.to_owned());
        let mut pools = self.before.pools();
        pools.any(|pool| !self.before.provenance(&pool).setters(&item).is_empty())
    }

    fn follow_cgroup_mode(&mut self, edit: &Edit, version: Version) {
        let object = &edit.manifest;
        let keys = ["spec", CGROUP_MODE];
        let argument = match edit.new_spec()[CGROUP_MODE].as_str() {
            Some("v2") => CGROUPS_V2,
            Some("v1") if !version.has(Behavior::RefusesCgroupsV1) => CGROUPS_V1,
            Some("") | None => {
                let reason = "the default cgroup mode depends on the cluster's history";
                return self
                    .consequences
                    .mark_not_previewed(object, reason, "name the mode");
            }
            Some(_) => {
                let problem = format!("OpenShift {version} refuses this mode");
                return self.error(object, &keys, &problem, "write v2");
            }
        };

        let item = Item::KernelArgument(argument.to_owned());
        for pool in self.existing_pools() {
            if self
                .after
                .provenance(&Pool::new(&pool))
                .setters(&item)
                .is_empty()
            {
                self.add_effect_in(&pool.name, &item, object);
            }
        }
    }

    /// Only the kubelets that take their configuration from the role `worker` get the profile.
    fn follow_latency_profile(&mut self, edit: &Edit) {
        let spec = edit.new_spec();
        let profile = spec[LATENCY_PROFILE].as_str().unwrap_or_default();
        let Some((_, seconds)) = LATENCY_PROFILES.iter().find(|(name, _)| *name == profile) else {
            let remedy = "write Default, MediumUpdateAverageReaction or LowUpdateSlowReaction";
            let keys = ["spec", LATENCY_PROFILE];
            return self.error(&edit.manifest, &keys, "this profile is unknown", remedy);
        };

        let item = Item::Path(KUBELET_CONF.into());
        for object in self.existing_pools() {
            let pool = Pool::new(&object);
            let provenance = self.after.provenance(&pool);
            let winner = provenance.setters(&item).last();
            let winner = winner.and_then(|setter| self.after.machine_config(&setter.config));

            let takes_profile =
                pool.selects_role(WORKER) && winner.is_none_or(|config| role_of(config) == WORKER);
            let present = winner.and_then(|config| configuration_in(self.after, &config.name));
            if takes_profile && seconds_between_reports(&present.unwrap_or_default()) != *seconds {
                self.add_effect_in(&object.name, &item, &edit.manifest);
            }
        }
    }

    pub(super) fn follow_proxy(&mut self) {
        let Some(edit) = self.edit_of_only(Kind::Proxy) else {
            return;
        };
        let object = &edit.manifest;
        if edit.old.is_none() && (self.has_proxy_already() || self.has_own_certificates()) {
            let reason =
                "the cluster has a proxy or its own certificates, and its Proxy was not read";
            return self
                .consequences
                .mark_not_previewed(object, reason, "add proxy to the dump");
        }

        if PROXY_FIELDS.iter().any(|field| edit.changes(field)) {
            self.add_effect_everywhere(PROXY_FILE, object);
        }
        if edit.changes("trustedCA") {
            self.add_effect_everywhere(USER_CA_BUNDLE, object);
        }
    }

    fn has_proxy_already(&self) -> bool {
        let configured = self
            .before
            .controller_config()
            .map(Object::spec)
            .unwrap_or_default();
        let has_proxy_file = [MASTER, WORKER].iter().any(|role| {
            let text = self
                .before
                .file_in(&format!("00-{role}"), PROXY_FILE)
                .unwrap_or_default();
            String::from_utf8_lossy(&text).contains("_PROXY=")
        });
        has_proxy_file
            || configured["proxy"]
                .as_object()
                .is_some_and(|fields| !fields.is_empty())
    }

    fn has_own_certificates(&self) -> bool {
        [MASTER, WORKER].iter().any(|role| {
            let bundle = self.before.file_in(&format!("00-{role}"), USER_CA_BUNDLE);
            bundle.is_some_and(|bytes| !bytes.trim_ascii().is_empty())
        })
    }

    fn add_effect_everywhere(&mut self, path: &str, cause: &Object) {
        for pool in self.existing_pools() {
            self.add_effect_in(&pool.name, &Item::Path(path.into()), cause);
        }
    }
}

fn seconds_between_reports(configuration: &Value) -> f64 {
    let written = configuration["nodeStatusUpdateFrequency"].as_str();
    match written.and_then(parse_go_duration) {
        Some(seconds) if seconds > 0.0 => seconds,
        _ => 10.0,
    }
}
