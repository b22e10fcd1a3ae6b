//! The examples render the same in all the forms in which people save files.

use mco_manifests::Subfolders;
use serde_json::{Value, json};

use super::example_text::{RENDER_INFRA, examples_as_yaml, utf16};
use crate::support::{Folder, examples};

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Documents that the CLI must skip, among them another project's kind named MachineConfig.
const OTHER_KINDS: &str = include_str!("../../fixtures/other-kinds.yaml");

/// Compares the render of some bytes with the render of the examples folder.
struct Comparison {
    folder: Folder,
    expected: String,
}

impl Comparison {
    fn new() -> Self {
        let folder = Folder::new();
        let rendered = folder.mco(&format!("{RENDER_INFRA} examples"));
        let expected = rendered.assert_exit(0).stdout;
        Self { folder, expected }
    }

    /// Renders the bytes both from a file and from standard input.
    #[track_caller]
    fn assert_same_render(&self, case: &str, bytes: &[u8]) {
        let folder = &self.folder;
        folder.write("saved.txt", bytes);

        let from_file = folder.mco(&format!("{RENDER_INFRA} saved.txt"));
        let from_stdin = folder.mco_with_stdin(&format!("{RENDER_INFRA} -"), bytes);

        for output in [from_file, from_stdin] {
            assert_eq!(output.stderr, "", "{case}");
            assert_eq!(output.stdout, self.expected, "{case}");
        }
    }

    /// Asserts that a variant of the examples' text differs from it, and renders the same.
    #[track_caller]
    fn assert_variant(&self, case: &str, variant: impl AsRef<[u8]>) {
        // If the examples change, a replacement may stop matching, and would then test nothing.
        let variant = variant.as_ref();
        let is_a_variant = variant != examples_as_yaml().as_bytes();
        assert!(is_a_variant, "{case} changes nothing");

        self.assert_same_render(case, variant);
    }
}

fn example_objects() -> Vec<Value> {
    let manifests = mco_manifests::read_paths(&[examples()], Subfolders::Skip);
    let objects = manifests.objects.values();
    objects.map(|object| object.value.clone()).collect()
}

fn list(items: &[Value]) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "List",
        "metadata": {"resourceVersion": ""},
        "items": items,
    })
}

#[test]
fn one_file_renders_as_the_folder_does() {
    Comparison::new().assert_same_render("one file", examples_as_yaml().as_bytes());
}

#[test]
fn encodings_and_line_endings_do_not_matter() {
    let comparison = Comparison::new();
    let yaml = examples_as_yaml();
    let with_crlf = yaml.replace('\n', "\r\n");
    let with_mark = format!("{BYTE_ORDER_MARK}{yaml}");

    comparison.assert_variant("CRLF", &with_crlf);
    comparison.assert_variant("byte order mark", &with_mark);
    comparison.assert_variant("no last newline", yaml.trim_end());

    let with_many_marks = with_mark.replace("---\n", &format!("---\n{BYTE_ORDER_MARK}"));
    comparison.assert_variant("joined with cat, each with a mark", with_many_marks);

    let little_endian = utf16(&format!("{BYTE_ORDER_MARK}{with_crlf}"), u16::to_le_bytes);
    comparison.assert_variant("UTF-16 as PowerShell writes it", little_endian);
    comparison.assert_variant("UTF-16, big-endian", utf16(&with_mark, u16::to_be_bytes));
}

#[test]
fn empty_documents_and_other_kinds_are_skipped() {
    let comparison = Comparison::new();
    let yaml = examples_as_yaml();

    let doubled_separators = yaml.replace("---\n", "---\n--- # again\n");
    let padded = format!("%YAML 1.1\n---\n# nothing\n---\n{doubled_separators}...\n---\n");
    comparison.assert_variant("empty documents", padded);
    comparison.assert_variant("other kinds mixed in", format!("{OTHER_KINDS}{yaml}"));
}

#[test]
fn yaml_may_spell_a_value_in_other_ways() {
    let comparison = Comparison::new();
    let yaml = examples_as_yaml();

    comparison.assert_variant("0o644", yaml.replace("0644", "0o644"));
    comparison.assert_variant("yes for true", yaml.replace(": true", ": yes"));

    let other_bases = yaml.replacen("0644", "420", 1).replace("0644", "0x1a4");
    comparison.assert_variant("decimal and hex modes", other_bases);

    let plain_unit = concat!("        - name: rpcbind.socket\n", "          mask: true",);
    let merged_unit = concat!(
        "        - <<: {mask: &yes true, name: overridden.service}\n",
        "          name: rpcbind.socket\n",
        "          mask: *yes",
    );
    let with_anchors = yaml.replace(plain_unit, merged_unit);
    comparison.assert_variant("anchors and merge keys", with_anchors);
}

#[test]
fn json_may_hold_the_objects_in_several_ways() {
    let comparison = Comparison::new();
    let objects = example_objects();

    let indented = format!("{:#}", list(&objects));
    comparison.assert_variant("a JSON List", &indented);
    comparison.assert_variant("a JSON array", json!(objects).to_string());
    comparison.assert_variant("a List in a List", list(&[list(&objects)]).to_string());

    let from_windows = format!("{BYTE_ORDER_MARK}{indented}").replace("\n  ", "\r\n\t");
    comparison.assert_variant("JSON with tabs, CRLF and a mark", from_windows);

    let mut lines = String::new();
    for object in &objects {
        lines.push_str(&format!("{object}\n"));
    }
    comparison.assert_variant("a JSON object a line", lines);
}

#[test]
fn what_the_api_server_adds_to_an_object_does_not_matter() {
    let mut objects = example_objects();
    for object in &mut objects {
        add_server_metadata(object);
    }

    let dump = mco_manifests::to_yaml(&list(&objects));

    Comparison::new().assert_variant("a dump", dump);
}

/// Makes an object look as `oc get -o yaml` prints it after `oc apply`.
fn add_server_metadata(object: &mut Value) {
    let last_applied = object.to_string();
    let metadata = &mut object["metadata"];
    metadata["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": last_applied});
    metadata["creationTimestamp"] = json!("2026-01-01T00:00:00Z");
    metadata["resourceVersion"] = json!("123");
    metadata["managedFields"] = json!([{"fieldsV1": {"f:spec": {".": {}}}}]);
}
