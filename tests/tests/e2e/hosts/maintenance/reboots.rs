//! Reboots that the OS or a person asks for.

use mco_crds::names::annotation::REBOOT;
use serde_json::json;

use super::{drains_since, report_of, wait_for_report};
use crate::hosts::NO_UNDO_TIMER;
use crate::hosts::container::NODE;
use crate::hosts::service::SystemdCluster;
use crate::support::*;

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_signal_reboots_a_host_only_under_the_policy_and_one_that_survives_causes_no_loop() {
    let setup = SystemdCluster::start("").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let first = cluster.node(NODE).await;

    // Without the policy, the signal is only reported.
    host.sh("echo libc6 > /run/reboot-required.pkgs && touch /run/reboot-required");
    wait_for_report(cluster, NODE, |report| report.wants_reboot()).await;
    cluster.wait_for_event("RebootRequired", "for libc6").await;
    cluster.let_all_pools_settle().await;
    assert_contains(&cluster.mco("status worker").await, "libc6");
    assert_eq!(drains_since(cluster, &first).await, 0);

    let policy = json!({"reboots": {"whenRequired": true}});
    cluster.set_rollout_policy(policy).await;
    let node = wait_for_report(cluster, NODE, |report| report.required_reboot.is_none()).await;
    assert!(!is_cordoned(&node));
    assert_eq!((drains_since(cluster, &first).await, host.boots()), (1, 2));

    // From now on each boot brings the signal back.
    host.sh(
        "echo 'f /run/reboot-needed' > /etc/tmpfiles.d/signal.conf && touch /run/reboot-needed",
    );
    cluster
        .wait_for_event("RebootSignalSurvived", "reboot-needed")
        .await;
    let node = wait_for_report(cluster, NODE, |report| !report.wants_reboot()).await;
    assert!(report_of(&node).required_reboot.is_some());
    cluster.let_all_pools_settle().await;
    cluster.mco("wait worker").await;
    assert_eq!((drains_since(cluster, &first).await, host.boots()), (2, 3));
    host.sh(NO_UNDO_TIMER);
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_requested_reboot_is_previewed_withdrawn_in_its_drain_and_followed_to_its_end() {
    let setup = SystemdCluster::start("").await;
    let SystemdCluster { cluster, host, .. } = &setup;

    assert_contains(&cluster.mco("reboot worker --dry-run").await, NODE);
    assert_eq!(annotation_of(&cluster.node(NODE).await, REBOOT), "");

    cluster.add_stuck_pod("stuck", NODE).await;
    cluster.mco(&format!("reboot node/{NODE}")).await;
    cluster.wait_for_node(NODE, is_cordoned).await;
    cluster.mco(&format!("reboot node/{NODE} --cancel")).await;
    let node = wait_for_report(cluster, NODE, |_| true).await;
    assert!(!is_cordoned(&node));
    assert_eq!(host.boots(), 1);

    cluster.oc("delete pod stuck --force").await;
    cluster.mco("reboot worker").await;
    cluster.mco("wait worker").await;
    assert_eq!(host.boots(), 2);
    assert_eq!(annotation_of(&cluster.node(NODE).await, REBOOT), "");
    assert_eq!(drains_since(cluster, &node).await, 1);
}
