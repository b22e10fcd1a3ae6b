//! Says why a unit has failed, in words that may be published.

use anyhow::ensure;

use super::excerpt::{MAX_LINES, quote_end};
use crate::host::handle::Host;
use crate::host::state::Journal;
use crate::programs;
use crate::rootfs::{FinalLink, path};
use crate::systemd::Systemd;

/// How the unit ended, and the end of its log. The text follows a sentence that says that it failed.
pub(in crate::host) fn explain_failure(
    host: &Host,
    systemd: &Systemd,
    journal: &Journal,
    unit: &str,
) -> String {
    let mut text = String::new();
    if let Some(end) = systemd.describe_end(unit) {
        text += &format!(", with {end}");
    }
    match log_excerpt(host, systemd, journal, unit) {
        Ok(excerpt) if excerpt.is_empty() => {}
        Ok(excerpt) => text += &format!(". Its journal ends with: {excerpt}"),
        Err(error) => tracing::warn!("cannot quote the journal of {unit}: {error:#}"),
    }
    text
}

fn log_excerpt(
    host: &Host,
    systemd: &Systemd,
    journal: &Journal,
    unit: &str,
) -> anyhow::Result<String> {
    let log = read_log(host, unit)?;
    quote_end(
        host,
        journal,
        &log,
        &environment_files(host, systemd, unit)?,
    )
}

/// The last lines that the unit's own processes have logged in this boot. If there are none, the
/// last that systemd has logged about it.
fn read_log(host: &Host, unit: &str) -> anyhow::Result<String> {
    let count = format!("--lines={MAX_LINES}");
    let mut log = String::new();
    for selection in [format!("_SYSTEMD_UNIT={unit}"), format!("--unit={unit}")] {
        let command = [
            "journalctl",
            "--boot",
            "--quiet",
            "--output=cat",
            &count,
            &selection,
        ];
        log = programs::run(&host.root, &command)?;
        if !log.trim().is_empty() {
            break;
        }
    }
    Ok(log)
}

/// For a name with wildcards, this takes all the files in its directory.
fn environment_files(host: &Host, systemd: &Systemd, unit: &str) -> anyhow::Result<Vec<String>> {
    let has_wildcard = |text: &str| text.contains(['*', '?', '[']);
    let mut files = Vec::new();
    for file in systemd.environment_files(unit)? {
        let directory = path::parent(&file);
        ensure!(!has_wildcard(directory), "{file:?} may match private files");
        if has_wildcard(&file) {
            let directory = host.root.canonical(directory, FinalLink::Follow)?;
            files.extend(host.root.children(&directory)?);
        } else {
            files.push(file);
        }
    }
    Ok(files)
}
