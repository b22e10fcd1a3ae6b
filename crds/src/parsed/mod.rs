//! The rules of a rollout that a preview and the controller must agree on: who belongs to a pool, in which order
//! they go, and how many may be down.

mod budget;
mod handshake;
mod membership;
mod node;
mod policy;
mod schedule;
mod spec;

pub use budget::{Budget, control_plane_cap};
pub use handshake::{Cordon, Handshake};
pub use membership::{Membership, NodeSelectors};
pub use node::{Labels, Node, Progress, Turn};
pub use policy::{Canaries, Check, Policy, Rank};
pub use schedule::{Schedule, Shut};
pub use spec::Spec;
