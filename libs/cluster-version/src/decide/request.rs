//! A requested release, and the outcomes of retrieving it.

use std::fmt;

use mco_crds::Release;
use semver::Version;

/// A request for a release that is not the target.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Request {
    pub(crate) image: String,
    /// The version that the image must hold. If this is empty, any version will do.
    pub(crate) version: String,
    /// Whether to accept the release even if its signature or a precondition fails.
    pub(crate) force: bool,
}

impl Request {
    pub(super) fn for_image(image: &str) -> Self {
        Self {
            image: image.into(),
            version: String::new(),
            force: false,
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "version={:?} image={:?}", self.version, self.image)
    }
}

/// A release that has been loaded, and has yet to pass the preconditions.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Candidate {
    pub(crate) release: Release,
    pub(crate) version: Version,
    /// The hash of the release's files.
    pub(crate) hash: String,
    pub(crate) verification: Verification,
    pub(crate) expected_versions: Vec<ExpectedVersion>,
}

/// The `operator` version that a release expects one ClusterOperator to report.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ExpectedVersion {
    /// The ClusterOperator's name.
    pub(crate) operator: String,
    pub(crate) version: String,
}

/// What came of checking a candidate's signature.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verification {
    /// Every configured keyring has signed the release.
    Verified,
    /// No keys are configured, or the release is that of `--release-image`.
    NotRequired,
    /// The check failed and the request is forced. The history records `risk` as accepted.
    Waived { risk: String },
}

/// Why a release is not accepted. The variants' names are upstream's reasons for
/// `ReleaseAccepted=False`.
#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
pub(crate) enum Refusal {
    /// The image cannot be verified or downloaded.
    #[error("Retrieving payload failed {request} failure={cause}")]
    RetrievePayload { request: Request, cause: String },
    /// The image does not hold a valid release.
    #[error("Loading payload failed {request} failure={cause}")]
    LoadPayload { request: Request, cause: String },
    /// The image holds another version than the requested one.
    #[error("Verifying payload failed {request} failure={cause}")]
    VerifyPayloadVersion { request: Request, cause: String },
    /// A blocking precondition failed.
    #[error(
        "Preconditions failed for payload loaded version={version:?} image={image:?}: {summary}"
    )]
    PreconditionChecks {
        version: String,
        image: String,
        summary: String,
    },
}

impl Refusal {
    pub(super) fn reason(&self) -> &'static str {
        self.into()
    }
}
