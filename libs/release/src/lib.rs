//! Reads, builds, pulls and pushes releases.
//!
//! A release is an OCI image that holds a version and the manifests of a cluster's components.
//! Its files, the [`Contents`], are always kept in memory: nothing in this crate writes to disk.
//!
//! ```text
//! Draft::contents ──► Contents ──► Registry::push
//! Registry::pull  ──► Contents ──► Payload::load
//! ```
//!
//! The word *manifest* alone means a Kubernetes object of the release. The OCI document that lists
//! an image's layers is always called an *image manifest*.
//!
//! Start reading at [`Registry::pull`], and go on to [`Payload::load`].
//!
//! | Module | Job |
//! |---|---|
//! | `contents` | Holds the files of a release, within a limit on their size |
//! | `payload` | Knows what those files mean, and builds them for a new release |
//! | `image` | Knows the OCI image format: names, digests and layers |
//! | `registry` | Speaks to a registry: logs in, pulls and pushes |
//! | `deprecated` | Keeps the names from earlier versions of this crate working |

mod contents;
mod deprecated;
mod image;
mod payload;
mod registry;

pub use contents::Contents;
#[expect(deprecated, reason = "callers of earlier releases import these names")]
pub use deprecated::{Pulled, describe, own_architecture};
pub use image::{Digest, PullSpec, native_architecture};
pub use payload::{
    Action, Draft, FilePrefix, Identity, Manifest, Payload, UnknownArchitecture, describe_release,
    is_manifest_file,
};
pub use registry::{Credentials, PulledImage, Registry};

/// The client that pulls and pushes need, for callers that make no other HTTP requests.
pub use mco_web::HttpClient;
