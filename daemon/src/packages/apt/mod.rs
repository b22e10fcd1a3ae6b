//! apt and dpkg, on Debian, Ubuntu and their relatives.

mod output;
mod repack;
mod repositories;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;

use self::repositories::AptRepositories;
use super::backend::{Backend, Direction, IfUnreachable, Relations, Repositories, Transaction};
use super::change::{Move, PackageChange, PackageFile};
use super::future_settings::FutureFiles;
use super::installer::{self, Job, LOCK_TIMEOUT};
use super::inventory::{Inventory, Progress, is_held};
use super::workspace::{Workspace, command_line};

const LOCK_FILE: &str = "/var/lib/dpkg/lock-frontend";

/// This directory is empty unless dpkg is running, or was interrupted.
const JOURNAL: &str = "/var/lib/dpkg/updates";

/// With these, no script of a package asks a question.
const NO_QUESTIONS: [&str; 6] = [
    "env",
    "DEBIAN_FRONTEND=noninteractive",
    "UCF_FORCE_CONFFOLD=1",
    "APT_LISTCHANGES_FRONTEND=none",
    "APT_LISTBUGS_FRONTEND=none",
    // Otherwise Ubuntu restarts every service that uses a changed library, even the runtime.
    "NEEDRESTART_MODE=l",
];

/// The options with which apt does what it is told and no more, whatever the host's settings are. The
/// daemon itself decides what may happen to a held package.
const ONLY_WHAT_IS_ASKED: [&str; 9] = [
    "--yes",
    "--no-install-recommends",
    "--no-install-suggests",
    "--no-auto-remove",
    "--no-purge",
    "--allow-downgrades",
    "--allow-change-held-packages",
    "--ignore-hold",
    "--option=APT::Cmd::Pattern-Only=true",
];

/// With these, apt knows only the installed packages and the files on its command line.
const NO_REPOSITORIES: [&str; 5] = [
    "--option=Dir::Etc::SourceList=/dev/null",
    "--option=Dir::Etc::SourceParts=/dev/null",
    "--option=Dir::Cache::pkgcache=",
    "--option=Dir::Cache::srcpkgcache=",
    AS_ROOT,
];

/// apt's own user cannot enter the daemon's directory.
const AS_ROOT: &str = "--option=APT::Sandbox::User=root";

pub(super) struct Apt<'a> {
    workspace: Workspace<'a>,
}

impl<'a> Apt<'a> {
    pub(super) fn new(workspace: Workspace<'a>) -> Self {
        Self { workspace }
    }

    fn native_architecture(&self) -> anyhow::Result<String> {
        let words = ["dpkg", "--print-architecture"];
        let output = self
            .workspace
            .run("ask dpkg for its architecture", &words)?;
        Ok(output.trim().to_owned())
    }

    fn list_installed(&self) -> anyhow::Result<Vec<output::Record>> {
        let words = ["dpkg-query", "--show", output::RECORD_FORMAT];
        let text = self.workspace.run("list the packages", &words)?;
        let mut records = output::parse_records(&text, &self.native_architecture()?);
        records.retain(|record| record.progress.is_some());
        Ok(records)
    }

    fn read_file(&self, path: &str, native: &str) -> anyhow::Result<output::Record> {
        let words = ["dpkg-deb", "--show", output::RECORD_FORMAT, path];
        let text = self.workspace.run(&format!("read {path}"), &words)?;
        let mut records = output::parse_records(&text, native);
        records
            .pop()
            .with_context(|| format!("{path} is no package"))
    }

    fn run(&self, job: Job, words: &[String]) -> anyhow::Result<()> {
        let words = command_line(&NO_QUESTIONS, words);
        installer::run(&self.workspace, LOCK_FILE, job, &words)?;
        Ok(())
    }

    fn mark(&self, mark: &str, names: &[&str]) -> anyhow::Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let mut words = command_line(&["apt-mark", mark], NO_REPOSITORIES);
        words.extend(names.iter().map(ToString::to_string));
        self.run(Job::Mark, &words)
    }
}

impl Backend for Apt<'_> {
    fn ensure_supported(&self) -> anyhow::Result<()> {
        Ok(())
    }

    fn lock_file(&self) -> &'static str {
        LOCK_FILE
    }

    fn database_files(&self) -> &'static [&'static str] {
        &["/var/lib/dpkg/status"]
    }

    fn inventory(&self) -> anyhow::Result<Inventory> {
        let records = self.list_installed()?.into_iter();
        Ok(records.filter_map(output::Record::into_entry).collect())
    }

    fn automatic_packages(&self, _: &Inventory) -> anyhow::Result<BTreeSet<String>> {
        let words = command_line(&["apt-mark", "showauto"], NO_REPOSITORIES);
        let names = self.workspace.run("list the marks of packages", &words)?;
        Ok(names.lines().map(str::to_owned).collect())
    }

    fn relations(
        &self,
        _: &BTreeSet<String>,
        files: &[&PackageFile],
    ) -> anyhow::Result<BTreeMap<String, Relations>> {
        let native = self.native_architecture()?;
        let mut records = self.list_installed()?;
        for file in files {
            records.push(self.read_file(&file.path, &native)?);
        }
        let entries = records.into_iter();
        Ok(entries
            .map(|record| (record.name, record.relations))
            .collect())
    }

    fn read_files(&self, paths: &[String]) -> anyhow::Result<Vec<PackageFile>> {
        let native = self.native_architecture()?;
        let mut files = Vec::new();
        for path in paths {
            let record = self.read_file(path, &native)?;
            files.push(PackageFile {
                name: record.name,
                version: record.version,
                path: path.clone(),
            });
        }
        Ok(files)
    }

    fn check_can_hold(&self, _: &[Move]) -> anyhow::Result<()> {
        Ok(())
    }

    fn open_repositories(
        &self,
        future_files: &FutureFiles,
        if_unreachable: IfUnreachable,
    ) -> anyhow::Result<Box<dyn Repositories + '_>> {
        let repositories = AptRepositories::open(&self.workspace, future_files, if_unreachable)?;
        Ok(Box::new(repositories))
    }

    /// apt configures what is unconfigured, but refuses to touch a package that is half installed.
    fn repair(&self, change: &PackageChange, _: Direction) -> anyhow::Result<()> {
        // Any write makes dpkg take in its journal, and this one changes nothing else. The usual
        // `dpkg --configure -a` would run the scripts of a package that an undo is about to remove.
        let take_in_journal = command_line(&["dpkg"], ["--set-selections"]);
        if !self.workspace.root.children(JOURNAL)?.is_empty() {
            self.run(Job::Repair, &take_in_journal)?;
        }

        let inventory = self.inventory()?;
        for one_move in &change.moves {
            let installed = inventory.get(&one_move.name);
            let Some(installed) = installed.filter(|one| one.progress == Progress::HalfInstalled)
            else {
                continue;
            };
            let name = repack::qualified_name(&one_move.name, installed);
            let action = match change.file_for(one_move)? {
                Some(file) => ["--unpack", file],
                None => ["--remove", &name],
            };
            let words = command_line(&["dpkg", "--force-depends,remove-reinstreq"], action);
            self.run(Job::Repair, &words)?;
        }
        Ok(())
    }

    /// With dpkg, a script that fails makes the install fail.
    fn check_scripts(&self, _: &str) -> anyhow::Result<()> {
        Ok(())
    }

    fn foresee(&self, transaction: &Transaction) -> anyhow::Result<Vec<Move>> {
        let mut words = install_command(transaction);
        words.push("--simulate".to_owned());
        let text = self.workspace.run("change the packages", &words)?;
        Ok(output::parse_moves(&text))
    }

    fn install(&self, transaction: &Transaction, _: Direction) -> anyhow::Result<()> {
        self.run(Job::Change, &install_command(transaction))
    }

    fn set_holds(&self, holds: &BTreeMap<&str, bool>) -> anyhow::Result<()> {
        let inventory = self.inventory()?;
        let mut to_hold = Vec::new();
        let mut to_release = Vec::new();
        for (&name, &wants_hold) in holds {
            match (wants_hold, is_held(&inventory, name)) {
                (true, false) if inventory.contains_key(name) => to_hold.push(name),
                (false, true) => to_release.push(name),
                _ => {}
            }
        }
        self.mark("hold", &to_hold)?;
        self.mark("unhold", &to_release)
    }

    fn set_automatic(&self, names: &[&str], is_automatic: bool) -> anyhow::Result<()> {
        self.mark(if is_automatic { "auto" } else { "manual" }, names)
    }

    fn ask_whether_to_reboot(&self) -> anyhow::Result<Option<String>> {
        Ok(None)
    }
}

fn install_command(transaction: &Transaction) -> Vec<String> {
    let options = [
        // A config file that was changed on the host stays as it is.
        "--option=Dpkg::Options::=--force-confdef",
        "--option=Dpkg::Options::=--force-confold",
        "--option=Dpkg::Use-Pty=false",
        &format!("--option=DPkg::Lock::Timeout={}", LOCK_TIMEOUT.as_secs()),
    ];
    let all_options = [&ONLY_WHAT_IS_ASKED[..], &NO_REPOSITORIES, &options].concat();
    let mut words = command_line(&["apt-get", "install"], all_options);

    words.extend(transaction.files.iter().map(ToString::to_string));
    for removal in &transaction.removals {
        // A dash after its name tells apt to remove a package.
        words.push(format!("{}-", removal.name));
    }
    words
}
