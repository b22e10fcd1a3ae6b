//! Keeps each value of a Secret for as long as a NodeConfig or a MachineConfig needs it. That is what
//! lets a rollback bring an old value back.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use mco_common::{ApiError, Store, Stored};
use mco_crds::DataKeyReference;

use super::lookup::{NewValues, find_kept, present_value};
use crate::configs::observation::Observation;
use crate::configs::version_gate::OpenVersionGate;
use crate::observe::{CachedSecret, Keeping, KeptValue, NodeConfigSnapshot};

/// A restore of the whole cluster brings the objects back one by one. So a value that another
/// installation kept stays for this long, in case the config that needs it is still to come.
const RESTORE_GRACE_PERIOD: SignedDuration = SignedDuration::from_hours(1);

/// Makes a copy of each value that a NodeConfig refers to, unless there is one.
pub(in crate::configs::generated) async fn keep_new_values(
    secrets: &Store<CachedSecret>,
    objects: &NodeConfigSnapshot,
    gate: &OpenVersionGate,
) -> NewValues {
    let mut new_values = NewValues::new();
    for (reference, value) in referenced_values(objects) {
        if find_kept(objects, reference, value).is_some() {
            continue;
        }
        let keeping = Keeping {
            from: reference.clone(),
            since: Timestamp::now().as_millisecond(),
            installation: gate.controller_config().metadata.uid.clone(),
        };
        if let Ok(kept) = KeptValue::new(keeping, value) {
            new_values.insert(reference.clone(), secrets.create(&kept.to_secret()).await);
        }
    }
    new_values
}

/// Returns the errors of the deletions that failed.
pub(in crate::configs::generated) async fn delete_unused_values(
    secrets: &Store<CachedSecret>,
    observation: &Observation,
    gate: &OpenVersionGate,
) -> Vec<ApiError> {
    let mut errors = Vec::new();
    for secret in find_unused(observation, gate, Timestamp::now()) {
        errors.extend(secrets.delete(secret).await.err());
    }
    errors
}

fn referenced_values(objects: &NodeConfigSnapshot) -> Vec<(&DataKeyReference, &[u8])> {
    let node_configs = objects.node_configs.values();
    let references = node_configs.flat_map(|node_config| &node_config.secret_references);
    let mut values = Vec::new();
    for reference in BTreeSet::from_iter(references) {
        if let Ok(value) = present_value(objects, reference) {
            values.push((reference, value));
        }
    }
    values
}

fn find_unused<'a>(
    observation: &'a Observation,
    gate: &OpenVersionGate,
    now: Timestamp,
) -> Vec<&'a Stored<CachedSecret>> {
    let in_use = versions_in_use(observation);
    let mut unused = Vec::new();
    for secret in observation.node_configs().secrets.values() {
        let CachedSecret::Kept(kept) = secret.value() else {
            continue;
        };
        let is_ours = kept.keeping.installation == gate.controller_config().metadata.uid;
        let age = now.duration_since(kept.created.unwrap_or(now));
        let may_be_part_of_a_restore = !is_ours && age < RESTORE_GRACE_PERIOD;
        if !in_use.contains(&kept.encrypted.version) && !may_be_part_of_a_restore {
            unused.push(secret.as_ref());
        }
    }
    unused
}

/// The present values of the Secrets, and those that any MachineConfig names. A rendered config stays
/// for as long as its pool's history lists it.
fn versions_in_use(observation: &Observation) -> BTreeSet<String> {
    let mut versions = BTreeSet::new();
    let objects = observation.node_configs();
    for (reference, value) in referenced_values(objects) {
        let kept = find_kept(objects, reference, value);
        versions.extend(kept.map(|kept| kept.encrypted.version.clone()));
    }
    for config in observation.snapshot.configs.values() {
        if let Some(items) = config.source().and_then(|source| source.node_items()) {
            versions.extend(items.secret_versions());
        }
        if let Some(target) = config.target() {
            versions.extend(target.secret_versions().iter().cloned());
        }
    }
    versions
}
