//! Finds out whether the host's OS asks for a reboot.

use std::sync::PoisonError;

use mco_common::listing;

use super::handle::Host;
use super::reboot_answer::{ChangeTimes, RebootAnswer};
use crate::rootfs::FinalLink;

/// Debian, Ubuntu, Flatcar and bootc create this file.
const REBOOT_REQUIRED: &str = "/run/reboot-required";
/// Debian and Ubuntu list here the packages that have asked.
const ASKING_PACKAGES: &str = "/run/reboot-required.pkgs";
/// SUSE creates this file.
const REBOOT_NEEDED: &str = "/run/reboot-needed";
const STAGED_DEPLOYMENT: &str = "/run/ostree/staged-deployment";
/// While this exists, a reboot does not boot the staged deployment.
const STAGED_DEPLOYMENT_LOCK: &str = "/run/ostree/staged-deployment-locked";

const SIGNAL_FILES: [&str; 5] = [
    REBOOT_REQUIRED,
    ASKING_PACKAGES,
    REBOOT_NEEDED,
    STAGED_DEPLOYMENT,
    STAGED_DEPLOYMENT_LOCK,
];

/// The reason is on the Node, which many programs cache.
const MAX_REASON_BYTES: usize = 300;

/// The OS's request for a reboot.
#[derive(Clone, PartialEq)]
pub(super) struct RebootSignal {
    pub(super) reason: String,
    /// Changes when the OS asks again, even for the same reason.
    pub(super) stamp: String,
}

impl RebootSignal {
    /// The packages that the reason names, as in `/run/reboot-required exists, for libc6, dbus`.
    pub(super) fn packages(&self) -> impl Iterator<Item = &str> {
        let list = self.reason.split_once(", for ").map(|(_, list)| list);
        list.into_iter().flat_map(|list| list.split(", "))
    }
}

impl Host {
    /// Changes whenever a signal or a package may have. This runs no program, so it can be polled.
    pub(crate) fn signs_of_maintenance(&self) -> ChangeTimes {
        let mut files = self.package_database_files();
        files.extend(SIGNAL_FILES.map(str::to_owned));
        self.change_times(&files)
    }

    /// For callers that act on the answer. An error means that dnf cannot tell, even when asked again.
    pub(super) fn find_reboot_signal(&self) -> Result<Option<RebootSignal>, String> {
        let known = self.reboot_answer.lock();
        known
            .unwrap_or_else(PoisonError::into_inner)
            .take_if(|answer| answer.reason.is_err());
        self.read_reboot_signal()
    }

    fn read_reboot_signal(&self) -> Result<Option<RebootSignal>, String> {
        let reason = match self.describe_signal_file() {
            Some(reason) => Some(reason),
            None => self.ask_package_manager()?,
        };
        let Some(reason) = reason else {
            return Ok(None);
        };

        let ChangeTimes(times) = self.change_times(&SIGNAL_FILES.map(str::to_owned));
        let latest_change = times.into_iter().flatten().max().unwrap_or_default();
        Ok(Some(RebootSignal {
            stamp: format!("{latest_change} {reason}"),
            reason: reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned(),
        }))
    }

    /// For callers that only report. A dnf that cannot tell gives no signal.
    pub(super) fn reboot_signal(&self) -> Option<RebootSignal> {
        self.read_reboot_signal().unwrap_or_default()
    }

    fn describe_signal_file(&self) -> Option<String> {
        let root = &self.root;
        if root.exists(REBOOT_REQUIRED) {
            let packages = root.read_lossy(ASKING_PACKAGES).unwrap_or_default();
            return Some(describe_reboot_required(&packages.unwrap_or_default()));
        }
        if root.exists(REBOOT_NEEDED) {
            return Some(format!("{REBOOT_NEEDED} exists"));
        }
        if root.exists(STAGED_DEPLOYMENT) && !root.exists(STAGED_DEPLOYMENT_LOCK) {
            return Some("an OSTree deployment is staged".to_owned());
        }
        None
    }

    fn ask_package_manager(&self) -> Result<Option<String>, String> {
        let database = self.change_times(&self.package_database_files());
        let mut known = self
            .reboot_answer
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(answer) = &*known
            && answer.database == database
        {
            return answer.reason.clone();
        }
        if !self.has_package_manager() {
            return Ok(None);
        }

        let reason = self.with_packages(|packages| packages.ask_whether_to_reboot());
        let reason =
            reason.map_err(|error| format!("cannot tell whether a reboot is needed: {error:#}"));
        if let Err(problem) = &reason {
            tracing::warn!("{problem}");
        }
        *known = Some(RebootAnswer {
            database,
            reason: reason.clone(),
        });
        reason
    }

    fn change_times(&self, files: &[String]) -> ChangeTimes {
        let changed_at = |file: &String| {
            let path = self.root.canonical(file, FinalLink::Follow).ok()?;
            self.root.changed_at(&path).ok()?
        };
        ChangeTimes(files.iter().map(changed_at).collect())
    }
}

/// `packages` has one name on each line, and repeats a package that has asked twice.
fn describe_reboot_required(packages: &str) -> String {
    let mut names = Vec::from_iter(packages.split_whitespace());
    names.retain(|name| name.chars().all(|letter| letter.is_ascii_graphic()));
    names.sort_unstable();
    names.dedup();
    if names.is_empty() {
        return format!("{REBOOT_REQUIRED} exists");
    }
    let listed = listing(&names, names.len(), ", ");
    format!("{REBOOT_REQUIRED} exists, for {listed}")
}
