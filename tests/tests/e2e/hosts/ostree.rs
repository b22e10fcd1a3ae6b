//! Updates of the OS on real OSTree deployments.
//!
//! rpm-ostree and bootc are stand-ins, which call `ostree` for all that changes the host.

use serde_json::{Value, json};

use super::NO_UNDO_TIMER;
use super::container::{Container, HostFile, NODE};
use super::service::{HostSort, PROXY_SETTINGS, SystemdCluster};
use crate::support::*;

const BOOT_SCRIPT: &str = include_str!("../../../fixtures/hosts/ostree/boot.sh");
const SHARED_FUNCTIONS: &str = include_str!("../../../fixtures/hosts/ostree/stand-ins.sh");
const RPM_OSTREE: &str = include_str!("../../../fixtures/hosts/ostree/rpm-ostree.sh");
const BOOTC: &str = include_str!("../../../fixtures/hosts/ostree/bootc.sh");

const DAEMONS_PROXY: &str = "http://proxy.invalid:3128";

#[derive(Clone, Copy)]
enum Tool {
    RpmOstree,
    Bootc,
}

async fn start(tools: &[Tool], daemon_flags: &str) -> SystemdCluster {
    let proxy = format!("[Service]\nEnvironment=HTTPS_PROXY={DAEMONS_PROXY} NO_PROXY=127.0.0.1\n");
    let mut files = vec![
        HostFile::new("/usr/local/lib/stand-ins.sh", SHARED_FUNCTIONS),
        HostFile::new("/usr/lib/systemd/system/daemon.service.d/proxy.conf", proxy),
    ];
    for tool in tools {
        match tool {
            Tool::Bootc => files.push(HostFile::program("/usr/bin/bootc", BOOTC)),
            Tool::RpmOstree => files.extend([
                HostFile::program("/usr/bin/rpm-ostree", RPM_OSTREE),
                // The real service lingers, and so keeps its old settings. systemd would forget
                // this one between two commands if no other unit named it.
                HostFile::new(
                    "/usr/lib/systemd/system/daemon.service.d/rpm-ostree.conf",
                    "[Unit]\nBefore=rpm-ostreed.service\n",
                ),
                HostFile::new(
                    "/usr/lib/systemd/system/rpm-ostreed.service",
                    "[Unit]\nStartLimitIntervalSec=0\n\
                     [Service]\nType=oneshot\nExecStart=rpm-ostree start-daemon\n",
                ),
            ]),
        }
    }

    let sort = HostSort {
        boot_script: BOOT_SCRIPT,
        // Docker's default filter forbids the call that switches to the deployment's root.
        docker_flags: vec!["--security-opt=seccomp=unconfined".into()],
        files,
    };
    SystemdCluster::start_with(sort, daemon_flags).await
}

/// Puts an image in the host's stand-in for a registry. The image adds one file to the first one.
fn publish(host: &Container, image: &str, path: &str, text: &str) {
    let file = format!("/var/registry/{image}{path}");
    host.sh(&format!(
        "mkdir -p $(dirname {file}) && echo {text} > {file}"
    ));
}

/// The images of the host's deployments, the next to boot first. A star marks the booted one.
fn deployments(host: &Container) -> String {
    let filter = r#"map(if .booted then "*" + .image else .image end) | join(" ")"#;
    host.sh(&format!(
        ". /usr/local/lib/stand-ins.sh && query '{filter}'"
    ))
}

fn os_config(image: &str) -> Value {
    machine_config("50-os", "worker", json!({"osImageURL": image}))
}

/// A config that adds a file and a password, and masks these units.
fn cutting_off(masked_units: &[&str]) -> Value {
    let mut units = Vec::new();
    for name in masked_units {
        units.push(json!({"name": name, "mask": true}));
    }
    let sections = json!({
        "storage": {"files": [file("/etc/added/file", "new")]},
        "passwd": {"users": [{"name": "core", "passwordHash": "$6$new"}]},
        "systemd": {"units": units},
    });
    worker_config("60-bad", sections)
}

/// Waits for the undo of a config from [`cutting_off`], and checks that the host has none of it.
async fn assert_undone_whole(setup: &SystemdCluster, boots: usize) {
    let SystemdCluster { cluster, host, .. } = setup;
    // One wait for each boot keeps every wait within its time.
    for boot in 2..=boots {
        let has_booted = format!("test $(wc -l < /var/log/boots) -ge {boot}");
        host.wait_until_succeeds(&has_booted).await;
    }
    cluster.wait_until_degraded(NODE, "was undone").await;
    host.wait_until_succeeds(NO_UNDO_TIMER).await;

    host.sh("! grep 'partly back' /var/lib/machine-config-daemon/state.json");
    host.sh("grep 'was undone' /var/lib/machine-config-daemon/state.json");
    host.sh("! test -e /etc/added && grep -q '^core:!:' /etc/shadow");
    assert_eq!(host.boots(), boots);
}

/// The old deployment's `/etc` has all that the update wrote, so the undo must clean that too.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn an_update_that_cuts_the_host_off_leaves_neither_its_file_nor_its_password() {
    let setup = start(&[Tool::Bootc], "--undo-after=15s").await;
    publish(&setup.host, "second", "/usr/etc/vendor.conf", "second");

    let mut config = cutting_off(&["daemon.service"]);
    config["spec"]["osImageURL"] = json!("second");
    setup.cluster.apply(config).await;

    // The host boots the new deployment, the old one, and the old one with its files restored.
    assert_undone_whole(&setup, 4).await;
    assert_eq!(deployments(&setup.host), "*first second");
}

/// In the old deployment the bad file is neither as it was nor exactly as the update wrote it.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_bad_file_is_taken_back_although_each_boot_changes_its_mode() {
    let setup = start(&[Tool::RpmOstree], "--undo-after=15s").await;
    let host = &setup.host;
    let good_settings = host.read(PROXY_SETTINGS);
    host.sh(&format!(
        "echo 'z {PROXY_SETTINGS} 0600' > /etc/tmpfiles.d/mode.conf"
    ));

    let wrong_address = file(PROXY_SETTINGS, "SERVER=127.0.0.1:1");
    let mut config = file_config("60-bad", "worker", wrong_address);
    config["spec"]["kernelArguments"] = json!(["nosmt"]);
    setup.cluster.apply(config).await;

    // The file differs again after it is restored, which costs one more reboot.
    assert_undone_whole(&setup, 5).await;
    assert_eq!(host.read(PROXY_SETTINGS), good_settings);
}

/// A new node may get its image in the same config as all that it needs to pull it.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_download_is_put_off_if_the_update_brings_its_settings() {
    let setup = start(&[Tool::RpmOstree], "").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    publish(host, "private", "/usr/etc/vendor.conf", "private");

    // The login exists only once rpm-ostree's service has started with the new drop-in.
    let log_in = "[Service]\nExecStartPre=sh -c 'echo secret > /etc/ostree/auth.json'\n";
    let dropin = json!({"name": "login.conf", "contents": log_in});
    let unit = json!({"name": "rpm-ostreed.service", "dropins": [dropin]});
    let mut config = worker_config("50-os", json!({"systemd": {"units": [unit]}}));
    config["spec"]["osImageURL"] = json!("private");
    setup.update_host(config).await;

    cluster
        .wait_for_event("ConfigWarning", "tried again after the drain")
        .await;
    assert_eq!(deployments(host), "*private first");
    assert_eq!(host.boots(), 2);
}

/// The daemon has no proxy of its own, and the host gets one in the same config as its image.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn an_image_is_pulled_through_the_proxy_that_its_config_brings() {
    let setup = start(&[Tool::Bootc], "").await;
    let host = &setup.host;
    host.sh("rm /usr/lib/systemd/system/daemon.service.d/proxy.conf");
    host.sh("systemctl daemon-reload && systemctl restart daemon");
    publish(host, "proxied", "/usr/etc/vendor.conf", "proxied");

    let settings = "[Manager]\nDefaultEnvironment=HTTPS_PROXY=http://host.invalid:3128\n";
    let proxy = file("/etc/systemd/system.conf.d/proxy.conf", settings);
    let mut config = file_config("50-os", "worker", proxy);
    config["spec"]["osImageURL"] = json!("proxied");
    setup.update_host(config).await;

    assert_eq!(deployments(host), "*proxied first");
    assert_eq!(host.boots(), 2);
}

/// The undo needs rpm-ostree's service too, so it must first give that its old settings back.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn an_update_that_keeps_the_service_from_starting_is_undone_without_a_reboot() {
    let setup = start(&[Tool::RpmOstree], "").await;
    let cluster = &setup.cluster;

    let dropin = json!({"name": "bad.conf", "contents": "[Service]\nExecStartPre=false\n"});
    let mut config = cutting_off(&[]);
    config["spec"]["config"]["systemd"]["units"] =
        json!([{"name": "rpm-ostreed.service", "dropins": [dropin]}]);
    config["spec"]["kernelArguments"] = json!(["nosmt"]);
    cluster.apply(config).await;
    assert_undone_whole(&setup, 1).await;

    // The failure is still on record, which does not silence the warnings about the next config.
    let missing_unit = json!({"name": "missing.service", "enabled": true});
    let next = worker_config("60-bad", json!({"systemd": {"units": [missing_unit]}}));
    setup.update_host(next).await;
    cluster
        .wait_for_event("ConfigWarning", "missing.service")
        .await;
}

/// rpm-ostree cannot roll back without D-Bus, so the undo first reboots with the files restored.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn an_update_that_breaks_rpm_ostree_is_rolled_back_all_the_same() {
    let setup = start(&[Tool::RpmOstree], "").await;

    let mut config = cutting_off(&["dbus.service", "dbus.socket"]);
    config["spec"]["kernelArguments"] = json!(["nosmt"]);
    setup.cluster.apply(config).await;

    assert_undone_whole(&setup, 5).await;
    assert!(!setup.host.read("/proc/cmdline").contains("nosmt"));
}

/// An image is pulled before the drain, with the kubelet's login and the daemon's proxy.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn whatever_keeps_an_image_from_the_host_shows_before_the_drain() {
    let setup = start(&[Tool::RpmOstree], "").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    publish(host, "private", "/usr/etc/vendor.conf", "private");

    host.sh("systemd-run --unit=zincati sleep infinity && touch /run/update-driver");
    let target = cluster.retarget_workers(os_config("private")).await;
    let node = cluster.wait_until_degraded(NODE, "zincati.service").await;
    assert!(!is_cordoned(&node));

    host.sh("systemctl stop zincati");
    let node = cluster.wait_until_degraded(NODE, "unauthorized").await;
    assert!(!is_cordoned(&node));

    // The daemon is killed during the transaction, which goes on. Its successor waits for that.
    host.sh("touch /run/slow-transaction");
    host.sh("mkdir -p /var/lib/kubelet && echo secret > /var/lib/kubelet/config.json");
    host.wait_until_succeeds("grep -v download-only /run/transaction | grep rebase")
        .await;
    host.sh("systemctl kill --signal=KILL daemon");
    host.wait_until_succeeds("test $(journalctl -u daemon | grep -c 'INFO.* started') = 2")
        .await;
    host.sh("rm /run/slow-transaction");

    cluster.wait_until_done(NODE, &target).await;
    assert_eq!(
        host.sh("journalctl -u daemon | grep -c undone || true"),
        "0"
    );
    assert_eq!(deployments(host), "*private first");
    assert_eq!(host.read("/etc/vendor.conf"), "private");
    let pulls = host.sh("sort -u /var/log/pulls");
    assert_eq!(pulls, format!("private {DAEMONS_PROXY}"));
    assert_eq!(host.boots(), 2);
}

/// Neither sort of second attempt costs the deployment that an undo would return to.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn what_a_reboot_lost_is_made_again_without_losing_the_way_back() {
    let setup = start(&[Tool::RpmOstree], "").await;
    let SystemdCluster { cluster, host, .. } = &setup;

    // As in a hard reset, the next shutdown does not complete the staged deployment.
    let skip = "/run/systemd/system/ostree-finalize-staged.service.d/skip.conf";
    host.sh(&format!(
        "mkdir -p $(dirname {skip}) && printf '[Service]\\nExecStop=\\nExecStop=true\\n' > {skip}"
    ));
    let arguments = json!({"kernelArguments": ["nosmt"]});
    let config = machine_config("40-arguments", "worker", arguments);
    setup.update_host(config).await;
    assert_contains(&host.read("/proc/cmdline"), "nosmt");
    assert_eq!(host.boots(), 3);

    // OSTree takes a file that has the old image's text for unchanged, and gives it the new image's.
    publish(host, "second", "/usr/etc/vendor.conf", "second");
    let as_in_first_image = file("/etc/vendor.conf", "from the first image\n");
    let mut config = file_config("50-os", "worker", as_in_first_image);
    config["spec"]["osImageURL"] = json!("second");
    setup.update_host(config).await;
    assert_eq!(host.read("/etc/vendor.conf"), "from the first image");
    assert_eq!(deployments(host), "*second first");
    assert_eq!(host.boots(), 5);

    // This deployment is not what the config asks for, and staging another would not help.
    host.sh("sed -i 's/--append=\\*)/--append=lost) ;; &/' /usr/bin/rpm-ostree");
    let user = json!({"name": "core", "passwordHash": "$6$new"});
    let mut config = worker_config("60-arguments", json!({"passwd": {"users": [user]}}));
    config["spec"]["kernelArguments"] = json!(["lost"]);
    cluster.apply(config).await;
    cluster
        .wait_until_degraded(NODE, "booted another deployment")
        .await;
    host.wait_until_succeeds(NO_UNDO_TIMER).await;
    // The password is all that the old deployment has left, and is worth a reboot of its own.
    assert_eq!(host.boots(), 8);
    host.sh("grep -q '^core:!:' /etc/shadow");
    host.sh("ostree admin status | grep '^\\* .*\\.0$'");
}

/// Only bootc applies the kernel arguments that an image brings, and only rpm-ostree the config's.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_host_with_both_tools_gets_its_image_through_bootc() {
    let setup = start(&[Tool::RpmOstree, Tool::Bootc], "").await;
    let SystemdCluster { cluster, host, .. } = &setup;

    // A download that fails costs no drain. It clears away what an interrupted one has left.
    host.sh("touch /run/reboot-required /run/ostree/staged-deployment-locked");
    cluster.apply(os_config("second")).await;
    let node = cluster.wait_until_degraded(NODE, "manifest unknown").await;
    assert!(!is_cordoned(&node));
    assert_eq!(deployments(host), "*first");
    host.sh("! test -e /run/reboot-required");

    publish(host, "third", "/usr/lib/bootc/kargs.d/a", "from-image");
    let mut config = os_config("third");
    config["spec"]["kernelArguments"] = json!(["from-config"]);
    setup.update_host(config).await;

    let arguments = host.read("/proc/cmdline");
    assert_contains_all(&arguments, &["quiet", "from-image", "from-config"]);
    assert_contains(
        &host.read("/var/log/pulls"),
        &format!("third {DAEMONS_PROXY}"),
    );
    assert_eq!(deployments(host), "*third first");
    assert_eq!(host.boots(), 2);
}
