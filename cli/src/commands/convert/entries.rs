//! Writes a path or a unit as an entry of a NodeConfig, or says why no entry can mean the same.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use mco_crds::{NodeDropin, NodeFile, NodeUnit, NumberOrText};
use mco_render::{Entry, EntryKind, Owner, Unit, printable};

/// A NodeConfig cannot compress a file, and kubectl keeps a copy of what it applies in an
/// annotation, which may have 256 KiB.
const MAX_FILE_BYTES: usize = 128 << 10;

/// Why an item stays in its MachineConfig.
pub(super) type Obstacle = &'static str;

pub(super) fn file_entry(path: &str, entry: &Entry) -> Result<NodeFile, Obstacle> {
    if entry.is_sticky() {
        return Err("a NodeConfig has no sticky bit");
    }
    let mut file = NodeFile::default();
    file.path = path.to_owned();
    file.owner = owner_field(&entry.user)?;
    file.group = owner_field(&entry.group)?;

    match &entry.kind {
        EntryKind::File { mode, contents } => {
            file.mode = Some(mode_field(*mode));
            set_contents(
                &mut file,
                contents.bytes().ok_or("its contents cannot be decoded")?,
            )?;
        }
        EntryKind::Directory { mode } => {
            file.mode = Some(mode_field(*mode));
            file.directory = true;
        }
        EntryKind::Link { hard: true, .. } => return Err("a NodeConfig has no hard links"),
        EntryKind::Link { target, .. } if target.is_empty() => {
            return Err("it changes only a part of a link");
        }
        EntryKind::Link { target, .. } => file.link = Some(target.clone()),
    }
    Ok(file)
}

pub(super) fn unit_entry(name: &str, unit: &Unit) -> Result<NodeUnit, Obstacle> {
    if *unit == Unit::default() {
        return Err("it says nothing about the unit");
    }
    let mut entry = NodeUnit::default();
    entry.name = name.to_owned();
    entry.text = Some(unit.contents.clone()).filter(|text| !text.is_empty());
    entry.enabled = unit.enabled;
    entry.masked = unit.mask;
    for (name, text) in &unit.dropins {
        let mut dropin = NodeDropin::default();
        dropin.name.clone_from(name);
        dropin.text.clone_from(text);
        entry.dropins.push(dropin);
    }
    Ok(entry)
}

fn set_contents(file: &mut NodeFile, bytes: Vec<u8>) -> Result<(), Obstacle> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err("it is larger than 128 KiB, and a NodeConfig cannot compress it");
    }
    match str::from_utf8(&bytes) {
        Ok(text) if is_plain_text(text) => file.text = Some(text.to_owned()),
        _ => file.base64 = Some(BASE64.encode(&bytes)),
    }
    Ok(())
}

/// Whether a text survives a terminal, an editor and a checkout as it is.
fn is_plain_text(text: &str) -> bool {
    let mut pieces = text.split(['\n', '\t']);
    pieces.all(|piece| printable(piece) == piece) && !text.contains('\u{feff}')
}

fn mode_field(mode: u32) -> NumberOrText {
    NumberOrText::Text(format!("{mode:04o}"))
}

fn owner_field(owner: &Owner) -> Result<Option<NumberOrText>, Obstacle> {
    match owner {
        Owner::Id(0) => Ok(None),
        Owner::Id(id) => Ok(Some(NumberOrText::Number(*id))),
        Owner::Name(name) if name.parse::<u32>().is_ok() => {
            Err("a NodeConfig would take the name of its owner for a number")
        }
        Owner::Name(name) => Ok(Some(NumberOrText::Text(name.clone()))),
    }
}
