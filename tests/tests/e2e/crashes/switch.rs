//! A real node that a test switches back and forth between two configs, and whose daemon it can
//! make crash.
//!
//! A debug build of the daemon kills itself after as many steps as `MCO_CRASH_AFTER` says.

use k8s_openapi::api::core::v1::Node;
use mco_tests::{FolderHost, Process};
use serde_json::{Value, json};

use super::configs::Configs;
use crate::support::*;

pub(super) const NODE: &str = "real";

/// The first step of the update to the new config that changes a file.
const FIRST_CHANGE: &str = r#"wrote "/etc/changed""#;

/// A rendered config, and what the host looks like when it has that config.
#[derive(Default)]
pub(super) struct KnownConfig {
    pub(super) name: String,
    pub(super) tree: HostTree,
}

/// The node's pool is paused, so only the test sets the node's desired config.
pub(super) struct SwitchedNode {
    pub(super) host: FolderHost,
    pub(super) old: KnownConfig,
    pub(super) new: KnownConfig,
    _programs: Programs,
    pub(super) cluster: Cluster,
}

impl SwitchedNode {
    /// Starts a cluster, and calls [`Self::on_host`] with a host in its folder.
    pub(super) async fn start(configs: Configs) -> Self {
        let cluster = Cluster::new(Masters(1), Workers(0)).await;
        let programs = cluster.start_programs().await;
        let host = cluster.add_folder_host(NODE).await;
        Self::on_host(cluster, programs, host, configs).await
    }

    /// Applies each config once without a fault, to learn what it does to the host. The node is
    /// left with the old config, and with no daemon running.
    pub(super) async fn on_host(
        cluster: Cluster,
        programs: Programs,
        host: FolderHost,
        configs: Configs,
    ) -> Self {
        configs.prepare(&cluster, &host).await;
        let drain = json!([{"type": "Drain"}]);
        let no_reboots = json!({
            "files": [{"path": "/etc", "actions": drain}],
            "units": [{"name": "a.service", "actions": drain}],
        });
        cluster.set_disruption_policy(no_reboots).await;
        cluster.pause("worker").await;

        let mut node = Self {
            host,
            old: KnownConfig::default(),
            new: KnownConfig::default(),
            _programs: programs,
            cluster,
        };
        let _daemon = node.start_daemon();
        node.cluster.wait_until_adopted(NODE).await;
        // The new config comes first, because a user that it makes stays on the host, locked.
        let [old, new] = configs.old_and_new();
        node.new = node.learn(new).await;
        node.old = node.learn(old).await;
        node.switch_to(&node.new).await;
        node.switch_to(&node.old).await;
        node
    }

    async fn learn(&self, config: Value) -> KnownConfig {
        let name = self.cluster.retarget_workers(config).await;
        self.cluster.set_desired_config(NODE, &name).await;
        self.cluster.wait_until_done(NODE, &name).await;

        let tree = self.host.tree().unwrap();
        KnownConfig { name, tree }
    }

    /// Starts a daemon that does not crash.
    pub(super) fn start_daemon(&self) -> Process {
        let mut command = self.host.command(&self.cluster.sandbox).unwrap();
        self.cluster.spawn(&mut command, "daemon.log")
    }

    fn start_crashing_daemon(&self, steps: usize) -> Process {
        let mut command = self.host.command(&self.cluster.sandbox).unwrap();
        command.env("MCO_CRASH_AFTER", steps.to_string());
        self.cluster.spawn(&mut command, "daemon.log")
    }

    /// Makes this the node's desired config.
    pub(super) async fn request(&self, config: &KnownConfig) {
        self.cluster.set_desired_config(NODE, &config.name).await;
    }

    /// Waits until the node is done with this config, and checks that it is uncordoned and that
    /// its host has exactly that config.
    pub(super) async fn wait_until_at(&self, config: &KnownConfig) {
        let node = self.cluster.wait_until_done(NODE, &config.name).await;
        assert!(!is_cordoned(&node));
        assert_eq!(self.host.tree().unwrap(), config.tree);
    }

    /// Requests this config, and waits until a daemon that is already running has applied it.
    pub(super) async fn switch_to(&self, config: &KnownConfig) {
        self.request(config).await;
        self.wait_until_at(config).await;
    }

    /// Runs a daemon until it crashes after this many steps, or until the node `is_finished`.
    /// Returns the daemon's last step if it crashed.
    ///
    /// Either way, a node that says Done must have a host that matches its config.
    pub(super) async fn crash_unless_finished(
        &self,
        steps: usize,
        is_finished: impl Fn(&Node) -> bool,
    ) -> Option<String> {
        let mut daemon = self.start_crashing_daemon(steps);
        wait_until("a crash or the end", async || {
            daemon.exit_status().is_some() || is_finished(&self.cluster.node(NODE).await)
        })
        .await;
        daemon.terminate().await.unwrap();

        let node = self.cluster.node(NODE).await;
        for config in [&self.old, &self.new] {
            if is_done(&node, &config.name) {
                let host_matches = self.host.tree().unwrap() == config.tree;
                assert!(host_matches, "Done is untrue after {steps} steps");
            }
        }
        step_before_crash(&daemon)
    }

    /// Finds out after how many steps the update to the new config has changed its first file.
    /// The node is left with the old config.
    pub(super) async fn steps_to_first_change(&self) -> usize {
        // With this filter, each line of the log is one step.
        let mut command = self.host.command(&self.cluster.sandbox).unwrap();
        command.env("RUST_LOG", "machine_config_daemon::checkpoint=debug");

        self.request(&self.new).await;
        let daemon = self.cluster.spawn(&mut command, "daemon.log");
        self.wait_until_at(&self.new).await;
        self.switch_to(&self.old).await;

        let log = daemon.log();
        let index = log.lines().position(|step| step.ends_with(FIRST_CHANGE));
        index.unwrap() + 1
    }

    /// Runs a daemon until it crashes, and checks that it did so at the update's first change.
    pub(super) async fn crash_at_first_change(&self, steps: usize) {
        let last_step = self.crash_unless_finished(steps, |_| false).await;
        assert_eq!(last_step.as_deref(), Some(FIRST_CHANGE));
    }
}

fn step_before_crash(daemon: &Process) -> Option<String> {
    for line in daemon.log().lines() {
        if let Some((_, step)) = line.split_once("crashing after: ") {
            return Some(step.to_owned());
        }
    }
    None
}
