//! Runs the checks of NodeConfigs, which are commands on the host.

use std::time::{Duration, Instant};

use anyhow::bail;
use mco_render::node_config::Check;

use super::excerpt::quote_end;
use crate::host::handle::Host;
use crate::host::state::Journal;
use crate::programs::{self, Ending};

const PAUSE_BETWEEN_RUNS: Duration = Duration::from_secs(1);

/// Fails unless every check of the journal's new config passes within its timeout.
pub(in crate::host) fn run_commands(host: &Host, journal: &Journal) -> anyhow::Result<()> {
    let config = host.read_stored_spec(&journal.new_config)?;
    for (name, check) in &config.node_items().checks {
        if let Some(failure) = run_until_it_passes(host, check)? {
            let outcome = describe_failed_command(host, journal, &failure, check.timeout());
            bail!("check {name} {outcome}");
        }
    }
    Ok(())
}

/// Says how a check or a hook has failed, in words that follow its name.
pub(in crate::host) fn describe_failed_command(
    host: &Host,
    journal: &Journal,
    ending: &Ending,
    timeout: Duration,
) -> String {
    let outcome = programs::describe_ending(ending, timeout);
    match quote_end(host, journal, &ending.output, &[]) {
        Ok(excerpt) if excerpt.is_empty() => format!("{outcome}, and printed nothing"),
        Ok(excerpt) => format!("{outcome}. Its output ends with: {excerpt}"),
        Err(error) => format!("{outcome}. Its output is withheld: {error:#}"),
    }
}

/// Returns `None` for a pass. A service that has just been restarted may need a moment before it
/// answers, so a check that fails is repeated for as long as it has time.
fn run_until_it_passes(host: &Host, check: &Check) -> anyhow::Result<Option<Ending>> {
    let deadline = Instant::now() + check.timeout();
    let mut last_complete_run = None;
    loop {
        let time_left = deadline.saturating_duration_since(Instant::now());
        let ending = programs::run_within(&host.root, &check.command, time_left)?;
        match ending.status {
            Some(status) if status.success() => return Ok(None),
            // The last run had only the rest of the time, so the one before it says more.
            None => return Ok(last_complete_run.or(Some(ending))),
            Some(_) if Instant::now() + PAUSE_BETWEEN_RUNS >= deadline => return Ok(Some(ending)),
            Some(_) => last_complete_run = Some(ending),
        }
        std::thread::sleep(PAUSE_BETWEEN_RUNS);
    }
}
