//! The `onChange` that says what the disruption policy says for an item of a MachineConfig.

use std::collections::BTreeMap;

use mco_crds::OnChange;
use mco_render::plan::{Action, DisruptionPolicy, Plan};
use mco_render::{HostConfig, Item, Source};

use crate::snapshot::Snapshot;

/// The actions of each item of one MachineConfig.
pub(super) struct ItemActions(BTreeMap<Item, Vec<Action>>);

impl ItemActions {
    /// The built-in rules depend on what a host runs, and some on the direction of a change. One
    /// `onChange` has to serve for all of those, so it gets the actions of each.
    pub(super) fn new(
        snapshot: &Snapshot,
        policy: &DisruptionPolicy,
        source: &Source,
        config: &HostConfig,
    ) -> Self {
        let nothing = HostConfig::default();
        let mut actions = BTreeMap::<Item, Vec<Action>>::new();
        for policy in policies_of_hosts(snapshot, policy, source) {
            for plan in [
                Plan::new(&nothing, config, &policy),
                Plan::new(config, &nothing, &policy),
            ] {
                for change in plan.changes() {
                    actions
                        .entry(change.item.clone())
                        .or_default()
                        .extend_from_slice(&change.actions);
                }
            }
        }
        Self(actions)
    }

    /// The `onChange` of an entry that stands for these items.
    pub(super) fn on_change(&self, items: &[Item]) -> OnChange {
        let mut on_change = OnChange::default();
        for action in items.iter().filter_map(|item| self.0.get(item)).flatten() {
            match action {
                Action::Drain => on_change.drain = true,
                Action::DaemonReload => on_change.daemon_reload = true,
                Action::Reload(unit) => add_once(&mut on_change.reload, unit),
                Action::Restart(unit) => add_once(&mut on_change.restart, unit),
                // A reboot makes any change take effect, and replaces all other actions.
                _ => {
                    let mut reboot = OnChange::default();
                    reboot.reboot = true;
                    return reboot;
                }
            }
        }
        on_change
    }
}

/// The policy on each kind of host that gets the config, or the general one if none is known.
fn policies_of_hosts(
    snapshot: &Snapshot,
    policy: &DisruptionPolicy,
    source: &Source,
) -> Vec<DisruptionPolicy> {
    let selectors = snapshot.node_selectors();
    let pools: Vec<_> = snapshot
        .pools()
        .filter(|pool| pool.selects(source))
        .collect();
    let mut nodes: Vec<_> = snapshot.nodes.iter().collect();
    nodes.retain(|node| {
        let pool_name = selectors.membership(node).pool;
        pools
            .iter()
            .any(|pool| pool_name.as_deref() == Some(pool.name()))
    });

    let mut policies = Vec::new();
    for group in snapshot.group_alike(&nodes) {
        policies.push(match &group.facts {
            Some(facts) => policy.on_host(facts),
            None => policy.clone(),
        });
    }
    if policies.is_empty() {
        policies.push(policy.clone());
    }
    policies
}

fn add_once(units: &mut Vec<String>, unit: &String) {
    if !units.contains(unit) {
        units.push(unit.clone());
    }
}
