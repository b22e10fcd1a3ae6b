//! Decides whether a change to `registries.conf` can be made while pods are running.
//!
//! It can if every image name still leads to the same image. That holds when search registries are
//! only appended, and when every new mirror serves images only by digest.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::host::HostConfig;

pub(super) const REGISTRIES_CONF: &str = "/etc/containers/registries.conf";
const DIGEST_ONLY: &str = "digest-only";

/// Whether the file changes in a way that needs a drain. A file that does not parse always does.
pub(super) fn needs_drain(old: &HostConfig, new: &HostConfig) -> bool {
    match (RegistriesConf::read(old), RegistriesConf::read(new)) {
        (Some(old), Some(new)) => !new.is_safe_change_from(&old),
        _ => true,
    }
}

/// Like [`needs_drain`], but a mirror counts as serving only digests exactly if its registry says so.
pub(super) fn needs_drain_by_registry(old: &HostConfig, new: &HostConfig) -> bool {
    let Some(mut old) = RegistriesConf::read(old) else {
        return true;
    };
    let Some(mut new) = RegistriesConf::read(new) else {
        return true;
    };

    let old_registries = old.registries_by_scope();
    for registry in &new.registries {
        if let Some(old_registry) = old_registries.get(registry.scope())
            && old_registry.mirror_by_digest_only != registry.mirror_by_digest_only
        {
            return true;
        }
    }

    old.mark_mirrors_as_their_registries();
    new.mark_mirrors_as_their_registries();
    !new.is_safe_change_from(&old)
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct RegistriesConf {
    unqualified_search_registries: Vec<String>,
    #[serde(rename = "registry")]
    registries: Vec<Registry>,
}

impl RegistriesConf {
    /// Returns `None` if the file does not parse. An absent file counts as an empty one.
    fn read(host: &HostConfig) -> Option<Self> {
        let contents = host.file_contents(REGISTRIES_CONF).unwrap_or_default();
        toml::from_slice(&contents).ok()
    }

    fn is_safe_change_from(&self, old: &Self) -> bool {
        let old_search_list = &old.unqualified_search_registries;
        if !self
            .unqualified_search_registries
            .starts_with(old_search_list)
        {
            return false;
        }

        let old_registries = old.registries_by_scope();
        let new_registries = self.registries_by_scope();
        for scope in old_registries.keys() {
            if !new_registries.contains_key(scope) {
                return false;
            }
        }

        for (scope, registry) in new_registries {
            let is_safe = match old_registries.get(scope) {
                Some(old_registry) => registry.is_safe_change_from(old_registry),
                None => registry.is_safe_to_add(),
            };
            if !is_safe {
                return false;
            }
        }
        true
    }

    fn mark_mirrors_as_their_registries(&mut self) {
        for registry in &mut self.registries {
            let mark = if registry.mirror_by_digest_only {
                DIGEST_ONLY
            } else {
                ""
            };
            for mirror in &mut registry.mirrors {
                mirror.pull_from_mirror = mark.to_owned();
            }
        }
    }

    fn registries_by_scope(&self) -> BTreeMap<&str, &Registry> {
        let mut by_scope = BTreeMap::new();
        for registry in &self.registries {
            by_scope.insert(registry.scope(), registry);
        }
        by_scope
    }
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Registry {
    prefix: String,
    location: String,
    blocked: bool,
    insecure: bool,
    mirror_by_digest_only: bool,
    #[serde(rename = "mirror")]
    mirrors: Vec<Mirror>,
}

impl Registry {
    /// The beginning of the image names to which this entry applies.
    fn scope(&self) -> &str {
        if self.prefix.is_empty() {
            &self.location
        } else {
            &self.prefix
        }
    }

    /// This is upstream's rule, and it is stricter than that for a registry which is already
    /// listed. Each mirror must itself be `digest-only`; the registry's `mirror-by-digest-only`
    /// counts only if there are no mirrors.
    fn is_safe_to_add(&self) -> bool {
        if self.mirrors.is_empty() {
            self.mirror_by_digest_only
        } else {
            self.mirrors.iter().all(Mirror::is_digest_only)
        }
    }

    fn is_safe_change_from(&self, old: &Self) -> bool {
        // A mirror may be listed twice, for digests and for tags, and the rules below see only one.
        if self == old {
            return true;
        }

        let is_same_registry = self.prefix == old.prefix
            && self.location == old.location
            && self.blocked == old.blocked
            && self.insecure == old.insecure;
        if !is_same_registry {
            return false;
        }

        for old_mirror in &old.mirrors {
            if self.mirror_at(&old_mirror.location).is_none() {
                return false;
            }
        }

        for mirror in &self.mirrors {
            if mirror.is_digest_only() {
                continue;
            }
            let is_safe = match old.mirror_at(&mirror.location) {
                Some(old_mirror) => old_mirror.pull_from_mirror == mirror.pull_from_mirror,
                None => self.mirror_by_digest_only,
            };
            if !is_safe {
                return false;
            }
        }
        true
    }

    fn mirror_at(&self, location: &str) -> Option<&Mirror> {
        self.mirrors
            .iter()
            .find(|mirror| mirror.location == location)
    }
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Mirror {
    location: String,
    pull_from_mirror: String,
}

impl Mirror {
    fn is_digest_only(&self) -> bool {
        self.pull_from_mirror == DIGEST_ONLY
    }
}
