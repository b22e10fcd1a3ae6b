//! Remembers each pool's last render, so that a pass renders only the pools whose inputs changed.

use std::hash::{DefaultHasher, Hash, Hasher};

use mco_common::ApiError;
use mco_crds::{Revision, ValidationOverrides};
use mco_rollout::RenderOutcome;

use super::gate::Open;
use super::target::{ConfigWrite, Outcome, PoolRender};
use crate::observe::{ClosedVersionGate, PoolRenderResult, RenderError};

#[derive(Default)]
pub(super) struct Memo {
    /// What the last render was made from, if it left nothing to write.
    cached_key: Option<Key>,
    sources: u64,
    outcome: Option<Outcome>,
    write: WriteState,
}

/// How the write of the rendered config stands.
#[derive(Default)]
enum WriteState {
    #[default]
    Done,
    Due,
    Refused(ApiError),
}

/// Everything that a render depends on.
#[derive(PartialEq)]
struct Key {
    sources: u64,
    lacks_generated_config: bool,
    controller_config: Option<Revision>,
    overrides: ValidationOverrides,
    pool_uid: Option<String>,
    pool_generation: Option<i64>,
    /// The configs that the record refers to, each with its resource version if it exists.
    configs_in_use: Vec<(String, Option<String>)>,
}

impl Key {
    fn of(render: &PoolRender, revision: Option<&Revision>) -> Self {
        let mut configs_in_use = Vec::new();
        for name in render.record.configs_in_use() {
            let version = render
                .configs
                .get(name)
                .map(|config| config.version().to_owned());
            configs_in_use.push((name.to_owned(), version));
        }
        Self {
            sources: fingerprint(render),
            lacks_generated_config: render.lacks_generated_config,
            controller_config: revision.cloned(),
            overrides: render.overrides.clone(),
            pool_uid: render.pool.metadata.uid.clone(),
            pool_generation: render.pool.metadata.generation,
            configs_in_use,
        }
    }
}

impl Memo {
    /// Renders the pool if its inputs have changed, and returns the write that is due.
    pub(super) fn render(
        &mut self,
        render: &PoolRender,
        gate: &Result<Open, ClosedVersionGate>,
        revision: Option<&Revision>,
    ) -> Option<ConfigWrite> {
        let key = Key::of(render, revision);
        if self.cached_key.as_ref() == Some(&key) {
            return None;
        }
        let mut outcome = render.decide(gate);
        let earlier_fault = self
            .outcome
            .as_ref()
            .and_then(|earlier| earlier.fault.as_ref())
            .map(ToString::to_string);
        if let Some(fault) = outcome
            .fault
            .as_ref()
            .map(ToString::to_string)
            .filter(|fault| Some(fault) != earlier_fault.as_ref())
        {
            tracing::warn!(pool = render.name, ?fault, "cannot render");
        }

        let write = outcome.write.take();
        self.sources = key.sources;
        self.outcome = Some(outcome);
        if write.is_none() {
            self.cached_key = Some(key);
            self.write = WriteState::Done;
        } else {
            self.cached_key = None;
            // A refusal stays on show while the write is tried again.
            if matches!(self.write, WriteState::Done) {
                self.write = WriteState::Due;
            }
        }
        write
    }

    pub(super) fn note(&mut self, written: &Result<(), ApiError>) {
        match written {
            Ok(()) => self.write = WriteState::Done,
            Err(error) if error.is_lasting() => self.write = WriteState::Refused(error.clone()),
            Err(_) => {}
        }
    }

    pub(super) fn verdict(&self) -> Option<PoolRenderResult> {
        let outcome = self.outcome.as_ref()?;
        let mut verdict = PoolRenderResult {
            outcome: outcome.rendering.clone(),
            configuration: outcome.configuration.clone(),
            sources_version: self.sources,
            error: outcome.fault.clone(),
            warnings: outcome.warnings.clone(),
            runtime_configs: None,
        };
        match &self.write {
            WriteState::Done => {}
            WriteState::Due => verdict.outcome = RenderOutcome::Pending,
            WriteState::Refused(refusal) => {
                verdict.outcome = RenderOutcome::Failed;
                verdict.error = Some(RenderError::WriteRefused(refusal.clone()));
            }
        }
        Some(verdict)
    }
}

/// Changes when the pool's sources do, but not when some tool merely annotates one.
fn fingerprint(render: &PoolRender) -> u64 {
    let mut hash = DefaultHasher::new();
    for source in render.inputs.iter().flat_map(|inputs| inputs.sources()) {
        let stored = render
            .configs
            .get(source.name())
            .map(|config| (&config.metadata.uid, config.metadata.generation));
        (source.name(), source.generated_by(), stored).hash(&mut hash);
        // A stand-in for a config that could not be made differs from the stored one only here.
        for diagnostic in source.diagnostics() {
            diagnostic.problem.hash(&mut hash);
        }
    }
    hash.finish()
}
