//! The steps of the ClusterVersion controller, and of its tasks that retrieve and apply a release.

use machine_config_operator::model;
use serde_json::json;

use super::step::Step;
use crate::cache::Program::Operator;
use crate::json::{Json, values};
use crate::memo::Memo;
use crate::objects::Write;
use crate::world::{ReleaseTasks, World};

thread_local! {
    static DECIDE_STATUS: Memo<Input, Write> = Memo::new(decide_status);
}

#[derive(PartialEq, Eq, Hash)]
struct Input {
    release_image: &'static str,
    objects: Vec<Json>,
    tasks: ReleaseTasks,
}

pub(super) fn steps(world: &World) -> [Step; 4] {
    [
        write_status(world),
        request_tasks(world),
        finish_retrieving(world),
        finish_applying(world),
    ]
}

fn write_status(world: &World) -> Step {
    let input = Input {
        release_image: world.operator.version,
        objects: cached_objects(world),
        tasks: world.operator.release_tasks.clone(),
    };
    let write = DECIDE_STATUS.with(|memo| memo.call(input));
    let next = world.after_write_by(Operator, write);
    Step::writing("operator: write the ClusterVersion's status", write, next)
}

fn decide_status(input: &Input) -> Write {
    let status = model::upgrade(
        input.release_image,
        &values(&input.objects),
        &values(&input.tasks.requested_from),
        input.tasks.has_retrieved,
        input.tasks.has_applied,
    );
    Write::new("ClusterVersion", "version", json!({"status": status}))
}

fn request_tasks(world: &World) -> Step {
    let mut next = world.clone();
    next.operator.release_tasks.requested_from = cached_objects(world);
    Step::local("operator: give the tasks their inputs", next)
}

fn finish_retrieving(world: &World) -> Step {
    let mut next = world.clone();
    next.operator.release_tasks.has_retrieved = true;
    Step::local("a release is retrieved", next)
}

fn finish_applying(world: &World) -> Step {
    let mut next = world.clone();
    next.operator.release_tasks.has_applied = true;
    Step::local("a release is applied", next)
}

fn cached_objects(world: &World) -> Vec<Json> {
    world.cached_objects(Operator, &["ClusterVersion", "ClusterOperator"])
}
