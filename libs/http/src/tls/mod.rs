//! TLS: `authorities` says which servers to trust, and `connector` gives that to the client.

mod authorities;
mod connector;

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

pub use self::authorities::Authorities;
pub(crate) use self::connector::TlsConnector;

/// The cryptography that all our TLS connections use.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but the alternative is far slower to build"
)]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
