//! Works out which items an update changes, and how each change is undone.

use std::collections::BTreeSet;

use anyhow::Context;
use mco_crds::HostFacts;
use mco_render::HostConfig;
use serde::{Deserialize, Serialize};

use super::accounts::{Membership, Password, User};
use super::blocks::Blocks;
use super::item::Item;
use super::kind::{Kind, Planning};
use super::module::Module;
use super::registry_directory::RegistryDirectory;
use super::sysctl::Sysctl;
use super::trust::Trust;
use super::unit_state::UnitState;
use crate::rootfs::Root;

type Plan = fn(&mut Planning) -> anyhow::Result<Vec<Item>>;

/// The kinds whose items stay with a config, in the order in which they are applied. A user comes
/// before the keys, and a module before its sysctls.
const KINDS: [Plan; 8] = [
    User::plan,
    Membership::plan,
    Blocks::plan,
    Trust::plan,
    RegistryDirectory::plan,
    Module::plan,
    Sysctl::plan,
    UnitState::plan,
];

/// One item of an installed config. Its JSON is part of the stored state.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ManagedItem {
    pub(crate) desired: Item,
    /// What is applied when no config has the item any more.
    pub(crate) original: Item,
}

/// The change of one item in an update. Its JSON is part of the stored state.
#[derive(Serialize, Deserialize)]
pub(crate) struct Step {
    /// What an undo applies.
    pub(crate) before: Item,
    pub(crate) after: Item,
}

pub(crate) struct PlannedItems {
    pub(crate) managed: Vec<ManagedItem>,
    /// An undo takes these in the opposite order.
    pub(crate) steps: Vec<Step>,
    /// The names of the items that have drifted, and that the update leaves as they are.
    pub(crate) spared: BTreeSet<String>,
    pub(crate) warnings: Vec<String>,
}

/// The move of a host from one config to another.
pub(crate) struct ItemPlanner<'a> {
    pub(crate) root: &'a Root,
    pub(crate) facts: &'a HostFacts,
    pub(crate) old: &'a HostConfig,
    pub(crate) new: &'a HostConfig,
    /// The items that `old` has on the host.
    pub(crate) installed: &'a [ManagedItem],
    /// Whether even the drifted items that `new` does not change are put right.
    pub(crate) overwrites_drift: bool,
}

impl ItemPlanner<'_> {
    pub(crate) fn plan(&self) -> anyhow::Result<PlannedItems> {
        let mut planning = Planning {
            root: self.root,
            facts: self.facts,
            old: self.old,
            new: self.new,
            installed: self.installed.iter().map(|item| &item.desired).collect(),
            planned: Vec::new(),
            warnings: Vec::new(),
        };
        for plan in KINDS {
            let items = plan(&mut planning)?;
            planning.planned.extend(items);
        }
        let passwords = Password::plan(&mut planning)?;

        let mut planned = PlannedItems {
            managed: Vec::new(),
            steps: Vec::new(),
            spared: BTreeSet::new(),
            warnings: planning.warnings,
        };
        self.plan_removals(&planning.planned, &mut planned)?;
        for desired in planning.planned {
            self.plan_item(desired, &mut planned)?;
        }
        // Users may change their own passwords, so those are only set, and are not managed.
        for password in passwords {
            self.add_step(&password, &password, &mut planned)?;
        }
        Ok(planned)
    }

    fn plan_removals(&self, wanted: &[Item], planned: &mut PlannedItems) -> anyhow::Result<()> {
        let wanted_names = BTreeSet::from_iter(wanted.iter().map(|item| item.name()));
        for item in self.installed.iter().rev() {
            if !wanted_names.contains(&item.desired.name()) {
                self.add_step(&item.desired, &item.original, planned)?;
            }
        }
        Ok(())
    }

    fn plan_item(&self, desired: Item, planned: &mut PlannedItems) -> anyhow::Result<()> {
        let name = desired.name();
        let Some(installed) = self
            .installed
            .iter()
            .find(|item| item.desired.name() == name)
        else {
            let original = desired.plan_removal(self.root).with_context(|| name)?;
            self.add_step(&desired, &desired, planned)?;
            planned.managed.push(ManagedItem { desired, original });
            return Ok(());
        };

        let has_drifted = !matches!(installed.desired.check(self.root), Ok(None));
        let is_put_right = has_drifted && self.overwrites_drift;
        if installed.desired != desired || is_put_right || self.changes_unit_of(&desired) {
            self.add_step(&installed.desired, &desired, planned)?;
        } else if has_drifted {
            planned.spared.insert(name);
        }
        let original = installed.original.clone();
        planned.managed.push(ManagedItem { desired, original });
        Ok(())
    }

    /// A changed unit must run again to show that it works, even if it has died or has done its one job.
    fn changes_unit_of(&self, item: &Item) -> bool {
        let Item::UnitState(state) = item else {
            return false;
        };
        self.old.units().get(&state.unit) != self.new.units().get(&state.unit)
    }

    /// Adds the step to the state `after`. `thing` only says what to look at for the undo.
    fn add_step(
        &self,
        thing: &Item,
        after: &Item,
        planned: &mut PlannedItems,
    ) -> anyhow::Result<()> {
        let name = thing.name();
        match thing.plan_undo(self.root) {
            Ok(before) => planned.steps.push(Step {
                before,
                after: after.clone(),
            }),
            Err(error) if thing.is_in_a_users_hands() => {
                planned
                    .warnings
                    .push(format!("{name} is left as it is: {error:#}"));
                planned.spared.insert(name);
            }
            Err(error) => return Err(error.context(name)),
        }
        Ok(())
    }
}
