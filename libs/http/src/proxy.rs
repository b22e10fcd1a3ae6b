//! Chooses the proxy for a URL, by the rules of Go programs such as kubectl and podman.
//!
//! ureq, kube and hyper-util each read the same variables, and each in another way than Go does.

use std::net::IpAddr;

use anyhow::{Context, bail};
use http::Uri;
use ipnet::IpNet;

use crate::url::{is_loopback, port_of, without_brackets};

/// The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` choose for `url`, if any.
pub fn proxy_from_env(url: &Uri) -> anyhow::Result<Option<Uri>> {
    choose_proxy(url, |name| std::env::var(name).ok())
}

/// Parses the address of a proxy. The result has a port, and the scheme `http`, `https` or
/// `socks5h`. An error does not quote the address, which may hold a password.
pub fn parse_proxy(address: &str) -> anyhow::Result<Uri> {
    let address = address.trim();
    let (scheme, rest) = address.split_once("://").unwrap_or(("http", address));
    let (scheme, default_port) = match scheme.to_ascii_lowercase().as_str() {
        "http" => ("http", 80),
        "https" => ("https", 443),
        // Go lets the proxy resolve the host's name under both schemes.
        "socks5" | "socks5h" => ("socks5h", 1080),
        _ => bail!("its scheme is not http, https or socks5"),
    };

    let authority = escape_login(rest.split('/').next().unwrap_or(rest));
    let not_a_url = "it is not a URL such as http://proxy.example:3128";
    let url: Uri = format!("{scheme}://{authority}")
        .parse()
        .ok()
        .context(not_a_url)?;
    if url.port().is_some() {
        return Ok(url);
    }
    let with_port = format!("{scheme}://{authority}:{default_port}");
    with_port.parse().ok().context(not_a_url)
}

/// A user's name may be a mail address. As in Go, the host begins only after the last `@`.
fn escape_login(authority: &str) -> String {
    match authority.rsplit_once('@') {
        Some((login, host)) => format!("{}@{host}", login.replace('@', "%40")),
        None => authority.to_owned(),
    }
}

fn choose_proxy(url: &Uri, env: impl Fn(&str) -> Option<String>) -> anyhow::Result<Option<Uri>> {
    // The name in upper case comes first, and an empty variable counts as unset.
    let non_empty = |name: &str| env(name).filter(|value| !value.is_empty());
    let variable = |name: &str| non_empty(name).or_else(|| non_empty(&name.to_lowercase()));

    let name = match url.scheme_str() {
        Some("https") => "HTTPS_PROXY",
        _ => "HTTP_PROXY",
    };
    let Some(address) = variable(name) else {
        return Ok(None);
    };

    // A proxy would reach its own loopback interface, and not ours.
    let host = without_brackets(url.host().unwrap_or_default()).to_ascii_lowercase();
    if is_loopback(&host) {
        return Ok(None);
    }
    let no_proxy = variable("NO_PROXY")
        .unwrap_or_default()
        .to_ascii_lowercase();
    for entry in no_proxy.split(',') {
        if exempts(entry.trim(), &host, port_of(url)) {
            return Ok(None);
        }
    }

    match parse_proxy(&address) {
        Ok(proxy) => Ok(Some(proxy)),
        Err(error) => bail!("cannot use {name}: {error}"),
    }
}

/// Whether one entry of `NO_PROXY` matches a server. An entry that makes no sense matches none.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    let host_address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return host_address.is_some_and(|address| network.contains(&address));
    }

    let (pattern, only_port) = split_port(entry);
    if only_port.is_some_and(|only_port| only_port != port) {
        return false;
    }
    match host_address {
        Some(address) => without_brackets(pattern).parse() == Ok(address),
        None => matches_domain(pattern, host),
    }
}

fn split_port(entry: &str) -> (&str, Option<u16>) {
    // The last colon of a bare IPv6 address does not start a port.
    if entry.parse::<IpAddr>().is_err()
        && let Some((host, port)) = entry.rsplit_once(':')
        && let Ok(port) = port.parse()
    {
        return (host, Some(port));
    }
    (entry, None)
}

/// `a.example` matches that name and all below it. `.a.example` and `*.a.example` match only the
/// names below it.
fn matches_domain(pattern: &str, host: &str) -> bool {
    if pattern.is_empty() {
        return false;
    }
    match pattern.strip_prefix("*.").or(pattern.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => host == pattern || host.ends_with(&format!(".{pattern}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(url: &str, variables: &[(&str, &str)]) -> anyhow::Result<Option<String>> {
        let env = |name: &str| {
            let (_, value) = variables.iter().find(|(other, _)| *other == name)?;
            Some(value.to_string())
        };
        let proxy = choose_proxy(&url.parse().unwrap(), env)?;
        Ok(proxy.map(|proxy| proxy.to_string()))
    }

    fn is_direct(url: &str, no_proxy: &str) -> bool {
        let variables = [("HTTPS_PROXY", "p"), ("NO_PROXY", no_proxy)];
        proxy(url, &variables).unwrap().is_none()
    }

    #[test]
    fn each_scheme_has_its_own_variable() {
        let both = [("HTTPS_PROXY", "secure:1"), ("http_proxy", "plain:2")];

        assert_eq!(
            proxy("https://a", &both).unwrap().unwrap(),
            "http://secure:1/"
        );
        assert_eq!(
            proxy("http://a", &both).unwrap().unwrap(),
            "http://plain:2/"
        );
        assert_eq!(proxy("http://a", &both[..1]).unwrap(), None);
        assert_eq!(proxy("https://a", &both[1..]).unwrap(), None);
        assert_eq!(proxy("https://a", &[("ALL_PROXY", "p")]).unwrap(), None);
    }

    #[test]
    fn an_empty_variable_gives_way_to_the_one_in_lower_case() {
        let variables = [("HTTPS_PROXY", ""), ("https_proxy", "socks5://u:p@b/")];

        let chosen = proxy("https://a", &variables).unwrap();

        assert_eq!(chosen.unwrap(), "socks5h://u:p@b:1080/");
    }

    #[test]
    fn loopback_is_never_proxied() {
        for url in ["https://LocalHost", "https://127.0.0.2:1", "https://[::1]"] {
            assert!(is_direct(url, ""), "{url}");
        }
    }

    #[test]
    fn no_proxy_matches_names_networks_and_ports() {
        for (url, no_proxy) in [
            ("https://a.example", "b, A.example ,"),
            ("https://x.a.example", "a.example"),
            ("https://x.a.example", ".a.example"),
            ("https://x.a.example", "*.a.example"),
            ("https://a.example", "a.example:443"),
            ("https://10.1.2.3", "what?,10.0.0.1/8"),
            ("https://10.1.2.3:6443", "10.1.2.3:6443"),
            ("https://10.1.2.3", "b,*"),
            ("https://[fd00::1]", "fd00::/8"),
            ("https://[fd00::1]", "fd00:0::1"),
            ("https://[fd00::1]:5", "[fd00::1]:5"),
        ] {
            assert!(is_direct(url, no_proxy), "{url} {no_proxy}");
        }
    }

    #[test]
    fn no_proxy_matches_nothing_else() {
        for (url, no_proxy) in [
            ("https://a.example.", ",,"),
            ("https://ba.example", "a.example"),
            ("https://a.example", ".a.example,*.a.example"),
            ("https://a.example", "a.example:80,:443"),
            ("https://11.1.2.3", "10.0.0.0/8,2.3"),
        ] {
            assert!(!is_direct(url, no_proxy), "{url} {no_proxy}");
        }
    }

    #[test]
    fn a_login_may_hold_an_at_sign() {
        let url = parse_proxy("http://u@corp:p@ss@proxy:3128").unwrap();

        assert_eq!(url, "http://u%40corp:p%40ss@proxy:3128/");
    }

    #[test]
    fn a_bad_proxy_is_named_and_not_quoted() {
        for address in ["ftp://u:hunter2@p", "http://u:hunter2 @p"] {
            let error = proxy("https://a", &[("HTTPS_PROXY", address)]).unwrap_err();

            let message = format!("{error:#}");
            assert!(message.starts_with("cannot use HTTPS_PROXY"), "{message}");
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}
