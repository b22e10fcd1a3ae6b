//! A set of objects, ready to be rendered: those of some files, or of a cluster before or after a change.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Context;
use mco_crds::names::{self, annotation};
use mco_crds::parsed::{Node, NodeSelectors, Policy, Spec};
use mco_crds::{
    ControllerConfigSpec, MachineConfigPool, MachineConfigPoolStatus, MachineConfigurationSpec,
    RolloutPolicyStatus,
};
use mco_manifests::{Kind, Manifests, Object, Problem};
use mco_render::{Diagnostic, HostConfig, Inputs, Item, Rendered, Settings, Source, Target};
use mco_rollout::{LoadedRecord, PoolAnnotations, StoredPool};
use serde::Deserialize;
use serde_json::json;

/// Clones share their objects.
#[derive(Clone)]
pub(crate) struct State {
    pub(crate) manifests: Manifests,
    sources: BTreeMap<String, Rc<Source>>,
    pub(crate) nodes: Rc<[Node]>,
    /// Whether its MachineConfigs are all that a live cluster has. A dump may lack some.
    pub(crate) has_all_configs: bool,
}

pub(crate) struct Pool<'a> {
    pub(crate) object: &'a Object,
    pub(crate) spec: Spec,
}

impl<'a> Pool<'a> {
    fn of(object: &'a Object) -> Self {
        Self {
            object,
            spec: Spec::read(&object.spec()),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.object.name
    }

    /// Whether the cluster has it. The built-in ones are assumed where it does not.
    pub(crate) fn exists(&self) -> bool {
        !self.object.value["metadata"]["uid"].is_null() || !self.object.value["status"].is_null()
    }

    pub(crate) fn status(&self) -> MachineConfigPoolStatus {
        MachineConfigPoolStatus::deserialize(&self.object.value["status"]).unwrap_or_default()
    }

    /// Whether its status describes its spec.
    pub(crate) fn is_observed(&self) -> bool {
        self.object.value["status"]["observedGeneration"]
            == self.object.value["metadata"]["generation"]
    }

    pub(crate) fn annotations(&self) -> PoolAnnotations {
        PoolAnnotations::read(&self.object.metadata())
    }
}

impl State {
    /// `master` and `worker` are added if they are missing.
    pub(crate) fn new(mut manifests: Manifests) -> Self {
        drop_lingering_configs(&mut manifests);
        let nodes = manifests
            .of(Kind::Node)
            .filter_map(|node| Node::deserialize(&node.value).ok())
            .collect();
        let sources = manifests
            .of(Kind::MachineConfig)
            .filter_map(|config| Some((config.name.clone(), source(config)?.into())))
            .collect();
        let mut state = Self {
            manifests,
            sources,
            nodes,
            has_all_configs: false,
        };
        state.add_built_in_pools();
        state
    }

    pub(super) fn add_built_in_pools(&mut self) {
        for pool in MachineConfigPool::built_in()
            .map(|pool| Object::new(Kind::MachineConfigPool, json!(pool)))
        {
            if self.manifests.get(pool.kind, &pool.name).is_none() {
                self.manifests.put(pool);
            }
        }
    }

    pub(super) fn put(&mut self, object: Object) {
        if let Some(source) = source(&object) {
            // On our clusters the controller would refuse it.
            let refused = self
                .controller_version()
                .and_then(|version| source.refused_by(version));
            self.sources
                .insert(object.name.clone(), refused.unwrap_or(source).into());
        }
        self.manifests.put(object);
    }

    /// Returns whether it was there.
    pub(super) fn remove(&mut self, kind: Kind, name: &str) -> bool {
        if kind == Kind::MachineConfig {
            self.sources.remove(name);
        }
        self.manifests
            .objects
            .remove(&(kind, name.to_owned()))
            .is_some()
    }

    pub(crate) fn source(&self, name: &str) -> Option<&Source> {
        self.sources.get(name).map(Rc::as_ref)
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> {
        self.sources.values().map(Rc::as_ref)
    }

    pub(crate) fn pools(&self) -> impl Iterator<Item = Pool<'_>> {
        self.manifests.of(Kind::MachineConfigPool).map(Pool::of)
    }

    pub(crate) fn pool(&self, name: &str) -> anyhow::Result<Pool<'_>> {
        self.manifests.get(Kind::MachineConfigPool, name).map(Pool::of).with_context(|| {
            let known: Vec<_> = self.manifests.of(Kind::MachineConfigPool).map(|pool| pool.name.as_str()).collect();
            format!(
                "there is no pool {name:?}; name one of {}, or add its MachineConfigPool to the files",
                known.join(", ")
            )
        })
    }

    pub(crate) fn node_selectors(&self) -> NodeSelectors {
        let pools: Vec<_> = self.pools().collect();
        pools
            .iter()
            .map(|pool| (pool.name(), pool.spec.nodes.clone().ok()))
            .collect()
    }

    /// A pool's RolloutPolicy, if it has one.
    pub(crate) fn policy(&self, pool: &str) -> Option<Result<Policy, Box<Problem>>> {
        let object = self.manifests.get(Kind::RolloutPolicy, pool)?;
        Some(Policy::read(&object.spec()).map_err(|fault| Problem::of(&fault, object).into()))
    }

    /// A pool's rollout record. Where no controller keeps one, it is made from what the pool shows.
    pub(crate) fn record(&self, pool: &Pool) -> LoadedRecord {
        let policy = self.manifests.get(Kind::RolloutPolicy, pool.name());
        let policy_status = policy
            .and_then(|policy| RolloutPolicyStatus::deserialize(&policy.value["status"]).ok());
        let stored = StoredPool {
            annotations: &pool.annotations(),
            target: &pool.spec.target.name,
            status: &pool.status(),
            policy_status: policy_status.as_ref().map(|status| &status.rollout),
            backup: None,
        };
        stored.load(Vec::new)
    }

    /// Whether another controller than ours renders these pools.
    pub(crate) fn is_openshift(&self) -> bool {
        let mut rendered = self
            .pools()
            .filter(|pool| !pool.spec.target.name.is_empty())
            .peekable();
        rendered.peek().is_some() && rendered.all(|pool| pool.annotations().rendered_from.is_none())
    }

    fn controller_version(&self) -> Option<&str> {
        let config = self
            .manifests
            .get(Kind::ControllerConfig, names::CONTROLLER_CONFIG)
            .filter(|_| !self.is_openshift())?;
        config.value["metadata"]["annotations"][annotation::GENERATED_BY_VERSION].as_str()
    }

    pub(crate) fn machine_configuration(
        &self,
        problems: &mut Vec<Problem>,
    ) -> MachineConfigurationSpec {
        self.manifests
            .machine_configuration()
            .map_err(|problem| problems.push(*problem))
            .unwrap_or_default()
    }

    /// What an existing MachineConfig means, if it exists and can be read.
    pub(crate) fn stored(&self, name: &str) -> Option<HostConfig> {
        HostConfig::read(
            name,
            &self.manifests.get(Kind::MachineConfig, name)?.value["spec"],
        )
        .ok()
    }

    pub(crate) fn inputs<'a>(&'a self, pool: &'a Pool) -> Result<Inputs<'a>, &'a Diagnostic> {
        pool.spec
            .configs
            .as_ref()
            .map(|selector| Inputs::select(selector, self.sources()))
    }

    /// The cluster's OS images, as the pool of this name would get them.
    pub(crate) fn images(&self, pool: &str) -> Settings {
        let config = self
            .manifests
            .get(Kind::ControllerConfig, names::CONTROLLER_CONFIG);
        let spec = config.and_then(|config| ControllerConfigSpec::deserialize(config.spec()).ok());
        let mut settings = spec.as_ref().map(Settings::from).unwrap_or_default();
        if spec.is_some() && !self.is_openshift() {
            return settings;
        }
        // OpenShift may take the images from elsewhere, and a dump may lack the ControllerConfig. A target shows them.
        let shown = |name| {
            self.pool(name)
                .ok()
                .and_then(|pool| Some((self.stored(&pool.spec.target.name)?, pool)))
        };
        if let Some((target, pool)) = shown(pool).or_else(|| shown(names::WORKER)) {
            let (provenance, own) = (
                self.inputs(&pool)
                    .map(|inputs| inputs.provenance())
                    .unwrap_or_default(),
                Settings::of(&target),
            );
            if provenance.setters(&Item::OsImage).is_empty() {
                settings.os_image = own.os_image;
            }
            if provenance.setters(&Item::ExtensionsImage).is_empty() {
                settings.extensions_image = own.extensions_image;
            }
        }
        settings
    }

    /// Renders a pool as the controller would. Its errors, and the warnings about the whole, go to `problems`.
    pub(crate) fn render(
        &self,
        pool: &Pool,
        images: Settings,
        problems: &mut Vec<Problem>,
    ) -> Option<Rendered> {
        let settings = images.allowing(
            &self
                .machine_configuration(problems)
                .irreconcilable_validation_overrides,
        );
        let current = self
            .stored(&pool.spec.target.name)
            .map(|host| Target::new(&pool.spec.target.name, &host));
        let inputs = self.inputs(pool).map_err(|fault| vec![fault.clone()]);
        let rendered =
            inputs.and_then(|inputs| inputs.render(pool.name(), &settings, current.as_ref()));
        let diagnostics = rendered
            .as_ref()
            .map_or_else(|errors| errors, |rendered| &rendered.warnings);
        problems.extend(
            diagnostics
                .iter()
                .map(|diagnostic| self.manifests.problem(diagnostic, pool.object)),
        );
        rendered.ok()
    }

    /// The errors and warnings of one source.
    pub(crate) fn problems_of<'a>(&'a self, source: &'a Source) -> impl Iterator<Item = Problem> {
        let object = self.manifests.get(Kind::MachineConfig, source.name());
        source
            .diagnostics()
            .iter()
            .filter_map(move |diagnostic| Some(Problem::of(diagnostic, object?)))
    }
}

/// Leaves out the generated MachineConfigs that only a finalizer keeps, and that no pool takes any more.
fn drop_lingering_configs(manifests: &mut Manifests) {
    let is_going = |config: &&Object| {
        let metadata = &config.value["metadata"];
        !metadata["deletionTimestamp"].is_null()
            && metadata["annotations"][annotation::GENERATED_BY_CONTROLLER].is_string()
    };
    let going = manifests
        .of(Kind::MachineConfig)
        .filter(is_going)
        .filter(|config| source(config).is_some());
    let mut lingering: Vec<String> = going.map(|config| config.name.clone()).collect();
    if lingering.is_empty() {
        return;
    }
    for pool in manifests.of(Kind::MachineConfigPool).map(Pool::of) {
        lingering.retain(|name| {
            pool.spec
                .target
                .source
                .iter()
                .all(|source| source.name != *name)
        });
    }
    for name in lingering {
        manifests.objects.remove(&(Kind::MachineConfig, name));
    }
}

fn source(config: &Object) -> Option<Source> {
    let metadata = config.metadata();
    (config.kind == Kind::MachineConfig && !mco_render::is_rendered(&metadata))
        .then(|| Source::read(&metadata, &config.value["spec"]))
}
