//! Checks that the host has the items of an update's new config.

use anyhow::bail;

use super::explain::explain_failure;
use crate::host::handle::Host;
use crate::host::state::Journal;
use crate::items::Item;
use crate::systemd::Systemd;

pub(in crate::host) fn check_items(host: &Host, journal: &Journal) -> anyhow::Result<()> {
    for item in journal.new_config.desired_items() {
        if journal.spared_items.contains(&item.name()) {
            continue;
        }
        let Some(mut mismatch) = item.check(&host.root)? else {
            continue;
        };
        if let Item::UnitState(state) = item {
            let systemd = Systemd::connect(&host.root)?;
            mismatch += &explain_failure(host, &systemd, journal, &state.unit);
        }
        bail!("after the update {mismatch}");
    }
    Ok(())
}
