//! The ways in which a ClusterVersion's spec can be invalid, and the checks of its settings.

use mco_crds::{ClusterVersionSpec, Release};
use uuid::{Uuid, Variant};

/// A field of the spec that is invalid. The texts have the form of Kubernetes' field errors.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum FieldError {
    #[error("spec.upstream: Invalid value: {0:?}: must be a valid URL or empty")]
    UpstreamNotUrl(String),
    #[error("spec.clusterID: Invalid value: {0:?}: must be an RFC4122-variant UUID")]
    ClusterIdVariant(String),
    #[error("spec.clusterID: Invalid value: {0:?}: must be a version-4 UUID")]
    ClusterIdVersion(String),
    #[error("spec.desiredUpdate: Required value: must specify architecture, version, or image")]
    EmptyUpdate,
    #[error(
        "spec.desiredUpdate.version: Invalid value: {0:?}: must be a semantic version (1.2.3[-...])"
    )]
    VersionNotSemantic(String),
    #[error(
        "spec.desiredUpdate.version: Invalid value: {0:?}: there are multiple possible payloads \
         for this version, specify the exact image"
    )]
    VersionAmbiguous(String),
    #[error(
        "spec.desiredUpdate.version: Invalid value: {version:?}: when image is empty the update \
         must be an available update; {remedy}"
    )]
    VersionNotAvailable { version: String, remedy: Remedy },
}

/// What to do about a requested version that is not an available update.
#[derive(Clone, Debug, PartialEq, strum::Display)]
pub(crate) enum Remedy {
    /// The version is a conditional update.
    #[strum(to_string = "it has known risks; to take them, ask for the image {image}")]
    AcceptRisks { image: String },
    /// The version is in the history.
    #[strum(to_string = "to go back to it, ask for the image {image}")]
    GoBack { image: String },
    /// Nothing is known about the version.
    #[strum(to_string = "choose one that `oc adm upgrade` lists, or ask for its image")]
    ChooseAnother,
}

/// The errors in every field but `desiredUpdate`.
pub(super) fn errors_in_settings(spec: &ClusterVersionSpec) -> Vec<FieldError> {
    let mut errors = Vec::new();
    if let Err(error) = check_upstream(&spec.upstream) {
        errors.push(error);
    }
    if let Err(error) = check_cluster_id(&spec.cluster_id) {
        errors.push(error);
    }
    errors
}

pub(super) fn check_upstream(upstream: &str) -> Result<(), FieldError> {
    if upstream.is_empty() {
        return Ok(());
    }
    match upstream.parse::<http::Uri>() {
        Ok(url) if matches!(url.scheme_str(), Some("http" | "https")) => Ok(()),
        _ => Err(FieldError::UpstreamNotUrl(upstream.into())),
    }
}

pub(super) fn check_cluster_id(cluster_id: &str) -> Result<(), FieldError> {
    if cluster_id.is_empty() {
        return Ok(());
    }
    let uuid = match Uuid::parse_str(cluster_id) {
        Ok(uuid) if uuid.get_variant() == Variant::RFC4122 => uuid,
        _ => return Err(FieldError::ClusterIdVariant(cluster_id.into())),
    };
    if uuid.get_version_num() != 4 {
        return Err(FieldError::ClusterIdVersion(cluster_id.into()));
    }
    Ok(())
}

/// Whether the spec asks to move from a single-architecture release to a multi-architecture one.
pub(super) fn requests_move_to_multi(spec: &ClusterVersionSpec, current: &Release) -> bool {
    let Some(update) = &spec.desired_update else {
        return false;
    };
    update.architecture == Release::MULTI && current.architecture != Release::MULTI
}

/// Whether `spec.overrides` keeps any object of the release from being applied.
pub(super) fn has_unmanaged_objects(spec: &ClusterVersionSpec) -> bool {
    spec.overrides.iter().any(|entry| entry.unmanaged)
}
