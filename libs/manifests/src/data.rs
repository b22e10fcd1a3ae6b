//! Finds ConfigMaps and Secrets, and reads their values as the API server would store them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;

use crate::collection::Manifests;
use crate::kind::Kind;
use crate::object::Object;

/// Why a value cannot be read. The message follows the words "the value", and never quotes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DataError {
    /// The value is a number or the like, which the API server refuses.
    #[error("is not a string, so it needs quotes")]
    NotAString,
    /// The value is in a section that takes base64.
    #[error("is not valid base64")]
    NotBase64,
}

impl Object {
    /// The bytes under a key of a ConfigMap or a Secret, or `None` if it lacks the key.
    pub fn data_value(&self, key: &str) -> Result<Option<Vec<u8>>, DataError> {
        let (plain_section, encoded_section) = match self.kind {
            Kind::Secret => ("stringData", "data"),
            _ => ("data", "binaryData"),
        };
        // The API server lets a Secret's `stringData` win over its `data`.
        if let Some(value) = self.value[plain_section].get(key) {
            return Ok(Some(text_of(value)?.into()));
        }
        let Some(value) = self.value[encoded_section].get(key) else {
            return Ok(None);
        };
        let encoded = text_of(value)?.replace(['\r', '\n'], "");
        let bytes = BASE64.decode(encoded).map_err(|_| DataError::NotBase64)?;
        Ok(Some(bytes))
    }

    /// Whether the object is in this namespace, or names none and so can be applied to it.
    pub fn may_be_in(&self, namespace: &str) -> bool {
        self.namespace().is_empty() || self.namespace() == namespace
    }
}

impl Manifests {
    /// The object of this kind and name in a namespace, or else one that names no namespace.
    pub fn get_in(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Object> {
        let namesakes = self.of(kind).filter(|object| object.name == name);
        let candidates = namesakes.filter(|object| object.may_be_in(namespace));
        candidates.max_by_key(|object| object.namespace() == namespace)
    }
}

fn text_of(value: &Value) -> Result<&str, DataError> {
    value.as_str().ok_or(DataError::NotAString)
}
