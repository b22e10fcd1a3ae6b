//! Finds the mistakes in a document that lie outside its spec. The renderer checks the spec.
//!
//! `envelope` checks an object of a kind that we read, and `unknown_kind` checks all the others.

mod envelope;
mod unknown_kind;

pub(crate) use envelope::check_envelope;
pub(crate) use unknown_kind::check_unknown_kind;
