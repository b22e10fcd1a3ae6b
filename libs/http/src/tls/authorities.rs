//! Decides whether to trust a server's certificate.

use std::env;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::crypto_provider;

/// Where Linux distributions keep the system's authorities.
const SYSTEM_FOLDERS: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

/// The system's authorities are read from disk once, however many clients a process creates.
static SYSTEM: LazyLock<Arc<Authorities>> = LazyLock::new(|| Arc::new(Authorities::load_system()));

/// The certificates that a client trusts.
///
/// A server may present a certificate that one of them has signed. As with curl and Go, it may
/// also present one of these certificates itself. rustls alone refuses that for the certificates
/// that `openssl req -x509` makes, because they are marked as authorities.
#[derive(Debug)]
pub struct Authorities {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Authorities {
    /// The system's authorities, or those that `SSL_CERT_FILE` and `SSL_CERT_DIR` name.
    pub fn system() -> Arc<Self> {
        SYSTEM.clone()
    }

    /// Only the certificates in this PEM text.
    pub fn from_pem(pem: &[u8]) -> anyhow::Result<Arc<Self>> {
        let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        // The parser's message is dropped, because the text may be a misplaced key.
        let authorities = Self::new(certificates.ok().context("it is not valid PEM")?);
        ensure!(
            !authorities.roots.is_empty(),
            "it holds no certificate in PEM format"
        );
        Ok(Arc::new(authorities))
    }

    /// Only these certificates, each in DER.
    pub fn from_der(certificates: &[Vec<u8>]) -> Arc<Self> {
        let certificates = certificates.iter().cloned().map(CertificateDer::from);
        Arc::new(Self::new(certificates.collect()))
    }

    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Self {
            roots,
            certificates,
            algorithms: crypto_provider().signature_verification_algorithms,
        }
    }

    fn load_system() -> Self {
        let mut certificates = rustls_native_certs::load_native_certs().certs;

        // For curl and Go, `SSL_CERT_FILE` replaces the system's bundle but not its folder.
        if env::var_os("SSL_CERT_FILE").is_some() && env::var_os("SSL_CERT_DIR").is_none() {
            for folder in SYSTEM_FOLDERS {
                let found =
                    rustls_native_certs::load_certs_from_paths(None, Some(Path::new(folder)));
                certificates.extend(found.certs);
            }
        }

        let mut authorities = Self::new(certificates);
        // A container image that holds nothing but our programs has no authorities. Mozilla's are
        // compiled in for that case.
        if authorities.roots.is_empty() {
            authorities.roots.roots = webpki_roots::TLS_SERVER_ROOTS.to_vec();
        }
        authorities
    }
}

/// Whether a certificate's only fault is that no authority vouches for it as a server's.
///
/// webpki reports either error only after it has checked the certificate's dates.
fn only_lacks_an_issuer(error: &Error) -> bool {
    match error {
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => true,
        Error::InvalidCertificate(CertificateError::Other(other)) => {
            matches!(
                other.0.downcast_ref(),
                Some(webpki::Error::CaUsedAsEndEntity)
            )
        }
        _ => false,
    }
}

impl ServerCertVerifier for Authorities {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(presented)?;
        let chain = verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.roots,
            intermediates,
            now,
            self.algorithms.all,
        );
        match chain {
            Ok(()) => {}
            Err(error) if !only_lacks_an_issuer(&error) => return Err(error),
            Err(_) if self.certificates.contains(presented) => {}
            Err(_) => return Err(CertificateError::UnknownIssuer.into()),
        }

        verify_server_name(&parsed, server_name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, Certificate, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    /// A certificate for `a.example` as `openssl req -x509` makes it.
    fn self_signed(last_year: i32) -> Certificate {
        let mut params = CertificateParams::new(["a.example".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = date_time_ymd(last_year, 1, 1);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap()
    }

    fn verify(trusted: &Certificate, presented: &Certificate, name: &str) -> Result<(), String> {
        let authorities = Authorities::from_pem(trusted.pem().as_bytes()).unwrap();
        let name = ServerName::try_from(name).unwrap();
        match authorities.verify_server_cert(presented.der(), &[], &name, &[], UnixTime::now()) {
            Ok(_) => Ok(()),
            Err(error) => Err(error.to_string()),
        }
    }

    #[test]
    fn a_server_may_present_the_trusted_certificate_itself() {
        let certificate = self_signed(3000);

        assert_eq!(verify(&certificate, &certificate, "a.example"), Ok(()));
    }

    #[test]
    fn a_trusted_certificate_must_still_be_current_and_have_the_name() {
        let current = self_signed(3000);
        let expired = self_signed(2000);

        let wrong_name = verify(&current, &current, "b.example").unwrap_err();
        let too_old = verify(&expired, &expired, "a.example").unwrap_err();

        assert!(wrong_name.contains("not valid for name"), "{wrong_name}");
        assert!(too_old.contains("expired"), "{too_old}");
    }

    #[test]
    fn another_certificate_with_the_same_name_is_refused() {
        let error = verify(&self_signed(3000), &self_signed(3000), "a.example").unwrap_err();

        assert!(error.contains("UnknownIssuer"), "{error}");
    }

    #[test]
    fn text_without_a_certificate_is_refused() {
        let key = KeyPair::generate().unwrap().serialize_pem();

        assert!(Authorities::from_pem(key.as_bytes()).is_err());
    }
}
