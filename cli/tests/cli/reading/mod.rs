//! How the CLI reads manifests. Most of these tests start from the repository's examples.

mod example_text;
mod formats;
mod inputs;
mod mistakes;
