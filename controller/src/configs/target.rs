//! Decides one pool's target, and the writes that make it so.

use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;
use mco_common::{Snapshot, listing};
use mco_crds::names::{IN_USE, annotation, condition};
use mco_crds::{
    MachineConfig, MachineConfigPool, PoolConfiguration, PoolHistory, RenderedFrom, Rollback,
    ValidationOverrides,
};
use mco_render::{Diagnostic, Inputs, Rendered, Settings, Target};
use serde_json::{Value, json};

use super::base;
use super::gate::{Closed, Open, VERSION_MISMATCH};
use crate::observe::{Body, Config, Pool};

#[derive(Debug, Default)]
pub(crate) struct Decision {
    /// The rendered config that nodes may be aimed at, once it exists and is the pool's target.
    pub(crate) aim: Option<String>,
    /// Why the pool's MachineConfigs cannot be rendered.
    pub(crate) fault: Option<String>,
    pub(crate) write: Option<ConfigWrite>,
    /// To be made only after `write`, so that a target always exists.
    pub(crate) pool_patch: Option<Value>,
    pub(crate) warnings: Vec<Diagnostic>,
}

#[derive(Debug)]
pub(crate) enum ConfigWrite {
    /// It is missing, or someone has changed its meaning.
    Whole(Box<MachineConfig>),
    /// It only needs these annotations and this owner.
    Stamp { name: String, patch: Value },
}

pub(crate) struct Facts<'a> {
    pub(crate) name: &'a str,
    pub(crate) pool: &'a Pool,
    pub(crate) inputs: Result<Inputs<'a>, &'a Diagnostic>,
    pub(crate) configs: &'a Snapshot<Config>,
    pub(crate) overrides: &'a ValidationOverrides,
}

impl Facts<'_> {
    pub(crate) fn decide(&self, gate: &Result<Open, Closed>) -> Decision {
        match gate {
            // The garbage collector is removing its rendered configs, and we would put them back.
            _ if self.pool.metadata.deletion_timestamp.is_some() => Decision::default(),
            Ok(open) => self.with_open_gate(open),
            Err(_) if let Some(rollback) = &self.pool.rollback => self.roll_back(rollback, None),
            Err(closed) if closed.reason == VERSION_MISMATCH => self.with_closed_gate(),
            Err(_) => Decision::default(),
        }
    }

    /// Holds the pool at the config that it was rolled back to.
    fn roll_back(&self, Rollback { to, .. }: &Rollback, fault: Option<String>) -> Decision {
        if !self
            .stored(to)
            .is_some_and(|target| target.is_for(self.name))
        {
            let fault = format!(
                "it cannot go back to {to:?}, which is none of its rendered configs; run kubectl mco retry"
            );
            return Decision {
                fault: Some(fault),
                ..Decision::default()
            };
        }
        let known = Some(&self.pool.status.configuration).filter(|known| known.name == *to);
        let pool_patch = (self.pool.spec.target.name != *to).then(|| {
            let source = known.map(|known| &known.source[..]).unwrap_or_default();
            json!({
                "metadata": {"annotations": {annotation::HISTORY: self.history()}},
                "spec": {"configuration": {"name": to, "source": source}},
            })
        });
        Decision {
            aim: Some(to.clone()),
            fault,
            pool_patch,
            ..Decision::default()
        }
    }

    /// The history with what the pool last finished. It rides on each write of a target, and so costs none.
    fn history(&self) -> String {
        // A pool with no record keeps its newest configs, since any of them may have been rolled out.
        let history = self.pool.history.clone().unwrap_or_else(|| {
            let own = self
                .configs
                .values()
                .filter(|config| config.target().is_some_and(|it| it.is_for(self.name)));
            let dated = own.map(|config| {
                (
                    config
                        .metadata
                        .creation_timestamp
                        .as_ref()
                        .map(|time| time.0),
                    config.name(),
                )
            });
            dated
                .sorted()
                .fold(PoolHistory::default(), |history, (at, name)| {
                    history.with(name, at)
                })
        });
        let status = &self.pool.status;
        let at = status
            .conditions
            .holding(condition::UPDATED)
            .and_then(|updated| updated.since());
        json!(if status.configuration.name.is_empty() {
            history
        } else {
            history.with(&status.configuration.name, at)
        })
        .to_string()
    }

    fn with_open_gate(&self, open: &Open) -> Decision {
        let (rendered, configuration) = match self.render(Settings::from(&open.config().spec)) {
            Ok(result) => result,
            Err(fault) if let Some(rollback) = &self.pool.rollback => {
                return self.roll_back(rollback, Some(fault));
            }
            // The pool holds its last good target, and nodes go on moving to that.
            Err(fault) => {
                return Decision {
                    aim: Some(self.pool.spec.target.name.clone()),
                    fault: Some(fault),
                    ..Decision::default()
                };
            }
        };
        let is_rejected = |it: &&Rollback| {
            it.from == rendered.name
                || self
                    .stored(&it.from)
                    .is_some_and(|it| it.digest() == rendered.digest)
        };
        if let Some(rollback) = self.pool.rollback.as_ref().filter(is_rejected) {
            return self.roll_back(rollback, None);
        }
        let from = RenderedFrom {
            config: rendered.name.clone(),
            controller_config: open.revision().clone(),
        };
        let is_recorded = self.pool.spec.target == configuration
            && self.pool.rendered_from.as_ref() == Some(&from)
            && self.pool.rollback.is_none()
            && self.pool.history.is_some();
        Decision {
            aim: Some(rendered.name.clone()),
            fault: None,
            write: self.write(&rendered, open),
            pool_patch: (!is_recorded).then(|| {
                json!({
                    "metadata": {"annotations": {
                        annotation::RENDERED_FROM: json!(from).to_string(),
                        annotation::HISTORY: self.history(),
                        annotation::ROLLBACK: null,
                    }},
                    "spec": {"configuration": configuration},
                })
            }),
            warnings: rendered.warnings,
        }
    }

    /// Writes no MachineConfig, and lets nodes move only to roll back: to an existing rendered config other than
    /// the last one rendered. An administrator asks for that by undoing a change, or by naming it on the pool.
    fn with_closed_gate(&self) -> Decision {
        let Some(last) = &self.pool.rendered_from else {
            return Decision::default();
        };
        let mut decision = Decision::default();
        let mut target = self.pool.spec.target.name.clone();
        // The settings are those of the pool's own configs, so nothing of the other version's gets in.
        let settings = [&target, &self.pool.status.configuration.name]
            .into_iter()
            .find_map(|name| match &self.configs.get(name)?.body {
                Body::Rendered { target, settings } if target.is_for(self.name) => settings.clone(),
                _ => None,
            });
        match self.render(settings.unwrap_or_default()) {
            Err(fault) => decision.fault = Some(fault),
            Ok((rendered, configuration)) => {
                let is_other = ![&last.config, &target].contains(&&rendered.name);
                if is_other && self.is_stored(&rendered) && self.keeps_base_configs(&configuration)
                {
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
        let rendered = inputs.render(
            self.name,
            &settings.allowing(self.overrides),
            self.stored(&self.pool.spec.target.name),
        );
        let rendered = rendered.map_err(|errors| {
            listing(errors.iter().map(ToString::to_string), errors.len(), "\n")
        })?;
        let configuration = PoolConfiguration::new(
            &rendered.name,
            inputs.sources().iter().map(|source| source.name()),
        );
        Ok((rendered, configuration))
    }

    fn stored(&self, name: &str) -> Option<&Target> {
        self.configs.get(name)?.target()
    }

    fn is_stored(&self, rendered: &Rendered) -> bool {
        self.stored(&rendered.name)
            .is_some_and(|stored| stored.digest() == rendered.digest)
    }

    /// A base config that is missing is not a wish to go back: we just may not regenerate it yet.
    fn keeps_base_configs(&self, new: &PoolConfiguration) -> bool {
        let has = |configuration: &PoolConfiguration, name: &str| {
            configuration
                .source
                .iter()
                .any(|source| source.name == name)
        };
        base::ROLES
            .map(base::name)
            .iter()
            .all(|base| has(new, base) || !has(&self.pool.spec.target, base))
    }

    fn write(&self, rendered: &Rendered, open: &Open) -> Option<ConfigWrite> {
        let mut config = open.stamp(rendered);
        config.metadata.owner_references = self.owner().map(|owner| vec![owner]);
        config.metadata.finalizers = Some(vec![IN_USE.into()]);

        let Some(existing) = self
            .configs
            .get(&rendered.name)
            .filter(|_| self.is_stored(rendered))
        else {
            return Some(ConfigWrite::Whole(Box::new(config)));
        };
        let stamp = |metadata: &kube::api::ObjectMeta| {
            let keys = [
                annotation::GENERATED_BY_CONTROLLER,
                annotation::RELEASE_VERSION,
                annotation::OS_IMAGE_OVERRIDDEN,
            ];
            let annotations = keys.map(|key| {
                (
                    key.to_owned(),
                    json!(metadata.annotations.as_ref().and_then(|all| all.get(key))),
                )
            });
            json!({"metadata": {"annotations": Value::from_iter(annotations), "ownerReferences": metadata.owner_references}})
        };
        let patch = stamp(&config.metadata);
        (stamp(&existing.metadata) != patch).then(|| ConfigWrite::Stamp {
            name: rendered.name.clone(),
            patch,
        })
    }

    fn owner(&self) -> Option<OwnerReference> {
        MachineConfigPool {
            metadata: self.pool.metadata.clone(),
            spec: Default::default(),
            status: None,
        }
        .controller_owner_ref(&())
    }
}
