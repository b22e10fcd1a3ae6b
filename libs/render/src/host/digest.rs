//! The hash of a config's meaning, which gives a rendered config its name.

use serde::Serialize;
use sha2::{Digest as _, Sha256};

/// How many bytes of the digest go into a name.
const BYTES_IN_NAME: usize = 16;

/// The SHA-256 of a [`HostConfig`](crate::HostConfig). Two digests are equal exactly when the
/// configs mean the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest([u8; 32]);

impl Digest {
    pub(super) fn of_json(value: &impl Serialize) -> Self {
        let mut hasher = Sha256::new();
        // This cannot fail: all keys serialise as strings, and a hasher takes any bytes.
        let _ = serde_json::to_writer(&mut hasher, value);
        Self(hasher.finalize().into())
    }

    /// The name of the rendered config of `pool` that has this digest.
    pub fn name_for(self, pool: &str) -> String {
        format!("rendered-{pool}-{}", hex::encode(&self.0[..BYTES_IN_NAME]))
    }
}
