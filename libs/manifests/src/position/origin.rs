//! Records where a value came from, so that its line can be found later.

use std::rc::Rc;

use mco_crds::diagnostic::Step;

/// A file that has been read. Everything that came from the file shares this copy of its text.
#[derive(Debug)]
pub(crate) struct TextFile {
    pub(crate) name: String,
    pub(crate) text: String,
}

/// The address of a value in a file.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(crate) file: Rc<TextFile>,
    /// The index of the value's document, followed by the keys and indexes that lead to the value.
    pub(super) steps: Vec<Step>,
}

impl Origin {
    /// The origin of a whole document. Empty documents do not count towards `index`.
    pub(crate) fn of_document(file: &Rc<TextFile>, index: usize) -> Self {
        Self {
            file: Rc::clone(file),
            steps: vec![Step::Index(index)],
        }
    }

    /// The origin of the value that `steps` lead to from this one.
    pub(crate) fn join(&self, steps: &[Step]) -> Self {
        Self {
            file: Rc::clone(&self.file),
            steps: [&self.steps, steps].concat(),
        }
    }

    /// The origin of one field of this mapping.
    pub(crate) fn field(&self, key: &'static str) -> Self {
        self.join(&[Step::Key(key.into())])
    }

    /// The origin of one item of this list.
    pub(crate) fn item(&self, index: usize) -> Self {
        self.join(&[Step::Index(index)])
    }
}
