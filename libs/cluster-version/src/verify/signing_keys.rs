//! Picks the keys of an OpenPGP certificate that may sign at a given time.
//!
//! A certificate has a primary key and subkeys. What each key may do, and when it expires, is
//! stated in signatures by the primary key, and the newest of those is the one that counts.

use jiff::Timestamp;
use pgp::composed::{SignedPublicKey, SignedPublicSubKey};
use pgp::packet::{PublicKey, Signature, SignatureType};
use pgp::types::{ExpirationDuration, KeyDetails, Tag, VerifyingKey};

/// The certificate's keys that may sign `now`. There are none if the primary key is expired or
/// revoked.
pub(super) fn of(certificate: &SignedPublicKey, now: Timestamp) -> Vec<Box<dyn VerifyingKey>> {
    let primary = &certificate.primary_key;
    let Some(self_signature) = newest(self_signatures(certificate)) else {
        return Vec::new();
    };
    let is_revoked = !certificate.details.revocation_signatures.is_empty();
    let lifetime = self_signature.key_expiration_time();
    if is_revoked || has_expired(primary.created_at(), lifetime, now) {
        return Vec::new();
    }

    let mut keys: Vec<Box<dyn VerifyingKey>> = Vec::new();
    for subkey in &certificate.public_subkeys {
        if may_sign(subkey, primary, now) {
            keys.push(Box::new(subkey.key.clone()));
        }
    }
    if self_signature.key_flags().sign() {
        keys.push(Box::new(primary.clone()));
    }
    keys
}

/// The valid signatures in which the primary key describes itself: directly, or along with one of
/// its user IDs.
fn self_signatures(certificate: &SignedPublicKey) -> Vec<&Signature> {
    let primary = &certificate.primary_key;
    let mut signatures = Vec::new();
    for signature in &certificate.details.direct_signatures {
        if signature.verify_key(primary).is_ok() && signature.key_flags().certify() {
            signatures.push(signature);
        }
    }
    for user in &certificate.details.users {
        for signature in &user.signatures {
            if signature.typ() == Some(SignatureType::CertRevocation) {
                continue;
            }
            let verified = signature.verify_certification(primary, Tag::UserId, &user.id);
            if verified.is_ok() {
                signatures.push(signature);
            }
        }
    }
    signatures
}

fn may_sign(subkey: &SignedPublicSubKey, primary: &PublicKey, now: Timestamp) -> bool {
    if subkey.verify_bindings(primary).is_err() || is_revoked(subkey) {
        return false;
    }
    let Some(binding) = newest(&subkey.signatures) else {
        return false;
    };
    binding.key_flags().sign()
        && !has_expired(subkey.key.created_at(), binding.key_expiration_time(), now)
}

fn is_revoked(subkey: &SignedPublicSubKey) -> bool {
    let mut signatures = subkey.signatures.iter();
    signatures.any(|signature| signature.typ() == Some(SignatureType::SubkeyRevocation))
}

fn newest<'a>(signatures: impl IntoIterator<Item = &'a Signature>) -> Option<&'a Signature> {
    let signatures = signatures.into_iter();
    signatures.max_by_key(|signature| signature.created().map(|time| time.as_secs()))
}

/// Whether a key or a signature has outlived its lifetime. One without a lifetime never expires.
pub(super) fn has_expired(
    created: pgp::types::Timestamp,
    lifetime: Option<ExpirationDuration>,
    now: Timestamp,
) -> bool {
    let Some(seconds) = lifetime.and_then(ExpirationDuration::as_secs) else {
        return false;
    };
    i64::from(created.as_secs()) + i64::from(seconds) <= now.as_second()
}
