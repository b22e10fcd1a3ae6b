//! Remembers a pool's last render, so that a reconcile renders only the pools whose inputs changed.

use std::hash::{DefaultHasher, Hash, Hasher};

use mco_common::ApiError;
use mco_crds::{Revision, ValidationOverrides};
use mco_rollout::RenderOutcome;

use super::pool_render::{ConfigWrite, PoolRender, RenderDecision};
use crate::configs::version_gate::VersionGate;
use crate::observe::{PoolRenderResult, RenderError};

/// The last render of one pool.
#[derive(Default)]
pub(super) struct RenderCache {
    /// What the last render was made from. This is `None` if that render needed a write, so that
    /// the pool is rendered again until the write shows in the cluster.
    key: Option<CacheKey>,
    sources_version: u64,
    decision: Option<RenderDecision>,
    write_state: WriteState,
}

/// How far the write of the rendered config has come.
#[derive(Default)]
enum WriteState {
    /// The config has been written, or needed no write.
    #[default]
    Done,
    /// The write has not been tried yet, or has failed in a way that a retry can overcome.
    Pending,
    /// The API server has refused the write, and will probably do so again.
    Refused(ApiError),
}

/// Everything that a render depends on.
#[derive(PartialEq)]
struct CacheKey {
    sources_version: u64,
    lacks_generated_config: bool,
    controller_config: Option<Revision>,
    overrides: ValidationOverrides,
    pool_uid: Option<String>,
    pool_generation: Option<i64>,
    /// The rendered configs that the pool's record refers to.
    configs_in_use: Vec<ConfigVersion>,
}

#[derive(PartialEq)]
struct ConfigVersion {
    name: String,
    /// This is `None` if the config does not exist.
    resource_version: Option<String>,
}

impl RenderCache {
    /// Renders the pool if its inputs have changed, and returns the write that it then needs.
    pub(super) fn render_if_changed(
        &mut self,
        render: &PoolRender,
        version_gate: &VersionGate,
        revision: Option<&Revision>,
    ) -> Option<ConfigWrite> {
        let key = CacheKey::new(render, revision);
        if self.key.as_ref() == Some(&key) {
            return None;
        }

        let mut decision = render.decide(version_gate);
        if let Some(error) = &decision.error {
            self.log_if_new(render.name, error);
        }
        let write = decision.write.take();
        self.decision = Some(decision);
        self.sources_version = key.sources_version;

        if write.is_none() {
            self.key = Some(key);
            self.write_state = WriteState::Done;
            return None;
        }

        self.key = None;
        // A refusal stays in the pool's status while the write is tried again.
        if !matches!(self.write_state, WriteState::Refused(_)) {
            self.write_state = WriteState::Pending;
        }
        write
    }

    /// Logs an error, unless the last render failed with the same message.
    fn log_if_new(&self, pool: &str, error: &RenderError) {
        let message = error.to_string();
        if let Some(last_decision) = &self.decision
            && let Some(last_error) = &last_decision.error
            && last_error.to_string() == message
        {
            return;
        }
        tracing::warn!(pool, fault = ?message, "cannot render");
    }

    /// Takes in the result of the write that [`Self::render_if_changed`] returned.
    pub(super) fn note_write_result(&mut self, result: &Result<(), ApiError>) {
        match result {
            Ok(()) => self.write_state = WriteState::Done,
            Err(error) if error.is_lasting() => {
                self.write_state = WriteState::Refused(error.clone());
            }
            Err(_) => {}
        }
    }

    /// The result to publish. A pool counts as rendered only once its config is stored.
    pub(super) fn result(&self) -> Option<PoolRenderResult> {
        let decision = self.decision.as_ref()?;
        let mut result = PoolRenderResult {
            outcome: decision.outcome.clone(),
            configuration: decision.configuration.clone(),
            sources_version: self.sources_version,
            error: decision.error.clone(),
            warnings: decision.warnings.clone(),
            runtime_configs: None,
        };

        match &self.write_state {
            WriteState::Done => {}
            WriteState::Pending => result.outcome = RenderOutcome::Pending,
            WriteState::Refused(error) => {
                result.outcome = RenderOutcome::Failed;
                result.error = Some(RenderError::WriteRefused(error.clone()));
            }
        }
        Some(result)
    }
}

impl CacheKey {
    fn new(render: &PoolRender, revision: Option<&Revision>) -> Self {
        let mut configs_in_use = Vec::new();
        for name in render.record.configs_in_use() {
            let stored = render.configs.get(name);
            configs_in_use.push(ConfigVersion {
                name: name.to_owned(),
                resource_version: stored.map(|config| config.version().to_owned()),
            });
        }

        Self {
            sources_version: hash_sources(render),
            lacks_generated_config: render.lacks_generated_config,
            controller_config: revision.cloned(),
            overrides: render.overrides.clone(),
            pool_uid: render.pool.metadata.uid.clone(),
            pool_generation: render.pool.metadata.generation,
            configs_in_use,
        }
    }
}

/// A hash that changes when the pool's sources do. It uses generations and not resource versions,
/// so it stays the same when some tool merely annotates a source.
fn hash_sources(render: &PoolRender) -> u64 {
    let mut hasher = DefaultHasher::new();
    for source in render.sources() {
        source.name().hash(&mut hasher);
        source.generated_by().hash(&mut hasher);

        let stored = render.configs.get(source.name());
        stored.is_some().hash(&mut hasher);
        if let Some(config) = stored {
            config.metadata.uid.hash(&mut hasher);
            config.metadata.generation.hash(&mut hasher);
        }

        // A placeholder may differ from the stored config of its name in nothing but its error.
        for diagnostic in source.diagnostics() {
            diagnostic.problem.hash(&mut hasher);
        }
    }
    hasher.finish()
}
