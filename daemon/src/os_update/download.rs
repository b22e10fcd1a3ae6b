//! Fetches what a change to the OS needs, before the node is drained.
//!
//! A wrong name, a missing login or an unreachable registry then fails the update while the node
//! still runs its pods. Nothing is stored about a download, and it can be repeated at any time.

use std::path::Path;

use mco_render::{EntryKind, HostConfig};

use super::command::{Command, run_and_sync};
use super::pull_access::{KUBELET_LOGINS, with_pull_access};
use super::{bootc, rpm_ostree};
use crate::programs::is_installed;
use crate::rootfs::Root;

/// The paths at or below which a config can change how the host reaches a registry or a repository.
const PULL_SETTINGS: [&str; 9] = [
    "/etc/containers",
    "/etc/docker/certs.d",
    "/etc/hosts",
    "/etc/ostree",
    "/etc/pki",
    "/etc/resolv.conf",
    "/etc/systemd/system/rpm-ostreed.service.d",
    "/etc/yum.repos.d",
    KUBELET_LOGINS,
];

/// systemd's own settings. Of those, only `DefaultEnvironment=` can give the host a proxy.
const SYSTEMD_SETTINGS: [&str; 2] = ["/etc/systemd/system.conf", "/etc/systemd/system.conf.d"];

/// A certificate authority below this path is trusted only after a reboot. It therefore cannot
/// mend a download of the update that brings it.
const TRUST_SOURCES: &str = "/etc/pki/ca-trust/source";

#[derive(Default)]
pub(crate) struct Download {
    /// The image to which bootc will switch.
    pub(super) bootc_image: Option<String>,
    pub(super) commands: Vec<Command>,
    /// A path or a unit that the update changes, and that the download may depend on.
    pub(super) changed_setting: Option<String>,
}

impl Download {
    pub(crate) fn is_empty(&self) -> bool {
        self.bootc_image.is_none() && self.commands.is_empty()
    }

    /// Returns a warning in place of an error if the update itself may remove the error's cause.
    /// Otherwise a new node could never take a config that brings both an image and its login.
    pub(crate) fn run(&self, root: &Root) -> anyhow::Result<Option<String>> {
        match (self.fetch(root), &self.changed_setting) {
            (Ok(()), _) => Ok(None),
            (Err(error), None) => Err(error),
            (Err(error), Some(setting)) => Ok(Some(format!(
                "the download is tried again after the drain, once {setting:?} has been changed: \
                 {error:#}"
            ))),
        }
    }

    fn fetch(&self, root: &Root) -> anyhow::Result<()> {
        if is_installed(root, "rpm-ostree") {
            rpm_ostree::wait_until_idle(root)?;
        }
        with_pull_access(root, |environment| {
            if let Some(image) = &self.bootc_image {
                bootc::download(root, image, environment)?;
            }
            run_and_sync(root, &self.commands, environment)
        })
    }
}

/// A path or a unit that differs between two configs, and that a download depends on.
pub(super) fn find_changed_setting(old: &HostConfig, new: &HostConfig) -> Option<String> {
    if old.units().get(rpm_ostree::SERVICE) != new.units().get(rpm_ostree::SERVICE) {
        return Some(rpm_ostree::SERVICE.to_owned());
    }
    for path in old.entries().keys().chain(new.entries().keys()) {
        if old.entries().get(path) == new.entries().get(path) {
            continue;
        }
        if is_pull_setting(path)
            || sets_default_environment(old, path)
            || sets_default_environment(new, path)
        {
            return Some(path.clone());
        }
    }
    None
}

fn is_pull_setting(path: &str) -> bool {
    is_at_or_below(path, &PULL_SETTINGS) && !is_at_or_below(path, &[TRUST_SOURCES])
}

fn sets_default_environment(config: &HostConfig, path: &str) -> bool {
    if is_at_or_below(path, &SYSTEMD_SETTINGS)
        && let Some(entry) = config.entries().get(path)
        && let EntryKind::File { contents, .. } = &entry.kind
        && let Some(bytes) = contents.bytes()
    {
        return String::from_utf8_lossy(&bytes).contains("DefaultEnvironment");
    }
    false
}

fn is_at_or_below(path: &str, places: &[&str]) -> bool {
    places
        .iter()
        .any(|place| Path::new(path).starts_with(place))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn may_mend_a_download(path: &str, text: &str) -> bool {
        let source = mco_render::data_url(text.as_bytes());
        let storage = json!({"files": [{"path": path, "contents": {"source": source}}]});
        let spec = json!({"config": {"ignition": {"version": "3.5.0"}, "storage": storage}});
        let new = HostConfig::read("new", &spec).unwrap();
        find_changed_setting(&HostConfig::default(), &new).is_some()
    }

    #[test]
    fn only_a_setting_that_a_download_depends_on_puts_off_its_failure() {
        let systemd = "/etc/systemd/system.conf.d/a.conf";

        assert!(may_mend_a_download("/etc/ostree/auth.json", "{}"));
        assert!(may_mend_a_download(systemd, "DefaultEnvironment=A=b"));
        assert!(!may_mend_a_download(systemd, "DefaultLimitNOFILE=4096"));
        assert!(!may_mend_a_download("/etc/pki/ca-trust/source/a.crt", ""));
    }
}
