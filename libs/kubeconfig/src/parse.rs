//! Parses the text of a kubeconfig as leniently as kubectl does.
//!
//! With kube's parser, one odd entry that no context uses makes the whole file unusable.

use kube::config::Kubeconfig;
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

/// Returns `None` if the bytes are no kubeconfig. The cause is dropped, because it quotes them.
pub(crate) fn parse(bytes: &[u8]) -> Option<Kubeconfig> {
    // A byte order mark overrides the encoding. PowerShell saves files in UTF-16.
    let (text, _encoding, _has_errors) = encoding_rs::UTF_8.decode(bytes);
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        // A kubeconfig may have a context for each of thousands of namespaces.
        budget: serde_saphyr::budget! { max_events: usize::MAX, max_nodes: usize::MAX },
    };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(&text, options).ok()?;

    let mut merged = Kubeconfig::default();
    for mut document in documents {
        remove_unset_fields(&mut document);
        add_required_fields(&mut document);
        let mut kubeconfig: Kubeconfig = serde_json::from_value(document).ok()?;
        // Nothing reads these two, and kube refuses to merge kubeconfigs that differ in them.
        kubeconfig.kind = None;
        kubeconfig.api_version = None;
        merged = merged.merge(kubeconfig).ok()?;
    }
    Some(merged)
}

/// To kubectl, a field that is null or empty text is unset. Templates leave many such fields, and
/// kubectl itself writes `current-context: ""`, which must not hide the context of a later file.
fn remove_unset_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_unset_fields),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null() && *field != "");
            for (name, field) in fields {
                match (name.as_str(), field) {
                    // What an extension holds is a plugin's business, and stays as it is.
                    ("extensions", Value::Array(extensions)) => extensions.retain(is_extension),
                    (_, field) => remove_unset_fields(field),
                }
            }
        }
        _ => {}
    }
}

fn is_extension(entry: &Value) -> bool {
    entry["name"].is_string() && !entry["extension"].is_null()
}

/// kube's types require each entry's name, and each context's cluster.
fn add_required_fields(document: &mut Value) {
    for list in ["clusters", "users", "contexts"] {
        let Some(Value::Array(entries)) = document.get_mut(list) else {
            continue;
        };
        for entry in entries.iter_mut().filter_map(Value::as_object_mut) {
            entry.entry("name").or_insert("".into());
            if let Some(Value::Object(context)) = entry.get_mut("context") {
                context.entry("cluster").or_insert("".into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_entries_do_not_spoil_a_file() {
        for odd in [
            "current-context: earlier",
            "contexts: [{name: b, context: {namespace: x}}, {context: {cluster: null}}]",
            "clusters: [{name: b, cluster: {extensions: [{name: x}]}}]",
            "users: [{name: b, user: {auth-provider: {name: gcp, config: null}}}]",
            "users: [{name: b, user: {exec: {interactiveMode: '', provideClusterInfo: null}}}]",
            "users: [{name: b, user: {exec: {env: [{name: A, value: null}]}}}]",
        ] {
            let kubeconfig = parse(format!("{odd}\ncurrent-context: a").as_bytes());

            assert_eq!(kubeconfig.expect(odd).current_context.unwrap(), "a");
        }
    }

    #[test]
    fn a_file_may_be_empty_or_in_utf_16() {
        let text = "\u{feff}current-context: a\r\n";
        let utf_16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();

        assert_eq!(parse(&utf_16).unwrap().current_context.unwrap(), "a");
        assert_eq!(parse(b"").unwrap().current_context, None);
        assert_eq!(parse(b"---\n# nothing\n").unwrap().current_context, None);
    }

    #[test]
    fn other_files_are_refused() {
        for bytes in [&b"\xff\xfea\x00b"[..], b"[1]", b"users: [1]", b"a: ["] {
            assert!(parse(bytes).is_none(), "{bytes:?}");
        }
    }
}
