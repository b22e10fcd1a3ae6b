//! The list of a host's last updates.

use mco_crds::PastUpdate;

use crate::host::maintenance::now_in_whole_seconds;
use crate::host::state::{Journal, PostAction, ServiceAction, State};

const HISTORY_LENGTH: usize = 10;
const MAX_FAILURE_BYTES: usize = 2000;
const MAX_ACTIONS: usize = 20;

/// Notes the end of the update in `journal`. The state must still have the old config.
pub(super) fn note_update(state: &mut State, journal: &Journal) {
    let mut update = PastUpdate::default();
    update.ended = now_in_whole_seconds();
    update.from.clone_from(&state.current.name);
    update.to.clone_from(&journal.new_config.name);
    update.actions = describe_packages(journal);
    update.actions.extend(describe(&journal.post_action));
    if let Some(undo) = &journal.undo {
        let reason = &undo.failure.reason;
        update.failure = Some(reason[..reason.floor_char_boundary(MAX_FAILURE_BYTES)].to_owned());
    }

    // The daemon repeats some failed updates every minute, which would push out all the others.
    if let Some(last) = state.history.first()
        && last.failure.is_some()
        && last.failure == update.failure
    {
        state.history.remove(0);
    }
    state.history.insert(0, update);
    state.history.truncate(HISTORY_LENGTH);
}

fn describe_packages(journal: &Journal) -> Vec<String> {
    let Some(installation) = &journal.installation else {
        return Vec::new();
    };
    let mut changes = installation.change.describe();
    if changes.len() > MAX_ACTIONS {
        let omitted = changes.split_off(MAX_ACTIONS - 1).len();
        changes.push(format!("change {omitted} more packages"));
    }
    changes
}

fn describe(post_action: &PostAction) -> Vec<String> {
    match post_action {
        PostAction::Nothing => Vec::new(),
        PostAction::Reboot => vec!["reboot".to_owned()],
        PostAction::Services(actions) => {
            let actions = actions.iter().take(MAX_ACTIONS);
            actions.map(describe_service_action).collect()
        }
    }
}

fn describe_service_action(action: &ServiceAction) -> String {
    match action {
        ServiceAction::DaemonReload => "daemon-reload".to_owned(),
        ServiceAction::Reload(unit) => format!("reload {unit}"),
        ServiceAction::Restart(unit) => format!("restart {unit}"),
    }
}
