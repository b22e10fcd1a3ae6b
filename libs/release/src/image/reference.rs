//! How images are named.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, ensure};
use sha2::{Digest as _, Sha256};

pub(crate) const DOCKER_HUB: &str = "docker.io";

/// A SHA-256, written `sha256:<hex>`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    /// The digest of these bytes.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::finish(Sha256::new_with_prefix(bytes))
    }

    pub(crate) fn finish(hasher: Sha256) -> Self {
        Self(hex::encode(hasher.finalize()))
    }

    /// Its 64 digits.
    pub fn hex(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Digest {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let is_hex = |hex: &&str| {
            hex.len() == 64 && hex.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'))
        };
        let hex = text.strip_prefix("sha256:").filter(is_hex);
        Ok(Self(
            hex.context("a digest is sha256: and 64 lower-case hex digits")?
                .into(),
        ))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

/// `registry/repository`, with a tag, a digest or both. It prints as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullSpec {
    text: String,
    pub(crate) registry: String,
    pub(crate) repository: String,
    tag: String,
    digest: Option<Digest>,
}

impl PullSpec {
    /// The digest that it names.
    pub fn digest(&self) -> Option<&Digest> {
        self.digest.as_ref()
    }

    /// The pull spec of this digest in the same repository.
    pub fn at(&self, digest: &Digest) -> String {
        format!("{}/{}@{digest}", self.registry, self.repository)
    }

    /// The digest, or else the tag.
    pub(crate) fn reference(&self) -> String {
        self.digest
            .as_ref()
            .map_or_else(|| self.tag.clone(), Digest::to_string)
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        ensure!(!text.contains("://"), "it has a scheme");
        let (name, digest) = text
            .split_once('@')
            .map_or((text, None), |(name, digest)| (name, Some(digest)));
        let (name, tag) = name
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .unwrap_or((name, "latest"));
        let (registry, repository) = match name.split_once('/') {
            Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => (host, rest),
            _ => (DOCKER_HUB, name),
        };
        let is_word = |text: &str, marks: &str| {
            (1..256).contains(&text.len())
                && text
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let is_folder =
            |part: &str| is_word(part, "._-") && part.starts_with(char::is_alphanumeric);
        ensure!(
            is_word(registry, ".-:[]"),
            "its registry is not a host's name"
        );
        ensure!(
            repository.split('/').all(is_folder) && !repository.contains(char::is_uppercase),
            "its repository must be lower-case words with slashes between them"
        );
        ensure!(
            is_word(tag, "._-") && !tag.starts_with(['.', '-']),
            "a tag has only letters, digits and ._-"
        );
        let library = if registry == DOCKER_HUB && !repository.contains('/') {
            "library/"
        } else {
            ""
        };
        Ok(Self {
            text: text.into(),
            registry: registry.into(),
            repository: format!("{library}{repository}"),
            tag: tag.into(),
            digest: digest
                .map(|digest| digest.to_owned().try_into())
                .transpose()?,
        })
    }
}

impl FromStr for PullSpec {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Self::parse(text).map_err(|why| {
            anyhow::anyhow!(
                "{text:?} is not an image's name: {why}; write registry/repository@sha256:<digest>, or :<tag>"
            )
        })
    }
}

impl fmt::Display for PullSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_split_as_container_tools_split_them() {
        let digest = Digest::of("").to_string();
        for (text, parts) in [
            ("127.0.0.1:5000/a/b:1.0", ["127.0.0.1:5000", "a/b", "1.0"]),
            ("[::1]:5000/a", ["[::1]:5000", "a", "latest"]),
            ("localhost/a", ["localhost", "a", "latest"]),
            ("team/a:1", ["docker.io", "team/a", "1"]),
            ("a", ["docker.io", "library/a", "latest"]),
            (
                &format!("example.com/a:1@{digest}"),
                ["example.com", "a", &digest],
            ),
        ] {
            let spec: PullSpec = text.parse().unwrap();
            assert_eq!(
                [
                    spec.registry.clone(),
                    spec.repository.clone(),
                    spec.reference()
                ],
                parts
            );
        }
    }

    #[test]
    fn nothing_that_could_change_a_url_is_a_name() {
        for text in [
            "",
            "https://a.b/c",
            "a.b/../c",
            "a.b/c?d",
            "a.b/c:..",
            "a.b/C",
            "a.b/c@sha256:0",
            "a.b#/c",
            "a.b//c",
        ] {
            assert!(text.parse::<PullSpec>().is_err(), "{text}");
        }
    }
}
