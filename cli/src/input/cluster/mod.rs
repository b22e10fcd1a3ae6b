//! Talks to an API server. Reading needs only the right to list, and following uses watches if it may.
//!
//! | Module | Job |
//! |---|---|
//! | `connection` | Connects, and runs requests from code that is not asynchronous |
//! | `pages` | Fetches the pages of a list |
//! | `list` | Lists one resource, and explains a failure |
//! | `denied` | Explains a list that was refused |
//! | `forms` | The types in which listed objects are kept |
//! | `mirror` | Keeps the objects of one list up to date with a watch |
//! | `following` | Holds the mirrors, and says when to look at them again |
//! | `follow` | Answers reads from mirrors, and waits for a change in them |
//! | `read` | Reads a snapshot |
//! | `nodes` | Reads as much of the nodes as a command needs |
//! | `for_request` | Also reads what only a plan needs |
//! | `node_configs` | Reads the NodeConfigs, and the ConfigMaps and Secrets that they refer to |
//! | `generators` | Reads the KubeletConfigs and ContainerRuntimeConfigs, for `wait` |
//! | `host_reports` | Reads what the daemons report on their MachineConfigNodes |
//! | `write` | Patches pools and nodes |
//! | `pods` | Runs the pods that release hosts |

mod connection;
mod denied;
mod follow;
mod following;
mod for_request;
mod forms;
mod generators;
mod host_reports;
mod list;
mod mirror;
mod node_configs;
mod nodes;
mod pages;
mod pods;
mod read;
mod write;

pub(crate) use self::connection::Connection;
pub(crate) use self::generators::Generators;
pub(crate) use self::host_reports::HostReport;
pub(crate) use self::pods::Daemons;
pub(crate) use self::read::Scope;
