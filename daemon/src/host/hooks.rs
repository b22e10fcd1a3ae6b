//! Runs the hooks of NodeConfigs, which are commands on the host at three points of a turn.
//!
//! The hooks are those of the config that the turn leads to, so that a hook which always fails can be
//! corrected or removed.

use anyhow::{Context, bail};
use mco_render::node_config::Hook;

use super::checks::describe_failed_command;
use super::handle::Host;
use super::prepare::prepared_update::PreparedUpdate;
use super::state::{Journal, OpenHooks};
use crate::programs::{self, Ending};

/// The points of a turn, as a NodeConfig spells them.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "camelCase")]
pub(super) enum HookPoint {
    BeforeDrain,
    BeforeReboot,
    AfterUpdate,
}

impl Host {
    /// Runs the `beforeDrain` hooks, unless they have succeeded in this turn already.
    pub(crate) fn run_hooks_before_drain(&self, update: &PreparedUpdate) -> anyhow::Result<()> {
        let hooks = &update.hooks;
        let mut open = OpenHooks {
            turn: update.journal.turn_id(),
            have_passed: true,
            after_update: hooks.after_update.clone(),
        };
        if self.lock_state()?.maintenance.open_hooks.as_ref() == Some(&open) {
            return Ok(());
        }

        // Even a hook that fails may have done something which an `afterUpdate` hook takes back.
        open.have_passed = false;
        self.store_open_hooks(Some(open.clone()))?;
        self.run_hooks(HookPoint::BeforeDrain, &hooks.before_drain, &update.journal)?;
        open.have_passed = true;
        self.store_open_hooks(Some(open))
    }

    /// Runs the `afterUpdate` hooks that are owed by a turn which has ended without an update. Returns
    /// a message for each that has failed.
    pub(crate) fn run_owed_hooks(&self) -> anyhow::Result<Vec<String>> {
        let Some(open) = self.lock_state()?.maintenance.open_hooks.clone() else {
            return Ok(Vec::new());
        };
        let mut failures = Vec::new();
        for hook in &open.after_update {
            // Without a journal nothing says what is private, so the output is not quoted.
            if let Some(ending) = self.run_hook(HookPoint::AfterUpdate, hook)? {
                let outcome = programs::describe_ending(&ending, hook.timeout());
                failures.push(format!("afterUpdate hook {} {outcome}", hook.name));
            }
        }
        self.store_open_hooks(None)?;
        Ok(failures)
    }

    /// Runs the hooks in their order, and stops at the first that fails.
    pub(super) fn run_hooks(
        &self,
        point: HookPoint,
        hooks: &[Hook],
        journal: &Journal,
    ) -> anyhow::Result<()> {
        for hook in hooks {
            if let Some(ending) = self.run_hook(point, hook)? {
                let outcome = describe_failed_command(self, journal, &ending, hook.timeout());
                bail!("{point} hook {} {outcome}", hook.name);
            }
        }
        Ok(())
    }

    /// Returns `None` if the hook has succeeded.
    fn run_hook(&self, point: HookPoint, hook: &Hook) -> anyhow::Result<Option<Ending>> {
        tracing::info!("running {point} hook {}", hook.name);
        let ending = programs::run_within(&self.root, &hook.command, hook.timeout())
            .with_context(|| format!("cannot start {point} hook {}", hook.name))?;
        let has_succeeded = ending.status.is_some_and(|status| status.success());
        Ok((!has_succeeded).then_some(ending))
    }

    fn store_open_hooks(&self, open: Option<OpenHooks>) -> anyhow::Result<()> {
        let mut state = self.lock_state()?;
        state.maintenance.open_hooks = open;
        self.save_state(&state)
    }
}
