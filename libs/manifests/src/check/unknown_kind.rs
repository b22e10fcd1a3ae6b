//! Checks a document whose kind we do not read.
//!
//! Most such documents, a Namespace for example, do not concern us. But if a misspelled
//! MachineConfig were skipped in silence, a preview would be wrong. So near misses are reported.

use mco_crds::diagnostic::Severity;
use serde_json::Value;
use strsim::osa_distance;

use crate::kind::{Kind, TypeMeta};
use crate::position::Origin;
use crate::problem::Problem;

const MACHINE_CONFIG_GROUP: &str = "machineconfiguration.openshift.io";
const OWN_GROUP: &str = "mco-rs.dev";

/// A document in one of these groups cannot be another project's kind of a similar name. The first
/// two stand for an `apiVersion` that is missing, and for one that names no group.
const FAMILIAR_GROUPS: [&str; 6] = [
    "",
    "v1",
    "config.openshift.io",
    "operator.openshift.io",
    "performance.openshift.io",
    OWN_GROUP,
];

/// The kinds of OpenShift whose names are long enough to be recognised when they are misspelled.
const DISTINCTIVE_KINDS_OF_OPENSHIFT: [Kind; 4] = [
    Kind::ImageDigestMirrorSet,
    Kind::ImageTagMirrorSet,
    Kind::ImageContentSourcePolicy,
    Kind::PerformanceProfile,
];

/// The kinds of the MachineConfig group that only report. A dump of a cluster may contain them.
const IGNORED_KINDS: [&str; 2] = ["MachineConfigNode", "MachineOSBuild"];

const MAX_TYPOS_IN_KIND: usize = 2;
const MAX_TYPOS_IN_GROUP: usize = 4;
const MAX_TYPOS_IN_OWN_GROUP: usize = 3;
/// A text this long cannot be a misspelling of one of our names, and would be slow to compare.
const TOO_LONG_TO_COMPARE: usize = 80;

/// What a document of an unknown kind is.
pub(crate) enum UnknownKind {
    /// It does not concern us.
    Unrelated,
    /// It configures a machine, but is not a MachineConfig. A repository may hold such files.
    ForAnotherTool(Problem),
    /// It is one of our objects, with a mistake.
    Mistaken(Problem),
    /// It is one of our objects with no `apiVersion`, which only a patch may leave out.
    WithoutApiVersion(Kind, Problem),
    /// It is in our API group, so it may change nodes.
    Unfamiliar(Problem),
}

pub(crate) fn judge_unknown_kind(
    document: &Value,
    type_meta: &TypeMeta,
    origin: &Origin,
) -> UnknownKind {
    let kind = type_meta.kind.as_str();
    if kind.is_empty() {
        return judge_missing_kind(document, type_meta, origin);
    }
    // Lists of resources, as in RBAC tools or owner references, name a kind without being one.
    if type_meta.api_version.is_empty()
        && document["metadata"].is_null()
        && document["spec"].is_null()
    {
        return UnknownKind::Unrelated;
    }
    if let Some(intended) = intended_kind(document, type_meta) {
        let problem = misspelled(type_meta, intended, origin);
        if kind == intended.name() && document["apiVersion"].is_null() {
            return UnknownKind::WithoutApiVersion(intended, problem);
        }
        return UnknownKind::Mistaken(problem);
    }
    if is_in_our_groups(type_meta) && !IGNORED_KINDS.contains(&kind) {
        let problem = format!("kind {kind:?} is not known, so it is left out");
        let warning = Problem::new(Severity::Warning, &problem, "check its spelling");
        return UnknownKind::Unfamiliar(warning.with_origin(origin.field("kind")));
    }
    UnknownKind::Unrelated
}

fn judge_missing_kind(document: &Value, type_meta: &TypeMeta, origin: &Origin) -> UnknownKind {
    if document.get("variant").is_some() && document.get("version").is_some() {
        return UnknownKind::ForAnotherTool(error_at(
            origin.field("variant"),
            "this is a Butane config, not a MachineConfig",
            "write variant: openshift, which kubectl mco reads and butane translates",
        ));
    }
    if document.get("ignition").is_some() {
        return UnknownKind::ForAnotherTool(error_at(
            origin.field("ignition"),
            "this is a bare Ignition config, not a MachineConfig",
            "put it under spec.config of a MachineConfig; \
             kubectl mco create NAME --ignition FILE does that",
        ));
    }
    if has_machine_config_spec(document) || is_in_our_groups(type_meta) {
        return UnknownKind::Mistaken(error_at(
            origin.field("apiVersion"),
            "kind is missing",
            "add kind: MachineConfig, or the kind that this is",
        ));
    }
    UnknownKind::Unrelated
}

/// The kind of ours that the author of the document probably meant.
fn intended_kind(document: &Value, type_meta: &TypeMeta) -> Option<Kind> {
    // Other projects have a MachineConfig too, so a similar name alone is not enough.
    let group = type_meta.group();
    let seems_meant_for_us = FAMILIAR_GROUPS.contains(&group)
        || is_similar(group, MACHINE_CONFIG_GROUP, MAX_TYPOS_IN_GROUP)
        || is_similar(group, OWN_GROUP, MAX_TYPOS_IN_OWN_GROUP)
        || has_machine_config_spec(document);
    if !seems_meant_for_us {
        return None;
    }

    Kind::CUSTOM_RESOURCES
        .into_iter()
        .chain(DISTINCTIVE_KINDS_OF_OPENSHIFT)
        .filter(|kind| is_similar(&type_meta.kind, kind.name(), MAX_TYPOS_IN_KIND))
        .min_by_key(|kind| osa_distance(&type_meta.kind, kind.name()))
}

fn misspelled(type_meta: &TypeMeta, intended: Kind, origin: &Origin) -> Problem {
    let api_version = intended.resource().api_version;
    let remedy = format!("write apiVersion: {api_version} and kind: {intended}");
    if type_meta.kind == intended.name() {
        let problem = format!("apiVersion {:?} is not known", type_meta.api_version);
        error_at(origin.field("apiVersion"), &problem, &remedy)
    } else {
        let problem = format!("kind {:?} is not known", type_meta.kind);
        error_at(origin.field("kind"), &problem, &remedy)
    }
}

fn is_in_our_groups(type_meta: &TypeMeta) -> bool {
    [MACHINE_CONFIG_GROUP, OWN_GROUP].contains(&type_meta.group())
}

fn has_machine_config_spec(document: &Value) -> bool {
    document.pointer("/spec/config/ignition").is_some()
        || document.pointer("/spec/kernelArguments").is_some()
}

/// Whether `written` differs from `known` by at most `max_typos` edits, ignoring case.
fn is_similar(written: &str, known: &str, max_typos: usize) -> bool {
    written.len() < TOO_LONG_TO_COMPARE
        && osa_distance(&written.to_lowercase(), &known.to_lowercase()) <= max_typos
}

fn error_at(origin: Origin, problem: &str, remedy: &str) -> Problem {
    Problem::new(Severity::Error, problem, remedy).with_origin(origin)
}
