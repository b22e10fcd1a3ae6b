//! What is known of a config beyond its meaning.

/// A value that is left out of comparisons. A field of this type must be left out of the JSON too,
/// so that it has no part in a rendered config's name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Uncompared<T>(pub(crate) T);

impl<T> PartialEq for Uncompared<T> {
    fn eq(&self, _other: &Self) -> bool {
        true
    }
}
