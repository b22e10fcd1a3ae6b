//! Renders one pool, and decides the write that its rendered config needs.
//!
//! Whether the result becomes the pool's target is for the rollout core to say.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::Resource;
use mco_common::Snapshot;
use mco_crds::names::{IN_USE, annotation};
use mco_crds::{
    MachineConfig, MachineConfigPool, PoolConfiguration, RenderedFrom, ValidationOverrides,
};
use mco_render::{Diagnostic, Inputs, Rendered, Settings, Target};
use mco_rollout::{Record, RenderOutcome};
use serde_json::{Value, json};

use super::gate::Open;
use crate::observe::{
    CachedConfig, CachedPool, ClosedReason, ClosedVersionGate, ConfigContent, RenderError,
};

/// What came of rendering one pool.
#[derive(Debug)]
pub(crate) struct Outcome {
    /// It holds once `write` has been made.
    pub(crate) rendering: RenderOutcome,
    /// The config that the inputs come to, with their names.
    pub(crate) configuration: Option<PoolConfiguration>,
    /// Why the pool's MachineConfigs cannot be rendered.
    pub(crate) fault: Option<RenderError>,
    pub(crate) write: Option<ConfigWrite>,
    pub(crate) warnings: Vec<Diagnostic>,
}

impl Outcome {
    fn new(rendering: RenderOutcome) -> Self {
        Self {
            rendering,
            configuration: None,
            fault: None,
            write: None,
            warnings: Vec::new(),
        }
    }
}

#[derive(Debug)]
pub(crate) enum ConfigWrite {
    /// It is missing, or someone has changed its meaning.
    Whole(Box<MachineConfig>),
    /// It only needs these annotations and these owners.
    Stamp { name: String, patch: Value },
}

pub(crate) struct PoolRender<'a> {
    pub(crate) name: &'a str,
    pub(crate) pool: &'a CachedPool,
    pub(crate) record: &'a Record,
    pub(crate) inputs: Result<Inputs<'a>, &'a Diagnostic>,
    /// Whether a MachineConfig that we generate for it is missing, or has yet to show in the cache.
    pub(crate) lacks_generated_config: bool,
    pub(crate) configs: &'a Snapshot<CachedConfig>,
    pub(crate) overrides: &'a ValidationOverrides,
}

impl PoolRender<'_> {
    pub(crate) fn decide(&self, gate: &Result<Open, ClosedVersionGate>) -> Outcome {
        match gate {
            _ if self.pool.is_being_deleted() => Outcome::new(RenderOutcome::Pending),
            Ok(_) if self.lacks_generated_config => Outcome::new(RenderOutcome::Pending),
            Ok(open) => self.with_open_gate(open),
            Err(closed) => self.with_closed_gate(closed),
        }
    }

    fn with_open_gate(&self, open: &Open) -> Outcome {
        let (rendered, configuration) = match self.render(Settings::from(&open.config().spec)) {
            Ok(result) => result,
            Err(fault) => {
                return Outcome {
                    fault: Some(fault),
                    ..Outcome::new(RenderOutcome::Failed)
                };
            }
        };
        let from = RenderedFrom {
            config: rendered.name.clone(),
            controller_config: open.revision().clone(),
        };
        Outcome {
            rendering: RenderOutcome::Rendered(from),
            configuration: Some(configuration),
            fault: None,
            write: self.write(&rendered, open),
            warnings: rendered.warnings,
        }
    }

    /// Writes no MachineConfig. It only looks whether the inputs equal a rendered config that exists.
    fn with_closed_gate(&self, closed: &ClosedVersionGate) -> Outcome {
        let gate_closed = |matching| RenderOutcome::VersionGateClosed {
            matching,
            message: closed.message.clone(),
        };
        let mut outcome = Outcome::new(gate_closed(None));
        if closed.reason != ClosedReason::VersionMismatch || self.record.rendered.is_none() {
            return outcome;
        }
        match self.render(self.own_settings()) {
            Err(fault) => outcome.fault = Some(fault),
            // A generated config that is missing is no wish to go back: we just may not make it again yet.
            Ok((rendered, configuration))
                if self.is_stored(&rendered) && !self.lacks_generated_config =>
            {
                outcome.rendering = gate_closed(Some(rendered.name));
                outcome.configuration = Some(configuration);
            }
            Ok(_) => {}
        }
        outcome
    }

    /// The settings of the pool's own configs, so that nothing of the other version's gets in.
    fn own_settings(&self) -> Settings {
        let last_render = self.record.rendered.iter().map(|rendered| &rendered.config);
        for name in last_render.chain([&self.record.target, &self.pool.status.configuration.name]) {
            if let Some(ConfigContent::Rendered {
                target,
                settings: Some(settings),
            }) = self.configs.get(name).map(|it| &it.content)
                && target.is_for(self.name)
            {
                return settings.clone();
            }
        }
        Settings::default()
    }

    fn render(&self, settings: Settings) -> Result<(Rendered, PoolConfiguration), RenderError> {
        let inputs = self
            .inputs
            .as_ref()
            .map_err(|&error| RenderError::InvalidSelector(error.clone()))?;
        let settings = settings.allowing(self.overrides);
        let mut rendered = inputs
            .render(self.name, &settings, self.stored(&self.record.target))
            .map_err(|errors| RenderError::InvalidConfigs(errors.into()))?;
        if let Some(known) = self.known_name(&rendered) {
            rendered.name = known.to_owned();
        }
        let sources = inputs.sources().iter().map(|source| source.name());
        let configuration = PoolConfiguration::new(&rendered.name, sources);
        Ok((rendered, configuration))
    }

    /// Keeps the name, which may be upstream's, of a rejected config or of the rollout under way.
    fn known_name(&self, rendered: &Rendered) -> Option<&str> {
        let rejected = self.record.rollback.iter().map(|rollback| &rollback.from);
        let under_way = self.record.rollout.iter().map(|rollout| &rollout.target);
        let mut known = rejected
            .chain(under_way)
            .filter_map(|name| self.stored(name));
        known
            .find(|known| known.is_for(self.name) && known.digest() == rendered.digest)
            .map(Target::name)
    }

    fn stored(&self, name: &str) -> Option<&Target> {
        self.configs.get(name)?.target()
    }

    fn is_stored(&self, rendered: &Rendered) -> bool {
        self.stored(&rendered.name)
            .is_some_and(|stored| stored.digest() == rendered.digest)
    }

    fn write(&self, rendered: &Rendered, open: &Open) -> Option<ConfigWrite> {
        let mut config = open.stamp(rendered);
        config.metadata.owner_references = Some(owners(self.pool, open));
        config.metadata.finalizers = Some(vec![IN_USE.into()]);

        let Some(existing) = self
            .configs
            .get(&rendered.name)
            .filter(|_| self.is_stored(rendered))
        else {
            return Some(ConfigWrite::Whole(Box::new(config)));
        };
        let patch = stamp_patch(&config.metadata);
        (stamp_patch(&existing.metadata) != patch).then(|| ConfigWrite::Stamp {
            name: rendered.name.clone(),
            patch,
        })
    }
}

fn stamp_patch(metadata: &ObjectMeta) -> Value {
    let mut annotations = json!({});
    for key in [
        annotation::GENERATED_BY_CONTROLLER,
        annotation::RELEASE_VERSION,
        annotation::OS_IMAGE_OVERRIDDEN,
    ] {
        annotations[key] = json!(metadata.annotations.as_ref().and_then(|all| all.get(key)));
    }
    json!({"metadata": {"annotations": annotations, "ownerReferences": metadata.owner_references}})
}

/// The owners of a pool's rendered configs. With the ControllerConfig as the second, the garbage collector
/// leaves the history alone when the pool is deleted and made again.
pub(super) fn owners(pool: &CachedPool, open: &Open) -> Vec<OwnerReference> {
    let pool = MachineConfigPool {
        metadata: pool.metadata.clone(),
        spec: Default::default(),
        status: None,
    };
    pool.controller_owner_ref(&())
        .into_iter()
        .chain(open.config().owner_ref(&()))
        .collect()
}
