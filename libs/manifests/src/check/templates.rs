//! Recognises the placeholders of templates, and tells whether a text that does not parse is ours.

use serde_json::Value;

use crate::kind::{Kind, group_of};

/// A longer text is taken for the contents of a file, in which a script may well say `${name}`.
const MAX_PLACEHOLDER_VALUE_BYTES: usize = 200;

/// Each pair encloses a placeholder: of Helm, Jinja or ACM, of a shell, or of an example.
const DELIMITERS: [(&str, &str); 4] = [("{{", "}}"), ("${", "}"), ("$(", ")"), ("<", ">")];

const API_VERSIONS: [&str; 2] = ["machineconfiguration.openshift.io/v1", "mco-rs.dev/v1"];

/// Whether the value, or one inside it, is a text with a placeholder.
pub(crate) fn has_placeholder(value: &Value) -> bool {
    match value {
        Value::String(text) => is_placeholder(text.trim()),
        Value::Array(items) => items.iter().any(has_placeholder),
        Value::Object(fields) => {
            fields.keys().any(|key| is_placeholder(key)) || fields.values().any(has_placeholder)
        }
        _ => false,
    }
}

fn is_placeholder(text: &str) -> bool {
    // The contents of a file may well say `$HOME` or `<html>`, so a `$` or a `<` counts only
    // where base64 should begin.
    if let Some(url) = text.strip_prefix("data:") {
        let (media_type, contents) = url.split_once(',').unwrap_or(("", url));
        let is_base64 = media_type.ends_with("base64");
        return contents.contains("{{") || (is_base64 && contents.starts_with(['$', '<']));
    }
    if text.len() > MAX_PLACEHOLDER_VALUE_BYTES || text.contains('\n') {
        return false;
    }

    for (opening, closing) in DELIMITERS {
        if let Some((_, rest)) = text.split_once(opening)
            && rest.contains(closing)
        {
            return true;
        }
    }
    has_shell_variable(text)
}

/// A command has spaces, and a password's hash has three or more fields that each follow a `$`.
fn has_shell_variable(text: &str) -> bool {
    let is_hash = text.starts_with('$') && text.matches('$').count() > 2;
    if is_hash || text.contains(' ') {
        return false;
    }
    let mut after_dollars = text.split('$').skip(1);
    after_dollars.any(|rest| rest.starts_with(|letter: char| letter.is_ascii_alphabetic()))
}

/// Whether a text that does not parse seems to hold an object that we would check.
pub(crate) fn mentions_our_kinds(text: &str) -> bool {
    API_VERSIONS.iter().any(|version| text.contains(version))
        || values_of("kind", text).any(|name| name.parse().is_ok_and(has_distinctive_name))
        || values_of("variant", text).any(|name| name == "openshift")
}

/// Whether a text that does not parse seems to hold an object that can change nodes.
pub(crate) fn mentions_any_known_kind(text: &str) -> bool {
    let is_mentioned = |kind: Kind| {
        let resource = kind.resource();
        values_of("kind", text).any(|name| name == resource.kind)
            && text.contains(group_of(resource.api_version))
            && text.contains(resource.only_in_namespace.unwrap_or_default())
    };
    mentions_our_kinds(text)
        || Kind::all().any(|kind| !kind.is_mostly_unrelated() && is_mentioned(kind))
}

/// Whether a text that does not parse seems to hold a Secret.
pub(crate) fn mentions_secret(text: &str) -> bool {
    text.contains("stringData") || values_of("kind", text).any(|name| name == "Secret")
}

/// The words of a text that follow the word `key`.
fn values_of<'a>(key: &'a str, text: &'a str) -> impl Iterator<Item = &'a str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let words = words.filter(|word| !word.is_empty());
    let pairs = words.clone().zip(words.skip(1));
    pairs.filter_map(move |(word, next)| (word == key).then_some(next))
}

/// Many other projects have kinds of these names, or we do not check them.
fn has_distinctive_name(kind: Kind) -> bool {
    !matches!(
        kind,
        Kind::Node
            | Kind::NodeConfig
            | Kind::ConfigMap
            | Kind::Secret
            | Kind::Image
            | Kind::Proxy
            | Kind::ClusterVersion
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_placeholders_are_recognised() {
        for text in [
            "50-{{ role }}",
            "${ROLE}",
            "reboot-$mcp",
            "<registry:8443>/ocp",
            "$(ROLE)",
            "data:;base64,${CHRONY}",
            "data:,{{ motd }}",
        ] {
            assert!(is_placeholder(text), "{text}");
        }
        for text in [
            "worker",
            "$y$j9T$salt$hash",
            "a < b",
            "echo $PATH",
            "#!/bin/sh\necho ${HOME}",
            "data:,echo%20$HOME%zz",
            "data:,<a>%zz</a>",
        ] {
            assert!(!is_placeholder(text), "{text}");
        }
    }

    #[test]
    fn a_template_is_ours_only_if_it_names_one_of_our_kinds() {
        assert!(mentions_our_kinds("{{ if x }}\nkind: \"KubeletConfig\""));
        assert!(mentions_our_kinds("variant: openshift\n{{"));
        assert!(!mentions_our_kinds("kind: KubeletConfiguration\n{{"));
        assert!(!mentions_our_kinds(
            "kind: Role\nresources: [MachineConfig]\n{{"
        ));
    }
}
