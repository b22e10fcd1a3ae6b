//! Everything that can be done before a drain: the checks, the backups and the staging. No managed path changes.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::listing;
use mco_crds::MachineConfigurationSpec;
use mco_crds::names::{FORCE_FILE, NO_CONFIG};
use mco_render::plan::{Action, Disruption, Plan, Policy};
use mco_render::{HostConfig, Source};
use serde_json::Value;

use super::state::{Applied, Effect, Journal, ServiceAction, Stage, State};
use super::{Host, timer};
use crate::disk::{Kind, Object, Tree, check_room, path};
use crate::layout::{lay_out, template_of};
use crate::os;
use crate::system::{Systemd, shadow};

/// An update to make.
pub(crate) struct Order {
    pub(crate) name: String,
    pub(crate) spec: Value,
    pub(crate) settings: MachineConfigurationSpec,
    pub(crate) forced: bool,
    pub(crate) undo_after: Duration,
}

pub(crate) struct Prepared {
    pub(super) journal: Journal,
    /// The room that undoing it needs.
    pub(super) room: u64,
    pub(crate) needs_drain: bool,
    /// What follows the writes, for people.
    pub(crate) actions: String,
    pub(crate) warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    /// This host can never take the config.
    #[error("{0}")]
    Unreconcilable(String),
    /// It may once something on the host has changed.
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

impl Host {
    pub(crate) fn prepare(&self, order: &Order) -> Result<Prepared, Refusal> {
        let (_lock, state) = self.load()?;
        let prepared = self.check_and_stage(&state, order);
        if prepared.is_err() {
            // What was staged may be what filled the disk.
            self.tidy(&state)?;
        }
        prepared
    }

    fn check_and_stage(&self, state: &State, order: &Order) -> Result<Prepared, Refusal> {
        let (old, from) = (self.spec_of(&state.current)?, &state.current.name);
        let new = self.reconcilable(&old, order).map_err(|error| {
            Refusal::Unreconcilable(format!(
                "can't reconcile config {from} with {}: {error:#}",
                order.name
            ))
        })?;
        let plan = Plan::new(
            &old,
            &new,
            &Policy::new(&order.settings.node_disruption_policy),
        );
        let actions = if order.forced {
            vec![Action::Reboot]
        } else {
            plan.actions().into_iter().dedup().collect()
        };
        let stage = || {
            let (mut journal, warnings) = self.journal(state, &old, &new, order.forced)?;
            journal.to.name.clone_from(&order.name);
            journal.to.spec = Some(self.contents().add(&serde_json::to_vec(&order.spec)?)?);
            (journal.effect, journal.undo_after_seconds) =
                (effect(&actions), order.undo_after.as_secs());
            let after = journal.after(&state.current);
            if journal.effect != Effect::Nothing {
                let systemd = Systemd::connect(&self.root)
                    .with_context(|| why_systemd(&plan, order.forced))?;
                check_services(&systemd, &journal.effect, &after)?;
                timer::stage(self)?;
            }
            let room = check_room(&self.contents(), &journal.before, &after)?;
            let needs_drain = actions
                .iter()
                .any(|action| matches!(action, Action::Drain | Action::Reboot));
            let actions = if actions.is_empty() {
                "none".into()
            } else {
                actions.iter().join(", ")
            };
            anyhow::Ok(Prepared {
                journal,
                room,
                needs_drain,
                actions,
                warnings,
            })
        };
        Ok(stage().with_context(|| format!("cannot update to {}", order.name))?)
    }

    /// Anyone who can annotate a Node can name any MachineConfig, so the renderer's checks are made again.
    fn reconcilable(&self, old: &HostConfig, order: &Order) -> anyhow::Result<HostConfig> {
        let refuse = |problems: Vec<String>| anyhow!(listing(&problems, problems.len(), "\n"));
        let source = Source::read(
            &ObjectMeta {
                name: Some(order.name.clone()),
                ..ObjectMeta::default()
            },
            &order.spec,
        );
        let errors: Vec<_> = source
            .diagnostics()
            .iter()
            .filter(|found| found.is_error())
            .map(ToString::to_string)
            .collect();
        ensure!(errors.is_empty(), refuse(errors));
        let new = HostConfig::read(&order.name, &order.spec)
            .map_err(|errors| refuse(errors.iter().map(ToString::to_string).collect()))?;

        let runs_fips = self
            .root
            .read("/proc/sys/crypto/fips_enabled")?
            .is_some_and(|flag| flag.trim() == "1");
        let obstacles = new.obstacles(
            old,
            &order.settings.irreconcilable_validation_overrides,
            runs_fips,
        );
        ensure!(obstacles.is_empty(), refuse(obstacles));
        os::check(&self.root, &new).map(|()| new)
    }

    pub(super) fn journal_to_nothing(&self, state: &State) -> anyhow::Result<Journal> {
        Ok(self
            .journal(
                state,
                &self.spec_of(&state.current)?,
                &HostConfig::default(),
                false,
            )?
            .0)
    }

    /// The writes of an update, with no name and no effect yet; and its warnings.
    fn journal(
        &self,
        state: &State,
        old: &HostConfig,
        new: &HostConfig,
        forced: bool,
    ) -> anyhow::Result<(Journal, Vec<String>)> {
        let (contents, held) = (self.contents(), &state.current.claims);
        let os = os::plan(&self.root, old, new, forced, &self.directory)?;
        let layout = lay_out(&contents, held, new, &os.files)?;
        let force_file = self.root.canonical(FORCE_FILE, path::Last::Keep)?;
        for path in layout.claims.keys() {
            let is_ours = path::ancestors(path)
                .chain([&**path])
                .any(|part| part == self.directory);
            ensure!(
                !is_ours && !timer::owns(path) && *path != force_file,
                "{path:?} is the daemon's own; choose another path"
            );
        }
        let mut before = Tree::new();
        for path in held.keys().chain(layout.claims.keys()).unique() {
            let found = match held.get(path).and_then(|claim| claim.object.as_ref()) {
                Some(
                    link @ Object {
                        kind: Kind::HardLink { .. },
                        ..
                    },
                ) if self.root.holds(path, Some(link))? => Some(link.clone()),
                _ => contents.capture(path)?,
            };
            before.insert(
                path.clone(),
                found.filter(|found| found.kind != Kind::Special),
            );
        }
        let journal = Journal {
            to: Applied {
                name: NO_CONFIG.into(),
                spec: None,
                claims: layout.claims,
                booted: os.booted,
            },
            before,
            passwords: shadow::changes(&self.root, old, new)?,
            os: os.change,
            effect: Effect::Nothing,
            forced,
            undo_after_seconds: 0,
            began_in: None,
            stage: Stage::Writing,
            redone: false,
            undo: None,
        };
        Ok((journal, layout.warnings))
    }
}

fn effect(actions: &[Action]) -> Effect {
    let mut services = Vec::new();
    for action in actions {
        match action {
            Action::Drain => {}
            Action::DaemonReload => services.push(ServiceAction::DaemonReload),
            Action::Reload(unit) => services.push(ServiceAction::Reload(unit.clone())),
            Action::Restart(unit) => services.push(ServiceAction::Restart(unit.clone())),
            _ => return Effect::Reboot,
        }
    }
    if services.is_empty() {
        Effect::Nothing
    } else {
        Effect::Services(services)
    }
}

fn why_systemd(plan: &Plan, forced: bool) -> String {
    let needs_it = |action: &&Action| **action != Action::Drain;
    let mut causes = plan.changes().iter().filter(|change| {
        plan.disruption() != Disruption::Reboot || change.disruption() == Disruption::Reboot
    });
    match causes.find_map(|change| Some((&change.item, change.actions.iter().find(needs_it)?))) {
        Some((item, action)) if !forced => {
            format!(
                "the change to {item} calls for \"{action}\", which needs systemd (see nodeDisruptionPolicy in MachineConfiguration cluster)"
            )
        }
        _ => format!("{FORCE_FILE} calls for a reboot, which needs systemd"),
    }
}

fn check_services(systemd: &Systemd, effect: &Effect, after: &Tree) -> anyhow::Result<()> {
    let Effect::Services(actions) = effect else {
        return Ok(());
    };
    for action in actions {
        let (ServiceAction::Reload(unit) | ServiceAction::Restart(unit)) = action else {
            continue;
        };
        let names = [Some(unit.clone()), template_of(unit)];
        let is_in_a_config = after.keys().any(|path| {
            names
                .iter()
                .flatten()
                .any(|name| name == path::split(path).1)
        });
        ensure!(
            is_in_a_config || systemd.is_loaded(unit)?,
            "the disruption policy names {unit}, which this host lacks or has masked; give the change another rule in \
             nodeDisruptionPolicy of MachineConfiguration cluster"
        );
    }
    Ok(())
}
