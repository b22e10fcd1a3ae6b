//! A token and a client certificate, and how a kubeconfig's user gives them.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::AuthInfo;
use mco_web::crypto_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use secrecy::ExposeSecret;

use crate::context::read_data_or_file;

/// The kubelet replaces its certificate and the tokens of pods while programs use them. So a
/// user's files are read again after this time.
const REREAD_INTERVAL: SignedDuration = SignedDuration::from_secs(60);

/// What a request shows to the API server. With neither part, the request is anonymous.
#[derive(Clone)]
pub(crate) struct Credential {
    /// The value of the `Authorization` header.
    pub(crate) bearer: Option<HeaderValue>,
    pub(crate) certificate: Option<Arc<CertifiedKey>>,
    /// When to get a new credential.
    pub(crate) expires: Option<Timestamp>,
}

impl Credential {
    /// Reads what a user's entry holds, and the files that it names.
    pub(crate) fn of_user(user: &AuthInfo) -> anyhow::Result<Self> {
        let credential = Self {
            bearer: bearer_of_user(user)?,
            certificate: certificate_of_user(user)?,
            expires: None,
        };
        Ok(credential.until_next_read())
    }

    /// The same credential, to be used until its files are read again.
    pub(crate) fn until_next_read(mut self) -> Self {
        self.expires = Some(Timestamp::now() + REREAD_INTERVAL);
        self
    }

    pub(crate) fn has_expired(&self) -> bool {
        self.expires.is_some_and(|time| time <= Timestamp::now())
    }

    pub(crate) fn has_same_certificate(&self, other: &Self) -> bool {
        self.certificate_chain() == other.certificate_chain()
    }

    fn certificate_chain(&self) -> &[CertificateDer<'static>] {
        match &self.certificate {
            Some(certificate) => &certificate.cert,
            None => &[],
        }
    }
}

/// If a user has both `tokenFile` and `token`, the second serves only while the file does not.
fn bearer_of_user(user: &AuthInfo) -> anyhow::Result<Option<HeaderValue>> {
    let from_file = user.token_file.as_deref().map(bearer_from_file);
    match (from_file, &user.token) {
        (Some(Ok(bearer)), _) => Ok(Some(bearer)),
        (_, Some(token)) => Ok(Some(bearer(token.expose_secret())?)),
        (Some(Err(error)), None) => Err(error),
        (None, None) => Ok(None),
    }
}

fn bearer_from_file(path: &str) -> anyhow::Result<HeaderValue> {
    let read = || bearer(&fs::read_to_string(path)?);
    read().with_context(|| format!("cannot use its tokenFile {path:?}"))
}

fn certificate_of_user(user: &AuthInfo) -> anyhow::Result<Option<Arc<CertifiedKey>>> {
    let certificate = read_data_or_file(
        "client-certificate",
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_deref(),
    )?;
    let Some(certificate) = certificate else {
        return Ok(None);
    };

    let key_data = user.client_key_data.as_ref().map(|key| key.expose_secret());
    let key = read_data_or_file("client-key", key_data, user.client_key.as_deref())?;
    let key = key.context("it has a client-certificate, but no client-key")?;
    Ok(Some(certified_key(&certificate, &key)?))
}

/// The `Authorization` header for a token. White space around the token is not part of it.
pub(crate) fn bearer(token: &str) -> anyhow::Result<HeaderValue> {
    let token = token.trim();
    ensure!(!token.is_empty(), "the token is empty");
    let Ok(mut header) = HeaderValue::try_from(format!("Bearer {token}")) else {
        bail!("the token has a line break or a control character in it");
    };
    header.set_sensitive(true);
    Ok(header)
}

/// Parses a certificate chain and its key, and skips any other sections of the two PEM texts.
pub(crate) fn certified_key(chain: &[u8], key: &[u8]) -> anyhow::Result<Arc<CertifiedKey>> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain).flatten().collect();
    ensure!(
        !chain.is_empty(),
        "the client certificate is not in PEM format"
    );
    let Ok(key) = PrivateKeyDer::from_pem_slice(key) else {
        bail!("the client key is not an unencrypted key in PEM format");
    };
    let key = crypto_provider().key_provider.load_private_key(key);
    let key = key.context("cannot use the client key")?;

    // `CertifiedKey::from_der` would refuse a certificate of X.509 version 1. `openssl x509 -req`
    // long made those, and the API server accepts them.
    Ok(Arc::new(CertifiedKey::new(chain, key)))
}
