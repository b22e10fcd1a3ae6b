//! The scenarios: what an administrator does to the cluster while the faults are injected.

use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use mco_crds::{ClusterVersion, RolloutPolicy};
use mco_tests::eventually;
use serde_json::{Value, json};

use crate::cluster::{CONFIGS_PATH, ClusterUnderTest, POOLS_PATH};
use crate::convergence::wait_for_convergence;
use crate::objects::{self, WORKER_CONFIG, condition};
use crate::program::Component;

const CLUSTER_VERSION_PATH: &str = "/apis/config.openshift.io/v1/clusterversions/version";
const ROLLOUT_POLICY_PATH: &str = "/apis/mco-rs.dev/v1alpha1/rolloutpolicies/worker";
/// The object that a release applies last.
const LAST_MANIFEST_PATH: &str = "/api/v1/namespaces/default/configmaps/b";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Scenario {
    /// A new MachineConfig for the workers
    Rollout,
    /// A new operator and a new controller, with a new OS image
    Upgrade,
    /// A bad config that a canary catches, and its removal
    Rollback,
    /// A refused downgrade, and an accepted update
    Release,
}

impl Scenario {
    /// The scenarios in the order of their declaration, which seeds rely on.
    pub(crate) const ALL: [Self; 4] = [Self::Rollout, Self::Upgrade, Self::Rollback, Self::Release];

    /// The components that write during this scenario, with the busiest first.
    pub(crate) fn writing_components(self) -> &'static [Component] {
        if self == Self::Release {
            &[Component::Operator]
        } else {
            &[Component::Controller, Component::Operator]
        }
    }

    /// Plays the scenario, and returns once the cluster has converged.
    pub(crate) async fn play(
        self,
        cluster: &ClusterUnderTest,
        first_upgraded: Component,
    ) -> anyhow::Result<()> {
        let number = cluster.next_scenario_number();
        match self {
            Self::Rollout => set_kernel_argument(cluster, &format!("good={number}")).await?,
            Self::Upgrade => upgrade(cluster, first_upgraded).await?,
            Self::Rollback => roll_back(cluster, &format!("bad={number}")).await?,
            Self::Release => change_release(cluster, &format!("1.0.{number}")).await?,
        }
        wait_for_convergence(cluster).await
    }
}

/// Edits the workers' MachineConfig, and waits until their target has the new argument.
async fn set_kernel_argument(cluster: &ClusterUnderTest, argument: &str) -> anyhow::Result<()> {
    cluster.apply(&objects::worker_config(argument)).await?;
    cluster
        .wait_for_worker_target("the render", |spec| spec["kernelArguments"][0] == argument)
        .await
}

/// Upgrades one component, waits until the version gate has closed, and upgrades the other.
async fn upgrade(cluster: &ClusterUnderTest, first_upgraded: Component) -> anyhow::Result<()> {
    let first = cluster.program(first_upgraded);
    let second = cluster.program(first_upgraded.other());
    let version = first.version().await + 1;

    cluster
        .apply(&objects::os_image_config_map(version))
        .await?;
    first.upgrade(&cluster.sandbox, version).await?;

    let master_pool = format!("{POOLS_PATH}/master");
    cluster
        .wait_for(&master_pool, "the gate to close", is_blocked_by_version)
        .await?;
    second.upgrade(&cluster.sandbox, version).await
}

fn is_blocked_by_version(pool: &Value) -> bool {
    condition(pool, "RenderBlocked")["reason"] == "VersionMismatch"
}

/// Lets a canary catch a bad config, and then restores both the config and the lack of a policy.
async fn roll_back(cluster: &ClusterUnderTest, bad_argument: &str) -> anyhow::Result<()> {
    cluster.apply(&objects::canary_policy()).await?;
    wait_for_policy_state(cluster, "the policy to be seen", "Done").await?;

    let config_path = format!("{CONFIGS_PATH}/{WORKER_CONFIG}");
    let good_config = cluster
        .wait_for(&config_path, "the config", |_| true)
        .await?;
    let good_argument = good_config["spec"]["kernelArguments"][0].as_str();

    cluster.apply(&objects::worker_config(bad_argument)).await?;
    wait_for_policy_state(cluster, "the rollback", "RolledBack").await?;

    set_kernel_argument(cluster, good_argument.unwrap_or_default()).await?;
    wait_for_policy_state(cluster, "the rollback to be forgotten", "Done").await?;
    delete_rollout_policies(cluster).await
}

async fn wait_for_policy_state(
    cluster: &ClusterUnderTest,
    what: &str,
    state: &str,
) -> anyhow::Result<()> {
    cluster
        .wait_for(ROLLOUT_POLICY_PATH, what, |policy| {
            policy["status"]["state"] == state
        })
        .await?;
    Ok(())
}

/// Deleting the collection succeeds when it is repeated, which deleting one policy would not.
async fn delete_rollout_policies(cluster: &ClusterUnderTest) -> anyhow::Result<()> {
    let policies = cluster.sandbox.api::<RolloutPolicy>();
    eventually("the policy to go", async || {
        let result = policies
            .delete_collection(&DeleteParams::default(), &ListParams::default())
            .await;
        Ok(result.ok())
    })
    .await?;
    Ok(())
}

/// Requests a downgrade, which must be refused, and then an update to `version`.
async fn change_release(cluster: &ClusterUnderTest, version: &str) -> anyhow::Result<()> {
    let before = cluster
        .wait_for(CLUSTER_VERSION_PATH, "a history", is_completed)
        .await?;
    let previous_entry = &before["status"]["history"][0];

    request_release(cluster, "0.9.0").await?;
    cluster
        .wait_for(CLUSTER_VERSION_PATH, "the refusal", is_refused)
        .await?;

    // The history must gain this one entry, and none for the refused release.
    request_release(cluster, version).await?;
    cluster
        .wait_for(CLUSTER_VERSION_PATH, "the update", |cluster_version| {
            let history = &cluster_version["status"]["history"];
            is_completed(cluster_version)
                && history[0]["version"] == version
                && history[1] == *previous_entry
        })
        .await?;
    cluster
        .wait_for(LAST_MANIFEST_PATH, "its objects", |config_map| {
            config_map["data"]["version"] == version
        })
        .await?;
    Ok(())
}

async fn request_release(cluster: &ClusterUnderTest, version: &str) -> anyhow::Result<()> {
    let image = cluster.push_release(version).await?;
    let patch = Patch::Merge(json!({"spec": {"desiredUpdate": {"image": image}}}));

    let cluster_versions = cluster.sandbox.api::<ClusterVersion>();
    eventually("the request", async || {
        let result = cluster_versions
            .patch_metadata("version", &PatchParams::default(), &patch)
            .await;
        Ok(result.ok())
    })
    .await?;
    Ok(())
}

fn is_completed(cluster_version: &Value) -> bool {
    cluster_version["status"]["history"][0]["state"] == "Completed"
}

fn is_refused(cluster_version: &Value) -> bool {
    condition(cluster_version, "ReleaseAccepted")["reason"] == "PreconditionChecks"
}
