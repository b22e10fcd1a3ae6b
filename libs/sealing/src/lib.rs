//! How a Secret's value gets from the controller to a host, past everyone who can read
//! MachineConfigs and Nodes.
//!
//! 1. The controller gives each value a random *version* and a random [`DataKey`]. The version and
//!    the encrypted value go into the MachineConfig, which is the same for every node.
//! 2. A daemon that needs a data key makes a [`RequestKey`], keeps it in memory, and puts the public
//!    half on its Node.
//! 3. If the node is in the config's pool, the controller puts an [`Answer`] on the Node, which holds
//!    the data keys and which only that request key opens.
//!
//! The cryptography is NaCl's: a secret box for the value, and a sealed box for the data keys.

mod data_key;
mod request;

pub use data_key::{DataKey, new_version};
pub use request::{Answer, DataKeys, RequestKey};

/// A key or a ciphertext is malformed, or the two do not belong together.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("it is damaged, or was made with another key")]
#[non_exhaustive]
pub struct Undecipherable;
