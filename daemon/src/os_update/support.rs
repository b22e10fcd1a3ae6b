//! Refuses a config whose OS settings this host can never apply.

use anyhow::{bail, ensure};
use mco_render::HostConfig;

use super::backend::Backend;
use super::{grub, grubby, kernel_arguments};
use crate::rootfs::Root;

/// A field of the MachineConfig that only some backends can apply.
struct Requirement {
    field: &'static str,
    backends: &'static [Backend],
    /// The same backends, as a message lists them.
    tools: &'static str,
}

const OS_IMAGE: Requirement = Requirement {
    field: "osImageURL",
    backends: &[Backend::RpmOstree, Backend::Bootc],
    tools: "rpm-ostree or bootc",
};

const KERNEL_TYPE: Requirement = Requirement {
    field: "kernelType",
    backends: &[Backend::RpmOstree],
    tools: "rpm-ostree",
};

const EXTENSIONS: Requirement = Requirement {
    field: "extensions",
    backends: &[Backend::RpmOstree],
    tools: "rpm-ostree",
};

const KERNEL_ARGUMENTS: Requirement = Requirement {
    field: "kernelArguments",
    backends: &[Backend::RpmOstree, Backend::Grubby, Backend::Grub],
    tools: "rpm-ostree, grubby or update-grub",
};

impl Requirement {
    fn check(&self, backend: Option<Backend>) -> anyhow::Result<()> {
        ensure!(
            backend.is_some_and(|backend| self.backends.contains(&backend)),
            "spec.{} needs a host with {}, and this is not one; remove it, or move the node to \
             another pool",
            self.field,
            self.tools
        );
        Ok(())
    }
}

/// `old` is the config that the host has.
pub(crate) fn check_supported(
    root: &Root,
    old: &HostConfig,
    config: &HostConfig,
) -> anyhow::Result<()> {
    let backend = Backend::detect(root);
    if !config.os_image().is_empty() {
        OS_IMAGE.check(backend)?;
    }
    if config.kernel_type().is_some() {
        KERNEL_TYPE.check(backend)?;
    }
    if !config.extensions().is_empty() {
        EXTENSIONS.check(backend)?;
    }
    if !config.kernel_arguments().is_empty() {
        KERNEL_ARGUMENTS.check(backend)?;
    }

    if config.kernel_type() == Some("64k-pages") && !cfg!(target_arch = "aarch64") {
        bail!(
            "spec.kernelType 64k-pages needs an aarch64 host; remove it, or move the node to \
             another pool"
        );
    }
    if backend == Some(Backend::Grubby) {
        check_root_device_stays(root, old, config)?;
    }
    check_argument_characters(backend, config.kernel_arguments())
}

fn check_root_device_stays(root: &Root, old: &HostConfig, new: &HostConfig) -> anyhow::Result<()> {
    for argument in new.kernel_arguments() {
        if !grubby::is_root_device(argument) || old.kernel_arguments().contains(argument) {
            continue;
        }
        // The host may run with this root device already, if an earlier config has set it.
        ensure!(
            kernel_arguments::read_running(root)?.contains(argument),
            "spec.kernelArguments: grubby could never take back {argument:?}, which replaces the \
             host's own root device; remove it"
        );
    }
    Ok(())
}

fn check_argument_characters(backend: Option<Backend>, arguments: &[String]) -> anyhow::Result<()> {
    let unsafe_characters = match backend {
        Some(Backend::Grubby) => grubby::UNSAFE_CHARACTERS,
        Some(Backend::Grub) => grub::UNSAFE_CHARACTERS,
        _ => return Ok(()),
    };

    for argument in arguments {
        for character in argument.chars() {
            ensure!(
                !unsafe_characters.contains(character),
                "spec.kernelArguments: this host's boot loader tool would garble the \
                 {character:?} in {argument:?}; write it without"
            );
        }
    }
    Ok(())
}
