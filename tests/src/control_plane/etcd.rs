//! Lists and deletes keys directly in etcd, through its JSON gateway.

use std::collections::BTreeMap;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

/// The API server stores every object under this prefix.
const FIRST_KEY: &str = "/registry/";
/// The first key after that prefix: `0` follows `/` in ASCII.
const END_OF_KEYS: &str = "/registry0";

/// The revision at which a key last changed. The gateway sends the number as a string.
#[derive(PartialEq, Deserialize)]
pub(super) struct Revision(String);

#[derive(Deserialize)]
struct RangeResponse {
    kvs: Vec<KeyValue>,
}

#[derive(Deserialize)]
struct KeyValue {
    key: String,
    mod_revision: Revision,
}

/// A blocking client.
pub(super) struct Etcd {
    agent: ureq::Agent,
    url: String,
}

impl Etcd {
    pub(super) fn new(url: &str) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).build();
        Self {
            agent: config.into(),
            url: url.to_owned(),
        }
    }

    /// The key of every stored object, with the revision of its last change.
    pub(super) fn keys(&self) -> anyhow::Result<BTreeMap<String, Revision>> {
        let request = json!({
            "key": BASE64_STANDARD.encode(FIRST_KEY),
            "range_end": BASE64_STANDARD.encode(END_OF_KEYS),
            "keys_only": true,
        });
        let response: RangeResponse = serde_json::from_str(&self.call("range", &request)?)?;

        let mut keys = BTreeMap::new();
        for entry in response.kvs {
            let key = String::from_utf8(BASE64_STANDARD.decode(entry.key)?)?;
            keys.insert(key, entry.mod_revision);
        }
        Ok(keys)
    }

    pub(super) fn delete(&self, key: &str) -> anyhow::Result<()> {
        self.call("deleterange", &json!({"key": BASE64_STANDARD.encode(key)}))?;
        Ok(())
    }

    fn call(&self, method: &str, request: &Value) -> anyhow::Result<String> {
        let url = format!("{}/v3/kv/{method}", self.url);
        let mut response = self
            .agent
            .post(&url)
            .send(request.to_string())
            .with_context(|| format!("cannot call {url}"))?;
        Ok(response.body_mut().read_to_string()?)
    }
}
