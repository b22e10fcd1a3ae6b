//! Finds the mistakes in a document that lie outside its spec. The renderer checks the spec.
//!
//! `envelope` checks an object of a kind that we read, and `unknown_kind` checks all the others.
//! `templates` recognises text that is not meant to be read as it stands.

mod envelope;
mod templates;
mod unknown_kind;

pub(crate) use envelope::check_envelope;
pub(crate) use templates::{has_placeholder, mentions_any_known_kind, mentions_our_kinds};
pub(crate) use unknown_kind::{UnknownKind, judge_unknown_kind};
