//! Quotes the end of a log or of a command's output, without anything private.

use std::collections::BTreeSet;

use crate::host::handle::Host;
use crate::host::state::Journal;
use crate::items::Item;
use crate::redact::Redactor;
use crate::rootfs::{FinalLink, FsObject};

pub(super) const MAX_LINES: usize = 8;
const MAX_LINE_BYTES: usize = 400;
/// A pool quotes only the first 1,000 bytes of a reason, and the last line must be among them.
const MAX_EXCERPT_BYTES: usize = 700;

/// The last lines of `text`, on one line. `environment_files` are further files that may be private.
pub(super) fn quote_end(
    host: &Host,
    journal: &Journal,
    text: &str,
    environment_files: &[String],
) -> anyhow::Result<String> {
    quote_end_without(text, |redactor| {
        add_private_texts(redactor, host, journal, environment_files)
    })
}

/// Like [`quote_end`], for a caller that says itself what is private.
pub(in crate::host) fn quote_end_without(
    text: &str,
    add_private: impl FnOnce(&mut Redactor) -> anyhow::Result<()>,
) -> anyhow::Result<String> {
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let last_lines_first = Vec::from_iter(lines.rev().take(MAX_LINES).map(str::to_owned));
    let mut redactor = Redactor::new(&last_lines_first);
    add_private(&mut redactor)?;

    let mut kept = Vec::new();
    let mut room = MAX_EXCERPT_BYTES;
    for line in &last_lines_first {
        let line = redactor.redact(line);
        let line = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
        let Some(room_left) = room.checked_sub(line.len() + " | ".len()) else {
            break;
        };
        room = room_left;
        kept.insert(0, line.to_owned());
    }
    Ok(kept.join(" | "))
}

/// Adds the private files, secrets and passwords of both configs, and the unit's private variables.
pub(in crate::host) fn add_private_texts(
    redactor: &mut Redactor,
    host: &Host,
    journal: &Journal,
    environment_files: &[String],
) -> anyhow::Result<()> {
    let new_objects = journal.new_config.paths.iter();
    let new_objects = new_objects.map(|(path, managed)| (path, &managed.desired));
    add_private_files(redactor, host, new_objects.chain(&journal.tree_before))?;

    let store = host.content_store();
    for hash in &journal.checks.secret_hashes {
        redactor.add_secret(&store.read(hash)?);
    }
    for item in journal
        .steps
        .iter()
        .flat_map(|step| [&step.before, &step.after])
    {
        if let Item::Password(password) = item {
            redactor.add_private(password.hash.as_bytes());
        }
    }
    for path in environment_files.iter().chain(&journal.spared_paths) {
        let path = host.root.canonical(path, FinalLink::Follow)?;
        if let Some(object) = host.root.inspect(&path)?
            && object.sha256().is_some()
            && is_private(host, &path, &object)
        {
            let text = host.root.read_lossy(&path)?.unwrap_or_default();
            redactor.add_private(text.as_bytes());
        }
    }
    Ok(())
}

/// Adds those of these files that are private. The content store must have them.
pub(in crate::host) fn add_private_files<'a>(
    redactor: &mut Redactor,
    host: &Host,
    objects: impl Iterator<Item = (&'a String, &'a Option<FsObject>)>,
) -> anyhow::Result<()> {
    let mut hashes = BTreeSet::new();
    for (path, object) in objects {
        if let Some(object) = object
            && is_private(host, path, object)
        {
            hashes.extend(object.sha256());
        }
    }
    for hash in hashes {
        redactor.add_private(&host.content_store().read(hash)?);
    }
    Ok(())
}

fn is_private(host: &Host, path: &str, object: &FsObject) -> bool {
    !object.is_world_readable() || !host.root.can_everyone_reach(path)
}
