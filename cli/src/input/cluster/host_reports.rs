//! Reads what the daemons report about their hosts, on their MachineConfigNodes.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, PartialObjectMeta};
use kube::{Resource, ResourceExt};
use mco_crds::names::annotation::{DRIFT_REPORT, REPAIR, UPDATES};
use mco_crds::{DriftReport, MachineConfigNode, PastUpdate};
use mco_manifests::Problem;
use serde::de::DeserializeOwned;

use super::connection::Connection;
use super::nodes::NODES_PATH;
use super::read::tolerate_denial;

/// What people would otherwise have to log in to a host for.
#[derive(Default)]
pub(crate) struct HostReport {
    /// The last updates, newest first.
    pub(crate) updates: Vec<PastUpdate>,
    pub(crate) drift: Option<DriftReport>,
}

impl Connection {
    /// The reports of all nodes or of one, by the node's name.
    pub(crate) fn read_host_reports(
        &self,
        only_node: Option<&str>,
        problems: &mut Vec<Problem>,
    ) -> anyhow::Result<BTreeMap<String, HostReport>> {
        let mut reports = BTreeMap::new();
        let result = self.read_reports_into(&mut reports, only_node);
        tolerate_denial(result, "past updates and diffs are left out", problems)?;
        Ok(reports)
    }

    fn read_reports_into(
        &self,
        reports: &mut BTreeMap<String, HostReport>,
        only_node: Option<&str>,
    ) -> anyhow::Result<()> {
        let path = MachineConfigNode::url_path(&(), None);
        let resource = "machineconfignodes";
        let objects: Vec<PartialObjectMeta<MachineConfigNode>> = match only_node {
            Some(name) => {
                let selection = ListParams::default().fields(&format!("metadata.name={name}"));
                self.list_selected(&path, resource, selection)?
            }
            None => self.list(&path, resource)?,
        };

        for object in objects {
            let report = HostReport {
                updates: parse(object.annotations(), UPDATES).unwrap_or_default(),
                drift: parse(object.annotations(), DRIFT_REPORT),
            };
            reports.insert(object.name_any(), report);
        }
        Ok(())
    }

    /// The names of the nodes whose daemons have not answered a request for a repair.
    pub(crate) fn read_nodes_awaiting_repair(&self) -> anyhow::Result<BTreeSet<String>> {
        let mut nodes: Vec<PartialObjectMeta<Node>> = self.list(NODES_PATH, "nodes")?;
        nodes.retain(|node| node.annotations().contains_key(REPAIR));
        Ok(nodes.iter().map(ResourceExt::name_any).collect())
    }
}

fn parse<T: DeserializeOwned>(annotations: &BTreeMap<String, String>, key: &str) -> Option<T> {
    serde_json::from_str(annotations.get(key)?).ok()
}
