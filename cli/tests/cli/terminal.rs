//! How the CLI treats its terminal, its pipes and the shell.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use mco_manifests::Manifests;
use serde_json::json;

use crate::support::{BINARY, Folder, file_config, ignition_config, machine_config, run};

/// The sequence that clears the screen, and then CSI, delete, right-to-left override, carriage
/// return and bell.
const CONTROL_TEXT: &str = "\u{1b}[2J\u{9b}\u{7f}\u{202e}\r\u{7}";
/// The characters of [`CONTROL_TEXT`] that must never be printed as they are.
const CONTROL_CHARACTERS: [char; 6] = ['\u{1b}', '\u{9b}', '\u{7f}', '\u{202e}', '\r', '\u{7}'];

/// A folder that has [`CONTROL_TEXT`] in file names, keys, values and a syntax error.
fn folder_with_control_characters() -> Folder {
    let folder = Folder::new();
    folder.save_list("old/a.json", &[file_config("a", "/a", 0o644, "")]);

    let unit = json!({
        "name": "a.service",
        "contents": format!("[Unit]\nA={CONTROL_TEXT}"),
        CONTROL_TEXT: 1,
    });
    let sections = json!({
        "systemd": {"units": [unit]},
        "storage": {"links": [{"path": "/l", "target": CONTROL_TEXT}]},
        "passwd": {"users": [{"name": "core", "sshAuthorizedKeys": [CONTROL_TEXT]}]},
    });
    let valid_configs = [
        file_config("a", "/a", 0o644, CONTROL_TEXT),
        ignition_config("b", sections),
    ];
    folder.save_list(&format!("new/{CONTROL_TEXT}.json"), &valid_configs);

    let invalid_configs = [
        file_config(CONTROL_TEXT, CONTROL_TEXT, 0o644, ""),
        machine_config("c", CONTROL_TEXT, json!({"kernelType": CONTROL_TEXT})),
    ];
    folder.save_list("bad.json", &invalid_configs);
    folder.write("syntax.yaml", format!("{CONTROL_TEXT}: [\n"));
    folder
}

#[test]
fn no_control_character_in_users_text_reaches_the_terminal() {
    let folder = folder_with_control_characters();
    let commands = [
        "validate new bad.json syntax.yaml",
        "render -f new",
        "diff -p worker old new",
        "explain / -f new",
        &format!("explain {CONTROL_TEXT} -f new"),
    ];

    for command in commands {
        for format_flag in ["", " -o json", " -o yaml"] {
            let arguments = format!("{command}{format_flag}");
            let printed = folder.mco(&arguments).both_streams();

            assert!(!printed.is_empty(), "{arguments:?}");
            assert!(
                !printed.contains(CONTROL_CHARACTERS),
                "{arguments:?}: {printed:?}"
            );
        }
    }
}

#[test]
fn escaped_control_characters_are_read_back_unchanged() {
    let folder = folder_with_control_characters();

    for format in ["json", "yaml"] {
        let printed = folder.mco(&format!("render -f new -o {format}")).stdout;

        let mut manifests = Manifests::default();
        manifests.add("rendered", printed.into_bytes());
        let rendered = &manifests.objects.values().next().unwrap().value;
        let link = &rendered["spec"]["config"]["storage"]["links"][0];
        assert_eq!(link["target"], CONTROL_TEXT, "{format}");
    }
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let folder = Folder::new();
    let more_than_a_pipe_holds = "a".repeat(1 << 20);
    let config = file_config("a", "/a", 0o644, more_than_a_pipe_holds);
    folder.save_list("a.json", &[config]);
    let mut child = folder
        .command(BINARY)
        .args(["render", "-f", "a.json", "-o", "json"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();

    let mut pipe = child.stdout.take().unwrap();
    pipe.read_exact(&mut [0]).unwrap();
    drop(pipe);

    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    assert_eq!(output.stderr, b"");
}

/// Runs `validate` on a pseudo-terminal with this `NO_COLOR`, and looks for an escape character.
fn prints_colour_on_a_terminal(folder: &Folder, no_color: &str) -> bool {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let status = folder
        .command(BINARY)
        .args(["validate", "examples"])
        .env("NO_COLOR", no_color)
        .stdout(terminal.slave)
        .status()
        .unwrap();
    assert!(status.success());

    let mut printed = [0; 200];
    let length = File::from(terminal.master).read(&mut printed).unwrap();
    printed[..length].contains(&b'\x1b')
}

#[test]
fn colour_is_only_for_a_terminal_that_has_not_declined_it() {
    let folder = Folder::new();

    assert!(prints_colour_on_a_terminal(&folder, ""));
    assert!(!prints_colour_on_a_terminal(&folder, "1"));
    folder.mco("validate examples").assert_omits("\u{1b}");
}

#[test]
fn completion_works_in_bash() {
    let folder = Folder::new();
    let definitions = folder.mco("completion bash").assert_exit(0).stdout;
    let press_tab = "COMP_WORDS=(kubectl-mco plan --de); COMP_CWORD=2; \
        _kubectl__mco kubectl-mco --de plan; echo ${COMPREPLY[@]}";
    let script = format!("{definitions}\n{press_tab}");

    let completed = run(folder.command("/bin/bash").args(["-c", &script]));

    assert_eq!(completed.stdout, "--delete\n");
}

/// kubectl completes a plugin's arguments by running `kubectl_complete-<plugin>`. The last line of
/// the answer is a directive: `:4` says not to offer file names, and `:0` lets the shell do so.
#[test]
fn completion_works_through_kubectl() {
    let folder = Folder::new();
    let completer = folder.path().join("kubectl_complete-mco");
    symlink(BINARY, &completer).unwrap();
    let cases = [
        ("ex", "explain\n:4\n"),
        ("reb", "reboot\n:4\n"),
        ("reboot worker --ca", "--cancel\n:4\n"),
        ("plan --de", "--delete\n:4\n"),
        ("plan -o ", "json\nyaml\nmarkdown\n:4\n"),
        ("plan -f ", ":0\n"),
    ];

    for (typed, expected) in cases {
        let completed = run(folder.command(&completer).args(typed.split(' ')));
        assert_eq!(completed.stdout, expected, "{typed:?}");
    }
}
