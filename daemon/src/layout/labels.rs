//! SELinux labels, from the host's own policy. A file has its label before it has its name.

use anyhow::{Context, ensure};
use itertools::Itertools;

use super::Claims;
use crate::disk::{Kind, Root};
use crate::system::program;

/// Keeps a command line far below the kernel's limit.
const PATHS_AT_ONCE: usize = 200;

pub(crate) fn has_selinux(root: &Root) -> bool {
    root.exists("/sys/fs/selinux/enforce")
}

pub(super) fn add(root: &Root, claims: &mut Claims) -> anyhow::Result<()> {
    if !has_selinux(root) {
        return Ok(());
    }
    let objects = claims.iter_mut().filter_map(|(path, claim)| {
        let object = claim.object.as_mut()?;
        let class = match object.kind {
            Kind::File { .. } => "file",
            Kind::Directory { .. } => "dir",
            Kind::Symlink { .. } => "lnk_file",
            Kind::HardLink { .. } | Kind::Special => return None,
        };
        Some((class, (path, object)))
    });
    for (class, mut objects) in objects.into_group_map() {
        for batch in objects.chunks_mut(PATHS_AT_ONCE) {
            let paths = batch.iter().map(|(path, _)| path.as_str());
            let command: Vec<_> = ["matchpathcon", "-n", "-m", class]
                .into_iter()
                .chain(paths)
                .collect();
            let labels = program::run(root, &command)
                .context("this host uses SELinux, and its labels cannot be looked up")?;
            ensure!(
                labels.lines().count() == batch.len(),
                "matchpathcon did not give one SELinux label for each path"
            );
            for ((_, object), label) in batch
                .iter_mut()
                .zip(labels.lines())
                .filter(|(_, label)| *label != "<<none>>")
            {
                object.set_label(label);
            }
        }
    }
    Ok(())
}
