//! Makes sure that nothing else works on a host. A daemon would put the config back.

use std::time::Duration;

use anyhow::bail;
use k8s_openapi::api::apps::v1::DaemonSet;
use mco_crds::parsed::NodeSummary;

use super::pod::POD_NAME;
use crate::input::{Connection, Daemons};

/// Fails unless these nodes are rid of their daemons, or will be once their pods have ended.
pub(super) fn check(daemons: &Daemons, nodes: &[&NodeSummary]) -> anyhow::Result<()> {
    // The garbage collector takes a while to delete the pods of a DaemonSet that is gone.
    let Some(daemon_set) = &daemons.daemon_set else {
        return Ok(());
    };

    if let Some(pod) = daemons.pods.iter().find(|pod| is_among(&pod.node, nodes)) {
        bail!(
            "the daemon still runs on node {}, as the pod {}/{}; uninstall mco-rs first, or keep \
             its DaemonSet off that node and wait until that pod is gone",
            pod.node,
            pod.namespace,
            pod.name
        );
    }
    let placed_pods = daemons
        .pods
        .iter()
        .filter(|pod| !pod.node.is_empty() && !pod.is_terminating);
    if wanted_pods(daemon_set) != Some(placed_pods.count()) {
        bail!(
            "the DaemonSet machine-config-daemon is starting or replacing pods, so a daemon may be \
             about to run on these nodes; uninstall mco-rs first, or try again when it has finished"
        );
    }
    Ok(())
}

pub(super) fn wait_until_gone(
    connection: &Connection,
    nodes: &[&NodeSummary],
    timeout: Duration,
) -> anyhow::Result<()> {
    let daemons = connection.daemons()?;
    check(&daemons, nodes)?;
    for pod in daemons.pods.iter().filter(|pod| is_among(&pod.node, nodes)) {
        connection.wait_until_pod_is_gone(pod, timeout)?;
    }
    Ok(())
}

/// An earlier run may have been interrupted, and its pod goes on by itself.
pub(super) fn check_earlier_runs(
    connection: &Connection,
    nodes: &[&NodeSummary],
) -> anyhow::Result<()> {
    let pods = connection.live_pods_of(POD_NAME)?;
    if let Some(pod) = pods
        .iter()
        .find(|pod| !pod.is_terminating && is_among(&pod.node, nodes))
    {
        bail!(
            "an earlier run has left the pod {}/{} on node {}; wait until it has ended, or delete it \
             if it cannot start",
            pod.namespace,
            pod.name,
            pod.node
        );
    }
    Ok(())
}

fn is_among(name: &str, nodes: &[&NodeSummary]) -> bool {
    nodes.iter().any(|node| node.name() == name)
}

/// How many nodes are to have a daemon, or `None` if the status is behind the spec.
fn wanted_pods(daemon_set: &DaemonSet) -> Option<usize> {
    let status = daemon_set.status.as_ref()?;
    if status.observed_generation != daemon_set.metadata.generation {
        return None;
    }
    status.desired_number_scheduled.try_into().ok()
}
