//! The five safety invariants, for the fault runs and the model checker. It shares no code with the product.
//!
//! It reads a cluster by these conventions:
//!
//! - Version `v` has the image `image-v`, and brings the OS image `os-v`.
//! - The label `version` of ClusterOperator [`CONTROLLER`] says which controller runs.
//! - Every release below 1.0.0 is one to refuse.
//! - A config with a kernel argument that begins with `bad` fails, and where there is a policy, `worker-0` is the canary.
//! - An administrator's cordon comes and goes with the annotation [`THEIR_CORDON`].

use serde_json::Value;

/// See the module.
pub const CONTROLLER: &str = "running-controller";
/// See the module.
pub const THEIR_CORDON: &str = "example.com/cordoned";

const PREFIX: &str = "machineconfiguration.openshift.io/";

/// One of upstream's annotations, or nothing.
pub fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["annotations"][format!("{PREFIX}{key}")]
        .as_str()
        .unwrap_or_default()
}

/// Whether a MachineConfig is one that fails on a node.
pub fn is_bad(config: &Value) -> bool {
    config["spec"]["kernelArguments"]
        .to_string()
        .contains("\"bad")
}

/// Judges one change. `before` or `after` is null if the object did not or does not exist, and `cluster` is after it.
pub fn check(before: &Value, after: &Value, cluster: &[&Value]) -> Result<(), String> {
    let change = Change {
        before,
        after,
        cluster,
    };
    let object = if after.is_null() { before } else { after };
    let broken = match object["kind"].as_str().unwrap_or_default() {
        "MachineConfig" if after.is_null() => change.loses_a_config(),
        "MachineConfig" => change.mixes_versions(),
        "Node" => change
            .exceeds_the_budget()
            .or_else(|| change.aims_wrongly())
            .or_else(|| change.lifts_their_cordon()),
        "ClusterOperator" => change.reports_early(),
        "ClusterVersion" => change.takes_a_refused_release(),
        _ => None,
    };
    broken.map_or(Ok(()), |(number, why)| {
        Err(format!(
            "invariant {number} is broken: {} {} {why}",
            object["kind"],
            name(object)
        ))
    })
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn is_master(node: &Value) -> bool {
    !node["metadata"]["labels"]["node-role.kubernetes.io/control-plane"].is_null()
}

fn is_down(node: &Value) -> bool {
    let is_aimed = annotation(node, "desiredConfig") != annotation(node, "currentConfig");
    node["spec"]["unschedulable"] == true
        || matches!(
            (annotation(node, "state"), is_aimed),
            ("Working", _) | ("Done", true)
        )
}

type Broken = Option<(u8, String)>;

struct Change<'a> {
    before: &'a Value,
    after: &'a Value,
    cluster: &'a [&'a Value],
}

impl Change<'_> {
    fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.cluster
            .iter()
            .copied()
            .filter(move |object| object["kind"] == kind)
    }

    fn get(&self, kind: &str, wanted: &str) -> &Value {
        self.all(kind)
            .find(|object| name(object) == wanted)
            .unwrap_or(&Value::Null)
    }

    fn mixes_versions(&self) -> Broken {
        let stamp = |config| annotation(config, "generated-by-controller-version");
        let is_written =
            self.before["spec"] != self.after["spec"] || stamp(self.before) != stamp(self.after);
        let running =
            self.get("ClusterOperator", CONTROLLER)["metadata"]["labels"]["version"].as_str()?;
        let image = self.after["spec"]["osImageURL"]
            .as_str()
            .unwrap_or_default();
        let is_own =
            stamp(self.after) == running && (image.is_empty() || image == format!("os-{running}"));
        (is_written && !stamp(self.after).is_empty() && !is_own).then(|| {
            (
                1,
                format!(
                    "was written by controller {running} from version {}, with {image:?}",
                    stamp(self.after)
                ),
            )
        })
    }

    fn exceeds_the_budget(&self) -> Broken {
        let peers: Vec<_> = self
            .all("Node")
            .filter(|node| is_master(node) == is_master(self.after))
            .collect();
        let pool = self.get(
            "MachineConfigPool",
            if is_master(self.after) {
                "master"
            } else {
                "worker"
            },
        );
        let cap = if is_master(self.after) {
            (peers.len().saturating_sub(1) / 2).max(1)
        } else {
            usize::MAX
        };
        let limit = cap.min(pool["spec"]["maxUnavailable"].as_u64().unwrap_or(1) as usize);
        let down = peers.iter().filter(|node| is_down(node)).count();
        (is_down(self.after) && !is_down(self.before) && down > limit)
            .then(|| (2, format!("makes {down} down where {limit} may be")))
    }

    fn reports_early(&self) -> Broken {
        let versions = &self.after["status"]["versions"];
        let reported = versions
            .as_array()
            .filter(|_| *versions != self.before["status"]["versions"])?;
        reported.iter().filter_map(|entry| entry["version"].as_str()).find_map(|version| {
            let image = format!("os-{}", version.trim_start_matches("image-"));
            let has_it = |node: &&Value| {
                self.get("MachineConfig", annotation(node, "currentConfig"))["spec"]["osImageURL"] == image
            };
            let behind = self.all("Node").filter(|node| is_master(node)).find(|node| !has_it(node))?;
            Some((3, format!("reports {version}, which {} does not run", name(behind))))
        })
    }

    fn takes_a_refused_release(&self) -> Broken {
        let status = &self.after["status"];
        let mut entries = status["history"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&status["desired"]]);
        let is_unsound = |entry: &&Value| match entry["version"].as_str().unwrap_or_default() {
            "" => entry["image"]
                .as_str()
                .is_some_and(|image| !image.is_empty()),
            version => version.starts_with("0."),
        };
        entries
            .find(is_unsound)
            .map(|entry| (4, format!("records {entry}")))
    }

    fn aims_wrongly(&self) -> Broken {
        let desired = Some(annotation(self.after, "desiredConfig"))
            .filter(|it| *it != annotation(self.before, "desiredConfig"))?;
        let (config, has_policy) = (
            self.get("MachineConfig", desired),
            self.all("RolloutPolicy").next().is_some(),
        );
        if config.is_null() && !matches!(desired, "none" | "") {
            return Some((5, format!("is aimed at {desired}, which does not exist")));
        }
        (has_policy && is_bad(config) && name(self.after) != "worker-0")
            .then(|| (2, "gets a bad config, and is no canary".into()))
    }

    fn loses_a_config(&self) -> Broken {
        let node = self
            .all("Node")
            .find(|node| annotation(node, "desiredConfig") == name(self.before))?;
        Some((5, format!("is deleted while {} is aimed at it", name(node))))
    }

    fn lifts_their_cordon(&self) -> Broken {
        let is_theirs = !self.after["metadata"]["annotations"][THEIR_CORDON].is_null();
        (is_theirs && self.after["spec"]["unschedulable"] != true)
            .then(|| (5, "has lost an administrator's cordon".into()))
    }
}
