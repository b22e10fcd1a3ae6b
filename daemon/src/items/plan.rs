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
            steps: self.plan_removals(&planning.planned)?,
            spared: BTreeSet::new(),
            warnings: planning.warnings,
        };
        for desired in planning.planned {
            self.plan_item(desired, &mut planned)?;
        }
        // Users may change their own passwords, so those are only set, and are not managed.
        for password in passwords {
            planned.steps.push(self.step(&password, &password)?);
        }
        Ok(planned)
    }

    fn plan_removals(&self, wanted: &[Item]) -> anyhow::Result<Vec<Step>> {
        let wanted_names = BTreeSet::from_iter(wanted.iter().map(|item| item.name()));
        let mut steps = Vec::new();
        for item in self.installed.iter().rev() {
            if !wanted_names.contains(&item.desired.name()) {
                steps.push(self.step(&item.desired, &item.original)?);
            }
        }
        Ok(steps)
    }

    fn plan_item(&self, desired: Item, planned: &mut PlannedItems) -> anyhow::Result<()> {
        let name = desired.name();
        let Some(installed) = self
            .installed
            .iter()
            .find(|item| item.desired.name() == name)
        else {
            let original = desired.plan_removal(self.root).with_context(|| name)?;
            planned.steps.push(self.step(&desired, &desired)?);
            planned.managed.push(ManagedItem { desired, original });
            return Ok(());
        };

        let has_drifted = !matches!(installed.desired.check(self.root), Ok(None));
        let is_put_right = self.overwrites_drift || self.changes_unit_of(&desired);
        if installed.desired != desired || (has_drifted && is_put_right) {
            planned.steps.push(self.step(&installed.desired, &desired)?);
        } else if has_drifted {
            planned.spared.insert(name);
        }
        let original = installed.original.clone();
        planned.managed.push(ManagedItem { desired, original });
        Ok(())
    }

    /// An update that changes a unit which has died is probably meant to mend it.
    fn changes_unit_of(&self, item: &Item) -> bool {
        let Item::UnitState(state) = item else {
            return false;
        };
        self.old.units().get(&state.unit) != self.new.units().get(&state.unit)
    }

    fn step(&self, from: &Item, to: &Item) -> anyhow::Result<Step> {
        Ok(Step {
            before: from.plan_undo(self.root).with_context(|| from.name())?,
            after: to.clone(),
        })
    }
}
