//! Prints each figure with its target, and counts the targets that were missed.

use std::io::{Write, stdout};

use anyhow::ensure;

#[derive(Default)]
pub(crate) struct Report {
    missed_targets: usize,
}

impl Report {
    pub(crate) fn heading(&self, text: &str) -> anyhow::Result<()> {
        writeln!(stdout(), "\n{text}")?;
        Ok(())
    }

    /// Prints a figure that has no target.
    pub(crate) fn note(&self, what: &str, value: f64, unit: &str) -> anyhow::Result<()> {
        print_figure(what, value, unit, "")
    }

    /// Prints a figure whose target is to stay at or below `limit`.
    pub(crate) fn at_most(
        &mut self,
        what: &str,
        value: f64,
        limit: f64,
        unit: &str,
    ) -> anyhow::Result<()> {
        let mut target = format!("at most {limit}");
        if value > limit {
            self.missed_targets += 1;
            target += ": MISSED";
        }
        print_figure(what, value, unit, &target)
    }

    /// Fails if any target was missed.
    pub(crate) fn finish(self) -> anyhow::Result<()> {
        ensure!(
            self.missed_targets == 0,
            "{} of the targets were missed",
            self.missed_targets
        );
        Ok(())
    }
}

fn print_figure(what: &str, value: f64, unit: &str, target: &str) -> anyhow::Result<()> {
    let line = format!("  {what:44} {value:9.3} {unit:6} {target}");
    writeln!(stdout(), "{}", line.trim_end())?;
    Ok(())
}
