//! Reads Kubernetes manifests from files as kubectl does, and writes them back.
//!
//! [`read_paths`] turns paths into [`Manifests`]: an [`Object`] for each document of a [`Kind`]
//! that we know, and a [`Problem`] for each mistake. Reading goes on after a mistake, so that one
//! run reports them all. Each object remembers where it came from, and
//! [`Problem::locate_and_sort`] uses that to point at a line.
//!
//! Start reading at [`Manifests::add`], which takes one file through every step.
//!
//! | Module | Job |
//! |---|---|
//! | `files` | Reads the bytes of files, folders and standard input |
//! | `parse` | Turns bytes into text, and text into JSON values |
//! | `collection` | Collects the objects by kind and name, also from inside a `List` |
//! | `check` | Finds mistakes in an object's kind and metadata |
//! | `kind`, `object`, `problem` | The types that callers get |
//! | `position` | Finds the line of a field, and quotes it without showing secrets |
//! | `output` | Writes JSON and YAML |
//! | `deprecated` | Keeps the names of earlier releases working |

mod check;
mod collection;
mod deprecated;
mod files;
mod kind;
mod object;
mod output;
mod parse;
mod position;
mod problem;

pub use collection::{InvalidManifests, Manifests};
#[expect(deprecated, reason = "callers of earlier releases import these names")]
pub use deprecated::{decode, documents, read};
pub use files::{Subfolders, read_paths};
pub use kind::Kind;
pub use object::Object;
pub use output::{to_json, to_yaml, write_tree};
pub use parse::{DecodeError, SyntaxError, decode_text, parse_documents};
pub use position::{Place, Secrets};
pub use problem::Problem;
