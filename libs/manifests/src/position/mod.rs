//! Finds the line of a field in its file, and quotes that line without showing secrets.
//!
//! Parsed values carry no positions, which keeps reading fast. An object only remembers its
//! `origin`. When there is something to report, `locator` groups the origins by file, `scan` goes
//! through each of those files once more, and `place` builds the snippet to show.
//!
//! So an [`Origin`] is a path of keys and indexes in a file, a [`Position`] is a line and a column,
//! and a [`Place`] is a position together with its snippet.

mod locator;
mod origin;
mod place;
mod scan;

pub(crate) use locator::Locator;
pub(crate) use origin::{Layout, Origin, TextFile};
pub(crate) use place::Position;
pub use place::{Place, Secrets};
