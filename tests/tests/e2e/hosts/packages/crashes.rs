//! Installs that have to wait, or that are interrupted.

use super::{Manager, config};
use crate::hosts::NO_UNDO_TIMER;
use crate::hosts::container::{Container, NODE};
use crate::hosts::service::SystemdCluster;

/// The script waits for as long as a file is there that no boot keeps, and then leaves a mark.
const WAITING_SCRIPT: &str = "script=touch /run/waiting; while [ -e /run/hold ]; do sleep 0.2; done; \
                              rm /run/waiting; cat /usr/share/tool/version > /var/log/finished";

/// Has the host begin the install of a version, and returns the target while its script is running.
async fn begin_install(setup: &SystemdCluster, version: &str) -> String {
    let SystemdCluster { cluster, host, .. } = setup;
    host.publish("main", &format!("tool {version}"), &[WAITING_SCRIPT]);
    host.sh("touch /run/hold");
    let target = cluster
        .retarget_workers(config(&format!("tool={version}")))
        .await;
    host.wait_until_succeeds("test -e /run/waiting").await;
    target
}

#[track_caller]
fn assert_is_installed(host: &Container, version: &str) {
    assert_eq!(host.version_of("tool"), version);
    assert_eq!(host.read("/var/log/finished"), version);
    assert_eq!(host.held_packages(), "tool");
}

with_apt_and_dnf!(an_install_waits_for_the_lock_and_survives_kills_and_a_power_cut);
async fn an_install_waits_for_the_lock_and_survives_kills_and_a_power_cut(manager: Manager) {
    let setup = SystemdCluster::start_with(manager.host(), "").await;
    let SystemdCluster { cluster, host, .. } = &setup;

    // Somebody's own install holds the lock.
    host.publish("main", "tool 1-1", &[WAITING_SCRIPT]);
    host.publish("main", "other 1-1", &[]);
    host.sh("touch /run/hold && systemd-run repository install tool 1-1");
    host.wait_until_succeeds("test -e /run/waiting").await;
    let target = cluster.retarget_workers(config("other")).await;
    host.wait_until_succeeds("journalctl -u daemon | grep 'waiting for another program'")
        .await;
    host.sh("rm /run/hold");
    cluster.wait_until_done(NODE, &target).await;

    // The install outlives the daemon, and the next daemon waits for it.
    let target = begin_install(&setup, "2-1").await;
    host.sh("systemctl kill --signal=KILL daemon && rm /run/hold");
    cluster.wait_until_done(NODE, &target).await;
    assert_is_installed(host, "2-1");

    // An orderly stop of the daemon and its children is no failure either.
    let target = begin_install(&setup, "2-2").await;
    host.sh("systemctl kill --signal=TERM daemon && rm /run/hold");
    cluster.wait_until_done(NODE, &target).await;
    assert_is_installed(host, "2-2");

    let target = begin_install(&setup, "3-1").await;
    host.cut_power();
    cluster.wait_until_done(NODE, &target).await;
    assert_is_installed(host, "3-1");

    // If the package manager itself is killed, the install has failed.
    begin_install(&setup, "4-1").await;
    host.sh("systemctl kill --signal=KILL 'machine-config-daemon-packages-*' && rm /run/hold");
    cluster.wait_until_degraded(NODE, "was undone").await;
    assert_is_installed(host, "3-1");
}

with_apt_and_dnf!(the_undo_timer_lets_an_install_finish);
async fn the_undo_timer_lets_an_install_finish(manager: Manager) {
    let setup = SystemdCluster::start_with(manager.host(), "--undo-after=15s").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let has_fired = "systemctl is-active machine-config-daemon-undo.service";

    // The timer fires during a long install, which succeeds all the same.
    let target = begin_install(&setup, "1-1").await;
    host.wait_until_succeeds(has_fired).await;
    host.sh("rm /run/hold");
    cluster.wait_until_done(NODE, &target).await;
    assert_is_installed(host, "1-1");

    // Without a daemon, the timer waits for the end of the install, and then undoes it.
    begin_install(&setup, "2-1").await;
    host.sh("systemctl stop --no-block daemon && systemctl kill --signal=KILL daemon");
    host.wait_until_succeeds("journalctl | grep 'the undo has to wait'")
        .await;
    host.sh("rm /run/hold");
    host.wait_until_succeeds("grep 2-1 /var/log/finished").await;
    host.sh("systemctl restart machine-config-daemon-undo.service");
    host.wait_until_succeeds(NO_UNDO_TIMER).await;
    assert_is_installed(host, "1-1");
}
