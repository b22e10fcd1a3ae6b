//! One value of a user's Secret, which the controller keeps in a Secret of its own for as long as a
//! MachineConfig needs it. **The layout of that Secret is a stored format.**

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_crds::DataKeyReference;
use mco_crds::names::KEPT_SECRET_PREFIX;
use mco_render::node_config::EncryptedValue;
use mco_sealing::{DataKey, Undecipherable, new_version};
use serde::{Deserialize, Serialize};
use serde_json::json;

const SECRET_TYPE: &str = "mco-rs.dev/kept-value";
/// The annotation that holds the [`Keeping`].
const KEEPING: &str = "mco-rs.dev/keeping";
const VALUE: &str = "value";
const KEY: &str = "key";
const CIPHERTEXT: &str = "ciphertext";

pub(crate) struct KeptValue {
    pub(crate) keeping: Keeping,
    pub(crate) value: Vec<u8>,
    pub(crate) key: DataKey,
    pub(crate) encrypted: EncryptedValue,
    /// When the Secret was created. A restore from a backup creates it anew.
    pub(crate) created: Option<Timestamp>,
}

/// Where a kept value comes from.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Keeping {
    pub(crate) from: DataKeyReference,
    /// When the value was first kept, in milliseconds since 1970.
    pub(crate) since: i64,
    /// The UID of the ControllerConfig at that time, which a restore changes.
    pub(crate) installation: Option<String>,
}

impl KeptValue {
    /// Gives a value its version and its key.
    pub(crate) fn new(keeping: Keeping, value: &[u8]) -> Result<Self, Undecipherable> {
        let key = DataKey::generate();
        Ok(Self {
            keeping,
            value: value.to_vec(),
            encrypted: EncryptedValue {
                version: new_version(),
                ciphertext: key.encrypt(value)?,
            },
            key,
            created: None,
        })
    }

    pub(crate) fn secret_name(version: &str) -> String {
        format!("{KEPT_SECRET_PREFIX}{version}")
    }

    /// Returns `None` for any Secret that [`Self::to_secret`] did not make.
    pub(super) fn from_secret(secret: &Secret) -> Option<Self> {
        let metadata = &secret.metadata;
        let version = metadata.name.as_ref()?.strip_prefix(KEPT_SECRET_PREFIX)?;
        let keeping = metadata.annotations.as_ref()?.get(KEEPING)?;
        let data = secret.data.as_ref()?;
        Some(Self {
            keeping: serde_json::from_str(keeping).ok()?,
            value: data.get(VALUE)?.0.clone(),
            key: DataKey::from_bytes(&data.get(KEY)?.0).ok()?,
            encrypted: EncryptedValue {
                version: version.to_owned(),
                ciphertext: String::from_utf8(data.get(CIPHERTEXT)?.0.clone()).ok()?,
            },
            created: metadata.creation_timestamp.as_ref().map(|time| time.0),
        })
    }

    /// The Secret has no owner, because it must outlive the NodeConfig that needed it first.
    pub(crate) fn to_secret(&self) -> Secret {
        let data = [
            (VALUE, self.value.as_slice()),
            (KEY, self.key.as_bytes()),
            (CIPHERTEXT, self.encrypted.ciphertext.as_bytes()),
        ];
        let data = data.map(|(key, bytes)| (key.to_owned(), ByteString(bytes.to_vec())));
        let keeping = json!(self.keeping).to_string();
        Secret {
            metadata: ObjectMeta {
                name: Some(Self::secret_name(&self.encrypted.version)),
                annotations: Some(BTreeMap::from([(KEEPING.to_owned(), keeping)])),
                ..ObjectMeta::default()
            },
            type_: Some(SECRET_TYPE.to_owned()),
            immutable: Some(true),
            data: Some(data.into()),
            string_data: None,
        }
    }
}
