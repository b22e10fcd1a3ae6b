//! A host in a Docker container with systemd as PID 1, on a private network with its API server.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use mco_tests::{Sandbox, binary, eventually};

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

pub(super) const NODE: &str = "host";
/// Where the host's proxy finds the API server. Many clusters have such a load balancer on each node.
pub(super) const PROXY_SETTINGS: &str = "/etc/api-proxy";

fn run(program: &str, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(program).args(arguments).output().map_err(|error| format!("{program}: {error}"))?;
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).trim().to_owned());
    if output.status.success() { Ok(out) } else { Err(format!("{out}{err}")) }
}

/// Of this machine's own release, so that binaries built here run in it. The engine keeps it for the next run.
fn image() -> &'static str {
    static IMAGE: OnceLock<String> = OnceLock::new();
    IMAGE.get_or_init(|| {
        let suite = run("sh", &["-c", ". /etc/os-release && echo $VERSION_CODENAME"]).unwrap();
        let image = format!("mco-rs-test-host:{suite}");
        if run("docker", &["image", "inspect", &image]).is_err() {
            let folder = tempfile::tempdir().unwrap();
            let script = r#"debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus "$0" "$1/root" &&
                rm -r "$1"/root/var/cache/apt/archives && tar -C "$1/root" -c . | docker import - "$2""#;
            run("sh", &["-c", script, &suite, folder.path().to_str().unwrap(), &image]).unwrap();
        }
        image
    })
}

/// Removes the container and the network when its input closes, which covers our own death.
struct Janitor(Child);

impl Drop for Janitor {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

/// A cluster of one simulated master and one real host.
pub(super) struct Cluster {
    // Dropped in this order.
    _running: Running,
    pub(super) world: World,
    name: String,
    _janitor: Janitor,
}

impl Cluster {
    pub(super) async fn start(daemon_flags: &str) -> Self {
        let image = tokio::task::spawn_blocking(image).await.unwrap();
        let name = format!("mco-rs-{}-{}", std::process::id(), jiff::Timestamp::now().as_nanosecond());
        let mut janitor = Command::new("sh");
        janitor.args(["-c", r#"read -r _; docker rm --force "$0"; docker network rm "$0""#, &name]);
        std::os::unix::process::CommandExt::process_group(&mut janitor, 0);
        let janitor =
            Janitor(janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());

        run("docker", &["network", "create", "--internal", &name]).unwrap();
        let gateway =
            run("docker", &["network", "inspect", "--format={{(index .IPAM.Config 0).Gateway}}", &name]).unwrap();
        let world = World::on(Sandbox::empty_on(gateway.parse().unwrap()).await.unwrap(), 1, 0).await;
        world.fleet.add_bare(NODE).await.unwrap();

        let daemon = format!(
            "--volume={}:/usr/local/bin/machine-config-daemon:ro",
            binary("machine-config-daemon").unwrap().display()
        );
        let flags = [
            "--restart=always",
            "--cgroupns=private",
            "--cap-add=SYS_ADMIN",
            "--security-opt=apparmor=unconfined",
            "--tmpfs=/run",
            "--tmpfs=/run/lock",
            "--env=container=docker",
        ];
        run(
            "docker",
            &[&["create", "--name", &name, "--network", &name, &daemon], &flags[..], &[image, "sh", "-c", BOOT]]
                .concat(),
        )
        .unwrap();
        install(&name, &world.sandbox, daemon_flags);
        run("docker", &["start", &name]).unwrap();
        world.done(NODE, "none").await;
        Self { _running: world.run(&["--settle=0s"]).await, world, name, _janitor: janitor }
    }

    /// Runs a script on the host, and returns its output.
    pub(super) fn sh(&self, script: &str) -> Result<String, String> {
        run("docker", &["exec", &self.name, "sh", "-c", script])
    }

    pub(super) async fn until(&self, script: &str) {
        eventually(script, async || Ok(self.sh(script).ok())).await.unwrap();
    }

    pub(super) fn boots(&self) -> usize {
        self.sh("cat /var/log/boots").unwrap().lines().count()
    }

    pub(super) fn property(&self, unit: &str, name: &str) -> String {
        self.sh(&format!("systemctl show --value --property={name} {unit}")).unwrap()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- host\n{}", self.sh("journalctl --merge -n 120 --no-pager").unwrap_or_else(|error| error));
        }
    }
}

/// The daemon's root is not spelled `/`, so that it changes root to run programs, as it does in a pod.
fn install(container: &str, sandbox: &Sandbox, daemon_flags: &str) {
    let (plane, read) = (&sandbox.plane, |path| std::fs::read_to_string(path).unwrap());
    let kubeconfig = read(plane.kubeconfig("daemon")).replace(&plane.address().to_string(), "127.0.0.1:6443");
    let daemon = format!(
        "[Unit]\nWants=api-proxy.socket\nStartLimitIntervalSec=0\n[Service]\nRestart=always\nRestartSec=1\n\
         ExecStart=/usr/local/bin/machine-config-daemon start --node-name={NODE} --root=/proc/1/root \
         --kubeconfig=/etc/kubeconfig {daemon_flags}\n"
    );
    let files = [
        ("etc/kubeconfig", kubeconfig.replace(plane.folder().to_str().unwrap(), "/etc")),
        ("etc/server.crt", read(plane.folder().join("server.crt"))),
        (&PROXY_SETTINGS[1..], format!("SERVER={}", plane.address())),
        ("usr/lib/systemd/system/api-proxy.socket", "[Socket]\nListenStream=127.0.0.1:6443\n".into()),
        (
            "usr/lib/systemd/system/api-proxy.service",
            format!(
                "[Service]\nEnvironmentFile={PROXY_SETTINGS}\nExecStart=/lib/systemd/systemd-socket-proxyd $SERVER\n"
            ),
        ),
        ("usr/lib/systemd/system/daemon.service", daemon),
        ("usr/lib/systemd/system/multi-user.target.d/daemon.conf", "[Unit]\nWants=daemon.service\n".into()),
    ];
    let mut archive = tar::Builder::new(Vec::new());
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    let mut copy = Command::new("docker")
        .args(["cp", "--quiet", "-", &format!("{container}:/")])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    copy.stdin.take().unwrap().write_all(&archive.into_inner().unwrap()).unwrap();
    assert!(copy.wait().unwrap().success());
}
