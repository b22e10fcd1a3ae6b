//! Two absences that are not taken for consent. Each holds a pool until an administrator accepts it.

use std::collections::BTreeSet;

use mco_crds::names::{MASTER, NO_CONFIG};

use crate::survey::Survey;
use crate::{Record, RenderedConfigs};

/// What a pool is missing.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Holds {
    /// Configs that nodes run, that the cluster lacks and that the inputs do not reproduce.
    pub(crate) unknown_configs: BTreeSet<String>,
    /// How many Nodes the control plane has lost.
    pub(crate) missing_control_plane: usize,
}

impl Holds {
    /// Finds them, and brings the record's part in them up to date.
    pub(crate) fn find(
        record: &mut Record,
        survey: &Survey,
        configs: &dyn RenderedConfigs,
    ) -> Self {
        Self {
            unknown_configs: unknown_configs(record, survey, configs),
            missing_control_plane: missing_control_plane(record, survey),
        }
    }
}

fn unknown_configs(
    record: &mut Record,
    survey: &Survey,
    configs: &dyn RenderedConfigs,
) -> BTreeSet<String> {
    let mut missing = BTreeSet::new();
    for group in survey.managed() {
        let current = &*group.state.current;
        let is_known = current.is_empty()
            || current == NO_CONFIG
            || current == record.wanted
            || configs.exists(current);
        if !is_known {
            missing.insert(current.to_owned());
        }
    }
    // An acceptance ends when no node in the cluster runs that config any more.
    record.accepted.retain(|config| {
        survey
            .fleet
            .all_groups()
            .any(|(node, _)| *node.current == **config)
    });
    missing.difference(&record.accepted).cloned().collect()
}

fn missing_control_plane(record: &mut Record, survey: &Survey) -> usize {
    let has_control_plane =
        survey.pool == MASTER || survey.count(|group| group.state.control_plane) > 0;
    if !has_control_plane {
        return 0;
    }
    let nodes = survey.fleet.control_plane_nodes();
    record.control_plane_size = record.control_plane_size.max(largest_odd(nodes));
    record.control_plane_size.saturating_sub(nodes)
}

/// An even size is a step on the way, as when a new node joins before an old one leaves.
pub(crate) fn largest_odd(at_most: usize) -> usize {
    if at_most.is_multiple_of(2) {
        at_most.saturating_sub(1)
    } else {
        at_most
    }
}
