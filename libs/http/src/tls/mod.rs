//! TLS: `authorities` says which servers to trust, and `connector` gives that to the client.

mod authorities;
mod connector;

use std::sync::Arc;

use rustls::NamedGroup;
use rustls::crypto::CryptoProvider;

pub use self::authorities::Authorities;
pub(crate) use self::connector::TlsConnector;

/// The cryptography that all our TLS connections use.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but the alternative is far slower to build"
)]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    let mut provider = rustls::crypto::ring::default_provider();
    // A handshake begins with a key for the first group, and X25519 costs both ends far less than
    // P-384 does. A server that refuses it asks for one of the others.
    provider
        .kx_groups
        .sort_by_key(|group| group.name() != NamedGroup::X25519);
    Arc::new(provider)
}
