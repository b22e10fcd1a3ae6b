//! NodeConfigs on a real API server, with real daemons whose hosts are folders.
//!
//! The items that need systemd or a kernel are tested in [`crate::hosts`].

mod cli;
mod objects;
mod secrets;
mod templates;

use mco_crds::{Condition, NodeConfig};
use serde_json::{Value, json};

use crate::support::*;

/// A policy whose canary soaks for longer than any test runs.
fn long_canary() -> Value {
    json!({"canary": {"nodes": 1, "soak": "1h"}, "onFailure": "Rollback"})
}

/// Waits until a NodeConfig's status describes its spec, and has this condition with this reason.
async fn wait_for_reason(cluster: &Cluster, name: &str, type_: &str, reason: &str) -> Condition {
    let find = |config: &NodeConfig| {
        let status = config.status.as_ref()?;
        let condition = status.conditions.get(type_)?;
        let is_current = Some(status.observed_generation) == config.metadata.generation;
        (is_current && condition.reason == reason).then(|| condition.clone())
    };
    let what = format!("to have {type_} with the reason {reason}");
    let config = cluster.wait_for(name, &what, |config| find(config).is_some());
    find(&config.await).unwrap()
}

/// The text of one file on each node, or an empty string where it is missing.
fn read_on_each(nodes: &[RealNode], path: &str) -> Vec<String> {
    let texts = nodes.iter().map(|node| node.host.read(path));
    texts.map(Option::unwrap_or_default).collect()
}
