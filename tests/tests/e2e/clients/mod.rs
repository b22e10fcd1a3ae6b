//! Our clients accept what kubectl and podman accept, and keep logins where they belong.

mod kubeconfigs;
mod registries;

// What the tests are written with.
mod relays;

pub(crate) use self::relays::TlsFront;
