//! Chooses the config to go back to, and the config to reject.

use anyhow::{bail, ensure};
use mco_crds::Rollback;
use mco_crds::names::pool_of;
use mco_rollout::Record;

use crate::snapshot::{Pool, RolloutInputs, Snapshot};

/// `requested` is the config that the user has named with `--to`.
pub(super) fn choose_rollback(
    snapshot: &Snapshot,
    pool: &Pool,
    requested: Option<&str>,
) -> anyhow::Result<Rollback> {
    let name = pool.name();
    let record = snapshot.load_record(pool).record;
    ensure!(
        record.rendered.is_some(),
        "no controller of ours has rendered pool {name}; undo the change itself"
    );

    let to = match requested {
        Some(config) => config,
        None => default_destination(snapshot, name, &record)?,
    };
    ensure!(
        pool_of(to) == Some(name) && snapshot.host_config(to).is_some(),
        "pool {name} has no config {to:?}; choose one from: kubectl mco history {name}"
    );

    Ok(Rollback {
        from: config_to_reject(snapshot, name, &record, to)?,
        to: to.to_owned(),
        reason: "an administrator asked for it".to_owned(),
    })
}

fn default_destination<'a>(
    snapshot: &Snapshot,
    pool_name: &str,
    record: &'a Record,
) -> anyhow::Result<&'a str> {
    // Asking again for a rollback that is under way lets it past the health gates.
    if let Some(rollback) = record.active_rollback() {
        let to = &rollback.to;
        ensure!(
            has_nodes_to_move(snapshot, pool_name, to),
            "pool {pool_name} has been rolled back to {to} already; \
             to go further, name a config with --to"
        );
        return Ok(to);
    }

    // After a change has been undone, the last good config is the target again, and nodes are still
    // on their way to it. Otherwise the target is the config to get away from.
    let is_returning = match &record.rollout {
        Some(rollout) => rollout.target != record.target || rollout.is_undoing(),
        None => false,
    };
    let good_config = if is_returning {
        record.last_good()
    } else {
        record.last_good_before(&record.target)
    };

    let Some(good_config) = good_config else {
        bail!(
            "pool {pool_name} has no earlier config that is known to be good; \
             see: kubectl mco history {pool_name}"
        );
    };
    Ok(good_config)
}

fn has_nodes_to_move(snapshot: &Snapshot, pool_name: &str, destination: &str) -> bool {
    let fleet = RolloutInputs::new(snapshot).fleet;
    let nodes_elsewhere = fleet.count(pool_name, |node| {
        node.is_managed() && node.desired.as_ref() != destination
    });
    nodes_elsewhere > 0
}

/// As a rule, the rejected config is the one that the pool's MachineConfigs render to.
fn config_to_reject(
    snapshot: &Snapshot,
    pool_name: &str,
    record: &Record,
    destination: &str,
) -> anyhow::Result<String> {
    if destination != record.wanted {
        return Ok(record.wanted.clone());
    }

    // From here on, the MachineConfigs already render to the destination.
    ensure!(
        record.active_rollback().is_none(),
        "{destination} is what the pool's MachineConfigs render to; \
         to return to it, run: kubectl mco retry {pool_name}"
    );
    let Some(undone_config) = find_undone_config(snapshot, pool_name, record) else {
        bail!(
            "{destination} is the pool's target already; \
             see what it waits for with: kubectl mco status {pool_name}"
        );
    };
    Ok(undone_config)
}

/// If a change has been undone, finds the config that some nodes still have from that change.
fn find_undone_config(snapshot: &Snapshot, pool_name: &str, record: &Record) -> Option<String> {
    let wanted = &record.wanted;
    let was_rolled_out_before = record.history.iter().any(|entry| entry.config == *wanted);
    if !was_rolled_out_before {
        return None;
    }

    let fleet = RolloutInputs::new(snapshot).fleet;
    for (shared_state, _nodes) in fleet.groups(pool_name) {
        let config: &str = &shared_state.desired;
        if record.is_unproven(pool_name, config) || record.goes_back(config, wanted) {
            return Some(config.to_owned());
        }
    }
    None
}
