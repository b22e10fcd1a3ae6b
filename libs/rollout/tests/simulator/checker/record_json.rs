//! A pool's stored record, read as plain JSON and not with the core's types.

use serde_json::Value;

/// The default stands for a pool that has stored no record yet.
#[derive(Default)]
pub(super) struct RecordJson(Value);

impl RecordJson {
    pub(super) fn parse(text: &str) -> Self {
        Self(serde_json::from_str(text).unwrap())
    }

    pub(super) fn rollout_id(&self) -> Option<u64> {
        self.0["rollout"]["id"].as_u64()
    }

    /// Whether the rollout forgives a deleted node that it did not forgive in an earlier record.
    pub(super) fn forgives_more_than(&self, earlier: &Self) -> bool {
        let forgiven_earlier = items(&earlier.0["rollout"]["forgiven"]);
        let mut forgiven = items(&self.0["rollout"]["forgiven"]).iter();
        forgiven.any(|name| !forgiven_earlier.contains(name))
    }

    pub(super) fn rollout_target(&self) -> Option<&str> {
        self.0["rollout"]["target"].as_str()
    }

    pub(super) fn is_in_phase(&self, phase: &str) -> bool {
        self.0["rollout"]["phase"]["name"] == phase
    }

    pub(super) fn is_complete(&self) -> bool {
        self.is_in_phase("Complete")
    }

    /// Whether the rollout is an ordinary change, and neither a revert nor a rollback.
    pub(super) fn is_change(&self) -> bool {
        self.0["rollout"]["cause"] == "Change"
    }

    pub(super) fn is_undoing(&self) -> bool {
        !self.is_change() && !self.is_complete()
    }

    pub(super) fn is_canary(&self, node: &str) -> bool {
        let canaries = items(&self.0["rollout"]["phase"]["canaries"]);
        canaries.iter().any(|canary| canary == node)
    }

    /// The name of the round's phase, or `None` if there is no round.
    pub(super) fn round_phase(&self) -> Option<&str> {
        self.0["round"]["phase"]["name"].as_str()
    }

    /// Whether a node with this `turn` annotation was started by the round under way.
    pub(super) fn is_turn_of_round(&self, turn: &str) -> bool {
        let turn: Value = serde_json::from_str(turn).unwrap_or_default();
        turn["rollout"].is_u64() && turn["rollout"] == self.0["round"]["id"]
    }

    pub(super) fn round_canaries(&self) -> Vec<&str> {
        let canaries = items(&self.0["round"]["phase"]["canaries"]);
        canaries.iter().filter_map(Value::as_str).collect()
    }

    /// Whether the node is a canary for which the rest of the round still waits.
    pub(super) fn is_canary_on_trial_in_round(&self, node: &str) -> bool {
        self.round_phase() != Some("Soaked") && self.round_canaries().contains(&node)
    }

    /// When the latest round of patching began.
    pub(super) fn patch_round(&self) -> Option<&str> {
        self.0["patching"]["began"].as_str()
    }

    pub(super) fn excludes_package(&self) -> bool {
        !items(&self.0["patching"]["scope"]["exclude"]).is_empty()
    }

    pub(super) fn has_failed_patch(&self, node: &str) -> bool {
        let failed = items(&self.0["patching"]["failed"]);
        failed.iter().any(|name| name == node)
    }

    /// Whether the prover of this platform has passed, and nothing suggests that the patch fails.
    pub(super) fn may_patch(&self, platform: &str) -> bool {
        let patching = &self.0["patching"];
        let has_trouble = !patching["failed"].is_null() || !self.0["round"]["setbacks"].is_null();
        patching["provers"][platform]["hasPassed"] == true && !has_trouble
    }

    pub(super) fn rollback(&self) -> Option<&Value> {
        self.0.get("rollback").filter(|value| !value.is_null())
    }

    pub(super) fn fallback(&self) -> Option<&str> {
        self.0["fallback"].as_str()
    }

    pub(super) fn history_entries(&self) -> &[Value] {
        items(&self.0["history"])
    }

    /// The newest rejection, if a rollout policy made it.
    pub(super) fn latest_rejection_by_policy(&self) -> Option<&Value> {
        let latest = items(&self.0["rejected"]).first()?;
        if latest["by"] != "Policy" {
            return None;
        }
        Some(latest)
    }

    /// The names of the configs in the list `history` or `rejected`, newest first.
    pub(super) fn configs_in(&self, list: &str) -> Vec<&str> {
        let mut names = Vec::new();
        for entry in items(&self.0[list]) {
            if let Some(name) = entry["config"].as_str() {
                names.push(name);
            }
        }
        names
    }

    pub(super) fn is_rejected(&self, config: &str) -> bool {
        self.configs_in("rejected").contains(&config)
    }

    pub(super) fn last_good(&self) -> Option<&str> {
        let mut history = self.configs_in("history").into_iter();
        history.find(|config| !self.is_rejected(config))
    }
}

/// The items of a list. A record leaves out a list that is empty.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
