//! Checks what surrounds a spec, and reports near misses: a MachineConfig that is skipped in silence would make a
//! preview lie.

use mco_render::Severity;
use serde_json::Value;

use crate::object::KINDS;
use crate::{Object, Problem};

const GROUP: &str = "machineconfiguration.openshift.io";

/// On OpenShift a controller turns each of these into MachineConfigs.
const GENERATORS: [&str; 6] = [
    "KubeletConfig",
    "ContainerRuntimeConfig",
    "PerformanceProfile",
    "ImageContentSourcePolicy",
    "ImageDigestMirrorSet",
    "ImageTagMirrorSet",
];

/// The rest of our group, as a dump may have them.
const OTHER_KINDS: [&str; 6] = [
    "MachineConfigNode",
    "MachineOSConfig",
    "MachineOSBuild",
    "PinnedImageSet",
    "OSImageStream",
    "InternalReleaseImage",
];

/// What to say of a document that is none of our kinds: the severity, the key to point at, the problem and the remedy.
pub(crate) fn stranger(
    document: &Value,
    kind: &str,
    api_version: &str,
) -> Option<(Severity, &'static str, String, String)> {
    let error = |key, problem: &str, remedy: &str| {
        Some((Severity::Error, key, problem.to_owned(), remedy.to_owned()))
    };
    let near = |a: &str, b: &str, edits| {
        a.len() < 80 && strsim::osa_distance(&a.to_lowercase(), &b.to_lowercase()) <= edits
    };
    let group = api_version.split('/').next().unwrap_or_default();
    let meant = KINDS[..5]
        .iter()
        .filter(|known| near(kind, known.1, 2))
        .min_by_key(|known| strsim::osa_distance(kind, known.1));
    let has_our_spec = ["/spec/config/ignition", "/spec/kernelArguments"]
        .iter()
        .any(|pointer| document.pointer(pointer).is_some());

    if kind.is_empty() && document.get("variant").is_some() && document.get("version").is_some() {
        let remedy = "translate it first, with variant: openshift, as in: butane FILE | kubectl mco validate -f -";
        error(
            "variant",
            "this is a Butane config, not a MachineConfig",
            remedy,
        )
    } else if kind.is_empty() && document.get("ignition").is_some() {
        let remedy = "put it under spec.config of a MachineConfig; kubectl mco create NAME --ignition FILE does that";
        error(
            "ignition",
            "this is a bare Ignition config, not a MachineConfig",
            remedy,
        )
    } else if kind.is_empty() && (has_our_spec || group == GROUP) {
        error(
            "apiVersion",
            "kind is missing",
            "add kind: MachineConfig, or the kind that this is",
        )
    } else if let Some((_, name, own)) = meant.filter(|_| {
        ["", "v1", "operator.openshift.io", "mco-rs.dev"].contains(&group)
            || near(group, GROUP, 4)
            || has_our_spec
    }) {
        let (key, found) = if kind == *name {
            ("apiVersion", api_version)
        } else {
            ("kind", kind)
        };
        error(
            key,
            &format!("{key} {found:?} is not known"),
            &format!("write apiVersion: {own} and kind: {name}"),
        )
    } else if GENERATORS.contains(&kind) {
        let problem = format!(
            "a {kind} changes nodes through MachineConfigs that a controller generates, and is left out here"
        );
        Some((
            Severity::Warning,
            "kind",
            problem,
            "expect it to cost a rollout of its own".into(),
        ))
    } else if group == GROUP && !OTHER_KINDS.contains(&kind) {
        let problem = format!("kind {kind:?} is not known, so it is left out");
        Some((
            Severity::Warning,
            "kind",
            problem,
            "check its spelling".into(),
        ))
    } else {
        None
    }
}

/// What the API server would refuse or drop outside the spec.
pub(crate) fn envelope_problems(object: &Object) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut error = |keys: &[&str], problem: &str, remedy: &str| {
        problems.push(object.problem(Severity::Error, keys, problem, remedy))
    };
    let is_label = |part: &str| {
        let inner = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        !part.is_empty()
            && part.chars().all(inner)
            && !part.starts_with('-')
            && !part.ends_with('-')
    };
    let name = ["metadata", "name"];
    match &object.value["metadata"]["name"] {
        Value::Null => error(
            &name,
            "the name is missing",
            "add one, such as 50-worker-chrony",
        ),
        Value::String(text) if text.contains("{{") => error(
            &name,
            "this is an unrendered template",
            "render it first, with helm template",
        ),
        Value::String(text) if text.len() <= 253 && text.split('.').all(is_label) => {}
        _ => error(
            &name,
            "the name is invalid",
            "write a string of up to 253 lower-case letters, digits, dashes and dots",
        ),
    }
    for map in ["labels", "annotations"] {
        match &object.value["metadata"][map] {
            Value::Object(pairs) => {
                for (key, value) in pairs {
                    match value {
                        Value::String(text) if map == "labels" && text.contains("{{") => {
                            error(
                                &["metadata", map, key],
                                "this is an unrendered template",
                                "render it first, with helm template",
                            );
                        }
                        Value::String(text) if map == "labels" && !is_label_value(text) => {
                            error(
                                &["metadata", map, key],
                                "the value is invalid",
                                "write up to 63 letters, digits, dashes, dots and underscores",
                            );
                        }
                        Value::String(_) | Value::Null => {}
                        _ => error(
                            &["metadata", map, key],
                            "the value is not a string",
                            "put it in quotes",
                        ),
                    }
                }
            }
            Value::Null => {}
            _ => error(
                &["metadata", map],
                "this is not a mapping",
                "write key: value on each line, with no dash",
            ),
        }
    }
    let keys = object
        .value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key.as_str());
    for key in
        keys.filter(|key| !["apiVersion", "kind", "metadata", "spec", "status"].contains(key))
    {
        let remedy = "check its spelling and its indentation: it may belong under metadata or spec";
        problems.push(object.problem(
            Severity::Warning,
            &[key],
            "this key is unknown here, and is ignored",
            remedy,
        ));
    }
    problems
}

fn is_label_value(text: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    text.is_empty()
        || text.len() <= 63
            && text.starts_with(edge)
            && text.ends_with(edge)
            && text.chars().all(|c| edge(c) || "-_.".contains(c))
}
