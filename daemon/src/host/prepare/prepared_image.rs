//! Recognizes a host that has booted with its first config already, as from a prepared image.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mco_crds::names::NO_CONFIG;

use crate::host::handle::Host;
use crate::host::state::{Journal, State, UpdateMode};
use crate::rootfs::path;
use crate::systemd::Systemd;

/// Whether the update in `journal` would change nothing that is in effect, so that it needs no action.
///
/// `os_files` are the paths through which the daemon sets kernel arguments and packages. An image may
/// have set those in another way, so only the running system counts for them.
pub(super) fn has_booted_with(
    host: &Host,
    state: &State,
    journal: &Journal,
    os_files: &BTreeSet<String>,
) -> anyhow::Result<bool> {
    let is_first_try = state.current.name == NO_CONFIG && state.failure.is_none();
    if !is_first_try || journal.mode == UpdateMode::Forced {
        return Ok(false);
    }
    let root = &host.root;
    let config = &journal.new_config;

    let mut paths = Vec::new();
    for (path, managed) in &config.paths {
        if managed.is_implied_parent || os_files.contains(path) {
            continue;
        }
        if !root.is_up_to_date(path, managed.desired.as_ref())? {
            return Ok(false);
        }
        match &managed.desired {
            // A directory changes whenever anything in it comes or goes.
            Some(object) if object.is_directory() => {}
            Some(_) => paths.push(path.as_str()),
            // Only its directory can show when something was removed.
            None => paths.push(path::parent(path)),
        }
    }
    for step in &journal.steps {
        if step.after.check(root)?.is_some() {
            return Ok(false);
        }
    }

    let Ok(systemd) = Systemd::connect(root) else {
        return Ok(false);
    };
    Ok(is_unchanged_since(host, &paths, systemd.startup_time()?)?
        && config.expected_os.describe_mismatch(root)?.is_none())
}

fn is_unchanged_since(host: &Host, paths: &[&str], boot: Timestamp) -> anyhow::Result<bool> {
    for path in paths {
        if host.root.changed_at(path)? >= Some(boot) {
            return Ok(false);
        }
    }
    Ok(true)
}
