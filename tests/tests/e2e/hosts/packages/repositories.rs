//! Repositories on the host itself, which a test fills with packages for apt or for dnf.

use serde_json::{Value, json};

use crate::hosts::container::{Container, HostFile};
use crate::hosts::service::HostSort;

const SET_UP: &str = include_str!("../../../../fixtures/hosts/set-up-repositories.sh");
const REPOSITORY: &str = include_str!("../../../../fixtures/hosts/repository.sh");

/// The package manager that a host uses. The image has both.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::hosts) enum Manager {
    Apt,
    Dnf,
}

impl Manager {
    /// A host that has the empty repositories `main` and `security`. A config can add `extra`.
    pub(in crate::hosts) fn host(self) -> HostSort {
        let name = match self {
            Self::Apt => "apt",
            Self::Dnf => "dnf",
        };
        let before_daemon = format!(
            "[Unit]\n\
             Before=daemon.service\n\
             ConditionPathExists=!/srv/repositories\n\
             [Service]\n\
             Type=oneshot\n\
             Environment=HOME=/root\n\
             ExecStart=/usr/local/bin/set-up-repositories {name}\n"
        );

        let mut sort = HostSort::plain();
        sort.files = vec![
            HostFile::program("/usr/local/bin/set-up-repositories", SET_UP),
            HostFile::program("/usr/local/bin/repository", REPOSITORY),
            HostFile::new(
                "/usr/lib/systemd/system/repositories.service",
                before_daemon,
            ),
            HostFile::new(
                "/usr/lib/systemd/system/multi-user.target.d/repositories.conf",
                "[Unit]\nWants=repositories.service\n",
            ),
        ];
        sort
    }

    /// The entries of a NodeConfig's `files` that add the repository in this directory, with a key.
    pub(super) fn repository_files(self, directory: &str, key: &str) -> Vec<Value> {
        let key_path = "/etc/keys/extra.asc";
        let (path, text) = match self {
            Self::Apt => (
                "/etc/apt/sources.list.d/extra.list",
                format!("deb [signed-by={key_path}] file:{directory} test-extra main\n"),
            ),
            Self::Dnf => (
                "/etc/yum.repos.d/extra.repo",
                format!(
                    "[extra]\nbaseurl=file://{directory}\ngpgcheck=1\ngpgkey=file://{key_path}\n"
                ),
            ),
        };
        vec![
            json!({"path": path, "text": text, "onChange": {}}),
            json!({"path": key_path, "text": key, "onChange": {}}),
        ]
    }

    /// The command with which a person does this, as in `dnf remove tool`.
    pub(super) fn by_hand(self, action: &str, name: &str) -> String {
        match (self, action) {
            (Self::Apt, "hold") => format!("apt-mark hold {name}"),
            (Self::Dnf, "hold") => format!("dnf versionlock add {name}"),
            (Self::Apt, _) => format!("apt-get update && apt-get --yes {action} {name}"),
            (Self::Dnf, _) => format!("dnf --refresh --assumeyes {action} {name}"),
        }
    }
}

/// In these methods, `package` is a name and a version, such as `tool 1.0-1`.
impl Container {
    /// Publishes a package in `main`, `security` or `extra`. `repository.sh` lists the settings,
    /// such as `depends=lib >= 2` and `script=touch /run/reboot-required`.
    pub(in crate::hosts) fn publish(&self, repository: &str, package: &str, settings: &[&str]) {
        let mut script = format!("repository publish {repository} {package}");
        for setting in settings {
            script += &format!(" '{}'", setting.replace('\'', r"'\''"));
        }
        self.sh(&script);
    }

    /// Publishes a package in `main`, and installs it as a person would.
    pub(in crate::hosts) fn preinstall(&self, package: &str, settings: &[&str]) {
        self.publish("main", package, settings);
        self.sh(&format!("repository install {package}"));
    }

    /// The installed version of a package, which is empty if the host lacks it.
    pub(in crate::hosts) fn version_of(&self, name: &str) -> String {
        self.sh(&format!("repository installed {name}"))
    }

    /// The installed versions of some packages, with `-` for each that the host lacks.
    pub(in crate::hosts) fn versions_of(&self, names: &str) -> String {
        let script = format!(
            "for name in {names}; do echo $(repository installed $name | grep . || echo -); done"
        );
        self.sh(&script).replace('\n', ", ")
    }

    /// The held packages, as the package manager itself lists them.
    pub(super) fn held_packages(&self) -> String {
        self.sh("repository held | sort | xargs")
    }
}
