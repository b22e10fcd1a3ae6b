//! Builds `registries.conf`, which has the mirrors and the blocked and insecure registries.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::inputs::{MirrorList, RegistryInputs};
use super::mirror_order::merge_mirrors;
use super::scope::{is_inside, is_wildcard};
use crate::openshift::{Behavior, Version};

pub(crate) const REGISTRIES_CONF: &str = "/etc/containers/registries.conf";
pub(crate) const SEARCH_REGISTRIES_CONF: &str =
    "/etc/containers/registries.conf.d/01-image-searchRegistries.conf";

/// The parts of the file that OpenShift sets.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct RegistriesConf {
    unqualified_search_registries: Vec<String>,
    #[serde(rename = "registry")]
    registries: Vec<Registry>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Registry {
    prefix: String,
    location: String,
    insecure: bool,
    blocked: bool,
    mirror_by_digest_only: bool,
    #[serde(rename = "mirror")]
    mirrors: Vec<Mirror>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Mirror {
    location: String,
    insecure: bool,
    pull_from_mirror: String,
}

/// OpenShift cannot give mirrors to a scope below a mirrored wildcard.
#[derive(Debug, thiserror::Error)]
#[error("{scope} is listed, and lies below the mirrored wildcard {wildcard}")]
pub(crate) struct BelowWildcard {
    scope: String,
    wildcard: String,
}

impl RegistryInputs {
    /// The file that these inputs make of `template`, or `None` if they leave it alone.
    /// `release_repository` is where the cluster's own images come from.
    pub(crate) fn registries_conf(
        &self,
        template: &RegistriesConf,
        release_repository: &str,
        version: Version,
    ) -> Result<Option<RegistriesConf>, BelowWildcard> {
        let blocked = self.blocked_scopes(release_repository);
        if !self.always_rewrites_conf && blocked.is_empty() {
            return Ok(None);
        }

        let mut conf = template.clone();
        let mut sources = conf.add_mirrors(&self.digest_mirrors, "digest-only");
        sources.extend(conf.add_mirrors(&self.tag_mirrors, "tag-only"));
        for scope in &blocked {
            conf.entry(scope);
        }
        for scope in &self.lists.insecure {
            conf.mark_insecure(scope);
        }
        for registry in &mut conf.registries {
            registry.blocked |= blocked
                .iter()
                .any(|scope| is_inside(registry.scope(), scope));
        }
        for source in sources {
            conf.pass_mirrors_down_from(source)?;
        }

        if !version.has(Behavior::MarksEachMirror) {
            conf.mark_registries_in_place_of_mirrors();
        }
        Ok(Some(conf))
    }

    /// The file with the registries in which short names are looked up, if there are any.
    pub(crate) fn search_registries_conf(&self) -> Option<RegistriesConf> {
        if self.lists.search.is_empty() {
            return None;
        }
        Some(RegistriesConf {
            unqualified_search_registries: self.lists.search.clone(),
            registries: Vec::new(),
        })
    }
}

impl RegistriesConf {
    /// The file that every release starts from.
    pub(crate) fn usual_template() -> Self {
        let search = ["registry.access.redhat.com", "docker.io"];
        Self {
            unqualified_search_registries: search.map(String::from).into(),
            registries: Vec::new(),
        }
    }

    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        toml::from_slice(bytes).ok()
    }

    /// The entry for a scope. It is added at the end if there is none.
    fn entry(&mut self, scope: &str) -> &mut Registry {
        if let Some(index) = self
            .registries
            .iter()
            .position(|entry| entry.scope() == scope)
        {
            return &mut self.registries[index];
        }
        let registry = self.registries.push_mut(Registry::default());
        if is_wildcard(scope) {
            registry.prefix = scope.to_owned();
        } else {
            registry.location = scope.to_owned();
        }
        registry
    }

    /// Returns the sources that got mirrors.
    fn add_mirrors<'a>(&mut self, lists: &'a [MirrorList], pull_from_mirror: &str) -> Vec<&'a str> {
        let mut lists_by_source = BTreeMap::<&str, Vec<&MirrorList>>::new();
        for list in lists.iter().filter(|list| list.has_real_mirror()) {
            lists_by_source.entry(&list.source).or_default().push(list);
        }

        for (source, lists) in &lists_by_source {
            let registry = self.entry(source);
            registry.blocked |= lists.iter().any(|list| list.blocks_source());

            let mirrors: Vec<_> = lists.iter().map(|list| list.mirrors.as_slice()).collect();
            for location in merge_mirrors(source, &mirrors) {
                registry.mirrors.push(Mirror {
                    location: location.to_owned(),
                    insecure: false,
                    pull_from_mirror: pull_from_mirror.to_owned(),
                });
            }
        }
        lists_by_source.into_keys().collect()
    }

    fn mark_insecure(&mut self, scope: &str) {
        self.entry(scope);
        for registry in &mut self.registries {
            registry.insecure |= is_inside(registry.scope(), scope);
            for mirror in &mut registry.mirrors {
                mirror.insecure |= is_inside(&mirror.location, scope);
            }
        }
    }

    /// The runtime uses only the entry that fits an image best. So an entry below a mirrored source
    /// needs that source's mirrors too, unless it has its own.
    fn pass_mirrors_down_from(&mut self, source: &str) -> Result<(), BelowWildcard> {
        let mirrors = self.entry(source).mirrors.clone();
        for registry in &mut self.registries {
            let scope = registry.scope().to_owned();
            if !registry.mirrors.is_empty() || !is_inside(&scope, source) {
                continue;
            }
            let Some(extra_path) = scope.strip_prefix(source) else {
                let wildcard = source.to_owned();
                return Err(BelowWildcard { scope, wildcard });
            };

            registry.mirrors = mirrors.clone();
            for mirror in &mut registry.mirrors {
                mirror.location.push_str(extra_path);
            }
        }
        Ok(())
    }

    fn mark_registries_in_place_of_mirrors(&mut self) {
        for registry in &mut self.registries {
            registry.mirror_by_digest_only = !registry.mirrors.is_empty();
            for mirror in &mut registry.mirrors {
                mirror.pull_from_mirror.clear();
            }
        }
    }

    /// The text in OpenShift's layout, so that a diff shows only what has changed.
    pub(crate) fn to_text(&self, version: Version) -> String {
        let names = self.unqualified_search_registries.iter();
        let names: Vec<_> = names.map(|name| json!(name).to_string()).collect();
        let mut text = format!("unqualified-search-registries = [{}]\n", names.join(", "));
        text += "short-name-mode = \"\"\n";
        if version.has(Behavior::WritesLayerStoreHelper) {
            text += "additional-layer-store-auth-helper = \"\"\n";
        }

        for registry in &self.registries {
            text += &format!("\n[[registry]]\n  prefix = {}\n", json!(registry.prefix));
            text += &text_line("  location", &registry.location);
            text += &flag_line("  insecure", registry.insecure);
            text += &flag_line("  blocked", registry.blocked);
            text += &flag_line("  mirror-by-digest-only", registry.mirror_by_digest_only);
            for mirror in &registry.mirrors {
                text += "\n  [[registry.mirror]]\n";
                text += &text_line("    location", &mirror.location);
                text += &flag_line("    insecure", mirror.insecure);
                text += &text_line("    pull-from-mirror", &mirror.pull_from_mirror);
            }
        }
        text
    }
}

impl Registry {
    fn scope(&self) -> &str {
        if self.prefix.is_empty() {
            &self.location
        } else {
            &self.prefix
        }
    }
}

/// A string in JSON is a valid one in TOML too.
fn text_line(key: &str, value: &str) -> String {
    if value.is_empty() {
        String::new()
    } else {
        format!("{key} = {}\n", json!(value))
    }
}

fn flag_line(key: &str, is_set: bool) -> String {
    if is_set {
        format!("{key} = true\n")
    } else {
        String::new()
    }
}
