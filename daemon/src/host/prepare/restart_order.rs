//! Puts the restart of a unit after the restarts of the units that it needs.
//!
//! For most services a restart is over as soon as the process exists. If a unit that the service needs
//! is restarted next, the service dies as it starts, and a good update is undone.

use std::collections::{BTreeMap, BTreeSet};

use mco_crds::HostFacts;

use crate::host::state::ServiceAction;
use crate::systemd::Systemd;

/// For each unit that an update restarts, the units that must be up before it starts.
type Predecessors = BTreeMap<String, BTreeSet<String>>;

pub(super) fn sort(
    systemd: &Systemd,
    facts: &HostFacts,
    actions: &[ServiceAction],
) -> anyhow::Result<Vec<ServiceAction>> {
    let mut predecessors = Predecessors::new();
    for action in actions {
        if let ServiceAction::Restart(unit) = action {
            predecessors.insert(unit.clone(), systemd.units_that_start_before(unit)?);
        }
    }

    // The kubelet exits if it finds no runtime, but its unit rarely says that it needs one.
    if let Some(kubelet) = &facts.kubelet
        && let Some(runtime) = facts.runtime
        && let Some(before_kubelet) = predecessors.get_mut(&kubelet.unit)
    {
        before_kubelet.insert(runtime.unit().to_owned());
    }
    Ok(postpone_restarts(actions, &predecessors))
}

/// Keeps the order of `actions`, except that a restart waits for those of its unit's predecessors.
fn postpone_restarts(actions: &[ServiceAction], predecessors: &Predecessors) -> Vec<ServiceAction> {
    let mut waiting = actions.to_vec();
    let mut sorted = Vec::new();
    while !waiting.is_empty() {
        let is_free = |action| {
            !waiting
                .iter()
                .any(|other| must_follow(action, other, predecessors))
        };
        // If units follow each other in a circle, none is free, and the first one goes.
        let next = waiting.iter().position(is_free).unwrap_or(0);
        sorted.push(waiting.remove(next));
    }

    // Two restarts of one unit may have ended up in a row.
    sorted.dedup();
    sorted
}

fn must_follow(action: &ServiceAction, other: &ServiceAction, predecessors: &Predecessors) -> bool {
    let (ServiceAction::Restart(unit), ServiceAction::Restart(other_unit)) = (action, other) else {
        return false;
    };
    predecessors
        .get(unit)
        .is_some_and(|earlier_units| earlier_units.contains(other_unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter restarts the unit of that name, and `!` reloads systemd. `orders` has pairs such
    /// as `ab`, which says that `a` starts before `b`.
    fn sorted(letters: &str, orders: &[&str]) -> String {
        let action_of = |letter| match letter {
            '!' => ServiceAction::DaemonReload,
            unit => ServiceAction::Restart(unit.to_string()),
        };
        let actions = Vec::from_iter(letters.chars().map(action_of));

        let mut predecessors = Predecessors::new();
        for order in orders {
            let (earlier, later) = order.split_at(1);
            let earlier_units = predecessors.entry(later.to_owned()).or_default();
            earlier_units.insert(earlier.to_owned());
        }

        let sorted = postpone_restarts(&actions, &predecessors);
        String::from_iter(sorted.iter().map(|action| action.unit().unwrap_or("!")))
    }

    #[test]
    fn actions_that_need_nothing_keep_their_order() {
        assert_eq!(sorted("c!abc", &["xa", "xc"]), "c!abc");
    }

    #[test]
    fn a_restart_waits_for_the_whole_chain_that_it_needs() {
        assert_eq!(sorted("!cbad", &["ab", "bc"]), "!abcd");
    }

    #[test]
    fn a_unit_restarts_once_after_the_last_restart_of_what_it_needs() {
        assert_eq!(sorted("baxab", &["ab"]), "axab");
    }

    #[test]
    fn a_circle_loses_no_restart() {
        assert_eq!(sorted("ab", &["ab", "ba"]), "ab");
    }
}
