//! Whether a kernel module is loaded. A file in `modules-load.d` loads it again at each boot.

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::item::Item;
use super::kind::{Kind, Moment, Planning};
use crate::checkpoint::checkpoint;
use crate::programs;
use crate::rootfs::{Root, path};

const LOADED_MODULES: &str = "/sys/module";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Module {
    /// The name as the kernel spells it, with underscores for dashes.
    name: String,
    is_loaded: bool,
}

impl Kind for Module {
    fn plan(planning: &mut Planning) -> anyhow::Result<Vec<Item>> {
        let root = planning.root;
        let names = &planning.new.node_items().kernel_modules;
        if !names.is_empty() && !root.exists(LOADED_MODULES) {
            let warning =
                "modules are only written to modules-load.d, because this host runs no kernel";
            planning.warnings.push(warning.to_owned());
            return Ok(Vec::new());
        }

        let mut items = Vec::new();
        for name in names {
            let module = Self {
                name: name.replace('-', "_"),
                is_loaded: true,
            };
            if !module.is_in_kernel(root)? {
                programs::run(root, &["modprobe", "--dry-run", &module.name]).with_context(
                    || format!("this host cannot load the kernel module {name}; check its name"),
                )?;
            }
            let item = Item::Module(module);
            if !items.contains(&item) {
                items.push(item);
            }
        }
        Ok(items)
    }

    fn name(&self) -> String {
        format!("kernel module {}", self.name)
    }

    fn is_due(&self, moment: Moment) -> bool {
        moment == Moment::Live
    }

    fn apply(&self, root: &Root) -> anyhow::Result<()> {
        if self.is_in_kernel(root)? == self.is_loaded {
            return Ok(());
        }
        if self.is_loaded {
            programs::run(root, &["modprobe", &self.name])?;
        } else if let Err(error) = programs::run(root, &["modprobe", "--remove", &self.name]) {
            // A module that is in use cannot be unloaded, and the next boot leaves it out.
            tracing::warn!("{} stays loaded: {error:#}", self.name);
        }
        checkpoint(format_args!("ran modprobe for {}", self.name));
        Ok(())
    }

    fn check(&self, root: &Root) -> anyhow::Result<Option<String>> {
        let is_missing = self.is_loaded && !self.is_in_kernel(root)?;
        Ok(is_missing.then(|| format!("kernel module {} is not loaded", self.name)))
    }

    fn plan_undo(&self, root: &Root) -> anyhow::Result<Item> {
        Ok(Item::Module(Self {
            name: self.name.clone(),
            is_loaded: self.is_in_kernel(root)?,
        }))
    }
}

impl Module {
    /// A module that is built into the kernel shows in `/sys/module` only if it has parameters.
    fn is_in_kernel(&self, root: &Root) -> anyhow::Result<bool> {
        if root.exists(&path::join(LOADED_MODULES, &self.name)) {
            return Ok(true);
        }
        let release = root.read("/proc/sys/kernel/osrelease")?.unwrap_or_default();
        let list = format!("/lib/modules/{}/modules.builtin", release.trim());
        let built_in = root.read(&list)?.unwrap_or_default();
        let file_name = format!("{}.ko", self.name);
        let mut files = built_in.lines().map(path::file_name);
        Ok(files.any(|file| file.replace('-', "_") == file_name))
    }
}
