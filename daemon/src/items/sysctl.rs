//! The value of a sysctl in the running kernel. A file in `sysctl.d` sets it again at each boot.

use std::io::Write;

use anyhow::{Context, bail};
use mco_render::node_config::sysctl_path;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use super::item::Item;
use super::kind::{Kind, Moment, Planning};
use crate::rootfs::Root;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sysctl {
    name: String,
    /// `None` if the kernel does not have the sysctl before a module is loaded.
    value: Option<String>,
}

impl Kind for Sysctl {
    fn plan(planning: &mut Planning) -> anyhow::Result<Vec<Item>> {
        let sysctls = &planning.new.node_items().sysctls;
        if !sysctls.is_empty() && !planning.root.exists("/proc/sys") {
            let warning = "sysctls are only written to sysctl.d, because this host runs no kernel";
            planning.warnings.push(warning.to_owned());
            return Ok(Vec::new());
        }

        let mut items = Vec::new();
        for (name, value) in sysctls {
            let item = Item::Sysctl(Self {
                name: name.clone(),
                value: Some(value.clone()),
            });
            let is_installed = planning.installed.contains(&&item);
            if !is_installed && !planning.root.exists(&sysctl_path(name)) && !may_appear(planning) {
                bail!(
                    "this host's kernel has no sysctl {name}; correct the name, or add the module \
                     that provides it to kernelModules"
                );
            }
            items.push(item);
        }
        Ok(items)
    }

    fn name(&self) -> String {
        format!("sysctl {}", self.name)
    }

    fn is_due(&self, moment: Moment) -> bool {
        moment == Moment::Live
    }

    fn apply(&self, root: &Root) -> anyhow::Result<()> {
        let Some(value) = &self.value else {
            return Ok(());
        };
        // A sysctl goes when its module or its network interface does. If it was wanted, the check
        // that follows says so.
        let path = sysctl_path(&self.name);
        if !root.exists(&path) || self.check(root)?.is_none() {
            return Ok(());
        }
        root.open_following_links(&path, OFlags::WRONLY | OFlags::TRUNC)
            .and_then(|mut file| file.write_all(format!("{value}\n").as_bytes()))
            .with_context(|| format!("the kernel refuses {value:?} for sysctl {}", self.name))?;
        crate::checkpoint::checkpoint(format_args!("set sysctl {}", self.name));
        Ok(())
    }

    fn check(&self, root: &Root) -> anyhow::Result<Option<String>> {
        let Some(wanted) = &self.value else {
            return Ok(None);
        };
        let name = &self.name;
        Ok(match self.read(root)? {
            // The kernel separates the numbers of a list with tabs.
            Some(found) if found.split_whitespace().eq(wanted.split_whitespace()) => None,
            Some(found) => Some(format!("sysctl {name} is {found:?}, and not {wanted:?}")),
            None => Some(format!("the kernel has no sysctl {name}")),
        })
    }

    fn plan_undo(&self, root: &Root) -> anyhow::Result<Item> {
        Ok(Item::Sysctl(Self {
            name: self.name.clone(),
            value: self.read(root)?,
        }))
    }
}

impl Sysctl {
    fn read(&self, root: &Root) -> anyhow::Result<Option<String>> {
        let text = root.read(&sysctl_path(&self.name))?;
        Ok(text.map(|text| text.trim().to_owned()))
    }
}

/// Whether the update itself may bring a sysctl that the kernel lacks now.
fn may_appear(planning: &Planning) -> bool {
    let (old, new) = (planning.old, planning.new);
    let adds_modules = !new
        .node_items()
        .kernel_modules
        .is_subset(&old.node_items().kernel_modules);
    let boots_another_kernel = old.os_image() != new.os_image()
        || old.kernel_type() != new.kernel_type()
        || old.kernel_arguments() != new.kernel_arguments();
    adds_modules || boots_another_kernel
}
