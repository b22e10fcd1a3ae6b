//! Lists the edits that can change nodes in ways that we cannot work out.

use mco_crds::names::{OS_IMAGE_CONFIG_MAP, PULL_SECRET, annotation};
use mco_manifests::{Kind, Object};

use super::reaction::Reaction;
use super::request::Edit;
use crate::snapshot::{Snapshot, annotation_of};

/// The ConfigMaps in `openshift-config` that reach nodes without any object naming them.
const NODE_CONFIG_MAPS: [&str; 2] = ["user-ca-bundle", "cloud-provider-config"];

/// OpenShift copies this ConfigMap to every node.
const CLOUD_CONFIG_MAP: &str = "kube-cloud-config";

/// OpenShift acts on these fields of a pool, and our own controller does not.
const POOL_FIELDS_OF_OPENSHIFT: [&str; 2] = ["osImageStream", "pinnedImageSets"];

const UNKNOWN_EFFECT: &str = "it can change nodes, and we cannot work out how";

/// Most of what these kinds say is for the control plane. Only these fields reach nodes.
const FIELDS_THAT_REACH_NODES: [(&str, &[&str]); 3] = [
    ("APIServer", &["tlsSecurityProfile"]),
    ("ClusterVersion", &["desiredUpdate"]),
    (
        "Network",
        &[
            "clusterNetwork",
            "defaultNetwork",
            "migration",
            "networkType",
            "serviceNetwork",
        ],
    ),
];

/// Whether the plan depends on the cluster's copy of an object that is not read with the rest.
pub(crate) fn needs_live_copy(object: &Object, cluster: &Snapshot) -> bool {
    let is_read_with_the_rest = match object.kind {
        Kind::Other(_) | Kind::ConfigMap | Kind::Secret => false,
        kind => cluster.is_openshift() || !Kind::OF_OPENSHIFT.contains(&kind),
    };
    !is_read_with_the_rest && has_effect_of_its_own(object, cluster)
}

/// Of some kinds, only a few objects concern nodes.
pub(super) fn can_change_nodes(object: &Object, cluster: &Snapshot) -> bool {
    let is_used = object.kind.holds_data() && cluster.refers_to(object);
    is_used || has_effect_of_its_own(object, cluster)
}

/// The effect that a ConfigMap or a Secret has through a NodeConfig does not count here, because
/// that one is worked out.
fn has_effect_of_its_own(object: &Object, cluster: &Snapshot) -> bool {
    if object.kind == Kind::Secret {
        return false;
    }
    if object.kind.stands_for_secret() {
        return cluster.refers_to(object);
    }
    let spec = &object.value["spec"];
    let Kind::Other(resource) = object.kind else {
        let is_for_nodes = [OS_IMAGE_CONFIG_MAP, CLOUD_CONFIG_MAP].contains(&&*object.name);
        return object.kind != Kind::ConfigMap || is_for_nodes;
    };
    match resource.kind {
        "Secret" => object.name == PULL_SECRET,
        "ConfigMap" => {
            NODE_CONFIG_MAPS.contains(&&*object.name) || may_hold_trusted_cas(object, cluster)
        }
        "ComplianceRemediation" => spec["apply"] == true,
        "ComplianceSuite" => spec["autoApplyRemediations"] == true,
        "ScanSetting" => object.value["autoApplyRemediations"] == true,
        // The ScanSetting `default` only scans.
        "ScanSettingBinding" => object.value["settingsRef"]["name"]
            .as_str()
            .is_some_and(|name| name != "default"),
        _ => true,
    }
}

/// The Proxy and the Image config each name a ConfigMap of certificates. If one of them was not
/// read, it may name any.
fn may_hold_trusted_cas(config_map: &Object, cluster: &Snapshot) -> bool {
    let references = [
        (Kind::Proxy, "trustedCA"),
        (Kind::Image, "additionalTrustedCA"),
    ];
    references
        .into_iter()
        .any(|(kind, field)| match cluster.manifests.of(kind).next() {
            Some(config) => config.value["spec"][field]["name"] == config_map.name,
            None => cluster.is_openshift(),
        })
}

impl Reaction<'_> {
    pub(super) fn list_unmodelled_edits(&mut self) {
        for edit in self.edits {
            if let Some(reason) = self.why_not_previewed(edit) {
                let remedy = "review it yourself";
                self.consequences
                    .mark_not_previewed(&edit.manifest, reason, remedy);
            }
        }
    }

    fn why_not_previewed(&self, edit: &Edit) -> Option<&'static str> {
        match edit.kind() {
            Kind::Node => why_node_is_not_previewed(edit),
            Kind::Other(_)
            | Kind::ConfigMap
            | Kind::ControllerConfig
            | Kind::ClusterVersion
            | Kind::MachineOSConfig => self.may_reach_nodes(edit).then_some(UNKNOWN_EFFECT),
            Kind::MachineConfigPool if self.after.is_openshift() && edit.new.is_some() => {
                let mut fields = POOL_FIELDS_OF_OPENSHIFT.iter();
                let reason = "its OS image stream or its pinned images change";
                fields.any(|field| edit.changes(field)).then_some(reason)
            }
            kind if Kind::OF_OPENSHIFT.contains(&kind) && !self.after.is_openshift() => Some(
                "only OpenShift acts on this kind, and the cluster is not known to be OpenShift",
            ),
            _ => None,
        }
    }

    fn may_reach_nodes(&self, edit: &Edit) -> bool {
        let mut versions = [&edit.old, &edit.new]
            .into_iter()
            .flatten()
            .chain([&edit.manifest]);
        if !versions.any(|object| has_effect_of_its_own(object, self.after)) {
            return false;
        }

        // Without the cluster's copy, even a field that the manifest lacks may be a change.
        let kind = edit.kind().resource().kind;
        match FIELDS_THAT_REACH_NODES
            .iter()
            .find(|(name, _)| *name == kind)
        {
            Some((_, fields)) if edit.old.is_some() => {
                fields.iter().any(|field| edit.changes(field))
            }
            _ => true,
        }
    }
}

/// A change to a node's labels is previewed.
fn why_node_is_not_previewed(edit: &Edit) -> Option<&'static str> {
    let Some(new) = &edit.new else {
        return Some("it deletes the node, which may register again without its labels");
    };
    let Some(old) = &edit.old else {
        return Some("the cluster or the dump has no such node");
    };
    let desired_config = |node| annotation_of(node, annotation::DESIRED_CONFIG);
    (desired_config(old) != desired_config(new)).then_some("it sets the node's config by hand")
}
