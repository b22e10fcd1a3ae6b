//! The commands that run before the drain, before the reboot and after the update.

use serde_json::{Value, json};

use super::{drains_since, wait_for_report};
use crate::hosts::container::{Container, NODE};
use crate::hosts::service::SystemdCluster;
use crate::support::*;

/// Logs its first argument and the number of the boot. It then does what a file in `/etc` says.
const HOOK: &str = "#!/bin/sh\n\
                    echo $1 $(wc -l < /var/log/boots) >> /var/log/hooks\n\
                    test ! -e /etc/$1 || . /etc/$1\n";

/// A NodeConfig that brings its own hooks, and reboots for each new `text`.
fn config(text: &str) -> Value {
    let hook =
        |name| json!([{"name": name, "command": ["/usr/local/bin/hook", name], "timeout": "3s"}]);
    let spec = json!({
        "files": [
            {"path": "/usr/local/bin/hook", "text": HOOK, "mode": "0755"},
            {"path": "/etc/setting", "text": text, "onChange": {"reboot": true}},
        ],
        "hooks": {"beforeDrain": hook("flush"), "beforeReboot": hook("sync"), "afterUpdate": hook("rejoin")},
    });
    node_config("base", spec)
}

/// The runs since the last call, with repeats counted once.
fn take_runs(host: &Container) -> String {
    host.sh("uniq /var/log/hooks | paste -s -d , && rm /var/log/hooks")
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn hooks_run_at_their_points_and_each_failure_has_its_own_consequence() {
    let setup = SystemdCluster::start("").await;
    let SystemdCluster { cluster, host, .. } = &setup;

    // Before the first drain, the host does not have the program yet.
    setup.update_host(config("1")).await;
    cluster
        .wait_for_event("ConfigWarning", "hook flush runs from the next turn on")
        .await;
    assert_eq!(take_runs(host), "sync 1,rejoin 2");

    // A hook that fails before the drain holds the node, whether it exits or hangs.
    let before = cluster.node(NODE).await;
    host.sh("echo 'echo the cache is busy; exit 3' > /etc/flush");
    let second = cluster.retarget_workers(config("2")).await;
    let why =
        "beforeDrain hook flush failed with exit status 3. Its output ends with: the cache is busy";
    cluster.wait_for_node_state(NODE, "Working", why).await;
    assert_contains(&cluster.mco("status worker").await, "the cache is busy");
    host.sh("echo 'sleep 1000' > /etc/flush");
    cluster
        .wait_for_node_state(NODE, "Working", "did not end within 3s")
        .await;
    assert_eq!(drains_since(cluster, &before).await, 0);
    host.sh("rm /etc/flush");
    cluster.wait_until_done(NODE, &second).await;
    assert_eq!(take_runs(host), "flush 2,sync 2,rejoin 3");

    // One that fails before the reboot prevents it. When the turn is then withdrawn, the last hook
    // still takes back what the first has done.
    host.sh("echo 'exit 1' > /etc/sync");
    cluster.mco(&format!("reboot node/{NODE}")).await;
    cluster
        .wait_until_degraded(NODE, "beforeReboot hook sync failed")
        .await;
    cluster.mco(&format!("reboot node/{NODE} --cancel")).await;
    let node = wait_for_report(cluster, NODE, |_| true).await;
    assert!(!is_cordoned(&node));
    assert_eq!(take_runs(host), "flush 3,sync 3,rejoin 3");

    // One that fails after the update undoes it.
    host.sh("rm /etc/sync && echo 'exit 1' > /etc/rejoin");
    cluster.apply(config("3")).await;
    cluster
        .wait_until_degraded(NODE, "afterUpdate hook rejoin failed")
        .await;
    host.wait_until_succeeds("test $(wc -l < /var/log/boots) = 5")
        .await;
    assert_eq!(host.read("/etc/setting"), "2");
}
