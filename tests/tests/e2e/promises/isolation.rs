//! Promise 7: a fault stays in its pool.

use mco_crds::MachineConfig;
use serde_json::json;

use crate::support::*;

/// Another tool's finalizer keeps a generated MachineConfig from going when its KubeletConfig is
/// deleted. The config still leaves its pool, and all pools go on rolling out.
#[tokio::test]
async fn a_foreign_finalizer_on_a_generated_config_holds_up_no_pool() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;
    let empty = cluster.target("worker").await;
    cluster.apply(max_pods("pods", 42)).await;
    cluster.wait_for_rollout("worker", &empty).await;
    let finalizer = json!({"metadata": {"finalizers": ["example.com/backup"]}});
    cluster
        .patch::<MachineConfig>("99-worker-generated-kubelet", finalizer)
        .await;

    cluster.oc("delete kubeletconfig pods").await;

    cluster.wait_until_all_run("worker", &empty).await;
    cluster.roll_out_motd("master", "meanwhile").await;
    cluster.roll_out_motd("worker", "meanwhile").await;
    cluster.mco("wait --timeout 60s").await;
}

/// A ContainerRuntimeConfig selects a pool by a label. When the pool loses that label, it loses
/// the settings too, and is not degraded by a config that now selects nothing.
#[tokio::test]
async fn a_runtime_config_goes_with_the_pool_label_that_it_selects() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;
    let empty = cluster.target("worker").await;
    cluster.oc("label mcp worker tuned=").await;
    let spec = json!({"containerRuntimeConfig": {"pidsLimit": 4096}});
    let for_tuned_pools = generator("ContainerRuntimeConfig", "pids", "tuned", spec);
    cluster.apply(for_tuned_pools).await;
    cluster.wait_for_rollout("worker", &empty).await;

    cluster.oc("label mcp worker tuned-").await;

    cluster.wait_until_all_run("worker", &empty).await;
    cluster
        .wait_for_false_condition("worker", "RenderDegraded")
        .await;
}

/// The refusal of a generated config is worded anew each time, so the status of its KubeletConfig
/// never stops changing. The nodes of another pool start all the same.
#[tokio::test]
async fn a_kubelet_config_whose_status_keeps_changing_holds_up_no_other_pool() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;
    let message_with_new_uid = "'refused as ' + string(dyn(object.metadata).uid)";
    refuse_new_configs(&cluster, "99-worker-generated-", message_with_new_uid).await;

    cluster.apply(max_pods("pods", 42)).await;
    wait_until("the status to keep changing", async || {
        cluster.count_writes(|write| write.resource == "kubeletconfigs/status") >= 5
    })
    .await;

    cluster.roll_out_motd("master", "meanwhile").await;
}

/// The API server refuses every new rendered config of one pool. Another pool still gets its
/// targets, rolls out, and has its unused configs pruned.
#[tokio::test]
async fn a_pool_whose_objects_the_api_server_refuses_keeps_no_other_from_rolling_or_pruning() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;
    cluster.add_node("infra-0", &[("infra", "")]).await;
    cluster.apply(custom_pool("infra")).await;
    cluster.wait_for_first_rollout("infra").await;
    refuse_new_configs(&cluster, "rendered-infra-", "'not for infra'").await;

    // `infra` inherits the workers' configs, so it needs a new rendered config too. The workers
    // are paused, so that no node ever runs this target.
    cluster.pause("worker").await;
    let unused = cluster.retarget_workers(motd("worker", "one")).await;
    let degraded = cluster.wait_for_condition("infra", "RenderDegraded").await;
    assert_contains(&degraded.message, "not for infra");

    let target = cluster.retarget_workers(motd("worker", "two")).await;
    cluster.resume("worker").await;
    cluster.wait_until_all_run("worker", &target).await;
    wait_until("the unused config to be pruned", async || {
        !cluster.rendered_configs().await.contains(&unused)
    })
    .await;
}

/// Adds an admission policy that refuses each new MachineConfig whose name has this prefix, and
/// waits until it is in force. `message` is a CEL expression.
async fn refuse_new_configs(cluster: &Cluster, prefix: &str, message: &str) {
    let new_configs = json!({
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["machineconfigs"],
    });
    let validation = json!({
        "expression": format!("!object.metadata.name.startsWith('{prefix}')"),
        "messageExpression": message,
    });
    cluster
        .add_admission_policy("deny", new_configs, validation)
        .await;

    // Only creation is refused, so each attempt needs a new name.
    let mut attempt = 0;
    wait_until("the admission policy", async || {
        let name = format!("{prefix}probe-{attempt}");
        attempt += 1;
        let probe = machine_config(&name, "probe", json!({}));
        cluster.sandbox.put(&probe).await.is_err()
    })
    .await;
}
