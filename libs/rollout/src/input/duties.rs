//! Tells the fleet what each pool asks of its nodes.

use std::collections::BTreeMap;

use mco_crds::parsed::ValidatedRolloutPolicy;

use super::cluster::Pool;
use crate::fleet::PoolDuties;
use crate::record::Record;

impl PoolDuties {
    /// The duties of a pool that has this valid rollout policy, if any, and this stored record.
    pub fn new(policy: Option<&ValidatedRolloutPolicy>, record: &Record) -> Self {
        let mut duties = Self::default();
        let Some(policy) = policy else {
            return duties;
        };
        duties.reboots_when_required = policy.reboots_when_required;
        duties.patch_scope = policy
            .patching
            .as_ref()
            .map(|patching| patching.scope.clone());

        // A round for another scope patches no further node. A new round is about to replace it.
        if let Some(round) = &record.patching
            && duties.patch_scope.as_ref() == Some(&round.scope)
        {
            duties.patch_round = Some(round.began);
            duties.failed_patches = round.failed.clone();
        }
        duties
    }

    /// The duties of each of these pools, for [`Fleet::set_duties`](crate::Fleet::set_duties).
    pub fn of_pools(pools: &[Pool]) -> BTreeMap<String, Self> {
        let mut duties = BTreeMap::new();
        for pool in pools {
            let pool_duties = Self::new(pool.valid_policy(), &pool.loaded.record);
            duties.insert(pool.name.to_owned(), pool_duties);
        }
        duties
    }
}
