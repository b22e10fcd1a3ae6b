//! Joins the NodeConfigs of one pool, which have been found to be free of conflicts.

use std::collections::BTreeSet;

use super::carrier::{Carrier, is_carrier};
use super::items::{FileContents, Hook, NodeItems};
use crate::ignition::{Config, List};
use crate::kernel_arguments::{may_repeat, split_arguments};
use crate::source::Source;

/// Gives the merged Ignition config one carrier with the items of all `sources`.
pub(crate) fn merge_carriers(merged: &mut Config, sources: &[&Source]) {
    let mut items = NodeItems::default();
    // Hooks run in the order of their NodeConfigs' names, whichever roles those have.
    let mut carriers = Vec::from_iter(sources.iter().filter_map(|source| source.carrier()));
    carriers.sort_by_key(|carrier| &carrier.node_config);
    for carrier in carriers {
        add_items(&mut items, carrier.items.clone());
    }
    items.sort();

    if items.is_empty() {
        merged.storage.files.retain(|file| !is_carrier(file));
    } else if let Some(file) = merged
        .storage
        .files
        .iter_mut()
        .find(|file| is_carrier(file))
    {
        file.contents.source = Some(Carrier::new(None, items).to_data_url());
    }
}

fn add_items(merged: &mut NodeItems, items: NodeItems) {
    // Every field is named here, so that the compiler points out a new one that is not merged.
    let NodeItems {
        files,
        units,
        sysctls,
        kernel_modules,
        trusted_cas,
        registry_mirrors,
        users,
        checks,
        packages,
        hooks,
    } = items;

    for (path, mut file) in files {
        if let FileContents::Blocks(blocks) = &mut file.contents
            && let Some(earlier_blocks) = merged.blocks_in(&path)
        {
            blocks.extend(earlier_blocks.clone());
        }
        merged.files.insert(path, file);
    }
    for (name, unit) in units {
        let merged_unit = merged.units.entry(name).or_default();
        merged_unit.state = unit.state.or(merged_unit.state);
        merged_unit.parts.extend(unit.parts);
    }
    merged.sysctls.extend(sysctls);
    merged.kernel_modules.extend(kernel_modules);
    merged.trusted_cas.extend(trusted_cas);
    merged.registry_mirrors.extend(registry_mirrors);
    merged.users.extend(users);
    merged.checks.extend(checks);
    for (name, package) in packages {
        // A version holds, even if another NodeConfig would take any.
        let merged_package = merged.packages.entry(name).or_default();
        if package.version.is_some() {
            *merged_package = package;
        }
    }
    add_hooks(&mut merged.hooks.before_drain, hooks.before_drain);
    add_hooks(&mut merged.hooks.before_reboot, hooks.before_reboot);
    add_hooks(&mut merged.hooks.after_update, hooks.after_update);
}

/// A hook that several NodeConfigs have runs once, at the first of its places.
fn add_hooks(merged: &mut Vec<Hook>, hooks: Vec<Hook>) {
    for hook in hooks {
        if !merged.contains(&hook) {
            merged.push(hook);
        }
    }
}

/// Adds a NodeConfig's kernel arguments, without those that the pool has already. Repeating one
/// would change nothing, and would cost every node a reboot.
pub(crate) fn add_kernel_arguments(merged: &mut List<String>, arguments: &List<String>) {
    let earlier = merged.iter().flat_map(|item| split_arguments(item));
    let earlier: BTreeSet<String> = earlier.map(str::to_owned).collect();
    for argument in arguments.iter().flat_map(|item| split_arguments(item)) {
        if may_repeat(argument) || !earlier.contains(argument) {
            merged.push(argument.to_owned());
        }
    }
}
