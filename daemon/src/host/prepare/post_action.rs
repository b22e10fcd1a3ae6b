//! Chooses what follows an update's writes, and checks that the host can do it.
//!
//! A [`Plan`] lists the changes between two configs, each with the actions that the disruption
//! policy gives it.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use itertools::Itertools;
use mco_crds::names::FORCE_FILE;
use mco_render::Item;
use mco_render::plan::{Action, Disruption, Plan};
use mco_render::systemd::template_of;

use crate::host::state::{PostAction, ServiceAction, UpdateMode};
use crate::managed_paths::ChangedUnits;
use crate::rootfs::{Root, Tree, path};
use crate::systemd::Systemd;

/// The actions that an update calls for, in order.
pub(super) fn required_actions(plan: &Plan, mode: UpdateMode) -> Vec<Action> {
    match mode {
        UpdateMode::Forced => vec![Action::Reboot],
        UpdateMode::Normal => plan.actions().into_iter().dedup().collect(),
    }
}

/// The units that an update changes, or all units if its `actions` include a reboot.
pub(super) fn changed_units(plan: &Plan, actions: &[Action]) -> ChangedUnits {
    if actions.contains(&Action::Reboot) {
        return ChangedUnits::All;
    }
    let mut units = BTreeSet::new();
    for change in plan.changes() {
        if let Item::Unit(unit) | Item::Dropin(unit, _) = &change.item {
            units.insert(unit.clone());
        }
    }
    ChangedUnits::Only(units)
}

/// The part of `actions` that happens on the host, in the form that the journal stores.
pub(super) fn from_actions(actions: &[Action]) -> PostAction {
    let mut services = Vec::new();
    for action in actions {
        match action {
            // The controller drains the node, before the writes.
            Action::Drain => {}
            Action::DaemonReload => services.push(ServiceAction::DaemonReload),
            Action::Reload(unit) => services.push(ServiceAction::Reload(unit.clone())),
            Action::Restart(unit) => services.push(ServiceAction::Restart(unit.clone())),
            // The journal's steps see to these.
            Action::Start(_)
            | Action::Stop(_)
            | Action::RestoreState(_)
            | Action::ApplyLive
            | Action::UpdateTrust => {}
            // A reboot also stands in for any action that this match does not know.
            _ => return PostAction::Reboot,
        }
    }

    // Two changes that each drain and restart one unit now have their restarts in a row.
    services.dedup();
    if services.is_empty() {
        PostAction::Nothing
    } else {
        PostAction::Services(services)
    }
}

/// The reloads and restarts among `actions`.
pub(super) fn only_restarts(actions: &[Action]) -> PostAction {
    let mut restarts = actions.to_vec();
    restarts.retain(|action| matches!(action, Action::Reload(_) | Action::Restart(_)));
    from_actions(&restarts)
}

/// Connects to systemd. If that fails, the error says which change made systemd necessary.
pub(super) fn require_systemd(
    root: &Root,
    plan: &Plan,
    mode: UpdateMode,
) -> anyhow::Result<Systemd> {
    Systemd::connect(root).with_context(|| explain_need_for_systemd(plan, mode))
}

fn explain_need_for_systemd(plan: &Plan, mode: UpdateMode) -> String {
    if mode == UpdateMode::Normal {
        let reboots = plan.disruption() == Disruption::Reboot;
        for change in plan.changes() {
            // A reboot replaces all other actions, so only a change that calls for one is a cause.
            if reboots && change.disruption() != Disruption::Reboot {
                continue;
            }
            if let Some(action) = change
                .actions
                .iter()
                .find(|action| **action != Action::Drain)
            {
                return format!(
                    "the change to {} calls for \"{action}\", which needs systemd (see its \
                     onChange, or nodeDisruptionPolicy in MachineConfiguration cluster)",
                    change.item
                );
            }
        }
        return "the turn calls for a reboot, which needs systemd".to_owned();
    }
    format!("{FORCE_FILE} calls for a reboot, which needs systemd")
}

/// Checks that each unit to be reloaded or restarted is on the host or in one of the two configs.
///
/// `tree` has the paths of both configs.
pub(super) fn check_units_exist(
    systemd: &Systemd,
    post_action: &PostAction,
    tree: &Tree,
) -> anyhow::Result<()> {
    let PostAction::Services(actions) = post_action else {
        return Ok(());
    };
    for action in actions {
        let (ServiceAction::Reload(unit) | ServiceAction::Restart(unit)) = action else {
            continue;
        };
        ensure!(
            has_unit_file(tree, unit) || systemd.is_loaded(unit)?,
            "an onChange or the disruption policy names {unit}, which this host lacks or has masked; \
             correct the NodeConfig, or give the change another rule in nodeDisruptionPolicy of \
             MachineConfiguration cluster"
        );
    }
    Ok(())
}

/// Whether any path is named after the unit, or after its template.
fn has_unit_file(tree: &Tree, unit: &str) -> bool {
    let template = template_of(unit);
    tree.keys().any(|path| {
        let name = path::file_name(path);
        name == unit || Some(name) == template.as_deref()
    })
}
