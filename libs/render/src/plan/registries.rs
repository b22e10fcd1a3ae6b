//! Whether a change to `registries.conf` can be made under running pods.
//!
//! It can if every image name still leads to the same image: search registries are only appended, and the only new
//! mirrors are those that serve by digest.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::HostConfig;

pub(super) const PATH: &str = "/etc/containers/registries.conf";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    unqualified_search_registries: Vec<String>,
    registry: Vec<Registry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Registry {
    prefix: String,
    location: String,
    blocked: bool,
    insecure: bool,
    mirror_by_digest_only: bool,
    mirror: Vec<Mirror>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Mirror {
    location: String,
    pull_from_mirror: String,
}

pub(super) fn is_safe(old: &HostConfig, new: &HostConfig) -> bool {
    let (Some(old), Some(new)) = (File::of(old), File::of(new)) else {
        return false;
    };
    let (before, after) = (old.by_scope(), new.by_scope());
    new.unqualified_search_registries
        .starts_with(&old.unqualified_search_registries)
        && before.keys().all(|scope| after.contains_key(scope))
        && after.iter().all(|(scope, new)| {
            before
                .get(scope)
                .map_or(new.is_harmless(), |old| new.only_adds_to(old))
        })
}

impl File {
    /// `None` if it does not parse. An absent file is an empty one.
    fn of(host: &HostConfig) -> Option<Self> {
        toml::from_slice(&host.file_contents(PATH).unwrap_or_default()).ok()
    }

    fn by_scope(&self) -> BTreeMap<&str, &Registry> {
        let scopes = self.registry.iter().map(|entry| {
            if entry.prefix.is_empty() {
                &*entry.location
            } else {
                &*entry.prefix
            }
        });
        scopes.zip(&self.registry).collect()
    }
}

impl Registry {
    fn is_harmless(&self) -> bool {
        if self.mirror.is_empty() {
            self.mirror_by_digest_only
        } else {
            self.mirror.iter().all(Mirror::is_by_digest)
        }
    }

    fn only_adds_to(&self, old: &Self) -> bool {
        let identity = |of: &Self| {
            (
                of.prefix.clone(),
                of.location.clone(),
                of.blocked,
                of.insecure,
            )
        };
        identity(self) == identity(old)
            && old.mirror.iter().all(|mirror| self.find(mirror).is_some())
            && self.mirror.iter().all(|mirror| {
                mirror.is_by_digest()
                    || old.find(mirror).map_or(self.mirror_by_digest_only, |old| {
                        old.pull_from_mirror == mirror.pull_from_mirror
                    })
            })
    }

    fn find(&self, mirror: &Mirror) -> Option<&Mirror> {
        self.mirror
            .iter()
            .find(|own| own.location == mirror.location)
    }
}

impl Mirror {
    fn is_by_digest(&self) -> bool {
        self.pull_from_mirror == "digest-only"
    }
}
