//! What a turn's tasks and its packages add to an update: a reboot, and the notes in its journal.

use anyhow::{bail, ensure};
use mco_crds::{PatchOrder, ProvenPackages, TurnTasks};

use crate::host::handle::Host;
use crate::host::reboot_signal::RebootSignal;
use crate::host::state::{Installation, JournalTasks, SignalMemory, TaskReceipt};

/// The list goes into an annotation, and all of a Node's annotations may have 256 KiB together. A
/// canary of the last round holds its own list while it is given this one.
const MAX_PROVEN_BYTES: usize = 110 * 1024;

/// Whether the host must reboot although its config does not call for that. `installation` is the
/// change of packages that the update has made already.
pub(super) fn calls_for_reboot(
    tasks: Option<&TurnTasks>,
    installation: Option<&Installation>,
    signal: Option<&RebootSignal>,
    memory: &SignalMemory,
) -> bool {
    if tasks.is_some_and(|tasks| tasks.requested_reboot.is_some()) {
        return true;
    }
    let Some(signal) = signal else {
        return false;
    };

    let is_from_our_packages =
        installation.is_some_and(|installation| has_caused(installation, signal));
    let heeds_any_signal =
        tasks.is_some_and(|tasks| tasks.required_reboot || tasks.patch.is_some());
    is_from_our_packages || (heeds_any_signal && !memory.has_survived(&signal.reason))
}

/// Whether it is the change of packages that makes the OS ask for a reboot.
fn has_caused(installation: &Installation, signal: &RebootSignal) -> bool {
    // If an install is undone and made again, dnf's signal from the first try is still there, and so
    // does not look new. It still names the package.
    let mut named_packages = signal.packages();
    if named_packages.any(|name| installation.change.installs(name)) {
        return true;
    }
    let is_new = installation.earlier_signal.as_ref() != Some(&signal.stamp);
    is_new && !installation.was_signal_unknown
}

/// Finds the OS's signal. If the update has changed packages, which `installation` then holds, a host
/// that cannot tell fails a patch, and otherwise gets a warning.
pub(super) fn find_signal(
    host: &Host,
    installation: Option<&Installation>,
    warnings: &mut Vec<String>,
) -> anyhow::Result<Option<RebootSignal>> {
    let Some(Installation { change, .. }) = installation else {
        return Ok(host.find_reboot_signal().unwrap_or_default());
    };
    match host.find_reboot_signal() {
        Err(problem) if change.patched_count() > 0 => bail!(problem),
        Err(problem) => warnings.push(problem),
        Ok(None) if change.installs_debian_kernel() => warnings.push(
            "a kernel was installed, but the OS does not ask for a reboot, so the old one still runs; \
             install unattended-upgrades, which asks for one"
                .to_owned(),
        ),
        Ok(signal) => return Ok(signal),
    }
    Ok(None)
}

/// The journal's note of the tasks. A canary's note lists the packages as they are now.
pub(super) fn note_for_journal(host: &Host, tasks: &TurnTasks) -> anyhow::Result<JournalTasks> {
    let mut proven_hash = None;
    if let Some(order) = &tasks.patch
        && order.versions.is_none()
    {
        proven_hash = Some(store_proven_packages(host, order)?);
    }
    Ok(JournalTasks {
        receipt: TaskReceipt {
            granted: tasks.granted,
            reboot_request: tasks.requested_reboot.clone(),
        },
        patch_round: tasks.patch.as_ref().map(|order| order.round),
        proven_hash,
    })
}

fn store_proven_packages(host: &Host, order: &PatchOrder) -> anyhow::Result<String> {
    let mut proven = ProvenPackages::default();
    proven.round = order.round;
    proven.versions = host.with_packages(|packages| packages.installed_versions())?;

    let json = serde_json::to_vec(&proven)?;
    ensure!(
        json.len() <= MAX_PROVEN_BYTES,
        "the list of this canary's {} packages is longer than the {} KiB that it may pass on; remove \
         some, or choose another canary with the RolloutPolicy's canary.selector",
        proven.versions.len(),
        MAX_PROVEN_BYTES / 1024
    );
    host.content_store().add(&json)
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde_json::{Value, json};

    use super::*;

    fn signal(stamp: &str) -> RebootSignal {
        RebootSignal {
            reason: "dnf asks, for glibc, kernel".to_owned(),
            stamp: stamp.to_owned(),
        }
    }

    fn reboots_for(tasks: Value, signal: Option<&RebootSignal>, memory: &SignalMemory) -> bool {
        let tasks = serde_json::from_value(tasks).unwrap();
        calls_for_reboot(Some(&tasks), None, signal, memory)
    }

    #[test]
    fn only_a_request_reboots_a_host_whose_os_does_not_ask() {
        let memory = SignalMemory::default();

        assert!(reboots_for(json!({"requestedReboot": "1"}), None, &memory));
        assert!(!reboots_for(json!({"requiredReboot": true}), None, &memory));
        assert!(!reboots_for(json!({"patch": {}}), None, &memory));
    }

    #[test]
    fn a_signal_reboots_a_host_only_with_a_task_and_only_once() {
        let signal = signal("1");
        let mut memory = SignalMemory::default();
        assert!(!calls_for_reboot(None, None, Some(&signal), &memory));
        assert!(reboots_for(
            json!({"requiredReboot": true}),
            Some(&signal),
            &memory
        ));
        assert!(reboots_for(json!({"patch": {}}), Some(&signal), &memory));

        memory.note_reboot(Some(&signal.reason), Timestamp::UNIX_EPOCH);
        assert!(!reboots_for(
            json!({"requiredReboot": true}),
            Some(&signal),
            &memory
        ));
        assert!(!reboots_for(json!({"patch": {}}), Some(&signal), &memory));
    }

    #[test]
    fn the_packages_of_a_config_reboot_a_host_only_for_a_signal_that_they_gave() {
        let reboots = |earlier: Result<Option<&str>, ()>, now: &str| {
            let installation = Installation {
                change: Default::default(),
                managed: Default::default(),
                earlier_signal: earlier.unwrap_or_default().map(str::to_owned),
                was_signal_unknown: earlier.is_err(),
            };
            let memory = SignalMemory::default();
            calls_for_reboot(None, Some(&installation), Some(&signal(now)), &memory)
        };

        assert!(reboots(Ok(None), "1"));
        assert!(reboots(Ok(Some("1")), "2"));
        assert!(!reboots(Ok(Some("1")), "1"));
        assert!(!reboots(Err(()), "1"));
    }

    #[test]
    fn an_old_signal_counts_if_it_names_a_package_that_has_just_been_installed() {
        let moves = json!([{"name": "kernel", "from": null, "to": "1"}]);
        let change = json!({"moves": moves, "patchedCount": 0, "files": [], "marks": {}});
        let installation = Installation {
            change: serde_json::from_value(change).unwrap(),
            managed: Default::default(),
            earlier_signal: Some("1".to_owned()),
            was_signal_unknown: false,
        };
        let memory = SignalMemory::default();

        assert!(calls_for_reboot(
            None,
            Some(&installation),
            Some(&signal("1")),
            &memory
        ));
    }
}
