//! A set of objects, with its MachineConfigs and Nodes parsed once.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::anyhow;
use mco_crds::names::{self, annotation};
use mco_crds::parsed::{NodeSelectors, NodeSummary, ValidatedRolloutPolicy};
use mco_crds::{MachineConfigPool, MachineConfigurationSpec, RolloutPolicyStatus};
use mco_manifests::{Kind, Manifests, Object, Problem};
use mco_render::generators::GeneratorSettings;
use mco_render::node_config::{NodeValues, SecretFile};
use mco_render::plan::DisruptionPolicy;
use mco_render::{HostConfig, Item, Source, SourceRules};
use mco_rollout::{LoadedRecord, StoredPool};
use serde::Deserialize;
use serde_json::json;

use super::access::{DataName, NodeConfigList};
use super::generated::{GeneratedNames, GeneratorList};
use super::operator::{Assumptions, Operator, generator_settings};
use super::pool::Pool;
use crate::openshift::PolicySources;

/// Where the objects of a snapshot were read from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// Manifests that the user wrote.
    Files,
    /// Some of the user's manifests, which are applied together with others that are not known.
    PartOfRepository,
    /// One manifest that sets only some fields of an object.
    Patch,
    /// The saved output of `oc get`, which may lack some objects.
    Dump,
    /// An API server.
    Cluster,
}

/// The objects of some files, or of a cluster before or after a change.
///
/// Cloning is cheap, because clones share their objects.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub(crate) manifests: Manifests,
    /// The MachineConfigs that are inputs of a render, by name. Rendered configs are not.
    sources: BTreeMap<String, Rc<Source>>,
    pub(super) generated_names: GeneratedNames,
    /// The secrets of all MachineConfigs. Finding them is slow, so it is done on the first use.
    pub(super) secret_files: OnceCell<Vec<SecretFile>>,
    pub(crate) nodes: Rc<[NodeSummary]>,
    /// What templates see of each node, by name. A whole Node among the manifests takes precedence.
    pub(crate) node_values: Rc<BTreeMap<String, NodeValues>>,
    /// Whether every MachineConfig of a live cluster has been read.
    pub(crate) has_all_configs: bool,
    pub(crate) generator_list: GeneratorList,
    pub(crate) node_config_list: NodeConfigList,
    /// The controller's namespace, from which NodeConfigs take their ConfigMaps and Secrets.
    pub(crate) namespace: String,
    /// The ConfigMaps and Secrets that the cluster is known not to have. Any other that the
    /// snapshot lacks may only not have been read.
    pub(crate) absent_data: BTreeSet<DataName>,
    pub(crate) origin: Origin,
    pub(crate) operator: Operator,
    pub(crate) generator_settings: GeneratorSettings,
}

impl Origin {
    /// Whether the objects are those of a cluster, and so include every pool that there is.
    pub(crate) fn is_cluster(self) -> bool {
        matches!(self, Self::Dump | Self::Cluster)
    }
}

impl Snapshot {
    /// Parses the manifests, and adds the pools `master` and `worker` if they are missing.
    pub(crate) fn new(mut manifests: Manifests, origin: Origin, assumptions: &Assumptions) -> Self {
        remove_configs_kept_by_finalizers(&mut manifests);
        let operator = Operator::detect(&manifests, assumptions);

        let mut snapshot = Self {
            generator_settings: generator_settings(&manifests, assumptions),
            generated_names: GeneratedNames::of(&manifests),
            manifests,
            sources: BTreeMap::new(),
            secret_files: OnceCell::new(),
            nodes: Rc::default(),
            node_values: Rc::default(),
            has_all_configs: false,
            generator_list: GeneratorList::Read,
            node_config_list: NodeConfigList::Read,
            namespace: assumptions
                .namespace
                .as_deref()
                .unwrap_or(names::NAMESPACE)
                .to_owned(),
            absent_data: BTreeSet::new(),
            origin,
            operator,
        };
        snapshot.summarize_nodes();
        snapshot.read_sources();
        snapshot.add_built_in_pools();
        snapshot
    }

    /// Takes the summaries of the nodes from the whole Nodes among the objects.
    pub(crate) fn summarize_nodes(&mut self) {
        self.nodes = self
            .manifests
            .of(Kind::Node)
            .filter_map(summarize_node)
            .collect();
    }

    fn read_sources(&mut self) {
        let rules = self.operator.source_rules();
        let is_accepted_by_openshift = self.is_openshift() && self.origin.is_cluster();
        let mut degraded_pools: Vec<_> = self.pools().collect();
        degraded_pools.retain(Pool::is_render_degraded);

        let mut sources = BTreeMap::new();
        for config in self.manifests.of(Kind::MachineConfig) {
            let Some(mut source) = read_source(config, &rules) else {
                continue;
            };
            if is_accepted_by_openshift && !degraded_pools.iter().any(|pool| pool.selects(&source))
            {
                source = source.accepted_elsewhere();
            }
            sources.insert(config.name.clone(), Rc::new(source));
        }
        self.sources = sources;
    }

    pub(super) fn add_built_in_pools(&mut self) {
        for pool in MachineConfigPool::built_in() {
            let object = Object::new(Kind::MachineConfigPool, json!(pool));
            if self.manifests.get(object.kind, &object.name).is_none() {
                self.manifests.put(object);
            }
        }
    }

    /// Adds an object, or replaces the one of the same kind and name.
    pub(crate) fn put(&mut self, object: Object) {
        self.secret_files.take();
        if object.kind == Kind::Node {
            self.replace_node(&object);
        }
        if let Some(mut source) = read_source(&object, &self.operator.source_rules()) {
            // Our controller refuses a config that another version of it has generated. Such a
            // source is kept, with an error that fails the render of every pool that selects it.
            if let Some(version) = self.controller_version()
                && let Some(with_error) = source.with_version_mismatch(version)
            {
                source = with_error;
            }
            self.sources.insert(object.name.clone(), Rc::new(source));
            self.generated_names.add(&object);
        }
        self.manifests.put(object);
    }

    fn replace_node(&mut self, object: &Object) {
        if let Some(index) = self
            .nodes
            .iter()
            .position(|node| node.name() == object.name)
            && let Some(node) = summarize_node(object)
        {
            Rc::make_mut(&mut self.nodes)[index] = node;
        }
    }

    /// Removes the object that has the kind and the name of `object`.
    pub(crate) fn remove(&mut self, object: &Object) {
        self.secret_files.take();
        if object.kind == Kind::MachineConfig {
            self.sources.remove(&object.name);
        }
        self.manifests.objects.remove(&object.key());
    }

    pub(crate) fn machine_config(&self, name: &str) -> Option<&Object> {
        self.manifests.get(Kind::MachineConfig, name)
    }

    /// What a MachineConfig means on a node, if the config exists and can be read.
    pub(crate) fn host_config(&self, name: &str) -> Option<HostConfig> {
        let config = self.machine_config(name)?;
        HostConfig::read(name, &config.value["spec"]).ok()
    }

    /// The bytes of a file in one MachineConfig.
    pub(crate) fn file_in(&self, config_name: &str, path: &str) -> Option<Vec<u8>> {
        self.host_config(config_name)?
            .describe(&Item::Path(path.to_owned()))?
            .contents
    }

    pub(crate) fn source(&self, name: &str) -> Option<&Source> {
        self.sources.get(name).map(Rc::as_ref)
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> {
        self.sources.values().map(Rc::as_ref)
    }

    /// The errors and warnings of one source, placed in its manifest.
    pub(crate) fn problems_of(&self, source: &Source) -> Vec<Problem> {
        let Some(config) = self.machine_config(source.name()) else {
            return Vec::new();
        };
        let mut problems = Vec::new();
        for diagnostic in source.diagnostics() {
            problems.push(self.manifests.problem(diagnostic, config));
        }
        problems
    }

    pub(crate) fn pools(&self) -> impl Iterator<Item = Pool<'_>> {
        self.manifests.of(Kind::MachineConfigPool).map(Pool::new)
    }

    pub(crate) fn find_pool(&self, name: &str) -> Option<Pool<'_>> {
        let object = self.manifests.get(Kind::MachineConfigPool, name)?;
        Some(Pool::new(object))
    }

    /// Finds a pool that the user has named, or fails with the names to choose from.
    pub(crate) fn pool(&self, name: &str) -> anyhow::Result<Pool<'_>> {
        match self.find_pool(name) {
            Some(pool) => Ok(pool),
            None => Err(self.unknown_pool_error(name)),
        }
    }

    fn unknown_pool_error(&self, name: &str) -> anyhow::Error {
        let pools = self.manifests.of(Kind::MachineConfigPool);
        let known_names: Vec<_> = pools.map(|pool| pool.name.as_str()).collect();
        let known_names = known_names.join(", ");
        let alternative = match self.origin {
            Origin::Files | Origin::PartOfRepository | Origin::Patch => {
                ", or add its MachineConfigPool to the files"
            }
            Origin::Dump => ", or add its MachineConfigPool to the dump",
            Origin::Cluster => "",
        };
        anyhow!("there is no pool {name:?}; name one of {known_names}{alternative}")
    }

    /// Finds a node that the user has named.
    pub(crate) fn node(&self, name: &str) -> anyhow::Result<&NodeSummary> {
        let node = self.nodes.iter().find(|node| node.name() == name);
        node.ok_or_else(|| anyhow!("there is no node {name:?}; see: kubectl mco status"))
    }

    pub(crate) fn node_selectors(&self) -> NodeSelectors {
        let mut selectors = Vec::new();
        for pool in self.pools() {
            selectors.push((pool.object.name.as_str(), pool.spec.nodes.ok()));
        }
        selectors.into_iter().collect()
    }

    /// Validates a pool's RolloutPolicy. A pool need not have one.
    pub(crate) fn rollout_policy(
        &self,
        pool_name: &str,
    ) -> Result<Option<ValidatedRolloutPolicy>, Box<Problem>> {
        let Some(object) = self.manifests.get(Kind::RolloutPolicy, pool_name) else {
            return Ok(None);
        };
        match ValidatedRolloutPolicy::read(&object.spec()) {
            Ok(policy) => Ok(Some(policy)),
            Err(error) => Err(Box::new(Problem::of(&error, object))),
        }
    }

    /// A pool's rollout record. If no controller keeps one, it is derived from the pool's status.
    pub(crate) fn load_record(&self, pool: &Pool) -> LoadedRecord {
        let policy_status = self.rollout_policy_status(pool.name());
        let stored = StoredPool {
            annotations: &pool.annotations(),
            target: pool.target(),
            status: &pool.status(),
            policy_status: policy_status.as_ref().map(|status| &status.rollout),
            backup: None,
        };
        // The controller seeds a missing history from the pool's old rendered configs. The CLI
        // shows only a history that has been stored, and so offers none.
        let list_no_configs = Vec::new;
        stored.load(list_no_configs)
    }

    fn rollout_policy_status(&self, pool_name: &str) -> Option<RolloutPolicyStatus> {
        let policy = self.manifests.get(Kind::RolloutPolicy, pool_name)?;
        RolloutPolicyStatus::deserialize(&policy.value["status"]).ok()
    }

    pub(crate) fn is_openshift(&self) -> bool {
        self.operator.openshift().is_some()
    }

    pub(crate) fn controller_config(&self) -> Option<&Object> {
        self.manifests
            .get(Kind::ControllerConfig, names::CONTROLLER_CONFIG)
    }

    /// The version that our controller must have in order to render. OpenShift has none.
    pub(crate) fn controller_version(&self) -> Option<&str> {
        let config = self.controller_config()?;
        if self.is_openshift() {
            return None;
        }
        config.value["metadata"]["annotations"][annotation::GENERATED_BY_VERSION].as_str()
    }

    /// The cluster's MachineConfiguration. An invalid one is reported, and read as the default.
    pub(crate) fn machine_configuration(
        &self,
        problems: &mut Vec<Problem>,
    ) -> MachineConfigurationSpec {
        match self.manifests.machine_configuration() {
            Ok(spec) => spec,
            Err(problem) => {
                problems.push(*problem);
                MachineConfigurationSpec::default()
            }
        }
    }

    /// The disruption policy that is in force once the cluster has changed from `before` to this.
    pub(crate) fn disruption_policy(
        &self,
        before: &Self,
        problems: &mut Vec<Problem>,
    ) -> DisruptionPolicy {
        let rules = self.machine_configuration(problems).node_disruption_policy;
        let Some(version) = self.operator.openshift() else {
            return DisruptionPolicy::new(&rules);
        };

        let sources = PolicySources {
            version,
            published: before.published_disruption_rules(),
            users_rules_before: &before
                .machine_configuration(&mut Vec::new())
                .node_disruption_policy,
            users_rules_after: &rules,
        };
        sources.policy()
    }

    /// The rules that OpenShift says are in force.
    pub(crate) fn published_disruption_rules(&self) -> Option<mco_crds::DisruptionPolicy> {
        let object = self
            .manifests
            .get(Kind::MachineConfiguration, names::MACHINE_CONFIGURATION)?;
        let published = &object.value["status"]["nodeDisruptionPolicyStatus"]["clusterPolicies"];
        let rules = mco_crds::DisruptionPolicy::deserialize(published).ok()?;
        // OpenShift always has default rules, so an empty list has not been filled in yet.
        (!rules.files.is_empty()).then_some(rules)
    }
}

fn summarize_node(object: &Object) -> Option<NodeSummary> {
    // A section or a field of the metadata that is null is the same as an absent one.
    let mut node = object.value.as_object()?.clone();
    node.retain(|_, section| !section.is_null());
    node.get_mut("metadata")?
        .as_object_mut()?
        .retain(|_, field| !field.is_null());
    NodeSummary::deserialize(node).ok()
}

/// Parses a MachineConfig that is an input of renders. Any other object gives `None`.
fn read_source(object: &Object, rules: &SourceRules) -> Option<Source> {
    let metadata = object.metadata();
    if object.kind != Kind::MachineConfig || mco_render::is_rendered(&metadata) {
        return None;
    }
    Some(Source::read_by_rules(
        &metadata,
        &object.value["spec"],
        rules,
    ))
}

/// Removes the generated MachineConfigs that have been deleted and that no pool's target lists any
/// more. Only a finalizer keeps such a config in the cluster.
fn remove_configs_kept_by_finalizers(manifests: &mut Manifests) {
    let mut deleted_names = Vec::new();
    for config in manifests.of(Kind::MachineConfig) {
        if is_deleted_generated_source(config) {
            deleted_names.push(config.name.clone());
        }
    }
    if deleted_names.is_empty() {
        return;
    }

    for object in manifests.of(Kind::MachineConfigPool) {
        for source in &Pool::new(object).spec.target.source {
            deleted_names.retain(|name| *name != source.name);
        }
    }
    for name in deleted_names {
        manifests.objects.remove(&(Kind::MachineConfig, name));
    }
}

fn is_deleted_generated_source(config: &Object) -> bool {
    let metadata = &config.value["metadata"];
    let is_deleted = !metadata["deletionTimestamp"].is_null();
    let is_generated = metadata["annotations"][annotation::GENERATED_BY_CONTROLLER].is_string();
    is_deleted && is_generated && !mco_render::is_rendered(&config.metadata())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unknown_pool_message(origin: Origin) -> String {
        let snapshot = Snapshot::new(Manifests::default(), origin, &Assumptions::default());
        snapshot.pool("infra").err().unwrap().to_string()
    }

    #[test]
    fn the_hint_for_an_unknown_pool_fits_what_was_read() {
        let message = "there is no pool \"infra\"; name one of master, worker";

        assert_eq!(unknown_pool_message(Origin::Cluster), message);
        assert_eq!(
            unknown_pool_message(Origin::Dump),
            format!("{message}, or add its MachineConfigPool to the dump")
        );
        assert_eq!(
            unknown_pool_message(Origin::Files),
            format!("{message}, or add its MachineConfigPool to the files")
        );
    }
}
