//! Parses the name of an image, as container tools do.
//!
//! The parts of the name end up in URLs, so every character that could change a URL is refused.

use std::fmt;
use std::str::FromStr;

use anyhow::{anyhow, ensure};

use super::digest::Digest;

/// The registry of a name that does not begin with a host.
pub(crate) const DOCKER_HUB: &str = "docker.io";
const DEFAULT_TAG: &str = "latest";
const MAX_WORD_BYTES: usize = 255;

/// The name of an image: `registry/repository`, with a tag, a digest or both.
///
/// It prints exactly as it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullSpec {
    text: String,
    /// The registry's host, with its port if the name has one.
    pub(crate) registry: String,
    pub(crate) repository: String,
    tag: String,
    digest: Option<Digest>,
}

impl PullSpec {
    /// The registry's host, with its port if it has one.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    /// The digest, if the name has one.
    pub fn digest(&self) -> Option<&Digest> {
        self.digest.as_ref()
    }

    /// The name of the image that has this digest in the same repository.
    pub fn pinned_to(&self, digest: &Digest) -> String {
        format!("{}/{}@{digest}", self.registry, self.repository)
    }

    /// What to ask the registry for: the digest if there is one, and otherwise the tag.
    pub(crate) fn reference(&self) -> String {
        match &self.digest {
            Some(digest) => digest.to_string(),
            None => self.tag.clone(),
        }
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        ensure!(!text.contains("://"), "it has a scheme");

        let parts = Parts::split(text);
        parts.validate()?;
        let digest = match parts.digest {
            Some(digest) => Some(Digest::try_from(digest.to_owned())?),
            None => None,
        };

        // Docker Hub keeps its official images, whose names have no slash, under `library/`.
        let repository = if parts.registry == DOCKER_HUB && !parts.repository.contains('/') {
            format!("library/{}", parts.repository)
        } else {
            parts.repository.to_owned()
        };
        Ok(Self {
            text: text.to_owned(),
            registry: parts.registry.to_owned(),
            repository,
            tag: parts.tag.to_owned(),
            digest,
        })
    }
}

impl FromStr for PullSpec {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Self::parse(text).map_err(|cause| {
            anyhow!(
                "{text:?} is not an image's name: {cause}; \
                 write registry/repository@sha256:<digest>, or :<tag>"
            )
        })
    }
}

impl fmt::Display for PullSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// The parts of `[registry/]repository[:tag][@digest]`, before they have been checked.
struct Parts<'a> {
    registry: &'a str,
    repository: &'a str,
    tag: &'a str,
    digest: Option<&'a str>,
}

impl<'a> Parts<'a> {
    /// Takes the whole text for the repository, and then moves each optional part out of it.
    fn split(text: &'a str) -> Self {
        let mut parts = Self {
            registry: DOCKER_HUB,
            repository: text,
            tag: DEFAULT_TAG,
            digest: None,
        };

        if let Some((rest, digest)) = parts.repository.split_once('@') {
            parts.repository = rest;
            parts.digest = Some(digest);
        }

        // A colon that has a slash after it belongs to the registry's port.
        if let Some((rest, tag)) = parts.repository.rsplit_once(':')
            && !tag.contains('/')
        {
            parts.repository = rest;
            parts.tag = tag;
        }

        // The first component is a registry only if it looks like a host, which `team` does not.
        if let Some((host, rest)) = parts.repository.split_once('/')
            && (host.contains(['.', ':']) || host == "localhost")
        {
            parts.registry = host;
            parts.repository = rest;
        }
        parts
    }

    fn validate(&self) -> anyhow::Result<()> {
        ensure!(
            is_word(self.registry, ".-:[]"),
            "its registry is not a host's name"
        );
        ensure!(
            self.repository.split('/').all(is_repository_component),
            "its repository must be lower-case words with slashes between them"
        );
        ensure!(
            is_word(self.tag, "._-") && !self.tag.starts_with(['.', '-']),
            "a tag has only letters, digits and ._-"
        );
        Ok(())
    }
}

fn is_repository_component(component: &str) -> bool {
    is_word(component, "._-")
        && component.starts_with(char::is_alphanumeric)
        && !component.contains(char::is_uppercase)
}

/// Whether `text` has a sensible length, and only ASCII letters, digits and this punctuation.
fn is_word(text: &str, punctuation: &str) -> bool {
    let has_valid_characters = text
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character));
    has_valid_characters && (1..=MAX_WORD_BYTES).contains(&text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The registry, the repository and the reference of a name.
    fn parts_of(text: &str) -> [String; 3] {
        let spec: PullSpec = text.parse().unwrap();
        let reference = spec.reference();
        [spec.registry, spec.repository, reference]
    }

    #[test]
    fn a_name_may_begin_with_a_host() {
        assert_eq!(
            parts_of("127.0.0.1:5000/a/b:1.0"),
            ["127.0.0.1:5000", "a/b", "1.0"]
        );
        assert_eq!(parts_of("[::1]:5000/a"), ["[::1]:5000", "a", "latest"]);
        assert_eq!(parts_of("localhost/a"), ["localhost", "a", "latest"]);
    }

    #[test]
    fn a_name_without_a_host_is_on_docker_hub() {
        assert_eq!(parts_of("team/a:1"), ["docker.io", "team/a", "1"]);
        assert_eq!(parts_of("a"), ["docker.io", "library/a", "latest"]);
    }

    #[test]
    fn a_digest_wins_over_a_tag() {
        let digest = Digest::of("").to_string();

        let parts = parts_of(&format!("example.com/a:1@{digest}"));

        assert_eq!(parts, ["example.com", "a", &digest]);
    }

    #[test]
    fn a_name_that_could_change_a_url_is_refused() {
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
