//! Reads objects from files, a saved dump or a cluster.
//!
//! | Module | Job |
//! |---|---|
//! | `files` | The flags `-f` and `-R`, and reading what they name |
//! | `cluster_args` | The flags that choose a cluster or a dump, and reading either |
//! | `cluster` | The requests to an API server, including the few writes |
//! | `reference` | Arguments such as `mc/NAME`, which name an object in place of a file |

mod cluster;
mod cluster_args;
mod files;
mod reference;

pub(crate) use self::cluster::{Connection, GeneratorName, Generators, Scope};
pub(crate) use self::cluster_args::ClusterArgs;
pub(crate) use self::files::FileArgs;
pub(crate) use self::reference::ObjectReference;
