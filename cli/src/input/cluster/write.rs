//! Patches pools and nodes.

use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use k8s_openapi::api::core::v1::Node;
use kube::Api;
use kube::api::{ObjectMeta, PartialObjectMeta, Patch, PatchParams};
use mco_common::{Change, watch_until_failure};
use mco_crds::MachineConfigPool;
use mco_rollout::{PoolAnnotations, Request};
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::connection::{Connection, REQUEST_TIMEOUT};
use crate::output::Output;
use crate::snapshot::Pool;

/// The controller takes a request by removing it from the pool. After this long, the user is warned
/// that it has not.
const PICKUP_TIMEOUT: Duration = Duration::from_secs(5);
/// How soon the pool is read again if it cannot be watched.
const PICKUP_RETRY_DELAY: Duration = Duration::from_millis(200);
const MAX_CONFLICT_RETRIES: usize = 10;
const HTTP_CONFLICT: u16 = 409;

/// What must hold for a pool to be patched.
#[derive(Clone, Copy)]
enum Precondition<'a> {
    /// The pool is patched in any case.
    None,
    /// The pool must still have this target. The resource version that the command has read would
    /// be too strict a condition, because it changes with every node that moves.
    Target(&'a str),
}

impl Connection {
    pub(crate) fn patch_node(&self, name: &str, patch: &Value) -> anyhow::Result<()> {
        let api = Api::<Node>::all(self.client.clone());
        let write = async {
            api.patch_metadata(name, &PatchParams::default(), &Patch::Merge(patch))
                .await?;
            Ok(())
        };
        self.run_write(&format!("node {name}"), write)
    }

    /// Reads a node, and sends the patch that `make_patch` returns for it. After a conflict, it reads
    /// the node again and asks for a new patch.
    pub(crate) fn patch_latest_node(
        &self,
        name: &str,
        make_patch: impl Fn(&Node) -> anyhow::Result<Value>,
    ) -> anyhow::Result<()> {
        let api = Api::<Node>::all(self.client.clone());
        let write = async {
            let mut retries_left = MAX_CONFLICT_RETRIES;
            loop {
                let patch = Patch::Merge(make_patch(&api.get(name).await?)?);
                match api
                    .patch_metadata(name, &PatchParams::default(), &patch)
                    .await
                {
                    Ok(_) => return Ok(()),
                    Err(error) if is_conflict(&error) && retries_left > 0 => retries_left -= 1,
                    Err(error) => return Err(error.into()),
                }
            }
        };
        self.run_write(&format!("node {name}"), write)
    }

    pub(crate) fn patch_pool(&self, name: &str, patch: Value) -> anyhow::Result<()> {
        self.patch_pool_if(Precondition::None, name, patch)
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

        self.patch_pool_if(Precondition::Target(pool.target()), name, request.patch())?;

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

    fn patch_pool_if(
        &self,
        precondition: Precondition,
        name: &str,
        patch: Value,
    ) -> anyhow::Result<()> {
        let write = patch_with_retries(self.pool_api(), precondition, name, patch);
        self.run_write(&format!("pool {name}"), write)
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
        match error.downcast_ref() {
            Some(kube::Error::Api(status)) => bail!("cannot change {object}: {}", status.message),
            _ => bail!("cannot change {object}: {}", error.root_cause()),
        }
    }
}

async fn patch_with_retries(
    api: Api<MachineConfigPool>,
    precondition: Precondition<'_>,
    name: &str,
    mut patch: Value,
) -> anyhow::Result<()> {
    let parameters = PatchParams::default();
    let mut retries_left = MAX_CONFLICT_RETRIES;
    loop {
        if let Precondition::Target(target) = precondition {
            let latest = api.get(name).await?;
            ensure!(
                latest.spec.configuration.name == target,
                "its target has just changed; look again"
            );
            patch["metadata"]["resourceVersion"] = json!(latest.metadata.resource_version);
        }

        let merge_patch = Patch::Merge(&patch);
        match api.patch_metadata(name, &parameters, &merge_patch).await {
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
