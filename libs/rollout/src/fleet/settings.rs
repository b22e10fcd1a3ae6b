//! What the state of a node depends on, besides the Node itself.

use std::collections::{BTreeMap, BTreeSet};

use mco_crds::Order;

use super::duties::PoolDuties;

/// The settings of those pools that differ from the default.
#[derive(Clone, Default)]
pub(super) struct PoolSettings {
    pub(super) orders: BTreeMap<String, Order>,
    pub(super) duties: BTreeMap<String, PoolDuties>,
}

impl PoolSettings {
    pub(super) fn duties_of(&self, pool: &str) -> &PoolDuties {
        static NO_DUTIES: PoolDuties = PoolDuties {
            reboots_when_required: false,
            patch_scope: None,
            patch_round: None,
            failed_patches: BTreeSet::new(),
        };
        self.duties.get(pool).unwrap_or(&NO_DUTIES)
    }
}
