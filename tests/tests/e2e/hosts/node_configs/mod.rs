//! NodeConfigs on a host that runs real systemd, containerd, chrony and sshd.

mod everyday;
mod safety;

use mco_crds::names::annotation::DESIRED_DRAIN;

use super::container::{Container, HostFile};
use super::service::{HostSort, SystemdCluster};
use crate::support::*;

pub(super) const BOOT_SERVICES: &str = include_str!("../../../../fixtures/hosts/boot-services.sh");
const CONTAINERD_CONFIG: &str = include_str!("../../../../fixtures/hosts/containerd.toml");
const MODPROBE: &str = include_str!("../../../../fixtures/hosts/modprobe.sh");

/// This sysctl belongs to the container's own network.
pub(super) const PORT_RANGE: &str = "net.ipv4.ip_local_port_range";

/// A unit that runs until it is stopped.
pub(super) const AGENT_UNIT: &str = "[Service]\nExecStart=sleep infinity\n";

async fn start() -> SystemdCluster {
    let flags = ["--cap-add=NET_ADMIN", "--volume=/var/lib/containerd"];
    let mut files = service_files();
    files.push(HostFile::new(
        "/etc/containerd/config.toml",
        CONTAINERD_CONFIG,
    ));
    let sort = HostSort {
        boot_script: BOOT_SERVICES,
        docker_flags: flags.map(String::from).into(),
        files,
    };
    let setup = SystemdCluster::start_with(sort, "").await;
    let is_up = "for unit in chrony containerd ssh; do systemctl is-active $unit || exit 1; done";
    setup.host.wait_until_succeeds(is_up).await;
    setup
}

/// The files with which a host runs chrony and sshd, and has a stand-in for modprobe.
pub(super) fn service_files() -> Vec<HostFile> {
    vec![
        HostFile::program("/usr/sbin/modprobe", MODPROBE),
        // No name is ever looked up outside the host.
        HostFile::new("/etc/nsswitch.conf", "hosts: files\n"),
        // With -x, chrony serves the time and leaves the clock alone.
        HostFile::new("/etc/default/chrony", "DAEMON_OPTS=-x\n"),
        HostFile::new(
            "/usr/lib/systemd/system/chrony.service.d/container.conf",
            "[Unit]\nConditionCapability=\nConditionVirtualization=\n",
        ),
        HostFile::new(
            "/usr/lib/systemd/system/multi-user.target.d/services.conf",
            "[Unit]\nWants=chrony.service containerd.service ssh.service\n",
        ),
    ]
}

pub(super) fn port_range(host: &Container) -> String {
    squeeze_spaces(&host.sh(&format!("sysctl -n {PORT_RANGE} | tr '\\t' ' '")))
}

/// The hash, mode and owner of each path below `/etc`. The files of accounts are left out, because a
/// user that we made stays there, locked.
pub(super) fn describe_etc(host: &Container) -> String {
    host.sh(
        "cd /etc && { find . -printf '%p %m %u %l\\n'; find . -type f -exec md5sum {} +; } \
             | grep -Ev '\\./(passwd|group|g?shadow|\\.pwd\\.lock)\\b' | sort",
    )
}

#[track_caller]
pub(super) fn assert_same_lines(before: &str, after: &str) {
    let only_in = |one: &str, other: &str| {
        let lines = one
            .lines()
            .filter(|line| !other.lines().any(|other| other == *line));
        lines.collect::<Vec<_>>().join("\n")
    };
    assert_eq!(only_in(before, after), only_in(after, before));
}

/// Whether the daemon has asked for a drain in this version of its Node.
fn asks_for_drain(node: &k8s_openapi::api::core::v1::Node) -> bool {
    annotation_of(node, DESIRED_DRAIN).starts_with("drain")
}
