//! `kubectl mco create`, which makes a MachineConfig from local files.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use mco_render::{HostConfig, Item};
use serde_json::{Value, json};

use crate::support::{Folder, file_config};

/// A file in the folder that `--tree` reads.
struct TreeFile {
    path: &'static str,
    contents: Vec<u8>,
    local_mode: u32,
    mode_on_node: &'static str,
}

/// Contents that compress well.
fn large_contents() -> String {
    "a line that repeats\n".repeat(5000)
}

fn tree_files() -> Vec<TreeFile> {
    vec![
        TreeFile {
            path: "etc/a b#.conf",
            contents: "100% é {{ x }}\r\n\ttab".into(),
            local_mode: 0o664,
            mode_on_node: "0644",
        },
        TreeFile {
            path: "etc/empty",
            contents: Vec::new(),
            local_mode: 0o644,
            mode_on_node: "0644",
        },
        TreeFile {
            path: "etc/key",
            contents: "secret".into(),
            local_mode: 0o600,
            mode_on_node: "0600",
        },
        TreeFile {
            path: "etc/large",
            contents: large_contents().into(),
            local_mode: 0o644,
            mode_on_node: "0644",
        },
        TreeFile {
            path: "bin/tool",
            contents: b"\x7fELF\0\xff".into(),
            local_mode: 0o775,
            mode_on_node: "0755",
        },
        // The flag `--mode` overrides this file's mode.
        TreeFile {
            path: "etc/shared",
            contents: "x".into(),
            local_mode: 0o644,
            mode_on_node: "0640",
        },
    ]
}

/// Runs `create` with a tree of files, units, kernel arguments and a key, and returns the manifest.
fn create_from_every_kind_of_input(folder: &Folder) -> String {
    for file in tree_files() {
        let path = folder.write(&format!("root/{}", file.path), file.contents);
        fs::set_permissions(path, Permissions::from_mode(file.local_mode)).unwrap();
    }
    symlink("../bin/tool", folder.path().join("root/etc/link")).unwrap();
    folder.write(
        "a.service",
        "\u{feff}[Service]\r\nExecStart=/bin/tool\r\n[Install]\r\nWantedBy=a.target\r\n",
    );
    folder.write("10-x.conf", "[Service]\nNice=1  \n\n");
    folder.write("keys.pub", "# ours\nssh-ed25519 AAAA ops\n\n");

    let command = "create 50-all --role master \
        --tree root --file /opt/copy=a.service --mode /etc/shared=640 --owner /etc/shared=root:4 \
        --unit a.service --dropin b.service=10-x.conf --mask c.socket \
        --kernel-arg no --kernel-arg 0644 --ssh-key keys.pub";
    let created = folder.mco(command).assert_exit(0);
    assert_eq!(created.stderr, "");
    created.stdout
}

fn assert_has_the_tree(rendered_spec: &Value) {
    let host = HostConfig::read("rendered", rendered_spec).unwrap();

    for file in tree_files() {
        let path = format!("/{}", file.path);
        let on_node = host.describe(&Item::Path(path.clone())).unwrap();
        assert_eq!(on_node.contents, Some(file.contents), "{path}");
        assert_eq!(on_node.attributes["mode"], file.mode_on_node, "{path}");
    }

    let shared = host.describe(&Item::Path("/etc/shared".into())).unwrap();
    assert_eq!(shared.attributes["owner"], "root:4");
    let link = host.describe(&Item::Path("/etc/link".into())).unwrap();
    assert_eq!(link.attributes["target"], "../bin/tool");
}

#[test]
fn what_goes_in_comes_out_of_the_render_byte_for_byte() {
    let folder = Folder::new();

    let manifest = create_from_every_kind_of_input(&folder);
    assert!(manifest.starts_with("apiVersion: "), "{manifest}");
    let is_compressed = manifest.len() < large_contents().len() / 10;
    assert!(is_compressed, "{manifest}");

    let rendered = folder
        .mco_with_stdin("render --pool master -f - -o json", manifest.as_bytes())
        .assert_exit(0)
        .json();
    let spec = &rendered["spec"];
    assert_has_the_tree(spec);

    // Of a unit's text, only the byte order mark and the carriage returns are dropped.
    let expected_units = json!([
        {
            "name": "a.service",
            "enabled": true,
            "contents": "[Service]\nExecStart=/bin/tool\n[Install]\nWantedBy=a.target\n",
        },
        {
            "name": "b.service",
            "dropins": [{"name": "10-x.conf", "contents": "[Service]\nNice=1  \n\n"}],
        },
        {"name": "c.socket", "mask": true},
    ]);
    assert_eq!(spec["config"]["systemd"]["units"], expected_units);

    // Unquoted in YAML, these two would be read back as a boolean and a number.
    assert_eq!(spec["kernelArguments"], json!(["no", "0644"]));

    let user = &spec["config"]["passwd"]["users"][0];
    assert_eq!(user["sshAuthorizedKeys"], json!(["ssh-ed25519 AAAA ops"]));
}

#[test]
fn a_bare_ignition_config_is_wrapped() {
    let folder = Folder::new();
    let config = file_config("a", "/a", 0o644, "a");
    folder.write("a.ign", config["spec"]["config"].to_string());

    let created = folder.mco("create a --ignition a.ign -o json");

    assert_eq!(created.assert_exit(0).json(), config);
}

#[test]
fn nothing_is_printed_that_would_not_render() {
    let folder = Folder::new();
    folder.write("local", "text");
    folder.write("id", "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n");
    let cases = [
        ("a", "nothing to put in it"),
        ("Bad_Name --kernel-arg a", "lower-case"),
        ("a --file local=/etc/a", "the node's path first"),
        ("a --file /a=absent", "No such file"),
        (
            "a --file /a=local --mode /b=0600",
            "no --file or --tree writes",
        ),
        ("a --file /a=local --mode /a=4755", "setuid"),
        ("a --file /a=local --file /a/b=local", "which is a file"),
        ("a --unit local", "write local.service"),
        ("a --enable a.service --disable a.service", "keep one"),
        ("a --ssh-key id", "private key"),
    ];

    for (arguments, error) in cases {
        let refused = folder
            .mco(&format!("create {arguments}"))
            .assert_exit(1)
            .assert_prints(&[error])
            .assert_omits("hunter2");
        assert_eq!(refused.stdout, "", "{arguments}");
    }
}
