//! `kubectl mco diff` between files. Diffs against a dump of a cluster are tested in `plan`.

use serde_json::{Value, json};

use crate::support::{Folder, file_config, ignition_config};

/// A folder in which `old.json` writes three lines to `/etc/a`, with no newline after the last.
fn folder_with_old_config() -> Folder {
    let folder = Folder::new();
    let old = file_config("a", "/etc/a", 0o644, "one\ntwo\nthree");
    folder.save_list("old.json", &[old]);
    folder
}

#[test]
fn contents_are_decoded_and_shown_as_a_unified_diff() {
    let folder = folder_with_old_config();
    let new = file_config("a", "/etc/a", 0o755, "one\n2\nthree\n");
    folder.save_list("new.json", &[new]);

    let diff = folder.mco("diff old.json new.json").assert_exit(1);

    let expected = "\
diff old.json new.json
# changed /etc/a: mode 0644 -> 0755, contents
--- a/etc/a
+++ b/etc/a
@@ -1,3 +1,3 @@
 one
-two
-three
\\ No newline at end of file
+2
+three
";
    assert_eq!(diff.stdout, expected);
}

#[test]
fn another_spelling_of_the_same_file_is_no_difference() {
    let folder = folder_with_old_config();
    let in_base64 = json!({
        "path": "/etc/a",
        "contents": {"source": "data:;base64,b25lCnR3bwp0aHJlZQ=="},
    });
    let same = ignition_config("b", json!({"storage": {"files": [in_base64]}}));
    folder.save_list("same.json", &[same]);

    let diff = folder.mco("diff old.json same.json").assert_exit(0);

    assert_eq!(diff.stdout, "");
}

#[test]
fn a_missing_file_is_an_error() {
    let folder = folder_with_old_config();

    folder.mco("diff old.json absent.json").assert_exit(2);
}

/// Three configs: a binary file, a file that holds `secret`, and `secret` as a password hash.
fn binary_and_secrets(binary: &[u8], secret: &str, secret_mode: u32) -> [Value; 3] {
    let user = json!({"name": "core", "passwordHash": secret});
    [
        file_config("a", "/bin/a", 0o755, binary),
        file_config("b", "/etc/key", secret_mode, secret),
        ignition_config("c", json!({"passwd": {"users": [user]}})),
    ]
}

/// A folder in which `old` and `new` differ in all three configs.
///
/// The secret file is private only in `old`, which must be enough to hide both of its versions.
fn folder_with_changed_secrets() -> Folder {
    let folder = Folder::new();
    let old = binary_and_secrets(b"\x7fELF\0", "hunter1", 0o640);
    let new = binary_and_secrets(b"\x7fELF\xff\xfe", "hunter2", 0o644);
    folder.save_list("old/all.json", &old);
    folder.save_list("new/all.json", &new);
    folder
}

#[test]
fn several_configs_on_one_side_need_a_pool() {
    let folder = folder_with_changed_secrets();

    folder
        .mco("diff old new")
        .assert_exit(2)
        .assert_prints(&["3 MachineConfigs", "--pool"]);
}

#[test]
fn binary_contents_are_summarised_and_private_ones_hidden() {
    let folder = folder_with_changed_secrets();

    folder
        .mco("diff --pool worker old new")
        .assert_exit(1)
        .assert_prints(&["binary contents, 5 -> 6 bytes"])
        .assert_prints(&["changed user core", "--show-secrets"])
        .assert_omits("hunter");
    folder
        .mco("render -f old")
        .assert_exit(0)
        .assert_omits("hunter");
}

#[test]
fn secrets_are_shown_on_request() {
    let folder = folder_with_changed_secrets();

    folder
        .mco("diff --pool worker old new --show-secrets")
        .assert_prints(&["-hunter1", "+passwordHash: hunter2"]);
}

#[test]
fn json_output_says_why_contents_are_left_out() {
    let folder = folder_with_changed_secrets();

    let diff = folder
        .mco("diff --pool worker old new -o json")
        .assert_exit(1)
        .assert_omits("hunter")
        .json();

    let changes = &diff["comparisons"][0]["changes"];
    assert_eq!(changes[0]["contents"], "binary");
    assert_eq!(changes[1]["contents"], "hidden");
    assert_eq!(changes[2]["contents"], "hidden");
    assert_eq!(changes[1]["before"]["mode"], "0640");
    assert_eq!(changes[1]["after"]["mode"], "0644");
}
