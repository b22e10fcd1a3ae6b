//! The background task that turns a request into a candidate. It checks the signature first, so
//! an image that fails the check is not downloaded unless the request is forced.

use mco_common::Backoff;
use mco_release::{Manifest, PullSpec};
use mco_web::Unavailable;

use crate::decide::{
    Candidate, ExpectedVersion, Refusal, Request, RetrieveInput, RetrieveOutput, Verification,
};
use crate::payloads::{PayloadError, Payloads};
use crate::task::{TaskIo, resync_period};
use crate::verify::Verifier;

/// Publishes the outcome of retrieving the task's release, and refreshes it until the task is
/// aborted.
pub(crate) async fn run(
    verifier: Verifier,
    payloads: Payloads,
    io: TaskIo<RetrieveInput, RetrieveOutput>,
) {
    let mut backoff = Backoff::default();
    loop {
        let outcome = retrieve(&verifier, &payloads, &io.input).await;
        let pause = match &outcome {
            Err(error) if error.is_worth_retrying_soon() => backoff.fail(),
            _ => resync_period(),
        };
        io.publish(outcome.map_err(|error| error.refusal_of(&io.input.request)));
        tokio::time::sleep(pause).await;
    }
}

async fn retrieve(
    verifier: &Verifier,
    payloads: &Payloads,
    input: &RetrieveInput,
) -> Result<Candidate, RetrieveError> {
    let request = &input.request;
    let image: PullSpec = request.image.parse().map_err(RetrieveError::Download)?;
    let verification = verify(verifier, input, &image).await?;
    let payload = payloads.load_requested(&image).await?;

    if !request.version.is_empty() && payload.release.version != request.version {
        return Err(RetrieveError::WrongVersion {
            found: payload.release.version.clone(),
            expected: request.version.clone(),
        });
    }

    let manifests = payload.manifests.iter();
    Ok(Candidate {
        release: payload.release.clone(),
        version: payload.version.clone(),
        hash: payload.hash.clone(),
        verification,
        expected_versions: manifests.filter_map(expected_version).collect(),
    })
}

async fn verify(
    verifier: &Verifier,
    input: &RetrieveInput,
    image: &PullSpec,
) -> Result<Verification, RetrieveError> {
    let Some(key_sources) = &input.key_sources else {
        return Ok(Verification::NotRequired);
    };
    let verified = verifier.verify(key_sources, image).await;
    match verified.map_err(RetrieveError::Unverified) {
        Err(error) if input.request.force => Ok(Verification::Waived {
            risk: error.to_string(),
        }),
        outcome => outcome,
    }
}

/// The `operator` version that a manifest expects, if it is the manifest of a ClusterOperator.
fn expected_version(manifest: &Manifest) -> Option<ExpectedVersion> {
    let versions = manifest.awaited_status()?.versions;
    let entry = versions.iter().find(|entry| entry.name == "operator")?;
    Some(ExpectedVersion {
        operator: manifest.identity.name.clone(),
        version: entry.version.clone(),
    })
}

/// Why a request did not become a candidate.
#[derive(Debug, thiserror::Error)]
enum RetrieveError {
    #[error("The update cannot be verified: {0:#}")]
    Unverified(anyhow::Error),
    #[error("Unable to download and prepare the update: {0:#}")]
    Download(anyhow::Error),
    #[error("{0:#}")]
    InvalidContents(anyhow::Error),
    #[error(
        "release image version {found} does not match the expected upstream version {expected}"
    )]
    WrongVersion { found: String, expected: String },
}

impl RetrieveError {
    /// A signature may be published, or a registry may come back, at any moment. A bad release
    /// stays bad, and should not be downloaded again every few seconds.
    fn is_worth_retrying_soon(&self) -> bool {
        match self {
            Self::Unverified(_) => true,
            Self::Download(error) => error.is::<Unavailable>(),
            Self::InvalidContents(_) | Self::WrongVersion { .. } => false,
        }
    }

    fn refusal_of(&self, request: &Request) -> Refusal {
        let request = request.clone();
        let cause = self.to_string();
        match self {
            Self::Unverified(_) | Self::Download(_) => Refusal::RetrievePayload { request, cause },
            Self::InvalidContents(_) => Refusal::LoadPayload { request, cause },
            Self::WrongVersion { .. } => Refusal::VerifyPayloadVersion { request, cause },
        }
    }
}

impl From<PayloadError> for RetrieveError {
    fn from(error: PayloadError) -> Self {
        match error {
            PayloadError::Download(error) => Self::Download(error),
            PayloadError::InvalidContents(error) => Self::InvalidContents(error),
        }
    }
}
