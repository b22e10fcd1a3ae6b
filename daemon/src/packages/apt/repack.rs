//! Builds a `.deb` from an installed package, for the undo of a version that no repository has.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter};

use anyhow::Context;

use crate::packages::inventory::{Installed, without_architecture};
use crate::packages::workspace::Workspace;
use crate::rootfs::{FinalLink, FsObject, Root, path};

/// The directory in which the package is put together.
const TREE: &str = "downloads/tree";
const ARCHIVE: &str = "files.tar";

/// The fields of dpkg's database that are no part of a package.
const DATABASE_FIELDS: [&str; 5] = [
    "Status:",
    "Conffiles:",
    "Config-Version:",
    "Triggers-Pending:",
    "Triggers-Awaited:",
];

/// A path of a package, and where it is on the host. Another package may have diverted it.
#[derive(Debug, PartialEq)]
struct PackagePath {
    name: String,
    location: String,
}

/// The name with its architecture, which dpkg needs if the host has the package for several.
pub(super) fn qualified_name(name: &str, installed: &Installed) -> String {
    let package = without_architecture(name);
    format!("{package}:{}", installed.architecture)
}

/// Adds the package's file to the downloads.
pub(super) fn repack(
    workspace: &Workspace,
    name: &str,
    installed: &Installed,
) -> anyhow::Result<()> {
    let package = qualified_name(name, installed);
    let repacker = Repacker {
        workspace,
        purpose: format!("save the installed {name} for an undo"),
        tree: workspace.path(TREE),
        package: &package,
    };
    let file_name = format!("{}.installed.deb", package.replace(':', "_"));
    repacker.build(&workspace.download_path(&file_name))?;
    workspace.remove_directory(TREE)
}

struct Repacker<'a> {
    workspace: &'a Workspace<'a>,
    purpose: String,
    tree: String,
    package: &'a str,
}

impl Repacker<'_> {
    fn build(&self, destination: &str) -> anyhow::Result<()> {
        let root = self.workspace.root;
        self.workspace.downloads()?;
        for directory in [self.tree.clone(), path::join(&self.tree, "DEBIAN")] {
            root.write_without_contents(&directory, &FsObject::directory(0o755))?;
        }

        let status = self.query(&["--status"])?;
        let conffiles = parse_conffiles(&status);
        self.copy_files(&conffiles)?;
        self.write_control_files(&status, &conffiles)?;

        let words = [
            "dpkg-deb",
            "--build",
            "--nocheck",
            "-Zgzip",
            "-z1",
            &self.tree,
            destination,
        ];
        self.workspace.run(&self.purpose, &words)?;
        Ok(())
    }

    fn query(&self, options: &[&str]) -> anyhow::Result<String> {
        let words = [&["dpkg-query"], options, &[self.package]].concat();
        self.workspace.run(&self.purpose, &words)
    }

    /// The files go through an archive, so that tar gives the copies their owners, modes and times.
    fn copy_files(&self, conffiles: &BTreeSet<String>) -> anyhow::Result<()> {
        let root = self.workspace.root;
        let paths = parse_paths(&self.query(&["--listfiles"])?);
        let archive = self.workspace.download_path(ARCHIVE);
        let write = |file: &mut File| write_archive(root, &paths, file);
        root.write_with(&archive, &FsObject::file(0o600, String::new()), write)?;

        let directory = format!("--directory={}", self.tree);
        let words = [
            "tar",
            "--extract",
            "--numeric-owner",
            "--file",
            &archive,
            &directory,
        ];
        self.workspace.run(&self.purpose, &words)?;
        root.remove(&archive)?;

        // dpkg would take the contents in the package for the ones that it was shipped with, and a
        // later upgrade would then overwrite somebody's changes. So a changed or deleted config file
        // is shipped empty. dpkg keeps the host's file, and still knows that it was changed.
        let verified = self
            .workspace
            .try_run(&["dpkg", "--verify", self.package])?;
        let report = String::from_utf8_lossy(&verified.stdout);
        for conffile in conffiles {
            let copy = format!("{}{conffile}", self.tree);
            let is_changed = report.contains(&format!(" c {conffile}\n"));
            if is_changed || !root.exists(&copy) {
                root.write_file(&copy, 0o644, b"")?;
            }
        }
        Ok(())
    }

    fn write_control_files(
        &self,
        status: &str,
        conffiles: &BTreeSet<String>,
    ) -> anyhow::Result<()> {
        let root = self.workspace.root;
        let directory = path::join(&self.tree, "DEBIAN");
        let scripts = self.query(&["--control-path"])?;
        for source in scripts.lines() {
            // The file of a script is named like `/var/lib/dpkg/info/tool.postinst`.
            let (_, name) = source.rsplit_once('.').context("a script has no name")?;
            let words = [
                "cp",
                "--preserve=mode",
                source,
                &path::join(&directory, name),
            ];
            self.workspace.run(&self.purpose, &words)?;
        }

        let control = path::join(&directory, "control");
        root.write_file(&control, 0o644, control_file(status).as_bytes())?;
        let list = String::from_iter(conffiles.iter().map(|conffile| format!("{conffile}\n")));
        root.write_file(&path::join(&directory, "conffiles"), 0o644, list.as_bytes())
    }
}

fn write_archive(root: &Root, paths: &[PackagePath], file: &mut File) -> io::Result<()> {
    let parents = BTreeSet::from_iter(paths.iter().map(|entry| path::parent(&entry.name)));
    let mut archive = tar::Builder::new(BufWriter::new(file));
    archive.follow_symlinks(false);
    archive.sparse(false);

    for PackagePath { name, location } in paths {
        // A directory of the package may be a link on the host, as `/lib` is.
        let mut final_link = FinalLink::Keep;
        if parents.contains(name.as_str()) {
            final_link = FinalLink::Follow;
        }
        let location = root
            .canonical(location, final_link)
            .map_err(io::Error::other)?;
        // Small images leave out the manuals of their packages.
        if let Some(pinned) = root.pin(&location)?
            && fs::symlink_metadata(pinned.path()).is_ok()
        {
            archive.append_path_with_name(pinned.path(), name.trim_start_matches('/'))?;
        }
    }
    archive.into_inner()?.into_inner()?;
    Ok(())
}

/// A line that follows a path may say where that has been diverted to.
fn parse_paths(listing: &str) -> Vec<PackagePath> {
    let mut paths: Vec<PackagePath> = Vec::new();
    for line in listing.lines() {
        let is_diverted = line.starts_with("diverted by ") || line.starts_with("locally diverted ");
        if line.starts_with('/') && line != "/." {
            paths.push(PackagePath {
                name: line.to_owned(),
                location: line.to_owned(),
            });
        } else if is_diverted
            && let Some((_, location)) = line.split_once(" to: ")
            && let Some(last) = paths.last_mut()
        {
            last.location = location.to_owned();
        }
    }
    paths
}

/// Each field of a status with its further lines, which begin with a space.
fn fields(status: &str) -> Vec<String> {
    let mut fields: Vec<String> = Vec::new();
    for line in status.split_inclusive('\n') {
        match fields.last_mut() {
            Some(field) if line.starts_with(' ') => field.push_str(line),
            _ => fields.push(line.to_owned()),
        }
    }
    fields
}

fn control_file(status: &str) -> String {
    let mut fields = fields(status);
    fields.retain(|field| !DATABASE_FIELDS.iter().any(|name| field.starts_with(name)));
    fields.concat()
}

/// Each line has a path and a hash. A further word marks a file that the package no longer ships.
fn parse_conffiles(status: &str) -> BTreeSet<String> {
    let fields = fields(status);
    let field = fields.iter().find(|field| field.starts_with("Conffiles:"));
    let mut conffiles = BTreeSet::new();
    for line in field.into_iter().flat_map(|field| field.lines().skip(1)) {
        if let Some((path, last_word)) = line.trim().rsplit_once(' ')
            && !["obsolete", "remove-on-upgrade"].contains(&last_word)
        {
            conffiles.insert(path.to_owned());
        }
    }
    conffiles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_control_file_and_the_config_files_come_from_the_status() {
        let status = "Package: a\nStatus: hold ok installed\nConffiles:\n /etc/a b 12\n \
                      /etc/old 34 obsolete\nDescription: One\n two\n";

        assert_eq!(control_file(status), "Package: a\nDescription: One\n two\n");
        assert_eq!(Vec::from_iter(parse_conffiles(status)), ["/etc/a b"]);
    }

    #[test]
    fn a_file_that_another_has_diverted_is_read_from_where_it_went() {
        let listing =
            "/.\n/a\ndiverted by other to: /a.real\n/b\npackage diverts others to: /b.real\n";

        let paths = parse_paths(listing);

        let locations = Vec::from_iter(paths.iter().map(|entry| entry.location.as_str()));
        assert_eq!(locations, ["/a.real", "/b"]);
    }
}
