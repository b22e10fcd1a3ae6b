//! Kernel arguments on a host whose grubby is a stand-in.

use serde_json::{Value, json};

use super::NO_UNDO_TIMER;
use super::container::{HostFile, NODE};
use super::service::{HostSort, SystemdCluster};
use crate::support::*;

const GRUBBY: &str = include_str!("../../../fixtures/hosts/grubby.sh");
const GRUB_DEFAULTS: &str = "/etc/default/grub";
const HOSTS_OWN_DEFAULTS: &str = "GRUB_TIMEOUT=1";

fn with_argument(argument: &str) -> Value {
    let spec = json!({"kernelArguments": [argument]});
    machine_config("50-arguments", "worker", spec)
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn the_root_device_is_refused_and_the_file_that_grubby_rewrites_is_restored() {
    let mut sort = HostSort::plain();
    sort.files = vec![
        HostFile::program("/usr/sbin/grubby", GRUBBY),
        HostFile::new(GRUB_DEFAULTS, format!("{HOSTS_OWN_DEFAULTS}\n")),
    ];
    let setup = SystemdCluster::start_with(sort, "").await;
    let SystemdCluster { cluster, host, .. } = &setup;

    cluster.apply(with_argument("root=/dev/sdb1")).await;
    let node = cluster
        .wait_for_node_state(NODE, "Unreconcilable", "could never take back")
        .await;
    assert!(!is_cordoned(&node));

    // The reboot waits even for a program that begins to block shutdowns after the writes.
    host.sh("touch /run/block-shutdowns");
    cluster.apply(with_argument("nosmt")).await;
    cluster
        .wait_for_node_state(NODE, "Working", "the reboot waits")
        .await;
    assert_contains(&host.read(GRUB_DEFAULTS), "--args=nosmt");
    let copy = host.read(&format!("{GRUB_DEFAULTS}.before-machine-config"));
    assert_eq!(copy, HOSTS_OWN_DEFAULTS);
    assert_eq!(host.boots(), 1);
    host.sh("systemctl stop blocker");

    // The argument never reaches the kernel, so the update is undone.
    cluster.wait_until_degraded(NODE, "after two reboots").await;
    host.wait_until_succeeds(NO_UNDO_TIMER).await;
    assert_eq!(host.read(GRUB_DEFAULTS), HOSTS_OWN_DEFAULTS);
}
