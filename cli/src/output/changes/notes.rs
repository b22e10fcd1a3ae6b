//! What there is to say about a change beyond what the two configs show.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use mco_render::Item;
use serde::Serialize;

/// The notes on the changes of one plan. A comparison of two configs has none.
#[derive(Default)]
pub(crate) struct ChangeNotes {
    pub(crate) remarks: BTreeMap<Item, Remark>,
    pub(crate) causes: BTreeMap<Item, Vec<Cause>>,
    /// The files of NodeConfigs for which neither an `onChange` nor a rule names an action.
    pub(crate) only_written: BTreeSet<Item>,
}

/// Why an item counts as changed, although the two configs do not show how.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Remark {
    /// It means the same, but OpenShift acts on how it is written.
    Respelled,
    /// Another operator writes it, and we cannot tell what.
    Unpredicted,
    /// It is a KubeletConfig that the kubelet has not been reading so far.
    Woken,
}

impl Remark {
    pub(super) fn phrase(self) -> &'static str {
        match self {
            Self::Respelled => "the same, but written another way",
            Self::Unpredicted => "the new value is not known",
            Self::Woken => "the same, but it takes effect only now",
        }
    }
}

/// An object that makes an item change. This is also its JSON form.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Cause {
    /// The object, as `Kind/name`.
    pub(crate) object: String,
    pub(crate) file: Option<String>,
    pub(crate) line: Option<usize>,
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.object)?;
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(formatter, " ({file}:{line})"),
            (Some(file), None) => write!(formatter, " ({file})"),
            (None, _) => Ok(()),
        }
    }
}
