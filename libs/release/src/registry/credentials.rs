//! Reads pull secrets, in the format that `docker login` and `podman login` write.
//!
//! Only `auths` is read. A pull secret can come from a cluster, so its `credHelpers` and
//! `credsStore` must never make us run a program.
//!
//! We do not use the `docker_credential` crate, because it runs those programs, and because it
//! cannot choose the login whose key is the longest prefix of an image's name.

use std::collections::BTreeMap;

use anyhow::bail;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::image::{DOCKER_HUB, PullSpec};

/// The logins of a pull secret. The default has none.
// This type and `Login` do not implement `Debug`, so that a password cannot end up in a log.
#[derive(Clone, Default, Deserialize)]
pub struct Credentials {
    /// Each key is a registry, or a registry followed by the start of a repository's name.
    #[serde(default)]
    auths: BTreeMap<String, Login>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Login {
    /// `username:password` in base64. It takes precedence over the two fields below.
    auth: String,
    username: String,
    password: String,
}

impl Credentials {
    /// Parses a `.dockerconfigjson`.
    pub fn parse(json: &[u8]) -> anyhow::Result<Self> {
        // The parser's own message is dropped, because it could quote a password.
        let Ok(credentials) = serde_json::from_slice(json) else {
            bail!(r#"it is not JSON like {{"auths": {{"<registry>": {{"auth": "<base64>"}}}}}}"#);
        };
        Ok(credentials)
    }

    /// The `Authorization` header for `image`, from the login with the longest matching key.
    pub(super) fn basic_authorization(&self, image: &PullSpec) -> Option<String> {
        let image_name = format!("{}/{}/", image.registry, image.repository);

        let mut authorization = None;
        let mut longest_match = 0;
        for (key, login) in &self.auths {
            let prefix = prefix_of(key);
            if image_name.starts_with(&prefix)
                && prefix.len() >= longest_match
                && let Some(encoded) = login.to_base64()
            {
                authorization = Some(format!("Basic {encoded}"));
                longest_match = prefix.len();
            }
        }
        authorization
    }
}

impl Login {
    /// Returns `None` for an empty entry, which Docker writes when a helper keeps the login.
    fn to_base64(&self) -> Option<String> {
        let auth = self.auth.trim();
        if !auth.is_empty() {
            return Some(auth.to_owned());
        }
        if self.username.is_empty() {
            return None;
        }
        Some(BASE64_STANDARD.encode(format!("{}:{}", self.username, self.password)))
    }
}

/// The start of the image names that a key of `auths` applies to. It ends in a slash, so that the
/// key `a.example/team` does not match the image `a.example/teams/x`.
fn prefix_of(key: &str) -> String {
    // Older tools write a whole URL as the key, and then only its host counts.
    let name = match key.split_once("://") {
        Some((_scheme, rest)) => rest.split('/').next().unwrap_or(rest),
        None => key,
    };
    match name {
        "index.docker.io" | "registry-1.docker.io" => format!("{DOCKER_HUB}/"),
        _ => format!("{}/", name.trim_end_matches('/')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PULL_SECRET: &str = r#"{"auths": {
        "a.example": {"auth": "host"},
        "a.example/team": {"auth": "team"},
        "a.example/team/x": {},
        "https://index.docker.io/v1/": {"username": "u", "password": "p"}
    }}"#;

    fn authorization(pull_secret: &str, image: &str) -> Option<String> {
        let credentials = Credentials::parse(pull_secret.as_bytes()).unwrap();
        credentials.basic_authorization(&image.parse().unwrap())
    }

    #[test]
    fn the_longest_key_that_has_a_login_is_used() {
        let header = authorization(PULL_SECRET, "a.example/team/x");

        assert_eq!(header.unwrap(), "Basic team");
    }

    #[test]
    fn a_key_matches_only_whole_components() {
        let header = authorization(PULL_SECRET, "a.example/teams/x");

        assert_eq!(header.unwrap(), "Basic host");
    }

    #[test]
    fn the_url_of_docker_hub_matches_a_name_without_a_host() {
        let header = authorization(PULL_SECRET, "team/x");

        assert_eq!(header.unwrap(), "Basic dTpw");
    }

    #[test]
    fn no_login_goes_to_another_registry() {
        assert_eq!(authorization(PULL_SECRET, "a.example.org/x"), None);
        assert_eq!(authorization(PULL_SECRET, "a.example:5000/x"), None);
    }

    #[test]
    fn credential_helpers_are_ignored() {
        let pull_secret = r#"{
            "auths": {"a.example": {"auth": "host"}},
            "credHelpers": {"a.example": "absent"},
            "credsStore": "absent"
        }"#;

        let header = authorization(pull_secret, "a.example/x");

        assert_eq!(header.unwrap(), "Basic host");
        assert_eq!(authorization(pull_secret, "b.example/x"), None);
    }
}
