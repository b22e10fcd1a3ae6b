//! A release is an OCI image that holds a version and the manifests of a cluster's components.
//!
//! A [`Registry`] pulls an image's [`Contents`] into memory, or pushes them. [`Payload::load`] reads those, and
//! [`Draft`] makes them. Nothing here writes a file.

mod image;
mod payload;

pub use image::contents::Contents;
pub use image::credentials::Credentials;
pub use image::platform::own_architecture;
pub use image::pull::Pulled;
pub use image::reference::{Digest, PullSpec};
pub use image::registry::Registry;
pub use payload::draft::Draft;
pub use payload::manifest::{Action, Identity, Manifest};
pub use payload::{Payload, describe};
