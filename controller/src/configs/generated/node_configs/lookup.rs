//! Finds the values that NodeConfigs refer to, among the cached ConfigMaps and Secrets.

use std::collections::BTreeMap;

use mco_common::ApiError;
use mco_crds::DataKeyReference;
use mco_render::node_config::{EncryptedValue, MissingData, ReferencedData};

use crate::observe::{CachedSecret, KeptValue, NodeConfigSnapshot};

/// A Secret of ours holds the value twice, and may have 1 MiB.
const MAX_SECRET_BYTES: usize = 256 << 10;

/// The Secrets that this reconcile has tried to keep a new value of, each with the result.
pub(in crate::configs::generated) type NewValues = BTreeMap<DataKeyReference, Result<(), ApiError>>;

pub(super) struct Lookup<'a> {
    pub(super) objects: &'a NodeConfigSnapshot,
    pub(super) new_values: &'a NewValues,
}

impl ReferencedData for Lookup<'_> {
    fn config_map_value(&self, reference: &DataKeyReference) -> Result<Vec<u8>, MissingData> {
        let config_map = self.objects.config_maps.get(&reference.name);
        let value = config_map.ok_or(MissingData::Object)?.get(&reference.key);
        value.cloned().ok_or(MissingData::Key)
    }

    fn secret_value(&self, reference: &DataKeyReference) -> Result<EncryptedValue, MissingData> {
        let value = present_value(self.objects, reference)?;
        if let Some(kept) = find_kept(self.objects, reference, value) {
            return Ok(kept.encrypted.clone());
        }
        Err(MissingData::Unusable(
            match self.new_values.get(reference) {
                Some(Err(error)) => format!("cannot be kept for rollbacks: {error}"),
                _ => "has not been kept for rollbacks yet".to_owned(),
            },
        ))
    }
}

/// The value that a user's Secret has now.
pub(super) fn present_value<'a>(
    objects: &'a NodeConfigSnapshot,
    reference: &DataKeyReference,
) -> Result<&'a [u8], MissingData> {
    let secret = objects.secrets.get(&reference.name);
    let Some(CachedSecret::OfUser(data)) = secret.map(|secret| secret.value()) else {
        return Err(MissingData::Object);
    };
    let value = data.get(&reference.key).ok_or(MissingData::Key)?;
    if value.len() > MAX_SECRET_BYTES {
        return Err(MissingData::Unusable("is larger than 256 KiB".to_owned()));
    }
    Ok(value)
}

/// Our copy of one value of a Secret.
///
/// A restore from a backup may bring the first copy back after we have made a second. The first
/// wins, because the nodes run configs that name its version.
pub(super) fn find_kept<'a>(
    objects: &'a NodeConfigSnapshot,
    reference: &DataKeyReference,
    value: &[u8],
) -> Option<&'a KeptValue> {
    let mut copies = Vec::new();
    for secret in objects.secrets.values() {
        if let CachedSecret::Kept(kept) = secret.value()
            && kept.keeping.from == *reference
            && kept.value == value
        {
            copies.push(kept.as_ref());
        }
    }
    copies.into_iter().min_by_key(|kept| kept.keeping.since)
}
