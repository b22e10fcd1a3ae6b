//! Builds and resolves URLs, and classifies their hosts.

use std::fmt;
use std::net::IpAddr;

use http::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// The characters that are escaped in the value of a query parameter.
const ESCAPED_IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// The scheme, host and port of a URL. A login that is meant for one origin goes to no other.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    is_https: bool,
    host: String,
    port: u16,
}

impl Origin {
    /// The origin of an `http` or `https` URL.
    pub fn of(url: &Uri) -> Self {
        Self {
            is_https: url.scheme_str() == Some("https"),
            host: url.host().unwrap_or_default().to_ascii_lowercase(),
            port: port_of(url),
        }
    }
}

/// Shows the host and the port. The rest of a URL may hold a password or a token.
impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

/// The URL that `location` means in a reply from `base`. Returns `None` unless that is a valid
/// `http` or `https` URL.
pub fn resolve(base: &Uri, location: &str) -> Option<Uri> {
    let scheme = base.scheme_str()?;
    let authority = base.authority()?;
    let location = location.split('#').next()?.replace(' ', "%20");
    let (path, query) = location.split_at(location.find('?').unwrap_or(location.len()));

    let has_scheme = path.split('/').next()?.contains(':');
    let url = if has_scheme {
        location.clone()
    } else if path.starts_with("//") {
        format!("{scheme}:{location}")
    } else {
        format!(
            "{scheme}://{authority}{}{query}",
            join_paths(base.path(), path)
        )
    };

    let url: Uri = url.parse().ok()?;
    matches!(url.scheme_str(), Some("http" | "https")).then_some(url)
}

fn join_paths(base: &str, path: &str) -> String {
    if path.is_empty() {
        return base.to_owned();
    }
    if path.starts_with('/') {
        return path.to_owned();
    }

    // The base's last segment names a file, which the path replaces.
    let mut segments: Vec<&str> = base.split('/').skip(1).collect();
    segments.pop();
    for segment in path.split('/') {
        match segment {
            "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    format!("/{}", segments.join("/"))
}

/// Adds these pairs of name and value to the query of `url`, and drops its fragment.
///
/// The values are escaped, but the names are not.
pub fn with_query(url: &str, parameters: &[(&str, &str)]) -> String {
    let mut url = match url.split_once('#') {
        Some((before_fragment, _)) => before_fragment.to_owned(),
        None => url.to_owned(),
    };
    if !parameters.is_empty() {
        url.push(if url.contains('?') { '&' } else { '?' });
        url.push_str(&encode_form(parameters));
    }
    url
}

/// Encodes pairs of name and value as a query, or as the body of a form. Only values are escaped.
pub fn encode_form(parameters: &[(&str, &str)]) -> String {
    let mut pairs = Vec::new();
    for (name, value) in parameters {
        let value = utf8_percent_encode(value, ESCAPED_IN_QUERY);
        pairs.push(format!("{name}={value}"));
    }
    pairs.join("&")
}

/// Whether `host` is this machine. Only the name counts, and it is not resolved.
pub fn is_loopback(host: &str) -> bool {
    match without_brackets(host).parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => host == "localhost",
    }
}

/// A URL has brackets around an IPv6 address.
pub(crate) fn without_brackets(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

pub(crate) fn port_of(url: &Uri) -> u16 {
    match url.port_u16() {
        Some(port) => port,
        None if url.scheme_str() == Some("https") => 443,
        None => 80,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_is_the_scheme_the_host_and_the_port() {
        let origin = |url: &str| Origin::of(&url.parse().unwrap());

        assert_eq!(origin("https://a/x"), origin("https://A:443/y"));
        for other in [
            "http://a:443",
            "https://a:444",
            "https://b.a",
            "https://a@b",
        ] {
            assert_ne!(origin("https://a"), origin(other), "{other}");
        }
    }

    #[test]
    fn a_location_may_be_relative() {
        let base = "https://a/v2/b/c?q".parse().unwrap();

        for (location, expected) in [
            ("http://z/y#top", "http://z/y"),
            ("//z/y", "https://z/y"),
            ("/y?u=http://z", "https://a/y?u=http://z"),
            ("y z", "https://a/v2/b/y%20z"),
            ("./sha256:1", "https://a/v2/b/sha256:1"),
            ("../../../y/", "https://a/y/"),
            ("?r", "https://a/v2/b/c?r"),
        ] {
            assert_eq!(resolve(&base, location).unwrap().to_string(), expected);
        }
        assert_eq!(resolve(&base, "ftp://z/y"), None);
    }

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
