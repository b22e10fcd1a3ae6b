//! The daemon is upgraded in the middle of an update that the daemon of an earlier release began.
//!
//! `MCO_TEST_RELEASED_DAEMON` names that release's `machine-config-daemon`.

use mco_crds::names::annotation::{CURRENT_CONFIG, REASON, STATE};
use serde_json::json;

use super::container::{Container, HostFile, NODE};
use super::service::{HostSort, PROXY_SETTINGS, SystemdCluster};
use super::{NO_UNDO_TIMER, restart};
use crate::support::*;

const RELEASED_DAEMON: &str = "/usr/local/bin/released-daemon";
const VENDOR_DROPIN: &str = "/usr/lib/systemd/system/ssh.service.d/vendor.conf";
const OUR_DROPIN: &str = "/etc/systemd/system/ssh.service.d/vendor.conf";

async fn start() -> SystemdCluster {
    let Ok(released) = std::env::var("MCO_TEST_RELEASED_DAEMON") else {
        panic!("set MCO_TEST_RELEASED_DAEMON to the machine-config-daemon of an earlier release");
    };
    let mut sort = HostSort::plain();
    sort.docker_flags = vec![format!("--volume={released}:{RELEASED_DAEMON}:ro")];
    sort.files = vec![HostFile::new(VENDOR_DROPIN, "[Service]\nNice=1\n")];
    SystemdCluster::start_with(sort, "--undo-after=20s").await
}

/// Runs the released daemon in place of this one, until the next boot.
fn switch_to_released_daemon(host: &Container) {
    host.sh(&format!(
        "mkdir -p /run/systemd/system/daemon.service.d \
         && sed 's|^ExecStart=[^ ]*|ExecStart=\\nExecStart={RELEASED_DAEMON}|' \
            /usr/lib/systemd/system/daemon.service > /run/systemd/system/daemon.service.d/old.conf \
         && systemctl daemon-reload && systemctl restart daemon"
    ));
    assert_contains(&host.unit_property("daemon", "ExecStart"), RELEASED_DAEMON);
}

#[tokio::test]
#[ignore = "needs root, Docker, debootstrap and MCO_TEST_RELEASED_DAEMON"]
async fn an_update_that_the_released_daemon_began_is_finished_or_undone() {
    let setup = start().await;
    let SystemdCluster { cluster, host, .. } = &setup;

    // The released daemon writes and reboots, and this one confirms. That release left an empty
    // drop-in without effect, which is reported, and is neither drift nor a cause for an update.
    switch_to_released_daemon(host);
    let ssh = json!({"name": "ssh.service", "dropins": [{"name": "vendor.conf", "contents": ""}]});
    let config = worker_config("50-ssh", json!({"systemd": {"units": [ssh]}}));
    let good = setup.update_host(config).await;
    cluster.wait_for_event("ConfigWarning", OUR_DROPIN).await;
    host.sh(&format!("! test -e {OUR_DROPIN} && {NO_UNDO_TIMER}"));
    assert_eq!(host.boots(), 2);

    // After the next reboot this daemon is cut off. The released one's timer and program undo that.
    switch_to_released_daemon(host);
    let wrong_address = file(PROXY_SETTINGS, "SERVER=127.0.0.1:1");
    let cutting_off = file_config("60-bad", "worker", wrong_address);
    cluster.apply(cutting_off).await;
    cluster.wait_until_degraded(NODE, "did not reach").await;
    cluster.oc("delete mc 60-bad").await;
    cluster.wait_until_done(NODE, &good).await;
    host.sh(NO_UNDO_TIMER);
    assert_eq!(host.boots(), 4);

    // The drop-in takes effect with the first update that this daemon makes with a reboot.
    setup.update_host(motd("worker", "new")).await;
    host.sh(&format!("test -f {OUR_DROPIN}"));
    assert_eq!(host.unit_property("ssh", "Nice"), "0");
}

/// The timer keeps the program that armed it, which must be able to read what a later one stores.
#[tokio::test]
#[ignore = "needs root, Docker, debootstrap and MCO_TEST_RELEASED_DAEMON"]
async fn the_released_program_can_undo_from_the_state_that_this_daemon_wrote() {
    let setup = start().await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let rule = json!({"path": PROXY_SETTINGS, "actions": [restart("api-proxy.service")]});
    cluster
        .set_disruption_policy(json!({"files": [rule]}))
        .await;
    let good_settings = host.read(PROXY_SETTINGS);

    let wrong_address = file(PROXY_SETTINGS, "SERVER=127.0.0.1:1");
    let cutting_off = file_config("60-bad", "worker", wrong_address);
    cluster.apply(cutting_off).await;
    host.wait_until_succeeds("grep -q confirming /var/lib/machine-config-daemon/state.json")
        .await;

    assert_contains(&host.sh(&format!("{RELEASED_DAEMON} undo")), "was undone");
    assert_eq!(host.read(PROXY_SETTINGS), good_settings);
    cluster.wait_until_degraded(NODE, "was undone").await;
    host.wait_until_succeeds(NO_UNDO_TIMER).await;
}

#[tokio::test]
#[ignore = "needs root, Docker, debootstrap and MCO_TEST_RELEASED_DAEMON"]
async fn the_released_daemon_refuses_a_node_config_and_this_one_then_applies_it() {
    let setup = start().await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let before = cluster.target("worker").await;
    switch_to_released_daemon(host);

    let spec = json!({"files": [{"path": "/etc/plain", "text": "a"}], "users": [{"name": "ops"}]});
    let target = cluster.retarget_workers(node_config("base", spec)).await;
    let why = "needs-a-daemon-that-knows-NodeConfig";
    let node = cluster
        .wait_for_node(NODE, |node| annotation_of(node, REASON).contains(why))
        .await;
    assert_ne!(annotation_of(&node, STATE), "Done");
    assert_eq!(annotation_of(&node, CURRENT_CONFIG), before);
    assert!(!is_cordoned(&node));
    host.sh("! test -e /etc/plain");

    host.sh("rm -r /run/systemd/system/daemon.service.d && systemctl daemon-reload && systemctl restart daemon");
    cluster.wait_until_done(NODE, &target).await;
    host.sh("test -e /etc/plain && id ops");
    assert_eq!(host.boots(), 1);

    // Once the NodeConfig is gone, the released daemon can read the host's state again.
    cluster.oc("delete nodeconfig base").await;
    cluster.wait_until_done(NODE, &before).await;
    switch_to_released_daemon(host);
    setup.update_host(motd("worker", "new")).await;
}
