//! Resolves `spec.desiredUpdate` to a request for an image.

use mco_crds::{ClusterVersionSpec, ClusterVersionStatus, HistoryEntry, Release, Update};

use super::record::Record;
use super::request::Request;
use super::spec::{FieldError, Remedy, requests_move_to_multi};
use super::updates::GraphState;

/// What `spec.desiredUpdate` amounts to.
#[derive(Debug, PartialEq)]
pub(super) enum DesiredUpdate {
    /// The field is unset, or it names the release that is already the target.
    Nothing,
    /// The field names another release.
    Requested(Request),
    /// The field is invalid, and so requests nothing.
    Invalid(FieldError),
    /// The field names a version that is not listed, but the graph's next answer may list it.
    WaitingForGraph,
}

/// Resolves the desired update. A version without an image is looked up in the lists of updates
/// that `status` holds.
pub(super) fn resolve(
    spec: &ClusterVersionSpec,
    record: &Record,
    status: &ClusterVersionStatus,
    graph_state: GraphState,
) -> DesiredUpdate {
    match find_request(spec, record, status) {
        Ok(None) => DesiredUpdate::Nothing,
        Ok(Some(request)) if request.image == record.desired().image => DesiredUpdate::Nothing,
        Ok(Some(request)) => DesiredUpdate::Requested(request),
        Err(FieldError::VersionNotAvailable { .. }) if graph_state == GraphState::Awaited => {
            DesiredUpdate::WaitingForGraph
        }
        Err(error) => DesiredUpdate::Invalid(error),
    }
}

fn find_request(
    spec: &ClusterVersionSpec,
    record: &Record,
    status: &ClusterVersionStatus,
) -> Result<Option<Request>, FieldError> {
    let Some(update) = &spec.desired_update else {
        return Ok(None);
    };
    check_fields(update)?;
    if !update.image.is_empty() {
        return Ok(Some(Request {
            image: update.image.clone(),
            version: update.version.clone(),
            force: update.force,
        }));
    }

    let current = record.desired();
    let release = if requests_move_to_multi(spec, current) {
        // The move keeps the current version. The history has only the single-architecture image
        // of that version, so it offers no remedy.
        find_available(update, &current.version, status, &[])?
    } else if update.version == current.version {
        return Ok(None);
    } else {
        find_available(update, &update.version, status, record.history())?
    };
    Ok(Some(Request {
        image: release.image.clone(),
        version: release.version.clone(),
        force: update.force,
    }))
}

fn check_fields(update: &Update) -> Result<(), FieldError> {
    if update.version.is_empty() && update.image.is_empty() {
        return Err(FieldError::EmptyUpdate);
    }
    if !update.version.is_empty() && semver::Version::parse(&update.version).is_err() {
        return Err(FieldError::VersionNotSemantic(update.version.clone()));
    }
    Ok(())
}

/// Finds the one available update that has `version`. An error quotes the version in `update`.
fn find_available<'a>(
    update: &Update,
    version: &str,
    status: &'a ClusterVersionStatus,
    history: &[HistoryEntry],
) -> Result<&'a Release, FieldError> {
    let available = status.available_updates.as_deref().unwrap_or_default();
    let matching: Vec<&Release> = available
        .iter()
        .filter(|release| release.version == version)
        .collect();
    match matching[..] {
        [release] => Ok(release),
        [] => Err(FieldError::VersionNotAvailable {
            version: update.version.clone(),
            remedy: remedy(version, status, history),
        }),
        _ => Err(FieldError::VersionAmbiguous(update.version.clone())),
    }
}

fn remedy(version: &str, status: &ClusterVersionStatus, history: &[HistoryEntry]) -> Remedy {
    for update in &status.conditional_updates {
        if update.release.version == version {
            let image = update.release.image.clone();
            return Remedy::AcceptRisks { image };
        }
    }
    for entry in history {
        if entry.version == version {
            let image = entry.image.clone();
            return Remedy::GoBack { image };
        }
    }
    Remedy::ChooseAnother
}
