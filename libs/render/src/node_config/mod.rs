//! NodeConfigs: how one becomes a MachineConfig, and what it then means on a node.
//!
//! [`generate`] puts a NodeConfig's files, units and kernel arguments into the usual fields of a
//! MachineConfig. All that Ignition cannot hold becomes [`NodeItems`], which travel in one more file,
//! the *carrier*. The merge joins the carriers of a pool into one, and a
//! [`HostConfig`](crate::HostConfig) has its items in place of that file.
//!
//! | Module | Job |
//! |---|---|
//! | `items`, `carrier` | What Ignition cannot hold, and the file in which it travels |
//! | `generate` | From a NodeConfig to the spec of a MachineConfig |
//! | `check` | What is refused in those items |
//! | `locate` | From a field of the MachineConfig back to the NodeConfig's |
//! | `conflicts`, `merge` | Several NodeConfigs in one pool |
//! | `describe` | The items, for people to read |
//! | `template` | The text of a template for one node |
//! | `open_pool` | The warning about a pool with secrets that any node could join |
//! | `on_host` | The files that the items need on one host, given what it runs |

pub(crate) mod carrier;
pub(crate) mod check;
pub(crate) mod conflicts;
mod describe;
mod generate;
mod items;
mod jinja;
pub(crate) mod locate;
pub(crate) mod merge;
mod name;
mod node_software;
mod on_host;
mod open_pool;
mod template;

pub use self::carrier::CARRIER_PATH;
pub use self::generate::{
    GeneratedNodeConfig, MissingData, ReferencedData, config_name, generate, roles_of,
};
pub use self::items::{
    Account, Block, Check, EncryptedValue, FileContents, FileItem, Hook, Hooks, NodeItems, Package,
    SecretFile, TrustedCertificates, UnitItem, UnitPart,
};
pub use self::node_software::is_node_software;
pub use self::on_host::{
    CERTIFICATE_PREFIX, CONTAINERD_CONFIG, HostFile, MirrorFormat, containerd_registry_directory,
    host_files, registry_settings_table, sysctl_path,
};
pub use self::open_pool::warn_of_open_pool;
pub use self::template::{NodeValues, TemplateError};
