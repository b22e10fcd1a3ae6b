//! Everything that some files hold, in the order in which it was read.
//!
//! | Module | Job |
//! |---|---|
//! | `options` | What to read, and how strictly |
//! | `files` | Walks folders, and reads the bytes of files |
//! | `documents` | Parses one file, and sorts its documents |
//! | `policy` | Finds the objects inside ACM policies |
//! | `wrappers` | Recognises the other documents that stand for objects |
//! | `must_gather` | Finds the files of a must-gather that concern us |

mod documents;
mod files;
mod must_gather;
mod options;
mod policy;
mod wrappers;

pub(crate) use self::files::read_file;
pub use self::must_gather::must_gather_paths;
pub use self::options::{Exclusion, InvalidExclusion, Purpose, ReadOptions, Subfolders};
use crate::object::Object;
use crate::problem::Problem;

/// The objects that some files hold. Unlike [`Manifests`](crate::Manifests), it keeps every object
/// of a name, and has not checked their metadata.
#[derive(Debug)]
#[non_exhaustive]
pub struct Inventory {
    /// The objects of the kinds that we read.
    pub objects: Vec<Object>,
    /// What may change nodes, and could not be turned into an object.
    pub unread: Vec<Unread>,
    /// The problems with the files themselves.
    pub problems: Vec<Problem>,
    /// The names of all files that were read.
    pub files: Vec<String>,
    /// How many files were passed over, because they do not parse and name none of our kinds.
    pub passed_over: usize,
    options: ReadOptions,
    /// Whether the file that is being read was picked by a person.
    expects_our_kinds: bool,
}

/// A document that may change nodes, and that we cannot read. It need not be wrong.
#[derive(Debug)]
#[non_exhaustive]
pub struct Unread {
    /// The name of the MachineConfig that the document stands for, if it is a Butane config.
    pub machine_config: Option<String>,
    /// Why the document cannot be read.
    pub problem: Problem,
}

impl Inventory {
    /// An inventory of no files.
    pub fn new(options: ReadOptions) -> Self {
        Self {
            objects: Vec::new(),
            unread: Vec::new(),
            problems: Vec::new(),
            files: Vec::new(),
            passed_over: 0,
            options,
            expects_our_kinds: false,
        }
    }

    fn add_unread(&mut self, problem: Problem) {
        self.unread.push(Unread {
            machine_config: None,
            problem,
        });
    }
}
