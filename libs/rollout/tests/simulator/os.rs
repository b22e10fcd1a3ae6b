//! The part of a host that tasks work on: its package, its signal for a reboot, and what its daemon
//! remembers and reports of them.

use serde_json::json;

use crate::api::annotation::{MAINTENANCE, PACKAGES, REBOOT, TASKS};
use crate::api::{Api, ConfigEffect, NodeObject, PACKAGE, PatchOrder, Platform, Tasks, UpdateKind};

/// Whether the OS asks for a reboot.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Signal {
    #[default]
    None,
    /// A reboot ends the signal.
    Ordinary,
    /// The signal will still be there after a reboot.
    Stubborn,
    /// The signal is still there after a reboot.
    Survived,
}

#[derive(Debug, Default)]
pub(crate) struct Os {
    pub(crate) platform: Platform,
    /// Whether the daemon is an earlier release's, which knows nothing of tasks.
    pub(crate) has_old_daemon: bool,
    pub(crate) signal: Signal,
    /// The release of the package that is installed.
    pub(crate) release: usize,
    /// Whether every turn with tasks fails, as it does if a hook before the reboot is broken.
    pub(crate) fails_tasks: bool,
    /// The tasks of the last turn that had any, and that succeeded.
    finished_tasks: Option<Tasks>,
    /// The order of the last patch that succeeded.
    last_patch: Option<PatchOrder>,
    /// The signal when the report was last written, or `None` if the report is outdated anyway.
    reported_signal: Option<Signal>,
}

/// What the tasks of a turn amount to on one host.
#[derive(Debug)]
pub(crate) struct TaskPlan {
    tasks: Tasks,
    /// The release to install, unless the host is up to date.
    release: Option<usize>,
    pub(crate) reboots: bool,
}

impl TaskPlan {
    pub(crate) fn needs_drain(&self) -> bool {
        self.reboots || self.release.is_some()
    }

    pub(crate) fn granted(&self) -> &str {
        &self.tasks.granted
    }
}

impl Os {
    /// Returns `None` if the node has no tasks, they are done, or their reasons have gone.
    pub(crate) fn plan_tasks(&self, node: &NodeObject, api: &Api) -> Option<TaskPlan> {
        let mut tasks = node.tasks()?;
        if self.has_old_daemon || self.has_finished(&tasks) {
            return None;
        }
        let wants_reboot = matches!(self.signal, Signal::Ordinary | Signal::Stubborn);
        tasks.required_reboot &= wants_reboot;
        tasks.requested_reboot = tasks.requested_reboot.and(node.reboot_request().cloned());
        let has_reboot_task = tasks.required_reboot || tasks.requested_reboot.is_some();

        let mut release = None;
        let mut reboots = has_reboot_task;
        if let Some(order) = &tasks.patch {
            release = self.release_to_install(order, api);
            let gives_signal =
                release.is_some_and(|number| api.releases[number].update == UpdateKind::Reboot);
            reboots |= wants_reboot || gives_signal;
        } else if !has_reboot_task {
            return None;
        }
        Some(TaskPlan {
            tasks,
            release,
            reboots,
        })
    }

    fn has_finished(&self, tasks: &Tasks) -> bool {
        let finished = self.finished_tasks.as_ref();
        finished.is_some_and(|finished| finished.granted == tasks.granted)
    }

    /// A host finds no version of another platform in its repository, and never downgrades.
    fn release_to_install(&self, order: &PatchOrder, api: &Api) -> Option<usize> {
        let mut newer = self.release + 1..api.releases.len();
        match &order.version {
            _ if order.excludes_package => None,
            Some(version) => newer.find(|number| self.version_of(*number) == *version),
            None => newer.next_back(),
        }
    }

    fn version_of(&self, release: usize) -> String {
        format!("{release}.{}", self.platform)
    }

    pub(crate) fn can_carry_out(&self, plan: &TaskPlan, api: &Api) -> bool {
        let effect = plan.release.map(|number| api.releases[number].effect);
        !self.fails_tasks && effect != Some(ConfigEffect::FailsUpdate)
    }

    pub(crate) fn carry_out(&mut self, plan: TaskPlan) {
        self.release = plan.release.unwrap_or(self.release);
        if plan.tasks.patch.is_some() {
            self.last_patch = plan.tasks.patch.clone();
        }
        self.finished_tasks = Some(plan.tasks);
        self.reported_signal = None;
    }

    /// Any reboot counts, whatever it was for.
    pub(crate) fn reboot(&mut self) {
        self.signal = match self.signal {
            Signal::None | Signal::Ordinary => Signal::None,
            Signal::Stubborn | Signal::Survived => Signal::Survived,
        };
    }

    /// Removes the tasks at the end of a turn, and the request for a reboot if they have served it.
    pub(crate) fn end_turn(&self, node: &mut NodeObject) {
        let Some(tasks) = node.tasks().filter(|_| !self.has_old_daemon) else {
            return;
        };
        if let Some(finished) = &self.finished_tasks
            && finished.granted == tasks.granted
            && finished.requested_reboot.as_ref() == node.reboot_request()
        {
            node.annotations.remove(REBOOT);
        }
        node.annotations.remove(TASKS);
    }

    /// Writes the daemon's report, and a prover's versions, if they have changed.
    pub(crate) fn publish(&mut self, node: &mut NodeObject) {
        let is_current = self.reported_signal == Some(self.signal) && node.has_report();
        if self.has_old_daemon || is_current {
            return;
        }
        self.reported_signal = Some(self.signal);

        let mut report = json!({});
        if self.signal != Signal::None {
            let has_survived = self.signal == Signal::Survived;
            report["requiredReboot"] = json!({"reason": "a kernel", "hasSurvived": has_survived});
        }
        if self.platform != Platform::Image {
            report["platform"] = self.platform.to_string().into();
        }
        node.annotations.remove(PACKAGES);
        if let Some(order) = &self.last_patch {
            report["lastPatch"] = json!({"round": order.round});
            if order.version.is_none() {
                let versions = json!({PACKAGE: self.version_of(self.release)});
                let proven = json!({"round": order.round, "versions": versions});
                node.annotate(PACKAGES, &proven.to_string());
            }
        }
        node.annotate(MAINTENANCE, &report.to_string());
    }
}
