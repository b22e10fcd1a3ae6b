//! Pull secrets, in the format that `docker login` and `podman login` write.

use std::collections::BTreeMap;

use anyhow::anyhow;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::reference::{DOCKER_HUB, PullSpec};

/// Logins by registry, or by a repository's prefix. The default has none.
#[derive(Clone, Default, Deserialize)]
pub struct Credentials {
    #[serde(default)]
    auths: BTreeMap<String, Login>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Login {
    auth: String,
    username: String,
    password: String,
}

impl Credentials {
    /// Reads a `.dockerconfigjson`.
    pub fn parse(json: &[u8]) -> anyhow::Result<Self> {
        // The parser's message could quote a password.
        serde_json::from_slice(json).map_err(|_| {
            anyhow!(r#"it is not JSON like {{"auths": {{"<registry>": {{"auth": "<base64>"}}}}}}"#)
        })
    }

    /// The `Authorization` header of the closest match.
    pub(crate) fn basic(&self, image: &PullSpec) -> Option<String> {
        let name = format!("{}/{}/", image.registry, image.repository);
        let matches = self.auths.iter().map(|(key, login)| (prefix(key), login));
        let matches =
            matches.filter(|(prefix, login)| name.starts_with(prefix) && login.encoded().is_some());
        Some(format!(
            "Basic {}",
            matches
                .max_by_key(|(prefix, _)| prefix.len())?
                .1
                .encoded()?
        ))
    }
}

impl Login {
    fn encoded(&self) -> Option<String> {
        match (self.auth.trim(), &*self.username) {
            ("", "") => None,
            ("", user) => Some(BASE64_STANDARD.encode(format!("{user}:{}", self.password))),
            (auth, _) => Some(auth.into()),
        }
    }
}

/// Older tools write a whole URL as the key, of which only the host counts.
fn prefix(key: &str) -> String {
    match key
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next())
        .unwrap_or(key)
    {
        "index.docker.io" | "registry-1.docker.io" => format!("{DOCKER_HUB}/"),
        key => format!("{}/", key.trim_end_matches('/')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_login_is_used_and_none_goes_to_another_registry() {
        let json = br#"{"auths": {
            "a.example": {"auth": "host"}, "a.example/team": {"auth": "team"}, "a.example/team/x": {},
            "https://index.docker.io/v1/": {"username": "u", "password": "p"}
        }}"#;
        let login = |image: &str| {
            Credentials::parse(json)
                .unwrap()
                .basic(&image.parse().unwrap())
        };
        assert_eq!(login("a.example/team/x").unwrap(), "Basic team");
        assert_eq!(login("a.example/teams/x").unwrap(), "Basic host");
        assert_eq!(login("team/x").unwrap(), "Basic dTpw");
        assert_eq!(
            (login("a.example.org/x"), login("a.example:5000/x")),
            (None, None)
        );
    }
}
