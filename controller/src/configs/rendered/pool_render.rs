//! Renders one pool, and decides which write its rendered config needs. It writes nothing.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Snapshot;
use mco_crds::names::{IN_USE, annotation};
use mco_crds::{MachineConfig, PoolConfiguration, RenderedFrom, ValidationOverrides};
use mco_render::{Attribution, Diagnostic, Inputs, Rendered, Settings, Source, Target};
use mco_rollout::{Record, RenderOutcome};
use serde_json::{Value, json};

use super::owners::owner_references;
use crate::configs::generated::object_behind;
use crate::configs::version_gate::{OpenVersionGate, VersionGate};
use crate::observe::{
    CachedConfig, CachedPool, ClosedReason, ClosedVersionGate, ConfigContent, RenderError,
};

/// The annotations of a rendered config that the controller keeps up to date.
const MANAGED_ANNOTATIONS: [&str; 3] = [
    annotation::GENERATED_BY_CONTROLLER,
    annotation::RELEASE_VERSION,
    annotation::OS_IMAGE_OVERRIDDEN,
];

/// One pool, with everything that its render depends on apart from the ControllerConfig.
pub(crate) struct PoolRender<'a> {
    pub(crate) name: &'a str,
    pub(crate) pool: &'a CachedPool,
    pub(crate) record: &'a Record,
    /// The sources that the pool selects, or the error in its selector.
    pub(crate) inputs: Result<Inputs<'a>, &'a Diagnostic>,
    /// Whether a generated config of the pool is missing, or its write has yet to show in the
    /// cache.
    pub(crate) lacks_generated_config: bool,
    /// All MachineConfigs in the cluster.
    pub(crate) configs: &'a Snapshot<CachedConfig>,
    pub(crate) overrides: &'a ValidationOverrides,
}

/// What came of rendering one pool.
#[derive(Debug)]
pub(crate) struct RenderDecision {
    /// The outcome for the rollout core. It may be published only after `write` has succeeded.
    pub(crate) outcome: RenderOutcome,
    /// The name of the rendered config, with the names of its sources.
    pub(crate) configuration: Option<PoolConfiguration>,
    /// Why the pool's MachineConfigs cannot be rendered.
    pub(crate) error: Option<RenderError>,
    pub(crate) write: Option<ConfigWrite>,
    pub(crate) warnings: Vec<Diagnostic>,
}

/// The write that a pool's rendered config needs.
#[derive(Debug)]
pub(crate) enum ConfigWrite {
    /// The config is missing, or someone has edited it so that it means something else.
    Whole(Box<MachineConfig>),
    /// The config is stored with the right meaning, but its annotations or its owners differ.
    Metadata { name: String, patch: Value },
}

impl RenderDecision {
    fn new(outcome: RenderOutcome) -> Self {
        Self {
            outcome,
            configuration: None,
            error: None,
            write: None,
            warnings: Vec::new(),
        }
    }
}

impl PoolRender<'_> {
    pub(crate) fn decide(&self, version_gate: &VersionGate) -> RenderDecision {
        if self.pool.is_being_deleted() {
            return RenderDecision::new(RenderOutcome::Pending);
        }
        match version_gate {
            Ok(gate) => self.decide_with_open_gate(gate),
            Err(closed) => self.decide_with_closed_gate(closed),
        }
    }

    pub(super) fn decide_with_open_gate(&self, gate: &OpenVersionGate) -> RenderDecision {
        // A render without all generated configs would be replaced a moment later, and nodes could
        // be updated twice.
        if self.lacks_generated_config {
            return RenderDecision::new(RenderOutcome::Pending);
        }

        let settings = Settings::from(&gate.controller_config().spec);
        let mut rendered = match self.render(settings) {
            Ok(rendered) => rendered,
            Err(error) => {
                return RenderDecision {
                    error: Some(error),
                    ..RenderDecision::new(RenderOutcome::Failed)
                };
            }
        };

        if rendered.host.node_items().secrets().next().is_some() {
            rendered
                .warnings
                .extend(self.pool.warning_about_secrets(self.name));
        }

        RenderDecision {
            outcome: RenderOutcome::Rendered(RenderedFrom {
                config: rendered.name.clone(),
                controller_config: gate.revision().clone(),
            }),
            configuration: Some(self.configuration(&rendered)),
            error: None,
            write: self.needed_write(&rendered, gate),
            warnings: rendered.warnings,
        }
    }

    /// No MachineConfig may be written, but a user must still be able to take a bad change back by
    /// reverting it. So this checks whether the sources render to a config that exists already.
    fn decide_with_closed_gate(&self, closed: &ClosedVersionGate) -> RenderDecision {
        let mut decision = RenderDecision::new(closed_outcome(closed, None));
        if closed.reason != ClosedReason::VersionMismatch || self.record.rendered.is_none() {
            return decision;
        }

        let rendered = match self.render(self.settings_of_earlier_render()) {
            Ok(rendered) => rendered,
            Err(error) => {
                decision.error = Some(error);
                return decision;
            }
        };

        // Without one of their generated configs, the sources may match an older rendered config.
        // That is not a rollback by the user. We are only not allowed to generate the config yet.
        if self.is_stored(&rendered) && !self.lacks_generated_config {
            decision.configuration = Some(self.configuration(&rendered));
            decision.outcome = closed_outcome(closed, Some(rendered.name));
        }
        decision
    }

    /// The settings that the pool's own rendered configs were made with. They stand in for those of
    /// the ControllerConfig, so that nothing from another version gets into the render.
    fn settings_of_earlier_render(&self) -> Settings {
        let mut candidates = Vec::new();
        if let Some(last_render) = &self.record.rendered {
            candidates.push(&last_render.config);
        }
        candidates.push(&self.record.target);
        candidates.push(&self.pool.status.configuration.name);

        for name in candidates {
            if let Some(config) = self.configs.get(name)
                && let ConfigContent::Rendered { target, settings } = &config.content
                && let Some(settings) = settings
                && target.is_for(self.name)
            {
                return settings.clone();
            }
        }
        Settings::default()
    }

    fn render(&self, settings: Settings) -> Result<Rendered, RenderError> {
        let inputs = match &self.inputs {
            Ok(inputs) => inputs,
            Err(error) => return Err(RenderError::InvalidSelector(Diagnostic::clone(error))),
        };
        let mut settings = settings.allowing(self.overrides);
        settings.nodes_are_installed = true;
        let known_configs = self.record.configs_in_use().into_iter();
        settings.known_configs = known_configs.map(String::from).collect();
        let current_target = self.stored_rendered_config(&self.record.target);

        let mut rendered = match inputs.render(self.name, &settings, current_target) {
            Ok(rendered) => rendered,
            Err(errors) => return Err(RenderError::InvalidConfigs(errors.into())),
        };
        if let Some(name) = self.name_in_record(&rendered) {
            rendered.name = name.to_owned();
        }
        Ok(rendered)
    }

    /// The name of the config that the pool has rolled back from, or of the config of the rollout
    /// under way, if that config means the same as `rendered`.
    ///
    /// The record knows these configs by name. That name may be one that upstream's controller
    /// gave, so the render must keep it to be recognized.
    fn name_in_record(&self, rendered: &Rendered) -> Option<&str> {
        let mut candidates = Vec::new();
        if let Some(rollback) = &self.record.rollback {
            candidates.push(&rollback.from);
        }
        if let Some(rollout) = &self.record.rollout {
            candidates.push(&rollout.target);
        }

        for name in candidates {
            if let Some(stored) = self.stored_rendered_config(name)
                && stored.is_for(self.name)
                && stored.digest() == rendered.digest
            {
                return Some(stored.name());
            }
        }
        None
    }

    /// The name of `rendered`, with the names of the pool's sources.
    fn configuration(&self, rendered: &Rendered) -> PoolConfiguration {
        let source_names = self.sources().iter().map(|source| source.name());
        PoolConfiguration::new(&rendered.name, source_names)
    }

    /// The sources that the pool selects, in merge order. An invalid selector selects none.
    pub(super) fn sources(&self) -> &[&Source] {
        match &self.inputs {
            Ok(inputs) => inputs.sources(),
            Err(_) => &[],
        }
    }

    fn stored_rendered_config(&self, name: &str) -> Option<&Target> {
        self.configs.get(name)?.target()
    }

    /// Whether the cluster has a config with the name and the meaning of `rendered`.
    fn is_stored(&self, rendered: &Rendered) -> bool {
        match self.stored_rendered_config(&rendered.name) {
            Some(stored) => stored.digest() == rendered.digest,
            None => false,
        }
    }

    /// The annotation that says which objects set the items of the pool's render.
    fn attribution(&self) -> Option<String> {
        let provenance = self.inputs.as_ref().ok()?.provenance();
        let attribution = Attribution::new(&provenance, |name| {
            object_behind(name, self.configs.get(name).map(|config| config.value()))
        });
        attribution.to_annotation()
    }

    fn needed_write(&self, rendered: &Rendered, gate: &OpenVersionGate) -> Option<ConfigWrite> {
        let mut config = gate.versioned_config(rendered);
        config.metadata.owner_references = Some(owner_references(self.pool, gate));
        config.metadata.finalizers = Some(vec![IN_USE.into()]);

        let stored = match self.configs.get(&rendered.name) {
            Some(stored) if self.is_stored(rendered) => stored,
            _ => {
                if let Some(attribution) = self.attribution() {
                    let annotations = config.metadata.annotations.get_or_insert_default();
                    annotations.insert(annotation::SET_BY.to_owned(), attribution);
                }
                return Some(ConfigWrite::Whole(Box::new(config)));
            }
        };

        let patch = managed_metadata(&config.metadata);
        if managed_metadata(&stored.metadata) == patch {
            return None;
        }
        Some(ConfigWrite::Metadata {
            name: rendered.name.clone(),
            patch,
        })
    }
}

fn closed_outcome(closed: &ClosedVersionGate, matching: Option<String>) -> RenderOutcome {
    RenderOutcome::VersionGateClosed {
        matching,
        message: closed.message.clone(),
    }
}

/// The managed annotations and the owners, as a merge patch. An absent annotation becomes null, so
/// that the patch removes it.
fn managed_metadata(metadata: &ObjectMeta) -> Value {
    let mut annotations = json!({});
    for key in MANAGED_ANNOTATIONS {
        annotations[key] = match &metadata.annotations {
            Some(present) => json!(present.get(key)),
            None => Value::Null,
        };
    }
    json!({"metadata": {"annotations": annotations, "ownerReferences": metadata.owner_references}})
}
