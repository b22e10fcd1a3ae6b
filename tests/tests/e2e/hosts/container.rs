//! A host in a Docker container, with systemd as its first process. It shares a private network
//! with its API server.

use std::io::Write;
use std::net::IpAddr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use anyhow::{Context, ensure};
use mco_tests::ControlPlane;
use sha2::{Digest, Sha256};

use crate::support::wait_until;

/// The name of the host's Node.
pub(super) const NODE: &str = "host";

/// The hosts run Debian 13, which has systemd 257. Programs that are built on this machine run there
/// unless this machine's C library is newer.
const SUITE: &str = "trixie";

const BUILD_IMAGE: &str = include_str!("../../../fixtures/hosts/build-node-image.sh");

/// The flags of `docker create` that every host needs.
const SYSTEMD_FLAGS: [&str; 7] = [
    // A reboot ends the container's first process, so this is what boots the host again.
    "--restart=always",
    "--cgroupns=private",
    "--cap-add=SYS_ADMIN",
    "--security-opt=apparmor=unconfined",
    "--tmpfs=/run",
    "--tmpfs=/run/lock",
    "--env=container=docker",
];

/// Runs a program on this machine, and returns its standard output without surrounding space.
pub(super) fn run(program: &str, arguments: &[&str]) -> anyhow::Result<String> {
    let output = Command::new(program).args(arguments).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;

    let stdout = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    let stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    ensure!(output.status.success(), "{stdout}{stderr}");
    Ok(stdout)
}

fn docker(arguments: &[&str]) -> String {
    run("docker", arguments).unwrap()
}

/// The name of the hosts' image, which is built if Docker does not have it from an earlier run.
fn image() -> &'static str {
    static IMAGE: OnceLock<String> = OnceLock::new();
    IMAGE.get_or_init(build_image_if_missing)
}

fn build_image_if_missing() -> String {
    // With the script's hash in the name, a change to the script gives a new image.
    let short_hash = hex::encode(&Sha256::digest(BUILD_IMAGE)[..6]);
    let image = format!("mco-rs-test-node:{SUITE}-{short_hash}");
    if run("docker", &["image", "inspect", &image]).is_err() {
        let scratch = tempfile::tempdir().unwrap();
        let scratch_path = scratch.path().to_str().unwrap();
        run("sh", &["-c", BUILD_IMAGE, SUITE, scratch_path, &image]).unwrap();
    }
    image
}

/// A shell that removes something from Docker when the shell's input closes. That happens when this
/// is dropped, and also if the test process ends or is killed.
struct Cleanup(Child);

impl Cleanup {
    fn of_container(name: &str) -> Self {
        Self::start(r#"docker rm --force --volumes "$0""#, name)
    }

    /// If the process was killed, the network's containers are being removed at the same time.
    fn of_network(name: &str) -> Self {
        let script = r#"for _ in $(seq 30); do docker network rm "$0" && break; sleep 1; done"#;
        Self::start(script, name)
    }

    fn start(script: &str, name: &str) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("read -r _; {script}"), name]);
        // In a process group of its own, the shell survives a Ctrl-C that stops the tests.
        shell.process_group(0);
        shell.stdin(Stdio::piped());
        shell.stdout(Stdio::null()).stderr(Stdio::null());
        Self(shell.spawn().unwrap())
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        // Waiting closes the shell's input first.
        let _ = self.0.wait();
    }
}

/// A file that a host has when it first boots.
pub(super) struct HostFile {
    path: &'static str,
    text: String,
    mode: u32,
}

impl HostFile {
    pub(super) fn new(path: &'static str, text: impl Into<String>) -> Self {
        Self {
            path,
            text: text.into(),
            mode: 0o644,
        }
    }

    pub(super) fn program(path: &'static str, text: &str) -> Self {
        Self {
            mode: 0o755,
            ..Self::new(path, text)
        }
    }
}

/// A kubeconfig at `path` and the file `/etc/server.crt`, from the text of one of the control
/// plane's kubeconfigs.
pub(super) fn credential_files(
    plane: &ControlPlane,
    path: &'static str,
    kubeconfig: &str,
) -> Vec<HostFile> {
    let folder = plane.folder();
    let with_hosts_paths = kubeconfig.replace(folder.to_str().unwrap(), "/etc");
    let certificate = std::fs::read_to_string(folder.join("server.crt")).unwrap();
    vec![
        HostFile::new(path, with_hosts_paths),
        HostFile::new("/etc/server.crt", certificate),
    ]
}

/// A private network, which is removed once nothing holds it any more.
struct Network {
    name: String,
    gateway: IpAddr,
    _cleanup: Cleanup,
}

impl Network {
    fn create() -> Arc<Self> {
        let name = unique_name();
        let cleanup = Cleanup::of_network(&name);

        docker(&["network", "create", "--internal", &name]);
        let only_gateway = "--format={{(index .IPAM.Config 0).Gateway}}";
        let gateway = docker(&["network", "inspect", only_gateway, &name]);
        Arc::new(Self {
            name,
            gateway: gateway.parse().unwrap(),
            _cleanup: cleanup,
        })
    }
}

fn unique_name() -> String {
    static NEXT_NUMBER: AtomicUsize = AtomicUsize::new(0);
    let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
    let now = jiff::Timestamp::now().as_second();
    format!("mco-rs-{}-{now}-{number}", std::process::id())
}

/// A host, which may not have booted yet, and its network.
pub(super) struct Container {
    name: String,
    /// This machine's address on the network. The API server listens there.
    pub(super) gateway: IpAddr,
    // Fields are dropped in this order, so the container goes before its network.
    _cleanup: Cleanup,
    network: Arc<Network>,
}

impl Container {
    /// Creates only the network, as the API server must be running before the host can boot.
    pub(super) async fn create_network() -> Self {
        tokio::task::spawn_blocking(image).await.unwrap();
        Self::on(Network::create(), unique_name())
    }

    /// A host on the one network that lasts for all tests, so that they can pass API servers on.
    pub(super) async fn on_shared_network() -> Self {
        static SHARED: LazyLock<Arc<Network>> = LazyLock::new(Network::create);
        tokio::task::spawn_blocking(image).await.unwrap();
        Self::on(Arc::clone(&SHARED), unique_name())
    }

    /// A further host on this one's network.
    pub(super) fn neighbour(&self, suffix: &str) -> Self {
        Self::on(Arc::clone(&self.network), format!("{}-{suffix}", self.name))
    }

    fn on(network: Arc<Network>, name: String) -> Self {
        Self {
            _cleanup: Cleanup::of_container(&name),
            name,
            gateway: network.gateway,
            network,
        }
    }

    /// Starts the host. `boot_script` runs at each boot, and must end by becoming systemd.
    pub(super) fn boot(&self, docker_flags: &[&str], boot_script: &str, files: &[HostFile]) {
        let mut create = vec![
            "create",
            "--name",
            &self.name,
            "--network",
            &self.network.name,
        ];
        create.extend(SYSTEMD_FLAGS);
        create.extend(docker_flags);
        create.extend([image(), "sh", "-c", boot_script]);
        docker(&create);

        self.copy_in(files);
        docker(&["start", &self.name]);
    }

    fn copy_in(&self, files: &[HostFile]) {
        let mut archive = tar::Builder::new(Vec::new());
        for file in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(file.text.len() as u64);
            header.set_mode(file.mode);
            let relative_path = file.path.trim_start_matches('/');
            archive
                .append_data(&mut header, relative_path, file.text.as_bytes())
                .unwrap();
        }
        let archive = archive.into_inner().unwrap();

        let mut command = Command::new("docker");
        command.args(["cp", "--quiet", "-", &format!("{}:/", self.name)]);
        let mut copy = command.stdin(Stdio::piped()).spawn().unwrap();
        copy.stdin.take().unwrap().write_all(&archive).unwrap();
        assert!(copy.wait().unwrap().success());
    }

    /// Kills every process of the host at once, and boots it again.
    pub(super) fn cut_power(&self) {
        docker(&["restart", "--timeout=0", "--signal=KILL", &self.name]);
    }

    /// Kills every process of the host at once, for good.
    pub(super) fn power_off(&self) {
        docker(&["stop", "--timeout=0", "--signal=KILL", &self.name]);
    }

    /// Runs a script on the host, which must succeed, and returns its output.
    #[track_caller]
    pub(super) fn sh(&self, script: &str) -> String {
        self.try_sh(script).unwrap()
    }

    pub(super) fn try_sh(&self, script: &str) -> anyhow::Result<String> {
        run("docker", &["exec", &self.name, "sh", "-c", script])
    }

    /// Repeats a script until it succeeds. The host may reboot meanwhile.
    pub(super) async fn wait_until_succeeds(&self, script: &str) {
        wait_until(script, async || self.try_sh(script).is_ok()).await;
    }

    /// The text of a file on the host, without surrounding space.
    #[track_caller]
    pub(super) fn read(&self, path: &str) -> String {
        self.sh(&format!("cat {path}"))
    }

    /// How often the host has booted. Each boot script adds a line to a log.
    pub(super) fn boots(&self) -> usize {
        self.read("/var/log/boots").lines().count()
    }

    /// A property of a systemd unit, such as `ActiveState`.
    pub(super) fn unit_property(&self, unit: &str, name: &str) -> String {
        self.sh(&format!("systemctl show --value --property={name} {unit}"))
    }
}

impl Drop for Container {
    /// If the test has failed, prints the end of the journal, without the kubelet's info lines.
    fn drop(&mut self) {
        if std::thread::panicking() {
            let script = "journalctl --merge --no-pager | grep -v ': I[0-9]* ' | tail -n 120";
            match self.try_sh(script) {
                Ok(journal) => eprintln!("--- host\n{journal}"),
                Err(error) => eprintln!("--- host\n{error:#}"),
            }
        }
    }
}
