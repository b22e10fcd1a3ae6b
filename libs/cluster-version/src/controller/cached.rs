//! The ClusterVersion as the controller caches it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::{ApiError, Raw, SpecError};
use mco_crds::{ClusterVersion, ClusterVersionSpec, ClusterVersionStatus};

/// A ClusterVersion that may or may not be readable.
pub(super) struct CachedVersion {
    pub(super) metadata: ObjectMeta,
    contents: Result<Contents, UnreadableError>,
}

/// The spec and the status of a readable ClusterVersion.
pub(super) struct Contents {
    pub(super) spec: ClusterVersionSpec,
    /// The generation of `spec`.
    pub(super) generation: i64,
    pub(super) status: ClusterVersionStatus,
}

#[derive(Debug, thiserror::Error)]
enum UnreadableError {
    #[error(transparent)]
    Spec(SpecError),
    #[error("status cannot be read ({0})")]
    Status(serde_json::Error),
}

impl CachedVersion {
    pub(super) fn new(raw: Raw<ClusterVersion>) -> Self {
        Self {
            contents: read_contents(&raw),
            metadata: raw.metadata,
        }
    }

    /// Fails if the object cannot be read, which lasts until an administrator edits it.
    pub(super) fn contents(&self) -> Result<&Contents, ApiError> {
        self.contents.as_ref().map_err(|error| ApiError::Refused {
            action: "use the ClusterVersion".into(),
            code: http::StatusCode::UNPROCESSABLE_ENTITY.as_u16(),
            message: format!("{error}; mend it"),
        })
    }
}

fn read_contents(raw: &Raw<ClusterVersion>) -> Result<Contents, UnreadableError> {
    let spec = raw.parse_spec().map_err(UnreadableError::Spec)?;

    // `Raw::status` would turn an unreadable status into an empty one. An empty history would
    // start a new installation, so the status is taken as JSON and parsed here.
    let status: Option<ClusterVersionStatus> =
        serde_json::from_value(raw.status()).map_err(UnreadableError::Status)?;

    Ok(Contents {
        spec,
        generation: raw.metadata.generation.unwrap_or_default(),
        status: status.unwrap_or_default(),
    })
}
