//! The part of the OCI distribution protocol that moves a release to and from a registry.
//!
//! `pull` and `push` send their requests through `client`. When a registry answers with a
//! `challenge`, the client logs in with the `credentials` from a pull secret.
//!
//! We do not use the `oci-client` crate, because it reads manifests, tokens and error pages without
//! a limit on their size.

mod challenge;
mod client;
mod credentials;
mod pull;
mod push;

pub use client::Registry;
pub use credentials::Credentials;
pub use pull::PulledImage;
