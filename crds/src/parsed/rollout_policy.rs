//! Validation of a RolloutPolicy's spec.
//!
//! One invalid part makes the whole policy invalid, and the pool then waits. Every part exists to
//! hold nodes back, so it would be unsafe to roll out with the valid parts alone.

use jiff::SignedDuration;
use serde_json::Value;

use super::health_gate::{HealthCheck, HealthGate};
use super::node::NodeSummary;
use super::patching::PatchSettings;
use super::policy_shape::deserialize_policy;
use super::schedule::{RolloutSchedule, window_warnings};
use super::validate::{
    check_prefixed_name, field_error, parse_duration, parse_timeout, required_selector,
};
use crate::diagnostic::{Diagnostic, FieldPath};
use crate::resources::rollout_policy::{AfterTimeout, Canary, DrainLimit, Gate, OnFailure, Order};
use crate::selector::Selector;

/// Both of a drain's waits together must end well within the hour after which a daemon reports the
/// drain as failed.
const MAX_DRAIN_WAIT: SignedDuration = SignedDuration::from_mins(20);
const DEFAULT_VOLUME_DETACH_TIMEOUT: SignedDuration = SignedDuration::from_mins(2);

/// A RolloutPolicy's spec after validation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ValidatedRolloutPolicy {
    /// The settings for canaries, if the policy uses them.
    pub canaries: Option<CanarySettings>,
    /// Whether a failure rolls the pool back. Otherwise it halts the rollout.
    pub rolls_back: bool,
    /// How long a node has after its drain to be done and Ready.
    pub node_timeout: SignedDuration,
    /// When nodes may start.
    pub schedule: RolloutSchedule,
    /// The name and the check of each health gate. [`Self::health_gates`] gives them as structs.
    pub gates: Vec<(String, HealthCheck)>,
    /// Which nodes update first.
    pub order: Order,
    /// How long a drain may take, and what follows. [`Self::drain_timeout`] gives a struct.
    pub drain: Option<(SignedDuration, AfterTimeout)>,
    /// What a drain waits for besides its pods.
    pub drain_waits: DrainWaits,
    /// How long after one node has finished its turn the next may start. It is never zero.
    pub pause_between_nodes: Option<SignedDuration>,
    /// Whether a node takes a turn when its OS asks for a reboot.
    pub reboots_when_required: bool,
    /// The settings for patching, if the policy has it.
    pub patching: Option<PatchSettings>,
    /// Settings that are valid, but are probably not what their author meant.
    pub warnings: Vec<Diagnostic>,
}

/// Which nodes take a new config first, and how long the other nodes wait for them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CanarySettings {
    /// How many canaries there are.
    pub count: usize,
    /// How long the canaries must stay healthy before the other nodes start.
    pub soak: SignedDuration,
    selector: Option<Selector>,
}

/// A rollout policy's limit on the time that a drain takes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct DrainTimeout {
    /// How long a drain may take, counted from the cordon. This includes the time for leaving the
    /// load balancers.
    pub timeout: SignedDuration,
    /// What happens to a node whose drain takes longer.
    pub after_timeout: AfterTimeout,
}

/// What a drain waits for besides its pods. The default is for a pool without a rollout policy.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct DrainWaits {
    /// How long the node is out of external load balancers before its first eviction. With `None`,
    /// it is not taken out.
    pub leave_load_balancers: Option<SignedDuration>,
    /// The longest wait for the volumes of the evicted pods to detach.
    pub volume_detach_timeout: SignedDuration,
}

impl ValidatedRolloutPolicy {
    /// Validates any JSON value as the spec of a RolloutPolicy, and stops at the first error.
    pub fn read(json: &Value) -> Result<Self, Diagnostic> {
        let spec = deserialize_policy(json)?;
        let root = FieldPath::spec();

        if let Some(label) = &spec.order.by_label {
            check_prefixed_name(&root.key("order").key("byLabel"), label)?;
        }
        let canaries = match &spec.canary {
            Some(canary) => Some(CanarySettings::new(&root.key("canary"), canary)?),
            None => None,
        };
        let node_timeout = parse_timeout(root.key("nodeTimeout"), &spec.node_timeout)?;
        let schedule = RolloutSchedule::new(&spec)?;
        let gates = validate_gates(&root.key("gates"), &spec.gates)?;
        let mut drain = None;
        let mut drain_waits = DrainWaits::default();
        if let Some(settings) = &spec.drain {
            drain_waits = DrainWaits::new(&root.key("drain"), settings)?;
            drain = DrainTimeout::new(&root.key("drain"), settings, drain_waits)?;
        }
        let pause_between_nodes = match &spec.pause_between_nodes {
            Some(pause) => Some(parse_duration(root.key("pauseBetweenNodes"), pause)?),
            None => None,
        };
        let patching = match &spec.patching {
            Some(patching) => Some(PatchSettings::new(&root.key("patching"), patching)?),
            None => None,
        };

        Ok(Self {
            canaries,
            rolls_back: spec.on_failure == OnFailure::Rollback,
            node_timeout,
            schedule,
            gates,
            order: spec.order,
            drain: drain.map(|drain| (drain.timeout, drain.after_timeout)),
            drain_waits,
            pause_between_nodes: pause_between_nodes.filter(|pause| !pause.is_zero()),
            reboots_when_required: spec.reboots.is_some_and(|reboots| reboots.when_required),
            patching,
            warnings: window_warnings(json),
        })
    }

    /// The health gates, in the order in which the spec lists them.
    pub fn health_gates(&self) -> impl Iterator<Item = HealthGate<'_>> {
        self.gates
            .iter()
            .map(|(name, check)| HealthGate { name, check })
    }

    /// The limit on drains, if the policy sets one.
    pub fn drain_timeout(&self) -> Option<DrainTimeout> {
        let (timeout, after_timeout) = self.drain?;
        Some(DrainTimeout {
            timeout,
            after_timeout,
        })
    }
}

impl CanarySettings {
    fn new(field: &FieldPath, canary: &Canary) -> Result<Self, Diagnostic> {
        let Ok(count @ 1..) = usize::try_from(canary.nodes) else {
            return Err(field_error(
                field.key("nodes"),
                "it is less than 1",
                "write 1 or more",
            ));
        };
        let soak = parse_duration(field.key("soak"), &canary.soak)?;
        let selector = match &canary.selector {
            Some(selector) => Some(required_selector(&field.key("selector"), selector)?),
            None => None,
        };

        Ok(Self {
            count,
            soak,
            selector,
        })
    }

    /// Whether `node` may be chosen as a canary.
    pub fn is_eligible(&self, node: &NodeSummary) -> bool {
        match &self.selector {
            Some(selector) => selector.matches(|key| node.labels.get(key)),
            None => true,
        }
    }
}

impl DrainTimeout {
    /// Returns `None` if the settings have no timeout.
    fn new(
        field: &FieldPath,
        settings: &DrainLimit,
        waits: DrainWaits,
    ) -> Result<Option<Self>, Diagnostic> {
        if settings.timeout.is_empty() {
            if settings.after_timeout == AfterTimeout::Proceed {
                let problem = "it is missing, and afterTimeout is Proceed";
                let remedy = "write a time such as 30m";
                return Err(field_error(field.key("timeout"), problem, remedy));
            }
            return Ok(None);
        }

        let time_for_evictions = parse_timeout(field.key("timeout"), &settings.timeout)?;
        Ok(Some(Self {
            timeout: waits.leave_load_balancers.unwrap_or_default() + time_for_evictions,
            after_timeout: settings.after_timeout,
        }))
    }
}

impl Default for DrainWaits {
    fn default() -> Self {
        Self {
            leave_load_balancers: None,
            volume_detach_timeout: DEFAULT_VOLUME_DETACH_TIMEOUT,
        }
    }
}

impl DrainWaits {
    fn new(field: &FieldPath, settings: &DrainLimit) -> Result<Self, Diagnostic> {
        let mut waits = Self::default();
        if let Some(text) = &settings.leave_load_balancers {
            let wait = parse_drain_wait(field.key("leaveLoadBalancers"), text)?;
            waits.leave_load_balancers = Some(wait);
        }
        if let Some(text) = &settings.volume_detach_timeout {
            waits.volume_detach_timeout = parse_drain_wait(field.key("volumeDetachTimeout"), text)?;
        }
        Ok(waits)
    }
}

fn parse_drain_wait(field: FieldPath, text: &str) -> Result<SignedDuration, Diagnostic> {
    let wait = parse_duration(field.clone(), text)?;
    if wait > MAX_DRAIN_WAIT {
        return Err(field_error(field, "it is too long", "write 20m or less"));
    }
    Ok(wait)
}

fn validate_gates(
    field: &FieldPath,
    gates: &[Gate],
) -> Result<Vec<(String, HealthCheck)>, Diagnostic> {
    let mut validated = Vec::new();
    for (index, gate) in gates.iter().enumerate() {
        let check = HealthCheck::new(&field.index(index, Some(&gate.name)), gate)?;
        validated.push((gate.name.clone(), check));
    }
    Ok(validated)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn assert_refused(spec: Value, expected: &str) {
        let message = ValidatedRolloutPolicy::read(&spec).unwrap_err().to_string();

        assert!(message.contains(expected), "{message}");
    }

    fn spec_with_gate(kind: &str, check: Value) -> Value {
        json!({"gates": [{"name": "g", kind: check}]})
    }

    #[test]
    fn an_unknown_time_zone_is_refused() {
        assert_refused(
            json!({"timeZone": "Europe/Berlinn"}),
            r#"spec.timeZone: "Europe/Berlinn" is not a time zone"#,
        );
        assert_refused(json!({"timeZone": "Etc/Unknown"}), "spec.timeZone");
    }

    #[test]
    fn a_soak_must_be_in_the_short_form_and_in_range() {
        for soak in ["10", "-1m", "99999999h", "0", "2 hours", "PT5M", "2160h1s"] {
            assert_refused(json!({"canary": {"soak": soak}}), "spec.canary.soak");
        }
    }

    #[test]
    fn canaries_must_be_able_to_match_a_node() {
        let unknown_operator = json!({"matchExpressions": [{"key": "a", "operator": "Is"}]});

        assert_refused(json!({"canary": {"nodes": 0}}), "spec.canary.nodes");
        assert_refused(
            json!({"canary": {"selector": {}}}),
            "spec.canary.selector: it is empty",
        );
        assert_refused(
            json!({"canary": {"selector": unknown_operator}}),
            "selector.matchExpressions[0]",
        );
    }

    #[test]
    fn a_timeout_of_zero_is_refused() {
        assert_refused(json!({"nodeTimeout": "0s"}), "spec.nodeTimeout: it is zero");
    }

    #[test]
    fn a_misspelled_on_failure_is_refused() {
        assert_refused(json!({"onFailure": "rollback"}), "spec.onFailure");
    }

    #[test]
    fn an_invalid_window_is_refused() {
        assert_refused(
            json!({"windows": [{"start": "22:00", "end": "24:00"}]}),
            "spec.windows[0].end",
        );
        assert_refused(
            json!({"windows": [{"days": ["Saturday"], "start": "22:00", "end": "23:00"}]}),
            "spec.windows[0].days",
        );
    }

    #[test]
    fn an_invalid_freeze_is_refused() {
        assert_refused(
            json!({"freezes": [{"from": "2027-02-30", "until": "2027-03-01"}]}),
            "spec.freezes[0].from",
        );
        assert_refused(
            json!({"freezes": [{"from": "2027-12-20", "until": "2027-01-04"}]}),
            "spec.freezes[0].until",
        );
    }

    #[test]
    fn the_order_must_name_a_valid_label() {
        assert_refused(json!({"order": {"byLabel": "a b"}}), "spec.order.byLabel");
    }

    #[test]
    fn a_health_gate_must_have_a_kind() {
        assert_refused(json!({"gates": [{"name": "g"}]}), "exactly one of pods");
    }

    #[test]
    fn a_health_gate_must_be_safe_in_a_url() {
        let pods = json!({"selector": {"matchLabels": {"a": "b,c=d"}}});
        let object = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "name": "../../secrets/a",
            "condition": "Ready",
        });
        let query = json!({"url": "prometheus:9090", "query": "up"});

        assert_refused(spec_with_gate("pods", pods), "pods.selector");
        assert_refused(spec_with_gate("object", object), "object.name");
        assert_refused(spec_with_gate("prometheus", query), "prometheus.url");
    }

    #[test]
    fn the_timeout_the_token_and_the_authorities_of_a_query_are_checked() {
        for (key, value, expected) in [
            ("timeout", json!("0s"), "prometheus.timeout"),
            ("timeout", json!("2m1s"), "up to 2m"),
            ("timeout", json!("30"), "prometheus.timeout"),
            (
                "tokenSecret",
                json!({"name": "other/a"}),
                "tokenSecret.name",
            ),
            (
                "tokenSecret",
                json!({"name": "a", "key": ""}),
                "tokenSecret.key",
            ),
            ("caConfigMap", json!({"name": "a,b"}), "caConfigMap.name"),
            (
                "caConfigMap",
                json!({"name": "a"}),
                "begin the url with https",
            ),
        ] {
            let query = json!({"url": "http://a", "query": "up", key: value});

            assert_refused(spec_with_gate("prometheus", query), expected);
        }
    }

    #[test]
    fn invalid_patching_is_refused() {
        for (key, value, expected) in [
            ("every", json!("0s"), "spec.patching.every: it is zero"),
            ("every", json!("7d"), "spec.patching.every"),
            ("updates", json!("security"), "spec.patching.updates"),
            ("include", json!(["a", "--b"]), "spec.patching.include[1]"),
            ("exclude", json!(["a b"]), "spec.patching.exclude[0]"),
            ("exclude", json!([""]), "spec.patching.exclude[0]"),
            ("exclude", json!(vec!["a"; 101]), "at most 100"),
        ] {
            let mut patching = json!({"updates": "All"});
            patching[key] = value;

            assert_refused(json!({"patching": patching}), expected);
        }
    }

    #[test]
    fn a_mistake_in_patching_or_reboots_names_its_field_and_a_remedy() {
        let bad_pattern = json!({"patching": {"updates": "All", "exclude": ["linux image"]}});
        assert_refused(bad_pattern.clone(), "spec.patching.exclude[0]");
        assert_refused(bad_pattern, "such as nvidia-*");

        assert_refused(json!({"patching": {"updates": "Some"}}), "Security");
        assert_refused(
            json!({"patching": {"updates": "All", "every": "7d"}}),
            "such as",
        );
        assert_refused(
            json!({"pauseBetweenNodes": "-5m"}),
            "spec.pauseBetweenNodes",
        );
        assert_refused(
            json!({"reboots": {"whenRequired": "yes"}}),
            "spec.reboots.whenRequired",
        );
    }

    #[test]
    fn nothing_is_rebooted_patched_or_paused_by_default() {
        for spec in [json!({}), json!({"reboots": {}})] {
            let policy = ValidatedRolloutPolicy::read(&spec).unwrap();

            assert!(!policy.reboots_when_required);
            assert_eq!(policy.patching, None);
            assert_eq!(policy.pause_between_nodes, None);
        }
    }

    #[test]
    fn the_order_of_patterns_does_not_change_the_scope() {
        let read = |exclude: &[&str]| {
            let spec = json!({"patching": {"updates": "All", "exclude": exclude}});
            ValidatedRolloutPolicy::read(&spec)
                .unwrap()
                .patching
                .unwrap()
        };

        assert_eq!(read(&["nvidia-*", "*.i686"]), read(&["*.i686", "nvidia-*"]));
        assert_eq!(read(&[]).every, SignedDuration::from_hours(168));
    }

    #[test]
    fn a_pause_must_be_a_time_and_zero_means_none() {
        let no_pause = ValidatedRolloutPolicy::read(&json!({"pauseBetweenNodes": "0s"})).unwrap();

        assert_eq!(no_pause.pause_between_nodes, None);
        assert_refused(json!({"pauseBetweenNodes": "5"}), "spec.pauseBetweenNodes");
    }

    #[test]
    fn a_soak_may_be_zero_and_a_timeout_may_mix_units() {
        let spec = json!({"canary": {"soak": "0s"}, "drain": {"timeout": "1h30m"}});

        let policy = ValidatedRolloutPolicy::read(&spec).unwrap();

        let drain = policy.drain_timeout().unwrap();
        assert_eq!(drain.timeout, SignedDuration::from_mins(90));
    }
}
