//! Finds the mistakes in a document that lie outside its spec. The renderer checks the spec.
//!
//! `envelope` checks an object of a kind that we read, and `unknown_kind` checks all the others.
//! `node_config` finds the keys of a NodeConfig that the renderer would pass over.
//! `templates` recognises text that is not meant to be read as it stands.

mod envelope;
mod node_config;
mod templates;
mod unknown_kind;

pub(crate) use envelope::check_envelope;
pub(crate) use templates::{
    has_placeholder, mentions_any_known_kind, mentions_our_kinds, mentions_secret,
};
pub(crate) use unknown_kind::{UnknownKind, judge_unknown_kind};
