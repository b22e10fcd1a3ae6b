//! A daemon's request for data keys, and the controller's answer. Both are annotations of the Node,
//! so **their text is a wire format.**

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use crypto_box::aead::OsRng;
use crypto_box::{PublicKey, SecretKey};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Undecipherable;
use crate::data_key::DataKey;

/// Data keys, by the version of the value that each opens.
pub type DataKeys = BTreeMap<String, DataKey>;

/// The private key for one request. It is never stored, so an answer that outlives the daemon's
/// process is of no use to anyone.
pub struct RequestKey(SecretKey);

impl RequestKey {
    /// A new random key.
    pub fn generate() -> Self {
        Self(SecretKey::generate(&mut OsRng))
    }

    /// The text of the request, which is the public key in base64.
    pub fn request(&self) -> String {
        BASE64.encode(self.0.public_key())
    }

    /// Opens the data keys of an [`Answer`].
    pub fn open(&self, sealed: &str) -> Result<DataKeys, Undecipherable> {
        let sealed = BASE64.decode(sealed).map_err(|_| Undecipherable)?;
        let json = self.0.unseal(&sealed).map_err(|_| Undecipherable)?;
        let in_hex: BTreeMap<String, String> =
            serde_json::from_slice(&json).map_err(|_| Undecipherable)?;

        let mut keys = DataKeys::new();
        for (version, key) in in_hex {
            let bytes = hex::decode(key).map_err(|_| Undecipherable)?;
            keys.insert(version, DataKey::from_bytes(&bytes)?);
        }
        Ok(keys)
    }
}

/// The controller's answer to a request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Answer {
    /// The request that is answered.
    pub request: String,
    /// The sealed data keys. This is empty if the request is refused.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub keys: String,
    /// Why the request is refused, if it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

impl Answer {
    /// Seals `keys` to the public key in `request`. A request that is no such key is refused.
    pub fn granting(request: &str, keys: &DataKeys) -> Self {
        match seal(request, keys) {
            Some(keys) => Self {
                request: request.to_owned(),
                keys,
                refusal: None,
            },
            None => Self::refusing(request, "the request is not a public key"),
        }
    }

    /// An answer that holds no key.
    pub fn refusing(request: &str, reason: &str) -> Self {
        Self {
            request: request.to_owned(),
            keys: String::new(),
            refusal: Some(reason.to_owned()),
        }
    }

    /// Parses the annotation. Returns `None` unless it answers `request`.
    pub fn to(request: &str, annotation: &str) -> Option<Self> {
        let answer: Self = serde_json::from_str(annotation).ok()?;
        (answer.request == request).then_some(answer)
    }

    /// The text of the annotation.
    pub fn to_annotation(&self) -> String {
        json!(self).to_string()
    }
}

fn seal(request: &str, keys: &DataKeys) -> Option<String> {
    let public_key = PublicKey::from_slice(&BASE64.decode(request).ok()?).ok()?;
    let mut in_hex = BTreeMap::new();
    for (version, key) in keys {
        in_hex.insert(version, hex::encode(key.as_bytes()));
    }
    let json = json!(in_hex).to_string();
    let sealed = public_key.seal(&mut OsRng, json.as_bytes()).ok()?;
    Some(BASE64.encode(sealed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_key_of_the_request_opens_its_answer() {
        let keys = DataKeys::from([("one".to_owned(), DataKey::generate())]);
        let ours = RequestKey::generate();
        let theirs = RequestKey::generate();
        let annotation = Answer::granting(&ours.request(), &keys).to_annotation();

        let answer = Answer::to(&ours.request(), &annotation).unwrap();
        assert_eq!(ours.open(&answer.keys), Ok(keys));
        assert_eq!(theirs.open(&answer.keys), Err(Undecipherable));
        assert_eq!(Answer::to(&theirs.request(), &annotation), None);
    }

    #[test]
    fn a_request_that_is_no_key_is_refused() {
        for request in ["", "AAAA", "not base64"] {
            let answer = Answer::granting(request, &DataKeys::new());
            assert_eq!(
                answer,
                Answer::refusing(request, "the request is not a public key")
            );
        }
    }
}
