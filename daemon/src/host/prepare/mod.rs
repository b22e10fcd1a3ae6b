//! Prepares an update: checks it, and puts the backups and the new contents in the content store.
//!
//! This is all that can be done before the node is drained. No managed path changes, so a failure
//! here disturbs nothing.
//!
//! | Module | Job |
//! |---|---|
//! | [`request`], [`prepared_update`] | What preparing is given, and what it returns |
//! | [`reconcilable`] | Whether this host can take the config at all |
//! | [`planned_writes`], [`post_action`] | What is written, and what follows the writes |
//! | [`contents`], [`node_config_actions`] | The part of NodeConfigs in those two |
//! | [`restart_order`] | Which restarts must follow others |
//! | [`prepared_image`], [`spared_drift`] | What an update need not do, and what it must leave alone |
//! | [`installation`] | The change of packages, which is prepared and made before all the rest |
//! | [`tasks`], [`hooks`] | The reboots that no config calls for, and the hooks that can run |
//! | [`kubelet_update`] | The kubelet's part in an update |

mod contents;
mod handover;
mod hooks;
mod installation;
mod kubelet_update;
mod node_config_actions;
pub(super) mod planned_writes;
mod post_action;
mod prepared_image;
pub(super) mod prepared_update;
mod reconcilable;
pub(super) mod request;
mod restart_order;
mod spared_drift;
mod tasks;

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use mco_common::listing;
use mco_render::HostConfig;
use mco_render::node_config::{Check, Hooks};
use mco_render::plan::{Action, DisruptionPolicy, Plan, check_disruption_policy, check_on_host};

use self::node_config_actions::choose_post_action;
use self::planned_writes::{PlannedWrites, plan_writes};
use self::prepared_update::PreparedUpdate;
use self::request::UpdateRequest;
use self::spared_drift::{changes_anything, spare_drifted_paths};
use super::checks::choose_checks;
use super::drift::find_drifted_paths;
use super::facts::Survey;
use super::handle::Host;
use super::mounts::check_paths_outlast_reboot;
use super::state::{Installation, InstalledConfig, PostAction, State, UpdateMode};
use super::transaction::undo_timer;
use crate::managed_paths::Awakening;
use crate::os_update::{Download, OsChange};
use crate::rootfs::{check_free_space, check_no_obstacles, size_of_copies};

#[derive(Debug, thiserror::Error)]
pub(crate) enum PrepareError {
    /// This host can never take the config.
    #[error("can't reconcile config {current} with {desired}: {cause:#}")]
    Unreconcilable {
        current: String,
        desired: String,
        cause: anyhow::Error,
    },
    /// The request must be repeated with the keys to the config's secrets.
    #[error("the config has secrets that this host has no keys to")]
    NeedsKeys,
    /// The host may be able to take the config once something on it has changed.
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

/// The move from one config to another, on a host that has been surveyed.
struct ConfigChange<'a> {
    request: &'a UpdateRequest,
    old: &'a HostConfig,
    new: &'a HostConfig,
    plan: Plan,
    survey: &'a Survey,
}

impl ConfigChange<'_> {
    fn changes_packages(&self) -> bool {
        self.old.node_items().packages != self.new.node_items().packages
    }
}

impl Host {
    pub(crate) fn prepare(&self, request: &UpdateRequest) -> Result<PreparedUpdate, PrepareError> {
        let state = self.lock_state()?;
        let prepared = self.check_and_plan(&state, request);
        if prepared.is_err() {
            // What was added to the content store may be what filled the disk.
            self.clean_up(&state)?;
        }
        prepared
    }

    /// Fetches what the update's OS change needs. Returns a warning if that has to be put off.
    pub(crate) fn download(&self, update: &PreparedUpdate) -> anyhow::Result<Option<String>> {
        let config = &update.journal.new_config.name;
        update
            .download
            .run(&self.root)
            .with_context(|| format!("cannot download what {config} needs"))
    }

    fn check_and_plan(
        &self,
        state: &State,
        request: &UpdateRequest,
    ) -> Result<PreparedUpdate, PrepareError> {
        let unreconcilable = |cause| PrepareError::Unreconcilable {
            current: state.current.name.clone(),
            desired: request.name.clone(),
            cause,
        };
        let old = self.read_stored_spec(&state.current)?;
        let mut new = reconcilable::check(&self.root, &old, request).map_err(unreconcilable)?;

        let survey = self.survey(&state.current, &old)?;
        if contents::lacks_keys(&state.current, &new, request) {
            return Err(PrepareError::NeedsKeys);
        }
        let cannot_update = || format!("cannot update to {}", request.name);
        let store = self.content_store();
        let filled = contents::fill(&mut new, &store, &state.current, request, &survey.facts)
            .with_context(cannot_update)?;
        let policy = DisruptionPolicy::new(&request.settings.node_disruption_policy);
        let plan = Plan::new(&old, &new, &policy.on_host(&survey.facts));
        // Such a host may still let go of a config that an earlier version gave it.
        if let Some(reason) = &survey.facts.unsupported
            && !plan.changes().is_empty()
            && new != HostConfig::default()
        {
            return Err(unreconcilable(anyhow!(
                "this host cannot be managed: {reason}"
            )));
        }

        let mut change = ConfigChange {
            request,
            old: &old,
            new: &new,
            plan,
            survey: &survey,
        };
        let planned = match &state.journal {
            None => self.plan_first_part(state, &mut change),
            Some(first_part) => self.plan_second_part(state, &mut change, first_part),
        };
        let mut prepared = planned.with_context(cannot_update)?;
        filled.add_to(&mut prepared.journal, &state.current);
        if prepared.needs_drain() {
            prepared.hooks = hooks::choose(&self.root, &change, &mut prepared.warnings);
        }
        prepared.journal.tasks_granted = request.tasks_granted;
        if let Some(tasks) = &request.tasks {
            let note = tasks::note_for_journal(self, tasks).with_context(cannot_update)?;
            prepared.journal.tasks = Some(note);
        }
        Ok(prepared)
    }

    /// Plans all of an update but its packages. `installation` is the change that those have had.
    fn plan_update(
        &self,
        state: &State,
        change: &mut ConfigChange,
        installation: Option<&Installation>,
    ) -> anyhow::Result<PreparedUpdate> {
        let current = &state.current;
        let request = change.request;
        // The actions are chosen from the plan, so this comes first.
        self.leave_out_withheld_changes(current, change)?;
        let change = &*change;
        let mut actions = post_action::required_actions(&change.plan, request.mode);

        let mut planned = self.plan_writes_of(current, change, &actions)?;
        self.check_settings_take_effect(change, &mut planned)?;
        if !actions.is_empty()
            && installation.is_none()
            && prepared_image::has_booted_with(self, state, &planned.journal, &planned.os_files)?
        {
            tracing::info!("the host has booted with {} already", request.name);
            actions.clear();
            planned.journal.os_change = OsChange::default();
            planned.download = Download::default();
        }
        let signal = tasks::find_signal(self, installation, &mut planned.warnings)?;
        planned.journal.had_reboot_signal = signal.is_some();
        let memory = &state.maintenance.signals;
        if tasks::calls_for_reboot(
            request.tasks.as_ref(),
            installation,
            signal.as_ref(),
            memory,
        ) {
            actions = vec![Action::Reboot];
        }

        let journal = &mut planned.journal;
        journal.post_action = if journal.involves_node_config(current) {
            choose_post_action(&self.root, &change.plan, &actions, journal)?
        } else {
            post_action::from_actions(&actions)
        };
        let needs_checks = installation.is_some() && change.survey.facts.systemd;
        if needs_checks && journal.post_action == PostAction::Nothing {
            journal.post_action = PostAction::Services(Vec::new());
        }

        let mut is_stopped_by_drift = false;
        if request.mode == UpdateMode::Normal {
            let is_pointless = self.work_around_drift(current, change, &mut planned)?;
            is_stopped_by_drift =
                is_pointless && !request.has_asked_for_drain && installation.is_none();
        }
        if planned.journal.post_action.needs_undo_timer() {
            self.prepare_post_action(current, change, &mut planned)?;
        }

        let journal = planned.journal;
        let tree_after = journal.tree_after(current);
        check_no_obstacles(&self.root, &tree_after)?;
        let store = self.content_store();
        let edited_files = journal.steps.iter().flat_map(|step| step.before.files());
        let undo_bytes = check_free_space(&store, &journal.tree_before, &tree_after)?
            + size_of_copies(&self.root, &edited_files.collect())?;

        let mut warnings = planned.warnings;
        for diagnostic in check_disruption_policy(&request.settings.node_disruption_policy) {
            if diagnostic.is_error() {
                warnings.push(format!("MachineConfiguration cluster: {diagnostic}"));
            }
        }
        Ok(PreparedUpdate {
            journal,
            undo_bytes,
            actions,
            download: planned.download,
            hooks: Hooks::default(),
            is_stopped_by_drift,
            warnings,
        })
    }

    fn plan_writes_of(
        &self,
        current: &InstalledConfig,
        change: &ConfigChange,
        actions: &[Action],
    ) -> anyhow::Result<PlannedWrites> {
        let request = change.request;
        let mode = request.mode;
        let awakening = Awakening {
            changed_units: post_action::changed_units(&change.plan, actions),
            kubelet_configs: kubelet_update::treatment_of_dormant_configs(
                change.survey,
                &change.plan,
                mode,
            ),
        };
        let mut planned = plan_writes(
            self,
            current,
            change.old,
            change.new,
            mode,
            &change.survey.facts,
            &awakening,
        )?;

        let spec_hash = self
            .content_store()
            .add(&serde_json::to_vec(&request.spec)?)?;
        planned.journal.new_config.name = request.name.clone();
        planned.journal.new_config.spec_hash = Some(spec_hash);
        // The checks run while the undo timer does, and must not use up the daemon's time.
        let checks = change.new.node_items().checks.values();
        let time_for_checks: Duration = checks.map(Check::timeout).sum();
        planned.journal.undo_after_seconds = (request.undo_after + time_for_checks).as_secs();
        Ok(planned)
    }

    /// Refuses or warns of the settings that what the host runs would ignore.
    fn check_settings_take_effect(
        &self,
        change: &ConfigChange,
        planned: &mut PlannedWrites,
    ) -> anyhow::Result<()> {
        let facts =
            kubelet_update::facts_after(&self.root, change.survey, planned.kubelet.as_ref());
        let findings = check_on_host(change.old, change.new, &change.plan, &facts);

        // The pool's other nodes may have had such a setting since an earlier release wrote it. To
        // refuse it on new nodes would keep the pool from growing.
        let refusals = findings.refusals;
        let may_go_on = refusals.is_empty() || change.request.turn.as_new;
        ensure!(may_go_on, listing(&refusals, refusals.len(), "\n"));
        planned.warnings.extend(refusals);
        planned.warnings.extend(findings.warnings);
        Ok(())
    }

    /// A node is not disturbed for a change that drift keeps from it. Finding those changes takes a
    /// trial layout, since somebody may have made one of them by hand.
    fn leave_out_withheld_changes(
        &self,
        current: &InstalledConfig,
        change: &mut ConfigChange,
    ) -> anyhow::Result<()> {
        let is_forced = change.request.mode == UpdateMode::Forced;
        if is_forced || find_drifted_paths(&self.root, &current.paths).is_empty() {
            return Ok(());
        }
        let mut trial = self.plan_writes_of(current, change, &[])?;
        let drift = spare_drifted_paths(
            &self.root,
            current,
            [change.old, change.new],
            &mut trial.journal,
        );
        change
            .plan
            .leave_out(|item| drift.withholds(&self.root, item));
        Ok(())
    }

    /// Leaves the drifted paths out of the update. Returns whether the node had better give its turn
    /// back.
    fn work_around_drift(
        &self,
        current: &InstalledConfig,
        change: &ConfigChange,
        planned: &mut PlannedWrites,
    ) -> anyhow::Result<bool> {
        let drift = spare_drifted_paths(
            &self.root,
            current,
            [change.old, change.new],
            &mut planned.journal,
        );
        for path in &drift.withheld {
            planned.warnings.push(format!(
                "{path:?} has drifted, so it gets its change only with a repair, which takes no \
                 action; see kubectl mco drift"
            ));
        }

        // The check after a reboot would find the same drift, and would blame the update.
        let journal = &planned.journal;
        let reboots = journal.post_action == PostAction::Reboot;
        if drift.has_vital_path || (reboots && self.describe_os_drift(current)?.is_some()) {
            return Ok(true);
        }
        if drift.withheld.is_empty() {
            return Ok(false);
        }
        // The rest of the pool would get what a canary had never tried.
        Ok(change.request.turn.as_canary || !changes_anything(&self.root, current, journal)?)
    }

    /// Checks that the host can take the post-update action, and notes what to check afterwards.
    fn prepare_post_action(
        &self,
        current: &InstalledConfig,
        change: &ConfigChange,
        planned: &mut PlannedWrites,
    ) -> anyhow::Result<()> {
        let journal = &mut planned.journal;
        let facts = &change.survey.facts;
        let systemd = post_action::require_systemd(&self.root, &change.plan, journal.mode)?;
        let tree_after = journal.tree_after(current);
        post_action::check_units_exist(&systemd, &journal.post_action, &tree_after)?;
        undo_timer::copy_executable(self)?;
        match &mut journal.post_action {
            PostAction::Reboot => {
                check_paths_outlast_reboot(&self.root, &journal.new_config.paths)?
            }
            PostAction::Services(actions) => {
                *actions = restart_order::put_in_order(&systemd, facts, actions)?
            }
            PostAction::Nothing => {}
        }

        let action = &journal.post_action;
        journal.checks = choose_checks(&systemd, facts, change.new, &change.plan, action)?;
        if kubelet_update::changes_settings(change.survey, change.old, change.new) {
            kubelet_update::add_to_journal(journal, change.survey, planned.kubelet.as_ref());
        }
        // As in the check before the update, a flag that wins fails only a changed KubeletConfig, and
        // none on a new node.
        if !change.request.turn.as_new {
            journal.checks.kubelet_dropins =
                kubelet_update::changed_dropins(change.old, change.new);
        }
        Ok(())
    }
}
