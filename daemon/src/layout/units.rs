//! Units as the files and links that systemd reads. Enabling is done here too, so that it is part of the transaction.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use mco_render::Unit;

use super::install::{self, Install};
use super::view::View;
use crate::disk::Object;
use crate::disk::path::{self, Last};

pub(crate) const UNIT_DIRECTORY: &str = "/etc/systemd/system";
/// The first has precedence.
const SEARCH_PATH: [&str; 4] = [
    UNIT_DIRECTORY,
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];
const MASK: &str = "/dev/null";

pub(super) fn add(
    view: &mut View,
    units: &BTreeMap<String, Unit>,
    warnings: &mut Vec<String>,
) -> anyhow::Result<()> {
    for (name, unit) in units {
        add_files(view, name, unit)?;
    }
    // What a config says of a unit itself wins over another unit's Also=.
    let mut settled: BTreeSet<_> = units
        .iter()
        .filter(|(_, unit)| unit.enabled.is_some())
        .map(|(name, _)| name.clone())
        .collect();
    for enabled in [false, true] {
        let mut queue: Vec<_> = units
            .iter()
            .filter(|(_, unit)| unit.enabled == Some(enabled))
            .map(|(name, _)| name.clone())
            .collect();
        while let Some(name) = queue.pop() {
            let found = find(view, &name)?;
            match (enabled, &found) {
                (false, _) => disable(
                    view,
                    found.as_ref().map_or(&name, |found| &found.name),
                    found.as_ref(),
                )?,
                (true, Some(found)) => enable(view, found)?,
                (true, None) => warnings.push(format!(
                    "unit {name} is not enabled, since this host lacks it or it is masked"
                )),
            }
            let also = found
                .iter()
                .flat_map(|found| found.install.also(&found.name));
            queue.extend(also.filter(|other| settled.insert(other.clone())));
        }
    }
    Ok(())
}

/// `a@.service` for `a@b.service`.
pub(crate) fn template_of(unit: &str) -> Option<String> {
    let (prefix, instance, type_) = install::parts(unit);
    instance
        .filter(|instance| !instance.is_empty())
        .map(|_| format!("{prefix}@.{type_}"))
}

fn own_path(view: &View, relative: &str) -> anyhow::Result<String> {
    view.resolve(&path::join(UNIT_DIRECTORY, relative), Last::Keep)
}

fn add_files(view: &mut View, name: &str, unit: &Unit) -> anyhow::Result<()> {
    let path = own_path(view, name)?;
    if unit.mask == Some(true) {
        view.claim(&path, Some(Object::symlink(MASK)))?;
    } else if !unit.contents.is_empty() {
        view.claim_file(&path, &unit.contents)?;
    } else if unit.mask == Some(false)
        && view
            .get(&path)?
            .is_none_or(|found| found.link_target() == Some(MASK))
    {
        view.claim(&path, None)?;
    }
    for (dropin, text) in &unit.dropins {
        let path = own_path(view, &format!("{name}.d/{dropin}"))?;
        if text.is_empty() {
            view.claim(&path, None)
        } else {
            view.claim_file(&path, text)
        }?;
    }
    Ok(())
}

struct Found {
    /// Its real name, if it was asked for by an alias.
    name: String,
    file: String,
    install: Install,
}

fn find(view: &View, name: &str) -> anyhow::Result<Option<Found>> {
    let names: Vec<_> = [name.to_owned()]
        .into_iter()
        .chain(template_of(name))
        .collect();
    for candidate in names
        .iter()
        .flat_map(|name| SEARCH_PATH.map(|directory| path::join(directory, name)))
    {
        if view.get(&view.resolve(&candidate, Last::Keep)?)?.is_none() {
            continue;
        }
        let file = view.resolve(&candidate, Last::Follow)?;
        let Some(text) = view.text(&file)?.filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let name = if name.contains('@') {
            name
        } else {
            path::split(&file).1
        }
        .to_owned();
        let mut dropins = BTreeMap::new();
        for directory in SEARCH_PATH {
            for unit in [name.clone()].into_iter().chain(template_of(&name)) {
                for (path, _) in view.children(&format!("{directory}/{unit}.d"))? {
                    dropins
                        .entry(path::split(&path).1.to_owned())
                        .or_insert(path);
                }
            }
        }
        let mut install = Install::default();
        install.read(&text);
        for path in dropins.values().filter(|path| path.ends_with(".conf")) {
            install.read(
                &view
                    .text(&view.resolve(path, Last::Follow)?)?
                    .unwrap_or_default(),
            );
        }
        return Ok(Some(Found {
            name,
            file,
            install,
        }));
    }
    Ok(None)
}

fn enable(
    view: &mut View,
    Found {
        name,
        file,
        install,
    }: &Found,
) -> anyhow::Result<()> {
    // systemd goes by the name of such a link, so one that is there already will do.
    for link in install.dependency_links(name) {
        let path = own_path(view, &link)?;
        let existing = view
            .get(&path)?
            .filter(|found| found.link_target().is_some_and(|target| target != MASK));
        view.claim(
            &path,
            Some(existing.unwrap_or_else(|| Object::symlink(file))),
        )?;
    }
    for alias in install.aliases(name) {
        let path = own_path(view, &alias)?;
        match view.get(&path)? {
            None => view.claim(&path, Some(Object::symlink(file)))?,
            Some(link) if leads_to(&link, path::split(file).1) => view.claim(&path, Some(link))?,
            Some(_) => {
                bail!(
                    "unit {name} cannot be enabled, as its alias {path:?} is taken; disable the unit that has it"
                )
            }
        }
    }
    Ok(())
}

fn disable(view: &mut View, name: &str, found: Option<&Found>) -> anyhow::Result<()> {
    // Also links that are not there yet, so that enabling the unit by hand shows as drift.
    let expected = found
        .iter()
        .flat_map(|found| found.install.dependency_links(name));
    let mut links = expected
        .map(|link| own_path(view, &link))
        .collect::<anyhow::Result<Vec<_>>>()?;
    let aliases = found.map(|found| (found.install.aliases(name), path::split(&found.file).1));
    for (path, object) in view.children(UNIT_DIRECTORY)? {
        let own = path::split(&path).1;
        if object.is_directory() && install::holds_dependencies(&path) {
            let names_it = |link: &str| {
                link == name || template_of(link).is_some_and(|template| template == name)
            };
            let inside = view.children(&path)?.into_iter();
            links.extend(
                inside
                    .filter(|(link, object)| {
                        object.link_target().is_some() && names_it(path::split(link).1)
                    })
                    .map(|(link, _)| link),
            );
        } else if aliases.as_ref().is_some_and(|(names, file)| {
            names.iter().any(|alias| alias == own) && leads_to(&object, file)
        }) {
            links.push(path);
        }
    }
    links.iter().try_for_each(|link| view.claim(link, None))
}

fn leads_to(link: &Object, file_name: &str) -> bool {
    link.link_target()
        .is_some_and(|target| target.rsplit('/').next() == Some(file_name))
}
