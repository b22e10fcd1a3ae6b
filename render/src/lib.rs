//! The pure core of mco-rs. No network, no clock, no files.
//!
//! A [`Source`] is one MachineConfig, read and checked. [`Inputs`] are the sources that a pool selects, in merge
//! order, and render to a [`Rendered`] config. A [`HostConfig`] is what that config means on a node; it gives the
//! config its name. [`plan`] compares two of them, and [`pool`] has the rules for which nodes belong to a pool and
//! how many may be down.

mod check;
mod description;
mod diagnostic;
mod host;
mod ignition;
mod inputs;
pub mod plan;
pub mod pool;
mod provenance;
mod reconcilable;
mod rendered;
mod source;
mod tree;

pub use check::split_arguments;
pub use description::Description;
pub use diagnostic::{Diagnostic, FieldPath, Severity, Step, printable};
pub use host::{Contents, Digest, Entry, EntryKind, HostConfig, Owner, Unit, User};
pub use ignition::data_url::encode as data_url;
pub use ignition::unit_file::is_installable;
pub use inputs::{Inputs, Settings};
pub use provenance::{Item, Provenance, Setter};
pub use rendered::{Rendered, Target, is_rendered, pool_of};
pub use source::Source;
