//! Changes kernel arguments, the OS image, the kernel type and extensions through rpm-ostree.
//!
//! The commands of one update together build one pending deployment, which the next boot uses.

use std::collections::BTreeSet;

use anyhow::Context;
use mco_render::HostConfig;
use serde::Deserialize;

use super::command::{Command, command};
use super::extension_repository::ExtensionRepository;
use super::kernel_arguments::ArgumentChange;
use super::packages::{self, DEFAULT_KERNEL};
use crate::programs;
use crate::rootfs::Root;

const DROP_PENDING_DEPLOYMENT: [&str; 3] = ["rpm-ostree", "cleanup", "--pending"];

/// The output of `rpm-ostree status --json`.
#[derive(Deserialize)]
pub(super) struct Status {
    /// The first deployment is the next to boot.
    deployments: Vec<Deployment>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Deployment {
    pub(super) id: String,
    booted: bool,
    container_image_reference: String,
    #[serde(rename = "requested-packages")]
    pub(super) layered_packages: BTreeSet<String>,
    /// The packages that have been removed from the base image.
    requested_base_removals: BTreeSet<String>,
}

impl Status {
    pub(super) fn read(root: &Root) -> anyhow::Result<Self> {
        let json = programs::run(root, &["rpm-ostree", "status", "--json"])?;
        serde_json::from_str(&json).context("rpm-ostree status cannot be read")
    }

    pub(super) fn booted(&self) -> anyhow::Result<&Deployment> {
        self.deployments
            .iter()
            .find(|deployment| deployment.booted)
            .context("rpm-ostree shows no booted deployment")
    }

    /// The command that makes the deployment `id` the next to boot, unless it already is.
    pub(super) fn rollback_command(&self, id: &str) -> anyhow::Result<Option<Command>> {
        if let Some(next_to_boot) = self.deployments.first()
            && next_to_boot.id == id
        {
            return Ok(None);
        }
        if self.booted()?.id == id {
            return Ok(Some(command(&DROP_PENDING_DEPLOYMENT)));
        }
        Ok(Some(command(&["rpm-ostree", "rollback"])))
    }
}

impl Deployment {
    /// The deployment's image, without the transport in front of it.
    pub(super) fn image(&self) -> &str {
        let reference = &self.container_image_reference;
        for transport in ["docker://", "registry:", "containers-storage:"] {
            if let Some((_, image)) = reference.split_once(transport) {
                return image;
            }
        }
        reference
    }

    /// The commands that take this deployment, the booted one, from one config to another.
    pub(super) fn update_commands(
        &self,
        old: &HostConfig,
        new: &HostConfig,
        arguments: Option<ArgumentChange>,
        repository: Option<&ExtensionRepository>,
    ) -> Vec<Command> {
        let changes = self.change_commands(old, new, arguments);
        if changes.is_empty() {
            return changes;
        }

        // Starting without a pending deployment lets the commands run again after a crash.
        let mut commands = vec![command(&DROP_PENDING_DEPLOYMENT)];
        if let Some(repository) = repository {
            commands.extend(repository.unpack_commands());
        }
        commands.extend(changes);
        commands
    }

    fn change_commands(
        &self,
        old: &HostConfig,
        new: &HostConfig,
        arguments: Option<ArgumentChange>,
    ) -> Vec<Command> {
        let changes_image = !new.os_image().is_empty() && new.os_image() != self.image();
        let old_kernel = self.managed_kernel_packages(old, new);
        let new_kernel = packages::for_kernel_type(new);
        // A layered kernel is taken off before a new image, and layered again afterwards.
        let reinstalls_kernel = old_kernel != new_kernel || changes_image;

        let mut commands = Vec::new();
        if reinstalls_kernel && !old_kernel.is_empty() {
            commands.push(self.restore_default_kernel(&old_kernel));
        }
        if changes_image {
            let image = format!("ostree-unverified-registry:{}", new.os_image());
            commands.push(command(&["rpm-ostree", "rebase", "--experimental", &image]));
        }
        if let Some(arguments) = arguments {
            commands.push(replace_arguments(arguments));
        }
        if reinstalls_kernel && !new_kernel.is_empty() {
            commands.push(replace_default_kernel(&new_kernel));
        }
        if let Some(command) = self.change_extensions(old, new) {
            commands.push(command);
        }
        commands
    }

    /// The layered kernel packages that the daemon may remove.
    fn managed_kernel_packages(&self, old: &HostConfig, new: &HostConfig) -> BTreeSet<String> {
        // A kernel that an administrator layered by hand is left alone until a config names one.
        if old.kernel_type().is_none() && new.kernel_type().is_none() {
            return BTreeSet::new();
        }
        &self.layered_packages & &packages::for_any_kernel_type()
    }

    fn restore_default_kernel(&self, layered_kernel: &BTreeSet<String>) -> Command {
        let mut command = command(&["rpm-ostree", "override", "reset"]);
        for package in &self.requested_base_removals {
            if DEFAULT_KERNEL.contains(&package.as_str()) {
                command.push(package.clone());
            }
        }
        push_flags(&mut command, "--uninstall", layered_kernel);
        command
    }

    /// Packages that neither config asks for belong to the administrator, and stay.
    fn change_extensions(&self, old: &HostConfig, new: &HostConfig) -> Option<Command> {
        let desired = packages::for_extensions(new);
        let layered_for_old = &self.layered_packages & &packages::for_extensions(old);
        let to_install = &desired - &self.layered_packages;
        let to_uninstall = &layered_for_old - &desired;

        if !to_install.is_empty() {
            let mut command = command(&["rpm-ostree", "install"]);
            command.extend(to_install);
            push_flags(&mut command, "--uninstall", &to_uninstall);
            return Some(command);
        }
        if !to_uninstall.is_empty() {
            let mut command = command(&["rpm-ostree", "uninstall"]);
            command.extend(to_uninstall);
            return Some(command);
        }
        None
    }
}

fn replace_arguments(arguments: ArgumentChange) -> Command {
    let mut command = command(&["rpm-ostree", "kargs"]);
    push_flags(&mut command, "--delete-if-present", arguments.old);
    push_flags(&mut command, "--append", arguments.new);
    command
}

fn replace_default_kernel(kernel: &BTreeSet<String>) -> Command {
    let mut command = command(&["rpm-ostree", "override", "remove"]);
    command.extend(DEFAULT_KERNEL.map(String::from));
    push_flags(&mut command, "--install", kernel);
    command
}

/// Appends `flag=value` for each value.
fn push_flags<'a>(command: &mut Command, flag: &str, values: impl IntoIterator<Item = &'a String>) {
    for value in values {
        command.push(format!("{flag}={value}"));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::os_update::kernel_arguments::WriteArguments;

    fn status(deployments: Value) -> Status {
        serde_json::from_value(json!({"deployments": deployments})).unwrap()
    }

    fn booted_spec() -> Value {
        json!({
            "osImageURL": "example.com/os:1",
            "kernelType": "realtime",
            "extensions": ["usbguard"],
            "kernelArguments": ["a"],
        })
    }

    /// A host that has booted with [`booted_spec`]. Its administrator has also layered htop and
    /// sysstat, and removed nano.
    fn booted_deployment() -> Value {
        json!({
            "booted": true,
            "container-image-reference": "ostree-unverified-registry:example.com/os:1",
            "requested-packages": [
                "htop",
                "kernel-rt-core",
                "kernel-rt-modules",
                "kernel-rt-modules-extra",
                "sysstat",
                "usbguard",
            ],
            "requested-base-removals": ["kernel", "nano"],
        })
    }

    /// The arguments of each command that takes the booted host to `spec`.
    fn commands_to(spec: &Value) -> Vec<String> {
        let old = HostConfig::read("old", &booted_spec()).unwrap();
        let new = HostConfig::read("new", spec).unwrap();
        let arguments = ArgumentChange::between(
            old.kernel_arguments(),
            new.kernel_arguments(),
            WriteArguments::IfChanged,
        );

        let status = status(json!([booted_deployment()]));
        let booted = status.booted().unwrap();
        let commands = booted.update_commands(&old, &new, arguments, None);
        commands.iter().map(|words| words[1..].join(" ")).collect()
    }

    /// The arguments of the command that returns to the deployment "old".
    fn rollback_from(deployments: Value) -> Option<String> {
        let command = status(deployments).rollback_command("old").unwrap()?;
        Some(command[1..].join(" "))
    }

    #[test]
    fn the_booted_config_needs_no_commands() {
        assert_eq!(commands_to(&booted_spec()), Vec::<String>::new());
    }

    #[test]
    fn a_new_image_takes_the_kernel_off_and_puts_it_back() {
        let spec = json!({
            "osImageURL": "example.com/os:2",
            "kernelType": "realtime",
            "extensions": ["kerberos"],
            "kernelArguments": ["b b a"],
        });

        let expected = [
            "cleanup --pending",
            "override reset kernel --uninstall=kernel-rt-core --uninstall=kernel-rt-modules \
             --uninstall=kernel-rt-modules-extra",
            "rebase --experimental ostree-unverified-registry:example.com/os:2",
            "kargs --delete-if-present=a --append=b --append=b --append=a",
            "override remove kernel kernel-core kernel-modules kernel-modules-core \
             kernel-modules-extra --install=kernel-rt-core --install=kernel-rt-modules \
             --install=kernel-rt-modules-extra",
            "install krb5-workstation libkadm5 --uninstall=usbguard",
        ];
        assert_eq!(commands_to(&spec), expected);
    }

    #[test]
    fn rolls_back_from_each_point_of_an_update() {
        let not_staged = json!([{"id": "old", "booted": true}]);
        assert_eq!(rollback_from(not_staged), None);

        let staged = json!([{"id": "new"}, {"id": "old", "booted": true}]);
        assert_eq!(rollback_from(staged).unwrap(), "cleanup --pending");

        let rebooted = json!([{"id": "new", "booted": true}, {"id": "old"}]);
        assert_eq!(rollback_from(rebooted).unwrap(), "rollback");

        let rolled_back = json!([{"id": "old"}, {"id": "new", "booted": true}]);
        assert_eq!(rollback_from(rolled_back), None);
    }
}
