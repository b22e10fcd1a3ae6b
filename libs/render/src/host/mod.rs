//! What a config means on a node, without any of the accidents of how it was written.
//!
//! **The JSON of [`HostConfig`] is a stored format.** Its SHA-256 names rendered configs, so any
//! change to it renames them. That covers the names and the order of the fields of every type in
//! this module. A new field must be left out of the JSON while it has its default value. The manual
//! lists what counts as the same meaning, and `tests/render/names.rs` pins the JSON.

mod config;
mod digest;
mod entry;
mod uncompared;
mod unit;
mod user;

pub use config::HostConfig;
pub use digest::Digest;
pub use entry::{Contents, Entry, EntryKind, Owner};
pub use unit::Unit;
pub use user::User;
