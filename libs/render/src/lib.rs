//! The pure core of mco-rs. No network, no clock, no files.
//!
//! A [`Source`] is one MachineConfig, read and checked. [`Inputs`] are the sources that a pool selects, in merge
//! order, and render to a [`Rendered`] config. A [`HostConfig`] is what that config means on a node; it gives the
//! config its name. [`plan`] compares two of them.

mod check;
mod description;
mod host;
mod ignition;
mod inputs;
pub mod plan;
#[deprecated(note = "use `mco_crds::parsed`")]
pub mod pool;
mod provenance;
mod reconcilable;
mod rendered;
mod report;
mod source;
mod tree;

pub use check::split_arguments;
pub use description::Description;
pub use host::{Contents, Digest, Entry, EntryKind, HostConfig, Owner, Unit, User};
pub use ignition::data_url::encode as data_url;
pub use ignition::unit_file::is_installable;
pub use inputs::{Inputs, Settings};
pub use mco_crds::diagnostic::{Diagnostic, FieldPath, Severity, Step, printable};
pub use mco_crds::names::pool_of;
pub use provenance::{Item, Provenance, Setter};
pub use rendered::{Rendered, Target, is_rendered};
pub use source::Source;
