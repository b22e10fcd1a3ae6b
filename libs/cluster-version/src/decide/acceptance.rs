//! Where a request stands, and the `ReleaseAccepted` condition that says so.

use mco_crds::{Condition, Conditions, Release};
use mco_release::native_architecture;

use super::conditions::RELEASE_ACCEPTED;
use super::preconditions::Accepted;
use super::record::Record;
use super::request::{Refusal, Request};

/// Where the request for a release stands.
pub(super) enum Acceptance {
    /// No release is being retrieved, so the condition describes the target.
    NothingToCheck,
    /// A version is requested, and the update graph has not yet said which image holds it.
    WaitingForGraph,
    /// The release is not loaded yet, or its preconditions cannot be checked yet.
    Retrieving(Request),
    /// The release cannot be loaded, or it fails a precondition. It will be checked again.
    Refused(Refusal),
    /// The release becomes the target in this pass.
    Accepted(Box<Accepted>),
}

impl Acceptance {
    /// The `ReleaseAccepted` condition, or `None` if the stored one should stay.
    ///
    /// An accepted release must already be in `record`.
    pub(super) fn condition(&self, record: &Record, stored: &Conditions) -> Option<Condition> {
        match self {
            Self::NothingToCheck | Self::Accepted(_) => Some(describe_target(record)),
            Self::WaitingForGraph => None,
            // A refusal stays while its image is tried again, so that a restart changes nothing.
            Self::Retrieving(request) if is_stored_as_refused(stored, &request.image) => None,
            Self::Retrieving(request) => Some(
                Condition::unknown(RELEASE_ACCEPTED)
                    .reason("Retrieving")
                    .message(format!("Retrieving and verifying payload {request}")),
            ),
            Self::Refused(refusal) => Some(
                Condition::new(RELEASE_ACCEPTED, false)
                    .reason(refusal.reason())
                    .message(refusal.to_string()),
            ),
        }
    }
}

/// Whether the stored `ReleaseAccepted` condition is a refusal of `image`.
///
/// This is the only place where state is read back from a message. Upstream's API has no field for
/// a refused image, so the message is all that an earlier process, of this version or an older
/// one, has left. Every [`Refusal`] must therefore keep `image="..."` in its text.
fn is_stored_as_refused(stored: &Conditions, image: &str) -> bool {
    let Some(refusal) = stored.get_if_false(RELEASE_ACCEPTED) else {
        return false;
    };
    refusal.message.contains(&format!("image={image:?}"))
}

fn describe_target(record: &Record) -> Condition {
    if record.target().is_none() {
        let message = "There is no release yet; start the operator with --release-image, or \
                       request one by its image";
        return Condition::new(RELEASE_ACCEPTED, false)
            .reason("NoRelease")
            .message(message);
    }

    let Release { version, image, .. } = record.desired();
    let architecture = match record.desired().architecture.as_str() {
        "" => native_architecture(),
        architecture => architecture,
    };
    let message =
        format!("Payload loaded version={version:?} image={image:?} architecture={architecture:?}");
    Condition::new(RELEASE_ACCEPTED, true)
        .reason("PayloadLoaded")
        .message(message)
}
