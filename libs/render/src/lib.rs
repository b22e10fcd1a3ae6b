//! Renders MachineConfigs, and plans the change from one rendered config to another. The crate is
//! pure: it uses no network, no clock and no files. The controller, the daemon and the CLI all call
//! it, so a preview cannot disagree with what happens.
//!
//! Start reading at [`Source::read`] and [`Inputs::render`]. A MachineConfig takes this path:
//!
//! 1. [`Source::read`] reads and checks it, once.
//! 2. [`Inputs`] picks the sources of one pool, and merges them into a [`Rendered`] config.
//! 3. A [`HostConfig`] is what that config means on a node. Its [`Digest`] names the config.
//! 4. A [`plan::Plan`] compares two host configs, and says what a node has to do.
//!
//! # Terms
//!
//! - To *render* is to merge all MachineConfigs that a pool selects into one, the *rendered
//!   config*. The pool's *target* is the rendered config that its `spec.configuration` names.
//! - *Ignition* sets up a CoreOS machine on its first boot. A MachineConfig's `spec.config` is in
//!   Ignition's format. The daemon applies its files, units, SSH keys and passwords to running
//!   nodes. The other parts, such as `storage.disks`, are *first-boot sections*.
//! - Two configs *mean the same* if they differ only in how they are written, for example in the
//!   order of their files or in the encoding of the contents.
//! - *Upstream* is OpenShift's machine-config-operator, whose API mco-rs speaks.
//!
//! # Modules
//!
//! | Module | Job |
//! |---|---|
//! | `spec`, `ignition` | The typed spec; Ignition's types, encodings and merge rules |
//! | `read` | From any JSON to the typed spec, translating Ignition 2.x on the way |
//! | `check`, `report` | What is refused or warned of, in one MachineConfig and in their merge |
//! | `source`, `rules` | One MachineConfig, read and checked by the rules of one operator |
//! | `inputs`, `settings` | A pool's sources, the cluster's settings, and the steps of a render |
//! | `merge`, `size` | The merge of the specs, and the limit on the result's size |
//! | `faults` | What would go wrong on any host, and is tolerated only in a pool that has it |
//! | `reconcilable` | Which changes a running node cannot make |
//! | `rendered` | The result of a render, and the summary of a pool's target |
//! | `host` | The meaning of a config. Its JSON is a stored format |
//! | `item` | The things that a config sets, such as a path or a unit |
//! | `provenance`, `description` | Who sets an item, and what a config says about it |
//! | `attribution` | Who set each item of a rendered config, in the form that is stored with it |
//! | [`plan`] | The differences between two configs, and the disruption that they cause |
//! | [`generators`] | KubeletConfigs and ContainerRuntimeConfigs, turned into Ignition configs |
//! | [`node_config`] | NodeConfigs, turned into MachineConfigs, and their items that Ignition cannot hold |
//! | [`kubelet`] | What the KubeletConfigs in a rendered config ask of a kubelet |
//! | [`systemd`] | Unit names and settings, and the links that enable a unit |
//! | `paths`, `kernel_arguments` | The syntax of paths and of the kernel's command line |

mod attribution;
mod check;
mod deprecated;
mod description;
mod faults;
pub mod generators;
mod host;
mod ignition;
mod inputs;
mod item;
mod kernel_arguments;
pub mod kubelet;
mod merge;
pub mod node_config;
mod paths;
pub mod plan;
#[deprecated(note = "use `mco_crds::parsed`")]
pub mod pool;
mod provenance;
mod read;
mod reconcilable;
mod rendered;
mod report;
mod rules;
mod settings;
mod size;
mod source;
mod spec;
pub mod systemd;

pub use attribution::Attribution;
pub use description::Description;
pub use host::{Contents, Digest, Entry, EntryKind, HostConfig, Owner, Unit, User};
pub use ignition::data_url::encode as data_url;
pub use ignition::unit_file::is_installable;
pub use inputs::Inputs;
pub use item::{Item, ItemError};
pub use kernel_arguments::split_arguments;
pub use mco_crds::diagnostic::{Diagnostic, FieldPath, Severity, Step, printable};
pub use mco_crds::names::pool_of;
pub use provenance::{Provenance, Setter};
pub use reconcilable::FipsMode;
pub use rendered::{Rendered, Target, is_rendered};
pub use rules::SourceRules;
pub use settings::Settings;
pub use source::Source;
