//! Records where a value came from, so that its line can be found later.

use std::rc::Rc;

use mco_crds::diagnostic::Step;

use crate::butane;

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
    layout: Layout,
}

/// How the fields of an object relate to those of the document that it came from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Layout {
    /// The object is the document.
    Same,
    /// The object is a MachineConfig, and the document is a Butane config.
    Butane,
    /// The object was generated from the document, and none of its fields is written there.
    Unrelated,
}

impl Origin {
    /// The origin of a whole document. Empty documents do not count towards `index`.
    pub(crate) fn of_document(file: &Rc<TextFile>, index: usize) -> Self {
        Self {
            file: Rc::clone(file),
            steps: vec![Step::Index(index)],
            layout: Layout::Same,
        }
    }

    /// The origin of an object that was made from the document at this origin.
    pub(crate) fn with_layout(&self, layout: Layout) -> Self {
        Self {
            layout,
            ..self.clone()
        }
    }

    /// The origin of the value that `steps` lead to from this one.
    pub(crate) fn join(&self, steps: &[Step]) -> Self {
        let steps_in_document = match self.layout {
            Layout::Same => steps.to_vec(),
            Layout::Butane => butane::steps_in_butane(steps),
            Layout::Unrelated => Vec::new(),
        };
        Self {
            file: Rc::clone(&self.file),
            steps: [self.steps.as_slice(), &steps_in_document].concat(),
            layout: Layout::Same,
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
