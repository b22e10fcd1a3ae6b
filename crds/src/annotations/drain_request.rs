//! The value of a Node's `desiredDrain` and `lastAppliedDrain` annotations.

use std::fmt;

const DRAIN_PREFIX: &str = "drain-";
const UNCORDON_PREFIX: &str = "uncordon-";

/// What a daemon asks the controller to do with its node.
///
/// Each request names the rendered config that it is for, so that the answer to one update's
/// request cannot be mistaken for the answer to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrainRequest<'a> {
    /// `drain-<config>`: cordon the node and evict its pods.
    Drain(&'a str),
    /// `uncordon-<config>`: let pods onto the node again.
    Uncordon(&'a str),
}

/// The text is not a [`DrainRequest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("desiredDrain must start with {DRAIN_PREFIX} or {UNCORDON_PREFIX}")]
#[non_exhaustive]
pub struct InvalidDrainRequest;

impl<'a> DrainRequest<'a> {
    /// Parses the value of an annotation. The name of the config is not checked.
    pub fn parse(text: &'a str) -> Result<Self, InvalidDrainRequest> {
        if let Some(config) = text.strip_prefix(DRAIN_PREFIX) {
            return Ok(Self::Drain(config));
        }
        if let Some(config) = text.strip_prefix(UNCORDON_PREFIX) {
            return Ok(Self::Uncordon(config));
        }
        Err(InvalidDrainRequest)
    }

    /// The rendered config that the request is for.
    pub fn config(self) -> &'a str {
        match self {
            Self::Drain(config) | Self::Uncordon(config) => config,
        }
    }
}

impl fmt::Display for DrainRequest<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Drain(config) => write!(formatter, "{DRAIN_PREFIX}{config}"),
            Self::Uncordon(config) => write!(formatter, "{UNCORDON_PREFIX}{config}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_prints_as_it_was_parsed() {
        for (text, request) in [
            ("drain-rendered-a-1", DrainRequest::Drain("rendered-a-1")),
            ("uncordon-none", DrainRequest::Uncordon("none")),
            ("drain-", DrainRequest::Drain("")),
        ] {
            assert_eq!(DrainRequest::parse(text), Ok(request));
            assert_eq!(request.to_string(), text);
        }
    }

    #[test]
    fn an_unknown_verb_is_refused() {
        for text in ["", "drain", "Drain-a", "reboot-a"] {
            let error = DrainRequest::parse(text).unwrap_err();

            assert_eq!(
                error.to_string(),
                "desiredDrain must start with drain- or uncordon-"
            );
        }
    }
}
