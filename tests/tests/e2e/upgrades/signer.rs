//! Signatures of releases, in the format that OpenShift uses.

use pgp::composed::{
    KeyType, MessageBuilder, SecretKeyParamsBuilder, SignedPublicKey, SignedSecretKey,
};
use pgp::crypto::hash::HashAlgorithm;
use serde_json::json;

use super::images::digest_of;

/// The holder of an OpenPGP key.
pub(super) struct Signer {
    key: SignedSecretKey,
}

impl Signer {
    /// Generates a new key.
    pub(super) fn new() -> Self {
        let mut builder = SecretKeyParamsBuilder::default();
        builder
            .key_type(KeyType::Ed25519)
            .can_sign(true)
            .can_certify(true)
            .primary_user_id("test".into());
        let parameters = builder.build().unwrap();
        let key = parameters.generate(rand::thread_rng()).unwrap();
        Self { key }
    }

    pub(super) fn public_key(&self) -> String {
        let public_key = SignedPublicKey::from(self.key.clone());
        public_key.to_armored_string(Default::default()).unwrap()
    }

    /// Signs the release that has this name by digest.
    pub(super) fn sign(&self, image: &str) -> Vec<u8> {
        let statement = json!({
            "critical": {
                "type": "atomic container signature",
                "image": {"docker-manifest-digest": digest_of(image)},
                "identity": {"docker-reference": image},
            },
        });
        let no_password = Default::default();
        let mut message = MessageBuilder::from_bytes("", statement.to_string());
        message.sign(&self.key.primary_key, no_password, HashAlgorithm::Sha256);
        message.to_vec(rand::thread_rng()).unwrap()
    }
}
