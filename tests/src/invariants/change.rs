//! The checks themselves. Each one looks at the change of a single object.

use std::fmt;

use serde_json::Value;

use super::objects::{
    ADMINISTRATOR_CORDON, RUNNING_CONTROLLER, annotation, is_bad, is_control_plane, is_cordoned,
    is_unavailable, items, name, text,
};

/// The annotation in which the controller records its version on each MachineConfig that it writes.
const GENERATED_BY: &str = "generated-by-controller-version";
const CANARY: &str = "worker-0";

/// A change that breaks an invariant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Violation {
    /// The number of the invariant, from 1 to 5.
    pub invariant: u8,
    /// The kind of the object that changed.
    pub kind: String,
    /// The name of the object that changed.
    pub name: String,
    /// What is wrong, as the end of a sentence whose subject is the object.
    pub problem: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "invariant {} is broken: \"{}\" {} {}",
            self.invariant, self.kind, self.name, self.problem
        )
    }
}

/// One object before and after a write, and the whole cluster after that write.
pub(super) struct Change<'a> {
    pub(super) before: &'a Value,
    pub(super) after: &'a Value,
    pub(super) cluster: &'a [&'a Value],
}

impl Change<'_> {
    pub(super) fn find_violation(&self) -> Option<Violation> {
        match text(&self.object()["kind"]) {
            "MachineConfig" if self.after.is_null() => self.desired_config_deleted(),
            "MachineConfig" => self.versions_mixed(),
            "Node" => self
                .budget_exceeded()
                .or_else(|| self.wrong_desired_config())
                .or_else(|| self.administrators_cordon_lifted()),
            "ClusterOperator" => self.version_reported_early(),
            "ClusterVersion" => self.refused_release_recorded(),
            _ => None,
        }
    }

    /// Invariant 1: what the controller writes carries its own version and that version's OS image.
    ///
    /// The OS image comes from the ControllerConfig, so it shows which version wrote that object.
    fn versions_mixed(&self) -> Option<Violation> {
        let version = annotation(self.after, GENERATED_BY);
        let was_written = self.before["spec"] != self.after["spec"]
            || annotation(self.before, GENERATED_BY) != version;
        if !was_written || version.is_empty() {
            return None;
        }

        let marker = self.find("ClusterOperator", RUNNING_CONTROLLER);
        let running = marker["metadata"]["labels"]["version"].as_str()?;
        let image = text(&self.after["spec"]["osImageURL"]);
        let image_matches = image.is_empty() || image == format!("os-{running}");
        if version == running && image_matches {
            return None;
        }

        let problem =
            format!("was written by controller {running} from version {version}, with {image:?}");
        Some(self.violation(1, problem))
    }

    /// Invariant 2: a node becomes unavailable only while its pool's budget has room.
    fn budget_exceeded(&self) -> Option<Violation> {
        let became_unavailable = is_unavailable(self.after) && !is_unavailable(self.before);
        if !became_unavailable {
            return None;
        }

        let mut pool_size = 0;
        let mut unavailable = 0;
        for node in self.all("Node") {
            if is_control_plane(node) == is_control_plane(self.after) {
                pool_size += 1;
                unavailable += usize::from(is_unavailable(node));
            }
        }

        let limit = if is_control_plane(self.after) {
            let cap = control_plane_cap(pool_size);
            cap.min(self.max_unavailable("master"))
        } else {
            self.max_unavailable("worker")
        };
        if unavailable <= limit {
            return None;
        }
        Some(self.violation(2, format!("makes {unavailable} down where {limit} may be")))
    }

    /// Invariants 5 and 2: a new desired config exists, and a bad one goes only to the canary.
    fn wrong_desired_config(&self) -> Option<Violation> {
        let desired = annotation(self.after, "desiredConfig");
        if desired == annotation(self.before, "desiredConfig") {
            return None;
        }

        let config = self.find("MachineConfig", desired);
        if config.is_null() && !matches!(desired, "none" | "") {
            let problem = format!("is aimed at {desired}, which does not exist");
            return Some(self.violation(5, problem));
        }

        let has_rollout_policy = self.all("RolloutPolicy").next().is_some();
        if has_rollout_policy && is_bad(config) && name(self.after) != CANARY {
            return Some(self.violation(2, "gets a bad config, and is no canary"));
        }
        None
    }

    /// Invariant 3: a newly reported version is one that every control-plane node runs.
    fn version_reported_early(&self) -> Option<Violation> {
        let versions = &self.after["status"]["versions"];
        if *versions == self.before["status"]["versions"] {
            return None;
        }

        for entry in items(versions) {
            let Some(version) = entry["version"].as_str() else {
                continue;
            };
            let os_image = format!("os-{}", version.trim_start_matches("image-"));
            for node in self.all("Node") {
                if is_control_plane(node) && !self.runs_os_image(node, &os_image) {
                    let problem = format!("reports {version}, which {} does not run", name(node));
                    return Some(self.violation(3, problem));
                }
            }
        }
        None
    }

    /// Invariant 4: neither the history nor the desired release names a refused release.
    fn refused_release_recorded(&self) -> Option<Violation> {
        let status = &self.after["status"];
        let mut releases: Vec<&Value> = items(&status["history"]).iter().collect();
        releases.push(&status["desired"]);

        let refused = releases.into_iter().find(|release| is_refused(release))?;
        Some(self.violation(4, format!("records {refused}")))
    }

    /// Invariant 5: a config is not deleted while it is some node's desired config.
    fn desired_config_deleted(&self) -> Option<Violation> {
        let node = self
            .all("Node")
            .find(|node| annotation(node, "desiredConfig") == name(self.before))?;
        let problem = format!("is deleted while {} is aimed at it", name(node));
        Some(self.violation(5, problem))
    }

    /// Invariant 5: a node stays cordoned for as long as it has the administrator's annotation.
    fn administrators_cordon_lifted(&self) -> Option<Violation> {
        let has_annotation = !self.after["metadata"]["annotations"][ADMINISTRATOR_CORDON].is_null();
        if has_annotation && !is_cordoned(self.after) {
            return Some(self.violation(5, "has lost an administrator's cordon"));
        }
        None
    }

    fn violation(&self, invariant: u8, problem: impl Into<String>) -> Violation {
        Violation {
            invariant,
            kind: text(&self.object()["kind"]).to_owned(),
            name: name(self.object()).to_owned(),
            problem: problem.into(),
        }
    }

    /// The object that changed, in its last known state.
    fn object(&self) -> &Value {
        if self.after.is_null() {
            self.before
        } else {
            self.after
        }
    }

    fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        let objects = self.cluster.iter().copied();
        objects.filter(move |object| object["kind"] == kind)
    }

    /// Returns the object of this kind and name, or null if there is none.
    fn find(&self, kind: &str, wanted: &str) -> &Value {
        self.all(kind)
            .find(|object| name(object) == wanted)
            .unwrap_or(&Value::Null)
    }

    fn max_unavailable(&self, pool: &str) -> usize {
        let pool = self.find("MachineConfigPool", pool);
        pool["spec"]["maxUnavailable"].as_u64().unwrap_or(1) as usize
    }

    fn runs_os_image(&self, node: &Value, os_image: &str) -> bool {
        let config = self.find("MachineConfig", annotation(node, "currentConfig"));
        config["spec"]["osImageURL"] == os_image
    }
}

/// The most control-plane nodes that may be unavailable at once, whatever `maxUnavailable` says.
fn control_plane_cap(nodes: usize) -> usize {
    (nodes.saturating_sub(1) / 2).max(1)
}

/// Whether an entry of a ClusterVersion's status names a release that must not be accepted.
fn is_refused(release: &Value) -> bool {
    match text(&release["version"]) {
        // An image without a version was recorded before anyone had read and checked it.
        "" => !text(&release["image"]).is_empty(),
        version => version.starts_with("0."),
    }
}
