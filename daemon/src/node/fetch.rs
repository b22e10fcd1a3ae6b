//! Reads from the API server what an update needs.
//!
//! Rendered configs are large and every node has a daemon, so they are fetched only for an update
//! and are not watched.

use std::fmt::Debug;

use anyhow::anyhow;
use kube::{Api, Resource};
use mco_common::{Cluster, Raw};
use mco_crds::names::{MACHINE_CONFIGURATION, NO_CONFIG};
use mco_crds::{MachineConfig, MachineConfiguration, MachineConfigurationSpec};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::ReconcileError;

/// The spec of the MachineConfig that a Node's `desiredConfig` names.
pub(super) async fn config_spec(cluster: &Cluster, name: &str) -> Result<Value, ReconcileError> {
    if name == NO_CONFIG {
        return Ok(json!({}));
    }
    if is_safe_in_url(name)
        && let Some(spec) = fetch_spec::<MachineConfig, Value>(cluster, name).await?
    {
        return Ok(spec);
    }

    let error = anyhow!(
        "the desired MachineConfig {name:?} does not exist; the pool's next target replaces it"
    );
    Err(error.into())
}

/// The cluster's settings, or the defaults if it has no MachineConfiguration.
pub(super) async fn settings(
    cluster: &Cluster,
) -> Result<MachineConfigurationSpec, ReconcileError> {
    let settings = fetch_spec::<MachineConfiguration, _>(cluster, MACHINE_CONFIGURATION).await?;
    Ok(settings.unwrap_or_default())
}

/// The name comes from an annotation and goes into the path of a request. A name such as `..`, or
/// one with a slash, would lead to something other than a MachineConfig.
fn is_safe_in_url(name: &str) -> bool {
    let has_valid_characters = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'.' || byte == b'-');
    has_valid_characters && !name.starts_with('.')
}

/// The spec of the cluster-scoped object of kind `K` with this name, if there is one.
async fn fetch_spec<K, Spec>(cluster: &Cluster, name: &str) -> Result<Option<Spec>, ReconcileError>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
    Spec: DeserializeOwned,
{
    let api = Api::<Raw<K>>::all(cluster.client());
    let description = format!("{} {name}", K::kind(&()));
    let found = Cluster::call(&format!("read {description}"), api.get_opt(name)).await?;
    let Some(object) = found else {
        return Ok(None);
    };

    match object.parse_spec() {
        Ok(spec) => Ok(Some(spec)),
        Err(error) => Err(anyhow!("{description}: {error}; correct it").into()),
    }
}
