//! Checks registry mirrors. What only some runtimes refuse is left to the host.

use mco_crds::diagnostic::{FieldPath, quoted};

use super::is_word;
use crate::node_config::on_host::Mirror;
use crate::report::Report;

pub(super) fn check(registry: &str, urls: &[String], field: &FieldPath, report: &mut Report) {
    let is_valid = match registry.strip_prefix("*.") {
        Some(domain) => is_word(domain, "-."),
        None => is_location(registry),
    };
    if !is_valid {
        report.error(
            &field.key("registry"),
            format!("{} is not a registry", quoted(registry)),
            "write it as an image's name begins, such as docker.io, with no https:// before it",
        );
    }

    let list = field.key("mirrors");
    if urls.is_empty() {
        report.error(&list, "it lists no mirror", "add one, or remove the entry");
    }
    for (index, url) in urls.iter().enumerate() {
        // The URL is not quoted, because a faulty one may have a password in it.
        if !Mirror::parse(url).is_some_and(|mirror| is_location(mirror.location)) {
            report.error(
                &list.index(index, None),
                "this is not the URL of a mirror",
                "write https://HOST[:PORT][/PATH], with no login and no query",
            );
        } else if urls[..index].contains(url) {
            report.error(&list.index(index, None), "it is listed twice", "keep one");
        }
    }
}

/// Whether a text is a host with an optional port and an optional path.
fn is_location(text: &str) -> bool {
    let mut segments = text.split('/');
    let authority = segments.next().unwrap_or_default();
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => authority,
    };
    let is_host = match host
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => is_word(host, "-."),
    };
    is_host && segments.all(|segment| is_word(segment, "-_."))
}
