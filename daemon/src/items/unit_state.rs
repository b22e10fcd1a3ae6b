//! Whether a systemd unit runs.

use anyhow::{Context, ensure};
use mco_render::HostConfig;
use mco_render::systemd::{UNIT_DIRECTORY, template_of};
use serde::{Deserialize, Serialize};

use super::item::Item;
use super::kind::{Kind, Moment, Planning};
use crate::checkpoint::checkpoint;
use crate::rootfs::{Root, path};
use crate::systemd::{Activity, Systemd};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct UnitState {
    pub(crate) unit: String,
    pub(crate) is_started: bool,
}

impl Kind for UnitState {
    fn plan(planning: &mut Planning) -> anyhow::Result<Vec<Item>> {
        let mut items = Vec::new();
        for (unit, settings) in &planning.new.node_items().units {
            let Some(state) = settings.state else {
                continue;
            };
            let systemd = Systemd::connect(planning.root)
                .with_context(|| format!("unit {unit} is to be {state}, which needs systemd"))?;
            let is_started = state == mco_crds::UnitState::Started;
            ensure!(
                !is_started || provides_unit(planning.new, unit) || systemd.is_loaded(unit)?,
                "unit {unit} is to be started, and this host lacks it or has masked it; correct its \
                 name, or give it text or masked: false"
            );
            let unit = unit.clone();
            items.push(Item::UnitState(Self { unit, is_started }));
        }
        Ok(items)
    }

    fn name(&self) -> String {
        format!("the state of {}", self.unit)
    }

    /// A unit is stopped while it still has its file, so that systemd runs its `ExecStop=`. It is
    /// stopped again at the end, because the restart of another unit may have started it.
    fn is_due(&self, moment: Moment) -> bool {
        moment == Moment::AfterActions || (moment == Moment::BeforeFiles && !self.is_started)
    }

    fn apply(&self, root: &Root) -> anyhow::Result<()> {
        let systemd = Systemd::connect(root)?;
        if !self.is_started {
            systemd.stop(&self.unit)?;
        } else if !systemd.is_running(&self.unit)? {
            systemd.daemon_reload()?;
            // Unlike a start, this clears a start limit, and passes over a unit that has gone.
            systemd.restart(&self.unit)?;
        }
        checkpoint(format_args!("set {}", self.name()));
        Ok(())
    }

    fn check(&self, root: &Root) -> anyhow::Result<Option<String>> {
        let systemd = Systemd::connect(root)?;
        let unit = &self.unit;
        let mismatch = match systemd.health(unit)?.activity {
            Activity::Failed if self.is_started => "has failed",
            // A service that does one job is stopped once it has done that.
            Activity::Stopped if self.is_started && !systemd.is_oneshot(unit)? => "is not running",
            Activity::Running(_) if !self.is_started => "is running, and should be stopped",
            _ => return Ok(None),
        };
        if systemd.is_shutting_down()? {
            return Ok(None);
        }
        Ok(Some(format!("unit {unit} {mismatch}")))
    }

    fn plan_undo(&self, root: &Root) -> anyhow::Result<Item> {
        Ok(Item::UnitState(Self {
            unit: self.unit.clone(),
            is_started: Systemd::connect(root)?.is_running(&self.unit)?,
        }))
    }
}

/// Whether a config brings the file of a unit, or may lift the host's mask from it.
fn provides_unit(config: &HostConfig, unit: &str) -> bool {
    let mut names = [Some(unit.to_owned()), template_of(unit)]
        .into_iter()
        .flatten();
    names.any(|name| {
        let listed = config.units().get(&name);
        listed.is_some_and(|listed| !listed.contents.is_empty() || listed.mask == Some(false))
            || config
                .entries()
                .contains_key(&path::join(UNIT_DIRECTORY, &name))
    })
}
