//! A unit's `[Install]` section, and the links that `systemctl enable` would make of it.

use std::collections::BTreeMap;

const DEPENDENCIES: [(&str, &str); 3] = [
    ("WantedBy", "wants"),
    ("RequiredBy", "requires"),
    ("UpheldBy", "upholds"),
];

#[derive(Default)]
pub(super) struct Install(BTreeMap<String, Vec<String>>);

/// The prefix, the instance if it has an `@`, and the type.
pub(super) fn parts(unit: &str) -> (&str, Option<&str>, &str) {
    let (stem, type_) = unit.rsplit_once('.').unwrap_or((unit, ""));
    stem.split_once('@')
        .map_or((stem, None, type_), |(prefix, instance)| {
            (prefix, Some(instance), type_)
        })
}

/// Whether this directory's links enable units.
pub(super) fn holds_dependencies(directory: &str) -> bool {
    directory
        .rsplit_once('.')
        .is_some_and(|(_, suffix)| DEPENDENCIES.iter().any(|(_, known)| suffix == *known))
}

impl Install {
    /// Adds a unit file or a drop-in. An empty value clears its key.
    pub(super) fn read(&mut self, text: &str) {
        let lines = text
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with(['#', ';']));
        let joined = lines.collect::<Vec<_>>().join("\n").replace("\\\n", " ");
        let mut inside = false;
        for line in joined.lines() {
            if line.starts_with('[') {
                inside = line == "[Install]";
            } else if let Some((key, value)) = line.split_once('=').filter(|_| inside) {
                let values = self.0.entry(key.trim().into()).or_default();
                values.retain(|_| !value.trim().is_empty());
                values.extend(
                    value
                        .split_whitespace()
                        .map(|word| word.trim_matches(['"', '\'']).into()),
                );
            }
        }
    }

    /// The links that make other units pull in `unit`, relative to the unit directory.
    pub(super) fn dependency_links(&self, unit: &str) -> Vec<String> {
        let unit = match (
            parts(unit),
            self.0
                .get("DefaultInstance")
                .and_then(|values| values.last()),
        ) {
            ((prefix, Some(""), type_), Some(instance)) => format!("{prefix}@{instance}.{type_}"),
            _ => unit.into(),
        };
        // A bare template can only be pulled in by another template.
        let fits = |by: &String| parts(&unit).1 != Some("") || parts(by).1.is_some();
        let links = DEPENDENCIES.iter().flat_map(|(key, suffix)| {
            self.names(key, &unit)
                .into_iter()
                .filter(fits)
                .map(|by| format!("{by}.{suffix}/{unit}"))
                .collect::<Vec<_>>()
        });
        links
            .filter(|link| link.matches('/').count() == 1)
            .collect()
    }

    /// The other names of `unit`.
    pub(super) fn aliases(&self, unit: &str) -> Vec<String> {
        let instantiate = |alias: String| match (parts(&alias), parts(unit).1) {
            ((prefix, Some(""), type_), Some(instance)) => format!("{prefix}@{instance}.{type_}"),
            _ => alias,
        };
        let aliases = self.names("Alias", unit).into_iter().map(instantiate);
        aliases
            .filter(|alias| alias != unit && parts(alias).2 == parts(unit).2)
            .collect()
    }

    /// The units that are enabled and disabled with `unit`.
    pub(super) fn also(&self, unit: &str) -> Vec<String> {
        self.names("Also", unit)
    }

    fn names(&self, key: &str, unit: &str) -> Vec<String> {
        let (prefix, instance, _) = parts(unit);
        let specifiers = [
            ("%n", unit),
            ("%N", unit.rsplit_once('.').map_or(unit, |(stem, _)| stem)),
            ("%p", prefix),
            ("%j", prefix.rsplit('-').next().unwrap_or(prefix)),
            ("%i", instance.unwrap_or_default()),
        ];
        let expand = |value: &String| {
            specifiers
                .iter()
                .fold(value.clone(), |text, (key, value)| text.replace(key, value))
        };
        // What cannot be a unit's name must not become a path.
        let is_name = |name: &String| {
            !name.contains(['/', '%']) && !name.starts_with('.') && name.contains('.')
        };
        self.0
            .get(key)
            .into_iter()
            .flatten()
            .map(expand)
            .filter(is_name)
            .collect()
    }
}
