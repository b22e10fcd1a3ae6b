//! Asks dnf about the repositories, with a cache of the daemon's own. The host's cache stays as it is.

use std::collections::BTreeMap;

use mco_crds::{PackageVersions, Updates};

use super::output::{self, specify};
use super::{ALL_VERSIONS, Dnf, ONLY_WHAT_IS_ASKED, locks};
use crate::packages::backend::{IfUnreachable, Repositories, Targets};
use crate::packages::change::Move;
use crate::packages::future_settings::{self, FutureFiles};
use crate::packages::inventory::{Inventory, has_version, is_node_software};
use crate::packages::workspace::command_line;

const REPOSITORY_DIRECTORIES: [&str; 3] = [
    "/etc/yum.repos.d",
    "/etc/yum/repos.d",
    "/etc/distro.repos.d",
];
const VARIABLE_DIRECTORIES: [&str; 2] = ["/etc/yum/vars", "/etc/dnf/vars"];
const SETTINGS: &str = "/etc/dnf";

pub(super) struct DnfRepositories<'a> {
    backend: &'a Dnf<'a>,
    /// The program and the options that every command has.
    dnf: Vec<String>,
}

impl<'a> DnfRepositories<'a> {
    pub(super) fn open(
        backend: &'a Dnf<'a>,
        future_files: &FutureFiles,
        if_unreachable: IfUnreachable,
    ) -> anyhow::Result<Self> {
        let workspace = &backend.workspace;
        let mut dnf = command_line(&["dnf"], ONLY_WHAT_IS_ASKED);
        let cache = workspace.create_directory("cache")?;
        dnf.push(format!("--setopt=cachedir={cache}"));
        // A host that could not reach its security updates must not pass for a patched one.
        let skips = if_unreachable == IfUnreachable::Skip;
        dnf.push(format!("--setopt=*.skip_if_unavailable={skips}"));
        for pattern in locks::excluded(&locks::read(workspace.root)?) {
            dnf.push(format!("--exclude={pattern}"));
        }

        let directories = [
            &REPOSITORY_DIRECTORIES[..],
            &VARIABLE_DIRECTORIES,
            &[SETTINGS],
        ]
        .concat();
        if let Some(prefix) = future_settings::stage(workspace, &directories, future_files)? {
            let in_copy = |directory: &str| format!("{prefix}{directory}");
            let repositories = REPOSITORY_DIRECTORIES.map(in_copy).join(",");
            let variables = VARIABLE_DIRECTORIES.map(in_copy).join(",");
            dnf.push(format!("--config={prefix}{SETTINGS}/dnf.conf"));
            dnf.push(format!("--setopt=reposdir={repositories}"));
            dnf.push(format!("--setopt=varsdir={variables}"));
        }

        let refresh = command_line(&dnf, ["--assumeyes", "makecache", "--refresh"]);
        workspace.run("fetch the lists of the repositories", &refresh)?;
        // Every later command must see the same lists.
        dnf.push("--setopt=*.metadata_expire=never".to_owned());
        Ok(Self { backend, dnf })
    }

    fn simulate_install(&self, targets: &Targets) -> anyhow::Result<Vec<Move>> {
        let mut words = command_line(&self.dnf, ["install", "--allowerasing"]);
        for (name, version) in targets {
            words.push(specify(name, version.as_deref()));
        }
        let purpose = "work out the install";
        let moves = self.backend.simulate(purpose, words.clone());
        // Kubernetes' own instructions hold its packages with an `exclude` in their repository.
        if moves.is_err() && targets.keys().any(|name| is_node_software(name)) {
            return self
                .backend
                .simulate(purpose, command_line(&words, [ALL_VERSIONS]));
        }
        moves
    }

    fn available(&self, arguments: &[String]) -> anyhow::Result<BTreeMap<String, Vec<String>>> {
        let query = command_line(
            &["--quiet", "repoquery", output::REPOQUERY_FORMAT],
            arguments,
        );
        let words = command_line(&self.dnf, query);
        let text = self
            .backend
            .workspace
            .run("list the available versions", &words)?;
        Ok(output::parse_repoquery(&text))
    }

    /// Has dnf go through `command` as far as the download and the check of the signatures.
    fn download_for(&self, command: &str, versions: &PackageVersions) -> anyhow::Result<()> {
        let destination = format!("--destdir={}", self.backend.workspace.downloads()?);
        let options = [
            "--assumeyes",
            "--downloadonly",
            "--allowerasing",
            ALL_VERSIONS,
            &destination,
        ];
        let mut words = command_line(&self.dnf, [command].into_iter().chain(options));
        words.extend(specify_all(versions));
        self.backend
            .workspace
            .run("download the packages", &words)?;
        Ok(())
    }
}

impl Repositories for DnfRepositories<'_> {
    fn updates(&self, kind: Updates, inventory: &Inventory) -> anyhow::Result<PackageVersions> {
        let mut words = command_line(&self.dnf, ["upgrade", "--nobest"]);
        if kind == Updates::Security {
            words.push("--security".to_owned());
        }

        let mut updates = PackageVersions::new();
        for one_move in self.backend.simulate("look for updates", words)? {
            if let Some(version) = one_move.to
                && inventory.contains_key(&one_move.name)
                && !has_version(inventory, &one_move.name, &version)
            {
                updates.insert(one_move.name, version);
            }
        }
        Ok(updates)
    }

    fn newer_versions(&self, _: &Inventory) -> anyhow::Result<BTreeMap<String, Vec<String>>> {
        self.available(&["--upgrades".to_owned()])
    }

    /// dnf knows no preferences. So a dependency for which it chooses another version becomes a
    /// target, for as long as that works.
    fn simulate(
        &self,
        targets: &Targets,
        preferred: &PackageVersions,
    ) -> anyhow::Result<Vec<Move>> {
        if targets.is_empty() {
            return Ok(Vec::new());
        }
        let mut targets = targets.clone();
        let mut moves = self.simulate_install(&targets)?;
        loop {
            let corrections = find_corrections(&moves, &targets, preferred);
            if corrections.is_empty() {
                return Ok(moves);
            }
            targets.extend(corrections);
            match self.simulate_install(&targets) {
                Ok(corrected) => moves = corrected,
                Err(_) => return Ok(moves),
            }
        }
    }

    fn download(&self, versions: &PackageVersions) -> anyhow::Result<()> {
        self.download_for("install", versions)
    }

    fn download_installed(&self, versions: &PackageVersions, _: &Inventory) -> anyhow::Result<()> {
        let available = self.available(&command_line(&[ALL_VERSIONS], specify_all(versions)))?;
        let mut versions = versions.clone();
        versions
            .retain(|name, version| available.get(name).is_some_and(|all| all.contains(version)));
        if versions.is_empty() {
            return Ok(());
        }
        self.download_for("reinstall", &versions)
    }
}

/// The preferred version of each package for which dnf was free to choose, and has chosen another.
fn find_corrections(moves: &[Move], targets: &Targets, preferred: &PackageVersions) -> Targets {
    let mut corrections = Targets::new();
    for one_move in moves {
        let name = &one_move.name;
        let Some(version) = preferred.get(name) else {
            continue;
        };
        let was_given_version = matches!(targets.get(name), Some(Some(_)));
        let has_other_version = one_move.to.as_ref().is_some_and(|chosen| chosen != version);
        if has_other_version && !was_given_version {
            corrections.insert(name.clone(), Some(version.clone()));
        }
    }
    corrections
}

fn specify_all(versions: &PackageVersions) -> Vec<String> {
    let versions = versions.iter();
    versions
        .map(|(name, version)| specify(name, Some(version)))
        .collect()
}
