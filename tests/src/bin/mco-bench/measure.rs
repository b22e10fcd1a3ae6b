//! Figures from outside a process, and their targets.

use std::io::Write;

use anyhow::{Context, ensure};
use mco_tests::Process;

/// A number from one of a process's files in /proc.
pub(crate) fn figure(process: &Process, file: &str, key: &str) -> anyhow::Result<f64> {
    let text = std::fs::read_to_string(format!("/proc/{}/{file}", process.id()))?;
    let value = text.lines().find_map(|line| {
        line.strip_prefix(key)?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    });
    value.with_context(|| format!("/proc has no {key}"))
}

pub(crate) fn peak_mib(process: &Process) -> anyhow::Result<f64> {
    Ok(figure(process, "status", "VmHWM:")? / 1024.0)
}

/// User and system time.
pub(crate) fn cpu_seconds(process: &Process) -> anyhow::Result<f64> {
    // /proc counts in hundredths of a second on every architecture.
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.id()))?;
    let fields = stat
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace();
    Ok(fields
        .skip(11)
        .take(2)
        .map(str::parse::<f64>)
        .sum::<Result<f64, _>>()?
        / 100.0)
}

#[derive(Default)]
pub(crate) struct Report {
    missed: usize,
}

impl Report {
    pub(crate) fn heading(&self, text: &str) -> anyhow::Result<()> {
        Ok(writeln!(std::io::stdout(), "\n{text}")?)
    }

    pub(crate) fn at_most(
        &mut self,
        what: &str,
        value: f64,
        limit: impl Into<Option<f64>>,
        unit: &str,
    ) -> anyhow::Result<()> {
        let limit = limit.into();
        let is_missed = limit.is_some_and(|limit| value > limit);
        self.missed += usize::from(is_missed);
        let target = limit
            .map(|limit| format!("at most {limit}{}", if is_missed { ": MISSED" } else { "" }));
        let line = format!(
            "  {what:44} {value:9.3} {unit:6} {}",
            target.unwrap_or_default()
        );
        Ok(writeln!(std::io::stdout(), "{}", line.trim_end())?)
    }

    pub(crate) fn note(&mut self, what: &str, value: f64, unit: &str) -> anyhow::Result<()> {
        self.at_most(what, value, None, unit)
    }

    pub(crate) fn finish(self) -> anyhow::Result<()> {
        ensure!(
            self.missed == 0,
            "{} of the targets were missed",
            self.missed
        );
        Ok(())
    }
}
