//! Translates the entries of a NodeConfig's `trustedCAs`.

use mco_crds::TrustedCa;
use mco_crds::diagnostic::FieldPath;
use pem::{EncodeConfig, LineEnding, Pem};

use super::Translation;
use crate::node_config::items::TrustedCertificates;

/// The first byte of every certificate, which is a sequence in DER.
const DER_SEQUENCE: u8 = 0x30;

impl Translation<'_> {
    pub(super) fn add_ca(&mut self, ca: &TrustedCa, field: &FieldPath) {
        let text = match (&ca.text, &ca.config_map_key_ref) {
            (Some(text), None) => Some(text.clone().into_bytes()),
            (None, Some(reference)) => self.read_config_map(reference, field),
            _ => {
                let problem = "it must have one source of certificates";
                self.report.error(
                    field,
                    problem,
                    "give exactly one of text and configMapKeyRef",
                );
                None
            }
        };

        let mut certificates = Vec::new();
        match text.as_deref().map(read_certificates) {
            Some(Ok(read)) => certificates = read,
            Some(Err((problem, remedy))) => self.report.error(field, problem, remedy),
            None => {}
        }
        let item = TrustedCertificates {
            certificates,
            on_change: ca.on_change.clone(),
        };
        self.items.trusted_cas.insert(ca.name.clone(), item);
    }
}

/// Each certificate in a PEM file, or else the problem and its remedy.
fn read_certificates(text: &[u8]) -> Result<Vec<String>, (&'static str, &'static str)> {
    let not_pem = (
        "it is not a certificate in PEM format",
        "write the output of openssl x509 -in FILE, adding -inform der for a binary file",
    );
    let sections = pem::parse_many(text).map_err(|_| not_pem)?;
    if sections
        .iter()
        .any(|section| section.tag().contains("PRIVATE KEY"))
    {
        let remedy = "keep only the certificates, and replace that key";
        return Err(("it holds a private key", remedy));
    }
    if sections.is_empty() || !sections.iter().all(is_certificate) {
        return Err(not_pem);
    }

    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    let encode = |section| pem::encode_config(section, config);
    Ok(sections.iter().map(encode).collect())
}

fn is_certificate(section: &Pem) -> bool {
    section.tag() == "CERTIFICATE" && section.contents().first() == Some(&DER_SEQUENCE)
}
