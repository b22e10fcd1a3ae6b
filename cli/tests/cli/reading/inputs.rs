//! Which files and objects count as input, and what the examples contain.

use mco_manifests::{Kind, Subfolders};
use mco_render::HostConfig;

use super::example_text::{RENDER_INFRA, examples_as_yaml};
use crate::support::{Folder, ROLE_LABEL, examples, file_config};

#[test]
fn the_examples_are_valid() {
    Folder::new()
        .mco("validate --strict -f examples")
        .assert_exit(0)
        .assert_prints(&["6 MachineConfigs, 1 pool and 1 other object"]);

    let manifests = mco_manifests::read_paths(&[examples()], Subfolders::Skip);
    assert_eq!(manifests.of(Kind::MachineConfiguration).count(), 1);
}

/// A data URL is hard to read, so each example repeats its file's contents in a comment.
#[test]
fn the_comments_of_the_examples_show_their_files() {
    let output = Folder::new().mco(&format!("{RENDER_INFRA} examples"));
    let rendered = output.assert_exit(0).json();
    let host = HostConfig::read("rendered", &rendered["spec"]).unwrap();

    let mut files = host.items();
    files.retain(|item| item.kind() == "path");
    assert_eq!(files.len(), 4);

    let yaml = examples_as_yaml();
    for file in files {
        let contents = host.describe(&file).unwrap().contents.unwrap();
        let mut comment = String::new();
        for line in String::from_utf8(contents).unwrap().lines() {
            comment.push_str(&format!("#   {line}\n"));
        }
        assert!(yaml.contains(&comment), "{file}");
    }
}

#[test]
fn a_folder_gives_its_manifests_and_those_below_only_with_recursion() {
    let folder = Folder::new();
    folder.save_list("in/a.json", &[file_config("a", "/a", 0o644, "")]);
    folder.save_list("in/below/b.yml", &[file_config("b", "/b", 0o644, "")]);
    folder.write("in/README.md", "{ not a manifest");

    folder
        .mco("render -f in")
        .assert_exit(0)
        .assert_prints(&["/a"])
        .assert_omits("/b");

    // A file that is named twice counts once.
    folder
        .mco("render -R -f in -f in/a.json")
        .assert_exit(0)
        .assert_prints(&["from 2 MachineConfigs"]);
}

#[test]
fn a_folder_without_manifests_and_a_missing_file_are_both_reported() {
    let folder = Folder::new();
    folder.write("empty/below/b.yaml", "");

    folder
        .mco("render -f empty -f absent.yaml")
        .assert_exit(1)
        .assert_prints(&["add -R", "absent.yaml", "No such file"]);
}

#[test]
fn a_rendered_config_among_the_files_is_no_input() {
    let folder = Folder::new();
    let rendered = folder.mco(&format!("{RENDER_INFRA} examples")).stdout;

    // With a role label, the pool's selector matches the rendered config.
    let labelled_metadata = format!(r#""metadata": {{"labels": {{"{ROLE_LABEL}": "worker"}},"#);
    let labelled = rendered.replace(r#""metadata": {"#, &labelled_metadata);
    folder.write("rendered.json", labelled);

    let output = folder.mco(&format!("{RENDER_INFRA} examples -f rendered.json"));
    assert_eq!(output.assert_exit(0).stdout, rendered);
}
