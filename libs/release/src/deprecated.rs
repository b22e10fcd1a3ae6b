//! This crate's earlier names and signatures, as thin wrappers around their replacements.

use mco_crds::{ClusterOperatorStatus, Release};
use serde_json::Value;

use crate::image::{Digest, PullSpec, native_architecture};
use crate::payload::{Draft, Manifest, describe_release, is_manifest_file};
use crate::registry::PulledImage;

/// Another name for [`PulledImage`].
#[deprecated(note = "use `PulledImage`")]
pub type Pulled = PulledImage;

/// Another name for [`native_architecture`].
#[deprecated(note = "use `native_architecture`")]
pub fn own_architecture() -> &'static str {
    native_architecture()
}

/// Like [`describe_release`], but the error is only its message.
#[deprecated(note = "use `describe_release`")]
pub fn describe(version: &str, image: &str, metadata: &Value) -> Result<Release, String> {
    describe_release(version, image, metadata).map_err(|error| error.to_string())
}

impl PullSpec {
    /// Another name for [`Self::pinned_to`].
    #[deprecated(note = "use `pinned_to`")]
    pub fn at(&self, digest: &Digest) -> String {
        self.pinned_to(digest)
    }
}

impl Draft {
    /// Another name for [`is_manifest_file`].
    #[deprecated(note = "use the function `mco_release::is_manifest_file`")]
    pub fn takes(name: &str) -> bool {
        is_manifest_file(name)
    }
}

impl Manifest {
    /// Like [`Self::file_prefix`], but returns the run level and the component as a pair.
    #[deprecated(note = "use `file_prefix`")]
    pub fn place(&self) -> Option<(&str, &str)> {
        let prefix = self.file_prefix()?;
        Some((prefix.run_level, prefix.component))
    }

    /// Another name for [`Self::is_awaited_operator`].
    #[deprecated(note = "use `is_awaited_operator`")]
    pub fn is_expectation(&self) -> bool {
        self.is_awaited_operator()
    }

    /// Another name for [`Self::awaited_status`].
    #[deprecated(note = "use `awaited_status`")]
    pub fn expected(&self) -> Option<ClusterOperatorStatus> {
        self.awaited_status()
    }
}
