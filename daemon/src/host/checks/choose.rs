//! Decides what an update is answerable for.

use std::collections::BTreeSet;
use std::time::Duration;

use mco_crds::{HostFacts, UnitState};
use mco_render::plan::Plan;
use mco_render::systemd::UNIT_DIRECTORY;
use mco_render::{HostConfig, Item};

use crate::host::state::{Checks, PostAction};
use crate::systemd::{Activity, Systemd, UnitHealth};

/// A service that systemd has had to restart counts as failing until it has run for this long.
pub(super) const RECOVERY_TIME: Duration = Duration::from_secs(30);

/// The types of unit that can fail.
const UNIT_SUFFIXES: [&str; 7] = [
    ".service",
    ".socket",
    ".mount",
    ".automount",
    ".swap",
    ".timer",
    ".path",
];

/// The checks for an update to `new`, given how the host's units are doing now.
pub(in crate::host) fn choose_checks(
    systemd: &Systemd,
    facts: &HostFacts,
    new: &HostConfig,
    plan: &Plan,
    post_action: &PostAction,
) -> anyhow::Result<Checks> {
    let mut checks = Checks::default();
    for unit in with_instances(systemd, units_to_check(plan, post_action))? {
        // A unit that is to be started has no excuse.
        if is_failing(systemd.health(&unit)?) && state_of(new, &unit) != Some(UnitState::Started) {
            checks.failing_before.insert(unit);
        } else {
            checks.must_not_fail.insert(unit);
        }
    }

    let kubelet = facts.kubelet.as_ref().map(|kubelet| kubelet.unit.as_str());
    let runtime = facts.runtime.map(|runtime| runtime.unit());
    for unit in kubelet.into_iter().chain(runtime) {
        let health = systemd.health(unit)?;
        let is_running = matches!(health.activity, Activity::Running(_)) && !is_failing(health);
        if is_running && !is_turned_off(new, unit) {
            checks.must_run.insert(unit.to_owned());
        }
    }
    Ok(checks)
}

/// The units whose files the update changes, and those that it restarts or reloads.
fn units_to_check(plan: &Plan, post_action: &PostAction) -> BTreeSet<String> {
    let mut units = BTreeSet::new();
    for change in plan.changes() {
        match &change.item {
            Item::Unit(unit) | Item::Dropin(unit, _) => units.insert(unit.as_str()),
            Item::Path(path) if let Some(unit) = unit_of_path(path) => units.insert(unit),
            _ => false,
        };
    }
    if let PostAction::Services(actions) = post_action {
        units.extend(actions.iter().filter_map(|action| action.unit()));
    }

    units.retain(|unit| can_fail(unit));
    units.into_iter().map(str::to_owned).collect()
}

/// Replaces each template, such as `getty@.service`, with its instances.
fn with_instances(systemd: &Systemd, units: BTreeSet<String>) -> anyhow::Result<BTreeSet<String>> {
    let mut instances = BTreeSet::new();
    for unit in units {
        if unit.contains("@.") {
            instances.extend(systemd.instances_of(&unit)?);
        } else {
            instances.insert(unit);
        }
    }
    Ok(instances)
}

/// A config may write a unit or a drop-in as a plain file.
fn unit_of_path(path: &str) -> Option<&str> {
    let relative = path.strip_prefix(UNIT_DIRECTORY)?.strip_prefix('/')?;
    match relative.split_once('/') {
        Some((directory, _)) => directory.strip_suffix(".d"),
        None => Some(relative),
    }
}

/// systemd refuses to be asked about a name that no unit could have.
fn can_fail(unit: &str) -> bool {
    let is_name_character = |byte: u8| byte.is_ascii_alphanumeric() || b":-_.@\\".contains(&byte);
    let stem = UNIT_SUFFIXES
        .iter()
        .find_map(|suffix| unit.strip_suffix(suffix));
    let has_stem = stem.is_some_and(|stem| !stem.is_empty());
    has_stem && !unit.starts_with('@') && unit.bytes().all(is_name_character)
}

fn is_failing(health: UnitHealth) -> bool {
    match health.activity {
        Activity::Failed | Activity::AwaitingRestart => true,
        Activity::Running(time) => health.restarts > 0 && time < RECOVERY_TIME,
        Activity::Changing => health.restarts > 0,
        Activity::Stopped | Activity::BetweenRuns => false,
    }
}

/// A config may replace one runtime with another.
fn is_turned_off(config: &HostConfig, unit: &str) -> bool {
    let settings = config.units().get(unit);
    settings.is_some_and(|unit| unit.mask == Some(true) || unit.enabled == Some(false))
        || state_of(config, unit) == Some(UnitState::Stopped)
}

fn state_of(config: &HostConfig, unit: &str) -> Option<UnitState> {
    config.node_items().units.get(unit)?.state
}
