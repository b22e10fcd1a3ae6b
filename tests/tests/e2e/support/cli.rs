//! Running `kubectl mco` as the administrator, or with fewer rights.
//!
//! Arguments are given as one string, which is split at each space.

use std::process::Command;

use mco_tests::Process;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::objects::cluster_role;
use super::output::printed_text;

/// The exit status of `kubectl mco plan` when no node would change.
pub(crate) const PLAN_NO_CHANGE: i32 = 0;
/// The exit status of `kubectl mco plan` when nodes would change.
pub(crate) const PLAN_NODES_CHANGE: i32 = 1;
/// The exit status of `kubectl mco plan` when the cluster would refuse the change.
pub(crate) const PLAN_REFUSED: i32 = 2;
/// The exit status of `kubectl mco plan` when the effect of some object is not known.
pub(crate) const PLAN_INCOMPLETE: i32 = 3;

/// One row of `kubectl mco history`.
#[derive(Debug, PartialEq, serde::Deserialize)]
pub(crate) struct HistoryRow {
    pub(crate) config: String,
    pub(crate) state: String,
}

impl Cluster {
    /// Runs a command that must succeed, and returns all that it printed.
    pub(crate) async fn mco(&self, arguments: &str) -> String {
        self.mco_expecting(0, arguments).await
    }

    /// Runs a command that must exit with status 1, and returns all that it printed.
    pub(crate) async fn mco_fails(&self, arguments: &str) -> String {
        self.mco_expecting(1, arguments).await
    }

    /// Starts a command that runs for a while, such as `wait`.
    pub(crate) fn start_mco(&self, arguments: &str) -> Process {
        self.spawn(&mut self.mco_command(arguments), "cli.log")
    }

    /// Lets the user `nobody` list these resources, and returns the flag that makes a command use it.
    pub(crate) async fn let_nobody_list(&self, resources: &[&str]) -> String {
        let role = resources[0];
        let rule = json!({"apiGroups": ["*"], "resources": resources, "verbs": ["list"]});
        self.apply(cluster_role(role, rule)).await;
        let bind = format!("create clusterrolebinding {role} --clusterrole={role} --user=nobody");
        self.oc(&bind).await;
        let can_list = ["auth", "can-i", "list", role, "--as=nobody"];
        self.wait_until_oc_succeeds(&can_list).await;

        let kubeconfig = self.sandbox.plane.kubeconfig("nobody");
        format!("--kubeconfig={}", kubeconfig.display())
    }

    /// Runs `plan` on one object, which must exit with this status. Returns all that it printed.
    pub(crate) async fn plan(&self, change: Value, exit_status: i32) -> String {
        let file = self.write_json("change.json", &change);
        self.mco_expecting(exit_status, &format!("plan -f {file}"))
            .await
    }

    /// The data of `kubectl mco describe`.
    pub(crate) async fn describe_node(&self, name: &str) -> Value {
        let output = self.mco(&format!("describe node/{name} -o json")).await;
        serde_json::from_str(&output).unwrap()
    }

    /// The rows of `kubectl mco history` with all their fields, newest first.
    pub(crate) async fn config_history_json(&self, pool: &str) -> Value {
        let output = self.mco(&format!("history {pool} -o json")).await;
        let mut history: Value = serde_json::from_str(&output).unwrap();
        history["configs"].take()
    }

    /// The configs in `kubectl mco history` and their states, newest first.
    pub(crate) async fn config_history(&self, pool: &str) -> Vec<HistoryRow> {
        serde_json::from_value(self.config_history_json(pool).await).unwrap()
    }

    async fn mco_expecting(&self, exit_status: i32, arguments: &str) -> String {
        let mut command = tokio::process::Command::from(self.mco_command(arguments));
        let output = command.output().await.unwrap();

        let printed = printed_text(&output);
        assert_eq!(output.status.code(), Some(exit_status), "{printed}");
        printed
    }

    fn mco_command(&self, arguments: &str) -> Command {
        let mut command = self.sandbox.command("kubectl-mco").unwrap();
        command.env("KUBECONFIG", self.sandbox.plane.kubeconfig("admin"));
        command.args(arguments.split(' '));
        command
    }
}
