//! Runs a command, and makes assertions about what it printed.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

/// The result of a finished command. Each assertion returns it, so that assertions can be chained.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) exit_code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

pub(crate) fn run(command: &mut Command) -> Output {
    run_with_stdin(command, b"")
}

pub(super) fn run_with_stdin(command: &mut Command, stdin: &[u8]) -> Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(stdin).unwrap();

    let output = child.wait_with_output().unwrap();
    Output {
        exit_code: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

impl Output {
    /// Standard error, followed by standard output.
    pub(crate) fn both_streams(&self) -> String {
        format!("{}{}", self.stderr, self.stdout)
    }

    #[track_caller]
    pub(crate) fn assert_exit(self, code: i32) -> Self {
        assert_eq!(self.exit_code, Some(code), "{}", self.both_streams());
        self
    }

    /// Asserts that each phrase is on one of the two streams.
    #[track_caller]
    pub(crate) fn assert_prints(self, phrases: &[&str]) -> Self {
        let printed = self.both_streams();
        for phrase in phrases {
            assert!(printed.contains(phrase), "{phrase:?} is not in:\n{printed}");
        }
        self
    }

    /// Asserts that the phrase is on neither stream.
    #[track_caller]
    pub(crate) fn assert_omits(self, phrase: &str) -> Self {
        let printed = self.both_streams();
        assert!(!printed.contains(phrase), "{phrase:?} is in:\n{printed}");
        self
    }

    /// Parses standard output.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("{error}: {self:?}"),
        }
    }
}
