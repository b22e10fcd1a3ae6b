//! Checks one OpenPGP signature of an image, in the "simple signing" format of container tools.

use std::io::Read;

use jiff::Timestamp;
use mco_release::Digest;
use pgp::composed::{Deserializable, Message, SignedPublicKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureType};
use pgp::types::VerifyingKey;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::signing_keys::{self, has_expired};

/// The limit on a signature's size. It also applies once the signature is decompressed.
pub(super) const MAX_SIGNATURE_BYTES: u64 = 64 << 10;

/// Keys that were allowed to sign when the keyring was parsed. A signature by any of them will do.
pub(super) struct Keyring {
    keys: Vec<Box<dyn VerifyingKey>>,
}

/// Why a keyring cannot be used.
#[derive(Debug, thiserror::Error)]
pub(super) enum KeyringError {
    #[error("it is not an OpenPGP public key; write the output of gpg --export --armor")]
    Unreadable,
    #[error(
        "it has no key that can sign and is neither expired nor revoked; write one from \
         gpg --export --armor"
    )]
    NoSigningKey,
}

/// Why a signature does not count. Each text completes a sentence about the signature.
#[derive(Debug, thiserror::Error)]
pub(super) enum SignatureError {
    #[error("is not a signed OpenPGP message")]
    Unreadable,
    #[error("is by another key, or was altered")]
    NotByKeyring,
    #[error("uses a weak hash")]
    WeakHash,
    #[error("has expired")]
    Expired,
    #[error("does not hold an image's signature: {0}")]
    MalformedDocument(serde_json::Error),
    #[error("does not hold an image's signature")]
    OtherDocument,
    #[error("is for {0}")]
    OtherImage(Digest),
}

impl Keyring {
    /// Reads one or more blocks of public keys in ASCII armor.
    pub(super) fn parse(armored: &str, now: Timestamp) -> Result<Self, KeyringError> {
        let mut keys = Vec::new();
        for (block_start, _) in armored.match_indices("-----BEGIN ") {
            let Ok((certificates, _headers)) =
                SignedPublicKey::from_string_many(&armored[block_start..])
            else {
                return Err(KeyringError::Unreadable);
            };
            for certificate in certificates {
                let certificate = certificate.map_err(|_| KeyringError::Unreadable)?;
                keys.extend(signing_keys::of(&certificate, now));
            }
        }
        if keys.is_empty() {
            return Err(KeyringError::NoSigningKey);
        }
        Ok(Self { keys })
    }

    /// Checks that `signed` is a valid signature of the image `digest` by one of the keys.
    pub(super) fn check(
        &self,
        signed: &[u8],
        digest: &Digest,
        now: Timestamp,
    ) -> Result<(), SignatureError> {
        let parsed = Message::from_reader(signed);
        let (message, _headers) = parsed.map_err(|_| SignatureError::Unreadable)?;
        let mut message = message
            .decompress()
            .map_err(|_| SignatureError::Unreadable)?;

        // A message can be verified only after it has been read to its end.
        let document = read_document(&mut message)?;
        let signature = self.find_signature(&message)?;
        check_signature_packet(signature, now)?;
        check_document(&document, digest)
    }

    /// The message's signature, if one of the keys made it over exactly this message.
    fn find_signature<'a>(&self, message: &'a Message) -> Result<&'a Signature, SignatureError> {
        for key in &self.keys {
            if let Ok(signature) = message.verify(key.as_ref()) {
                return Ok(signature);
            }
        }
        Err(SignatureError::NotByKeyring)
    }
}

fn read_document(message: &mut Message) -> Result<Vec<u8>, SignatureError> {
    let mut document = Vec::new();
    let mut limited = message.by_ref().take(MAX_SIGNATURE_BYTES);
    match limited.read_to_end(&mut document) {
        Ok(size) if (size as u64) < MAX_SIGNATURE_BYTES && message.is_signed() => Ok(document),
        _ => Err(SignatureError::Unreadable),
    }
}

fn check_signature_packet(signature: &Signature, now: Timestamp) -> Result<(), SignatureError> {
    let has_weak_hash = matches!(
        signature.hash_alg(),
        Some(HashAlgorithm::Md5 | HashAlgorithm::Sha1 | HashAlgorithm::Ripemd160)
    );
    if has_weak_hash {
        return Err(SignatureError::WeakHash);
    }

    let signs_a_document = matches!(
        signature.typ(),
        Some(SignatureType::Binary | SignatureType::Text)
    );
    if !signs_a_document {
        return Err(SignatureError::Unreadable);
    }

    let created = signature.created().unwrap_or_default();
    if has_expired(created, signature.signature_expiration_time(), now) {
        return Err(SignatureError::Expired);
    }
    Ok(())
}

fn check_document(json: &[u8], digest: &Digest) -> Result<(), SignatureError> {
    let claim: Claim = serde_json::from_slice(json).map_err(SignatureError::MalformedDocument)?;
    let critical = claim.critical;

    if critical.type_ != "atomic container signature"
        || critical.identity.docker_reference.is_empty()
    {
        return Err(SignatureError::OtherDocument);
    }
    let signed_digest = critical.image.docker_manifest_digest;
    if signed_digest != *digest {
        return Err(SignatureError::OtherImage(signed_digest));
    }
    Ok(())
}

/// The JSON that is signed, which states the image that the signer vouches for.
///
/// An unknown field could narrow the signature's meaning, so unknown fields are allowed only within
/// `optional`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Claim {
    critical: Critical,
    #[serde(rename = "optional")]
    _optional: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Critical {
    #[serde(rename = "type")]
    type_: String,
    image: Image,
    identity: Identity,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Image {
    docker_manifest_digest: Digest,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Identity {
    docker_reference: String,
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    /// GnuPG made the fixtures on the first day of 2026, for the digest of no bytes.
    fn fixture(name: &str) -> Vec<u8> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/signatures");
        std::fs::read(folder.join(name)).unwrap()
    }

    /// Checks a signature against a keyring of these keys, in the middle of `year`.
    fn check(keys: &[&str], signature: &str, year: i32) -> anyhow::Result<()> {
        let mut armored = Vec::new();
        for key in keys {
            armored.extend(fixture(key));
        }
        let now = format!("{year}-06-01T00:00:00Z").parse()?;

        let keyring = Keyring::parse(str::from_utf8(&armored)?, now)?;
        keyring.check(&fixture(signature), &Digest::of(""), now)?;
        Ok(())
    }

    #[track_caller]
    fn assert_refused(outcome: anyhow::Result<()>, words: &str) {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }

    #[test]
    fn a_signature_by_a_valid_key_counts() {
        check(&["rsa.key"], "rsa.sig", 2026).unwrap();
    }

    #[test]
    fn a_signature_by_a_subkey_counts_only_if_the_keyring_has_that_key() {
        check(&["rsa.key", "subkey.key"], "subkey.sig", 2026).unwrap();
        assert_refused(check(&["rsa.key"], "subkey.sig", 2026), "by another key");
    }

    #[test]
    fn an_expired_or_revoked_key_cannot_sign() {
        let words = "neither expired nor revoked";
        assert_refused(check(&["rsa.key"], "rsa.sig", 2030), words);
        assert_refused(check(&["rsa-revoked.key"], "rsa.sig", 2026), words);
        assert_refused(check(&["subkey.key"], "subkey.sig", 2027), words);
    }

    #[test]
    fn a_signature_counts_only_until_it_expires() {
        check(&["rsa.key"], "for-a-year.sig", 2026).unwrap();
        assert_refused(check(&["rsa.key"], "for-a-year.sig", 2027), "has expired");
    }

    #[test]
    fn a_flawed_signature_is_refused_with_its_flaw() {
        let flaws = [
            ("sha1.sig", "weak hash"),
            ("other-digest.sig", "is for sha256:0000"),
            ("unknown-field.sig", "does not hold"),
            ("altered.sig", "was altered"),
            ("unsigned.sig", "is not a signed"),
        ];
        for (signature, words) in flaws {
            assert_refused(check(&["rsa.key"], signature, 2026), words);
        }
    }

    #[test]
    fn a_signed_document_that_is_no_object_is_refused() {
        let error = check_document(b"1", &Digest::of("image")).unwrap_err();

        assert_eq!(
            error.to_string(),
            "does not hold an image's signature: invalid type: integer `1`, expected struct Claim \
             at line 1 column 1"
        );
    }
}
