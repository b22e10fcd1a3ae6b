//! What the files of a release mean.
//!
//! `load` reads a release into a [`Payload`], and `draft` builds the files of a new one. Both use
//! `metadata` for the two files that describe the release, `files` to parse the others, and
//! `manifest` for each object in them. `template` fills in the files that are templates.

mod draft;
mod files;
mod load;
mod manifest;
mod metadata;
mod template;

pub use draft::Draft;
pub use files::is_manifest_file;
pub use load::Payload;
pub use manifest::{Action, FilePrefix, Identity, Manifest};
pub use metadata::{UnknownArchitecture, describe_release};
