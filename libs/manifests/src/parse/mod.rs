//! Turns the bytes of a file into JSON values.
//!
//! `encoding` turns bytes into text. `documents` hands that text to `json` or to `yaml`, and both
//! of those describe a mistake with the types in `error`.

mod documents;
mod encoding;
mod error;
mod json;
mod yaml;

pub use documents::parse_documents;
pub(crate) use documents::parse_with_warning;
pub use encoding::{DecodeError, decode_text};
pub(crate) use error::Cause;
pub use error::SyntaxError;
