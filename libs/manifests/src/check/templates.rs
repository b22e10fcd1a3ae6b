//! Recognises the placeholders of templates, and tells whether a text that does not parse is ours.

use serde_json::Value;

use crate::kind::Kind;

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
    // Base64 has no braces, so a template in place of it is recognised at any length.
    if text.contains("base64,{{") {
        return true;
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
    let mut after_dollars = text.split('$').skip(1);
    after_dollars.any(|rest| rest.starts_with(|letter: char| letter.is_ascii_alphabetic()))
}

/// Whether a file that does not parse seems to hold an object that we would check.
pub(crate) fn mentions_our_kinds(text: &str) -> bool {
    if API_VERSIONS.iter().any(|version| text.contains(version)) {
        return true;
    }

    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut previous = "";
    for word in words.filter(|word| !word.is_empty()) {
        let is_ours = match previous {
            "kind" => word.parse().is_ok_and(has_distinctive_name),
            "variant" => word == "openshift",
            _ => false,
        };
        if is_ours {
            return true;
        }
        previous = word;
    }
    false
}

/// Many other projects have kinds of these names, or we do not check them.
fn has_distinctive_name(kind: Kind) -> bool {
    !matches!(
        kind,
        Kind::Node | Kind::ConfigMap | Kind::Image | Kind::Proxy | Kind::ClusterVersion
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
        ] {
            assert!(is_placeholder(text), "{text}");
        }
        for text in ["worker", "$6$", "a < b", "#!/bin/sh\necho ${HOME}"] {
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
