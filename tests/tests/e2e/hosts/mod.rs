//! The real daemon under a real systemd, where it restarts services and reboots.
//!
//! Each host is a Docker container, so these tests need root, Docker and debootstrap. Those
//! in [`kubelet`] run the daemon in a pod, and the others run it as a systemd service.

mod checks;
mod container;
mod earlier_release;
mod grubby;
mod kubelet;
mod maintenance;
mod node_configs;
mod obstacles;
mod ostree;
mod packages;
mod prepared_image;
mod service;
mod undo_timer;

use mco_crds::names::FORCE_FILE;
use mco_crds::names::annotation::{CURRENT_CONFIG, LAST_APPLIED_DRAIN};
use serde_json::{Value, json};

use self::container::{Container, NODE};
use self::service::SystemdCluster;
use crate::support::*;

/// Succeeds if nothing is left of the timer that would undo an update which cut the host off.
/// It fails unless systemd answers, because early in a boot the host has no timers in any case.
const NO_UNDO_TIMER: &str = "timers=$(systemctl list-timers --all) \
                             && ! echo \"$timers\" | grep undo \
                             && ! ls /etc/systemd/system | grep undo";

/// The action of a disruption policy that restarts this unit.
fn restart(unit: &str) -> Value {
    json!({"type": "Restart", "restart": {"serviceName": unit}})
}

/// The MachineConfig `50-app`, with a unit `app.service` that runs this script as `/etc/app.sh`.
fn app(script: &str) -> Value {
    let contents = "[Service]\n\
                    ExecStart=/bin/sh /etc/app.sh\n\
                    ExecReload=/bin/touch /run/reloaded\n\
                    [Install]\n\
                    WantedBy=multi-user.target\n\
                    Alias=other.service\n";
    let sections = json!({
        "storage": {"files": [file("/etc/app.sh", script)]},
        "systemd": {"units": [{"name": "app.service", "enabled": true, "contents": contents}]},
    });
    worker_config("50-app", sections)
}

/// Under a disruption policy, services are started, restarted, reloaded and stopped with no
/// reboot. An update after which a service dies is undone.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn services_follow_the_policy_and_a_config_that_kills_one_is_undone() {
    let setup = SystemdCluster::start("").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let empty = cluster.target("worker").await;
    let reload_app = json!({"type": "Reload", "reload": {"serviceName": "app.service"}});
    let policy = json!({
        "files": [
            {"path": "/etc/app.sh", "actions": [{"type": "Drain"}, restart("app.service")]},
            {"path": "/etc/app.d", "actions": [reload_app]},
            {"path": "/etc/typo", "actions": [restart("typo.service")]},
        ],
        "units": [{"name": "app.service", "actions": [restart("app.service")]}],
    });
    cluster.set_disruption_policy(policy).await;

    // A new unit is started, and is enabled with the very links that systemd itself would make.
    setup.update_host(app("exec sleep 1000")).await;
    assert_eq!(host.unit_property("app", "ActiveState"), "active");
    assert_eq!(host.unit_property("app", "UnitFileState"), "enabled");
    let list_links = "find /etc/systemd/system -type l -printf '%p %l\n' | sort";
    let our_links = host.sh(list_links);
    let systemds_links = host.sh(&format!("systemctl --quiet reenable app && {list_links}"));
    assert_eq!(our_links, systemds_links);

    // A change to its script restarts the service.
    let first_run = host.unit_property("app", "InvocationID");
    let good = setup.update_host(app("exec sleep 2000")).await;
    let second_run = host.unit_property("app", "InvocationID");
    assert_ne!(first_run, second_run);

    // A file below /etc/app.d only reloads it, and a rule that names a missing unit is refused.
    let reloading = file_config("60-more", "worker", file("/etc/app.d/a", ""));
    setup.update_host(reloading).await;
    host.sh("test -e /run/reloaded");
    let with_typo = file_config("60-more", "worker", file("/etc/typo", ""));
    cluster.apply(with_typo).await;
    let no_such_unit = "typo.service, which this host lacks";
    cluster.wait_until_degraded(NODE, no_such_unit).await;
    cluster.oc("delete mc 60-more").await;
    cluster.wait_until_done(NODE, &good).await;
    assert_eq!(host.unit_property("app", "InvocationID"), second_run);

    // A script that exits at once is replaced with the old one, and the service runs again.
    cluster.apply(app("exit 1")).await;
    let undone = "was undone: app.service died after its restart";
    let node = cluster.wait_until_degraded(NODE, undone).await;
    assert!(is_cordoned(&node));
    assert_eq!(annotation_of(&node, CURRENT_CONFIG), good);
    assert_eq!(host.read("/etc/app.sh"), "exec sleep 2000");
    assert_eq!(host.unit_property("app", "ActiveState"), "active");

    // Deleting the config stops the service and removes it.
    cluster.oc("delete mc 50-app").await;
    let node = cluster.wait_until_done(NODE, &empty).await;
    assert!(!is_cordoned(&node));
    assert_eq!(host.unit_property("app", "ActiveState"), "inactive");
    assert_eq!(host.unit_property("app", "LoadState"), "not-found");
    host.sh(NO_UNDO_TIMER);
    assert_eq!(host.boots(), 1);
}

/// With no disruption policy, an update reboots the host. The daemon checks the host afterwards,
/// tries once more if the boot lost the change, and then gives up and undoes the update.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_reboot_is_checked_and_what_it_lost_is_made_again() {
    let setup = SystemdCluster::start("").await;
    let SystemdCluster { cluster, host, .. } = &setup;

    // An ordinary update costs one reboot.
    let first = cluster.retarget_workers(app("exec sleep 1000")).await;
    let node = cluster.wait_until_done(NODE, &first).await;
    assert!(!is_cordoned(&node));
    let last_request = annotation_of(&node, LAST_APPLIED_DRAIN);
    assert_eq!(last_request, format!("uncordon-{first}"));
    assert_eq!(host.boots(), 2);
    assert_eq!(host.unit_property("app", "ActiveState"), "active");
    host.sh(NO_UNDO_TIMER);

    // The next boot, and only that one, comes up with the old file. That update costs two reboots.
    host.sh(
        "printf 'f+ /etc/app.sh - - - - exec sleep 1000\nr /etc/tmpfiles.d/lose.conf' \
         > /etc/tmpfiles.d/lose.conf",
    );
    let second = setup.update_host(app("exec sleep 2000")).await;
    assert_eq!(host.boots(), 4);
    assert_eq!(host.read("/etc/app.sh"), "exec sleep 2000");

    // After drift, upstream's force file has the daemon write the config again and reboot.
    host.sh("echo edited > /etc/app.sh");
    cluster.wait_until_degraded(NODE, "/etc/app.sh").await;
    host.sh(&format!("touch {FORCE_FILE}"));
    cluster.wait_until_done(NODE, &second).await;
    assert_eq!(host.boots(), 5);
    assert_eq!(host.read("/etc/app.sh"), "exec sleep 2000");

    // A container has no boot loader, so these arguments never reach the kernel. The daemon
    // reboots twice to set them, and once to take them away.
    install_fake_update_grub(host);
    let spec = json!({"kernelArguments": ["b=1", "a", "b=1"]});
    let arguments = machine_config("60-arguments", "worker", spec);
    cluster.apply(arguments).await;
    let gave_up =
        "after two reboots the host still does not have it: missing expected kernel arguments";
    cluster.wait_until_degraded(NODE, gave_up).await;
    cluster.oc("delete mc 60-arguments").await;
    cluster.wait_until_done(NODE, &second).await;
    assert_eq!(host.boots(), 8);
    assert_eq!(host.read("/var/log/grub"), "[ b=1 a b=1]\n[ b=1 a b=1]\n[]");
}

/// Installs an `update-grub` that only logs the kernel arguments, to `/var/log/grub`.
fn install_fake_update_grub(host: &Container) {
    let script = include_str!("../../../fixtures/hosts/update-grub.sh");
    let path = "/usr/sbin/update-grub";
    host.sh(&format!(
        "cat > {path} <<'END' && chmod +x {path}\n{script}END"
    ));
}
