//! The parts of the OCI image format that a release needs.
//!
//! A `pull_spec` names an image, and a `digest` identifies its bytes. The files of an image are in
//! layers, which are tar archives: `pack` writes one, and `unpack` reads one.

mod architecture;
mod digest;
pub(crate) mod media_type;
mod pack;
mod pull_spec;
mod unpack;

pub use architecture::native_architecture;
pub use digest::Digest;
pub(crate) use pack::pack_layer;
pub(crate) use pull_spec::DOCKER_HUB;
pub use pull_spec::PullSpec;
pub(crate) use unpack::unpack_layer;
