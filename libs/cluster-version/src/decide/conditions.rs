//! The conditions that only the ClusterVersion has, and the limit on the length of messages.

use jiff::Timestamp;
use mco_crds::{Condition, Conditions};

/// True while the spec is invalid, and absent otherwise.
pub(super) const INVALID: &str = "Invalid";
/// The reason of [`INVALID`]. `Progressing` repeats it.
pub(super) const INVALID_REASON: &str = "InvalidClusterVersion";
/// Whether the requested release was accepted, or with no request, the current one.
pub(crate) const RELEASE_ACCEPTED: &str = "ReleaseAccepted";
/// Whether applying the target has hit an error.
pub(super) const FAILING: &str = "Failing";
/// Whether the update graph has answered.
pub(super) const RETRIEVED_UPDATES: &str = "RetrievedUpdates";
/// On a conditional update: whether none of its risks applies to this cluster.
pub(super) const RECOMMENDED: &str = "Recommended";

/// Messages quote servers and files, and all of them together must fit in one object.
const MAX_MESSAGE_BYTES: usize = 8 << 10;

/// Adds or replaces a condition, with its message cut to the limit.
pub(super) fn set(conditions: &mut Conditions, mut condition: Condition, now: Timestamp) {
    condition.message = truncated(condition.message);
    conditions.set(condition, now);
}

/// Cuts a message to the limit.
pub(super) fn truncated(mut message: String) -> String {
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    message
}

/// This controller does not use upstream's capabilities, so the condition is always False.
pub(super) fn implicitly_enabled_capabilities() -> Condition {
    Condition::new("ImplicitlyEnabledCapabilities", false)
        .reason("AsExpected")
        .message("Capabilities are not used")
}
