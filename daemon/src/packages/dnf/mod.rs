//! dnf 4 and rpm, on Red Hat Enterprise Linux and its relatives.

mod locks;
mod output;
mod repositories;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{bail, ensure};
use mco_common::listing;

use self::repositories::DnfRepositories;
use super::backend::{Backend, Direction, IfUnreachable, Relations, Repositories, Transaction};
use super::change::{Move, PackageChange, PackageFile};
use super::future_settings::FutureFiles;
use super::installer::{self, Job};
use super::inventory::{Inventory, has_version};
use super::workspace::{ToolFailure, Workspace, command_line, failure};
use crate::rootfs::{FinalLink, path};

const LOCK_FILE: &str = "/var/lib/rpm/.rpm.lock";

/// The options with which dnf does what it is told and no more, whatever the host's settings are. The
/// daemon itself decides what may happen to a held package.
const ONLY_WHAT_IS_ASKED: [&str; 5] = [
    "--disableplugin=versionlock",
    "--setopt=install_weak_deps=false",
    "--setopt=clean_requirements_on_remove=false",
    "--setopt=exit_on_lock=false",
    "--color=never",
];

const NO_REPOSITORIES: &str = "--disablerepo=*";

/// The host's `exclude` settings may hide even the version that it has installed.
const ALL_VERSIONS: &str = "--disableexcludes=all";

pub(super) struct Dnf<'a> {
    workspace: Workspace<'a>,
}

impl<'a> Dnf<'a> {
    pub(super) fn new(workspace: Workspace<'a>) -> Self {
        Self { workspace }
    }

    fn query(&self, arguments: &[&str], format: &str) -> anyhow::Result<String> {
        let start = ["rpm", "--query", "--queryformat", format];
        let words = command_line(&start, arguments);
        self.workspace.run("list the packages", &words)
    }

    /// Has dnf work out a command and then decline it. `purpose` completes the words "cannot".
    fn simulate(&self, purpose: &str, words: Vec<String>) -> anyhow::Result<Vec<Move>> {
        let answer = self
            .workspace
            .try_run(&command_line(&words, ["--assumeno", "--verbose"]))?;
        let was_declined = String::from_utf8_lossy(&answer.stderr).contains("Operation aborted");
        if !answer.status.success() && !was_declined {
            return Err(failure(purpose, &answer));
        }
        let text = String::from_utf8_lossy(&answer.stdout);
        Ok(output::parse_moves(&text, &self.inventory()?))
    }

    fn change(&self, words: &[String], direction: Direction) -> anyhow::Result<()> {
        let output = installer::run(&self.workspace, LOCK_FILE, Job::Change, words)?;
        match direction {
            Direction::Forward => self.check_scripts(&output),
            Direction::Back => Ok(()),
        }
    }
}

impl Backend for Dnf<'_> {
    /// dnf 5 has other options, other output and another list of holds.
    fn ensure_supported(&self) -> anyhow::Result<()> {
        let program = self
            .workspace
            .root
            .canonical("/usr/bin/dnf", FinalLink::Follow)?;
        ensure!(
            path::file_name(&program) != "dnf5",
            "this host has dnf 5, and the daemon changes packages only with dnf 4; put the host in a \
             pool without packages and patching"
        );
        Ok(())
    }

    fn lock_file(&self) -> &'static str {
        LOCK_FILE
    }

    fn database_files(&self) -> &'static [&'static str] {
        &[
            "/var/lib/rpm/rpmdb.sqlite",
            "/var/lib/rpm/Packages",
            "/usr/lib/sysimage/rpm/rpmdb.sqlite",
            locks::LIST,
        ]
    }

    fn inventory(&self) -> anyhow::Result<Inventory> {
        let text = self.query(&["--all"], output::BUILD_FORMAT)?;
        let mut inventory = output::parse_inventory(&text);
        locks::note_holds(&locks::read(self.workspace.root)?, &mut inventory);
        Ok(inventory)
    }

    fn automatic_packages(&self, inventory: &Inventory) -> anyhow::Result<BTreeSet<String>> {
        let query = ["repoquery", "--userinstalled", output::REPOQUERY_FORMAT];
        let words = command_line(&["dnf", "--quiet", NO_REPOSITORIES], query);
        let text = self.workspace.run("list the marks of packages", &words)?;

        let by_hand = output::parse_repoquery(&text);
        let automatic = inventory.keys().filter(|name| !by_hand.contains_key(*name));
        Ok(automatic.cloned().collect())
    }

    fn relations(
        &self,
        candidates: &BTreeSet<String>,
        files: &[&PackageFile],
    ) -> anyhow::Result<BTreeMap<String, Relations>> {
        let mut relations = BTreeMap::new();
        let mut text = self.query(&["--all"], output::NEEDS_FORMAT)?;
        if !files.is_empty() {
            let mut arguments = vec!["--package"];
            arguments.extend(files.iter().map(|file| file.path.as_str()));
            text += &self.query(&arguments, output::NEEDS_FORMAT)?;
        }
        // A package also provides each of its files, which are too many to list for all packages.
        let names = Vec::from_iter(candidates.iter().map(String::as_str));
        text += &self.query(&names, output::PROVIDES_FORMAT)?;
        output::add_relations(&text, &mut relations);
        Ok(relations)
    }

    fn read_files(&self, paths: &[String]) -> anyhow::Result<Vec<PackageFile>> {
        let mut files = Vec::new();
        for path in paths {
            let text = self.query(&["--package", path], output::BUILD_FORMAT)?;
            for (name, package) in output::parse_inventory(&text) {
                files.push(PackageFile {
                    name,
                    version: package.version,
                    path: path.clone(),
                });
            }
        }
        Ok(files)
    }

    fn check_can_hold(&self, moves: &[Move]) -> anyhow::Result<()> {
        let brings_plugin = |one: &Move| one.name == locks::PLUGIN_PACKAGE && !one.is_removal();
        ensure!(
            self.workspace.root.exists(locks::SETTINGS) || moves.iter().any(brings_plugin),
            "a package with a version is held, and dnf needs a plugin for that; add {} to the packages",
            locks::PLUGIN_PACKAGE
        );
        Ok(())
    }

    fn open_repositories(
        &self,
        future_files: &FutureFiles,
        if_unreachable: IfUnreachable,
    ) -> anyhow::Result<Box<dyn Repositories + '_>> {
        let repositories = DnfRepositories::open(self, future_files, if_unreachable)?;
        Ok(Box::new(repositories))
    }

    /// rpm lists a package before its scripts have run, and drops the old version only afterwards. It
    /// does not note how far it has come, so each package that looks finished is installed once more.
    fn repair(&self, change: &PackageChange, direction: Direction) -> anyhow::Result<()> {
        let last_try = installer::last_ending(&self.workspace, Job::Change)?;
        let was_interrupted = last_try.is_some_and(|ending| ending.status.is_none());
        if !was_interrupted {
            return Ok(());
        }

        let inventory = self.inventory()?;
        let mut replacing = Vec::new();
        let mut alongside = Vec::new();
        for one_move in &change.moves {
            let version = one_move.to.as_deref().unwrap_or_default();
            if has_version(&inventory, &one_move.name, version) {
                let files = if one_move.from.is_some() {
                    &mut replacing
                } else {
                    &mut alongside
                };
                files.extend(change.file_for(one_move)?);
            }
        }

        for (mode, files) in [("--upgrade", replacing), ("--install", alongside)] {
            if !files.is_empty() {
                let start = ["rpm", mode, "--force", "--nodeps"];
                self.change(&command_line(&start, files), direction)?;
            }
        }
        Ok(())
    }

    /// rpm goes on after a script has failed, and so the install would count as a success.
    fn check_scripts(&self, output: &str) -> anyhow::Result<()> {
        if let Some(until_failure) = output::until_failed_script(output) {
            bail!(ToolFailure {
                summary: "a package's script has failed".to_owned(),
                output: until_failure.to_owned(),
            });
        }
        Ok(())
    }

    fn foresee(&self, transaction: &Transaction) -> anyhow::Result<Vec<Move>> {
        // Without files only `rpm --erase` runs, and that fails rather than remove a dependent.
        if transaction.files.is_empty() {
            return Ok(Vec::new());
        }
        self.simulate("change the packages", install_command(transaction))
    }

    fn install(&self, transaction: &Transaction, direction: Direction) -> anyhow::Result<()> {
        if !transaction.files.is_empty() {
            let words = command_line(&install_command(transaction), ["--assumeyes"]);
            self.change(&words, direction)?;
        }

        // dnf would refuse to remove the running kernel, as the undo of its patch has to.
        let inventory = self.inventory()?;
        let mut builds = Vec::new();
        for removal in &transaction.removals {
            if !removal.is_made(&inventory) {
                builds.push(output::specify(&removal.name, removal.from.as_deref()));
            }
        }
        if builds.is_empty() {
            return Ok(());
        }
        self.change(&command_line(&["rpm", "--erase"], builds), direction)
    }

    fn set_holds(&self, holds: &BTreeMap<&str, bool>) -> anyhow::Result<()> {
        locks::set(self.workspace.root, holds, &self.inventory()?)
    }

    fn set_automatic(&self, names: &[&str], is_automatic: bool) -> anyhow::Result<()> {
        let mark = if is_automatic { "remove" } else { "install" };
        let words = command_line(
            &["dnf", "--assumeyes", NO_REPOSITORIES, "mark", mark],
            names,
        );
        installer::run(&self.workspace, LOCK_FILE, Job::Mark, &words)?;
        Ok(())
    }

    /// dnf ends with status 1 both for a reboot and for a failure, so its words decide.
    fn ask_whether_to_reboot(&self) -> anyhow::Result<Option<String>> {
        let words = ["dnf", NO_REPOSITORIES, "needs-restarting", "--reboothint"];
        let answer = self.workspace.try_run(&words)?;
        if answer.status.success() {
            return Ok(None);
        }
        let text = String::from_utf8_lossy(&answer.stdout);
        let Some(names) = output::parse_reboot_hint(&text) else {
            let purpose = "run dnf needs-restarting, which comes with the package dnf-plugins-core";
            return Err(failure(purpose, &answer));
        };
        let names = listing(&names, names.len(), ", ");
        Ok(Some(format!(
            "dnf needs-restarting asks for a reboot, for {names}"
        )))
    }
}

fn install_command(transaction: &Transaction) -> Vec<String> {
    let mut words = command_line(&["dnf", "install", NO_REPOSITORIES], ONLY_WHAT_IS_ASKED);
    words.extend([
        ALL_VERSIONS.to_owned(),
        // The signatures were checked at the download, as each repository asks.
        "--setopt=localpkg_gpgcheck=false".to_owned(),
    ]);
    if !transaction.removals.is_empty() {
        words.push("--allowerasing".to_owned());
    }
    command_line(&words, &transaction.files)
}
