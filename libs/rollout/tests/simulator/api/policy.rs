//! A RolloutPolicy, reduced to the choices that stories vary.

use serde_json::{Value, json};

use super::maintenance::PACKAGE;

pub(crate) const SOAK: i64 = 300;
pub(crate) const PAUSE: i64 = 120;
pub(crate) const DRAIN_TIMEOUT: i64 = 7200;
pub(super) const NODE_TIMEOUT: i64 = 600;
/// The first second of the year 2100.
pub(crate) const FREEZE_END: i64 = 4_102_444_800;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct PolicySpec {
    /// How many canaries soak for [`SOAK`].
    pub(crate) canaries: usize,
    /// Whether only nodes in zone `b` may be canaries.
    pub(crate) has_canary_selector: bool,
    /// Whether the policy has `onFailure: Rollback`.
    pub(crate) rolls_back: bool,
    pub(crate) has_health_gate: bool,
    /// Whether a freeze is on until [`FREEZE_END`].
    pub(crate) is_frozen: bool,
    pub(crate) one_zone_at_a_time: bool,
    /// Whether a drain fails after [`DRAIN_TIMEOUT`].
    pub(crate) has_drain_timeout: bool,
    pub(crate) is_invalid: bool,
    pub(crate) reboots_when_required: bool,
    pub(crate) patching: Option<PatchSpec>,
    /// Whether the policy has a `pauseBetweenNodes` of [`PAUSE`].
    pub(crate) has_pause: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PatchSpec {
    /// The seconds from one round to the next.
    pub(crate) every: i64,
    pub(crate) excludes_package: bool,
}

impl PolicySpec {
    pub(crate) fn to_json(self) -> Value {
        let mut spec = json!({"nodeTimeout": format!("{NODE_TIMEOUT}s")});
        if self.canaries > 0 {
            spec["canary"] = json!({"nodes": self.canaries, "soak": format!("{SOAK}s")});
        }
        if self.has_canary_selector {
            spec["canary"]["selector"] =
                json!({"matchLabels": {"topology.kubernetes.io/zone": "b"}});
        }
        if self.rolls_back {
            spec["onFailure"] = "Rollback".into();
        }
        if self.has_health_gate {
            let selector = json!({"matchLabels": {"app": "app"}});
            spec["gates"] = json!([{"name": "app", "pods": {"selector": selector}}]);
        }
        if self.is_frozen {
            spec["freezes"] = json!([{"from": "2000-01-01", "until": "2099-12-31"}]);
        }
        if self.one_zone_at_a_time {
            spec["order"] = json!({"oneZoneAtATime": true});
        }
        if self.has_drain_timeout {
            spec["drain"] = json!({"timeout": format!("{DRAIN_TIMEOUT}s")});
        }
        if self.reboots_when_required {
            spec["reboots"] = json!({"whenRequired": true});
        }
        if let Some(patching) = self.patching {
            spec["patching"] = json!({"updates": "All", "every": format!("{}s", patching.every)});
            if patching.excludes_package {
                spec["patching"]["exclude"] = json!([PACKAGE]);
            }
        }
        if self.has_pause {
            spec["pauseBetweenNodes"] = format!("{PAUSE}s").into();
        }
        if self.is_invalid {
            spec["timeZone"] = "Nowhere".into();
        }
        spec
    }
}
