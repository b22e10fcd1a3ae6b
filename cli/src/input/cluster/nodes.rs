//! Reads the nodes. On a large cluster that is most of a command's time, so each of them is read once,
//! with as much of it as the command needs.

use std::collections::BTreeMap;
use std::rc::Rc;

use kube::api::ListParams;
use mco_crds::parsed::NodeSummary;
use mco_manifests::{Kind, Object, Problem};

use super::connection::Connection;
use super::denied::ListDenied;
use super::forms::NodeWithValues;
use super::read::Scope;
use crate::change::Request;
use crate::snapshot::Snapshot;

pub(super) const NODES_PATH: &str = "/api/v1/nodes";

impl Connection {
    /// Reads the configs and the nodes, with all that templates see of those.
    pub(crate) fn read_with_templates(
        &self,
        problems: &mut Vec<Problem>,
    ) -> anyhow::Result<Snapshot> {
        let mut snapshot = self.read_all_but_nodes(Scope::All, problems)?;
        self.read_nodes_for(&Request::default(), Scope::All, &mut snapshot)?;
        Ok(snapshot)
    }

    /// Reads the nodes if the scope has them, or if a template or the request needs them. The
    /// snapshot must have its configs already.
    pub(super) fn read_nodes_for(
        &self,
        request: &Request,
        scope: Scope,
        snapshot: &mut Snapshot,
    ) -> anyhow::Result<()> {
        let has_templates = request.objects().any(has_template)
            || snapshot.manifests.of(Kind::NodeConfig).any(has_template)
            || snapshot.has_templates();
        let changes_a_node = request.objects().any(|object| object.kind == Kind::Node);

        if has_templates && !changes_a_node {
            return match self.read_nodes_with_values(snapshot) {
                // A command that needs the nodes only for templates can do without them.
                Err(error) if error.is::<ListDenied>() && !scope.includes_nodes() => Ok(()),
                result => result,
            };
        }

        if scope.includes_nodes() {
            self.read_node_summaries(snapshot)?;
        }
        // Whole nodes are large, and only a change to one needs them.
        if changes_a_node {
            self.read_kind(Kind::Node, &mut snapshot.manifests)?;
            if has_templates && !scope.includes_nodes() {
                snapshot.summarize_nodes();
            }
        }
        Ok(())
    }

    pub(super) fn read_node_summaries(&self, snapshot: &mut Snapshot) -> anyhow::Result<()> {
        let nodes: Vec<NodeSummary> = self.list(NODES_PATH, "nodes")?;
        snapshot.nodes = nodes.into();
        Ok(())
    }

    fn read_nodes_with_values(&self, snapshot: &mut Snapshot) -> anyhow::Result<()> {
        let nodes: Vec<NodeWithValues> =
            self.list_selected(NODES_PATH, "nodes", ListParams::default())?;

        let mut summaries = Vec::new();
        let mut values_by_name = BTreeMap::new();
        for node in nodes {
            values_by_name.insert(node.summary.name().to_owned(), node.values);
            summaries.push(node.summary);
        }
        snapshot.nodes = summaries.into();
        snapshot.node_values = Rc::new(values_by_name);
        Ok(())
    }
}

fn has_template(object: &Object) -> bool {
    let mut files = object.value["spec"]["files"]
        .as_array()
        .into_iter()
        .flatten();
    object.kind == Kind::NodeConfig && files.any(|file| !file["template"].is_null())
}
