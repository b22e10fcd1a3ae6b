//! The MachineConfigNode, which tells people how far the node is. Nothing acts on it, so a failed write stops nothing.

use jiff::Timestamp;
use k8s_openapi::api::core::v1;
use kube::{Api, Resource, ResourceExt};
use mco_common::{ApiError, Cluster, Endpoint, Raw};
use mco_crds::{
    Condition, Conditions, MachineConfigNode, MachineConfigNodeSpec, MachineConfigNodeStatus,
};
use serde_json::json;

use super::annotations::{Node, State};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    /// The annotations say all that there is to say.
    AsAnnotated,
    Draining,
    Applying,
    Rebooting,
    Applied {
        rebooted: bool,
    },
    Uncordoning,
}

/// The type, the reason and the message of each step.
const STEPS: [(&str, &str, &str); 10] = [
    (
        "UpdatePrepared",
        "UpdatePrepared",
        "Checking the config and backing up",
    ),
    ("UpdateExecuted", "UpdateExecuted", "Draining and writing"),
    ("Cordoned", "UpdateExecutedCordoned", "Cordoning the node"),
    ("Drained", "UpdateExecutedDrained", "Draining the node"),
    (
        "AppliedFilesAndOS",
        "UpdateExecutedAppliedFilesAndOS",
        "Writing files and the OS",
    ),
    (
        "UpdatePostActionComplete",
        "UpdatePostActionComplete",
        "Reloading and restarting services",
    ),
    ("RebootedNode", "RebootedNode", "Rebooting the host"),
    ("Resumed", "Resumed", "Checking the host"),
    (
        "UpdateComplete",
        "UpdateComplete",
        "Returning the node to service",
    ),
    (
        "Uncordoned",
        "UpdateCompleteUncordoned",
        "Uncordoning the node",
    ),
];

pub(super) async fn report(cluster: &Cluster, node: &Node, phase: Phase) -> Result<(), ApiError> {
    let (name, at) = (
        node.identity.name.as_deref().unwrap_or_default(),
        Endpoint::of::<MachineConfigNode>(None),
    );
    let api = Api::<Raw<MachineConfigNode>>::all(cluster.client());
    let read = async || Cluster::call("read the MachineConfigNode", api.get_opt(name)).await;
    let mut wanted = MachineConfigNode::new(name, spec(name, node));
    let owner = v1::Node {
        metadata: node.identity.clone(),
        ..v1::Node::default()
    }
    .owner_ref(&());
    wanted.metadata.owner_references = owner.map(|owner| vec![owner]);

    let mut found = read().await?;
    let is_current = |found: &Raw<MachineConfigNode>| {
        found.spec().as_ref() == Ok(&wanted.spec)
            && found.owner_references() == wanted.owner_references()
    };
    if !found.as_ref().is_some_and(is_current) {
        match found.and_then(|found| found.resource_version()) {
            Some(version) => cluster.patch(&at, name, &version, json!(wanted)).await?,
            None => cluster.create(&at, name, &wanted).await?,
        };
        found = read().await?;
    }
    let Some(found) = found else { return Ok(()) };
    let old: MachineConfigNodeStatus = found.status();
    let mut status = old.clone();
    status.observed_generation = found.metadata.generation.unwrap_or_default();
    status.config_version.current = valid(&node.current).into();
    status.config_version.desired = valid(&node.desired).into();
    set_conditions(&mut status.conditions, name, node, phase, Timestamp::now());
    if status != old {
        cluster
            .patch_status(
                &at,
                name,
                &found.resource_version().unwrap_or_default(),
                json!(status),
            )
            .await?;
    }
    Ok(())
}

fn spec(name: &str, node: &Node) -> MachineConfigNodeSpec {
    let mut spec = MachineConfigNodeSpec::default();
    spec.node.name = name.into();
    spec.pool.name = valid(mco_crds::names::pool_of(&node.desired).unwrap_or_default()).into();
    spec.config_version.desired = valid(&node.desired).into();
    spec
}

fn valid(name: &str) -> &str {
    if name.is_empty() { "not-yet-set" } else { name }
}

fn set_conditions(
    conditions: &mut Conditions,
    name: &str,
    node: &Node,
    phase: Phase,
    now: Timestamp,
) {
    let updated = node.state == Some(State::Done);
    let degraded = matches!(node.state, Some(State::Degraded | State::Unreconcilable));
    let cordoned = node.handshake.cordon.is_some();
    for (type_, reason, doing) in STEPS {
        let before = conditions
            .get(type_)
            .map_or("False", |condition| &condition.status);
        let status = match (phase, type_) {
            _ if updated => "False",
            (Phase::AsAnnotated, _) if degraded && before == "Unknown" => "False",
            (Phase::Draining | Phase::Applying, "UpdatePrepared") => "True",
            (Phase::Draining | Phase::Applying, "Cordoned") | (Phase::Applying, "Drained")
                if cordoned =>
            {
                "True"
            }
            (Phase::Draining, "UpdateExecuted" | "Cordoned" | "Drained") => "Unknown",
            (Phase::Applying, "UpdateExecuted" | "AppliedFilesAndOS") => "Unknown",
            (Phase::Draining | Phase::Applying, _) => "False",
            (Phase::Rebooting | Phase::Applied { .. }, "UpdateExecuted" | "AppliedFilesAndOS") => {
                "True"
            }
            (Phase::Rebooting, "RebootedNode")
            | (Phase::Uncordoning, "UpdateComplete" | "Uncordoned") => "Unknown",
            (Phase::Applied { .. }, "Resumed")
            | (Phase::Applied { rebooted: true }, "RebootedNode")
            | (Phase::Applied { rebooted: false }, "UpdatePostActionComplete") => "True",
            _ => before,
        };
        let (reason, progress) = match status {
            "True" => (reason, "done"),
            "Unknown" => (reason, "under way"),
            _ => ("NotYetOccurred", "not under way"),
        };
        let condition = Condition::new(type_, false)
            .reason(reason)
            .message(format!("{doing}: {progress}"));
        conditions.set(
            Condition {
                status: status.into(),
                ..condition
            },
            now,
        );
    }
    let message = if updated {
        format!("Node {name} Updated")
    } else {
        format!("Node {name} is not at {}", node.desired)
    };
    conditions.set(
        Condition::new("Updated", updated)
            .reason("Updated")
            .message(message),
        now,
    );
    let (reason, message) = match degraded {
        true => (
            "NodeDegraded",
            format!("Node {name} upgrade failure. {}", node.reason),
        ),
        false => ("NotYetOccurred", "The node reports no failure".into()),
    };
    conditions.set(
        Condition::new("NodeDegraded", degraded)
            .reason(reason)
            .message(message),
        now,
    );
}
