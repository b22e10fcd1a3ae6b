//! The decisions of the operator's loops, for the model checker.
//!
//! Each function takes the objects that a loop has cached, as JSON, and returns what the loop
//! would write. In the model, version `v` has the operator image `image-v` and the OS image `os-v`.

use std::convert::identity;

use jiff::Timestamp;
pub use mco_cluster_version::model::upgrade;
use mco_common::{Raw, Stored};
use mco_crds::{ClusterOperator, ClusterOperatorStatus, ControllerConfig, Revision, names};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::controller_config::{self, Comparison};
use crate::os_images::ConfigMapData;
use crate::pool::Pool;
use crate::release::Release;
use crate::report::status::{StatusInputs, pools_by_name};
use crate::sync::SyncState;

/// One pass of the sync loop.
///
/// `Ok` means that the stored ControllerConfig is up to date, and holds its revision. `Err` means
/// that it is not, which need not be a failure: the value is the ControllerConfig to write, or null
/// if none can be made.
pub fn sync(version: &str, objects: &[&Value]) -> Result<Value, Value> {
    let configs = Stored::<ControllerConfig>::snapshot(objects, "ControllerConfig", identity);
    let stored = configs.get(names::CONTROLLER_CONFIG);
    let stored = stored.map(|config| config.value());
    let os_image_data = ConfigMapData::from([("osImageURL".into(), format!("os-{version}"))]);

    match controller_config::compare(stored, &release(version), Some(&os_image_data)) {
        Ok(Comparison::UpToDate(revision)) => Ok(json!(revision)),
        Ok(Comparison::Outdated(desired)) => Err(json!(desired)),
        Err(_) => Err(Value::Null),
    }
}

/// One pass of the report loop. Returns the ClusterOperator's status.
///
/// `synced` is the revision that the last [`sync`] returned, or null while the sync is pending.
pub fn report(version: &str, objects: &[&Value], synced: &Value) -> Value {
    let pools = Stored::snapshot(objects, "MachineConfigPool", Pool::new);
    let sync_state = match Revision::deserialize(synced) {
        Ok(revision) => SyncState::Synced(revision),
        Err(_) => SyncState::Pending,
    };
    let inputs = StatusInputs {
        release: &release(version),
        namespace: names::NAMESPACE,
        sync_state,
        pools: pools_by_name(&pools),
        now: Timestamp::UNIX_EPOCH,
    };
    json!(inputs.next_status(&stored_status(objects)))
}

fn stored_status(objects: &[&Value]) -> ClusterOperatorStatus {
    let operators = Stored::snapshot(objects, "ClusterOperator", |raw: Raw<ClusterOperator>| {
        raw.status::<ClusterOperatorStatus>()
    });
    match operators.get(names::CLUSTER_OPERATOR) {
        Some(stored) => stored.value().clone(),
        None => ClusterOperatorStatus::default(),
    }
}

fn release(version: &str) -> Release {
    Release {
        build_version: version.into(),
        payload_version: version.into(),
        image: format!("image-{version}"),
    }
}
