//! A cluster of one simulated master and one real host, on which the daemon is a systemd service.

use mco_tests::{Sandbox, binary};
use serde_json::{Value, json};

use super::container::{Container, HostFile, NODE, credential_files};
use crate::support::*;

const MOUNT_CGROUPS: &str = include_str!("../../../fixtures/hosts/mount-cgroups.sh");
const BOOT_PLAIN_HOST: &str = include_str!("../../../fixtures/hosts/boot-systemd.sh");

/// What sets one sort of host apart from another.
pub(super) struct HostSort {
    /// The script that boots the host once its cgroups are mounted.
    pub(super) boot_script: &'static str,
    pub(super) docker_flags: Vec<String>,
    pub(super) files: Vec<HostFile>,
}

impl HostSort {
    pub(super) fn plain() -> Self {
        Self {
            boot_script: BOOT_PLAIN_HOST,
            docker_flags: Vec::new(),
            files: Vec::new(),
        }
    }
}

/// The file that tells the host's proxy where the API server is. The daemon reaches the API server
/// only through that proxy, as it would through the load balancer that many clusters have on each
/// node.
pub(super) const PROXY_SETTINGS: &str = "/etc/api-proxy";
const PROXY_ADDRESS: &str = "127.0.0.1:6443";

/// The fields are dropped in their order here, so the network outlives all that uses it.
pub(super) struct SystemdCluster {
    _programs: Programs,
    pub(super) cluster: Cluster,
    pub(super) host: Container,
}

impl SystemdCluster {
    /// Boots a plain host, and waits until its first, empty config is rolled out.
    pub(super) async fn start(daemon_flags: &str) -> Self {
        Self::start_with(HostSort::plain(), daemon_flags).await
    }

    pub(super) async fn start_with(sort: HostSort, daemon_flags: &str) -> Self {
        let (cluster, host) = boot_adopted_host(sort, daemon_flags).await;
        Self {
            _programs: cluster.start_programs().await,
            cluster,
            host,
        }
    }

    /// Adds two simulated workers and a policy that rolls back, and returns the pool's target. Nodes
    /// take their turns in the order of their age, so the real one is the canary.
    pub(super) async fn make_host_a_canary(&self) -> String {
        let target = self.cluster.target("worker").await;
        for name in ["worker-0", "worker-1"] {
            self.cluster.add_node(name, &[]).await;
            self.cluster.wait_until_done(name, &target).await;
        }
        let policy = json!({"canary": {"nodes": 1, "soak": "1s"}, "onFailure": "Rollback"});
        self.cluster.set_rollout_policy(policy).await;
        target
    }

    /// Boots a second real host, and waits until it has the pool's target.
    pub(super) async fn add_host(&self, node: &str, sort: HostSort) -> Container {
        let host = self.host.neighbour(node);
        boot_as_node(&self.cluster, &host, node, sort, "").await;
        let target = self.cluster.target("worker").await;
        self.cluster.wait_until_all_run("worker", &target).await;
        self.cluster.wait_until_done(node, &target).await;
        host
    }

    /// Applies a config, waits until the host has it, and returns the rendered config's name.
    pub(super) async fn update_host(&self, config: Value) -> String {
        let target = self.cluster.retarget_workers(config).await;
        self.cluster.wait_until_done(NODE, &target).await;
        target
    }
}

/// Boots a host, and waits until its daemon has adopted it. No other program of ours runs yet.
pub(super) async fn boot_adopted_host(sort: HostSort, daemon_flags: &str) -> (Cluster, Container) {
    let host = Container::on_shared_network().await;
    let sandbox = Sandbox::installed_on(host.gateway).await.unwrap();
    let cluster = Cluster::with_nodes(sandbox, Masters(1), Workers(0)).await;
    boot_as_node(&cluster, &host, NODE, sort, daemon_flags).await;
    (cluster, host)
}

async fn boot_as_node(
    cluster: &Cluster,
    host: &Container,
    node: &str,
    sort: HostSort,
    daemon_flags: &str,
) {
    cluster.fleet.add_for_real_daemon(node).await.unwrap();

    let daemon = binary("machine-config-daemon").unwrap();
    let mount_daemon = format!(
        "--volume={}:/usr/local/bin/machine-config-daemon:ro",
        daemon.display()
    );
    let mut flags: Vec<&str> = sort.docker_flags.iter().map(String::as_str).collect();
    flags.push(&mount_daemon);
    let mut files = host_files(&cluster.sandbox, node, daemon_flags).await;
    files.extend(sort.files);
    let boot_script = format!("{MOUNT_CGROUPS}{}", sort.boot_script);
    host.boot(&flags, &boot_script, &files);
    cluster.wait_until_adopted(node).await;
}

async fn host_files(sandbox: &Sandbox, node: &str, daemon_flags: &str) -> Vec<HostFile> {
    let api_server = sandbox.plane.address().to_string();
    let kubeconfig_path = sandbox.daemon_kubeconfig(node).await.unwrap();
    let kubeconfig = std::fs::read_to_string(kubeconfig_path).unwrap();
    let through_proxy = kubeconfig.replace(&api_server, PROXY_ADDRESS);

    let proxy_socket = format!("[Socket]\nListenStream={PROXY_ADDRESS}\n");
    let proxy_service = format!(
        "[Service]\n\
         EnvironmentFile={PROXY_SETTINGS}\n\
         ExecStart=/lib/systemd/systemd-socket-proxyd $SERVER\n"
    );
    // The root is not spelled `/`, so that the daemon changes root to run programs, as in a pod.
    let daemon_service = format!(
        "[Unit]\n\
         Wants=api-proxy.socket\n\
         StartLimitIntervalSec=0\n\
         [Service]\n\
         Restart=always\n\
         RestartSec=1\n\
         ExecStart=/usr/local/bin/machine-config-daemon start --node-name={node} \
         --root=/proc/1/root --kubeconfig=/etc/kubeconfig {daemon_flags}\n"
    );

    let mut files = credential_files(&sandbox.plane, "/etc/kubeconfig", &through_proxy);
    files.extend([
        HostFile::new(PROXY_SETTINGS, format!("SERVER={api_server}")),
        HostFile::new("/usr/lib/systemd/system/api-proxy.socket", proxy_socket),
        HostFile::new("/usr/lib/systemd/system/api-proxy.service", proxy_service),
        HostFile::new("/usr/lib/systemd/system/daemon.service", daemon_service),
        HostFile::new(
            "/usr/lib/systemd/system/multi-user.target.d/daemon.conf",
            "[Unit]\nWants=daemon.service\n",
        ),
    ]);
    files
}
