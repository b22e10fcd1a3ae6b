//! The steps of the operator's two loops: sync and report.

use machine_config_operator::model;
use serde_json::json;

use super::step::Step;
use crate::cache::Program::Operator;
use crate::json::{Json, values};
use crate::memo::Memo;
use crate::objects::Write;
use crate::world::World;

thread_local! {
    static DECIDE_SYNC: Memo<SyncInput, SyncDecision> = Memo::new(decide_sync);
    static DECIDE_REPORT: Memo<ReportInput, Write> = Memo::new(decide_report);
}

#[derive(PartialEq, Eq, Hash)]
struct SyncInput {
    version: &'static str,
    objects: Vec<Json>,
}

#[derive(Clone, Copy)]
enum SyncDecision {
    /// The cached ControllerConfig is the one that the operator wants.
    UpToDate { revision: Json },
    /// The ControllerConfig needs this write.
    Outdated(Write),
}

#[derive(PartialEq, Eq, Hash)]
struct ReportInput {
    version: &'static str,
    objects: Vec<Json>,
    synced_revision: Json,
}

pub(super) fn steps(world: &World) -> [Step; 2] {
    [sync(world), report(world)]
}

fn sync(world: &World) -> Step {
    let input = SyncInput {
        version: world.operator.version,
        objects: world.cached_objects(Operator, &["ControllerConfig"]),
    };
    match DECIDE_SYNC.with(|memo| memo.call(input)) {
        SyncDecision::UpToDate { revision } => {
            let mut next = world.clone();
            next.operator.synced_revision = revision;
            Step::local("operator: sync", next)
        }
        SyncDecision::Outdated(write) => {
            let mut next = world.after_write_by(Operator, write);
            next.operator.synced_revision = Json::NULL;
            Step::writing("operator: sync", write, next)
        }
    }
}

fn decide_sync(input: &SyncInput) -> SyncDecision {
    match model::sync(input.version, &values(&input.objects)) {
        Ok(revision) => SyncDecision::UpToDate {
            revision: Json::intern(revision),
        },
        Err(desired) => {
            let write = Write::new("ControllerConfig", "machine-config-controller", desired);
            SyncDecision::Outdated(write)
        }
    }
}

fn report(world: &World) -> Step {
    let input = ReportInput {
        version: world.operator.version,
        objects: world.cached_objects(Operator, &["MachineConfigPool", "ClusterOperator"]),
        synced_revision: world.operator.synced_revision,
    };
    let write = DECIDE_REPORT.with(|memo| memo.call(input));
    let next = world.after_write_by(Operator, write);
    Step::writing("operator: report", write, next)
}

fn decide_report(input: &ReportInput) -> Write {
    let objects = values(&input.objects);
    let status = model::report(input.version, &objects, input.synced_revision.value());

    // The rest of the status is only text for people, and would multiply the states.
    let patch = json!({"status": {"versions": status["versions"]}});
    Write::new("ClusterOperator", "machine-config", patch)
}
