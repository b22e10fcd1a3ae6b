//! Looks up many origins at the cost of one scan of each file.

use std::collections::HashMap;
use std::rc::Rc;

use mco_crds::diagnostic::Step;

use super::origin::{Origin, TextFile};
use super::place::YamlNode;
use super::scan::{Path, Scanner};

/// Files are told apart by their address in memory, because two of them can have the same name.
type FileId = *const TextFile;

/// The YAML nodes that some origins point to, and the mappings and lists that contain those.
pub(crate) struct Locator<'a> {
    nodes_by_file: HashMap<FileId, HashMap<Path, YamlNode<'a>>>,
}

impl<'a> Locator<'a> {
    /// Scans the files of these origins.
    pub(crate) fn new(origins: &'a [Origin]) -> Self {
        let mut origins_by_file = HashMap::<FileId, Vec<&Origin>>::new();
        for origin in origins {
            let file_id = Rc::as_ptr(&origin.file);
            origins_by_file.entry(file_id).or_default().push(origin);
        }

        let mut nodes_by_file = HashMap::new();
        for (file_id, origins) in origins_by_file {
            let mut scanner = Scanner::new(&origins[0].file.text);
            for origin in origins {
                scanner.look_for(&path_of(origin));
            }
            nodes_by_file.insert(file_id, scanner.scan());
        }
        Self { nodes_by_file }
    }

    /// The node of an origin that was passed to [`Self::new`].
    ///
    /// A problem can be about a field that is missing, so this falls back to the nearest ancestor.
    pub(crate) fn find(&self, origin: &Origin) -> Option<&YamlNode<'a>> {
        let nodes = self.nodes_by_file.get(&Rc::as_ptr(&origin.file))?;
        let mut path = path_of(origin);
        while !path.is_empty() {
            if let Some(node) = nodes.get(&path) {
                return Some(node);
            }
            path.pop();
        }
        None
    }
}

fn path_of(origin: &Origin) -> Path {
    let mut path = Path::new();
    for step in &origin.steps {
        path.push(match step {
            Step::Key(key) => key.to_lowercase(),
            Step::Index(index) => index.to_string(),
        });
    }
    path
}
