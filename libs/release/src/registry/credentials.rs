//! Reads pull secrets, in the format that `docker login` and `podman login` write.
//!
//! Only `auths` is read. A pull secret can come from a cluster, so its `credHelpers` and
//! `credsStore` must never make this crate run a program.
//!
//! We do not use the `docker_credential` crate, because it runs those programs, and because it
//! cannot choose the login whose key is the longest prefix of an image's name.

use std::collections::BTreeMap;

use anyhow::bail;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::image::{DOCKER_HUB, PullSpec};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The logins of a pull secret. The default has none.
// The types here do not implement `Debug`, so that a password cannot end up in a log.
#[derive(Clone, Default, Deserialize)]
pub struct Credentials {
    /// Each key is a registry, or a registry followed by the start of a repository's name.
    auths: Option<BTreeMap<String, Option<Entry>>>,
}

/// One value of `auths`. Tools leave out a field, or write it as null or as empty text.
#[derive(Clone, Deserialize)]
struct Entry {
    /// `username:password` in base64. It takes precedence over the next two fields.
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    #[serde(rename = "identitytoken", alias = "identityToken")]
    identity_token: Option<String>,
}

/// What proves to a registry, or to its token server, who we are.
#[derive(Clone)]
pub(super) struct Login {
    /// A user and a password, as the value of an `Authorization` header.
    pub(super) basic: Option<String>,
    /// An OAuth refresh token. A token server gets this in place of the password.
    pub(super) identity_token: Option<String>,
}

impl Credentials {
    /// Parses a `.dockerconfigjson`.
    pub fn parse(json: &[u8]) -> anyhow::Result<Self> {
        let json = json.strip_prefix(BYTE_ORDER_MARK).unwrap_or(json);
        // The parser's own message is dropped, because it could quote a password.
        let Ok(credentials) = serde_json::from_slice(json) else {
            bail!(r#"it is not JSON like {{"auths": {{"<registry>": {{"auth": "<base64>"}}}}}}"#);
        };
        Ok(credentials)
    }

    /// Whether one of the logins applies to `image`.
    pub fn has_login_for(&self, image: &PullSpec) -> bool {
        self.login_for(image).is_some()
    }

    /// The login with the longest key that matches `image`.
    pub(super) fn login_for(&self, image: &PullSpec) -> Option<Login> {
        let image_name = format!("{}/{}/", image.registry, image.repository);

        let mut found = None;
        let mut longest_match = 0;
        for (key, entry) in self.auths.as_ref()? {
            let prefix = prefix_of(key);
            if image_name.starts_with(&prefix)
                && prefix.len() >= longest_match
                && let Some(login) = entry.as_ref().and_then(Entry::login)
            {
                found = Some(login);
                longest_match = prefix.len();
            }
        }
        found
    }
}

impl Entry {
    /// Returns `None` for an empty entry, which Docker writes when a helper keeps the login.
    fn login(&self) -> Option<Login> {
        let basic = self.to_base64().map(|encoded| format!("Basic {encoded}"));
        let identity_token = non_empty(&self.identity_token).map(str::to_owned);
        if basic.is_none() && identity_token.is_none() {
            return None;
        }
        Some(Login {
            basic,
            identity_token,
        })
    }

    fn to_base64(&self) -> Option<String> {
        if let Some(auth) = non_empty(&self.auth) {
            // The program `base64` breaks a long login into lines.
            return Some(auth.split_whitespace().collect());
        }
        let username = non_empty(&self.username)?;
        let password = self.password.as_deref().unwrap_or_default();
        Some(BASE64_STANDARD.encode(format!("{username}:{password}")))
    }
}

fn non_empty(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.trim().is_empty())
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
        credentials.login_for(&image.parse().unwrap())?.basic
    }

    #[test]
    fn a_file_may_have_nulls_line_breaks_and_a_byte_order_mark() {
        let wrapped = r#"{"auths": {"a.example": {"auth": "dT\npw\n", "username": null}}}"#;

        let header = authorization(&format!("\u{feff}{wrapped}"), "a.example/x");

        assert_eq!(header.unwrap(), "Basic dTpw");
        assert_eq!(authorization(r#"{"auths": null}"#, "a.example/x"), None);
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
    fn an_entry_that_is_null_does_not_hide_the_others() {
        let pull_secret = r#"{"auths": {"a.example": {"auth": "host"}, "b.example": null}}"#;

        assert_eq!(
            authorization(pull_secret, "a.example/x").unwrap(),
            "Basic host"
        );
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
