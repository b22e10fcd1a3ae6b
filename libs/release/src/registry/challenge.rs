//! Parses the `WWW-Authenticate` header, in which a registry says how to log in.

#[derive(Debug, PartialEq)]
pub(super) enum Challenge<'a> {
    /// Send the login to the registry itself.
    Basic,
    /// Exchange the login for a token, and send that token to the registry.
    Bearer {
        /// The URL of the token server.
        realm: Option<&'a str>,
        /// The name by which the token server knows the registry.
        service: Option<&'a str>,
    },
}

impl<'a> Challenge<'a> {
    /// Any header that does not ask for a token counts as [`Self::Basic`], even an empty one.
    pub(super) fn parse(header: &'a str) -> Self {
        if !header.to_ascii_lowercase().starts_with("bearer ") {
            return Self::Basic;
        }
        Self::Bearer {
            realm: parameter(header, "realm"),
            service: parameter(header, "service"),
        }
    }
}

/// The value of one `name="value"` in the header.
fn parameter<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    // A value may contain commas, so we split at the quotes. The pieces then alternate between the
    // text that leads up to a value, and the value.
    let mut pieces = header.split('"');
    loop {
        let before_value = pieces.next()?;
        let value = pieces.next()?;
        let last_word = before_value.rsplit([' ', ',']).next()?;
        if last_word.strip_suffix('=') == Some(name) {
            return Some(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_may_have_commas_in_its_values() {
        let header =
            r#"Bearer scope="repository:a:pull,push", realm="https://a/token",service="a""#;

        let expected = Challenge::Bearer {
            realm: Some("https://a/token"),
            service: Some("a"),
        };
        assert_eq!(Challenge::parse(header), expected);
        assert_eq!(parameter(header, "push"), None);
    }
}
