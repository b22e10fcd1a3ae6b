//! The renderer, through its public interface.

mod errors;
mod merging;
mod names;
mod properties;
mod reconcilable;
mod support;
mod version2;
