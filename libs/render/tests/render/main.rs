//! Tests the renderer through its public API. `support` has the vocabulary that the tests share.
#![expect(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod errors;
mod faults;
mod generators;
mod hosts;
mod limits;
mod merging;
mod model;
mod names;
mod node_configs;
mod planning;
mod properties;
mod reconcilable;
mod support;
mod version2;
mod warnings;
