//! Makes sure that a unit's last restart comes after the restarts of the units that it needs.
//!
//! For most services a restart is over as soon as the process exists. If a unit that the service needs
//! is restarted next, the service dies as it starts, and a good update is undone.
//!
//! Such a restart is repeated, and not moved, because the actions in between may rely on their order.

use std::collections::{BTreeMap, BTreeSet};

use mco_crds::HostFacts;

use crate::host::state::ServiceAction;
use crate::systemd::Systemd;

/// For each unit that an update restarts, the units that must be up before it starts.
type Predecessors = BTreeMap<String, BTreeSet<String>>;

/// Returns `actions`, with each restart that comes too early made again after what its unit needs.
pub(super) fn put_in_order(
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
    Ok(repeat_early_restarts(actions, &predecessors))
}

fn repeat_early_restarts(
    actions: &[ServiceAction],
    predecessors: &Predecessors,
) -> Vec<ServiceAction> {
    let mut ordered = Vec::new();
    for action in actions {
        let next_actions = with_repeats(action, &ordered, predecessors);

        // A restart that would be repeated with no other action in between is needed only once.
        while let Some(last) = ordered.last()
            && next_actions.contains(last)
        {
            ordered.pop();
        }
        ordered.extend(next_actions);
    }
    ordered
}

/// `action`, followed by those earlier restarts that must come after it, or after one another.
fn with_repeats(
    action: &ServiceAction,
    earlier_actions: &[ServiceAction],
    predecessors: &Predecessors,
) -> Vec<ServiceAction> {
    let mut actions = vec![action.clone()];
    for earlier in last_of_each(earlier_actions) {
        let came_too_early = actions
            .iter()
            .any(|later| must_follow(earlier, later, predecessors));
        if came_too_early && earlier != action {
            actions.push(earlier.clone());
        }
    }
    actions
}

/// The actions that do not come again later, in their order.
fn last_of_each(actions: &[ServiceAction]) -> Vec<&ServiceAction> {
    let mut last_ones = Vec::new();
    for action in actions {
        last_ones.retain(|earlier| *earlier != action);
        last_ones.push(action);
    }
    last_ones
}

fn must_follow(action: &ServiceAction, other: &ServiceAction, predecessors: &Predecessors) -> bool {
    let ServiceAction::Restart(unit) = action else {
        return false;
    };
    let ServiceAction::Restart(other_unit) = other else {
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
    fn ordered(letters: &str, orders: &[&str]) -> String {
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

        let ordered = repeat_early_restarts(&actions, &predecessors);
        String::from_iter(ordered.iter().map(|action| action.unit().unwrap_or("!")))
    }

    #[test]
    fn actions_that_are_in_order_stay_as_they_are() {
        assert_eq!(ordered("c!abc", &["xa", "ab"]), "c!abc");
    }

    #[test]
    fn restarts_in_a_row_are_put_in_order_and_none_is_repeated() {
        assert_eq!(ordered("!cbad", &["ab", "bc"]), "!abcd");
        assert_eq!(ordered("cba", &["ab", "ac", "bc"]), "abc");
    }

    #[test]
    fn no_restart_moves_past_another_action() {
        assert_eq!(ordered("bxa", &["ab"]), "bxab");
        assert_eq!(ordered("cb!a", &["ab", "bc"]), "bc!abc");
    }

    #[test]
    fn a_circle_loses_no_restart() {
        assert_eq!(ordered("ab", &["ab", "ba"]), "ba");
    }
}
