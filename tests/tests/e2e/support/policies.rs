//! The three kinds of policy: rollout policies, the disruption policy and admission policies.

use mco_crds::{RolloutPolicy, RolloutPolicyStatus};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::objects::{admission_object, rollout_policy};

impl Cluster {
    /// Gives the workers a rollout policy with this spec, and waits until the controller has
    /// seen it.
    pub(crate) async fn set_rollout_policy(&self, spec: Value) {
        self.apply_server_side(rollout_policy("worker", spec)).await;

        let any_state = "";
        self.wait_for_policy(any_state, "").await;
    }

    /// Waits until the status of the workers' rollout policy describes its current spec, has a
    /// state that begins with `state`, and has `words` in its message.
    pub(crate) async fn wait_for_policy(&self, state: &str, words: &str) -> RolloutPolicyStatus {
        let what = format!("to be {state}: {words}");
        let policy = self
            .wait_for("worker", &what, |policy| has_state(policy, state, words))
            .await;
        policy.status.unwrap()
    }

    /// Sets the cluster's `nodeDisruptionPolicy`.
    pub(crate) async fn set_disruption_policy(&self, policy: Value) {
        self.sandbox.set_policy(policy).await.unwrap();
    }

    /// Sets a disruption policy under which a change below `/etc` costs this action, such as
    /// `None` or `Drain`, in place of a reboot.
    pub(crate) async fn set_action_for_etc(&self, action: &str) {
        let rule = json!({"path": "/etc", "actions": [{"type": action}]});
        self.set_disruption_policy(json!({"files": [rule]})).await;
    }

    /// Has the API server deny the requests that match `rule` and fail `validation`. The policy
    /// and its binding both get this name, and come into force only a moment later.
    pub(crate) async fn add_admission_policy(&self, name: &str, rule: Value, validation: Value) {
        let spec = json!({
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [validation],
        });
        let policy = admission_object("ValidatingAdmissionPolicy", name, spec);
        self.apply(policy).await;

        let spec = json!({"policyName": name, "validationActions": ["Deny"]});
        let binding = admission_object("ValidatingAdmissionPolicyBinding", name, spec);
        self.apply(binding).await;
    }
}

fn has_state(policy: &RolloutPolicy, state: &str, words: &str) -> bool {
    let Some(status) = &policy.status else {
        return false;
    };
    Some(status.observed_generation) == policy.metadata.generation
        && status.state.starts_with(state)
        && status.message.contains(words)
}
