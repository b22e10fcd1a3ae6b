//! `diff`.

use serde_json::json;

use crate::support::*;

#[test]
fn contents_are_decoded_and_only_meaning_counts() {
    let folder = Folder::new();
    folder.save("old.json", &[file("a", "/etc/a", 0o644, "one\ntwo\nthree")]);
    folder.save("new.json", &[file("a", "/etc/a", 0o755, "one\n2\nthree\n")]);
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
    assert_eq!(folder.mco("diff old.json new.json").exits(1).out, expected);

    let base64 =
        json!({"path": "/etc/a", "contents": {"source": "data:;base64,b25lCnR3bwp0aHJlZQ=="}});
    folder.save(
        "same.json",
        &[ignition("b", json!({"storage": {"files": [base64]}}))],
    );
    assert_eq!(folder.mco("diff old.json same.json").exits(0).out, "");
    folder.mco("diff old.json absent.json").exits(2);
}

#[test]
fn binary_contents_are_summarised_and_private_ones_hidden() {
    let folder = Folder::new();
    let side = |binary: &[u8], secret: &str, mode| {
        let user = json!({"passwd": {"users": [{"name": "core", "passwordHash": secret}]}});
        [
            file("a", "/bin/a", 0o755, binary),
            file("b", "/etc/key", mode, secret),
            ignition("c", user),
        ]
    };
    folder.save("old/all.json", &side(b"\x7fELF\0", "hunter1", 0o640));
    folder.save("new/all.json", &side(b"\x7fELF\xff\xfe", "hunter2", 0o644));
    folder
        .mco("diff old new")
        .exits(2)
        .says(&["3 MachineConfigs", "--pool"]);
    let words = [
        "binary contents, 5 -> 6 bytes",
        "changed user core",
        "--show-secrets",
    ];
    folder
        .mco("diff --pool worker old new")
        .exits(1)
        .says(&words)
        .never_says("hunter");
    folder
        .mco("diff --pool worker old new --show-secrets")
        .says(&["-hunter1", "+passwordHash: hunter2"]);
    folder.mco("render -f old").exits(0).never_says("hunter");

    let result = folder
        .mco("diff --pool worker old new -o json")
        .exits(1)
        .never_says("hunter")
        .json();
    let changes = &result["comparisons"][0]["changes"];
    assert_eq!(
        [0, 1, 2].map(|index| changes[index]["contents"].clone()),
        ["binary", "hidden", "hidden"]
    );
    assert_eq!(
        (&changes[1]["before"]["mode"], &changes[1]["after"]["mode"]),
        (&json!("0640"), &json!("0644"))
    );
}
