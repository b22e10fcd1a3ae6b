//! Computes the status of a KubeletConfig or a ContainerRuntimeConfig.
//!
//! As upstream has it, the conditions are a short history with the newest last. The last one is
//! `Success` or `Failure`. Before it, a KubeletConfig has its last three outcomes as `Accepted`,
//! and a ContainerRuntimeConfig has up to three earlier `Success` or `Failure` conditions.

use jiff::Timestamp;
use mco_crds::{Condition, GeneratorStatus};
use mco_render::Diagnostic;
use mco_render::generators::{GeneratorError, GeneratorKind};

use crate::configs::generator_stores::Generator;

const ACCEPTED: &str = "Accepted";
const SUCCESS: &str = "Success";
const FAILURE: &str = "Failure";

/// How many conditions are kept before the last one.
const HISTORY_LENGTH: usize = 3;

/// Why a generator does not have its MachineConfigs.
#[derive(Debug, thiserror::Error)]
pub(super) enum GeneratorFailure {
    /// The generator is invalid, or does not suit a pool that it selects.
    #[error(transparent)]
    Refused(GeneratorError),
    /// One of its MachineConfigs is invalid, or the API server has refused to store it.
    #[error("{0}")]
    ConfigFailed(Diagnostic),
}

/// The generator's status with this outcome. An outcome that repeats the last adds no condition.
pub(super) fn next_status(
    generator: &Generator,
    outcome: &Result<(), GeneratorFailure>,
    now: Timestamp,
) -> GeneratorStatus {
    let message = match outcome {
        Ok(()) => success_message(generator),
        Err(failure) => format!("Error: {failure}"),
    };

    let mut status = generator.object.status.clone();
    status.observed_generation = generator.object.metadata.generation.unwrap_or_default();

    let conditions = &mut status.conditions;
    if let Some(last) = conditions.last()
        && last.message == message
    {
        return status;
    }

    if generator.kind() == GeneratorKind::KubeletConfig {
        conditions.retain(|condition| condition.type_ == ACCEPTED);
        let accepted = Condition::new(ACCEPTED, outcome.is_ok());
        conditions.push(accepted.message(&message).at(now));
    }

    let excess = conditions.len().saturating_sub(HISTORY_LENGTH);
    conditions.drain(..excess);

    let last_type = if outcome.is_ok() { SUCCESS } else { FAILURE };
    conditions.push(Condition::new(last_type, true).message(&message).at(now));
    status
}

/// A generator with faults succeeds only because its pools had its output before we checked for
/// those. The message says so, since the next edit of the generator will be refused.
fn success_message(generator: &Generator) -> String {
    match generator.generated.output() {
        Ok(output) if !output.faults().is_empty() => {
            let faults = GeneratorError::InvalidSettings(output.faults().to_vec());
            format!("Success, but only because the pools have these settings already: {faults}")
        }
        _ => "Success".to_owned(),
    }
}
