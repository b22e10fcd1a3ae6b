//! Finds the items that match a query, and the MachineConfigs that set them.

use std::path::Path;

use mco_manifests::{Object, Problem};
use mco_render::{Description, Item, Setter, Severity};

use crate::output::changes::describe_item;
use crate::snapshot::{Pool, Snapshot};

/// Who sets one item in one pool.
pub(super) struct Explanation<'a> {
    pub(super) pool_name: String,
    pub(super) item: Item,
    /// What the pool's rendered config says about the item. A pool that does not render has none.
    pub(super) result: Option<Description>,
    /// The setters, in merge order.
    pub(super) setters: Vec<LocatedSetter<'a>>,
}

/// A MachineConfig that sets an item, and the place in its file.
pub(super) struct LocatedSetter<'a> {
    pub(super) setter: Setter,
    pub(super) manifest: &'a Object,
    pub(super) line: Option<usize>,
}

pub(super) fn find_explanations<'a>(
    snapshot: &'a Snapshot,
    pools: &[Pool],
    query: &str,
    problems: &mut Vec<Problem>,
) -> Vec<Explanation<'a>> {
    let mut explanations = Vec::new();
    for pool in pools {
        explanations.extend(search_pool(snapshot, pool, query, problems));
    }
    fill_in_lines(&mut explanations);
    explanations
}

fn search_pool<'a>(
    snapshot: &'a Snapshot,
    pool: &Pool,
    query: &str,
    problems: &mut Vec<Problem>,
) -> Vec<Explanation<'a>> {
    let provenance = snapshot.provenance(pool);
    let mut items: Vec<_> = provenance.items().collect();
    items.retain(|item| matches_query(item, query));
    if items.is_empty() {
        return Vec::new();
    }

    let rendered = snapshot.render(pool, &mut Vec::new());
    if rendered.is_none() {
        problems.push(pool.object.problem(
            Severity::Warning,
            &[],
            "it does not render, so its nodes may run something else",
            "see why with kubectl mco render",
        ));
    }

    let mut explanations = Vec::new();
    for item in items {
        let result = match &rendered {
            Some(rendered) => describe_item(&rendered.host, item),
            None => None,
        };
        explanations.push(Explanation {
            pool_name: pool.name().to_owned(),
            item: item.clone(),
            result,
            setters: with_manifests(snapshot, provenance.setters(item)),
        });
    }
    explanations
}

fn with_manifests<'a>(snapshot: &'a Snapshot, setters: &[Setter]) -> Vec<LocatedSetter<'a>> {
    let mut located_setters = Vec::new();
    for setter in setters {
        if let Some(manifest) = snapshot.written_object(&setter.config) {
            located_setters.push(LocatedSetter {
                setter: setter.clone(),
                manifest,
                line: None,
            });
        }
    }
    located_setters
}

/// Looks up all lines together, so that each file is scanned only once.
fn fill_in_lines(explanations: &mut [Explanation]) {
    let mut fields = Vec::new();
    for explanation in explanations.iter() {
        for located in &explanation.setters {
            fields.push((located.manifest, &located.setter.field));
        }
    }

    let mut lines = Object::lines(fields).into_iter();
    for explanation in explanations {
        for located in &mut explanation.setters {
            located.line = lines.next().flatten();
        }
    }
}

fn matches_query(item: &Item, query: &str) -> bool {
    if query == item.kind() || query == item.name() {
        return true;
    }
    match item {
        Item::Path(path) | Item::Block(path) => {
            let file_name = path.rsplit('/').next();
            is_at_or_below(path, query) || file_name == Some(query)
        }
        Item::Unit(unit) | Item::Dropin(unit, _) => {
            let path = format!("/etc/systemd/system/{}", item.name());
            names_unit(query, unit) || is_at_or_below(&path, query)
        }
        Item::KernelArgument(argument) => {
            let argument_name = argument.split('=').next();
            query == "kernelArguments" || argument_name == Some(query)
        }
        Item::SshKey(user, key) => {
            user == query || key == query || key.split(' ').any(|word| word == query)
        }
        Item::Package(_) => query == "packages",
        Item::Hook(list, name) => query == "hooks" || query == list || query == name,
        _ => false,
    }
}

fn is_at_or_below(path: &str, query: &str) -> bool {
    query.starts_with('/') && Path::new(path).starts_with(query)
}

/// A unit can be named with or without its suffix, as `chronyd.service` or as `chronyd`.
fn names_unit(query: &str, unit: &str) -> bool {
    match unit.rsplit_once('.') {
        Some((stem, _suffix)) => query == unit || query == stem,
        None => query == unit,
    }
}
