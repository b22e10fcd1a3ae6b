//! The commands that take an rpm-ostree host from one config to another.
//!
//! Together they build one staged deployment. rpm-ostree resolves all layered packages anew with
//! each of them, so every step on the way must make sense by itself.

use std::collections::BTreeSet;

use mco_render::HostConfig;

use super::DROP_PENDING;
use super::status::Deployment;
use crate::os_update::bootc;
use crate::os_update::command::{Command, command, push_flags};
use crate::os_update::extension_repository::ExtensionRepository;
use crate::os_update::kernel_arguments::ArgumentChange;
use crate::os_update::packages::{self, DEFAULT_KERNEL};

/// How the host gets the new config's image.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ImageChange {
    /// It has that image, or the config names none.
    Keep,
    /// Through bootc, which also applies the kernel arguments that the image brings.
    Switch,
    /// Through rpm-ostree, which keeps the layered packages.
    Rebase,
}

pub(in crate::os_update) struct Update<'a> {
    pub(in crate::os_update) booted: &'a Deployment,
    pub(in crate::os_update) old: &'a HostConfig,
    pub(in crate::os_update) new: &'a HostConfig,
    pub(in crate::os_update) image_change: ImageChange,
    pub(in crate::os_update) arguments: Option<ArgumentChange<'a>>,
    pub(in crate::os_update) repository: Option<&'a ExtensionRepository>,
}

impl Update<'_> {
    /// The commands that stage the new deployment. There are none if the booted one will do.
    pub(in crate::os_update) fn commands(&self) -> Vec<Command> {
        let changes = self.change_commands();
        if changes.is_empty() {
            return changes;
        }

        // Starting without a pending deployment lets the commands run again after a crash.
        let mut commands = vec![command(&DROP_PENDING)];
        if let Some(repository) = self.repository {
            commands.extend(repository.unpack_commands());
        }
        commands.extend(changes);
        commands
    }

    /// The commands that fetch what [`Self::commands`] will need, and that stage nothing. An image
    /// for bootc is not among it.
    pub(in crate::os_update) fn download_commands(&self) -> Vec<Command> {
        let mut downloads = Vec::new();
        if self.change_commands().is_empty() {
            return downloads;
        }

        if self.image_change == ImageChange::Rebase {
            // The layered packages are left out, since those for the new image are not at hand yet.
            let mut layered = self.layered_extensions();
            layered.extend(self.layered_kernel());
            let mut rebase = self.rebase(&layered);
            rebase.push("--download-only".into());
            downloads.push(rebase);
        } else if self.repository.is_none() {
            downloads.extend(self.package_downloads());
        }
        if !downloads.is_empty() {
            // rpm-ostree would refuse to download what a pending deployment already has.
            downloads.insert(0, command(&DROP_PENDING));
        }
        downloads.extend(self.repository.map(ExtensionRepository::pull_command));
        downloads
    }

    fn package_downloads(&self) -> Vec<Command> {
        let mut downloads = Vec::new();
        if let Some(mut install) = self.install_extensions() {
            install.push("--download-only".into());
            downloads.push(install);
        }

        let new_kernel = packages::for_kernel_type(self.new);
        if self.layered_kernel().is_empty() && !new_kernel.is_empty() {
            // An override cannot be downloaded ahead, but this shows that its packages exist.
            let mut replace = replace_default_kernel(&new_kernel);
            replace.push("--dry-run".into());
            downloads.push(replace);
        }
        downloads
    }

    fn change_commands(&self) -> Vec<Command> {
        let old_kernel = self.layered_kernel();
        let new_kernel = packages::for_kernel_type(self.new);
        // A layered kernel is taken off before a new image, and layered again afterwards.
        let reinstalls_kernel = old_kernel != new_kernel || self.image_change != ImageChange::Keep;

        // The first command takes off the extensions that go. Their repository may be gone already,
        // so no command could resolve them any more.
        let mut leaving = &self.layered_extensions() - &packages::for_extensions(self.new);

        let mut commands = Vec::new();
        if reinstalls_kernel && !old_kernel.is_empty() {
            leaving.extend(old_kernel);
            commands.push(self.restore_default_kernel(&leaving));
            leaving.clear();
        }
        match self.image_change {
            ImageChange::Rebase => commands.push(self.rebase(&leaving)),
            ImageChange::Switch => commands.push(bootc::switch_command(self.new.os_image())),
            ImageChange::Keep if leaving.is_empty() => {}
            ImageChange::Keep => commands.push(uninstall(leaving)),
        }

        commands.extend(self.arguments.map(replace_arguments));
        if reinstalls_kernel && !new_kernel.is_empty() {
            commands.push(replace_default_kernel(&new_kernel));
        }
        commands.extend(self.install_extensions());
        commands
    }

    /// The layered kernel packages that the daemon may remove.
    fn layered_kernel(&self) -> BTreeSet<String> {
        // A kernel that an administrator layered by hand is left alone until a config names one.
        if self.old.kernel_type().is_none() && self.new.kernel_type().is_none() {
            return BTreeSet::new();
        }
        &self.booted.layered_packages & &packages::for_any_kernel_type()
    }

    /// The layered packages that the old config asked for. The others belong to the administrator.
    fn layered_extensions(&self) -> BTreeSet<String> {
        &self.booted.layered_packages & &packages::for_extensions(self.old)
    }

    fn rebase(&self, leaving: &BTreeSet<String>) -> Command {
        let image = format!("ostree-unverified-registry:{}", self.new.os_image());
        // Planning has made sure that no update driver will run after this update.
        let mut rebase = command(&["rpm-ostree", "rebase", "--experimental", "--bypass-driver"]);
        rebase.push(image);
        push_flags(&mut rebase, "--uninstall", leaving);
        rebase
    }

    fn restore_default_kernel(&self, leaving: &BTreeSet<String>) -> Command {
        let mut reset = command(&["rpm-ostree", "override", "reset"]);
        for package in &self.booted.requested_base_removals {
            if DEFAULT_KERNEL.contains(&package.as_str()) {
                reset.push(package.clone());
            }
        }
        push_flags(&mut reset, "--uninstall", leaving);
        reset
    }

    fn install_extensions(&self) -> Option<Command> {
        let missing = &packages::for_extensions(self.new) - &self.booted.layered_packages;
        if missing.is_empty() {
            return None;
        }
        // Without the flag, rpm-ostree refuses a package that the image already has.
        let mut install = command(&["rpm-ostree", "install", "--allow-inactive"]);
        install.extend(missing);
        Some(install)
    }
}

fn uninstall(packages: BTreeSet<String>) -> Command {
    let mut uninstall = command(&["rpm-ostree", "uninstall"]);
    uninstall.extend(packages);
    uninstall
}

fn replace_arguments(arguments: ArgumentChange) -> Command {
    let mut kargs = command(&["rpm-ostree", "kargs"]);
    push_flags(&mut kargs, "--delete-if-present", arguments.old);
    push_flags(&mut kargs, "--append", arguments.new);
    kargs
}

fn replace_default_kernel(kernel: &BTreeSet<String>) -> Command {
    let mut remove = command(&["rpm-ostree", "override", "remove"]);
    remove.extend(DEFAULT_KERNEL.map(String::from));
    push_flags(&mut remove, "--install", kernel);
    remove
}

#[cfg(test)]
mod tests;
