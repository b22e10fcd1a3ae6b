//! What a change to the items of NodeConfigs costs: the cheapest action that makes it true.

use std::collections::BTreeSet;

use mco_crds::{ContainerRuntime, Distribution, HostFacts, OnChange, UnitState};

use super::action::Action;
use super::disruption_policy::DisruptionPolicy;
use crate::host::{HostConfig, Unit};
use crate::item::Item;
use crate::node_config::{MirrorFormat, UnitPart, is_node_software};

/// Restarting one of these would restart or stop everything in it.
const GROUPING_UNIT_TYPES: [&str; 4] = [".device", ".scope", ".slice", ".target"];

/// An update in which NodeConfigs may have a part.
pub(super) struct NodeConfigChange<'a> {
    pub(super) old: &'a HostConfig,
    pub(super) new: &'a HostConfig,
    pub(super) policy: &'a DisruptionPolicy,
}

impl NodeConfigChange<'_> {
    /// The actions for an item that differs, or `None` if no NodeConfig has a part in it.
    pub(super) fn actions_for(&self, item: &Item) -> Option<Vec<Action>> {
        match item {
            Item::Path(path) => self.file_actions(path),
            Item::Block(path) => Some(self.block_actions(path)),
            Item::Unit(name) => self.unit_actions(name),
            Item::Dropin(unit, name) => self.dropin_actions(unit, name),
            Item::Sysctl(_) | Item::KernelModule(_) => Some(self.if_running(Action::ApplyLive)),
            Item::TrustedCa(name) => Some(self.trust_actions(name)),
            Item::RegistryMirror(_) => Some(self.mirror_actions()),
            Item::Account(_) | Item::Check(_) | Item::Hook(..) => Some(Vec::new()),
            Item::Package(name) if is_node_software(name) => Some(vec![Action::Drain]),
            // Only the host can tell, once it has the package, whether its OS wants a reboot.
            Item::Package(_) => Some(Vec::new()),
            _ => None,
        }
    }

    fn file_actions(&self, path: &str) -> Option<Vec<Action>> {
        let old_item = self.old.node_items.whole_file(path);
        let new_item = self.new.node_items.whole_file(path);
        old_item.or(new_item)?;
        if self.new.has_same_file_as(self.old, path) {
            // Only the file's actions have changed, or the kind of config that sets it.
            return Some(Vec::new());
        }
        // A file that is removed has the actions that it last had.
        let is_removed = !self.new.entries.contains_key(path);
        let item = if is_removed { old_item } else { new_item }?;
        Some(self.own_or_clusters(item.on_change.as_ref(), path))
    }

    fn block_actions(&self, path: &str) -> Vec<Action> {
        let none = Default::default();
        let old_blocks = self.old.node_items.blocks_in(path).unwrap_or(&none);
        let new_blocks = self.new.node_items.blocks_in(path).unwrap_or(&none);

        let mut actions = Vec::new();
        for name in BTreeSet::from_iter(old_blocks.keys().chain(new_blocks.keys())) {
            let [old, new] = [old_blocks, new_blocks].map(|blocks| blocks.get(name));
            let [old_text, new_text] = [old, new].map(|block| Some(block?.with_markers(name)));
            if let Some(block) = new.or(old)
                && old_text != new_text
            {
                add_new(
                    &mut actions,
                    self.own_or_clusters(block.on_change.as_ref(), path),
                );
            }
        }
        actions
    }

    fn own_or_clusters(&self, on_change: Option<&OnChange>, path: &str) -> Vec<Action> {
        match on_change {
            Some(on_change) => actions_of(on_change),
            None => self
                .policy
                .rule_for_path(path, self.old, self.new)
                .unwrap_or_default(),
        }
    }

    fn unit_actions(&self, name: &str) -> Option<Vec<Action>> {
        if !self.is_node_configs_unit(name) {
            return None;
        }
        let absent = Unit::default();
        let old = self.old.units.get(name).unwrap_or(&absent);
        let new = self.new.units.get(name).unwrap_or(&absent);

        let mut actions = Vec::new();
        if old.contents != new.contents {
            let is_removed = new.contents.is_empty();
            add_new(
                &mut actions,
                self.part_actions(name, &UnitPart::Text, is_removed),
            );
        }
        if old.enabled != new.enabled {
            let is_removed = new.enabled.is_none();
            add_new(
                &mut actions,
                self.part_actions(name, &UnitPart::Enabled, is_removed),
            );
        }
        if old.mask != new.mask {
            let is_removed = new.mask.is_none();
            add_new(
                &mut actions,
                self.part_actions(name, &UnitPart::Masked, is_removed),
            );
        }
        actions.extend(self.state_action(name));
        Some(actions)
    }

    fn dropin_actions(&self, unit: &str, name: &str) -> Option<Vec<Action>> {
        if !self.is_node_configs_unit(unit) {
            return None;
        }
        let [old, new] =
            [self.old, self.new].map(|config| config.units.get(unit)?.dropins.get(name));
        if old == new {
            return Some(Vec::new());
        }
        Some(self.part_actions(unit, &UnitPart::Dropin(name.to_owned()), new.is_none()))
    }

    fn is_node_configs_unit(&self, name: &str) -> bool {
        self.old.node_items.units.contains_key(name) || self.new.node_items.units.contains_key(name)
    }

    /// The actions for one part of a unit that differs. A MachineConfig may be what sets that part.
    fn part_actions(&self, unit: &str, part: &UnitPart, is_removed: bool) -> Vec<Action> {
        let config = if is_removed { self.old } else { self.new };
        let Some(on_change) = config.node_items.unit_part(unit, part) else {
            return self.policy.rule_for_unit(unit);
        };

        let mut actions = self.if_running(Action::DaemonReload);
        if let Some(on_change) = on_change {
            add_new(&mut actions, actions_of(on_change));
        } else if self.needs_restart(unit, part) {
            actions.extend(self.if_running(Action::RestartIfRunning(unit.to_owned())));
        }
        actions
    }

    fn needs_restart(&self, unit: &str, part: &UnitPart) -> bool {
        let changes_behaviour = match part {
            UnitPart::Text | UnitPart::Dropin(_) => true,
            // The restart of a masked unit stops it.
            UnitPart::Masked => self
                .new
                .units
                .get(unit)
                .is_some_and(|unit| unit.mask == Some(true)),
            UnitPart::Enabled => false,
        };
        let groups_others = GROUPING_UNIT_TYPES
            .iter()
            .any(|suffix| unit.ends_with(suffix));
        let is_to_stop = self.new.node_items.state_of(unit) == Some(UnitState::Stopped);
        changes_behaviour && !groups_others && !is_to_stop
    }

    fn state_action(&self, unit: &str) -> Option<Action> {
        let state = self.new.node_items.state_of(unit);
        if state == self.old.node_items.state_of(unit) {
            return None;
        }
        Some(match state {
            Some(UnitState::Started) => Action::Start(unit.to_owned()),
            Some(UnitState::Stopped) => Action::Stop(unit.to_owned()),
            None => Action::RestoreState(unit.to_owned()),
        })
    }

    fn trust_actions(&self, name: &str) -> Vec<Action> {
        let [old, new] = [self.old, self.new].map(|config| config.node_items.trusted_cas.get(name));
        if old.map(|ca| &ca.certificates) == new.map(|ca| &ca.certificates) {
            return Vec::new();
        }
        let mut actions = vec![Action::UpdateTrust];
        // A runtime reads the authorities once, when it first needs them.
        actions.extend(self.restart_of_runtime());
        if let Some(on_change) = new.or(old).and_then(|ca| ca.on_change.as_ref()) {
            actions.extend(actions_of(on_change));
        }
        actions
    }

    fn mirror_actions(&self) -> Vec<Action> {
        let Some(host) = self.policy.host() else {
            return Vec::new();
        };
        match MirrorFormat::of(self.new, host) {
            Ok(MirrorFormat::Crio) => {
                self.if_running(Action::Reload(ContainerRuntime::Crio.unit().to_owned()))
            }
            // containerd reads its directory at each pull, but its config only when it starts.
            Ok(MirrorFormat::Containerd {
                needs_config_path: false,
                ..
            })
            | Err(_) => Vec::new(),
            Ok(MirrorFormat::Containerd { .. } | MirrorFormat::Rancher { .. }) => {
                self.restart_of_runtime()
            }
        }
    }

    fn restart_of_runtime(&self) -> Vec<Action> {
        match self.policy.host().and_then(runtime_unit) {
            Some(unit) => self.if_running(Action::RestartIfRunning(unit.to_owned())),
            None => Vec::new(),
        }
    }

    /// An action that nobody has asked for by name. A host that is only a folder does without it.
    fn if_running(&self, action: Action) -> Vec<Action> {
        match self.policy.host() {
            Some(host) if !host.systemd => Vec::new(),
            _ => vec![action],
        }
    }
}

/// The unit whose restart restarts the container runtime.
fn runtime_unit(host: &HostFacts) -> Option<&str> {
    match (host.runtime, host.distribution) {
        (Some(runtime), _) => Some(runtime.unit()),
        (None, Distribution::K3s | Distribution::Rke2 | Distribution::K0s) => {
            Some(&host.kubelet.as_ref()?.unit)
        }
        (None, _) => None,
    }
}

pub(crate) fn actions_of(on_change: &OnChange) -> Vec<Action> {
    if on_change.reboot {
        return vec![Action::Reboot];
    }
    let mut actions = Vec::new();
    if on_change.drain {
        actions.push(Action::Drain);
    }
    if on_change.daemon_reload {
        actions.push(Action::DaemonReload);
    }
    actions.extend(on_change.reload.iter().cloned().map(Action::Reload));
    actions.extend(on_change.restart.iter().cloned().map(Action::Restart));
    actions
}

fn add_new(actions: &mut Vec<Action>, more: Vec<Action>) {
    for action in more {
        if !actions.contains(&action) {
            actions.push(action);
        }
    }
}
