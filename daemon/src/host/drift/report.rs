//! Describes drift in detail, for people who cannot log in to the host.

use std::io::Read;
use std::time::Duration;

use mco_crds::{Difference, DriftReport};
use similar::TextDiff;

use super::find_drifted_paths;
use super::items;
use crate::host::handle::Host;
use crate::host::state::InstalledConfig;
use crate::managed_paths::ManagedPath;
use crate::redact::Redactor;

// The report is an annotation, and all of an object's annotations may have 256 KiB together. JSON
// can make a text six times as long.
const MAX_DIFFERENCES: usize = 30;
const MAX_DIFF_BYTES: usize = 8 * 1024;
const MAX_REPORT_DIFF_BYTES: usize = 24 * 1024;

const MAX_FILE_BYTES: usize = 256 * 1024;
/// After this time a diff is still correct, but it may be longer than necessary.
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// Why a file's diff is not shown. The text follows "there is no diff, because".
#[derive(strum::Display)]
enum Withheld {
    #[strum(to_string = "not everyone may read the file")]
    Private,
    #[strum(to_string = "the file holds a secret")]
    Secret,
    #[strum(to_string = "the file is not text")]
    NotText,
    #[strum(to_string = "it is too long")]
    TooLong,
}

impl Host {
    pub(crate) fn report_drift(&self) -> anyhow::Result<DriftReport> {
        let state = self.lock_state()?;
        let config = &state.current;
        let mut report = DriftReport::default();

        if let Some(description) = self.describe_os_drift(config)? {
            let mut difference = Difference::default();
            difference.description = description;
            report.differences.push(difference);
        }

        let mut room = MAX_REPORT_DIFF_BYTES;
        for (path, description) in find_drifted_paths(&self.root, &config.paths) {
            if report.differences.len() == MAX_DIFFERENCES {
                report.omitted += 1;
                continue;
            }
            let mut difference = Difference::default();
            difference.path = Some(path.to_owned());
            difference.description = description;
            match self.diff(path, &config.paths[path], room) {
                Some(Ok(diff)) => {
                    let diff = self.hide_secrets(&diff, config)?;
                    room = room.saturating_sub(diff.len());
                    difference.diff = Some(diff);
                }
                Some(Err(withheld)) => difference.diff_withheld = Some(withheld.to_string()),
                None => {}
            }
            report.differences.push(difference);
        }

        let drifted_items = items::find_drifted(&self.root, config.desired_items()).into_values();
        for description in drifted_items.chain(self.find_drifted_packages(&state).into_values()) {
            if report.differences.len() == MAX_DIFFERENCES {
                report.omitted += 1;
                continue;
            }
            let mut difference = Difference::default();
            difference.description = description;
            report.differences.push(difference);
        }
        Ok(report)
    }

    /// Somebody may have copied a secret into a file that everyone may read.
    fn hide_secrets(&self, diff: &str, config: &InstalledConfig) -> anyhow::Result<String> {
        // Each line begins with a sign, which is no part of its first word.
        let lines = Vec::from_iter(
            diff.lines()
                .map(|line| line.split_at(line.ceil_char_boundary(1))),
        );
        let texts = Vec::from_iter(lines.iter().map(|(_, text)| (*text).to_owned()));
        let mut redactor = Redactor::new(&texts);
        for hash in config.secret_hashes() {
            redactor.add_secret(&self.content_store().read(&hash)?);
        }
        if !texts.iter().any(|text| redactor.has_private_word(text)) {
            return Ok(diff.to_owned());
        }

        let mut hidden = String::new();
        for (sign, text) in lines {
            if redactor.has_private_word(text) {
                hidden += &format!("{sign}{}\n", redactor.redact(text));
            } else {
                hidden += &format!("{sign}{text}\n");
            }
        }
        Ok(hidden)
    }

    /// Returns `None` unless both sides are files that can be read, and their contents differ.
    fn diff(
        &self,
        path: &str,
        managed: &ManagedPath,
        room: usize,
    ) -> Option<Result<String, Withheld>> {
        let desired = managed.desired.as_ref()?;
        let found = self.root.inspect(path).ok()??;
        if desired.sha256()? == found.sha256()? {
            return None;
        }
        if managed.is_secret {
            return Some(Err(Withheld::Secret));
        }
        let is_public = desired.is_world_readable() && found.is_world_readable();
        if !is_public || !self.root.can_everyone_reach(path) {
            return Some(Err(Withheld::Private));
        }

        let expected = self.content_store().read(desired.sha256()?).ok()?;
        let actual = self.read_public_start(path)?;
        Some(unified_diff(&expected, &actual, room.min(MAX_DIFF_BYTES)))
    }

    /// Reads a little more of a file than can be shown. The path may have been replaced with a link
    /// to a private file since it was looked at, so this checks the very file that it has opened.
    fn read_public_start(&self, path: &str) -> Option<Vec<u8>> {
        let file = self.root.open_world_readable(path).ok()??;
        let mut bytes = Vec::new();
        let limit = MAX_FILE_BYTES as u64 + 1;
        file.take(limit).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }
}

fn unified_diff(expected: &[u8], actual: &[u8], max_bytes: usize) -> Result<String, Withheld> {
    if expected.len().max(actual.len()) > MAX_FILE_BYTES {
        return Err(Withheld::TooLong);
    }
    let diff = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(as_text(expected)?, as_text(actual)?);

    let text = diff.unified_diff().to_string();
    if text.len() > max_bytes {
        return Err(Withheld::TooLong);
    }
    Ok(text)
}

fn as_text(bytes: &[u8]) -> Result<&str, Withheld> {
    str::from_utf8(bytes).map_err(|_| Withheld::NotText)
}
