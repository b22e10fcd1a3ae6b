//! Decides one pool's target, and the writes that make it so.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;
use mco_common::{Snapshot, listing};
use mco_crds::names::annotation;
use mco_crds::{MachineConfig, MachineConfigPool, PoolConfiguration, RenderedFrom, ValidationOverrides};
use mco_render::{Diagnostic, Inputs, Rendered, Settings, Target};
use serde_json::{Value, json};

use super::base;
use super::gate::{Closed, Open, VERSION_MISMATCH};
use crate::observe::{Body, Config, Pool};

#[derive(Debug, Default)]
pub(super) struct Decision {
    /// The rendered config that nodes may be aimed at, once it exists and is the pool's target.
    pub(super) aim: Option<String>,
    /// Why the pool's MachineConfigs cannot be rendered.
    pub(super) fault: Option<String>,
    pub(super) write: Option<ConfigWrite>,
    /// To be made only after `write`, so that a target always exists.
    pub(super) pool_patch: Option<Value>,
    pub(super) warnings: Vec<Diagnostic>,
}

#[derive(Debug)]
pub(super) enum ConfigWrite {
    /// It is missing, or someone has changed its meaning.
    Whole(Box<MachineConfig>),
    /// It only needs these annotations and this owner.
    Stamp { name: String, patch: Value },
}

pub(super) struct Facts<'a> {
    pub(super) name: &'a str,
    pub(super) pool: &'a Pool,
    pub(super) inputs: Result<Inputs<'a>, &'a Diagnostic>,
    pub(super) configs: &'a Snapshot<Config>,
    pub(super) overrides: &'a ValidationOverrides,
}

impl Facts<'_> {
    pub(super) fn decide(&self, gate: &Result<Open, Closed>) -> Decision {
        match gate {
            // The garbage collector is removing its rendered configs, and we would put them back.
            _ if self.pool.metadata.deletion_timestamp.is_some() => Decision::default(),
            Ok(open) => self.with_open_gate(open),
            Err(closed) if closed.reason == VERSION_MISMATCH => self.with_closed_gate(),
            Err(_) => Decision::default(),
        }
    }

    fn with_open_gate(&self, open: &Open) -> Decision {
        let (rendered, configuration) = match self.render(Settings::from(&open.config().spec)) {
            Ok(result) => result,
            // The pool holds its last good target, and nodes go on moving to that.
            Err(fault) => {
                return Decision {
                    aim: Some(self.pool.spec.target.name.clone()),
                    fault: Some(fault),
                    ..Decision::default()
                };
            }
        };
        let from = RenderedFrom { config: rendered.name.clone(), controller_config: open.revision().clone() };
        let is_recorded = self.pool.spec.target == configuration && self.pool.rendered_from.as_ref() == Some(&from);
        Decision {
            aim: Some(rendered.name.clone()),
            fault: None,
            write: self.write(&rendered, open),
            pool_patch: (!is_recorded).then(|| {
                json!({
                    "metadata": {"annotations": {annotation::RENDERED_FROM: json!(from).to_string()}},
                    "spec": {"configuration": configuration},
                })
            }),
            warnings: rendered.warnings,
        }
    }

    /// Writes no MachineConfig, and lets nodes move only to roll back: to an existing rendered config other than
    /// the last one rendered. An administrator asks for that by undoing a change, or by naming it on the pool.
    fn with_closed_gate(&self) -> Decision {
        let Some(last) = &self.pool.rendered_from else { return Decision::default() };
        let mut decision = Decision::default();
        let mut target = self.pool.spec.target.name.clone();
        // The settings are those of the pool's own configs, so nothing of the other version's gets in.
        let settings = [&target, &self.pool.status.configuration.name].into_iter().find_map(|name| {
            match &self.configs.get(name)?.body {
                Body::Rendered { target, settings } if target.is_for(self.name) => settings.clone(),
                _ => None,
            }
        });
        match self.render(settings.unwrap_or_default()) {
            Err(fault) => decision.fault = Some(fault),
            Ok((rendered, configuration)) => {
                let is_other = ![&last.config, &target].contains(&&rendered.name);
                if is_other && self.is_stored(&rendered) && self.keeps_base_configs(&configuration) {
                    decision.pool_patch = Some(json!({"spec": {"configuration": configuration}}));
                    target = rendered.name;
                }
            }
        }
        decision.aim = (target != last.config).then_some(target);
        decision
    }

    fn render(&self, settings: Settings) -> Result<(Rendered, PoolConfiguration), String> {
        let inputs = self.inputs.as_ref().map_err(ToString::to_string)?;
        let rendered =
            inputs.render(self.name, &settings.allowing(self.overrides), self.stored(&self.pool.spec.target.name));
        let rendered =
            rendered.map_err(|errors| listing(errors.iter().map(ToString::to_string), errors.len(), "\n"))?;
        let configuration = PoolConfiguration::new(&rendered.name, inputs.sources().iter().map(|source| source.name()));
        Ok((rendered, configuration))
    }

    fn stored(&self, name: &str) -> Option<&Target> {
        self.configs.get(name)?.target()
    }

    fn is_stored(&self, rendered: &Rendered) -> bool {
        self.stored(&rendered.name).is_some_and(|stored| stored.digest() == rendered.digest)
    }

    /// A base config that is missing is not a wish to go back: we just may not regenerate it yet.
    fn keeps_base_configs(&self, new: &PoolConfiguration) -> bool {
        let has = |configuration: &PoolConfiguration, name: &str| {
            configuration.source.iter().any(|source| source.name == name)
        };
        base::ROLES.map(base::name).iter().all(|base| has(new, base) || !has(&self.pool.spec.target, base))
    }

    fn write(&self, rendered: &Rendered, open: &Open) -> Option<ConfigWrite> {
        let mut config = open.stamp(rendered);
        config.metadata.owner_references = self.owner().map(|owner| vec![owner]);

        let Some(existing) = self.configs.get(&rendered.name).filter(|_| self.is_stored(rendered)) else {
            return Some(ConfigWrite::Whole(Box::new(config)));
        };
        let stamp = |metadata: &kube::api::ObjectMeta| {
            let keys =
                [annotation::GENERATED_BY_CONTROLLER, annotation::RELEASE_VERSION, annotation::OS_IMAGE_OVERRIDDEN];
            let annotations =
                keys.map(|key| (key.to_owned(), json!(metadata.annotations.as_ref().and_then(|all| all.get(key)))));
            json!({"metadata": {"annotations": Value::from_iter(annotations), "ownerReferences": metadata.owner_references}})
        };
        let patch = stamp(&config.metadata);
        (stamp(&existing.metadata) != patch).then(|| ConfigWrite::Stamp { name: rendered.name.clone(), patch })
    }

    fn owner(&self) -> Option<OwnerReference> {
        MachineConfigPool { metadata: self.pool.metadata.clone(), spec: Default::default(), status: None }
            .controller_owner_ref(&())
    }
}
