//! A resource: Ignition's word for where some bytes come from, such as the contents of a file.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::json::is_default;
use super::list::{List, ListItem, identified_by, text};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Resource {
    /// A URL. Only a `data:` URL passes the checks.
    pub(crate) source: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) compression: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) verification: Verification,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) http_headers: List<HttpHeader>,
}

impl Resource {
    /// Whether no field is set, at any depth.
    pub(crate) fn is_blank(&self) -> bool {
        self.source.is_none()
            && self.compression.is_none()
            && self.verification.hash.is_none()
            && self.http_headers.iter().all(HttpHeader::is_blank)
    }
}

impl ListItem for Resource {
    fn key(&self) -> Cow<'_, str> {
        text(&self.source).into()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Verification {
    /// The hash of the uncompressed bytes, as `sha256-<hex>` or `sha512-<hex>`.
    pub(crate) hash: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HttpHeader {
    pub(crate) name: Option<String>,
    pub(crate) value: Option<String>,
}

identified_by!(HttpHeader, name);

impl HttpHeader {
    fn is_blank(&self) -> bool {
        self.name.is_none() && self.value.is_none()
    }
}
