//! Talks to an API server. Reading needs only the right to list.
//!
//! | Module | Job |
//! |---|---|
//! | `connection` | Connects, and runs requests from code that is not asynchronous |
//! | `list` | Lists one resource page by page, and explains a failure |
//! | `read` | Reads a snapshot |
//! | `for_request` | Also reads what only a plan needs |
//! | `node_configs` | Reads the NodeConfigs, and the ConfigMaps and Secrets that they refer to |
//! | `generators` | Reads the KubeletConfigs and ContainerRuntimeConfigs, for `wait` |
//! | `host_reports` | Reads what the daemons report on their MachineConfigNodes |
//! | `write` | Patches pools and nodes |
//! | `pods` | Runs the pods that release hosts |

mod connection;
mod for_request;
mod generators;
mod host_reports;
mod list;
mod node_configs;
mod pods;
mod read;
mod write;

pub(crate) use self::connection::Connection;
pub(crate) use self::generators::Generators;
pub(crate) use self::host_reports::HostReport;
pub(crate) use self::read::Scope;
