//! `create`.

use std::os::unix::fs::PermissionsExt;

use mco_render::{HostConfig, Item};
use serde_json::json;

use crate::support::*;

#[test]
fn what_goes_in_comes_out_of_the_render_byte_for_byte() {
    let folder = Folder::new();
    let large = "a line that repeats\n".repeat(5000);
    let files: [(&str, &[u8], u32, &str); 6] = [
        (
            "etc/a b#.conf",
            "100% é {{ x }}\r\n\ttab".as_bytes(),
            0o664,
            "0644",
        ),
        ("etc/empty", b"", 0o644, "0644"),
        ("etc/key", b"secret", 0o600, "0600"),
        ("etc/large", large.as_bytes(), 0o644, "0644"),
        ("bin/tool", b"\x7fELF\0\xff", 0o775, "0755"),
        ("etc/shared", b"x", 0o644, "0640"),
    ];
    for (name, bytes, mode, _) in files {
        std::fs::set_permissions(
            folder.write(&format!("root/{name}"), bytes),
            PermissionsExt::from_mode(mode),
        )
        .unwrap();
    }
    std::os::unix::fs::symlink("../bin/tool", folder.0.path().join("root/etc/link")).unwrap();
    folder.write(
        "a.service",
        "\u{feff}[Service]\r\nExecStart=/bin/tool\r\n[Install]\r\nWantedBy=a.target\r\n",
    );
    folder.write("10-x.conf", "[Service]\nNice=1  \n\n");
    folder.write("keys.pub", "# ours\nssh-ed25519 AAAA ops\n\n");
    let flags = "--tree root --file /opt/copy=a.service --mode /etc/shared=640 --owner /etc/shared=root:4 --unit a.service \
                 --dropin b.service=10-x.conf --mask c.socket --kernel-arg no --kernel-arg 0644 --ssh-key keys.pub";
    let created = folder
        .mco(&format!("create 50-all --role master {flags}"))
        .exits(0);
    assert_eq!(created.err, "");
    assert!(
        created.out.starts_with("apiVersion: ") && created.out.len() < large.len() / 10,
        "{}",
        created.out
    );

    let rendered = folder
        .pipe(created.out.as_bytes(), "render --pool master -f - -o json")
        .exits(0)
        .json();
    let host = HostConfig::read("rendered", &rendered["spec"]).unwrap();
    let describe = |path: &str| host.describe(&Item::Path(format!("/{path}"))).unwrap();
    for (name, bytes, _, mode) in files {
        assert_eq!(
            (
                describe(name).contents.as_deref(),
                &*describe(name).attributes["mode"]
            ),
            (Some(bytes), mode),
            "{name}"
        );
    }
    assert_eq!(
        (
            &*describe("etc/shared").attributes["owner"],
            &*describe("etc/link").attributes["target"]
        ),
        ("root:4", "../bin/tool")
    );
    assert_eq!(
        rendered["spec"]["config"]["systemd"]["units"],
        json!([
            {"name": "a.service", "enabled": true, "contents": "[Service]\nExecStart=/bin/tool\n[Install]\nWantedBy=a.target\n"},
            {"name": "b.service", "dropins": [{"name": "10-x.conf", "contents": "[Service]\nNice=1  \n\n"}]},
            {"name": "c.socket", "mask": true},
        ])
    );
    assert_eq!(rendered["spec"]["kernelArguments"], json!(["no", "0644"]));
    assert_eq!(
        rendered["spec"]["config"]["passwd"]["users"][0]["sshAuthorizedKeys"],
        json!(["ssh-ed25519 AAAA ops"])
    );
}

#[test]
fn a_bare_ignition_config_is_wrapped() {
    let folder = Folder::new();
    let config = file("a", "/a", 0o644, "a");
    folder.write("a.ign", config["spec"]["config"].to_string());
    assert_eq!(
        folder
            .mco("create a --ignition a.ign -o json")
            .exits(0)
            .json(),
        config
    );
}

#[test]
fn nothing_is_printed_that_would_not_render() {
    let folder = Folder::new();
    folder.write("local", "text");
    folder.write("id", "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n");
    for (flags, words) in [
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
    ] {
        assert_eq!(
            folder
                .mco(&format!("create {flags}"))
                .exits(1)
                .says(&[words])
                .never_says("hunter2")
                .out,
            ""
        );
    }
}
