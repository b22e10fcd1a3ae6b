//! OCI images, and the part of the distribution protocol that moves them.
//!
//! The client is our own because `oci-client` reads manifests, tokens and error pages with no limit on their size.

pub(crate) mod contents;
pub(crate) mod credentials;
mod layer;
pub(crate) mod platform;
pub(crate) mod pull;
mod push;
pub(crate) mod reference;
pub(crate) mod registry;

const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const OCI_INDEX: &str = "application/vnd.oci.image.index.v1+json";
