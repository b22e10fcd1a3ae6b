//! Works out what a config means for one host's paths.
//!
//! The config is laid over the host as it would be with no config at all. So the result does not depend on the
//! configs that came before, and whatever the new one does not claim goes back to its original.

mod accounts;
mod install;
mod labels;
mod units;
mod view;

use anyhow::{Context, bail, ensure};
use mco_render::{Entry, EntryKind, HostConfig};

use self::accounts::Accounts;
pub(crate) use self::labels::has_selinux;
pub(crate) use self::units::{UNIT_DIRECTORY, template_of};
use self::view::View;
pub(crate) use self::view::{Claim, Claims};
use crate::disk::path::{self, Last};
use crate::disk::{Contents, Kind, Object};

pub(crate) struct Layout {
    pub(crate) claims: Claims,
    /// What will not have the effect that its author probably expects.
    pub(crate) warnings: Vec<String>,
}

/// `extra` are further files, each with its text. All the bytes that the result refers to are put in `contents`.
pub(crate) fn lay_out(
    contents: &Contents,
    old: &Claims,
    config: &HostConfig,
    extra: &[(&str, String)],
) -> anyhow::Result<Layout> {
    let (mut view, mut warnings) = (View::new(contents, old), Vec::new());
    let accounts = Accounts::read(contents.root)?;
    let is_hard = |entry: &Entry| matches!(entry.kind, EntryKind::Link { hard: true, .. });
    let (hard_links, others): (Vec<_>, Vec<_>) = config
        .entries()
        .iter()
        .partition(|(_, entry)| is_hard(entry));
    for (path, entry) in others.into_iter().chain(hard_links) {
        add_entry(&mut view, &accounts, path, entry)?;
    }
    for (path, text) in extra {
        view.claim_file(path, text)?;
    }
    units::add(&mut view, config.units(), &mut warnings)?;
    for (name, user) in config.users() {
        accounts.add_keys(&mut view, name, user, &mut warnings)?;
    }
    let mut claims = view.finish()?;
    labels::add(contents.root, &mut claims)?;
    Ok(Layout { claims, warnings })
}

fn add_entry(
    view: &mut View,
    accounts: &Accounts,
    path: &str,
    entry: &Entry,
) -> anyhow::Result<()> {
    // /home and /opt are links on many hosts, and a config that names them means the directories behind.
    let last = if matches!(entry.kind, EntryKind::Directory { .. }) {
        Last::Follow
    } else {
        Last::Keep
    };
    let canonical = view.resolve(path, last)?;
    ensure!(
        !view.is_claimed(&canonical),
        "{path:?} is {canonical:?} on this host, and the config sets both; keep one"
    );
    let kind = match &entry.kind {
        EntryKind::File { mode, contents } => {
            let bytes = contents
                .bytes()
                .with_context(|| format!("the contents of {path:?} cannot be decoded"))?;
            Kind::File {
                mode: *mode,
                sha256: view.store(path, &bytes)?,
            }
        }
        EntryKind::Directory { mode } => Kind::Directory { mode: *mode },
        EntryKind::Link {
            target,
            hard: false,
        } => Kind::Symlink {
            target: target.clone(),
        },
        EntryKind::Link { target, hard: true } => {
            let full = if target.starts_with('/') {
                target.clone()
            } else {
                path::join(path::split(path).0, target)
            };
            let file = view.resolve(&full, Last::Follow)?;
            match view.get(&file)?.map(|found| found.kind) {
                Some(Kind::File { .. }) if file != canonical => Kind::HardLink { target: file },
                Some(link @ Kind::HardLink { .. }) => link,
                _ => bail!(
                    "the hard link {path:?} needs another file at {target:?}; add one, or remove hard"
                ),
            }
        }
    };
    let (uid, gid) = accounts
        .owner(entry)
        .with_context(|| format!("cannot set the owner of {path:?}"))?;
    view.claim(
        &canonical,
        Some(Object {
            uid,
            gid,
            ..Object::new(kind)
        }),
    )
}
