//! Whether a config's paths can all exist on one host. Run on each config, and again on their merge.

use std::collections::HashMap;

use super::shortest_path;
use crate::tree::At;
use mco_crds::diagnostic::abridged;

const UNIT_DIRECTORY: &str = "/etc/systemd/system";

/// An entry that cannot exist together with something else.
pub(crate) struct Clash<'a> {
    pub(crate) entry: At<'a>,
    pub(crate) problem: String,
    pub(crate) remedy: &'static str,
}

pub(crate) fn clashes<'a>(config: &At<'a>) -> Vec<Clash<'a>> {
    let storage = config.get("storage");
    let entries: HashMap<_, _> = storage
        .entries()
        .map(|(list, entry)| (entry.get("path").text(), (list, entry)))
        .collect();
    let blocker = |path: &str| {
        let ancestors = path
            .match_indices('/')
            .take_while(|(end, _)| *end < 4096)
            .map(|(end, _)| &path[..end]);
        ancestors
            .filter(|path| !path.is_empty())
            .filter_map(|path| entries.get(path))
            .find(|(list, _)| *list != "directories")
    };
    let mut clashes = Vec::new();
    for (_, entry) in storage.entries() {
        let path = entry.get("path").text();
        if let Some((list, parent)) = blocker(path) {
            let kind = if *list == "links" { "link" } else { "file" };
            let problem = format!(
                "it lies below {}, which is a {kind}",
                abridged(parent.get("path").text())
            );
            clashes.push(Clash {
                entry,
                problem,
                remedy: "use the real directory's path, or move one of the two",
            });
        } else if entry.get("hard").is_true()
            && matches!(entries.get(&*link_target(&entry)), Some(("directories", _)))
        {
            clashes.push(Clash {
                entry,
                problem: "a hard link cannot point to a directory".into(),
                remedy: "remove hard",
            });
        }
    }
    for unit in config.get("systemd").items("units") {
        let name = unit.get("name").text();
        let dropins = unit
            .items("dropins")
            .map(|dropin| (format!("{name}.d/{}", dropin.get("name").text()), dropin));
        for (file, item) in dropins.chain([(name.to_owned(), unit.clone())]) {
            let path = format!("{UNIT_DIRECTORY}/{file}");
            // Links above a unit are the host's business: /etc/systemd/system itself may be one.
            let in_the_way = entries
                .get(&*path)
                .or_else(|| blocker(&path).filter(|(list, _)| *list == "files"));
            if let Some((_, entry)) = in_the_way.filter(|_| !item.get("contents").text().is_empty())
            {
                let problem = format!("unit {} is written to {}", abridged(name), abridged(&path));
                clashes.push(Clash {
                    entry: entry.clone(),
                    problem,
                    remedy: "keep it under systemd.units only",
                });
            }
        }
    }
    clashes
}

fn link_target(link: &At) -> String {
    match link.get("target").text() {
        target if target.starts_with('/') => shortest_path(target),
        target => shortest_path(&format!("{}/../{target}", link.get("path").text())),
    }
}
