//! Whether the files that `wait` was given are in the cluster, and which pools they concern.

use std::collections::BTreeSet;
use std::rc::Rc;

use mco_manifests::{Kind, Manifests, Object};
use mco_render::node_config::{config_name, roles_of};

use crate::snapshot::{NodeConfigList, Pool, Reference, Snapshot, references_of};

/// Finds an object of the files that the cluster lacks, or has in another form.
pub(super) fn find_unapplied<'a>(files: &'a Manifests, snapshot: &Snapshot) -> Option<&'a Object> {
    let mut manifests = files.objects.values().map(Rc::as_ref);
    manifests.find(|manifest| snapshot.is_unapplied(manifest) || has_new_value(manifest, snapshot))
}

/// Whether this is a ConfigMap or a Secret with another value than the cluster's, under a key that a
/// NodeConfig uses.
fn has_new_value(manifest: &Object, snapshot: &Snapshot) -> bool {
    // SOPS has encrypted the values, and another tool decrypts them before the apply.
    if !manifest.value["sops"].is_null() {
        return false;
    }
    for node_config in snapshot.manifests.of(Kind::NodeConfig) {
        for reference in references_to(manifest, node_config, snapshot) {
            if snapshot.knows_data(&reference.data_name())
                && let Ok(Some(bytes)) = manifest.data_value(&reference.from.key)
                && snapshot.data_bytes(reference.kind, &reference.from) != Some(bytes)
            {
                return true;
            }
        }
    }
    false
}

fn references_to(data: &Object, node_config: &Object, snapshot: &Snapshot) -> Vec<Reference> {
    let mut references = references_of(node_config);
    references.retain(|reference| reference.is_to(data) && data.may_be_in(&snapshot.namespace));
    references
}

/// The configs that some files set or feed.
pub(super) struct Concern<'a> {
    snapshot: &'a Snapshot,
    machine_configs: BTreeSet<&'a str>,
    node_configs: Vec<&'a Object>,
}

impl<'a> Concern<'a> {
    /// Returns `None` if the files may concern any pool. They narrow down the pools only if they
    /// hold nothing but configs and what NodeConfigs refer to, and only once they are applied.
    pub(super) fn of(files: &'a Manifests, snapshot: &'a Snapshot) -> Option<Self> {
        if files.objects.is_empty() || find_unapplied(files, snapshot).is_some() {
            return None;
        }
        let mut concern = Self {
            snapshot,
            machine_configs: BTreeSet::new(),
            node_configs: Vec::new(),
        };
        for manifest in files.objects.values() {
            match manifest.kind {
                Kind::MachineConfig => {
                    concern.machine_configs.insert(&manifest.name);
                }
                Kind::NodeConfig => {
                    let live = snapshot.manifests.get(Kind::NodeConfig, &manifest.name)?;
                    concern.node_configs.push(live);
                }
                _ => concern.node_configs.extend(users_of(manifest, snapshot)?),
            }
        }
        Some(concern)
    }

    /// Whether the pool selects one of the configs, or last rolled one out. The second case covers a
    /// config that leaves the pool through a change of its roles.
    pub(super) fn includes(&self, pool: &Pool) -> bool {
        for node_config in &self.node_configs {
            let roles = roles_of(&node_config.value["spec"]);
            if roles.iter().any(|role| pool.selects_role(role)) {
                return true;
            }
        }
        let selected = self.snapshot.sources_of(pool);
        let rolled_out = pool.status().configuration.source;
        selected.iter().any(|source| self.has_config(source.name()))
            || rolled_out
                .iter()
                .any(|source| self.has_config(&source.name))
    }

    fn has_config(&self, name: &str) -> bool {
        let mut node_configs = self.node_configs.iter();
        self.machine_configs.contains(name)
            || node_configs.any(|node_config| is_config_of(name, &node_config.name))
    }
}

/// The NodeConfigs that refer to an object. Returns `None` if there is none, or if there may be more.
fn users_of<'a>(data: &Object, snapshot: &'a Snapshot) -> Option<Vec<&'a Object>> {
    let mut users: Vec<_> = snapshot.manifests.of(Kind::NodeConfig).collect();
    users.retain(|node_config| !references_to(data, node_config, snapshot).is_empty());
    let are_all_known = snapshot.node_config_list == NodeConfigList::Read;
    (are_all_known && !users.is_empty()).then_some(users)
}

/// Whether a MachineConfig has the name that this NodeConfig gives to that of some role. The config
/// may have been deleted, so nothing but its name is known.
fn is_config_of(name: &str, node_config: &str) -> bool {
    let pattern = config_name("*", node_config);
    let parts = pattern.split_once('*');
    parts.is_some_and(|(start, end)| name.starts_with(start) && name.ends_with(end))
}
