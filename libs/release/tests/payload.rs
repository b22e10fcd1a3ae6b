//! Loads releases that are built in memory.

#![cfg(test)]

use mco_release::{Draft, Manifest, Payload};
use serde_json::{Value, json};

const RELEASE_METADATA: &str = "release-manifests/release-metadata";
const IMAGE_REFERENCES: &str = "release-manifests/image-references";
const MANIFEST_FILE: &str = "release-manifests/a.yaml";

const INCLUDE: &str = "include.release.openshift.io/self-managed-high-availability";
const FEATURE_SET: &str = "release.openshift.io/feature-set";
const FEATURE_GATE: &str = "release.openshift.io/feature-gate";

fn config_map(name: &str, annotations: Value) -> String {
    let object = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "annotations": annotations},
    });
    object.to_string()
}

/// A ConfigMap for the default cluster profile, with one more annotation.
fn annotated(name: &str, key: &str, value: impl Into<Value>) -> String {
    config_map(name, json!({INCLUDE: "true", key: value.into()}))
}

/// Loads release 1.2.3 after adding these pairs of path and text to it.
fn load(files: &[(&str, &str)]) -> anyhow::Result<Payload> {
    let mut draft = Draft::new("1.2.3".parse().unwrap());
    let tool_image = "example.com/tool:1".to_owned();
    draft.images.insert("tool".to_owned(), tool_image);

    let mut contents = draft.contents().unwrap();
    for (path, text) in files {
        contents.insert(path, text.as_bytes().to_vec()).unwrap();
    }
    Payload::load(&contents, "example.com/release:1")
}

/// A release with a template, a repeated object, and objects for several kinds of cluster.
fn load_mixed_release() -> Payload {
    let template = annotated("template", "note", "{{ .ReleaseImage }} {{.Images.tool}}");
    let plain_objects = [
        annotated("plain", "note", "{{.ReleaseImage}}"),
        annotated("plain", "note", "{{.ReleaseImage}}"),
        config_map("unmarked", json!({})),
        annotated("preview", FEATURE_SET, "TechPreviewNoUpgrade"),
        annotated("default", FEATURE_SET, "OKD,Default"),
        annotated("gated", FEATURE_GATE, "A,-B"),
        annotated("ungated", FEATURE_GATE, "-B"),
    ];
    load(&[
        ("release-manifests/a.json", &plain_objects.join("\n")),
        ("release-manifests/README", "no manifest"),
        ("manifests/z.yml", &template),
    ])
    .unwrap()
}

fn names(manifests: &[Manifest]) -> Vec<&str> {
    manifests
        .iter()
        .map(|manifest| manifest.identity.name.as_str())
        .collect()
}

/// Asserts that a release with this file is refused, and that the error names the file.
#[track_caller]
fn assert_refused(path: &str, text: &str, expected_words: &str) {
    let message = format!("{:#}", load(&[(path, text)]).unwrap_err());

    let (_folder, file_name) = path.split_once('/').unwrap();
    assert!(message.contains(expected_words), "{message}");
    assert!(message.contains(file_name), "{message}");
}

#[test]
fn templates_come_first_and_only_objects_for_this_cluster_are_included() {
    let payload = load_mixed_release();

    assert_eq!(
        names(&payload.manifests),
        ["template", "plain", "default", "ungated"]
    );
    assert_eq!(names(&payload.left_out), ["unmarked", "preview", "gated"]);
}

#[test]
fn only_the_files_in_the_template_folder_are_filled_in() {
    let payload = load_mixed_release();

    assert_eq!(
        payload.manifests[0].annotation("note"),
        Some("example.com/release:1 example.com/tool:1")
    );
    assert_eq!(
        payload.manifests[1].annotation("note"),
        Some("{{.ReleaseImage}}")
    );
}

#[test]
fn invalid_release_metadata_is_refused() {
    let bad_version = r#"{"kind": "cincinnati-metadata-v0", "version": "v1"}"#;

    assert_refused(RELEASE_METADATA, bad_version, "must be a semantic version");
    assert_refused(RELEASE_METADATA, "[]", "kind must be");
}

#[test]
fn the_image_references_of_another_version_are_refused() {
    let other_version = r#"{"metadata": {"name": "1.2.4"}}"#;

    assert_refused(IMAGE_REFERENCES, other_version, "must be the version");
}

#[test]
fn a_file_that_holds_no_object_is_refused() {
    assert_refused(MANIFEST_FILE, "a: [", "not valid YAML");
    assert_refused(MANIFEST_FILE, "text", "apiVersion");
}

#[test]
fn a_name_that_could_change_a_url_is_refused() {
    let object = config_map("../a", json!({}));

    assert_refused(MANIFEST_FILE, &object, "metadata.name");
}

#[test]
fn an_unclear_annotation_is_refused() {
    let wrong_word = annotated("a", "release.openshift.io/delete", "yes");
    let not_a_string = annotated("a", "release.openshift.io/create-only", true);

    assert_refused(MANIFEST_FILE, &wrong_word, "must be \"true\"");
    assert_refused(MANIFEST_FILE, &not_a_string, "in quotes");
}

#[test]
fn two_different_manifests_for_one_object_are_refused() {
    let objects = [annotated("a", "a", "1"), annotated("a", "a", "2")];

    assert_refused(MANIFEST_FILE, &objects.join("\n"), "keep one");
}

#[test]
fn a_template_that_cannot_be_filled_in_is_refused() {
    let path = "manifests/a.yaml";

    assert_refused(path, "a: {{.Images.other}}", "{{.Images.other}}");
    assert_refused(path, "a: {{", "a {{ is never closed; close it with }}");
}
