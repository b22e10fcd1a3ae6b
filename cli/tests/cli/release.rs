//! What `kubectl mco release new` refuses before it contacts a registry.

use std::net::TcpListener;

use crate::support::Folder;

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: b}\n";

/// Runs `release new` on `dir`, and asserts that it fails with `error` and opens no connection.
#[track_caller]
fn assert_refused(folder: &Folder, error: &str) {
    let registry = TcpListener::bind("127.0.0.1:0").unwrap();
    registry.set_nonblocking(true).unwrap();
    let address = registry.local_addr().unwrap();
    let command = format!("release new --name 1.0.0 -f dir --to-image {address}/release");

    folder
        .mco(&command)
        .assert_exit(1)
        .assert_prints(&[error])
        .assert_omits("hunter2");

    assert!(registry.accept().is_err(), "the registry was contacted");
}

#[test]
fn a_folder_without_manifests_is_refused() {
    let folder = Folder::new();
    folder.write("dir/README.md", "");

    assert_refused(&folder, "has no .yaml, .yml or .json file");
}

#[test]
fn a_manifest_in_a_subfolder_is_refused() {
    let folder = Folder::new();
    folder.write("dir/a.yaml", CONFIG_MAP);
    folder.write("dir/below/b.yaml", CONFIG_MAP);

    assert_refused(&folder, "below/b.yaml\" would be left out");
}

#[test]
fn an_extension_in_upper_case_is_refused() {
    let folder = Folder::new();
    folder.write("dir/a.YAML", CONFIG_MAP);

    assert_refused(&folder, "with its ending in lower case");
}

#[test]
fn invalid_yaml_is_refused() {
    let folder = Folder::new();
    folder.write("dir/a.yaml", "a:\n\tb: 1");

    assert_refused(&folder, "dir/a.yaml: line 2: a tab");
}

#[test]
fn a_document_that_is_no_object_is_refused() {
    let folder = Folder::new();
    folder.write("dir/kustomization.yaml", "resources: []");

    assert_refused(
        &folder,
        "kustomization.yaml: an object's apiVersion is null",
    );
}

#[test]
fn two_versions_of_one_object_are_refused() {
    let folder = Folder::new();
    folder.write("dir/a.yaml", CONFIG_MAP);
    folder.write("dir/b.yaml", format!("{CONFIG_MAP}data: {{a: b}}"));

    assert_refused(&folder, "ConfigMap b/a is in \"a.yaml\" and again");
}

#[test]
fn unreadable_logins_are_refused_without_being_quoted() {
    let folder = Folder::new();
    folder.write("dir/a.yaml", CONFIG_MAP);
    folder.write(".docker/config.json", r#"{"auths": "hunter2"}"#);

    assert_refused(&folder, "cannot use the logins");
}
