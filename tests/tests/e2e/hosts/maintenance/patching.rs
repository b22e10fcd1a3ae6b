//! Rounds of patching on two real hosts, of which the first is the canary.

use serde_json::{Value, json};

use super::{drains_since, report_of, wait_for_report};
use crate::hosts::container::{Container, NODE};
use crate::hosts::packages::Manager;
use crate::hosts::service::SystemdCluster;
use crate::support::*;

const FOLLOWER: &str = "follower";

const ASKS_FOR_REBOOT: &str = "script=touch /run/reboot-required";

/// Returns the follower and the cluster. Both hosts have `tool 1.0-1`.
async fn start(manager: Manager) -> (Container, SystemdCluster) {
    let setup = SystemdCluster::start_with(manager.host(), "").await;
    let follower = setup.add_host(FOLLOWER, manager.host()).await;
    for host in [&setup.host, &follower] {
        host.preinstall("tool 1.0-1", &[]);
    }
    (follower, setup)
}

fn policy() -> Value {
    json!({
        "canary": {"nodes": 1, "soak": "1s"},
        "onFailure": "Rollback",
        "reboots": {"whenRequired": true},
        "patching": {"updates": "Security", "every": "168h"},
    })
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn four_causes_that_are_due_together_cost_each_node_one_drain_and_one_reboot() {
    let (follower, setup) = start(Manager::Apt).await;
    let SystemdCluster { cluster, host, .. } = &setup;
    cluster.pause("worker").await;

    for host in [host, &follower] {
        host.publish("main", "lib 1.0-1", &[]);
        host.publish("security", "tool 1.1-1", &[ASKS_FOR_REBOOT, "depends=lib"]);
        host.publish("main", "agent 1.0-1", &[]);
        host.sh("touch /run/reboot-required");
    }
    // These come out after the canary's turn, as far as the follower can tell.
    follower.publish("main", "lib 1.1-1", &[]);
    follower.publish("security", "tool 1.2-1", &[]);
    cluster.set_rollout_policy(policy()).await;
    cluster.mco("reboot worker").await;
    let spec = json!({
        "files": [{"path": "/etc/setting", "text": "1", "onChange": {"reboot": true}}],
        "packages": [{"name": "agent"}],
    });
    let config = node_config("base", spec);

    let mut before = Vec::new();
    for name in [NODE, FOLLOWER] {
        let knows_of_both = |report: &mco_crds::MaintenanceReport| {
            report.wants_reboot()
                && report
                    .pending
                    .as_ref()
                    .is_some_and(|pending| pending.count == 1)
        };
        before.push(wait_for_report(cluster, name, knows_of_both).await);
    }
    let causes = [
        "config change",
        "required reboot",
        "requested reboot",
        "patching",
    ];
    assert_contains_all(&cluster.plan(config.clone(), 1).await, &causes);
    let target = cluster.retarget_workers(config).await;
    assert_contains_all(&cluster.mco("status worker").await, &causes);

    cluster.resume("worker").await;
    cluster.wait_until_all_run("worker", &target).await;
    cluster.mco("wait worker").await;
    cluster.let_all_pools_settle().await;

    for (host, before) in [host, &follower].into_iter().zip(&before) {
        assert_eq!((drains_since(cluster, before).await, host.boots()), (1, 2));
        assert_eq!(host.versions_of("tool lib agent"), "1.1-1, 1.0-1, 1.0-1");
        assert_eq!(host.read("/etc/setting"), "1");
    }
    let has_looked_again = |report: &mco_crds::MaintenanceReport| report.pending.is_some();
    let report = report_of(&wait_for_report(cluster, FOLLOWER, has_looked_again).await);
    assert_eq!(report.last_patch.unwrap().count, 2);
    assert_eq!(report.pending.unwrap().examples, ["tool"]);
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_broken_patch_halts_its_round_at_the_canary_and_a_mended_one_needs_no_reboot() {
    let (follower, setup) = start(Manager::Dnf).await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let check = json!({"name": "tool", "command": ["grep", "-v", "1.1", "/usr/share/tool/version"], "timeout": "1s"});
    let target = setup
        .update_host(node_config("base", json!({"checks": [check]})))
        .await;
    cluster.wait_until_all_run("worker", &target).await;
    let untouched = cluster.node(FOLLOWER).await;

    for host in [host, &follower] {
        host.publish("security", "tool 1.1-1", &[]);
    }
    cluster.set_rollout_policy(policy()).await;
    cluster.wait_until_degraded(NODE, "check tool failed").await;
    cluster.wait_for_policy("Halted", "").await;
    assert_eq!(host.version_of("tool"), "1.0-1");
    assert_eq!(drains_since(cluster, &untouched).await, 0);
    assert_eq!(cluster.target("worker").await, target);

    for host in [host, &follower] {
        host.publish("main", "lib 1.0-1", &[]);
        host.publish("security", "tool 1.2-1", &["depends=lib"]);
    }
    follower.publish("main", "lib 1.1-1", &[]);
    follower.publish("security", "tool 1.3-1", &[]);
    cluster.mco("retry worker").await;
    for (name, host) in [(NODE, host), (FOLLOWER, &follower)] {
        wait_for_report(cluster, name, |report| report.last_patch.is_some()).await;
        assert_eq!(host.versions_of("tool lib"), "1.2-1, 1.0-1");
        assert_eq!(host.boots(), 1);
    }
}
