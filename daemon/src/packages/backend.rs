//! What the daemon needs of a package manager. [`apt`](super::apt) and [`dnf`](super::dnf) provide it,
//! and all decisions are made elsewhere.

use std::collections::{BTreeMap, BTreeSet};

use mco_crds::{PackageVersions, Updates};

use super::change::{Move, PackageChange, PackageFile};
use super::future_settings::FutureFiles;
use super::inventory::Inventory;

/// The packages to install, each with its version if that matters.
pub(super) type Targets = BTreeMap<String, Option<String>>;

/// The names that a package needs others to provide, and those that it provides.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Relations {
    pub(super) needs: BTreeSet<String>,
    pub(super) provides: BTreeSet<String>,
}

/// What is left to do of a change, in the form that a package manager takes.
#[derive(Default)]
pub(super) struct Transaction<'a> {
    pub(super) files: Vec<&'a str>,
    pub(super) removals: Vec<&'a Move>,
}

/// Whether a change is being made or taken back.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forward,
    Back,
}

/// What to do about a repository whose lists cannot be fetched.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfUnreachable {
    Fail,
    Skip,
}

/// A package manager, as far as it works without the network.
pub(super) trait Backend {
    /// Fails if the daemon cannot drive this version of the package manager.
    fn ensure_supported(&self) -> anyhow::Result<()>;

    /// The file on which the package manager holds a lock while it changes packages.
    fn lock_file(&self) -> &'static str;

    /// Files of which one changes whenever a package or a hold does.
    fn database_files(&self) -> &'static [&'static str];

    fn inventory(&self) -> anyhow::Result<Inventory>;

    /// The installed packages that are marked as having come as dependencies.
    fn automatic_packages(&self, inventory: &Inventory) -> anyhow::Result<BTreeSet<String>>;

    /// The relations of the installed packages, and of those in `files`. What a package provides is
    /// complete only for the `candidates`.
    fn relations(
        &self,
        candidates: &BTreeSet<String>,
        files: &[&PackageFile],
    ) -> anyhow::Result<BTreeMap<String, Relations>>;

    /// Says what is in each of these files.
    fn read_files(&self, paths: &[String]) -> anyhow::Result<Vec<PackageFile>>;

    /// Fails if the host could not hold a package, even after these moves.
    fn check_can_hold(&self, moves: &[Move]) -> anyhow::Result<()>;

    /// Fetches the lists of the repositories that the host has once it has the `future_files`.
    fn open_repositories(
        &self,
        future_files: &FutureFiles,
        if_unreachable: IfUnreachable,
    ) -> anyhow::Result<Box<dyn Repositories + '_>>;

    /// Mends what an interrupted try at the change has left, if anything, so that [`Self::install`] can
    /// go on.
    fn repair(&self, change: &PackageChange, direction: Direction) -> anyhow::Result<()>;

    /// Fails if the output of a successful install shows that a package's script has failed.
    fn check_scripts(&self, output: &str) -> anyhow::Result<()>;

    /// The moves that the package manager's solver would choose in [`Self::install`].
    fn foresee(&self, transaction: &Transaction) -> anyhow::Result<Vec<Move>>;

    fn install(&self, transaction: &Transaction, direction: Direction) -> anyhow::Result<()>;

    /// Holds each of these packages at its installed version, or stops holding it.
    fn set_holds(&self, holds: &BTreeMap<&str, bool>) -> anyhow::Result<()>;

    fn set_automatic(&self, names: &[&str], is_automatic: bool) -> anyhow::Result<()>;

    /// Why the host needs a reboot, if the package manager says so.
    fn ask_whether_to_reboot(&self) -> anyhow::Result<Option<String>>;
}

/// The repositories of a host, whose lists have been fetched. Holds count for nothing here.
pub(super) trait Repositories {
    /// The version that the package manager would upgrade each installed package to.
    fn updates(&self, kind: Updates, inventory: &Inventory) -> anyhow::Result<PackageVersions>;

    /// All available versions of installed packages that are newer than the installed one.
    fn newer_versions(
        &self,
        inventory: &Inventory,
    ) -> anyhow::Result<BTreeMap<String, Vec<String>>>;

    /// The moves that installing the targets takes. Where there is a choice, a package gets its
    /// `preferred` version. Without targets, this only shows that the package manager works.
    fn simulate(&self, targets: &Targets, preferred: &PackageVersions)
    -> anyhow::Result<Vec<Move>>;

    /// Downloads these versions, and checks their signatures.
    fn download(&self, versions: &PackageVersions) -> anyhow::Result<()>;

    /// Gets a file for as many of these installed versions as it can.
    fn download_installed(
        &self,
        versions: &PackageVersions,
        inventory: &Inventory,
    ) -> anyhow::Result<()>;
}
