//! Reads Kubernetes manifests from files as kubectl does, and writes them back.
//!
//! [`read_paths`] turns paths into [`Manifests`]: an [`Object`] for each document of a [`Kind`]
//! that we know, and a [`Problem`] for each mistake. Reading goes on after a mistake, so that one
//! run reports them all. Each object remembers where it came from, and
//! [`Problem::locate_and_sort`] uses that to point at a line.
//!
//! An [`Inventory`] is the step before that. It can also read a repository as people keep it, with
//! Butane configs, ACM policies, templates, and several objects of one name. Start reading at
//! [`Inventory::add`], which takes one file through every step.
//!
//! | Module | Job |
//! |---|---|
//! | `inventory` | Reads files, folders and standard input, and finds the objects in them |
//! | `parse` | Turns bytes into text, and text into JSON values |
//! | `butane` | Translates Butane configs into MachineConfigs |
//! | `collection` | Holds objects by kind and name |
//! | `data` | Finds ConfigMaps and Secrets, and reads their values |
//! | `check` | Finds mistakes in an object's kind and metadata |
//! | `kind`, `resource`, `object`, `problem` | The types that callers get |
//! | `position` | Finds the line of a field, and quotes it without showing secrets |
//! | `output` | Writes JSON and YAML |
//! | `deprecated` | Keeps the names of earlier releases working |

mod butane;
mod check;
mod collection;
mod data;
mod deprecated;
mod inventory;
mod kind;
mod object;
mod output;
mod parse;
mod position;
mod problem;
mod resource;

pub use collection::{InvalidManifests, Manifests, read_paths};
pub use data::DataError;
#[expect(deprecated, reason = "callers of earlier releases import these names")]
pub use deprecated::{decode, documents, read};
pub use inventory::{
    Exclusion, InvalidExclusion, Inventory, Purpose, ReadOptions, Subfolders, Unread,
    must_gather_paths,
};
pub use kind::Kind;
pub use object::{Compliance, Form, Object};
pub use output::{to_json, to_yaml, to_yaml_in_order, write_tree};
pub use parse::{DecodeError, SyntaxError, decode_text, parse_documents};
pub use position::{Place, Secrets};
pub use problem::Problem;
pub use resource::Resource;
