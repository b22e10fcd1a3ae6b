//! Checks the fields of the spec beside `config`: the kernel, the extensions and the images.

use mco_crds::diagnostic::FieldPath;

use super::fields::Choices;
use crate::kernel_arguments::split_arguments;
use crate::report::Report;
use crate::rules::SourceRules;
use crate::spec::Spec;

pub(super) fn check(spec: &Spec, rules: &SourceRules, report: &mut Report) {
    let location = FieldPath::spec();

    let kernel_types = Choices {
        noun: "kernelType",
        allowed: &rules.kernel_types,
    };
    if !spec.kernel_type.is_empty() {
        kernel_types.check(&spec.kernel_type, &location.key("kernelType"), report);
    }

    let extensions = Choices {
        noun: "extension",
        allowed: &rules.extensions,
    };
    for extension in spec.extensions.located(&location, "extensions") {
        extensions.check(extension.item, &extension.location, report);
    }

    for arguments in spec.kernel_arguments.located(&location, "kernelArguments") {
        check_kernel_arguments(arguments.item, &arguments.location, report);
    }

    check_image(&spec.os_image, &location.key("osImageURL"), report);
    let extensions_image = location.key("baseOSExtensionsContainerImage");
    check_image(&spec.extensions_image, &extensions_image, report);
}

/// Checks one list item, which may hold several arguments.
fn check_kernel_arguments(arguments: &str, location: &FieldPath, report: &mut Report) {
    let quote_count = arguments.matches('"').count();
    if quote_count % 2 == 1 {
        let problem = "a double quote is not closed, and would swallow later arguments";
        report.error(location, problem, "close it");
    } else if split_arguments(arguments).any(|argument| argument.contains(char::is_control)) {
        let problem = "the argument has a control character";
        report.error(location, problem, "remove it");
    }
}

/// The name is passed to a program on the node, which would take a leading `-` for an option.
fn check_image(image: &str, location: &FieldPath, report: &mut Report) {
    if image.starts_with('-') || !image.bytes().all(|byte| byte.is_ascii_graphic()) {
        let remedy = "write registry/repository@sha256:<digest>";
        report.error(location, "this is not an image's name", remedy);
    }
}
