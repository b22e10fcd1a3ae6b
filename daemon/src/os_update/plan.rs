//! Plans the change to the OS between two configs. Planning asks the backend for its state, but
//! changes nothing.

use mco_render::HostConfig;

use super::backend::Backend;
use super::change::{OsChange, OsRollback};
use super::expected::ExpectedOs;
use super::extension_repository::ExtensionRepository;
use super::kernel_arguments::{self, ArgumentChange, WriteArguments};
use super::{bootc, grub, grubby, packages, rpm_ostree};
use crate::managed_paths::ExtraFile;
use crate::rootfs::Root;

pub(crate) struct OsPlan {
    pub(crate) change: OsChange,
    pub(crate) expected: ExpectedOs,
    /// Files that the commands read, and that must be written before the commands run.
    pub(crate) files: Vec<ExtraFile>,
}

pub(crate) fn plan(
    root: &Root,
    old: &HostConfig,
    new: &HostConfig,
    write_arguments: WriteArguments,
    state_directory: &str,
) -> anyhow::Result<OsPlan> {
    let mut plan = OsPlan {
        change: OsChange::default(),
        expected: ExpectedOs::of(new),
        files: Vec::new(),
    };

    let arguments = ArgumentChange::between(
        old.kernel_arguments(),
        new.kernel_arguments(),
        write_arguments,
    );
    if let Some(arguments) = arguments {
        let running = kernel_arguments::read_running(root)?;
        plan.change.dropped_arguments = arguments.dropped(&running);
    }
    plan.change.dropped_packages = &packages::layered_by(old) - &packages::layered_by(new);

    match Backend::detect(root) {
        Some(Backend::RpmOstree) => {
            plan.add_rpm_ostree(root, old, new, arguments, state_directory)?;
        }
        Some(Backend::Bootc) => plan.add_bootc(root, new)?,
        Some(Backend::Grubby) => plan.add_grubby(root, arguments)?,
        Some(Backend::Grub) => plan.add_grub(new, arguments),
        None => {}
    }

    if plan.change.commands.is_empty() {
        plan.change.rollback = None;
    }
    Ok(plan)
}

impl OsPlan {
    fn add_rpm_ostree(
        &mut self,
        root: &Root,
        old: &HostConfig,
        new: &HostConfig,
        arguments: Option<ArgumentChange>,
        state_directory: &str,
    ) -> anyhow::Result<()> {
        if arguments.is_none() && !sets_image_or_packages(old) && !sets_image_or_packages(new) {
            return Ok(());
        }

        let status = rpm_ostree::Status::read(root)?;
        let repository = ExtensionRepository::of(root, new, state_directory);
        if let Some(repository) = &repository {
            self.files.push(repository.repo_file());
        }

        let booted = status.booted()?;
        self.change.commands = booted.update_commands(old, new, arguments, repository.as_ref());
        self.change.rollback = Some(OsRollback::RpmOstree(booted.id.clone()));
        Ok(())
    }

    fn add_bootc(&mut self, root: &Root, new: &HostConfig) -> anyhow::Result<()> {
        if !sets_image_or_packages(new) {
            return Ok(());
        }

        let status = bootc::Status::read(root)?;
        self.change.commands = status.update_commands(new.os_image());
        self.change.rollback = Some(OsRollback::Bootc(status.booted_id()));
        Ok(())
    }

    fn add_grubby(&mut self, root: &Root, arguments: Option<ArgumentChange>) -> anyhow::Result<()> {
        let Some(arguments) = arguments else {
            return Ok(());
        };

        let commands = grubby::commands(&grubby::read_default_arguments(root)?, arguments);
        self.change.commands = vec![commands.update];
        self.change.rollback = Some(OsRollback::Run(commands.rollback));
        Ok(())
    }

    fn add_grub(&mut self, new: &HostConfig, arguments: Option<ArgumentChange>) {
        // The drop-in is a managed path, so it must be listed even when it does not change.
        if !new.kernel_arguments().is_empty() {
            self.files.push(grub::dropin(new.kernel_arguments()));
        }
        if arguments.is_some() {
            self.change.commands = vec![grub::update_command()];
            // An undo restores the old drop-in first, so the same command rolls back.
            self.change.rollback = Some(OsRollback::Run(grub::update_command()));
        }
    }
}

fn sets_image_or_packages(config: &HostConfig) -> bool {
    !config.os_image().is_empty()
        || config.kernel_type().is_some()
        || !config.extensions().is_empty()
}
