//! The planner: from two rendered configs and the disruption policy to what changes, and what a node must do.

mod policy;
mod registries;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub use self::policy::Policy;
use crate::{HostConfig, Item, printable};

/// Something that a node does to make a change take effect.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Have systemd read its unit files again.
    DaemonReload,
    /// Reload this unit.
    Reload(String),
    /// Restart this unit.
    Restart(String),
    /// Evict the node's pods before the change is written.
    Drain,
    /// Drain, write, and reboot.
    Reboot,
}

/// How much a change disturbs a node, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disruption {
    /// It is only written.
    None,
    /// A service, or systemd, reloads.
    Reload,
    /// A service restarts.
    Restart,
    /// Pods are evicted.
    Drain,
    /// Pods are evicted, and the node reboots.
    Reboot,
}

/// What happens to an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// Only the new config has it.
    Added,
    /// Both have it, differently.
    Changed,
    /// Only the old config has it.
    Removed,
}

/// One difference between two configs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// What differs.
    pub item: Item,
    /// How.
    pub kind: ChangeKind,
    /// What this change alone calls for.
    pub actions: Vec<Action>,
}

/// All differences between two configs.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    changes: Vec<Change>,
}

impl Plan {
    /// Compares two configs. There are no changes exactly when they mean the same.
    pub fn new(old: &HostConfig, new: &HostConfig, policy: &Policy) -> Self {
        let change = |(item, kind)| Change {
            actions: policy.actions(&item, old, new),
            item,
            kind,
        };
        Self {
            changes: differences(old, new).into_iter().map(change).collect(),
        }
    }

    /// The changes: paths, then units, then users, then the OS.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// What the node does, in order. A reboot replaces everything else.
    pub fn actions(&self) -> Vec<Action> {
        match self.disruption() {
            Disruption::Reboot => vec![Action::Reboot],
            _ => self
                .changes
                .iter()
                .flat_map(|change| change.actions.clone())
                .collect(),
        }
    }

    /// The most that any change disturbs the node.
    pub fn disruption(&self) -> Disruption {
        self.changes
            .iter()
            .map(Change::disruption)
            .max()
            .unwrap_or(Disruption::None)
    }

    /// The changes that cause [`Self::disruption`]; none if nothing is disturbed.
    pub fn causes(&self) -> impl Iterator<Item = &Change> {
        let worst = self.disruption();
        self.changes
            .iter()
            .filter(move |change| worst != Disruption::None && change.disruption() == worst)
    }
}

impl Change {
    /// How much this change alone disturbs the node.
    pub fn disruption(&self) -> Disruption {
        let of = |action: &Action| match action {
            Action::DaemonReload | Action::Reload(_) => Disruption::Reload,
            Action::Restart(_) => Disruption::Restart,
            Action::Drain => Disruption::Drain,
            Action::Reboot => Disruption::Reboot,
        };
        self.actions
            .iter()
            .map(of)
            .max()
            .unwrap_or(Disruption::None)
    }
}

fn differences(old: &HostConfig, new: &HostConfig) -> Vec<(Item, ChangeKind)> {
    // Each field is named, so that a new one cannot be forgotten here.
    let HostConfig {
        entries,
        units,
        users,
        kernel_arguments,
        kernel_type,
        extensions,
        fips,
        os_image,
        extensions_image,
        first_boot,
    } = new;
    let mut found = Vec::new();
    let mut note = |item, kind: Option<ChangeKind>| found.extend(kind.map(|kind| (item, kind)));

    for (path, old, new) in pairs(&old.entries, entries) {
        note(Item::Path(path.clone()), compare(old, new));
    }
    for (name, old, new) in pairs(&old.units, units) {
        let [before, after] =
            [old, new].map(|unit| unit.map(|unit| (&unit.contents, unit.enabled, unit.mask)));
        // A unit that is named only to carry drop-ins is no change of its own.
        let carrier = old
            .xor(new)
            .is_some_and(|unit| unit.is_bare() && !unit.dropins.is_empty());
        note(
            Item::Unit(name.clone()),
            compare(before, after).filter(|_| !carrier),
        );
        let none = BTreeMap::new();
        let [before, after] = [old, new].map(|unit| unit.map_or(&none, |unit| &unit.dropins));
        for (dropin, old, new) in pairs(before, after) {
            note(
                Item::Dropin(name.clone(), dropin.clone()),
                compare(old, new),
            );
        }
    }
    for (name, old, new) in pairs(&old.users, users) {
        let [before, after] =
            [old, new].map(|user| user.map(|user| (&user.password_hash, &user.other)));
        let carrier = old.xor(new).is_some_and(|user| {
            user.password_hash.is_none() && user.other.is_empty() && !user.ssh_keys.is_empty()
        });
        note(
            Item::User(name.clone()),
            compare(before, after).filter(|_| !carrier),
        );
        let none = BTreeSet::new();
        let [before, after] = [old, new].map(|user| user.map_or(&none, |user| &user.ssh_keys));
        for key in before.union(after) {
            note(
                Item::SshKey(name.clone(), key.clone()),
                compare(before.get(key), after.get(key)),
            );
        }
    }
    for (item, kind) in argument_differences(&old.kernel_arguments, kernel_arguments) {
        note(item, Some(kind));
    }
    note(
        Item::KernelType,
        (old.kernel_type != *kernel_type).then_some(ChangeKind::Changed),
    );
    for name in old.extensions.union(extensions) {
        note(
            Item::Extension(name.clone()),
            compare(old.extensions.get(name), extensions.get(name)),
        );
    }
    note(
        Item::Fips,
        (old.fips != *fips).then_some(ChangeKind::Changed),
    );
    let set = |image: &String| Some(image.clone()).filter(|image| !image.is_empty());
    note(Item::OsImage, compare(set(&old.os_image), set(os_image)));
    note(
        Item::ExtensionsImage,
        compare(set(&old.extensions_image), set(extensions_image)),
    );
    for (section, old, new) in pairs(&old.first_boot, first_boot) {
        note(Item::FirstBoot(section.clone()), compare(old, new));
    }
    found
}

/// Order and repeats matter to the kernel, so an argument that only moves, or repeats, has changed.
fn argument_differences(old: &[String], new: &[String]) -> Vec<(Item, ChangeKind)> {
    let [before, after] = [old, new].map(|arguments| arguments.iter().collect::<BTreeSet<_>>());
    let kept_before: Vec<_> = old
        .iter()
        .filter(|argument| after.contains(argument))
        .collect();
    let kept_after: Vec<_> = new
        .iter()
        .filter(|argument| before.contains(argument))
        .collect();
    let places = 0..kept_before.len().max(kept_after.len());
    let unequal = places
        .map(|place| [kept_before.get(place), kept_after.get(place)])
        .filter(|[old, new]| old != new);
    let moved: BTreeSet<_> = unequal.flatten().flatten().copied().collect();
    let kind = |argument| {
        compare(before.get(argument), after.get(argument))
            .or(moved.contains(argument).then_some(ChangeKind::Changed))
    };
    before
        .union(&after)
        .filter_map(|argument| Some((Item::KernelArgument((*argument).clone()), kind(argument)?)))
        .collect()
}

fn pairs<'a, T>(
    old: &'a BTreeMap<String, T>,
    new: &'a BTreeMap<String, T>,
) -> impl Iterator<Item = (&'a String, Option<&'a T>, Option<&'a T>)> {
    old.keys()
        .chain(new.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(|key| (key, old.get(key), new.get(key)))
}

fn compare<T: PartialEq>(old: Option<T>, new: Option<T>) -> Option<ChangeKind> {
    match (old, new) {
        (None, Some(_)) => Some(ChangeKind::Added),
        (Some(_), None) => Some(ChangeKind::Removed),
        (old, new) => (old != new).then_some(ChangeKind::Changed),
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DaemonReload => f.write_str("daemon-reload"),
            Self::Reload(unit) => write!(f, "reload {}", printable(unit)),
            Self::Restart(unit) => write!(f, "restart {}", printable(unit)),
            Self::Drain => f.write_str("drain"),
            Self::Reboot => f.write_str("reboot"),
        }
    }
}

impl fmt::Display for Disruption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Reload => "reload",
            Self::Restart => "restart",
            Self::Drain => "drain",
            Self::Reboot => "reboot",
        })
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Added => "added",
            Self::Changed => "changed",
            Self::Removed => "removed",
        })
    }
}
