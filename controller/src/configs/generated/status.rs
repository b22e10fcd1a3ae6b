//! The status of a KubeletConfig or a ContainerRuntimeConfig.

use jiff::Timestamp;
use mco_crds::{Condition, GeneratorStatus};

use crate::generators::{Generator, Kind};

/// A KubeletConfig keeps its last three outcomes as `Accepted`. Both kinds end in `Success` or `Failure`.
pub(crate) fn status(
    generator: &Generator,
    failure: Option<&str>,
    now: Timestamp,
) -> GeneratorStatus {
    let message = failure.map_or_else(|| "Success".into(), |problem| format!("Error: {problem}"));
    let mut status = generator.status.clone();
    status.observed_generation = generator.metadata.generation.unwrap_or_default();
    if status
        .conditions
        .last()
        .is_some_and(|last| last.message == message)
    {
        return status;
    }
    let stamped = |type_, holds| Condition::new(type_, holds).message(&message).at(now);
    if generator.kind == Kind::Kubelet {
        status
            .conditions
            .retain(|condition| condition.type_ == "Accepted");
        status
            .conditions
            .push(stamped("Accepted", failure.is_none()));
    }
    status
        .conditions
        .drain(..status.conditions.len().saturating_sub(3));
    status.conditions.push(stamped(
        if failure.is_none() {
            "Success"
        } else {
            "Failure"
        },
        true,
    ));
    status
}
