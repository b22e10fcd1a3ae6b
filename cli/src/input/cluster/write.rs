//! Patches pools and nodes.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use k8s_openapi::api::core::v1::Node;
use kube::api::{ObjectMeta, PartialObjectMeta, Patch, PatchParams};
use kube::{Api, Resource};
use mco_common::{Change, watch_until_failure};
use mco_crds::MachineConfigPool;
use mco_rollout::{PoolAnnotations, Request};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::connection::{Connection, REQUEST_TIMEOUT, innermost_cause};
use crate::output::Output;
use crate::snapshot::Pool;

/// The controller takes a request by removing it from the pool. After this long, the user is warned
/// that it has not.
const PICKUP_TIMEOUT: Duration = Duration::from_secs(5);
/// How soon the pool is read again if it cannot be watched.
const PICKUP_RETRY_DELAY: Duration = Duration::from_millis(200);
const MAX_CONFLICT_RETRIES: usize = 10;
const HTTP_CONFLICT: u16 = 409;

impl Connection {
    pub(crate) fn patch_node(&self, name: &str, patch: &Value) -> anyhow::Result<()> {
        let api = Api::<Node>::all(self.client.clone());
        self.run_write(&format!("node {name}"), patch_any_version(api, name, patch))
    }

    /// Sends the patch that `make_patch` returns for the latest version of a node.
    pub(crate) fn patch_latest_node(
        &self,
        name: &str,
        make_patch: impl Fn(&Node) -> anyhow::Result<Value>,
    ) -> anyhow::Result<()> {
        let api = Api::<Node>::all(self.client.clone());
        self.run_write(
            &format!("node {name}"),
            patch_latest_version(api, name, make_patch),
        )
    }

    pub(crate) fn patch_pool(&self, name: &str, patch: Value) -> anyhow::Result<()> {
        let write = patch_any_version(self.pool_api(), name, &patch);
        self.run_write(&format!("pool {name}"), write)
    }

    /// Puts a request in a pool's annotations, and waits a moment for the controller to take it.
    pub(crate) fn send_request(
        &self,
        pool: &Pool,
        request: &Request,
        output: &mut Output,
    ) -> anyhow::Result<()> {
        let name = pool.name();
        let annotations = pool.annotations();

        // A controller that is too old to keep a record never removes a request.
        let controller_removes_requests = annotations.record.is_some();
        if controller_removes_requests && annotations.request.is_some() {
            bail!(
                "the controller has not taken the last request to pool {name} yet; \
                 check that it runs, and try again"
            );
        }

        // The resource version that the command has read would be too strict a condition, because it
        // changes with every node that moves.
        let patch_if_target_is_same = |latest: &MachineConfigPool| {
            ensure!(
                latest.spec.configuration.name == pool.target(),
                "its target has just changed; look again"
            );
            Ok(request.patch())
        };
        let write = patch_latest_version(self.pool_api(), name, patch_if_target_is_same);
        self.run_write(&format!("pool {name}"), write)?;

        if controller_removes_requests {
            let pickup = wait_until_request_is_gone(self.pool_api(), name);
            if self.run_with_timeout(PICKUP_TIMEOUT, pickup).is_err() {
                output.warn(
                    &format!("the controller has not taken the request to pool {name} yet"),
                    "check that it runs, and then see: kubectl mco status",
                );
            }
        }
        Ok(())
    }

    fn pool_api(&self) -> Api<MachineConfigPool> {
        Api::all(self.client.clone())
    }

    /// Runs a write within the time limit. An error names `object` and the innermost cause.
    fn run_write(
        &self,
        object: &str,
        write: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let error = match self.run_with_timeout(REQUEST_TIMEOUT, write) {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => error,
            Err(_) => anyhow!("there was no answer in {REQUEST_TIMEOUT:?}"),
        };
        bail!("cannot change {object}: {}", innermost_cause(error))
    }
}

async fn patch_any_version<K>(api: Api<K>, name: &str, patch: &Value) -> anyhow::Result<()>
where
    K: Clone + Debug + DeserializeOwned,
{
    api.patch_metadata(name, &PatchParams::default(), &Patch::Merge(patch))
        .await?;
    Ok(())
}

/// Reads an object, and patches exactly that version of it. After a conflict, it reads the object again
/// and asks for a new patch.
async fn patch_latest_version<K>(
    api: Api<K>,
    name: &str,
    make_patch: impl Fn(&K) -> anyhow::Result<Value>,
) -> anyhow::Result<()>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    let parameters = PatchParams::default();
    let mut retries_left = MAX_CONFLICT_RETRIES;
    loop {
        let latest = api.get(name).await?;
        let mut patch = make_patch(&latest)?;
        patch["metadata"]["resourceVersion"] = json!(latest.meta().resource_version);

        match api
            .patch_metadata(name, &parameters, &Patch::Merge(patch))
            .await
        {
            Ok(_) => return Ok(()),
            Err(error) if is_conflict(&error) && retries_left > 0 => retries_left -= 1,
            Err(error) => return Err(error.into()),
        }
    }
}

fn is_conflict(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == HTTP_CONFLICT)
}

/// Also returns if the pool cannot be read, since the request itself has already been written.
async fn wait_until_request_is_gone(api: Api<MachineConfigPool>, name: &str) {
    let has_request = |metadata: &ObjectMeta| PoolAnnotations::read(metadata).request.is_some();
    let metadata_api = Api::<PartialObjectMeta<MachineConfigPool>>::all(api.clone().into());

    while let Ok(pool) = api.get_metadata(name).await
        && has_request(&pool.metadata)
    {
        let is_gone = Notify::new();
        let fields = Some(format!("metadata.name={name}"));
        let version = pool.metadata.resource_version.unwrap_or_default();
        let watch = watch_until_failure(metadata_api.clone(), fields, version, |change| {
            if !matches!(change, Change::Applied(pool) if has_request(&pool.metadata)) {
                is_gone.notify_one();
            }
        });
        tokio::select! {
            () = is_gone.notified() => return,
            _failure = watch => tokio::time::sleep(PICKUP_RETRY_DELAY).await,
        }
    }
}
