//! Parses the `WWW-Authenticate` header, in which a registry says how to log in.

use http::{HeaderMap, header};

#[derive(Debug, PartialEq)]
pub(super) enum Challenge {
    /// Send the login to the registry itself.
    Basic,
    /// Exchange the login for a token, and send that token to the registry.
    Bearer {
        /// The URL of the token server.
        realm: Option<String>,
        /// The name by which the token server knows the registry.
        service: Option<String>,
    },
}

impl Challenge {
    /// A reply may offer several ways, in one header or in several. A token is preferred. A reply
    /// that does not ask for one counts as [`Self::Basic`], even if it has no such header.
    pub(super) fn of(headers: &HeaderMap) -> Self {
        for value in headers.get_all(header::WWW_AUTHENTICATE) {
            if let Some(bearer) = Self::bearer_in(value.to_str().unwrap_or_default()) {
                return bearer;
            }
        }
        Self::Basic
    }

    /// A header looks like `Basic realm="a", Bearer realm="https://b", service=c`.
    fn bearer_in(header: &str) -> Option<Self> {
        let mut words = split_words(header).into_iter();
        words.find(|word| word.eq_ignore_ascii_case("bearer"))?;

        let mut realm = None;
        let mut service = None;
        for word in words {
            // A word without a value starts the next challenge.
            let Some((name, value)) = word.split_once('=') else {
                break;
            };
            match name.to_ascii_lowercase().as_str() {
                "realm" => realm = Some(value.to_owned()),
                "service" => service = Some(value.to_owned()),
                _ => {}
            }
        }
        Some(Self::Bearer { realm, service })
    }
}

/// Splits at the spaces and commas that are outside quotes, and removes the quotes.
fn split_words(header: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut is_quoted = false;
    let mut characters = header.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted => word.extend(characters.next()),
            ' ' | '\t' | ',' if !is_quoted => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn challenge(values: &[&str]) -> Challenge {
        let mut headers = HeaderMap::new();
        for value in values {
            headers.append(header::WWW_AUTHENTICATE, value.parse().unwrap());
        }
        Challenge::of(&headers)
    }

    #[test]
    fn a_request_for_a_token_is_found_however_it_is_written() {
        let expected = Challenge::Bearer {
            realm: Some("https://a/token".into()),
            service: Some("a".into()),
        };

        for headers in [
            &[r#"Bearer scope="repository:a:pull,push", realm="https://a/token",service="a""#][..],
            &[r#"bearer Realm="https://a/token", Service=a"#],
            &[r#"Bearer error="no \"realm=b\"",realm="https://a/token",service="a""#],
            &[r#"Basic realm="b", Bearer realm="https://a/token",service="a""#],
            &[r#"Bearer realm="https://a/token",service="a", Basic realm="b""#],
            &["Negotiate", r#"Bearer realm="https://a/token",service="a""#],
        ] {
            assert_eq!(challenge(headers), expected, "{headers:?}");
        }
    }

    #[test]
    fn anything_else_asks_for_the_login_itself() {
        assert_eq!(challenge(&[]), Challenge::Basic);
        assert_eq!(
            challenge(&[r#"Basic realm="a bearer b""#]),
            Challenge::Basic
        );
    }
}
