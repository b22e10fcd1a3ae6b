//! Remembers each pool's last decision, so that a pass renders only the pools whose inputs changed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use mco_common::ApiError;
use mco_crds::{RenderedFrom, Revision, Rollback, ValidationOverrides};

use super::Verdict;
use super::gate::{Closed, Open};
use super::target::{Decision, Facts};

pub(super) struct Memo {
    /// What the last decision was made from, if it left nothing to write.
    settled: Option<Key>,
    sources: u64,
    verdict: Verdict,
    /// Why the API server refused the last write.
    refusal: Option<String>,
}

/// Everything that a decision depends on.
#[derive(PartialEq)]
struct Key {
    sources: u64,
    controller_config: Option<Revision>,
    overrides: ValidationOverrides,
    pool: (Option<String>, Option<i64>, Option<RenderedFrom>),
    /// With whether the config that it leads to exists.
    rollback: Option<(Rollback, bool)>,
    /// The resource version of the pool's target.
    target: Option<String>,
}

impl Default for Memo {
    fn default() -> Self {
        Self {
            settled: None,
            sources: 0,
            verdict: Verdict {
                aim: None,
                changed: Instant::now(),
                fault: None,
            },
            refusal: None,
        }
    }
}

impl Memo {
    /// Brings the verdict up to date, and returns the decision if it has anything to write.
    pub(super) fn decide(
        &mut self,
        facts: &Facts,
        gate: &Result<Open, Closed>,
        revision: Option<&Revision>,
    ) -> Option<Decision> {
        let pool = facts.pool;
        let key = Key {
            sources: fingerprint(facts),
            controller_config: revision.cloned(),
            overrides: facts.overrides.clone(),
            pool: (
                pool.metadata.uid.clone(),
                pool.metadata.generation,
                pool.rendered_from.clone(),
            ),
            rollback: pool
                .rollback
                .as_ref()
                .map(|rollback| (rollback.clone(), facts.configs.contains_key(&rollback.to))),
            target: facts
                .configs
                .get(&pool.spec.target.name)
                .map(|target| target.version().into()),
        };
        if self.settled.as_ref() == Some(&key) {
            return None;
        }
        let decision = facts.decide(gate);
        if self.sources != key.sources || self.verdict.aim != decision.aim {
            self.verdict.changed = Instant::now();
        }
        if let Some(fault) = decision
            .fault
            .as_ref()
            .filter(|_| self.verdict.fault != decision.fault)
        {
            tracing::warn!(pool = facts.name, ?fault, "cannot render");
        }
        self.sources = key.sources;
        self.verdict.aim.clone_from(&decision.aim);
        self.verdict.fault.clone_from(&decision.fault);

        if decision.write.is_some() || decision.pool_patch.is_some() {
            self.settled = None;
            return Some(decision);
        }
        (self.settled, self.refusal) = (Some(key), None);
        None
    }

    pub(super) fn note(&mut self, written: &Result<(), ApiError>) {
        match written {
            Ok(()) => self.refusal = None,
            Err(error) if error.is_lasting() => self.refusal = Some(error.to_string()),
            Err(_) => {}
        }
    }

    pub(super) fn verdict(&self) -> Verdict {
        Verdict {
            fault: self.verdict.fault.clone().or_else(|| self.refusal.clone()),
            ..self.verdict.clone()
        }
    }
}

/// Changes when the pool's sources do, but not when some tool merely annotates one.
fn fingerprint(facts: &Facts) -> u64 {
    let mut hash = DefaultHasher::new();
    for source in facts.inputs.iter().flat_map(|inputs| inputs.sources()) {
        let stored = facts
            .configs
            .get(source.name())
            .map(|config| (&config.metadata.uid, config.metadata.generation));
        (source.name(), source.generated_by(), stored).hash(&mut hash);
        // A stand-in for a config that could not be made differs from the stored one only here.
        source
            .diagnostics()
            .iter()
            .for_each(|diagnostic| diagnostic.problem.hash(&mut hash));
    }
    hash.finish()
}
