//! The rules of a rollout that a preview and the controller must agree on: who belongs to a pool, in which order
//! they go, and how many may be down.

mod budget;
mod handshake;
mod membership;
mod node;
mod spec;

pub use budget::{Budget, control_plane_cap};
pub use handshake::{Cordon, Handshake};
pub use membership::{Membership, NodeSelectors};
pub use node::{Labels, Node, Progress, Turn};
pub use spec::Spec;
