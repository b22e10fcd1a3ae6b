//! Puts a TLS security profile into the kubelet's configuration, as OpenShift does.

use mco_render::generators::kubelet_cipher_name;
use serde_json::{Value, json};

use crate::openshift::{Behavior, Version};

const CIPHERS: &str = "tlsCipherSuites";
const MIN_VERSION: &str = "tlsMinVersion";

/// Every built-in profile begins with these. The kubelet ignores them, so our own generator and
/// the older releases leave them out.
const CIPHERS_OF_TLS_13: [&str; 3] = [
    "TLS_AES_128_GCM_SHA256",
    "TLS_AES_256_GCM_SHA384",
    "TLS_CHACHA20_POLY1305_SHA256",
];

/// `our_dropin` is what our own generator has made of the same profile.
pub(crate) fn set_tls_profile(
    configuration: &mut Value,
    profile: &Value,
    our_dropin: &Value,
    version: Version,
) {
    let mut names = Vec::new();
    if profile["type"] == "Custom" {
        names.extend(strings_in(&profile["custom"]["ciphers"]));
    } else {
        names.extend(CIPHERS_OF_TLS_13);
        names.extend(strings_in(&our_dropin[CIPHERS]));
    }

    let mut ciphers = Vec::new();
    for name in names {
        if !CIPHERS_OF_TLS_13.contains(&name) {
            if let Some(known_name) = kubelet_cipher_name(name) {
                ciphers.push(known_name);
            }
        } else if version.has(Behavior::ListsCiphersOfTls13) {
            ciphers.push(name);
        }
    }
    configuration[CIPHERS] = json!(ciphers);
    configuration[MIN_VERSION] = our_dropin[MIN_VERSION].clone();
}

fn strings_in(list: &Value) -> impl Iterator<Item = &str> {
    let items = list.as_array().into_iter().flatten();
    items.filter_map(Value::as_str)
}
