//! Checks the `ignition` section: references to other configs, certificates and proxies.

use super::fields::{check_http_url, check_required, check_resource};
use crate::ignition::{Located, Metadata, Resource, section_location, text};
use crate::report::Report;

pub(super) fn check(metadata: &Metadata, report: &mut Report) {
    let location = section_location("ignition");

    let references = location.key("config");
    if !metadata.config.is_blank() {
        report.warn(
            &references,
            "running nodes do not follow merge or replace",
            "make each a MachineConfig of its own",
        );
    }
    check_resource(&metadata.config.replace, &references.key("replace"), report);
    for reference in metadata.config.merge.located(&references, "merge") {
        check_listed_resource(&reference, report);
    }

    let tls = location.key("security").key("tls");
    let authorities = &metadata.security.tls.certificate_authorities;
    for authority in authorities.located(&tls, "certificateAuthorities") {
        check_listed_resource(&authority, report);
    }

    let proxy = location.key("proxy");
    if let Some(url) = &metadata.proxy.http_proxy {
        check_http_url(url, &proxy.key("httpProxy"), report);
    }
    if let Some(url) = &metadata.proxy.https_proxy {
        check_http_url(url, &proxy.key("httpsProxy"), report);
    }
}

/// A resource in a list is identified by its source, so it must have one.
fn check_listed_resource(resource: &Located<&Resource>, report: &mut Report) {
    check_required(text(&resource.source), &resource.field("source"), report);
    check_resource(resource.item, &resource.location, report);
}
