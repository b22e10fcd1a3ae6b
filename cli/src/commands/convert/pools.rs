//! The pools in which the configs meet, and the proof that their hosts get the same afterwards.

use std::collections::BTreeSet;

use mco_crds::names::label::ROLE;
use mco_crds::names::{MASTER, WORKER};
use mco_manifests::{Kind, Object};
use mco_render::HostConfig;
use mco_render::plan::{DisruptionPolicy, Plan};
use serde_json::json;

use super::split::Conversion;
use crate::change::{Change, Request};
use crate::snapshot::Snapshot;

/// Adds a pool for each role that none selects. A custom pool takes a built-in role too.
pub(super) fn add_likely_pools(snapshot: &mut Snapshot) {
    let mut roles = BTreeSet::new();
    for source in snapshot.sources() {
        if !snapshot.pools().any(|pool| pool.selects(source)) {
            roles.extend(source.label(ROLE).map(str::to_owned));
        }
    }
    for role in roles {
        let built_in_role = if role.contains(MASTER) {
            MASTER
        } else {
            WORKER
        };
        let has_role = json!({"key": ROLE, "operator": "In", "values": [role, built_in_role]});
        let pool = json!({
            "metadata": {"name": role},
            "spec": {"machineConfigSelector": {"matchExpressions": [has_role]}},
        });
        if snapshot.find_pool(&role).is_none() {
            snapshot.put(Object::new(Kind::MachineConfigPool, pool));
        }
    }
}

/// Makes the conversions on a copy, and describes the first way in which a host could tell.
pub(super) fn find_difference(before: &Snapshot, conversions: &[Conversion]) -> Option<String> {
    let mut with_remainders = before.clone();
    let mut request = Request::default();
    for conversion in conversions {
        with_remainders.remove(&conversion.original);
        if let Some(remainder) = &conversion.remainder {
            with_remainders.put(Object::new(Kind::MachineConfig, json!(remainder)));
        }
        if let Some(node_config) = &conversion.node_config {
            request
                .applied
                .push(Object::new(Kind::NodeConfig, json!(node_config)));
        }
    }
    let mut problems = Vec::new();
    let after = Change::make(&with_remainders, &request, &mut problems).after;

    for pool in before.pools() {
        let Some(old) = before.render(&pool, &mut Vec::new()) else {
            continue;
        };
        let Some(new) = after.render(&pool, &mut problems) else {
            break;
        };
        if !is_same_on_hosts(&old.host, &new.host) {
            return Some(format!("the config of pool {} would change", pool.name()));
        }
    }
    let error = problems.iter().find(|problem| problem.is_error())?;
    Some(error.to_string())
}

fn is_same_on_hosts(old: &HostConfig, new: &HostConfig) -> bool {
    old.entries() == new.entries()
        && old.units() == new.units()
        && old.users() == new.users()
        && old.kernel_arguments() == new.kernel_arguments()
        && Plan::new(old, new, &DisruptionPolicy::default())
            .actions()
            .is_empty()
}
