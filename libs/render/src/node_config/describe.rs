//! Describes the items of NodeConfigs for people to read.

use std::collections::BTreeSet;

use mco_crds::OnChange;

use super::items::{Account, FileContents, UnitPart};
use crate::description::Description;
use crate::host::HostConfig;
use crate::item::Item;
use crate::plan::actions_of;

/// How much of a secret's version is shown. It is random, and only has to tell two values apart.
const VERSION_DIGITS: usize = 8;

impl HostConfig {
    /// Describes an item of a kind that only NodeConfigs have.
    pub(crate) fn describe_node_item(&self, item: &Item) -> Option<Description> {
        let items = &self.node_items;
        let mut description = Description::default();
        match item {
            Item::Block(path) => {
                let mut text = String::new();
                for (name, block) in items.blocks_in(path)? {
                    text += &block.with_markers(name);
                    description.add_actions(block.on_change.as_ref());
                }
                description.contents = Some(text.into());
            }
            Item::Sysctl(name) => description.set("value", items.sysctls.get(name)?),
            Item::KernelModule(name) if items.kernel_modules.contains(name) => {}
            Item::TrustedCa(name) => {
                let ca = items.trusted_cas.get(name)?;
                description.contents = Some(ca.certificates.concat().into());
                description.add_actions(ca.on_change.as_ref());
            }
            Item::RegistryMirror(registry) => {
                description.set("mirrors", items.registry_mirrors.get(registry)?.join(", "));
            }
            Item::Account(name) => description = describe_account(items.users.get(name)?),
            Item::Check(name) => {
                let check = items.checks.get(name)?;
                description.set("command", serde_json::json!(check.command));
                description.set("timeout", format!("{}s", check.timeout_seconds));
            }
            Item::Package(name) => {
                if let Some(version) = &items.packages.get(name)?.version {
                    description.set("version", version);
                }
            }
            Item::Hook(list, name) => {
                let mut hooks = items.hooks.list(list).iter().enumerate();
                let (index, hook) = hooks.find(|(_, hook)| hook.name == *name)?;
                description.set("command", serde_json::json!(hook.command));
                description.set("position", index + 1);
                description.set("timeout", format!("{}s", hook.timeout_seconds));
            }
            _ => return None,
        }
        Some(description)
    }

    /// Adds what a NodeConfig says about a path, a unit or a drop-in.
    pub(crate) fn add_node_details(&self, item: &Item, description: &mut Description) {
        let items = &self.node_items;
        match item {
            Item::Path(path) if let Some(file) = items.whole_file(path) => {
                description.add_actions(file.on_change.as_ref());
                match &file.contents {
                    FileContents::Template(template) if !self.is_filled(path) => {
                        description.set("type", "template");
                        description.contents = Some(template.clone().into());
                    }
                    FileContents::Secret(secret) => {
                        let version = secret.value.version.chars().take(VERSION_DIGITS);
                        description.set(
                            "secret",
                            format!("{}/{}", secret.from.name, secret.from.key),
                        );
                        description.set("version", version.collect::<String>());
                        description.contents = None;
                    }
                    _ => {}
                }
            }
            Item::Unit(name) if let Some(unit) = items.units.get(name) => {
                if let Some(state) = unit.state {
                    description.set("state", state);
                }
                for (part, on_change) in &unit.parts {
                    if !matches!(part, UnitPart::Dropin(_)) {
                        description.add_actions(on_change.as_ref());
                    }
                }
            }
            Item::Dropin(unit, name) => {
                let on_change = items.unit_part(unit, &UnitPart::Dropin(name.clone()));
                description.add_actions(on_change.and_then(Option::as_ref));
            }
            _ => {}
        }
    }
}

impl Description {
    /// Adds to the attribute `onChange`. Several NodeConfigs may have a part in one item.
    fn add_actions(&mut self, on_change: Option<&OnChange>) {
        let Some(on_change) = on_change else {
            return;
        };
        let earlier = self.attributes.remove("onChange").unwrap_or_default();
        let mut actions = BTreeSet::from_iter(earlier.split(", ").map(str::to_owned));
        actions.extend(actions_of(on_change).iter().map(ToString::to_string));
        actions.retain(|action| !action.is_empty() && action != "none");
        if actions.is_empty() {
            actions.insert("none".to_owned());
        }
        self.set("onChange", Vec::from_iter(actions).join(", "));
    }
}

fn describe_account(account: &Account) -> Description {
    let mut description = Description::default();
    if !account.groups.is_empty() {
        description.set("groups", Vec::from_iter(account.groups.clone()).join(","));
    }
    if let Some(uid) = account.uid {
        description.set("uid", uid);
    }
    if let Some(shell) = &account.shell {
        description.set("shell", shell);
    }
    if !account.ssh_keys.is_empty() {
        description.contents = Some(account.authorized_keys().into());
    }
    description
}
