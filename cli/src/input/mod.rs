//! Reads objects from files, a saved dump or a cluster.
//!
//! | Module | Job |
//! |---|---|
//! | `files` | The flags `-f`, `-k` and the like, and reading what they name |
//! | `kustomize` | Builds a kustomization |
//! | `request` | Turns what the files hold into objects to apply |
//! | `cluster_args` | The flags that choose a cluster or a dump, and reading either |
//! | `cluster` | The requests to an API server, including the few writes |
//! | `reference` | Arguments such as `mc/NAME`, which name an object in place of a file |
//! | `chosen_nodes` | The nodes that a pool, a name or a selector stands for |

mod chosen_nodes;
mod cluster;
mod cluster_args;
mod files;
pub(crate) mod kustomize;
mod reference;
mod request;

pub(crate) use self::chosen_nodes::{ChosenNodes, check_selector, choose_nodes};
pub(crate) use self::cluster::{Connection, Daemons, Generators, HostReport, Scope};
pub(crate) use self::cluster_args::ClusterArgs;
pub(crate) use self::files::{FileArgs, snapshot_of_files};
pub(crate) use self::reference::{ObjectReference, PoolOrNode};
