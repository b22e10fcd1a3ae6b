//! The TLS settings of every client.

use std::sync::{Arc, LazyLock};

use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// The authorities are read from disk once, however many clients a process creates.
static ROOT_CERTIFICATES: LazyLock<RootCerts> = LazyLock::new(load_root_certificates);

pub(crate) fn config() -> TlsConfig {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but the alternative is far slower to build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(ROOT_CERTIFICATES.clone())
        .build()
}

/// Loads the system's certificate authorities. A container image that holds nothing but our
/// programs has none, and then we use Mozilla's, which are compiled in.
fn load_root_certificates() -> RootCerts {
    let mut certificates = Vec::new();
    for der in rustls_native_certs::load_native_certs().certs {
        certificates.push(Certificate::from_der(&der).to_owned());
    }

    if certificates.is_empty() {
        RootCerts::WebPki
    } else {
        certificates.into()
    }
}
