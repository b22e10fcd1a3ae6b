//! Kernel arguments, the OS image, the kernel type and extensions, through whichever tool the host has.
//!
//! A change is planned as commands that can safely run twice, and is kept in the journal with the way back.

mod arguments;
mod bootc;
mod grub;
mod grubby;
mod rpm_ostree;

use std::collections::BTreeSet;

use anyhow::{bail, ensure};
use mco_render::HostConfig;
use serde::{Deserialize, Serialize};

use crate::checkpoint::checkpoint;
use crate::disk::Root;
use crate::system::program;

/// A program and its arguments.
type Command = Vec<String>;

fn command<'a>(words: impl IntoIterator<Item = &'a str>) -> Command {
    words.into_iter().map(Into::into).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Backend {
    RpmOstree,
    Bootc,
    Grubby,
    Grub,
}

impl Backend {
    fn of(root: &Root) -> Option<Self> {
        let candidates = match root.exists("/run/ostree-booted") {
            true => [("rpm-ostree", Self::RpmOstree), ("bootc", Self::Bootc)],
            false => [("grubby", Self::Grubby), ("update-grub", Self::Grub)],
        };
        candidates
            .into_iter()
            .find_map(|(name, backend)| program::is_installed(root, name).then_some(backend))
    }
}

/// Its JSON is part of the stored state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Change {
    forward: Vec<Command>,
    backward: Option<Backward>,
    /// Kernel arguments that must be gone afterwards.
    dropped_arguments: Vec<String>,
    /// Likewise for layered packages.
    dropped_packages: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Backward {
    Run(Command),
    /// Return to the deployment with this id.
    RpmOstree(String),
    Bootc(String),
}

/// What a config expects of the running system. Its JSON is part of the stored state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Booted {
    arguments: Vec<String>,
    /// Empty for any.
    image: String,
    /// Those that must be layered.
    packages: BTreeSet<String>,
}

pub(crate) struct Plan {
    pub(crate) change: Change,
    pub(crate) booted: Booted,
    /// Files that the commands read, each with its text.
    pub(crate) files: Vec<(&'static str, String)>,
}

/// Why this host cannot have `config` at all.
pub(crate) fn check(root: &Root, config: &HostConfig) -> anyhow::Result<()> {
    let backend = Backend::of(root);
    let layers = backend == Some(Backend::RpmOstree);
    for (field, is_set, is_possible, tools) in [
        (
            "osImageURL",
            !config.os_image().is_empty(),
            layers || backend == Some(Backend::Bootc),
            "rpm-ostree or bootc",
        ),
        (
            "kernelType",
            config.kernel_type().is_some(),
            layers,
            "rpm-ostree",
        ),
        (
            "extensions",
            !config.extensions().is_empty(),
            layers,
            "rpm-ostree",
        ),
        (
            "kernelArguments",
            !config.kernel_arguments().is_empty(),
            backend.is_some_and(|backend| backend != Backend::Bootc),
            "rpm-ostree, grubby or update-grub",
        ),
    ] {
        ensure!(
            is_possible || !is_set,
            "spec.{field} needs a host with {tools}, and this is not one; remove it, or move the node to another pool"
        );
    }
    if config.kernel_type() == Some("64k-pages") && !cfg!(target_arch = "aarch64") {
        bail!(
            "spec.kernelType 64k-pages needs an aarch64 host; remove it, or move the node to another pool"
        );
    }
    let unsafe_characters = match backend {
        Some(Backend::Grubby) => grubby::UNSAFE,
        Some(Backend::Grub) => grub::UNSAFE,
        _ => "",
    };
    for argument in config.kernel_arguments() {
        if let Some(found) = argument.chars().find(|c| unsafe_characters.contains(*c)) {
            bail!(
                "spec.kernelArguments: this host's boot loader tool would garble the {found:?} in {argument:?}; write it without"
            );
        }
    }
    Ok(())
}

/// With `again`, kernel arguments are written even if the two configs agree on them.
pub(crate) fn plan(
    root: &Root,
    old: &HostConfig,
    new: &HostConfig,
    again: bool,
    state_directory: &str,
) -> anyhow::Result<Plan> {
    let (before, after) = (old.kernel_arguments(), new.kernel_arguments());
    let mut plan = Plan {
        change: Change::default(),
        booted: Booted {
            arguments: after.into(),
            image: new.os_image().into(),
            packages: rpm_ostree::packages(new),
        },
        files: Vec::new(),
    };
    let arguments = (before != after || again && !after.is_empty()).then_some((before, after));
    let has_os = |config: &HostConfig| {
        !config.os_image().is_empty()
            || config.kernel_type().is_some()
            || !config.extensions().is_empty()
    };
    let change = &mut plan.change;
    change.dropped_packages = &rpm_ostree::packages(old) - &plan.booted.packages;
    if arguments.is_some() {
        change.dropped_arguments = arguments::dropped(&arguments::running(root)?, before, after);
    }
    match Backend::of(root) {
        Some(Backend::RpmOstree) if arguments.is_some() || has_os(old) || has_os(new) => {
            let status = rpm_ostree::Status::read(root)?;
            let source = rpm_ostree::ExtensionSource::of(root, new, state_directory);
            plan.files
                .extend(source.as_ref().map(rpm_ostree::ExtensionSource::repository));
            change.forward = status.commands(old, new, arguments, source.as_ref())?;
            change.backward = Some(Backward::RpmOstree(status.booted()?.id.clone()));
        }
        Some(Backend::Bootc) if has_os(new) => {
            let status = bootc::Status::read(root)?;
            change.forward = status.commands(new.os_image());
            change.backward = Some(Backward::Bootc(status.booted_id()));
        }
        Some(Backend::Grubby) if arguments.is_some() => {
            let (forward, backward) = grubby::commands(&grubby::current(root)?, before, after);
            (change.forward, change.backward) = (vec![forward], Some(Backward::Run(backward)));
        }
        Some(Backend::Grub) => {
            plan.files.extend(grub::dropin(after));
            change
                .forward
                .extend(arguments.map(|_| command(["update-grub"])));
            change.backward = Some(Backward::Run(command(["update-grub"])));
        }
        _ => {}
    }
    change.backward.take_if(|_| change.forward.is_empty());
    Ok(plan)
}

impl Change {
    pub(crate) fn apply(&self, root: &Root) -> anyhow::Result<()> {
        self.forward
            .iter()
            .try_for_each(|command| run(root, command))
    }

    /// `booted` is whether the host may have booted with the change.
    pub(crate) fn undo(&self, root: &Root, booted: bool) -> anyhow::Result<()> {
        let command = match &self.backward {
            None => None,
            // The tool may be what failed, and has then changed nothing. Insisting would keep the node from recovering.
            Some(Backward::Run(command)) if !booted => {
                run(root, command).unwrap_or_else(|error| tracing::warn!("{error:#}"));
                None
            }
            Some(Backward::Run(command)) => Some(command.clone()),
            Some(Backward::RpmOstree(id)) => rpm_ostree::Status::read(root)?.return_to(id)?,
            Some(Backward::Bootc(id)) => bootc::Status::read(root)?.return_to(id),
        };
        command.map_or(Ok(()), |command| run(root, &command))
    }

    /// How the running system shows that the change did not take.
    pub(crate) fn mismatch(&self, root: &Root, booted: &Booted) -> anyhow::Result<Option<String>> {
        if !self.dropped_arguments.is_empty() {
            let left = arguments::among(&self.dropped_arguments, &arguments::running(root)?);
            if !left.is_empty() {
                return Ok(Some(format!("unexpected kernel arguments: {left:?}")));
            }
        }
        if !self.dropped_packages.is_empty() {
            let left = &self.dropped_packages
                & &rpm_ostree::Status::read(root)?.booted()?.requested_packages;
            if !left.is_empty() {
                return Ok(Some(format!("unexpected layered packages: {left:?}")));
            }
        }
        booted.mismatch(root)
    }
}

impl Booted {
    pub(crate) fn mismatch(&self, root: &Root) -> anyhow::Result<Option<String>> {
        if !self.arguments.is_empty() {
            let missing = arguments::missing(&arguments::running(root)?, &self.arguments);
            if !missing.is_empty() {
                return Ok(Some(format!(
                    "missing expected kernel arguments: {missing:?}"
                )));
            }
        }
        let (image, packages) = match Backend::of(root)
            .filter(|_| !self.image.is_empty() || !self.packages.is_empty())
        {
            Some(Backend::RpmOstree) => {
                let status = rpm_ostree::Status::read(root)?;
                (
                    status.booted()?.image().to_owned(),
                    status.booted()?.requested_packages.clone(),
                )
            }
            Some(Backend::Bootc) => (
                bootc::Status::read(root)?.booted_image().to_owned(),
                BTreeSet::new(),
            ),
            _ => Default::default(),
        };
        Ok(if !self.image.is_empty() && self.image != image {
            Some(format!(
                "expected target osImageURL {:?}, have {image:?}",
                self.image
            ))
        } else {
            let missing = Some(&self.packages - &packages).filter(|missing| !missing.is_empty());
            missing.map(|missing| format!("missing expected packages: {missing:?}"))
        })
    }
}

fn run(root: &Root, command: &Command) -> anyhow::Result<()> {
    tracing::info!(?command, "running");
    program::run(root, command)?;
    // These tools do not all sync what they write.
    rustix::fs::sync();
    checkpoint(format_args!("ran {command:?}"));
    Ok(())
}
