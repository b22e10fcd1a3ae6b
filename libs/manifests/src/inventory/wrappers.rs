//! Recognises the documents from which another program makes objects that can change nodes, such as
//! OpenShift's Template and Hive's SyncSet.

use mco_crds::diagnostic::{Severity, quoted};
use serde_json::Value;

use super::Purpose;
use crate::kind::{Kind, TypeMeta, known_kind};
use crate::position::Origin;
use crate::problem::Problem;

/// The groups and the kinds that name other files or objects, which may hold anything.
const GENERATORS: [(&str, &str); 4] = [
    ("policy.open-cluster-management.io", "PolicyGenerator"),
    ("ran.openshift.io", "PolicyGenTemplate"),
    ("ran.openshift.io", "SiteConfig"),
    ("siteconfig.open-cluster-management.io", "ClusterInstance"),
];

/// An object has one of these keys. A mere reference to an object has none.
const KEYS_OF_AN_OBJECT: [&str; 4] = ["metadata", "spec", "data", "patch"];

/// The warning for a document of an unknown kind, if it stands for objects that matter.
pub(super) fn warning_for_wrapper(
    document: &Value,
    origin: &Origin,
    purpose: Purpose,
) -> Option<Problem> {
    let type_meta = TypeMeta::of(document);
    if type_meta.kind.is_empty() {
        return None;
    }

    let kind = quoted(&type_meta.kind);
    let is_generator = GENERATORS.contains(&(type_meta.group(), &type_meta.kind));
    let problem = match find_inner_kind(document, purpose) {
        Some(inner) => format!("the {inner} inside this {kind} is left out"),
        None if is_generator && purpose == Purpose::Preview => {
            format!("the objects that are made from this {kind} are left out")
        }
        None => return None,
    };
    let remedy = match type_meta.kind.as_str() {
        "Template" => "pipe oc process --local -f FILE into -f -",
        _ => "pass the objects themselves, as they will be applied",
    };
    Some(Problem::new(Severity::Warning, &problem, remedy).with_origin(origin.field("kind")))
}

fn find_inner_kind(value: &Value, purpose: Purpose) -> Option<Kind> {
    let is_object = KEYS_OF_AN_OBJECT.iter().any(|key| !value[key].is_null());
    if is_object
        && value["kind"].is_string()
        && let Some(kind) = known_kind(value)
        && matters(kind, purpose)
    {
        return Some(kind);
    }

    let find = |inner| find_inner_kind(inner, purpose);
    match value {
        Value::Array(items) => items.iter().find_map(find),
        Value::Object(fields) => fields.values().find_map(find),
        _ => None,
    }
}

/// A review misses only what it has checks for. A preview misses all that can change nodes.
fn matters(kind: Kind, purpose: Purpose) -> bool {
    match kind {
        _ if kind.is_mostly_unrelated() => false,
        Kind::Other(_) => purpose == Purpose::Preview,
        _ => true,
    }
}
