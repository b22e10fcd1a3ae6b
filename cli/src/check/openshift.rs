//! Finds what a release of OpenShift refuses, and our own controller accepts.

use mco_crds::names::{MASTER, WORKER, label};
use mco_manifests::{Kind, Object, Problem};
use mco_render::Severity;
use serde_json::Value;

use crate::openshift::{Behavior, Version};
use crate::snapshot::Pool;

/// A pool without a built-in role gets none of OpenShift's own files, so its nodes stop working.
pub(super) fn check_pool_for_openshift(pool: &Pool, version: Version, problems: &mut Vec<Problem>) {
    let keys = ["spec", "machineConfigSelector"];
    let remedy = "select the role worker beside the pool's own, with the operator In";

    if version.has(Behavior::RefusesPoolsWithoutBuiltInRole) {
        if !passes_admission(&pool.object.spec()["machineConfigSelector"], version) {
            let problem =
                format!("OpenShift {version} refuses a pool that does not inherit the role worker");
            problems.push(
                pool.object
                    .problem(Severity::Error, &keys, &problem, remedy),
            );
        }
    } else if !pool.selects_role(WORKER) && !pool.selects_role(MASTER) {
        let problem =
            "it does not inherit the role worker, so its nodes lose OpenShift's own files";
        problems.push(
            pool.object
                .problem(Severity::Warning, &keys, problem, remedy),
        );
    }
}

/// OpenShift's admission policy looks at how the selector is written, and not at what it matches.
fn passes_admission(selector: &Value, version: Version) -> bool {
    let role = &selector["matchLabels"][label::ROLE];
    let is_arbiter = role == "arbiter" && version.has(Behavior::HasArbiterPool);
    if role == MASTER || role == WORKER || is_arbiter {
        return true;
    }

    for expression in selector["matchExpressions"]
        .as_array()
        .into_iter()
        .flatten()
    {
        let mut values = expression["values"].as_array().into_iter().flatten();
        let operator = if values.any(|value| value == WORKER) {
            "In"
        } else {
            "NotIn"
        };
        if expression["key"] == label::ROLE && expression["operator"] == operator {
            return true;
        }
    }
    false
}

/// OpenShift reads only the object `cluster` of some kinds.
pub(super) fn check_name_of_only_object(object: &Object, problems: &mut Vec<Problem>) {
    let is_only_one = matches!(
        object.kind,
        Kind::Image | Kind::OpenShiftNodeConfig | Kind::Proxy
    );
    if is_only_one && !["", "cluster"].contains(&object.name.as_str()) {
        let problem = "OpenShift reads only one object of this kind, so this one would be ignored";
        let keys = ["metadata", "name"];
        problems.push(object.problem(Severity::Warning, &keys, problem, "name it cluster"));
    }
}
