//! Asks apt about the repositories, with lists of the daemon's own. The host's lists stay as they are.

use std::collections::BTreeMap;

use mco_crds::{PackageVersions, Updates};

use super::output::{self, Offers};
use super::repack::repack;
use super::{AS_ROOT, ONLY_WHAT_IS_ASKED};
use crate::packages::backend::{IfUnreachable, Repositories, Targets};
use crate::packages::change::Move;
use crate::packages::future_settings::{self, FutureFiles};
use crate::packages::inventory::{Inventory, is_same_version, without_architecture};
use crate::packages::workspace::{Workspace, command_line, failure};
use crate::rootfs::{FinalLink, path};

const SETTINGS: &str = "/etc/apt";

pub(super) struct AptRepositories<'a> {
    workspace: &'a Workspace<'a>,
    /// The directory with the settings, which may be a copy.
    settings: String,
    /// The words that go before apt's name on a command line.
    environment: Vec<String>,
    options: Vec<String>,
}

impl<'a> AptRepositories<'a> {
    pub(super) fn open(
        workspace: &'a Workspace<'a>,
        future_files: &FutureFiles,
        if_unreachable: IfUnreachable,
    ) -> anyhow::Result<Self> {
        let mut settings = SETTINGS.to_owned();
        let mut environment = Vec::new();
        if let Some(prefix) = future_settings::stage(workspace, &[SETTINGS], future_files)? {
            settings = format!("{prefix}{SETTINGS}");
            // An option would come too late, because apt reads its settings before its options.
            let text = format!("Dir::Etc \"{settings}\";\n");
            let path = workspace.write("apt.conf", text.as_bytes())?;
            environment = vec!["env".to_owned(), format!("APT_CONFIG={path}")];
        }

        workspace.create_directory("lists/partial")?;
        workspace.create_directory("cache/archives/partial")?;
        let options = vec![
            format!("--option=Dir::State::Lists={}", workspace.path("lists")),
            format!("--option=Dir::Cache={}", workspace.path("cache")),
            "--option=Acquire::Languages=none".to_owned(),
            AS_ROOT.to_owned(),
        ];
        let repositories = Self {
            workspace,
            settings,
            environment,
            options,
        };

        // By itself, apt only warns of a repository that it cannot reach.
        let update = ["update", "--option=APT::Update::Error-Mode=any"];
        let words = repositories.command("apt-get", update);
        let updated = workspace.run("fetch the lists of the repositories", &words);
        if if_unreachable == IfUnreachable::Fail {
            updated?;
        }
        Ok(repositories)
    }

    fn command<T: ToString>(
        &self,
        program: &str,
        rest: impl IntoIterator<Item = T>,
    ) -> Vec<String> {
        let mut start = command_line(&self.environment, [program]);
        start.extend_from_slice(&self.options);
        command_line(&start, rest)
    }

    fn offers<'b>(
        &self,
        names: impl IntoIterator<Item = &'b String>,
    ) -> anyhow::Result<BTreeMap<String, Offers>> {
        let arguments = command_line(&["policy", "--option=APT::Cmd::Pattern-Only=true"], names);
        let words = self.command("apt-cache", arguments);
        let text = self.workspace.run("list the available versions", &words)?;
        Ok(output::parse_policy(&text))
    }

    /// Those of the versions that a repository has.
    fn only_available(&self, mut versions: PackageVersions) -> anyhow::Result<PackageVersions> {
        let offers = self.offers(versions.keys())?;
        versions.retain(|name, version| {
            let offers = offers.get(name);
            offers.is_some_and(|offers| offers.is_available(version))
        });
        Ok(versions)
    }

    /// Writes one file with the host's pins and, after them, pins for these versions. The first pin for
    /// a version prevails.
    fn write_preferences(&self, preferred: &PackageVersions) -> anyhow::Result<String> {
        let root = self.workspace.root;
        let directory = format!("{}/preferences.d", self.settings);
        let mut own_files = root.children(&root.canonical(&directory, FinalLink::Follow)?)?;
        own_files.retain(|file| file.ends_with(".pref") || !path::file_name(file).contains('.'));
        own_files.sort();
        own_files.insert(0, format!("{}/preferences", self.settings));

        let mut text = String::new();
        for file in own_files {
            text += &root.read_lossy(&file)?.unwrap_or_default();
            text += "\n\n";
        }
        for (name, version) in preferred {
            // Below 1000, a pin causes no downgrade.
            text += &format!("Package: {name}\nPin: version {version}\nPin-Priority: 999\n\n");
        }
        self.workspace.write("preferences", text.as_bytes())
    }

    /// A download that has failed may have left a part of a file, named like `tool_1%3a2.0-1_all.deb`.
    fn remove_unfinished_downloads(&self, versions: &PackageVersions) -> anyhow::Result<()> {
        for file in self.workspace.downloaded_packages()? {
            let is_for = |(name, version): (&String, &String)| {
                let start = format!(
                    "{}_{}_",
                    without_architecture(name),
                    version.replace(':', "%3a")
                );
                path::file_name(&file).starts_with(&start)
            };
            if versions.iter().any(is_for) {
                self.workspace.root.remove(&file)?;
            }
        }
        Ok(())
    }

    /// apt wants a version with its epoch, which a config may leave out.
    fn spell_out(&self, targets: &Targets) -> anyhow::Result<Vec<String>> {
        let offers = self.offers(targets.keys())?;
        let mut words = Vec::new();
        for (name, version) in targets {
            let Some(version) = version else {
                words.push(name.clone());
                continue;
            };
            let mut available = offers.get(name).into_iter().flat_map(Offers::available);
            let whole = available.find(|offered| is_same_version(version, offered));
            words.push(format!("{name}={}", whole.unwrap_or(version)));
        }
        Ok(words)
    }
}

impl Repositories for AptRepositories<'_> {
    fn updates(&self, kind: Updates, inventory: &Inventory) -> anyhow::Result<PackageVersions> {
        let mut updates = PackageVersions::new();
        for (name, offers) in self.offers(inventory.keys())? {
            if let Some(version) = offers.update(kind) {
                updates.insert(name, version.to_owned());
            }
        }
        Ok(updates)
    }

    fn newer_versions(
        &self,
        inventory: &Inventory,
    ) -> anyhow::Result<BTreeMap<String, Vec<String>>> {
        let offers = self.offers(inventory.keys())?.into_iter();
        Ok(offers
            .map(|(name, offers)| (name, offers.newer()))
            .collect())
    }

    fn simulate(
        &self,
        targets: &Targets,
        preferred: &PackageVersions,
    ) -> anyhow::Result<Vec<Move>> {
        let preferences = self.write_preferences(preferred)?;
        let mut arguments = command_line(&["install", "--simulate"], ONLY_WHAT_IS_ASKED);
        arguments.push(format!("--option=Dir::Etc::Preferences={preferences}"));
        arguments.push("--option=Dir::Etc::PreferencesParts=/dev/null".to_owned());

        // apt tries only one version of each dependency. If another is needed, it says which.
        let mut targets = targets.clone();
        loop {
            let arguments = command_line(&arguments, self.spell_out(&targets)?);
            let answer = self
                .workspace
                .try_run(&self.command("apt-get", arguments))?;
            let text = String::from_utf8_lossy(&answer.stdout);
            if answer.status.success() {
                return Ok(output::parse_moves(&text));
            }

            let mut needed = output::parse_exact_needs(&text);
            needed.retain(|name, _| targets.get(name).is_none_or(Option::is_none));
            let needed = self.only_available(needed)?;
            if needed.is_empty() {
                return Err(failure("work out the install", &answer));
            }
            for (name, version) in needed {
                targets.insert(name, Some(version));
            }
        }
    }

    fn download(&self, versions: &PackageVersions) -> anyhow::Result<()> {
        let versions = versions
            .iter()
            .map(|(name, version)| format!("{name}={version}"));
        let download = self.command("apt-get", command_line(&["download"], versions));
        // apt downloads into its working directory.
        let directory = format!("--chdir={}", self.workspace.downloads()?);
        let words = command_line(&["env", &directory], download);
        self.workspace.run("download the packages", &words)?;
        Ok(())
    }

    /// Debian and Ubuntu drop a version from their repositories as soon as it has a successor.
    fn download_installed(
        &self,
        versions: &PackageVersions,
        inventory: &Inventory,
    ) -> anyhow::Result<()> {
        let mut available = self.only_available(versions.clone())?;
        // The lists may be older than the repository.
        if !available.is_empty()
            && let Err(error) = self.download(&available)
        {
            tracing::warn!("{error:#}, so the installed ones are saved instead");
            self.remove_unfinished_downloads(&available)?;
            available.clear();
        }

        for (name, installed) in inventory {
            if versions.contains_key(name) && !available.contains_key(name) {
                repack(self.workspace, name, installed)?;
            }
        }
        Ok(())
    }
}
