//! Applies the steps of a journal that are due at one moment, forwards or backwards.

use anyhow::{Context, anyhow};

use crate::host::checks::explain_failure;
use crate::host::handle::Host;
use crate::host::state::Journal;
use crate::items::{Item, Moment};
use crate::systemd::Systemd;

pub(in crate::host) fn apply(host: &Host, journal: &Journal, moment: Moment) -> anyhow::Result<()> {
    for step in &journal.steps {
        if step.after.is_due(moment) {
            apply_item(host, journal, &step.after)?;
        }
    }
    Ok(())
}

/// One step that cannot be undone must not keep the others from it, so the first error comes last.
pub(in crate::host) fn undo(host: &Host, journal: &Journal, moment: Moment) -> anyhow::Result<()> {
    let mut outcome = Ok(());
    for step in journal.steps.iter().rev() {
        if step.before.is_due(moment) {
            outcome = outcome.and(apply_item(host, journal, &step.before));
        }
    }
    outcome
}

pub(super) fn apply_item(host: &Host, journal: &Journal, item: &Item) -> anyhow::Result<()> {
    let Err(error) = item.apply(&host.root) else {
        return Ok(());
    };
    if let Item::UnitState(state) = item
        && let Ok(systemd) = Systemd::connect(&host.root)
    {
        let details = explain_failure(host, &systemd, journal, &state.unit);
        return Err(anyhow!("{error:#}{details}"));
    }
    Err(error).with_context(|| format!("cannot change {}", item.name()))
}
