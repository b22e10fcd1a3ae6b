//! Turns the failure to apply a manifest into a [`Problem`] with one of upstream's reasons.

use mco_common::ApiError;
use mco_release::Manifest;

use crate::decide::{FailureReason, Problem};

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
        _ if error.is_routine() => Problem::pending("it changed meanwhile"),
        _ => could_not_update(
            manifest,
            FailureReason::UpdatePayloadClusterError,
            &error.to_string(),
        ),
    }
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
