//! Lays one tar archive over the contents of those below it.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use tar::{Archive, EntryType};

use crate::Contents;

/// The most that one entry's headers may take. The tar reader holds a long name in memory whole.
const HEADERS: u64 = 1 << 20;
const MOST_LINKS: usize = 100_000;
const REMEDY: &str = "build the image again without it";

pub(super) fn unpack(layer: impl Read, contents: &mut Contents) -> anyhow::Result<()> {
    let mut layer = BufReader::new(layer);
    match layer.fill_buf()? {
        [0x1f, 0x8b, ..] => untar(MultiGzDecoder::new(layer), contents),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            bail!("it is compressed with zstd; push the image again with gzip")
        }
        _ => untar(layer, contents),
    }
}

fn untar(tar: impl Read, contents: &mut Contents) -> anyhow::Result<()> {
    let allowance = Cell::new(HEADERS);
    let mut archive = Archive::new(Rationed {
        inner: tar,
        allowance: &allowance,
    });
    // A whiteout hides only what lower layers have.
    let (mut own, mut symlinks, mut copies) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for entry in archive.entries()? {
        let mut entry = entry.context("it is not a tar archive")?;
        let (name, type_) = (
            String::from_utf8_lossy(&entry.path_bytes()).into_owned(),
            entry.header().entry_type(),
        );
        let path = resolve("", &name).filter(|_| !name.split('/').any(|part| part == ".."));
        let path = path.with_context(|| format!("the path {name:?} has \"..\" in it; {REMEDY}"))?;
        if let Some(link) = path
            .match_indices('/')
            .map(|(end, _)| &path[..end])
            .find(|above| symlinks.contains(*above))
        {
            bail!("{path:?} would be written through the link {link:?}; {REMEDY}");
        }
        let (folder, file) = path.rsplit_once('/').unwrap_or(("", &path));
        let is_ours = Contents::has_place_for(&path);
        allowance.set(entry.size().saturating_add(HEADERS));

        if let Some(hidden) = file.strip_prefix(".wh.") {
            let hidden =
                resolve(folder, if hidden == ".wh..opq" { "" } else { hidden }).unwrap_or_default();
            contents.retain(|path| {
                own.contains(path) || !std::path::Path::new(path).starts_with(&hidden)
            });
        } else if let EntryType::Symlink | EntryType::Link = type_ {
            let text =
                String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
            let target = resolve(
                if type_ == EntryType::Symlink {
                    folder
                } else {
                    ""
                },
                &text,
            );
            let matters = is_ours || Contents::FOLDERS.contains(&&*path);
            let target =
                target.filter(|target| !matters || is_ours && Contents::has_place_for(target));
            let target = target.with_context(|| {
                format!("the link {path:?} leads out of the release, to {text:?}; {REMEDY}")
            })?;
            copies.extend(is_ours.then(|| (path.clone(), target)));
            symlinks.extend((type_ == EntryType::Symlink).then_some(path));
            ensure!(
                symlinks.len() + copies.len() <= MOST_LINKS,
                "it has over {MOST_LINKS} links"
            );
        } else if is_ours && !type_.is_dir() {
            ensure!(type_.is_file(), "{path:?} is not a plain file; {REMEDY}");
            contents.check_room(entry.size())?;
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            ensure!(
                bytes.len() as u64 == entry.size(),
                "it ends in the middle of {path:?}"
            );
            contents.insert(&path, bytes)?;
            own.insert(path);
        }
        io::copy(&mut entry, &mut io::sink())?;
        allowance.set(HEADERS);
    }
    copies.into_iter().try_for_each(|(link, target)| {
        let bytes = contents
            .get(&target)
            .with_context(|| format!("the link {link:?} leads to no file; {REMEDY}"))?;
        contents.insert(&link, bytes.into())
    })
}

/// `path` as seen from `folder`, from the image's root; `None` if it climbs above that.
fn resolve(folder: &str, path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in (if path.starts_with('/') { "" } else { folder })
        .split('/')
        .chain(path.split('/'))
    {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

struct Rationed<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(read as u64);
        self.allowance
            .set(left.ok_or_else(|| io::Error::other("an entry's header is larger than 1 MiB"))?);
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use EntryType::{Fifo, GNULongName, Link, Regular, Symlink};

    use super::*;

    type Entry<'a> = (EntryType, &'a str, &'a str);

    /// The headers are written directly, since the builder refuses bad paths.
    fn layer(entries: &[Entry]) -> Vec<u8> {
        let mut tar = tar::Builder::new(Vec::new());
        for (type_, path, text) in entries {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            let (link, data) = if matches!(type_, Symlink | Link) {
                (*text, "")
            } else {
                ("", *text)
            };
            header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
            header.set_entry_type(*type_);
            header.set_size(data.len() as u64);
            header.set_cksum();
            tar.append(&header, data.as_bytes()).unwrap();
        }
        tar.into_inner().unwrap()
    }

    fn unpacked(layers: &[&[Entry]]) -> Result<Vec<String>, String> {
        let mut contents = Contents::default();
        layers
            .iter()
            .try_for_each(|entries| unpack(&*layer(entries), &mut contents))
            .map_err(|e| format!("{e:#}"))?;
        Ok(contents
            .iter()
            .map(|(path, bytes)| format!("{path}={}", String::from_utf8_lossy(bytes)))
            .collect())
    }

    #[test]
    fn later_layers_replace_and_hide_and_the_rest_of_the_image_is_passed_over() {
        let lower = [
            (Regular, "./manifests/a", "1"),
            (Regular, "manifests/b", "1"),
            (Regular, "manifests/bb", "1"),
            (Regular, "release-manifests/c", "1"),
            (Regular, "manifests/below/d", "1"),
            (Symlink, "usr/bin/sh", "../../bin/dash"),
            (Symlink, "etc/mtab", "/proc/mounts"),
        ];
        let upper = [
            (Regular, "/manifests/a", "2"),
            (Regular, "manifests/.wh.b", ""),
            (Regular, "release-manifests/e", "2"),
            (Regular, "release-manifests/.wh..wh..opq", ""),
            (Symlink, "manifests/s", "../release-manifests/e"),
            (Link, "manifests/h", "manifests/bb"),
        ];
        let expected = [
            "manifests/a=2",
            "manifests/bb=1",
            "manifests/h=1",
            "manifests/s=2",
            "release-manifests/e=2",
        ];
        assert_eq!(unpacked(&[&lower, &upper]).unwrap(), expected);
        assert_eq!(
            unpacked(&[&lower, &[(Regular, ".wh.manifests", "")]]).unwrap(),
            ["release-manifests/c=1"]
        );
    }

    #[test]
    fn whatever_leads_elsewhere_is_refused() {
        let long = "a".repeat(2 << 20);
        for (entries, words) in [
            (&[(Regular, "../a", "")][..], "has \"..\""),
            (&[(Regular, "manifests/../a", "")], "has \"..\""),
            (&[(Symlink, "manifests/a", "/etc/passwd")], "leads out"),
            (&[(Link, "manifests/a", "etc/passwd")], "leads out"),
            (&[(Symlink, "release-manifests", "/tmp")], "leads out"),
            (&[(Symlink, "a", "../b")], "leads out"),
            (
                &[(Symlink, "a", "/tmp"), (Regular, "a/b", "")],
                "through the link",
            ),
            (&[(Symlink, "manifests/a", "a")], "leads to no file"),
            (&[(Fifo, "manifests/a", "")], "not a plain file"),
            (
                &[(GNULongName, "././@LongLink", &long), (Regular, "a", "")],
                "larger than 1 MiB",
            ),
        ] {
            let error = unpacked(&[entries]).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
