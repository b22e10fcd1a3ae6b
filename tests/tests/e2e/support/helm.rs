//! Running helm, with a home folder of its own.
//!
//! Arguments are given as one string, which is split at each space.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::ensure;
use mco_tests::{Sandbox, helm_program, repository_folder};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

/// helm, in a temporary folder that holds our packaged chart as `mco-rs.tgz`.
pub(crate) struct Helm {
    program: PathBuf,
    home: TempDir,
    kubeconfig: Option<PathBuf>,
}

impl Helm {
    /// A helm that knows no cluster.
    pub(crate) async fn offline() -> Self {
        let program = tokio::task::spawn_blocking(helm_program).await.unwrap();
        let helm = Self {
            program: program.unwrap(),
            home: tempfile::tempdir().unwrap(),
            kubeconfig: None,
        };

        helm.run_script("packaging/chart", &[".", "localhost/mco-rs"])
            .await;
        let packaged = concat!("mco-rs-", env!("CARGO_PKG_VERSION"), ".tgz");
        let folder = helm.folder();
        std::fs::rename(folder.join(packaged), folder.join("mco-rs.tgz")).unwrap();
        helm
    }

    /// A helm that acts as the administrator of this cluster.
    pub(crate) async fn of(sandbox: &Sandbox) -> Self {
        Self {
            kubeconfig: Some(sandbox.plane.kubeconfig("admin")),
            ..Self::offline().await
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        self.home.path()
    }

    /// Writes the file `values.yaml`, for the flag `-f`.
    pub(crate) fn write_values(&self, values: &Value) {
        let yaml = serde_saphyr::to_string(values).unwrap();
        std::fs::write(self.folder().join("values.yaml"), yaml).unwrap();
    }

    /// Runs a command that must succeed, and returns its standard output.
    pub(crate) async fn run(&self, arguments: &str) -> String {
        self.try_run(arguments).await.unwrap()
    }

    /// Runs a command that must fail, and returns its standard error.
    pub(crate) async fn fails(&self, arguments: &str) -> String {
        self.try_run(arguments).await.unwrap_err().to_string()
    }

    pub(crate) async fn try_run(&self, arguments: &str) -> anyhow::Result<String> {
        let mut command = self.command(&self.program);
        command.args(arguments.split(' '));
        run(command).await
    }

    /// Runs a script of the repository that needs helm, which must succeed.
    pub(crate) async fn run_script(&self, script: &str, arguments: &[&str]) {
        let mut command = self.command(&repository_folder().join(script));
        command.args(arguments);
        run(command).await.unwrap();
    }

    /// The flags with which an installation takes over the objects that kubectl has applied.
    pub(crate) async fn takeover_flags(&self) -> &'static str {
        if self.run("version --short").await.starts_with("v3.") {
            "--take-ownership"
        } else {
            "--take-ownership --server-side=false"
        }
    }

    fn command(&self, program: &Path) -> Command {
        let helm_folder = self.program.parent().unwrap().display();
        let mut command = Command::new(program);
        command.env_clear();
        command.env("HOME", self.folder());
        command.env("PATH", format!("{helm_folder}:/usr/bin:/bin"));
        if let Some(kubeconfig) = &self.kubeconfig {
            command.env("KUBECONFIG", kubeconfig);
        }
        command.current_dir(self.folder());
        command.stdin(Stdio::null()).kill_on_drop(true);
        command
    }
}

async fn run(mut command: Command) -> anyhow::Result<String> {
    let output = command.output().await?;
    let stdout = String::from_utf8(output.stdout)?;
    let stderr = String::from_utf8(output.stderr)?;
    ensure!(output.status.success(), "{stderr}{stdout}");
    Ok(stdout)
}
