//! Runs one command of the CLI as a process, and checks its answer.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use mco_tests::{Process, Sandbox};

use crate::usage::peak_memory_mib;

/// /proc forgets a process's peak memory when it ends, so that is read this often until then.
const MEMORY_SAMPLE_INTERVAL: Duration = Duration::from_millis(1);

/// A command, and the answer that it must give.
pub(super) struct CliCommand {
    pub(super) arguments: Vec<String>,
    pub(super) exit_status: i32,
    /// What the output must contain.
    pub(super) phrases: Vec<String>,
}

impl CliCommand {
    /// The time from the start of the process to its end.
    pub(super) async fn measure_seconds(&self, sandbox: &Sandbox) -> anyhow::Result<f64> {
        let command = self.command(sandbox)?;
        let started = Instant::now();
        self.run(command).await?;
        Ok(started.elapsed().as_secs_f64())
    }

    pub(super) async fn measure_peak_mib(&self, sandbox: &Sandbox) -> anyhow::Result<f64> {
        let log = sandbox.file("cli.out", "")?;
        let mut process = Process::spawn(&mut self.command(sandbox)?, log)?;

        let mut peak = None;
        let status = loop {
            if let Some(status) = process.exit_status() {
                break status;
            }
            peak = peak_memory_mib(&process).ok().or(peak);
            tokio::time::sleep(MEMORY_SAMPLE_INTERVAL).await;
        };
        self.check(status.code(), &process.log())?;
        peak.context("the command ended before its memory was read")
    }

    /// Runs the command, and returns its standard output.
    pub(super) async fn output(&self, sandbox: &Sandbox) -> anyhow::Result<String> {
        self.run(self.command(sandbox)?).await
    }

    async fn run(&self, command: Command) -> anyhow::Result<String> {
        let output = tokio::process::Command::from(command).output().await?;
        let stdout = String::from_utf8(output.stdout)?;
        let printed = format!("{}{stdout}", String::from_utf8_lossy(&output.stderr));
        self.check(output.status.code(), &printed)?;
        Ok(stdout)
    }

    fn command(&self, sandbox: &Sandbox) -> anyhow::Result<Command> {
        let mut command = sandbox.command("kubectl-mco")?;
        command.env("KUBECONFIG", sandbox.plane.kubeconfig("admin"));
        command.args(&self.arguments);
        Ok(command)
    }

    fn check(&self, exit_status: Option<i32>, printed: &str) -> anyhow::Result<()> {
        let name = self.arguments.join(" ");
        ensure!(
            exit_status == Some(self.exit_status),
            "{name} ended with {exit_status:?}:\n{printed}"
        );
        for phrase in &self.phrases {
            ensure!(
                printed.contains(phrase),
                "{name} did not print {phrase:?}:\n{printed}"
            );
        }
        Ok(())
    }
}
