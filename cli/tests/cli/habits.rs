//! Behaving as a good command-line program does.

use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::support::*;

#[test]
fn no_control_character_in_users_text_reaches_the_terminal() {
    const NASTY: &str = "\u{1b}[2J\u{9b}\u{7f}\u{202e}\r\u{7}";
    let folder = Folder::new();
    let unit = json!({"name": "a.service", "contents": format!("[Unit]\nA={NASTY}"), NASTY: 1});
    let config = json!({
        "systemd": {"units": [unit]},
        "storage": {"links": [{"path": "/l", "target": NASTY}]},
        "passwd": {"users": [{"name": "core", "sshAuthorizedKeys": [NASTY]}]},
    });
    folder.save("old/a.json", &[file("a", "/a", 0o644, "")]);
    folder.save(
        &format!("new/{NASTY}.json"),
        &[file("a", "/a", 0o644, NASTY), ignition("b", config)],
    );
    folder.save(
        "bad.json",
        &[
            file(NASTY, NASTY, 0o644, ""),
            machine_config("c", NASTY, json!({"kernelType": NASTY})),
        ],
    );
    folder.write("syntax.yaml", format!("{NASTY}: [\n"));
    let commands = [
        "validate new bad.json syntax.yaml",
        "render -f new",
        "diff -p worker old new",
        "explain / -f new",
        &format!("explain {NASTY} -f new"),
    ];
    for (command, format) in commands
        .iter()
        .flat_map(|command| ["", " -o json", " -o yaml"].map(|format| (command, format)))
    {
        let run = folder.mco(&format!("{command}{format}"));
        let all = run.out + &run.err;
        assert!(
            !all.is_empty() && !all.contains(|c| NASTY.contains(c) && !"[2J".contains(c)),
            "{command}{format}: {all:?}"
        );
    }
    for format in ["json", "yaml"] {
        let rendered = folder.mco(&format!("render -f new -o {format}")).out;
        let mut manifests = mco_manifests::Manifests::default();
        manifests.add("rendered", rendered.into_bytes());
        assert_eq!(
            manifests.objects.values().next().unwrap().value["spec"]["config"]["storage"]["links"]
                [0]["target"],
            NASTY
        );
    }
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let folder = Folder::new();
    folder.save("a.json", &[file("a", "/a", 0o644, "a".repeat(1 << 20))]);
    let mut command = folder.command(BINARY);
    let mut child = command
        .args(["render", "-f", "a.json", "-o", "json"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]));
}

#[test]
fn colour_is_only_for_a_terminal_that_has_not_declined_it() {
    let folder = Folder::new();
    let on_terminal = |no_color: &str| {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let status = folder
            .command(BINARY)
            .args(["validate", "examples"])
            .env("NO_COLOR", no_color)
            .stdout(terminal.slave)
            .status();
        assert!(status.unwrap().success());
        let mut text = [0; 200];
        let length = std::fs::File::from(terminal.master)
            .read(&mut text)
            .unwrap();
        text[..length].contains(&0x1b)
    };
    assert_eq!((on_terminal(""), on_terminal("1")), (true, false));
    folder.mco("validate examples").never_says("\u{1b}");
}

#[test]
fn completion_works_for_the_shell_and_through_kubectl() {
    let folder = Folder::new();
    let script = folder.mco("completion bash").exits(0).out;
    let complete = "COMP_WORDS=(kubectl-mco plan --de); COMP_CWORD=2; _kubectl__mco kubectl-mco --de plan; echo ${COMPREPLY[@]}";
    assert_eq!(
        run(
            folder
                .command("/bin/bash")
                .args(["-c", &format!("{script}\n{complete}")]),
            b""
        )
        .out,
        "--delete\n"
    );

    let link = folder.0.path().join("kubectl_complete-mco");
    std::os::unix::fs::symlink(BINARY, &link).unwrap();
    for (words, expected) in [
        ("ex", "explain\n:4\n"),
        ("plan --de", "--delete\n:4\n"),
        ("plan -o ", "json\nyaml\n:4\n"),
        ("plan -f ", ":0\n"),
    ] {
        assert_eq!(
            run(folder.command(&link).args(words.split(' ')), b"").out,
            expected
        );
    }
}
