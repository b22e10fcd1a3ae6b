//! Kubernetes manifests in files: read as kubectl reads them and as people save them, and written back.
//!
//! [`read`] turns paths into [`Manifests`]: the [`Object`]s of the kinds that we know, and a [`Problem`] for
//! whatever is wrong. Each object remembers its place, so that [`Problem::tidy`] can point at a line.

mod collection;
mod documents;
mod encoding;
mod envelope;
mod files;
mod locate;
mod object;
mod output;
mod problem;

pub use collection::Manifests;
pub use documents::documents;
pub use encoding::decode;
pub use files::read;
pub use object::{Kind, Object};
pub use output::{to_json, to_yaml, write_tree};
pub use problem::{Place, Problem};
