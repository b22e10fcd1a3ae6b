//! A folder to work in, and a short vocabulary for manifests.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_kubectl-mco");
pub(crate) const ROLE: &str = "machineconfiguration.openshift.io/role";

pub(crate) fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples")
}

pub(crate) struct Folder(pub(crate) tempfile::TempDir);

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Folder {
    /// It has a link named `examples`.
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(examples(), folder.path().join("examples")).unwrap();
        Self(folder)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub(crate) fn save(&self, name: &str, objects: &[Value]) {
        self.write(
            name,
            format!(
                "{:#}",
                json!({"apiVersion": "v1", "kind": "List", "items": objects})
            ),
        );
    }

    /// A command that can find no kubeconfig.
    pub(crate) fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", self.0.path())
            .current_dir(self.0.path());
        command
    }

    /// Runs the CLI with these words.
    pub(crate) fn mco(&self, words: &str) -> Run {
        self.pipe(b"", words)
    }

    pub(crate) fn pipe(&self, input: &[u8], words: &str) -> Run {
        run(self.command(BINARY).args(words.split(' ')), input)
    }
}

pub(crate) fn run(command: &mut Command, input: &[u8]) -> Run {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    Run {
        code: output.status.code(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

impl Run {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        self
    }

    /// On either stream.
    #[track_caller]
    pub(crate) fn says(self, phrases: &[&str]) -> Self {
        let all = format!("{}{}", self.err, self.out);
        for phrase in phrases {
            assert!(all.contains(phrase), "{phrase:?} is not in:\n{all}");
        }
        self
    }

    #[track_caller]
    pub(crate) fn never_says(self, phrase: &str) -> Self {
        assert!(
            !self.out.contains(phrase) && !self.err.contains(phrase),
            "{phrase:?} is in:\n{}{}",
            self.err,
            self.out
        );
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

pub(crate) fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "machineconfiguration.openshift.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub(crate) fn machine_config(name: &str, role: &str, spec: Value) -> Value {
    let mut config = object("MachineConfig", name, spec);
    config["metadata"]["labels"] = json!({ROLE: role});
    config
}

/// A worker's config with these Ignition sections.
pub(crate) fn ignition(name: &str, mut config: Value) -> Value {
    config["ignition"]["version"] = "3.2.0".into();
    machine_config(name, "worker", json!({"config": config}))
}

pub(crate) fn file(name: &str, path: &str, mode: u32, contents: impl AsRef<[u8]>) -> Value {
    let file = json!({"path": path, "mode": mode, "contents": {"source": mco_render::data_url(contents.as_ref())}});
    ignition(name, json!({"storage": {"files": [file]}}))
}
