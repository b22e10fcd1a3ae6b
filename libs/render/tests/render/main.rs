//! The renderer, through its public interface.
#![allow(clippy::unwrap_used)]

mod errors;
mod merging;
mod names;
mod planning;
mod properties;
mod reconcilable;
mod support;
mod version2;
