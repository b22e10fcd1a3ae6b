//! Which packages a patch changes.

use mco_crds::MaintenanceReport;
use serde_json::{Value, json};

use super::{Manager, config};
use crate::hosts::container::{Container, NODE};
use crate::hosts::maintenance::{drains_since, wait_for_report};
use crate::hosts::service::SystemdCluster;
use crate::support::*;

fn policy(patching: Value) -> Value {
    json!({"patching": patching})
}

fn has_patched(count: usize) -> impl Fn(&MaintenanceReport) -> bool {
    move |report| {
        report
            .last_patch
            .as_ref()
            .is_some_and(|patch| patch.count == count)
    }
}

/// Waits until one of the daemon's metrics has a value that matches the pattern.
async fn wait_for_sample(host: &Container, metric: &str, pattern: &str) {
    let script =
        format!("curl -s 127.0.0.1:9001/metrics | grep -Ex '{metric}(\\{{\\}})? {pattern}'");
    host.wait_until_succeeds(&script).await;
}

with_apt_and_dnf!(a_patch_leaves_alone_what_it_is_not_asked_for);
async fn a_patch_leaves_alone_what_it_is_not_asked_for(manager: Manager) {
    let flags = "--metrics-listen-address=127.0.0.1:9001";
    let setup = SystemdCluster::start_with(manager.host(), flags).await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let names = "fixed plain kubelet held nvidia-driver pinned tied";
    for name in names.split(' ') {
        host.preinstall(&format!("{name} 1-1"), &[]);
    }
    host.sh(&manager.by_hand("hold", "held"));
    setup.update_host(config("pinned=1-1")).await;
    for name in ["fixed", "kubelet", "held", "nvidia-driver", "pinned"] {
        host.publish("security", &format!("{name} 2-1"), &[]);
    }
    host.publish("security", "tied 2-1", &["depends=kubelet >= 2"]);
    host.publish("main", "plain 2-1", &[]);

    // A patch that is withdrawn in its drain is not made.
    cluster.add_stuck_pod("stuck", NODE).await;
    cluster
        .set_rollout_policy(policy(json!({"updates": "All"})))
        .await;
    cluster.wait_for_node(NODE, is_cordoned).await;
    cluster.set_rollout_policy(json!({})).await;
    assert!(!is_cordoned(
        &wait_for_report(cluster, NODE, |_| true).await
    ));

    // Once the drain has begun, the repositories are no longer needed.
    let security = json!({"updates": "Security", "exclude": ["nvidia-*"]});
    cluster.set_rollout_policy(policy(security)).await;
    cluster.wait_for_node(NODE, is_cordoned).await;
    assert_eq!(host.version_of("fixed"), "1-1");
    wait_for_sample(host, "mcd_pending_updates", "2").await;
    host.sh("cd /srv/repositories && mv main main.away && mv security security.away");
    cluster.oc("delete pod stuck --force").await;
    wait_for_report(cluster, NODE, has_patched(1)).await;
    assert_eq!(host.versions_of(names), "2-1, 1-1, 1-1, 1-1, 1-1, 1-1, 1-1");
    let left_out = "tied (it would change kubelet from 1-1 to 2-1)";
    cluster.wait_for_event("ConfigWarning", left_out).await;

    host.sh("cd /srv/repositories && mv main.away main && mv security.away security");
    let include = ["kubelet", "held", "pinned", "nvidia-driver"];
    let all = json!({"updates": "All", "include": include, "exclude": ["nvidia-*"]});
    cluster.set_rollout_policy(policy(all)).await;
    wait_for_report(cluster, NODE, has_patched(4)).await;
    wait_for_sample(host, "mcd_pending_updates", "0").await;
    wait_for_sample(host, "mcd_last_patched_timestamp_seconds", "[0-9]{10}").await;
    wait_for_sample(host, "mcd_reboot_required", "0").await;
    host.sh("touch /run/reboot-required");
    wait_for_sample(host, "mcd_reboot_required", "1").await;
    assert_eq!(host.versions_of(names), "2-1, 2-1, 2-1, 2-1, 1-1, 1-1, 2-1");
    assert_eq!(host.held_packages(), "held pinned");
    assert_eq!(host.boots(), 1);
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn dnf_asks_for_a_reboot_after_a_new_kernel_and_patches_nothing_that_it_could_not_undo() {
    let setup = SystemdCluster::start_with(Manager::Dnf.host(), "").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let first = cluster.node(NODE).await;
    host.preinstall("tool 1-1", &[]);
    host.sh("repository withdraw main tool 1-1");
    host.publish("security", "tool 2-1", &[]);
    host.publish("main", "kernel 1-1", &[]);

    // The packages of a config reboot the host only if its OS then asks for that.
    setup.update_host(config("kernel")).await;
    assert_eq!((drains_since(cluster, &first).await, host.boots()), (1, 2));

    host.publish("security", "kernel 2-1", &[]);
    cluster
        .set_rollout_policy(policy(json!({"updates": "Security"})))
        .await;
    cluster
        .wait_until_degraded(NODE, "no repository has the installed tool 1-1")
        .await;

    let without_tool = json!({"updates": "Security", "exclude": ["tool"]});
    cluster.set_rollout_policy(policy(without_tool)).await;
    let is_settled =
        |report: &MaintenanceReport| has_patched(1)(report) && report.required_reboot.is_none();
    wait_for_report(cluster, NODE, is_settled).await;
    assert_eq!(host.versions_of("kernel tool"), "1-1 2-1, 1-1");
    assert_eq!((drains_since(cluster, &first).await, host.boots()), (2, 3));
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_host_whose_dependencies_are_broken_does_not_pass_for_a_patched_one() {
    let setup = SystemdCluster::start_with(Manager::Apt.host(), "").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    host.preinstall("lib 1-1", &[]);
    host.preinstall("broken 1-1", &["depends=lib"]);
    host.sh("dpkg --remove --force-depends lib");
    host.preinstall("tool 1-1", &[]);
    host.publish("security", "tool 2-1", &[]);

    cluster
        .set_rollout_policy(policy(json!({"updates": "Security"})))
        .await;

    cluster
        .wait_until_degraded(NODE, "broken : Depends: lib")
        .await;
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_config_overrides_dnfs_exclusion_of_the_kubelet_and_a_patch_needs_dnfs_word_on_reboots() {
    let setup = SystemdCluster::start_with(Manager::Dnf.host(), "").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let first = cluster.node(NODE).await;
    host.sh("sed -i 's/^gpgcheck=1/&\\nexclude=kubelet/' /etc/yum.repos.d/distribution.repo");
    host.preinstall("kubelet 1-1", &[]);
    host.publish("main", "kubelet 2-1", &[]);

    setup.update_host(config("kubelet=2-1")).await;
    assert_eq!(host.version_of("kubelet"), "2-1");
    assert_eq!(drains_since(cluster, &first).await, 1);

    host.sh("rm /usr/lib/python3/dist-packages/dnf-plugins/needs_restarting.py");
    host.preinstall("tool 1-1", &[]);
    host.publish("security", "tool 2-1", &[]);
    cluster
        .set_rollout_policy(policy(json!({"updates": "Security"})))
        .await;
    cluster.wait_until_degraded(NODE, "dnf-plugins-core").await;
    assert_eq!(drains_since(cluster, &first).await, 1);
}
