//! Finds the nodes that the arguments `POOL|node/NAME` and `--selector` name.

use anyhow::{bail, ensure};
use mco_crds::parsed::NodeSummary;

use super::{ClusterArgs, PoolOrNode};
use crate::snapshot::Snapshot;

pub(crate) struct ChosenNodes<'a> {
    /// The nodes' pool. Only a node that was named by itself can have none.
    pub(crate) pool_name: Option<String>,
    /// At least one node, sorted by name.
    pub(crate) nodes: Vec<&'a NodeSummary>,
}

pub(crate) fn check_selector(target: &PoolOrNode, selector: Option<&str>) -> anyhow::Result<()> {
    let Some(selector) = selector else {
        return Ok(());
    };
    ensure!(
        matches!(target, PoolOrNode::Pool(_)),
        "--selector chooses among the nodes of a pool; name a pool, or leave it out"
    );
    // To the API server an empty selector means all nodes, but it is most likely an unset variable.
    ensure!(
        !selector.trim().is_empty(),
        "--selector is empty; name some labels, or leave it out to choose the whole pool"
    );
    Ok(())
}

pub(crate) fn choose_nodes<'a>(
    snapshot: &'a Snapshot,
    target: &PoolOrNode,
    selector: Option<&str>,
    cluster: &ClusterArgs,
) -> anyhow::Result<ChosenNodes<'a>> {
    let pool_name = match *target {
        PoolOrNode::Pool(name) => name,
        PoolOrNode::Node(name) => return one_node(snapshot, name),
    };

    let mut nodes = members_of(snapshot, pool_name)?;
    if let Some(selector) = selector {
        let matching = cluster.connect()?.select_nodes(selector)?;
        nodes.retain(|node| matching.contains(node.name()));
        ensure!(
            !nodes.is_empty(),
            "no node of pool {pool_name} matches {selector:?}; see: kubectl get nodes --show-labels"
        );
    }
    Ok(ChosenNodes {
        pool_name: Some(pool_name.to_owned()),
        nodes,
    })
}

fn one_node<'a>(snapshot: &'a Snapshot, name: &str) -> anyhow::Result<ChosenNodes<'a>> {
    let node = snapshot.node(name)?;
    let pool = snapshot.node_selectors().membership(node).pool;
    Ok(ChosenNodes {
        pool_name: pool.as_deref().map(str::to_owned),
        nodes: vec![node],
    })
}

/// A node that a custom pool has taken from `worker` is no member of `worker`.
fn members_of<'a>(snapshot: &'a Snapshot, pool_name: &str) -> anyhow::Result<Vec<&'a NodeSummary>> {
    if snapshot.find_pool(pool_name).is_none() && snapshot.node(pool_name).is_ok() {
        bail!("{pool_name} is a node, and not a pool; write node/{pool_name}");
    }
    snapshot.pool(pool_name)?;

    let selectors = snapshot.node_selectors();
    let mut nodes = Vec::from_iter(snapshot.nodes.iter());
    nodes.retain(|node| selectors.membership(node).pool.as_deref() == Some(pool_name));
    nodes.sort_by_key(|node| node.name());
    ensure!(
        !nodes.is_empty(),
        "pool {pool_name} has no nodes; see: kubectl mco status"
    );
    Ok(nodes)
}
