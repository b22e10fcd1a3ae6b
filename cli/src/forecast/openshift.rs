//! Warns where OpenShift's own operator would do something other than the forecast says.

use std::collections::{BTreeMap, BTreeSet};

use mco_manifests::{Object, Problem};
use mco_render::plan::Plan;
use mco_render::{Item, Rendered, Severity};
use serde_json::{Value, json};

const KERNEL_ARGUMENTS: &str = "kernelArguments";
const EXTENSIONS: &str = "extensions";

/// Compares a pool's render before and after a change in the way that OpenShift does.
pub(super) fn warn_where_openshift_differs(
    pool: &Object,
    old: &Rendered,
    new: &Rendered,
    plan: &Plan,
    problems: &mut Vec<Problem>,
) {
    let old_spec = json!(old.spec);
    let new_spec = json!(new.spec);

    if changes_directories_or_links(&old_spec, &new_spec) {
        let problem =
            "OpenShift refuses a change to directories or links, and would mark the pool degraded";
        let remedy = "create them with a tmpfiles.d file";
        problems.push(pool.problem(Severity::Warning, &[], problem, remedy));
    }

    let respelled = respelled_entries(&old_spec, &new_spec, plan);
    if !respelled.is_empty() {
        let problem = format!(
            "OpenShift compares spelling, not meaning, and may reboot nodes over: {}",
            respelled.join(", ")
        );
        let remedy = "keep the encoding, the order and the defaults as they are in the cluster";
        problems.push(pool.problem(Severity::Warning, &[], &problem, remedy));
    }
}

fn changes_directories_or_links(old_spec: &Value, new_spec: &Value) -> bool {
    let old = &old_spec["config"]["storage"];
    let new = &new_spec["config"]["storage"];

    // OpenShift does allow the removal of all links.
    let changes_links = old["links"] != new["links"] && !new["links"].is_null();
    changes_links || old["directories"] != new["directories"]
}

/// The sorted names of the entries whose JSON differs, although the plan finds no change in them.
fn respelled_entries<'a>(old_spec: &'a Value, new_spec: &'a Value, plan: &Plan) -> Vec<&'a str> {
    let old_entries = entries_by_name(old_spec);
    let new_entries = entries_by_name(new_spec);

    let mut names = BTreeSet::<&str>::new();
    names.extend(old_entries.keys());
    names.extend(new_entries.keys());

    names.retain(|name| old_entries.get(name) != new_entries.get(name));
    for change in plan.changes() {
        names.remove(entry_name(&change.item));
    }
    names.into_iter().collect()
}

/// The JSON of each file, unit and user, of the kernel arguments, and of the extensions.
fn entries_by_name(spec: &Value) -> BTreeMap<&str, &Value> {
    let config = &spec["config"];
    let mut entries = BTreeMap::new();
    add_entries(&mut entries, &config["storage"]["files"], "path");
    add_entries(&mut entries, &config["systemd"]["units"], "name");
    add_entries(&mut entries, &config["passwd"]["users"], "name");
    entries.insert(KERNEL_ARGUMENTS, &spec[KERNEL_ARGUMENTS]);
    entries.insert(EXTENSIONS, &spec[EXTENSIONS]);
    entries
}

fn add_entries<'a>(entries: &mut BTreeMap<&'a str, &'a Value>, list: &'a Value, name_field: &str) {
    let Some(list) = list.as_array() else {
        return;
    };
    for entry in list {
        entries.insert(entry[name_field].as_str().unwrap_or_default(), entry);
    }
}

/// The key in [`entries_by_name`] that covers an item. It is empty if none does.
fn entry_name(item: &Item) -> &str {
    match item {
        Item::Path(name)
        | Item::Unit(name)
        | Item::Dropin(name, _)
        | Item::User(name)
        | Item::SshKey(name, _) => name,
        Item::KernelArgument(_) => KERNEL_ARGUMENTS,
        Item::Extension(_) => EXTENSIONS,
        _ => "",
    }
}
