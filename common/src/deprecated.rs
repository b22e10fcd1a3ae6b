//! Deprecated names and signatures, each a thin wrapper around its replacement.

use std::time::Duration;

use kube::api::ApiResource;
use serde::de::DeserializeOwned;

use crate::api::cluster::Cluster;
use crate::api::error::ApiError;
use crate::api::raw::Raw;
use crate::process::access::RequiredAccess;
use crate::process::args::{DURATION_FLAG_REMEDY, parse_duration_flag};
use crate::reconciler::{Requeue, Triggers};

/// Another name for [`RequiredAccess`].
#[deprecated(note = "use `RequiredAccess`")]
pub type Need = RequiredAccess;

/// Another name for [`Requeue`].
#[deprecated(note = "use `Requeue`")]
pub type Next = Requeue;

/// Another name for [`Triggers`].
#[deprecated(note = "use `Triggers`")]
pub type Wake = Triggers;

/// Like [`parse_duration_flag`], with the error as text.
#[deprecated(note = "use `parse_duration_flag`")]
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    parse_duration_flag(text).map_err(|_| DURATION_FLAG_REMEDY)
}

impl<K> Raw<K> {
    /// Like [`Self::parse_spec`], with the error as text.
    #[deprecated(note = "use `parse_spec`")]
    pub fn spec<T: DeserializeOwned>(&self) -> Result<T, String> {
        self.parse_spec().map_err(|error| error.to_string())
    }
}

impl Cluster {
    /// Like [`Self::discover_kind`]. The boolean says whether the kind is namespaced.
    #[deprecated(note = "use `discover_kind`")]
    pub async fn discover(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<(ApiResource, bool)>, ApiError> {
        let found = self.discover_kind(api_version, kind).await?;
        Ok(found.map(|found| (found.resource, found.namespaced)))
    }
}
