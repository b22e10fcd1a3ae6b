//! Builds URLs, and classifies their hosts.

use std::net::IpAddr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// The characters that are escaped in the value of a query parameter.
const ESCAPED_IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Adds these pairs of name and value to the query of `url`, and drops its fragment.
///
/// The values are escaped, but the names are not.
pub fn with_query(url: &str, parameters: &[(&str, &str)]) -> String {
    let mut url = match url.split_once('#') {
        Some((before_fragment, _)) => before_fragment.to_owned(),
        None => url.to_owned(),
    };
    for (name, value) in parameters {
        let separator = if url.contains('?') { '&' } else { '?' };
        let value = utf8_percent_encode(value, ESCAPED_IN_QUERY);
        url.push_str(&format!("{separator}{name}={value}"));
    }
    url
}

/// Whether `host` is this machine. Only the name counts, and it is not resolved.
pub fn is_loopback(host: &str) -> bool {
    // A URL has brackets around an IPv6 address.
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => host == "localhost",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_escaped() {
        let url = with_query("http://a/g", &[("c", "x&y=1"), ("v", "1.0+a")]);

        assert_eq!(url, "http://a/g?c=x%26y%3D1&v=1.0%2Ba");
    }

    #[test]
    fn parameters_join_an_existing_query() {
        let url = with_query("http://a/g?k=1#top", &[("c", "x")]);

        assert_eq!(url, "http://a/g?k=1&c=x");
    }

    #[test]
    fn only_loopback_addresses_and_localhost_are_this_machine() {
        for host in ["localhost", "127.0.0.2", "[::1]"] {
            assert!(is_loopback(host), "{host}");
        }
        for host in ["localhost.example", "192.0.2.1", ""] {
            assert!(!is_loopback(host), "{host}");
        }
    }
}
