//! Settles the actions of NodeConfigs that depend on how the host's units are doing.
//!
//! This is done before the update, so that an undo restarts the same units. By then the new config may
//! have made them fail.

use mco_render::plan::{Action, ChangeKind, Plan};

use super::post_action;
use crate::host::state::{Journal, PostAction};
use crate::items::Item;
use crate::rootfs::Root;
use crate::systemd::Systemd;

/// The post-update action for `actions`, in an update that a NodeConfig has a part in.
pub(super) fn choose_post_action(
    root: &Root,
    plan: &Plan,
    actions: &[Action],
    journal: &Journal,
) -> anyhow::Result<PostAction> {
    // Without systemd no action is conditional, and the caller refuses any that needs it.
    let Ok(systemd) = Systemd::connect(root) else {
        return Ok(post_action::from_actions(actions));
    };

    let mut settled = Vec::new();
    for action in actions {
        for action in settle(&systemd, plan, action)? {
            if !settled.contains(&action) && !would_start_a_stopped_unit(&action, journal) {
                settled.push(action);
            }
        }
    }

    let post_action = post_action::from_actions(&settled);
    if post_action == PostAction::Nothing
        && !(journal.steps.is_empty() && plan.changes().is_empty())
    {
        // A sysctl or a line in `/etc/hosts` can cut the node off, just as a restart can. An empty list
        // of restarts gives the update its undo timer.
        return Ok(PostAction::Services(Vec::new()));
    }
    Ok(post_action)
}

fn settle(systemd: &Systemd, plan: &Plan, action: &Action) -> anyhow::Result<Vec<Action>> {
    match action {
        Action::RestartIfRunning(unit) => {
            let mut instances = vec![unit.clone()];
            if unit.contains("@.") {
                instances = systemd.instances_of(unit)?;
            }
            let mut restarts = Vec::new();
            for instance in instances {
                if systemd.is_running(&instance)? {
                    restarts.push(Action::Restart(instance));
                }
            }
            Ok(restarts)
        }
        // Nobody can correct the onChange of an item that has been removed.
        Action::Reload(unit) | Action::Restart(unit)
            if is_only_for_removals(plan, action) && !systemd.is_loaded(unit)? =>
        {
            Ok(Vec::new())
        }
        _ => Ok(vec![action.clone()]),
    }
}

fn is_only_for_removals(plan: &Plan, action: &Action) -> bool {
    let mut causes = plan
        .changes()
        .iter()
        .filter(|change| change.actions.contains(action));
    causes.all(|change| change.kind == ChangeKind::Removed)
}

fn would_start_a_stopped_unit(action: &Action, journal: &Journal) -> bool {
    let Action::Restart(unit) = action else {
        return false;
    };
    let changed_items = journal.steps.iter().map(|step| &step.after);
    let mut items = changed_items.chain(journal.new_config.desired_items());
    items.any(
        |item| matches!(item, Item::UnitState(state) if state.unit == *unit && !state.is_started),
    )
}
