//! The error for a write that the API server accepted, but that changed nothing.

use mco_common::ApiError;

/// The error for a patch that left its object's resource version as it was.
///
/// The rollout loop sends only patches that change something, so an admission webhook has probably
/// undone this one. The watch will never show such a write, and so it must count as refused.
pub(super) fn not_stored_error(action: String) -> ApiError {
    let message =
        "the change was accepted but not stored; look for an admission webhook that undoes it";
    ApiError::Refused {
        action,
        code: 200,
        message: message.into(),
    }
}
