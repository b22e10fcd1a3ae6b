//! RolloutPolicies, the history, and the commands that follow and steer a rollout.

mod canary;
mod commands;
mod gates;
mod history;
mod pace;

use mco_crds::{RolloutPolicy, RolloutPolicyStatus};
use serde_json::{Value, json};

use crate::support::*;

pub(crate) fn policy(spec: Value) -> Value {
    json!({"apiVersion": "mco-rs.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": "worker"}, "spec": spec})
}

impl World {
    /// Gives the workers this policy, and waits until the controller has seen it.
    pub(crate) async fn rule(&self, spec: Value) {
        self.sandbox.put(&policy(spec)).await.unwrap();
        self.ruled("", "").await;
    }

    /// Waits until the workers' policy has a state that begins so, and these words in its message.
    pub(crate) async fn ruled(&self, state: &str, words: &str) -> RolloutPolicyStatus {
        let says = |policy: &RolloutPolicy| {
            policy.status.as_ref().is_some_and(|it| {
                Some(it.observed_generation) == policy.metadata.generation
                    && it.state.starts_with(state)
                    && it.message.contains(words)
            })
        };
        self.sandbox
            .wait_for("worker", &format!("to be {state}: {words}"), says)
            .await
            .unwrap()
            .status
            .unwrap()
    }

    /// The nodes that were aimed at a config since the history was last taken, in their order.
    pub(crate) async fn aimed_at(&self, config: &str) -> Vec<String> {
        let updates = self.fleet.history().await.unwrap().updates.into_iter();
        updates
            .filter(|(_, own)| own == config)
            .map(|(node, _)| node)
            .collect()
    }

    pub(crate) fn cli(&self, words: &str) -> std::process::Command {
        let mut command = self.sandbox.command("kubectl-mco").unwrap();
        command
            .env("KUBECONFIG", self.sandbox.plane.kubeconfig("admin"))
            .args(words.split(' '));
        command
    }

    /// Runs the CLI, which must exit so, and returns all that it said.
    pub(crate) async fn mco(&self, words: &str, code: i32) -> String {
        let output = tokio::process::Command::from(self.cli(words))
            .output()
            .await
            .unwrap();
        let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{said}");
        said
    }
}
