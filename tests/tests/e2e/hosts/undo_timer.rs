//! The timer that undoes an update which has cut the host off.

use mco_crds::names::annotation::CURRENT_CONFIG;
use serde_json::json;

use super::container::{HostFile, NODE};
use super::service::{HostSort, PROXY_SETTINGS, SystemdCluster};
use super::{NO_UNDO_TIMER, restart};
use crate::support::*;

const RELOADER: &str = "[Service]\n\
                        ExecStart=sh -c 'while true; do systemctl daemon-reload; sleep 1; done'\n\
                        [Install]\n\
                        WantedBy=multi-user.target\n";

/// A config that keeps the daemon from reaching the API server cannot be undone from the cluster.
/// A timer on the host undoes it, even with no daemon running, and the update is not tried again.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_config_that_cuts_the_host_off_undoes_itself_once() {
    let mut sort = HostSort::plain();
    let reloader = HostFile::new("/usr/lib/systemd/system/reloader.service", RELOADER);
    sort.files.push(reloader);
    let setup = SystemdCluster::start_with(sort, "--undo-after=20s").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let good = cluster.target("worker").await;
    let rule = json!({"path": PROXY_SETTINGS, "actions": [restart("api-proxy.service")]});
    let policy = json!({"files": [rule]});
    cluster.set_disruption_policy(policy).await;
    let good_settings = host.read(PROXY_SETTINGS);

    // The proxy is restarted with a wrong address, while the daemon goes on running. The timer
    // fires although something has systemd reload its units every second.
    host.sh("systemctl start reloader");
    let wrong_address = file(PROXY_SETTINGS, "SERVER=127.0.0.1:1");
    let cutting_off = file_config("60-bad", "worker", wrong_address);
    cluster.apply(cutting_off).await;
    let undone = "was undone: the daemon did not reach the API server within 20s";
    let node = cluster.wait_until_degraded(NODE, undone).await;
    assert_eq!(annotation_of(&node, CURRENT_CONFIG), good);
    assert_eq!(host.read(PROXY_SETTINGS), good_settings);
    host.wait_until_succeeds(NO_UNDO_TIMER).await;
    assert_eq!(host.unit_property("reloader", "ActiveState"), "active");
    host.sh("systemctl stop reloader");

    // Not even a restarted daemon tries that update again, so the proxy is left running.
    let proxy_run = host.unit_property("api-proxy", "InvocationID");
    host.sh("systemctl restart daemon");
    let daemon_has_started = "journalctl \
        _SYSTEMD_INVOCATION_ID=$(systemctl show --value -p InvocationID daemon) | grep started";
    host.wait_until_succeeds(daemon_has_started).await;
    cluster.let_controller_catch_up().await;
    cluster.oc("delete mc 60-bad").await;
    cluster.wait_until_done(NODE, &good).await;
    assert_eq!(host.unit_property("api-proxy", "InvocationID"), proxy_run);
    assert_eq!(host.boots(), 1);

    // After a reboot, D-Bus does not start. Undoing that takes a second reboot.
    let bus = ["dbus.service", "dbus.socket"];
    assert_masking_is_undone(cluster, &bus, "no systemd answers", &good).await;
    assert_eq!(host.boots(), 3);

    // After a reboot, the daemon does not start either, and systemd is reloaded every second.
    host.sh("systemctl enable reloader");
    let bus_and_daemon = ["dbus.service", "dbus.socket", "daemon.service"];
    assert_masking_is_undone(cluster, &bus_and_daemon, "the daemon did not reach", &good).await;
    assert_eq!(host.boots(), 5);
    assert_eq!(host.unit_property("reloader", "ActiveState"), "active");
    host.sh(NO_UNDO_TIMER);
}

/// Applies a config that masks these units, and waits until the host has undone it for this cause.
/// The node must stay cordoned until that config is deleted and it is back at `good`.
async fn assert_masking_is_undone(cluster: &Cluster, units: &[&str], cause: &str, good: &str) {
    let mut masked = Vec::new();
    for name in units {
        masked.push(json!({"name": name, "mask": true}));
    }
    let masking = worker_config("60-bad", json!({"systemd": {"units": masked}}));
    cluster.apply(masking).await;

    let undone = format!("was undone: {cause}");
    let node = cluster.wait_until_degraded(NODE, &undone).await;
    assert!(is_cordoned(&node));

    cluster.oc("delete mc 60-bad").await;
    let node = cluster.wait_until_done(NODE, good).await;
    assert!(!is_cordoned(&node));
}

/// A file of a NodeConfig costs no action unless it names one, and can still cut the host off.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_block_that_cuts_the_host_off_undoes_itself() {
    let setup = SystemdCluster::start("--undo-after=20s").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    // The proxy looks the API server's name up for each connection.
    let port = cluster.sandbox.plane.address().port();
    host.sh(&format!(
        "echo {} api.test >> /etc/hosts && echo SERVER=api.test:{port} > {PROXY_SETTINGS} \
         && systemctl restart api-proxy",
        host.gateway
    ));
    let hosts = host.read("/etc/hosts");

    let no_files = json!({"path": "/etc/nsswitch.conf", "block": "hosts: myhostname\n"});
    let files = json!([no_files, {"path": "/etc/hosts", "block": "127.0.0.2 other.test\n"}]);
    cluster
        .apply(node_config("names", json!({"files": files})))
        .await;

    cluster
        .wait_until_degraded(NODE, "did not reach the API server")
        .await;
    assert_eq!(host.read("/etc/hosts"), hosts);
}
