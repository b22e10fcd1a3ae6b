//! Lists whose items know their place in the user's document, so that a diagnostic can name it.

use std::borrow::Cow;
use std::ops::Deref;

use mco_crds::diagnostic::FieldPath;
use serde::{Deserialize, Serialize};

/// A list in a MachineConfig's spec.
///
/// An item that was dropped while reading leaves a gap, so that the other items keep the indexes
/// that they have in the user's document. Iteration skips the gaps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct List<T>(Vec<Option<T>>);

impl<T> List<T> {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flatten()
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().flatten()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.0.retain(|item| item.as_ref().is_none_or(&keep));
    }

    pub(crate) fn push(&mut self, item: T) {
        self.0.push(Some(item));
    }
}

impl<T: Clone> List<T> {
    /// Adds a copy of each item of `other` at the end.
    pub(crate) fn append(&mut self, other: &Self) {
        for item in other.iter() {
            self.push(item.clone());
        }
    }
}

impl<T: ListItem> List<T> {
    /// The items with their locations, given that this list is the field `name` of `parent`.
    pub(crate) fn located(&self, parent: &FieldPath, name: &'static str) -> Vec<Located<&T>> {
        if self.is_empty() {
            return Vec::new();
        }

        let list_location = parent.key(name);
        let mut located = Vec::with_capacity(self.0.len());
        for (index, item) in self.0.iter().enumerate() {
            if let Some(item) = item {
                located.push(Located {
                    item,
                    list_name: name,
                    location: list_location.index(index, item.display_name()),
                });
            }
        }
        located
    }
}

/// How the items of a list are told apart.
pub(crate) trait ListItem {
    /// Two items with the same key are the same item: within one config that is an error, and
    /// across configs the two are merged.
    fn key(&self) -> Cow<'_, str>;

    /// The path, name or device that a diagnostic shows beside the item's index, if it has one.
    fn display_name(&self) -> Option<&str> {
        None
    }
}

impl ListItem for String {
    fn key(&self) -> Cow<'_, str> {
        self.into()
    }
}

/// Implements [`ListItem`] for a struct in which one field is both the key and the display name.
macro_rules! identified_by {
    ($item:ty, $($field:ident).+) => {
        impl $crate::ignition::list::ListItem for $item {
            fn key(&self) -> std::borrow::Cow<'_, str> {
                $crate::ignition::list::text(&self.$($field).+).into()
            }

            fn display_name(&self) -> Option<&str> {
                $crate::ignition::list::non_empty(&self.$($field).+)
            }
        }
    };
}
pub(super) use identified_by;

/// A list item and its place in the document. It dereferences to the item.
pub(crate) struct Located<T> {
    pub(crate) item: T,
    /// The name of the list that holds the item, such as `files`.
    pub(crate) list_name: &'static str,
    pub(crate) location: FieldPath,
}

impl<T> Located<T> {
    /// The location of one of the item's fields.
    pub(crate) fn field(&self, name: &'static str) -> FieldPath {
        self.location.key(name)
    }

    /// Converts the item, and keeps its place.
    pub(super) fn map<U>(self, convert: fn(T) -> U) -> Located<U> {
        Located {
            item: convert(self.item),
            list_name: self.list_name,
            location: self.location,
        }
    }
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.item
    }
}

/// The location of a top-level section of the Ignition config, such as `spec.config.storage`.
pub(crate) fn section_location(section: &'static str) -> FieldPath {
    FieldPath::spec().key("config").key(section)
}

/// The text of an optional field, where an absent field means the same as an empty one.
pub(crate) fn text(field: &Option<String>) -> &str {
    field.as_deref().unwrap_or_default()
}

/// The text of an optional field, unless it is absent or empty.
pub(super) fn non_empty(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}
