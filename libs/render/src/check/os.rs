//! The fields of the spec beside `config`: kernel, extensions and images.

use super::one_of;
use crate::report::Report;
use crate::tree::At;

const EXTENSIONS: [&str; 7] = [
    "ipsec",
    "kerberos",
    "kernel-devel",
    "sandboxed-containers",
    "sysstat",
    "two-node-ha",
    "usbguard",
];

pub(super) fn check(spec: &At, report: &mut Report) {
    one_of(
        &spec.get("kernelType"),
        "kernelType",
        &["", "default", "realtime", "64k-pages"],
        report,
    );
    for extension in spec.items("extensions") {
        one_of(&extension, "extension", &EXTENSIONS, report);
    }
    for arguments in spec.items("kernelArguments") {
        if arguments.text().matches('"').count() % 2 == 1 {
            report.error(
                &arguments.path,
                "a double quote is not closed, and would swallow later arguments",
                "close it",
            );
        } else if split_arguments(arguments.text())
            .any(|argument| argument.contains(char::is_control))
        {
            report.error(
                &arguments.path,
                "the argument has a control character",
                "remove it",
            );
        }
    }
    for image in [
        spec.get("osImageURL"),
        spec.get("baseOSExtensionsContainerImage"),
    ] {
        if image.text().starts_with('-') || !image.text().bytes().all(|c| c.is_ascii_graphic()) {
            report.error(
                &image.path,
                "this is not an image's name",
                "write registry/repository@sha256:<digest>",
            );
        }
    }
}

/// Splits kernel arguments at white space outside double quotes, as the kernel does.
pub fn split_arguments(text: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let boundary = move |c: char| {
        quoted ^= c == '"';
        !quoted && c.is_ascii_whitespace()
    };
    text.split(boundary).filter(|argument| !argument.is_empty())
}
