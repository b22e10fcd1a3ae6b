//! The loops' decisions for the model checker: from the objects that a loop has cached, to what it would write.

use jiff::Timestamp;
use mco_common::{Raw, Stored};
use mco_crds::{ClusterOperator, ControllerConfig, Revision, names};
use serde_json::{Value, json};

use crate::pool::Pool;
use crate::release::Release;
use crate::report::status::Facts;
use crate::sync::Synced;
pub use mco_cluster_version::model::upgrade;

/// Version `v` has the image `image-v`, and brings the OS image `os-v`.
fn release(version: &str) -> Release {
    Release {
        build_version: version.into(),
        payload_version: version.into(),
        image: format!("image-{version}"),
    }
}

/// The ControllerConfig to write, or else the revision that the operator stands behind.
pub fn sync(version: &str, objects: &[&Value]) -> Result<Value, Value> {
    let stored = Stored::snapshot(objects, "ControllerConfig", |config: ControllerConfig| {
        config
    });
    let (current, images) = (
        stored.get(names::CONTROLLER_CONFIG),
        [("osImageURL".into(), format!("os-{version}"))].into(),
    );
    match crate::controller_config::desired(
        current.map(|config| &***config),
        &release(version),
        Some(&images),
    ) {
        Ok(config) if current.is_some_and(|current| config == ***current) => {
            Ok(json!(Revision::of(&config.metadata)))
        }
        config => Err(json!(config.ok())),
    }
}

/// The ClusterOperator's status, given the outcome of the last [`sync`].
pub fn report(version: &str, objects: &[&Value], synced: &Value) -> Value {
    let pools = Stored::snapshot(objects, "MachineConfigPool", Pool::new);
    let stored = Stored::snapshot(objects, "ClusterOperator", |raw: Raw<ClusterOperator>| {
        raw.status()
    });
    let facts = Facts {
        release: &release(version),
        namespace: names::NAMESPACE,
        synced: serde::Deserialize::deserialize(synced).map_or(Synced::Pending, Synced::Done),
        pools: pools
            .iter()
            .map(|(name, pool)| (name.as_str(), &***pool))
            .collect(),
        now: Timestamp::UNIX_EPOCH,
    };
    json!(
        facts.status(
            stored
                .get(names::CLUSTER_OPERATOR)
                .map_or(&Default::default(), |status| status)
        )
    )
}
