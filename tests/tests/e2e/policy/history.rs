//! Which rendered configs are kept, and which are pruned.

use kube::ResourceExt;
use mco_crds::{MachineConfig, MachineConfigPool};
use serde_json::json;

use crate::support::*;

const EDITS: usize = 50;
/// The pool is paused after this many edits, so the later ones reach no node.
const ROLLED_OUT_EDITS: usize = 14;

async fn rendered_worker_configs(cluster: &Cluster) -> Vec<String> {
    let mut names = cluster.rendered_configs().await;
    names.retain(|name| name.starts_with("rendered-worker"));
    names
}

/// Waits until these are the only rendered configs of the workers.
async fn wait_until_pruned_to(cluster: &Cluster, mut expected: Vec<String>) {
    expected.sort();
    let outcome = mco_tests::eventually("pruning", async || {
        let is_pruned = rendered_worker_configs(cluster).await == expected;
        Ok(if is_pruned { Some(()) } else { None })
    })
    .await;

    if outcome.is_err() {
        let actual = rendered_worker_configs(cluster).await;
        panic!("{actual:?} are not {expected:?}");
    }
}

/// Edits the workers' config again and again. Returns the pool's targets: the first is from
/// before any edit, and the one at index `n` is from after `n` edits.
async fn make_edits(cluster: &Cluster) -> Vec<String> {
    let mut targets = vec![cluster.target("worker").await];
    for edit in 0..EDITS {
        let is_paused = edit >= ROLLED_OUT_EDITS;
        let spec = json!({"paused": is_paused});
        cluster.patch_pool("worker", spec).await;
        let config = motd("worker", &edit.to_string());
        cluster.apply_server_side(config).await;

        let target = if is_paused {
            cluster.wait_for_new_target("worker", &targets[edit]).await
        } else {
            cluster.wait_for_rollout("worker", &targets[edit]).await
        };
        targets.push(target);
    }
    targets
}

/// A pool keeps its target and the last ten configs that its nodes ran, and the rest are pruned.
/// A config that is in use is never lost, even if somebody deletes it.
#[tokio::test]
async fn fifty_edits_leave_the_last_ten_that_were_rolled_out_and_deleting_one_in_use_loses_nothing()
{
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let mut programs = cluster.start_programs().await;

    let targets = make_edits(&cluster).await;
    let target = &targets[EDITS];
    let current = &targets[ROLLED_OUT_EDITS];
    let previous = &targets[ROLLED_OUT_EDITS - 1];
    let mut last_ten_and_target = targets[ROLLED_OUT_EDITS - 9..=ROLLED_OUT_EDITS].to_vec();
    last_ten_and_target.push(target.clone());
    wait_until_pruned_to(&cluster, last_ten_and_target).await;

    // While no controller runs, the pool loses its history and both copies of its record, like a
    // pool from a release that had neither. Somebody also deletes the node's current config, and
    // the one before it.
    programs.controller.terminate().await.unwrap();
    let removed = json!({"mco-rs.dev/history": null, "mco-rs.dev/rollout": null});
    cluster
        .patch::<MachineConfigPool>("worker", json!({"metadata": {"annotations": removed}}))
        .await;
    cluster.delete_record_backups().await;
    let current_spec = cluster.config(current).await.spec;
    let delete_both = format!("delete --wait=false mc {current} {previous}");
    cluster.oc(&delete_both).await;

    // The pool keeps its newest configs. Of the two that were deleted, the one in use stays.
    programs.controller = cluster.start_controller("1");
    cluster.let_controller_catch_up().await;
    let kept = rendered_worker_configs(&cluster).await;
    assert!(kept.len() >= 9, "{kept:?}");
    assert!(!kept.contains(previous), "{kept:?}");
    assert_eq!(cluster.config(current).await.spec, current_spec);

    // That deletion completes once the node has moved on.
    cluster.resume("worker").await;
    let wait_for_deletion = format!("wait --for=delete --timeout=90s mc/{current}");
    cluster.oc(&wait_for_deletion).await;

    // The target can be rendered again, so its deletion completes at once and it comes back.
    let original = cluster.config(target).await;
    cluster
        .delete_without_waiting(&format!("mc {target}"))
        .await;
    cluster
        .wait_for::<MachineConfig>(target, "to come back", |config| {
            config.uid() != original.uid() && config.spec == original.spec
        })
        .await;
}
