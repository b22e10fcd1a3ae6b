//! Checks one OpenPGP signature of an image, in the "simple signing" format of container tools.

use std::io::Read;

use anyhow::{Context, anyhow, ensure};
use jiff::Timestamp;
use mco_release::Digest;
use pgp::composed::{Deserializable, Message, SignedPublicKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureType};
use pgp::types::{ExpirationDuration, KeyDetails, Tag, VerifyingKey};
use serde::Deserialize;

/// The size of a signature, also once it is decompressed.
pub(super) const LIMIT: u64 = 64 << 10;

/// The keys that may sign now.
pub(super) struct Keyring(Vec<Box<dyn VerifyingKey>>);

/// What is signed. An unknown field could narrow its meaning, so none is allowed but in `optional`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Claim {
    critical: Critical,
    #[serde(rename = "optional")]
    _optional: Option<serde::de::IgnoredAny>,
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

impl Keyring {
    pub(super) fn parse(text: &str, now: Timestamp) -> anyhow::Result<Self> {
        let unreadable = |_| {
            anyhow!("it is not an OpenPGP public key; write the output of gpg --export --armor")
        };
        let mut keys = Vec::new();
        for block in text
            .match_indices("-----BEGIN ")
            .map(|(start, _)| &text[start..])
        {
            for key in SignedPublicKey::from_string_many(block)
                .map_err(unreadable)?
                .0
            {
                keys.extend(signers(key.map_err(unreadable)?, now));
            }
        }
        ensure!(
            !keys.is_empty(),
            "it has no key that can sign and is neither expired nor revoked; write one from gpg --export --armor"
        );
        Ok(Self(keys))
    }

    /// The error completes "one ...".
    pub(super) fn check(
        &self,
        signed: &[u8],
        digest: &Digest,
        now: Timestamp,
    ) -> anyhow::Result<()> {
        const UNREADABLE: &str = "is not a signed OpenPGP message";
        let message = Message::from_reader(signed).and_then(|(message, _)| message.decompress());
        let (mut message, mut claim) = (message.ok().context(UNREADABLE)?, Vec::new());
        let size = message.by_ref().take(LIMIT).read_to_end(&mut claim);
        ensure!(
            size.is_ok_and(|size| (size as u64) < LIMIT) && message.is_signed(),
            UNREADABLE
        );

        let signature = self.0.iter().find_map(|key| message.verify(&**key).ok());
        let signature = signature.context("is by another key, or was altered")?;
        let is_weak = matches!(
            signature.hash_alg(),
            Some(HashAlgorithm::Md5 | HashAlgorithm::Sha1 | HashAlgorithm::Ripemd160)
        );
        ensure!(!is_weak, "uses a weak hash");
        ensure!(
            matches!(
                signature.typ(),
                Some(SignatureType::Binary | SignatureType::Text)
            ),
            UNREADABLE
        );
        ensure!(
            !has_expired(
                signature.created().unwrap_or_default(),
                signature.signature_expiration_time(),
                now
            ),
            "has expired"
        );

        let claim = serde_json::from_slice::<Claim>(&claim)
            .context("does not hold an image's signature")?
            .critical;
        let is_claim = claim.type_ == "atomic container signature"
            && !claim.identity.docker_reference.is_empty();
        ensure!(is_claim, "does not hold an image's signature");
        ensure!(
            claim.image.docker_manifest_digest == *digest,
            "is for {}",
            claim.image.docker_manifest_digest
        );
        Ok(())
    }
}

/// The primary key and the subkeys that its newest self-signatures allow to sign.
fn signers(
    SignedPublicKey {
        primary_key: primary,
        details,
        public_subkeys,
    }: SignedPublicKey,
    now: Timestamp,
) -> Vec<Box<dyn VerifyingKey>> {
    let of_users = details.users.iter().flat_map(|user| {
        let is_own = |signature: &&Signature| {
            signature
                .verify_certification(&primary, Tag::UserId, &user.id)
                .is_ok()
        };
        user.signatures
            .iter()
            .filter(|signature| signature.typ() != Some(SignatureType::CertRevocation))
            .filter(is_own)
    });
    let direct = || {
        details
            .direct_signatures
            .iter()
            .filter(|signature| signature.verify_key(&primary).is_ok())
    };
    let binding = newest(
        direct()
            .filter(|signature| signature.key_flags().certify())
            .chain(of_users),
    );
    let is_alive =
        |binding: &Signature, created| !has_expired(created, binding.key_expiration_time(), now);
    let Some(binding) = binding.filter(|it| {
        is_alive(it, primary.created_at()) && details.revocation_signatures.is_empty()
    }) else {
        return Vec::new();
    };

    let mut keys: Vec<Box<dyn VerifyingKey>> = Vec::new();
    for subkey in public_subkeys
        .into_iter()
        .filter(|subkey| subkey.verify_bindings(&primary).is_ok())
    {
        let is_revoked = subkey
            .signatures
            .iter()
            .any(|it| it.typ() == Some(SignatureType::SubkeyRevocation));
        if !is_revoked
            && newest(&subkey.signatures)
                .is_some_and(|it| it.key_flags().sign() && is_alive(it, subkey.key.created_at()))
        {
            keys.push(Box::new(subkey.key));
        }
    }
    if binding.key_flags().sign() {
        keys.push(Box::new(primary.clone()));
    }
    keys
}

fn newest<'a>(signatures: impl IntoIterator<Item = &'a Signature>) -> Option<&'a Signature> {
    signatures
        .into_iter()
        .max_by_key(|signature| signature.created().map(|time| time.as_secs()))
}

fn has_expired(
    created: pgp::types::Timestamp,
    life: Option<ExpirationDuration>,
    now: Timestamp,
) -> bool {
    life.and_then(ExpirationDuration::as_secs)
        .is_some_and(|life| i64::from(created.as_secs()) + i64::from(life) <= now.as_second())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The files are GnuPG's, made on the first day of 2026 for the digest of no bytes.
    fn check(key: &str, signature: &str, year: i32) -> String {
        let read = |name: &str| {
            std::fs::read(format!(
                "{}/tests/fixtures/signatures/{name}",
                env!("CARGO_MANIFEST_DIR")
            ))
        };
        let keys: String = key
            .split('+')
            .map(|key| String::from_utf8(read(&format!("{key}.key")).unwrap()).unwrap())
            .collect();
        let now = format!("{year}-06-01T00:00:00Z").parse().unwrap();
        let signature = read(&format!("{signature}.sig")).unwrap();
        let outcome = Keyring::parse(&keys, now)
            .and_then(|keyring| keyring.check(&signature, &Digest::of(""), now));
        outcome.map_or_else(|error| error.to_string(), |()| "good".into())
    }

    #[test]
    fn a_signature_counts_only_while_it_and_its_key_are_alive_and_only_for_its_digest() {
        for (key, signature, year, words) in [
            ("rsa", "rsa", 2026, "good"),
            ("rsa", "rsa", 2030, "neither expired nor revoked"),
            ("rsa-revoked", "rsa", 2026, "neither expired nor revoked"),
            ("rsa", "for-a-year", 2026, "good"),
            ("rsa", "for-a-year", 2027, "has expired"),
            ("rsa", "sha1", 2026, "weak hash"),
            ("rsa", "other-digest", 2026, "is for sha256:0000"),
            ("rsa", "unknown-field", 2026, "does not hold"),
            ("rsa", "altered", 2026, "was altered"),
            ("rsa", "unsigned", 2026, "is not a signed"),
            ("rsa", "subkey", 2026, "by another key"),
            ("rsa+subkey", "subkey", 2026, "good"),
            ("subkey", "subkey", 2027, "neither expired nor revoked"),
        ] {
            let said = check(key, signature, year);
            assert!(said.contains(words), "{key}, {signature}, {year}: {said}");
        }
    }
}
