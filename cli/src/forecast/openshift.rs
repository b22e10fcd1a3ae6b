//! Where OpenShift's own operator would do something else than the forecast says.

use std::collections::{BTreeMap, BTreeSet};

use mco_crds::MachineConfigSpec;
use mco_manifests::{Object, Problem};
use mco_render::plan::Plan;
use mco_render::{Item, Severity};
use serde_json::{Value, json};

pub(super) fn differences(
    pool: &Object,
    old: &MachineConfigSpec,
    new: &MachineConfigSpec,
    plan: &Plan,
) -> Vec<Problem> {
    let warning = |problem: &str, remedy| pool.problem(Severity::Warning, &[], problem, remedy);
    let [old, new] = [old, new].map(|spec| json!(spec));
    let mut problems = Vec::new();

    let [old_storage, new_storage] = [&old, &new].map(|spec| &spec["config"]["storage"]);
    let links_change =
        old_storage["links"] != new_storage["links"] && !new_storage["links"].is_null();
    if links_change || old_storage["directories"] != new_storage["directories"] {
        let problem =
            "OpenShift refuses a change to directories or links, and would mark the pool degraded";
        problems.push(warning(problem, "create them with a tmpfiles.d file"));
    }

    let planned: BTreeSet<_> = plan
        .changes()
        .iter()
        .map(|change| family(&change.item))
        .collect();
    let [before, after] = [&old, &new].map(spellings);
    let respelled = before
        .keys()
        .chain(after.keys())
        .filter(|key| before.get(*key) != after.get(*key) && !planned.contains(*key));
    let respelled: Vec<_> = respelled
        .map(String::as_str)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    if !respelled.is_empty() {
        let problem = format!(
            "OpenShift compares spelling, not meaning, and may reboot nodes over: {}",
            respelled.join(", ")
        );
        problems.push(warning(
            &problem,
            "keep the encoding, the order and the defaults as they are in the cluster",
        ));
    }
    problems
}

/// The key in [`spellings`] that covers an item.
fn family(item: &Item) -> String {
    match item {
        Item::Path(name)
        | Item::Unit(name)
        | Item::Dropin(name, _)
        | Item::User(name)
        | Item::SshKey(name, _) => name.clone(),
        Item::KernelArgument(_) => "kernelArguments".into(),
        Item::Extension(_) => "extensions".into(),
        _ => String::new(),
    }
}

fn spellings(spec: &Value) -> BTreeMap<String, &Value> {
    let lists = [
        ("storage", "files", "path"),
        ("systemd", "units", "name"),
        ("passwd", "users", "name"),
    ];
    let items = lists.into_iter().flat_map(|(section, list, key)| {
        spec["config"][section][list]
            .as_array()
            .into_iter()
            .flatten()
            .map(move |item| (item[key].as_str().unwrap_or_default().to_owned(), item))
    });
    items
        .chain(["kernelArguments", "extensions"].map(|key| (key.to_owned(), &spec[key])))
        .collect()
}
