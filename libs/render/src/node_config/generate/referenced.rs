//! The ConfigMaps and Secrets that a NodeConfig refers to.

use mco_crds::DataKeyReference;
use mco_crds::diagnostic::{FieldPath, abridged};
use mco_crds::names::KEPT_SECRET_PREFIX;

use super::Translation;
use crate::node_config::items::EncryptedValue;

/// Looks up the keys of the ConfigMaps and the Secrets in the controller's namespace.
pub trait ReferencedData {
    /// The bytes under a key of a ConfigMap, in its `data` or its `binaryData`.
    fn config_map_value(&self, reference: &DataKeyReference) -> Result<Vec<u8>, MissingData>;

    /// The present value under a key of a Secret. The renderer never sees it in the clear.
    fn secret_value(&self, reference: &DataKeyReference) -> Result<EncryptedValue, MissingData>;
}

/// Why a reference gives no value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum MissingData {
    /// The namespace has no object of that name.
    Object,
    /// The object lacks the key.
    Key,
    /// The value cannot be used. The text follows "the value".
    Unusable(String),
}

impl Translation<'_> {
    pub(super) fn read_config_map(
        &mut self,
        reference: &DataKeyReference,
        entry: &FieldPath,
    ) -> Option<Vec<u8>> {
        let field = entry.key("configMapKeyRef");
        let value = self.data.config_map_value(reference);
        self.report_if_missing(value, "ConfigMap", reference, &field)
    }

    pub(super) fn read_secret(
        &mut self,
        reference: &DataKeyReference,
        entry: &FieldPath,
    ) -> Option<EncryptedValue> {
        let field = entry.key("secretKeyRef");
        if reference.name.starts_with(KEPT_SECRET_PREFIX) {
            let problem = "Secrets with such names are the controller's own";
            self.report
                .error(&field, problem, "give yours another name");
            return None;
        }
        let value = self.data.secret_value(reference);
        self.report_if_missing(value, "Secret", reference, &field)
    }

    fn report_if_missing<T>(
        &mut self,
        value: Result<T, MissingData>,
        kind: &str,
        reference: &DataKeyReference,
        field: &FieldPath,
    ) -> Option<T> {
        let object = format!("{kind} {}", abridged(&reference.name));
        let key = abridged(&reference.key);
        let (problem, remedy) = match value {
            Ok(value) => return Some(value),
            Err(MissingData::Object) => (
                format!("{object} does not exist"),
                "create it in the controller's namespace, by default machine-config-system",
            ),
            Err(MissingData::Key) => (
                format!("{object} has no key {key}"),
                "add that key, or name one that it has",
            ),
            Err(MissingData::Unusable(cause)) => (
                format!("the value of {key} in {object} {cause}"),
                "correct that",
            ),
        };
        self.report.error(field, problem, remedy);
        None
    }
}
