//! A cluster of one simulated master and one real host, on which the daemon is a systemd service.

use mco_tests::{Sandbox, binary};

use super::container::{Container, NODE};
use crate::support::*;

/// systemd needs its own cgroup tree to be writable. The capability for mounting that is dropped before it starts,
/// so /proc/sys stays read-only; and as it may not reboot the kernel, it exits, and Docker boots it again.
const BOOT: &str = r#"set -e
umount -R /sys/fs/cgroup
if grep -q :name=systemd: /proc/self/cgroup; then
    mount -t tmpfs tmpfs /sys/fs/cgroup
    mkdir /sys/fs/cgroup/systemd
    mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd
else
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
fi
echo boot >> /var/log/boots
exec setpriv --bounding-set -sys_admin,-net_raw,-mknod /lib/systemd/systemd"#;

/// Where the host's proxy finds the API server. Many clusters have such a load balancer on each node.
pub(super) const PROXY_SETTINGS: &str = "/etc/api-proxy";

pub(super) struct Cluster {
    // Dropped in this order.
    _running: Running,
    pub(super) world: World,
    host: Container,
}

impl Cluster {
    pub(super) async fn start(daemon_flags: &str) -> Self {
        let host = Container::reserve().await;
        let world = World::on(Sandbox::empty_on(host.gateway).await.unwrap(), 1, 0).await;
        world.fleet.add_bare(NODE).await.unwrap();
        let daemon = binary("machine-config-daemon").unwrap();
        let daemon = format!(
            "--volume={}:/usr/local/bin/machine-config-daemon:ro",
            daemon.display()
        );
        host.boot(&[&daemon], BOOT, &files(&world.sandbox, daemon_flags).await);
        world.done(NODE, "none").await;
        Self {
            _running: world.run(&["--settle=0s"]).await,
            world,
            host,
        }
    }
}

impl std::ops::Deref for Cluster {
    type Target = Container;

    fn deref(&self) -> &Container {
        &self.host
    }
}

/// The daemon's root is not spelled `/`, so that it changes root to run programs, as it does in a pod.
async fn files(sandbox: &Sandbox, daemon_flags: &str) -> Vec<(&'static str, String)> {
    let (plane, read) = (&sandbox.plane, |path| {
        std::fs::read_to_string(path).unwrap()
    });
    let kubeconfig = read(sandbox.daemon_kubeconfig(NODE).await.unwrap())
        .replace(&plane.address().to_string(), "127.0.0.1:6443");
    let daemon = format!(
        "[Unit]\nWants=api-proxy.socket\nStartLimitIntervalSec=0\n[Service]\nRestart=always\nRestartSec=1\n\
         ExecStart=/usr/local/bin/machine-config-daemon start --node-name={NODE} --root=/proc/1/root \
         --kubeconfig=/etc/kubeconfig {daemon_flags}\n"
    );
    vec![
        (
            "etc/kubeconfig",
            kubeconfig.replace(plane.folder().to_str().unwrap(), "/etc"),
        ),
        ("etc/server.crt", read(plane.folder().join("server.crt"))),
        (&PROXY_SETTINGS[1..], format!("SERVER={}", plane.address())),
        (
            "usr/lib/systemd/system/api-proxy.socket",
            "[Socket]\nListenStream=127.0.0.1:6443\n".into(),
        ),
        (
            "usr/lib/systemd/system/api-proxy.service",
            format!(
                "[Service]\nEnvironmentFile={PROXY_SETTINGS}\nExecStart=/lib/systemd/systemd-socket-proxyd $SERVER\n"
            ),
        ),
        ("usr/lib/systemd/system/daemon.service", daemon),
        (
            "usr/lib/systemd/system/multi-user.target.d/daemon.conf",
            "[Unit]\nWants=daemon.service\n".into(),
        ),
    ]
}
