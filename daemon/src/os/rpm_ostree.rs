//! Everything through rpm-ostree. Its commands build one pending deployment, which the next boot takes.

use std::collections::BTreeSet;

use anyhow::Context;
use mco_render::HostConfig;
use serde::Deserialize;

use super::{Command, command};
use crate::disk::Root;
use crate::system::program;

const STOCK_KERNEL: &str =
    "kernel kernel-core kernel-modules kernel-modules-core kernel-modules-extra";
const KERNELS: [(&str, &str); 2] = [
    (
        "realtime",
        "kernel-rt-core kernel-rt-modules kernel-rt-modules-extra",
    ),
    (
        "64k-pages",
        "kernel-64k-core kernel-64k-modules kernel-64k-modules-core kernel-64k-modules-extra",
    ),
];
const EXTENSIONS: [(&str, &str); 7] = [
    (
        "ipsec",
        "NetworkManager-libreswan libreswan openvswitch3.5-ipsec",
    ),
    ("kerberos", "krb5-workstation libkadm5"),
    ("kernel-devel", "kernel-devel kernel-headers"),
    ("sandboxed-containers", "kata-containers"),
    ("sysstat", "sysstat"),
    ("two-node-ha", "fence-agents-all pacemaker pcs"),
    ("usbguard", "usbguard"),
];

fn listed(table: &[(&str, &str)], pick: impl Fn(&str) -> bool) -> BTreeSet<String> {
    table
        .iter()
        .filter(|(name, _)| pick(name))
        .flat_map(|(_, packages)| command(packages.split(' ')))
        .collect()
}

fn kernel_packages(config: &HostConfig) -> BTreeSet<String> {
    listed(&KERNELS, |name| config.kernel_type() == Some(name))
}

fn extension_packages(config: &HostConfig) -> BTreeSet<String> {
    listed(&EXTENSIONS, |name| config.extensions().contains(name))
}

/// The packages that a config layers.
pub(super) fn packages(config: &HostConfig) -> BTreeSet<String> {
    &kernel_packages(config) | &extension_packages(config)
}

#[derive(Deserialize)]
pub(super) struct Status {
    /// The first is the next to boot.
    deployments: Vec<Deployment>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Deployment {
    pub(super) id: String,
    booted: bool,
    container_image_reference: String,
    pub(super) requested_packages: BTreeSet<String>,
    requested_base_removals: BTreeSet<String>,
}

impl Deployment {
    /// Without its transport.
    pub(super) fn image(&self) -> &str {
        let reference = &*self.container_image_reference;
        let after = |mark| Some(reference.split_once(mark)?.1);
        after("docker://")
            .or(after("registry:"))
            .or(after("containers-storage:"))
            .unwrap_or(reference)
    }
}

impl Status {
    pub(super) fn read(root: &Root) -> anyhow::Result<Self> {
        serde_json::from_str(&program::run(root, &["rpm-ostree", "status", "--json"])?)
            .context("rpm-ostree status cannot be read")
    }

    pub(super) fn booted(&self) -> anyhow::Result<&Deployment> {
        self.deployments
            .iter()
            .find(|deployment| deployment.booted)
            .context("rpm-ostree shows no booted deployment")
    }

    /// They start by dropping any pending deployment, so they can run again after a crash.
    pub(super) fn commands(
        &self,
        old: &HostConfig,
        new: &HostConfig,
        arguments: Option<(&[String], &[String])>,
        source: Option<&ExtensionSource>,
    ) -> anyhow::Result<Vec<Command>> {
        let booted = self.booted()?;
        let (layered, mut commands) = (&booted.requested_packages, Vec::new());
        let mut add =
            |head: &[&str], tail: Vec<String>| {
                commands.extend((!tail.is_empty()).then(|| {
                    [command(["rpm-ostree"]), command(head.iter().copied()), tail].concat()
                }));
            };
        let image =
            Some(new.os_image()).filter(|image| !image.is_empty() && *image != booted.image());
        // A kernel that an administrator swapped in by hand is ours to touch only once a config names one.
        let has_kernel = old.kernel_type().is_some() || new.kernel_type().is_some();
        let (kernel, wanted_kernel) = (
            layered & &listed(&KERNELS, |_| has_kernel),
            kernel_packages(new),
        );
        let swaps_kernel = kernel != wanted_kernel || image.is_some();

        if swaps_kernel && !kernel.is_empty() {
            let removed = booted
                .requested_base_removals
                .iter()
                .filter(|package| STOCK_KERNEL.split(' ').any(|stock| stock == *package));
            add(
                &["override", "reset"],
                removed
                    .cloned()
                    .chain(flags("--uninstall", &kernel))
                    .collect(),
            );
        }
        add(
            &["rebase", "--experimental"],
            Vec::from_iter(image.map(|image| format!("ostree-unverified-registry:{image}"))),
        );
        if let Some((before, after)) = arguments {
            add(
                &["kargs"],
                flags("--delete-if-present", before)
                    .chain(flags("--append", after))
                    .collect(),
            );
        }
        if swaps_kernel && !wanted_kernel.is_empty() {
            add(
                &["override", "remove"],
                command(STOCK_KERNEL.split(' '))
                    .into_iter()
                    .chain(flags("--install", &wanted_kernel))
                    .collect(),
            );
        }
        let (wanted, ours) = (extension_packages(new), layered & &extension_packages(old));
        let (install, uninstall) = (&wanted - layered, &ours - &wanted);
        match install.is_empty() {
            true => add(&["uninstall"], uninstall.into_iter().collect()),
            false => add(
                &["install"],
                install
                    .into_iter()
                    .chain(flags("--uninstall", &uninstall))
                    .collect(),
            ),
        }
        if !commands.is_empty() {
            let first = [command(["rpm-ostree", "cleanup", "--pending"])];
            commands.splice(
                ..0,
                first
                    .into_iter()
                    .chain(source.into_iter().flat_map(ExtensionSource::commands)),
            );
        }
        Ok(commands)
    }

    /// What makes the deployment `id` the next to boot.
    pub(super) fn return_to(&self, id: &str) -> anyhow::Result<Option<Command>> {
        Ok(match self.deployments.first() {
            Some(next) if next.id == id => None,
            _ if self.booted()?.id == id => Some(command(["rpm-ostree", "cleanup", "--pending"])),
            _ => Some(command(["rpm-ostree", "rollback"])),
        })
    }
}

fn flags<'a>(
    flag: &'a str,
    values: impl IntoIterator<Item = &'a String>,
) -> impl Iterator<Item = String> {
    values
        .into_iter()
        .map(move |value| format!("{flag}={value}"))
}

/// An image that holds a package repository, and where that is unpacked.
pub(super) struct ExtensionSource {
    image: String,
    directory: String,
    has_pull_secret: bool,
}

impl ExtensionSource {
    const PULL_SECRET: &str = "/var/lib/kubelet/config.json";

    pub(super) fn of(root: &Root, config: &HostConfig, state_directory: &str) -> Option<Self> {
        (!config.extensions_image().is_empty() && !packages(config).is_empty()).then(|| Self {
            image: config.extensions_image().into(),
            directory: format!("{state_directory}/extensions"),
            has_pull_secret: root.exists(Self::PULL_SECRET),
        })
    }

    pub(super) fn repository(&self) -> (&'static str, String) {
        let text = format!(
            "[coreos-extensions]\nenabled=1\nmetadata_expire=1m\nbaseurl=file://{}\ngpgcheck=0\n",
            self.directory
        );
        ("/etc/yum.repos.d/coreos-extensions.repo", text)
    }

    fn commands(&self) -> [Command; 4] {
        const CONTAINER: &str = "machine-config-extensions";
        let secret = self
            .has_pull_secret
            .then_some(["--authfile", Self::PULL_SECRET])
            .into_iter()
            .flatten();
        let create = [
            "podman",
            "create",
            "--replace",
            "--network=none",
            "--name",
            CONTAINER,
        ]
        .into_iter()
        .chain(secret);
        [
            command(create.chain([&*self.image, "true"])),
            command(["rm", "-rf", &self.directory]),
            command([
                "podman",
                "cp",
                &format!("{CONTAINER}:/usr/share/rpm-ostree/extensions"),
                &self.directory,
            ]),
            command(["podman", "rm", CONTAINER]),
        ]
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn status(deployments: Value) -> Status {
        serde_json::from_value(json!({"deployments": deployments})).unwrap()
    }

    fn commands(booted: Value, old: Value, new: Value) -> Vec<String> {
        let [old, new] = [old, new].map(|spec| HostConfig::read("c", &spec).unwrap());
        let arguments =
            Some((old.kernel_arguments(), new.kernel_arguments())).filter(|(old, new)| old != new);
        status(json!([booted]))
            .commands(&old, &new, arguments, None)
            .unwrap()
            .iter()
            .map(|words| words[1..].join(" "))
            .collect()
    }

    #[test]
    fn a_new_image_takes_the_kernel_off_and_puts_it_back() {
        let booted = json!({
            "booted": true,
            "container-image-reference": "ostree-unverified-registry:example.com/os:1",
            "requested-packages": ["htop", "kernel-rt-core", "kernel-rt-modules", "kernel-rt-modules-extra", "sysstat", "usbguard"],
            "requested-base-removals": ["kernel", "nano"],
        });
        let old = json!({"osImageURL": "example.com/os:1", "kernelType": "realtime", "extensions": ["usbguard"], "kernelArguments": ["a"]});
        assert_eq!(commands(booted.clone(), old.clone(), old.clone()), [""; 0]);

        let new = json!({"osImageURL": "example.com/os:2", "kernelType": "realtime", "extensions": ["kerberos"], "kernelArguments": ["b b a"]});
        let rt = |flag| {
            format!(
                "--{flag}=kernel-rt-core --{flag}=kernel-rt-modules --{flag}=kernel-rt-modules-extra"
            )
        };
        let expected = [
            "cleanup --pending",
            &format!("override reset kernel {}", rt("uninstall")),
            "rebase --experimental ostree-unverified-registry:example.com/os:2",
            "kargs --delete-if-present=a --append=b --append=b --append=a",
            &format!("override remove {STOCK_KERNEL} {}", rt("install")),
            "install krb5-workstation libkadm5 --uninstall=usbguard",
        ];
        assert_eq!(commands(booted, old, new), expected);
    }

    #[test]
    fn finds_the_way_back_from_each_point() {
        let back = |deployments| {
            status(deployments)
                .return_to("old")
                .unwrap()
                .map(|words| words[1..].join(" "))
        };
        assert_eq!(back(json!([{"id": "old", "booted": true}])), None);
        assert_eq!(
            back(json!([{"id": "new"}, {"id": "old", "booted": true}])).unwrap(),
            "cleanup --pending"
        );
        assert_eq!(
            back(json!([{"id": "new", "booted": true}, {"id": "old"}])).unwrap(),
            "rollback"
        );
        assert_eq!(
            back(json!([{"id": "old"}, {"id": "new", "booted": true}])),
            None
        );
    }
}
