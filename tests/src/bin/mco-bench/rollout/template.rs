//! Measures a refresh of every node, after a change to a label that a template reads.
//!
//! A template's first rollout is like any other, because the daemons fill it in. A refresh differs:
//! the pool keeps its target, and each daemon asks for a turn. The clock starts when all have asked.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::{PartialObjectMeta, Patch, PatchParams};
use mco_crds::RefreshStage;
use mco_crds::names::annotation::REFRESH;
use mco_crds::names::{WORKER, condition};
use mco_tests::StandInDaemons;
use serde_json::{Value, json};

use super::CONTROLLER_MEMORY;
use super::cluster::{BenchCluster, RolloutCost, time};
use super::floor::{BlindClient, Floor};
use crate::concurrent::for_each_index;
use crate::objects::{annotate, node_config, node_name};
use crate::report::Report;

const RACK_LABEL: &str = "rack";
const NODES_PER_RACK: usize = 40;

/// A stand-in has no host, so this annotation of its node stands for the template's file.
const FILE: &str = "example.com/rack-file";

/// Besides any taint, this is the grant of the turn.
const WRITES_TO_EACH_NODE: usize = 1;

pub(crate) async fn run(report: &mut Report, nodes: usize) -> anyhow::Result<()> {
    let file = json!({"path": "/etc/rack", "template": "{{ node.labels.rack }}"});
    let cluster = BenchCluster::create_with(nodes, &[node_config(file)]).await?;
    let daemons = StandInDaemons::start_with(cluster.sandbox.plane.client(), next_patch);

    cluster.set_paused(true).await?;
    relabel_nodes(&cluster, &daemons, "a").await?;
    let mut controller = cluster.sandbox.start("controller", "1", &["--settle=0s"])?;
    cluster
        .sandbox
        .pool_where(WORKER, "to wait for the refresh", |_, status| {
            status.machine_count as usize == nodes && status.updated_machine_count == 0
        })
        .await?;

    let refresh = async {
        cluster.set_paused(false).await?;
        wait_for_files(&cluster, &daemons, "a").await?;
        wait_until_updated(&cluster).await
    };
    let rollout = cluster.measure(&controller, refresh).await?;
    controller.terminate().await?;

    let floor = measure_floor(&cluster, &daemons, &rollout).await?;
    report.heading(&format!("A template's refresh on {nodes} nodes"))?;
    floor.compare(report, &rollout, 1.5)?;
    report.at_most(CONTROLLER_MEMORY, rollout.controller_mib, 50.0, "MiB")
}

/// A daemon asks for a turn when its file is out of date, and writes the file only in that turn.
fn next_patch(node: &PartialObjectMeta<Node>) -> Option<Value> {
    let rack = node.labels().get(RACK_LABEL)?;
    let annotations = node.annotations();
    if annotations.get(FILE) == Some(rack) {
        return None;
    }
    match annotations.get(REFRESH) {
        None => Some(annotate(json!({REFRESH: RefreshStage::Requested.as_str()}))),
        Some(stage) if stage == RefreshStage::Granted.as_str() => {
            Some(annotate(json!({FILE: rack, REFRESH: null})))
        }
        Some(_) => None,
    }
}

fn rack_name(hall: &str, node_index: usize) -> String {
    format!("{hall}-{}", node_index / NODES_PER_RACK)
}

/// Moves every node to a rack in this hall, and waits until all have asked for a turn.
async fn relabel_nodes(
    cluster: &BenchCluster,
    daemons: &StandInDaemons,
    hall: &str,
) -> anyhow::Result<()> {
    let nodes = cluster.sandbox.api::<Node>();
    let requested = RefreshStage::Requested.as_str();
    let relabel = for_each_index(cluster.nodes, async |index| {
        let node = node_name(index);
        let patch = json!({"metadata": {"labels": {RACK_LABEL: rack_name(hall, index)}}});
        nodes
            .patch_metadata(&node, &PatchParams::default(), &Patch::Merge(patch))
            .await?;
        daemons.wait_for_annotation(&node, REFRESH, requested).await
    });
    // This is here for its timeout.
    time(relabel).await?;
    Ok(())
}

/// Waits until each node's file names its own rack in this hall.
async fn wait_for_files(
    cluster: &BenchCluster,
    daemons: &StandInDaemons,
    hall: &str,
) -> anyhow::Result<()> {
    for index in 0..cluster.nodes {
        let rack = rack_name(hall, index);
        daemons
            .wait_for_annotation(&node_name(index), FILE, &rack)
            .await?;
    }
    Ok(())
}

async fn wait_until_updated(cluster: &BenchCluster) -> anyhow::Result<()> {
    let sandbox = &cluster.sandbox;
    sandbox
        .pool_where(WORKER, "to be updated", |_, status| {
            status.conditions.is_true(condition::UPDATED)
        })
        .await?;
    Ok(())
}

async fn measure_floor(
    cluster: &BenchCluster,
    daemons: &StandInDaemons,
    rollout: &RolloutCost,
) -> anyhow::Result<Floor> {
    relabel_nodes(cluster, daemons, "b").await?;

    let client = BlindClient::connect(cluster, daemons).await?;
    let writes = async {
        client.taint_as_in(rollout, WRITES_TO_EACH_NODE).await?;
        client
            .start_nodes(REFRESH, RefreshStage::Granted.as_str())
            .await?;
        wait_for_files(cluster, daemons, "b").await
    };
    client.measure(writes).await
}
