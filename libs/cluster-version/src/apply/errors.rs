//! Turns the failure to apply a manifest into a [`Problem`] with one of upstream's reasons.

use mco_common::ApiError;
use mco_release::Manifest;

use crate::decide::{FailureReason, Problem};

/// The API server reports a manifest that does not fit its kind's schema as an error of its own,
/// with status 500. Only these words tell that from an outage.
const SCHEMA_MISMATCHES: [&str; 2] = [
    "failed to create typed patch object",
    "failed to convert new object",
];

/// A failure that names the object and its file. A long cause is cut short.
pub(super) fn could_not_update(manifest: &Manifest, reason: FailureReason, cause: &str) -> Problem {
    let Manifest { identity, file, .. } = manifest;
    let message = format!("Could not update {identity} ({file}): {cause:.1000}");
    Problem::failed(reason, message)
}

/// The problem that a failed API call about a manifest's object amounts to.
pub(super) fn from_api(manifest: &Manifest, error: &ApiError) -> Problem {
    match error {
        ApiError::Refused { code, message, .. } if error.is_lasting() => {
            refused(manifest, *code, message)
        }
        ApiError::Unknown { message, .. } if is_schema_mismatch(message) => could_not_update(
            manifest,
            FailureReason::UpdatePayloadResourceInvalid,
            &format!(
                "{}; correct that file in a new release",
                mismatch_in(message)
            ),
        ),
        _ if error.is_routine() => Problem::pending("it changed meanwhile"),
        _ => could_not_update(
            manifest,
            FailureReason::UpdatePayloadClusterError,
            &error.to_string(),
        ),
    }
}

fn is_schema_mismatch(message: &str) -> bool {
    SCHEMA_MISMATCHES
        .iter()
        .any(|words| message.contains(words))
}

/// The part of a message that names the field and its fault, as in
/// `failed to create typed patch object (n/a; /v1, Kind=Secret): .data.a: expected string, got 1`.
fn mismatch_in(message: &str) -> &str {
    let mismatch = match message.split_once("): ") {
        Some((_object, mismatch)) => mismatch,
        None => message,
    };
    // The value is left out, because it may be a secret.
    mismatch.split(", got ").next().unwrap_or(mismatch)
}

fn refused(manifest: &Manifest, code: u16, message: &str) -> Problem {
    match code {
        404 => could_not_update(
            manifest,
            FailureReason::UpdatePayloadResourceNotFound,
            &format!(
                "{}; put that earlier in the release",
                without_remedy(message)
            ),
        ),
        401 | 403 => could_not_update(
            manifest,
            FailureReason::UpdatePayloadResourceForbidden,
            message,
        ),
        _ => could_not_update(
            manifest,
            FailureReason::UpdatePayloadResourceInvalid,
            message,
        ),
    }
}

/// An [`ApiError`]'s message ends with a remedy, after a semicolon. The remedy for a 404 is about
/// installing this operator, and would mislead the author of a release.
fn without_remedy(message: &str) -> &str {
    match message.split_once(';') {
        Some((cause, _remedy)) => cause,
        None => message,
    }
}
