//! A machine with its kubelet and its daemon. The daemon follows the real daemon's handshake.

use crate::api::annotation::{
    CORDON, CURRENT_CONFIG, DESIRED_DRAIN, LAST_APPLIED_DRAIN, REASON, REFRESH, RETRY, STATE, TURN,
};
use crate::api::{Api, Condition, ConfigEffect, NO_CONFIG, NodeObject, Output, UpdateKind};
use crate::os::{Os, TaskPlan};

const REBOOT_TIME: i64 = 60;
const RESTART_TIME: i64 = 2;
/// How long a host stays Ready with a config whose effect is `KillsNodeLater`.
const TIME_UNTIL_KILLED: i64 = 180;
/// After this long, the daemon reports a drain as failed.
const DAEMON_DRAIN_TIMEOUT: i64 = 3600;

#[derive(Debug, Default)]
pub(crate) struct Host {
    /// The config that is on the host.
    pub(crate) config: String,
    applied_at: i64,
    update: Option<Update>,
    /// The config whose update the daemon has undone, and does not try again.
    pub(crate) failed_config: Option<String>,
    /// When the tasks of that update were granted, if it had any.
    failed_tasks: Option<String>,
    pub(crate) os: Os,
    /// Until this time, a `beforeDrain` hook fails.
    pub(crate) hook_fails_until: i64,
    /// How often the host has rebooted.
    pub(crate) reboots: usize,
    /// The output of the templates that is on the host.
    pub(crate) output: Output,
    /// The output that the templates give with the node's present labels.
    wanted_output: Output,
    /// Whether the host has been changed in the present turn. A turn changes it only once.
    has_used_turn: bool,
    /// Set while neither the kubelet nor the daemon runs.
    pub(crate) is_dead: bool,
    pub(crate) daemon_down_until: i64,
    pub(crate) not_ready_until: i64,
    pub(crate) disk_pressure_until: i64,
    /// Until this time, some pod on the node cannot be evicted.
    pub(crate) drain_blocked_until: i64,
    /// Whether the node cannot become Ready until it has some config.
    pub(crate) needs_config: bool,
    /// Whether the scheduler puts no pod on the node, because the cluster has room elsewhere.
    pub(crate) stays_empty: bool,
    /// Whether the node has pods that do not tolerate a startup taint.
    pub(crate) has_workloads: bool,
    /// When an autoscaler will delete the Node.
    pub(crate) deletion_time: Option<i64>,
}

/// An update that a host is carrying out.
#[derive(Debug)]
struct Update {
    config: String,
    output: Output,
    kind: UpdateKind,
    tasks: Option<TaskPlan>,
    ends: i64,
}

impl Host {
    pub(crate) fn new(config: &str) -> Self {
        Self {
            config: config.to_owned(),
            ..Self::default()
        }
    }

    pub(crate) fn is_updating(&self) -> bool {
        self.update.is_some()
    }

    /// Whether the daemon has undone a turn that had tasks, and does not try it again.
    pub(crate) fn has_failed_tasks(&self) -> bool {
        self.failed_config.is_some() && self.failed_tasks.is_some()
    }

    /// Lets the daemon and the kubelet each take one step.
    pub(crate) fn step(&mut self, node: &mut NodeObject, api: &Api) {
        if !self.is_dead && self.daemon_down_until <= api.now {
            if self.is_updating() {
                self.finish_update_if_due(api);
            } else {
                self.os.publish(node);
                self.step_daemon(node, api);
            }
        }
        self.report_conditions(node, api);
        self.has_workloads |= node.is_open_to_workloads() && !self.stays_empty;
    }

    /// The times at which the host may do something by itself. Some of them may have passed.
    pub(crate) fn timers(&self, node: &NodeObject) -> Vec<i64> {
        let mut times = vec![
            self.daemon_down_until,
            self.not_ready_until,
            self.disk_pressure_until,
            self.drain_blocked_until,
            self.hook_fails_until,
            self.applied_at + TIME_UNTIL_KILLED,
        ];
        if let Some(update) = &self.update {
            times.push(update.ends);
        }
        if let Some(deletion_time) = self.deletion_time {
            times.push(deletion_time);
        }
        if let Some(started) = node.drain_started() {
            times.push(started + DAEMON_DRAIN_TIMEOUT);
        }
        times
    }

    /// Changes the labels that the templates read. A daemon that has failed then tries again.
    pub(crate) fn want_output(&mut self, output: Output) {
        if output != self.wanted_output {
            self.wanted_output = output;
            self.failed_config = None;
        }
    }

    /// Ends all trouble that no config has caused.
    pub(crate) fn repair(&mut self) {
        if self.wanted_output.effect != ConfigEffect::Good {
            self.want_output(Output::default());
        }
        self.is_dead = false;
        self.not_ready_until = 0;
        self.disk_pressure_until = 0;
        self.drain_blocked_until = 0;
        self.hook_fails_until = 0;
        self.os.fails_tasks = false;
    }
}

/// The kubelet.
impl Host {
    fn report_conditions(&self, node: &mut NodeObject, api: &Api) {
        let is_ready = self.is_ready(api);
        if node.ready.is_good != is_ready {
            node.ready = Condition {
                is_good: is_ready,
                since: api.now,
            };
        }
        let has_disk_space = self.disk_pressure_until <= api.now;
        if node.disk.is_good != has_disk_space {
            node.disk = Condition {
                is_good: has_disk_space,
                since: api.now,
            };
        }
    }

    fn is_ready(&self, api: &Api) -> bool {
        let is_killed = self.is_killed_by(api.effect_of(&self.config), api.now)
            || self.is_killed_by(self.output.effect, api.now)
            || self.is_killed_by(api.releases[self.os.release].effect, api.now);
        let is_rebooting = match &self.update {
            Some(update) => update.kind == UpdateKind::Reboot,
            None => false,
        };
        let lacks_config = self.needs_config && self.config == NO_CONFIG;
        !self.is_dead
            && !is_killed
            && !lacks_config
            && !is_rebooting
            && self.not_ready_until <= api.now
    }

    fn is_killed_by(&self, effect: ConfigEffect, now: i64) -> bool {
        match effect {
            ConfigEffect::KillsNode => true,
            ConfigEffect::KillsNodeLater => now >= self.applied_at + TIME_UNTIL_KILLED,
            _ => false,
        }
    }
}

/// The daemon.
impl Host {
    fn step_daemon(&mut self, node: &mut NodeObject, api: &Api) {
        let desired = node.desired_config().to_owned();
        let tasks = self.os.plan_tasks(node, api);
        if node.annotation(RETRY) == "granted" {
            self.failed_config = None;
            node.annotations.remove(RETRY);
        } else if desired == self.config && tasks.is_none() && !self.has_refresh_to_do(node) {
            self.return_to_service(node);
        } else if self.has_failed_at(&desired, tasks.as_ref()) {
            node.annotate(CURRENT_CONFIG, &self.config);
            report_failure(node, "the update was undone");
        } else {
            self.work_towards(desired, tasks, node, api);
        }
    }

    /// For a host that keeps its config, tasks other than those that failed are a new turn.
    fn has_failed_at(&self, desired: &str, tasks: Option<&TaskPlan>) -> bool {
        let has_new_tasks =
            tasks.is_some_and(|tasks| Some(tasks.granted()) != self.failed_tasks.as_deref());
        let is_new_turn = desired == self.config && has_new_tasks;
        self.failed_config.as_deref() == Some(desired) && !is_new_turn
    }

    fn has_refresh_to_do(&self, node: &NodeObject) -> bool {
        node.has_refresh_granted() && !self.has_used_turn && self.has_outdated_output()
    }

    /// The config `none` has no templates.
    fn has_outdated_output(&self) -> bool {
        self.config != NO_CONFIG && self.output != self.wanted_output
    }

    /// Ends any refresh, and asks for one if the host needs it.
    fn report_output(&mut self, node: &mut NodeObject) {
        self.has_used_turn = false;
        if self.has_outdated_output() {
            node.annotate(REFRESH, "requested");
        } else {
            node.annotations.remove(REFRESH);
        }
    }

    /// Asks for the uncordon, and reports `Done` once the controller has answered.
    fn return_to_service(&mut self, node: &mut NodeObject) {
        if node.annotation(DESIRED_DRAIN).starts_with("drain-") {
            node.annotate(DESIRED_DRAIN, &format!("uncordon-{}", self.config));
        } else if node.annotation(CORDON).is_empty() {
            self.failed_config = None;
            node.annotate(CURRENT_CONFIG, &self.config);
            node.annotate(STATE, "Done");
            node.annotate(REASON, "");
            self.report_output(node);
            self.os.end_turn(node);
        }
    }

    /// Asks for a drain if the turn needs one, and begins the update once the node is drained.
    fn work_towards(
        &mut self,
        desired: String,
        tasks: Option<TaskPlan>,
        node: &mut NodeObject,
        api: &Api,
    ) {
        node.annotate(CURRENT_CONFIG, &self.config);
        // During another try, the daemon goes on reporting the failure of the last one.
        if !node.has_failed() {
            node.annotate(STATE, "Working");
            node.annotate(REASON, "");
        }

        let drain_request = format!("drain-{desired}");
        let kind = if tasks.as_ref().is_some_and(|tasks| tasks.reboots) {
            UpdateKind::Reboot
        } else if desired != self.config {
            api.configs[&desired].update
        } else if !node.has_refresh_granted() {
            UpdateKind::Restart
        } else if node.annotation(DESIRED_DRAIN) == drain_request {
            // The output has changed again, and the daemon stands by the request that it has made.
            UpdateKind::Reboot
        } else {
            self.wanted_output.update
        };
        let needs_drain =
            kind == UpdateKind::Reboot || tasks.as_ref().is_some_and(TaskPlan::needs_drain);
        if needs_drain && self.is_held_by_hook(node, api) {
            node.annotate(STATE, "Working");
            node.annotate(REASON, "the drain waits, because the hook flush has failed");
            return;
        }
        if needs_drain && !is_drained(node, &drain_request) {
            wait_for_drain(node, &drain_request, api.now);
            return;
        }

        let duration = match kind {
            UpdateKind::Reboot => REBOOT_TIME,
            UpdateKind::Restart => RESTART_TIME,
        };
        self.update = Some(Update {
            config: desired,
            output: self.wanted_output,
            kind,
            tasks,
            ends: api.now + duration,
        });
    }

    /// A hook does not hold a node that is new, or that was unhealthy when its turn began.
    fn is_held_by_hook(&self, node: &NodeObject, api: &Api) -> bool {
        let has_asked_for_drain = node.annotation(DESIRED_DRAIN).starts_with("drain-");
        let is_exempt = node.was_configured_as_new() || node.annotation(TURN).contains("wasUnwell");
        self.hook_fails_until > api.now && !has_asked_for_drain && !is_exempt
    }

    fn finish_update_if_due(&mut self, api: &Api) {
        let Some(update) = self.update.take_if(|update| update.ends <= api.now) else {
            return;
        };
        let has_bad_config = update.config != self.config
            && api.effect_of(&update.config) == ConfigEffect::FailsUpdate;
        let tasks = update.tasks.as_ref();
        let has_bad_tasks = tasks.is_some_and(|tasks| !self.os.can_carry_out(tasks, api));
        if has_bad_config || has_bad_tasks || update.output.effect == ConfigEffect::FailsUpdate {
            // If the labels have changed meanwhile, the daemon tries again at once.
            if update.output == self.wanted_output {
                self.failed_config = Some(update.config);
                self.failed_tasks = tasks.map(|tasks| tasks.granted().to_owned());
            }
            return;
        }

        self.config = update.config;
        self.output = update.output;
        self.has_used_turn = true;
        self.applied_at = api.now;
        self.failed_config = None;
        if let Some(tasks) = update.tasks {
            self.os.carry_out(tasks);
        }
        if update.kind == UpdateKind::Reboot {
            self.reboots += 1;
            self.os.reboot();
        }
    }
}

/// Whether the controller has answered this request, and nobody has lifted its cordon since.
fn is_drained(node: &NodeObject, request: &str) -> bool {
    let is_answered = node.annotation(DESIRED_DRAIN) == request && !node.has_open_request();
    let has_lost_cordon = !node.cordoned && !node.annotation(CORDON).is_empty();
    is_answered && !has_lost_cordon
}

fn wait_for_drain(node: &mut NodeObject, request: &str, now: i64) {
    node.annotate(DESIRED_DRAIN, request);
    // An earlier answer to the same request no longer holds, so the daemon asks again.
    if !node.has_open_request() {
        node.annotate(LAST_APPLIED_DRAIN, "");
    }
    if let Some(started) = node.drain_started()
        && now >= started + DAEMON_DRAIN_TIMEOUT
    {
        report_failure(node, "failed to drain node after 1 hour");
    }
}

fn report_failure(node: &mut NodeObject, reason: &str) {
    node.annotate(STATE, "Degraded");
    node.annotate(REASON, reason);
}
