//! A host in a Docker container with systemd as PID 1, on a private network with its API server.

use std::io::Write;
use std::net::IpAddr;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use mco_tests::eventually;

pub(super) const NODE: &str = "host";

pub(super) fn run(program: &str, arguments: &[&str]) -> Result<String, String> {
    let output = Command::new(program)
        .args(arguments)
        .output()
        .map_err(|error| format!("{program}: {error}"))?;
    let [out, err] = [&output.stdout, &output.stderr]
        .map(|bytes| String::from_utf8_lossy(bytes).trim().to_owned());
    if output.status.success() {
        Ok(out)
    } else {
        Err(format!("{out}{err}"))
    }
}

/// Of this machine's own release, so that binaries built here run in it. The engine keeps it for the next run.
fn image() -> &'static str {
    static IMAGE: OnceLock<String> = OnceLock::new();
    IMAGE.get_or_init(|| {
        let suite = run("sh", &["-c", ". /etc/os-release && echo $VERSION_CODENAME"]).unwrap();
        let image = format!("mco-rs-test-node:{suite}");
        if run("docker", &["image", "inspect", &image]).is_err() {
            let folder = tempfile::tempdir().unwrap();
            let script = r#"debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus,iproute2,containerd,containernetworking-plugins "$0" "$1/root" &&
                rm -r "$1"/root/var/cache/apt/archives "$1"/root/etc/systemd/system/*.wants/containerd.service &&
                tar -C "$1/root" -c . | docker import - "$2""#;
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

/// A host, and the network that it shares with its API server.
pub(super) struct Container {
    name: String,
    /// This machine's address on that network.
    pub(super) gateway: IpAddr,
    _janitor: Janitor,
}

impl Container {
    /// So far only the network.
    pub(super) async fn reserve() -> Self {
        tokio::task::spawn_blocking(image).await.unwrap();
        let name = format!(
            "mco-rs-{}-{}",
            std::process::id(),
            jiff::Timestamp::now().as_nanosecond()
        );
        let mut janitor = Command::new("sh");
        janitor.args([
            "-c",
            r#"read -r _; docker rm --force --volumes "$0"; docker network rm "$0""#,
            &name,
        ]);
        std::os::unix::process::CommandExt::process_group(&mut janitor, 0);
        let janitor = Janitor(
            janitor
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );

        run("docker", &["network", "create", "--internal", &name]).unwrap();
        let gateway = run(
            "docker",
            &[
                "network",
                "inspect",
                "--format={{(index .IPAM.Config 0).Gateway}}",
                &name,
            ],
        );
        Self {
            gateway: gateway.unwrap().parse().unwrap(),
            name,
            _janitor: janitor,
        }
    }

    /// Starts the host with these further flags of Docker's and these files. `script` must end in systemd.
    pub(super) fn boot(&self, flags: &[&str], script: &str, files: &[(&str, String)]) {
        let name = &self.name;
        let usual = [
            "--restart=always",
            "--cgroupns=private",
            "--cap-add=SYS_ADMIN",
            "--security-opt=apparmor=unconfined",
            "--tmpfs=/run",
            "--tmpfs=/run/lock",
            "--env=container=docker",
        ];
        let create = [
            &["create", "--name", name, "--network", name],
            &usual[..],
            flags,
            &[image(), "sh", "-c", script],
        ];
        run("docker", &create.concat()).unwrap();
        copy_in(name, files);
        run("docker", &["start", name]).unwrap();
    }

    /// Runs a script on the host, and returns its output.
    pub(super) fn sh(&self, script: &str) -> Result<String, String> {
        run("docker", &["exec", &self.name, "sh", "-c", script])
    }

    pub(super) async fn until(&self, script: &str) {
        eventually(script, async || Ok(self.sh(script).ok()))
            .await
            .unwrap();
    }

    pub(super) fn boots(&self) -> usize {
        self.sh("cat /var/log/boots").unwrap().lines().count()
    }

    pub(super) fn property(&self, unit: &str, name: &str) -> String {
        self.sh(&format!("systemctl show --value --property={name} {unit}"))
            .unwrap()
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "--- host\n{}",
                self.sh("journalctl --merge --no-pager | grep -v ': I[0-9]* ' | tail -n 120")
                    .unwrap_or_else(|error| error)
            );
        }
    }
}

fn copy_in(container: &str, files: &[(&str, String)]) {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        archive
            .append_data(&mut header, path, text.as_bytes())
            .unwrap();
    }
    let mut copy = Command::new("docker")
        .args(["cp", "--quiet", "-", &format!("{container}:/")])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    copy.stdin
        .take()
        .unwrap()
        .write_all(&archive.into_inner().unwrap())
        .unwrap();
    assert!(copy.wait().unwrap().success());
}
