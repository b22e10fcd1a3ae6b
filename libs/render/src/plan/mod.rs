//! Plans the change from one rendered config to another: what differs, and what a node has to do.
//!
//! [`Plan::new`] finds the differences between the two configs, and asks the [`DisruptionPolicy`]
//! for the [`Action`]s that each one calls for. [`check_on_host`] then finds what cannot work on a
//! given host.

mod action;
mod built_in_rules;
mod differences;
mod disruption_policy;
mod host_check;
mod kubelet;
mod node_config;
mod policy_check;
mod registries;

pub use self::action::{Action, Disruption};
pub use self::differences::ChangeKind;
use self::differences::{Difference, differences};
pub use self::disruption_policy::DisruptionPolicy;
pub use self::host_check::{HostFindings, check_on_host};
use self::kubelet::KubeletChange;
use self::node_config::NodeConfigChange;
pub(crate) use self::node_config::actions_of;
pub use self::policy_check::check_disruption_policy;
use self::registries::REGISTRIES_CONF;
use crate::host::HostConfig;
use crate::item::Item;
use crate::kubelet::kubelet_config_name;
use crate::node_config::CONTAINERD_CONFIG;

/// All changes from one config to another.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    changes: Vec<Change>,
}

/// One item that differs between two configs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// The item that differs.
    pub item: Item,
    /// Whether the item is added, changed or removed.
    pub kind: ChangeKind,
    /// The actions that this change alone calls for.
    pub actions: Vec<Action>,
}

impl Plan {
    /// Compares two configs. The plan has no changes exactly when the two mean the same.
    pub fn new(old: &HostConfig, new: &HostConfig, policy: &DisruptionPolicy) -> Self {
        let mut changes = Vec::new();
        let node_configs = NodeConfigChange { old, new, policy };
        for Difference { item, kind } in differences(old, new) {
            let actions = node_configs
                .actions_for(&item)
                .unwrap_or_else(|| policy.actions_for(&item, old, new));
            changes.push(Change {
                item,
                kind,
                actions,
            });
        }

        let mut plan = Self { changes };
        if let Some(host) = policy.host()
            && !plan.changes.is_empty()
        {
            plan.follow_kubelet(&KubeletChange::new(old, new, host, policy));
        }
        plan
    }

    /// Adds the dormant KubeletConfigs that this update wakes, and gives each changed KubeletConfig
    /// the actions that make it take effect.
    fn follow_kubelet(&mut self, kubelet: &KubeletChange) {
        for path in kubelet.woken_paths() {
            let item = Item::Path(path.to_owned());
            if !self.changes.iter().any(|change| change.item == item) {
                self.changes.push(Change {
                    item,
                    kind: ChangeKind::Changed,
                    actions: Vec::new(),
                });
            }
        }
        for change in &mut self.changes {
            if let Item::Path(path) = &change.item
                && let Some(actions) = kubelet.actions_for(path)
            {
                change.actions = actions;
            }
        }
    }

    /// Adds a change that the meaning of the two configs does not show, unless the plan has one for
    /// `item` already. OpenShift, for example, acts on a file that is merely encoded another way.
    pub fn add_change(
        &mut self,
        item: Item,
        old: &HostConfig,
        new: &HostConfig,
        policy: &DisruptionPolicy,
    ) {
        if self.changes.iter().any(|change| change.item == item) {
            return;
        }
        self.changes.push(Change {
            actions: policy.actions_for(&item, old, new),
            item,
            kind: ChangeKind::Changed,
        });
    }

    /// Leaves out the changes that a host is not going to get, and their actions with them.
    pub fn leave_out(&mut self, is_left_out: impl Fn(&Item) -> bool) {
        self.changes.retain(|change| !is_left_out(&change.item));
    }

    /// The changes, in this order: paths, units, users, the other items of NodeConfigs, the OS, and
    /// first-boot sections. Dormant
    /// KubeletConfigs, and the changes from [`Self::add_change`], come last.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The actions of all changes, in the order of the changes. A reboot replaces all others.
    ///
    /// An action that several changes call for is listed once for each. [`Action::Drain`] can stand
    /// anywhere in the list, although a node drains before it writes anything.
    pub fn actions(&self) -> Vec<Action> {
        if self.disruption() == Disruption::Reboot {
            return vec![Action::Reboot];
        }

        let mut actions = Vec::new();
        for change in &self.changes {
            actions.extend_from_slice(&change.actions);
        }
        actions
    }

    /// Whether the plan restarts this unit, or reboots.
    pub fn restarts(&self, unit: &str) -> bool {
        let actions = self.actions();
        actions.contains(&Action::Reboot) || actions.contains(&Action::Restart(unit.to_owned()))
    }

    /// The greatest disruption that any of the changes causes.
    pub fn disruption(&self) -> Disruption {
        let disruptions = self.changes.iter().map(Change::disruption);
        disruptions.max().unwrap_or(Disruption::None)
    }

    /// The changes that cause [`Self::disruption`]. There are none if nothing is disrupted.
    pub fn causes(&self) -> impl Iterator<Item = &Change> {
        let greatest = self.disruption();
        self.changes
            .iter()
            .filter(move |change| greatest != Disruption::None && change.disruption() == greatest)
    }
}

impl Change {
    /// The disruption that this change alone causes.
    pub fn disruption(&self) -> Disruption {
        let disruptions = self.actions.iter().map(Action::disruption);
        disruptions.max().unwrap_or(Disruption::None)
    }
}

/// Whether [`Plan::new`] or [`check_on_host`] reads what the file at `path` says. For any other file,
/// they depend only on whether its contents are the same in both configs.
pub fn depends_on_contents_of(path: &str) -> bool {
    path == REGISTRIES_CONF || path == CONTAINERD_CONFIG || kubelet_config_name(path).is_some()
}

/// The same as [`DisruptionPolicy`].
#[deprecated(note = "use `DisruptionPolicy`")]
pub type Policy = DisruptionPolicy;
