//! Brings the MachineConfigs that we generate up to date. Trouble with one concerns only the pools that take it.

use std::collections::{BTreeMap, BTreeSet};

use mco_common::{ApiError, Snapshot};
use mco_render::Source;

use super::gate::Open;
use super::generated::Generation;
use super::own::{Own, Slot};
use super::writes::Writer;
use super::{Templates, base};
use crate::observe::{CachedConfig, CachedPool};

/// How the generated MachineConfigs stand, after this pass's writes.
#[derive(Default)]
pub(super) struct Generated {
    /// The roles with a config that is missing from this pass's snapshot, or is out of date in it.
    outdated_roles: BTreeSet<String>,
    /// Stand-ins for the MachineConfigs that could not be made.
    pub(super) faulty: Vec<Source>,
    /// Obsolete configs that only somebody's finalizer keeps. They are no longer inputs.
    lingering: BTreeSet<String>,
    /// By pool; `None` while the version gate is closed.
    pub(super) runtime_configs: Option<BTreeMap<String, BTreeMap<String, String>>>,
    pub(super) errors: Vec<ApiError>,
}

impl Generated {
    /// Under an open gate: writes what differs, and reports on the objects that the configs come from.
    pub(super) async fn write(
        writer: &Writer,
        open: &Open,
        templates: &Templates,
        generation: &Generation<'_>,
    ) -> Self {
        let configs = &generation.view.configs;
        let decision = generation.decide(open);
        let mut generated = Self {
            runtime_configs: Some(decision.runtime_configs),
            ..Self::default()
        };

        let mut wanted = Vec::new();
        for role in base::ROLES {
            let existing = configs.get(&base::name(role)).map(|config| config.value());
            wanted.push(base::decide(role, open, templates, existing));
        }
        for (slot, own) in wanted.into_iter().chain(decision.configs) {
            match own {
                Own::Current => {}
                Own::Faulty(source) => generated.faulty.push(source),
                Own::Write(config) => {
                    generated.note(&slot, writer.put(open, configs, *config).await)
                }
            }
        }
        for config in decision.obsolete {
            if config.is_being_deleted() {
                generated.lingering.insert(config.name().to_owned());
            } else {
                generated.note(&Slot::of(&config), writer.delete(open, &config).await);
            }
        }
        for (generator, outcome) in generation.generators.iter().zip(decision.outcomes) {
            let failure = match outcome {
                Ok(names) => generated.first_error_in(&names),
                Err(problem) => Some(problem),
            };
            generated
                .errors
                .extend(writer.report_on(generator, failure.as_deref()).await.err());
        }
        generated
    }

    /// Under a closed gate: only finds out what is missing.
    pub(super) fn inspect(generation: &Generation) -> Self {
        let gaps = generation.gaps();
        let mut outdated_roles = gaps.roles;
        for role in base::ROLES {
            if !generation.view.configs.contains_key(&base::name(role)) {
                outdated_roles.insert(role.to_owned());
            }
        }
        Self {
            outdated_roles,
            lingering: gaps.lingering,
            ..Self::default()
        }
    }

    /// Whether a pool takes a generated config that the snapshot does not have as it should be.
    pub(super) fn is_lacking_for(&self, pool: &CachedPool) -> bool {
        self.outdated_roles
            .iter()
            .any(|role| pool.selects_role(role))
    }

    pub(super) fn has_outdated_base(&self) -> bool {
        base::ROLES
            .iter()
            .any(|role| self.outdated_roles.contains(*role))
    }

    /// MachineConfigs that another version generated and that we do not regenerate, each with an error added.
    pub(super) fn foreign_sources(
        &self,
        open: &Open,
        configs: &Snapshot<CachedConfig>,
    ) -> Vec<Source> {
        let stored = self.stored_sources(configs);
        stored
            .filter_map(|source| source.refused_by(open.version()))
            .collect()
    }

    /// All that pools select from: the stored MachineConfigs, with stand-ins for the faulty and the foreign.
    pub(super) fn sources<'a>(
        &'a self,
        configs: &'a Snapshot<CachedConfig>,
        foreign: &'a [Source],
    ) -> Vec<&'a Source> {
        let sound = self
            .stored_sources(configs)
            .filter(|source| foreign.iter().all(|other| other.name() != source.name()));
        sound.chain(&self.faulty).chain(foreign).collect()
    }

    fn stored_sources<'a>(
        &'a self,
        configs: &'a Snapshot<CachedConfig>,
    ) -> impl Iterator<Item = &'a Source> {
        let sources = configs.values().filter_map(|config| config.source());
        sources.filter(|source| {
            !self.lingering.contains(source.name())
                && self
                    .faulty
                    .iter()
                    .all(|other| other.name() != source.name())
        })
    }

    fn note(&mut self, slot: &Slot, written: Result<(), ApiError>) {
        match &written {
            Err(error) if error.is_lasting() => self
                .faulty
                .push(slot.faulty(&error.to_string(), "it is tried again")),
            // The write's echo, or the retry, brings the pass in which its pools render.
            _ => drop(self.outdated_roles.insert(slot.role.clone())),
        }
        self.errors.extend(written.err());
    }

    fn first_error_in(&self, names: &[String]) -> Option<String> {
        let own = self
            .faulty
            .iter()
            .filter(|source| names.iter().any(|name| name == source.name()));
        own.flat_map(Source::diagnostics)
            .find(|found| found.is_error())
            .map(ToString::to_string)
    }
}
