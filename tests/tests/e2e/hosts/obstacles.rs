//! Things on a real host that stand in the way of an update, or of what it is meant to achieve.

use mco_crds::names::annotation::REASON;
use serde_json::json;

use super::container::{HostFile, NODE};
use super::restart;
use super::service::{HostSort, SystemdCluster};
use crate::support::*;

const LOG_IN_AS_CORE: &str = "ssh -o BatchMode=yes -o StrictHostKeyChecking=no core@127.0.0.1";

/// This is `chattr +i`, which the host lacks. The numbers are `FS_IOC_SETFLAGS` and the flag.
const MAKE_IMMUTABLE: &str =
    r#"perl -e 'open(F, shift) && ioctl(F, 0x40086602, $flag = pack("l", 0x10)) or die $!'"#;

/// While a program blocks shutdowns, the update waits and names it, and leaves the host as it is.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_reboot_waits_for_a_program_that_blocks_shutdowns() {
    let setup = SystemdCluster::start("").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    host.sh(
        "systemd-run --unit=flash systemd-inhibit --what=shutdown --who=flasher \
         --why='Writing firmware' sleep infinity",
    );
    host.wait_until_succeeds("systemd-inhibit --list | grep flasher")
        .await;

    let target = cluster.retarget_workers(motd("worker", "new")).await;
    let node = cluster
        .wait_for_node_state(NODE, "Working", "the reboot waits")
        .await;
    let names_it = ["\"flasher\"", "\"Writing firmware\""];
    assert_contains_all(annotation_of(&node, REASON), &names_it);
    cluster.wait_for_event("RebootInhibited", "flasher").await;
    assert_contains(&cluster.mco("status worker").await, "flasher");
    assert_ne!(host.read("/etc/motd"), "new");
    assert_eq!(host.boots(), 1);

    host.sh("systemctl stop flash");
    cluster.wait_until_done(NODE, &target).await;
    assert_eq!(host.boots(), 2);
}

/// A write that the kernel would refuse, or that a reboot would lose, costs no drain.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_write_that_cannot_work_is_refused_before_the_drain() {
    let mut sort = HostSort::plain();
    sort.docker_flags = vec!["--cap-add=LINUX_IMMUTABLE".into()];
    let setup = SystemdCluster::start_with(sort, "").await;
    let cluster = &setup.cluster;
    let on_other_disk = json!({"path": "/etc/a", "target": "/run/mounted", "hard": true});
    setup.host.sh("touch /run/mounted");

    // Docker mounts a file on /etc/hosts.
    let cases = [
        (json!({"files": [file("/etc/hosts", "a")]}), "is mounted on"),
        (json!({"files": [file("/run/a", "a")]}), "would lose it"),
        (json!({"links": [on_other_disk]}), "another file system"),
    ];
    for (storage, cause) in cases {
        let config = worker_config("50-refused", json!({"storage": storage}));
        cluster.apply(config).await;
        let node = cluster.wait_until_degraded(NODE, cause).await;
        assert!(!is_cordoned(&node), "{cause}");
    }

    // The protected directory is in memory, so that nothing keeps Docker from removing the host.
    let rule = json!({"path": "/run/locked", "actions": [{"type": "Drain"}]});
    cluster
        .set_disruption_policy(json!({"files": [rule]}))
        .await;
    setup.host.sh(&format!(
        "mkdir -p /run/locked/inner && {MAKE_IMMUTABLE} /run/locked"
    ));
    let inside = file_config("50-refused", "worker", file("/run/locked/a", "a"));
    cluster.apply(inside).await;
    let node = cluster.wait_until_degraded(NODE, "chattr protects").await;
    assert!(!is_cordoned(&node));

    // A directory in there can still get another mode.
    let inner = json!({"path": "/run/locked/inner", "mode": 0o700});
    let config = worker_config("50-refused", json!({"storage": {"directories": [inner]}}));
    setup.update_host(config).await;
}

/// The real sshd lets in both the installer's key and the config's, although root had taken
/// `~/.ssh`. The real systemd no longer reads a vendor's drop-in that the config empties.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn keys_and_an_empty_dropin_take_effect_in_spite_of_the_hosts_own_files() {
    let mut sort = HostSort::plain();
    sort.files = vec![
        HostFile::new(
            "/etc/ssh/sshd_config.d/keys.conf",
            "AuthorizedKeysFile .ssh/authorized_keys.d/ignition\n",
        ),
        HostFile::new(
            "/usr/lib/systemd/system/ssh.service.d/vendor.conf",
            "[Service]\nEnvironment=FROM=vendor\n",
        ),
    ];
    let setup = SystemdCluster::start_with(sort, "").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    host.sh("useradd --create-home core && cd /home/core \
         && ssh-keygen -q -N '' -t ed25519 -f /root/installer \
         && ssh-keygen -q -N '' -t ed25519 -f /root/ours \
         && install -D /root/installer.pub .ssh/authorized_keys.d/ignition && chmod 700 .ssh");
    assert_contains(&host.unit_property("ssh", "Environment"), "FROM=vendor");

    let rule = json!({"name": "ssh.service", "actions": [restart("ssh.service")]});
    cluster
        .set_disruption_policy(json!({"units": [rule]}))
        .await;
    let core = json!({"name": "core", "sshAuthorizedKeys": [host.read("/root/ours.pub")]});
    let ssh = json!({"name": "ssh.service", "dropins": [{"name": "vendor.conf", "contents": ""}]});
    let sections = json!({"passwd": {"users": [core]}, "systemd": {"units": [ssh]}});
    setup.update_host(worker_config("50-ssh", sections)).await;

    for key in ["ours", "installer"] {
        let user = host.sh(&format!("{LOG_IN_AS_CORE} -i /root/{key} whoami"));
        assert_eq!(user, "core");
    }
    assert_eq!(host.unit_property("ssh", "Environment"), "");
    cluster
        .wait_for_event("ConfigWarning", "already holds keys")
        .await;
}
