//! From a request to a candidate: the signature first, then the download.

pub(super) mod cache;
mod releases;
mod signature;
pub(super) mod trust;

use mco_common::Backoff;
use mco_release::{Manifest, Payload, PullSpec};
use mco_web::Unavailable;

pub(super) use self::releases::Releases;
use self::releases::Unusable;
use super::decide::Retrieval;
use super::decide::preconditions::{Candidate, Refusal, Signature};
use super::job::Outlet;
use super::resync_period;

pub(super) async fn follow(
    releases: Releases,
    outlet: Outlet<Retrieval, Result<Candidate, Refusal>>,
) {
    let mut backoff = Backoff::default();
    loop {
        let outcome = retrieve(&releases, &outlet.key).await;
        // A bad release is not downloaded again every few seconds.
        let pause = if matches!(outcome, Err((_, Retry::Soon))) {
            backoff.fail()
        } else {
            resync_period()
        };
        outlet.tell(outcome.map_err(|(refusal, _)| refusal));
        tokio::time::sleep(pause).await;
    }
}

enum Retry {
    Soon,
    Later,
}

async fn retrieve(
    releases: &Releases,
    Retrieval { request, trust }: &Retrieval,
) -> Result<Candidate, (Refusal, Retry)> {
    let refusal = |reason, doing, failure| Refusal {
        reason,
        message: format!("{doing} payload failed {request} failure={failure}"),
    };
    let unretrieved = |failure| refusal("RetrievePayload", "Retrieving", failure);
    let undownloaded = |error: anyhow::Error| {
        let retry = if error.is::<Unavailable>() {
            Retry::Soon
        } else {
            Retry::Later
        };
        (
            unretrieved(format!(
                "Unable to download and prepare the update: {error:#}"
            )),
            retry,
        )
    };

    let image: PullSpec = request.image.parse().map_err(undownloaded)?;
    let verified = match trust {
        Some(trust) => trust::verify(releases, trust, &image).await,
        None => Ok(Signature::NotRequired),
    };
    let signature =
        match verified.map_err(|error| format!("The update cannot be verified: {error:#}")) {
            Ok(signature) => signature,
            Err(why) if request.force => Signature::Waived(why),
            Err(why) => return Err((unretrieved(why), Retry::Soon)),
        };
    let payload = releases
        .requested(&image)
        .await
        .map_err(|unusable| match unusable {
            Unusable::Download(error) => undownloaded(error),
            Unusable::Contents(error) => (
                refusal("LoadPayload", "Loading", format!("{error:#}")),
                Retry::Later,
            ),
        })?;

    let (found, expected) = (&payload.release.version, &request.version);
    if !expected.is_empty() && found != expected {
        let failure = format!(
            "release image version {found} does not match the expected upstream version {expected}"
        );
        return Err((
            refusal("VerifyPayloadVersion", "Verifying", failure),
            Retry::Later,
        ));
    }
    let Payload {
        release,
        version,
        hash,
        manifests,
        ..
    } = &*payload;
    let expects = manifests.iter().filter_map(expects).collect();
    Ok(Candidate {
        release: release.clone(),
        version: version.clone(),
        hash: hash.clone(),
        signature,
        expects,
    })
}

fn expects(manifest: &Manifest) -> Option<(String, String)> {
    let entry = manifest
        .expected()?
        .versions
        .into_iter()
        .find(|entry| entry.name == "operator")?;
    Some((manifest.identity.name.clone(), entry.version))
}
