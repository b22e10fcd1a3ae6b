//! Lists the edits that can change nodes in ways that we cannot work out.

use mco_crds::names::{OS_IMAGE_CONFIG_MAP, PULL_SECRET, annotation};
use mco_manifests::{Kind, Object};

use super::reaction::Reaction;
use super::request::Edit;
use crate::snapshot::{Snapshot, annotation_of};

/// The ConfigMaps in `openshift-config` that reach nodes without any object naming them.
const NODE_CONFIG_MAPS: [&str; 2] = ["user-ca-bundle", "cloud-provider-config"];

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
        Kind::Other(_) | Kind::ConfigMap => false,
        kind => cluster.is_openshift() || !Kind::OF_OPENSHIFT.contains(&kind),
    };
    !is_read_with_the_rest && can_change_nodes(object, cluster)
}

/// Of some kinds, only a few objects concern nodes.
pub(super) fn can_change_nodes(object: &Object, cluster: &Snapshot) -> bool {
    let spec = &object.value["spec"];
    let Kind::Other(resource) = object.kind else {
        return object.kind != Kind::ConfigMap || object.name == OS_IMAGE_CONFIG_MAP;
    };
    match resource.kind {
        "Secret" => object.name == PULL_SECRET,
        "ConfigMap" => {
            NODE_CONFIG_MAPS.contains(&&*object.name) || holds_trusted_cas(object, cluster)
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

fn holds_trusted_cas(config_map: &Object, cluster: &Snapshot) -> bool {
    let mut proxies = cluster.manifests.of(Kind::Proxy);
    let mut images = cluster.manifests.of(Kind::Image);
    proxies.any(|proxy| proxy.value["spec"]["trustedCA"]["name"] == config_map.name)
        || images.any(|image| image.value["spec"]["additionalTrustedCA"]["name"] == config_map.name)
}

impl Reaction<'_> {
    pub(super) fn list_unmodelled_edits(&mut self) {
        for edit in self.edits {
            if let Some(reason) = self.reason_to_leave_out(edit) {
                let remedy = "review it yourself, and then pass --allow-incomplete";
                self.consequences.leave_out(&edit.manifest, reason, remedy);
            }
        }
    }

    fn reason_to_leave_out(&self, edit: &Edit) -> Option<&'static str> {
        match edit.kind() {
            Kind::Node => reason_to_leave_out_node(edit),
            Kind::Other(_)
            | Kind::ConfigMap
            | Kind::ControllerConfig
            | Kind::ClusterVersion
            | Kind::MachineOSConfig => {
                let reason = "it can change nodes, and we cannot work out how";
                self.may_reach_nodes(edit).then_some(reason)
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
        if !versions.any(|object| can_change_nodes(object, self.after)) {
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
fn reason_to_leave_out_node(edit: &Edit) -> Option<&'static str> {
    let new = edit.new.as_ref()?;
    let Some(old) = &edit.old else {
        return Some("the cluster or the dump has no such node");
    };
    let desired_config = |node| annotation_of(node, annotation::DESIRED_CONFIG);
    (desired_config(old) != desired_config(new)).then_some("it sets the node's config by hand")
}
