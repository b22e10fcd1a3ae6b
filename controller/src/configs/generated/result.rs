//! The state of the generated configs after a reconcile's writes, and the sources that the pools
//! are therefore rendered from.

use std::collections::{BTreeMap, BTreeSet};

use mco_common::{ApiError, Snapshot};
use mco_render::{Diagnostic, Source};

use super::node_configs::NodeConfigOutcome;
use super::planned_config::ConfigIdentity;
use crate::configs::observation::Observation;
use crate::observe::{CachedConfig, CachedPool};

/// By pool name and then by MachineConfig name, the ContainerRuntimeConfig that a config came from.
pub(super) type RuntimeConfigsByPool = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Default)]
pub(in crate::configs) struct RegenerationResult {
    /// The roles with a generated config that the observation lacks, or has in an outdated form.
    pub(super) outdated_roles: BTreeSet<String>,
    /// The placeholders for the configs that could not be made.
    pub(super) placeholders: Vec<Source>,
    /// The names of obsolete configs that are being deleted, and that only another controller's
    /// finalizer still keeps. They are no longer inputs of rendering.
    pub(super) terminating: BTreeSet<String>,
    /// This is `None` while the version gate is closed.
    pub(super) runtime_configs: Option<RuntimeConfigsByPool>,
    /// By name, what came of each NodeConfig. This is empty while the version gate is closed.
    pub(super) node_configs: BTreeMap<String, NodeConfigOutcome>,
    /// The errors of the requests that failed.
    pub(in crate::configs) errors: Vec<ApiError>,
}

impl RegenerationResult {
    /// Takes in the result of writing or deleting a generated config.
    pub(super) fn note_write_result(
        &mut self,
        config: &ConfigIdentity,
        result: Result<(), ApiError>,
    ) {
        match &result {
            Err(error) if error.is_lasting() => {
                let placeholder = config.placeholder(&error.to_string(), "it is tried again");
                self.placeholders.push(placeholder);
            }
            // The config's pools are rendered in a later reconcile, which is triggered when the
            // watch delivers the write, or else by the retry.
            Ok(()) | Err(_) => {
                self.outdated_roles.insert(config.role.clone());
            }
        }

        if let Err(error) = result {
            self.errors.push(error);
        }
    }

    pub(super) fn is_outdated(&self, role: &str) -> bool {
        self.outdated_roles.contains(role)
    }

    /// The first error in the placeholders for the configs of these names.
    pub(super) fn first_error_of(&self, config_names: &[String]) -> Option<&Diagnostic> {
        for placeholder in &self.placeholders {
            if !config_names.iter().any(|name| name == placeholder.name()) {
                continue;
            }
            for diagnostic in placeholder.diagnostics() {
                if diagnostic.is_error() {
                    return Some(diagnostic);
                }
            }
        }
        None
    }

    /// Whether `pool` selects a generated config that the observation lacks, or has in an outdated
    /// form.
    pub(in crate::configs) fn is_outdated_for(&self, pool: &CachedPool) -> bool {
        self.outdated_roles
            .iter()
            .any(|role| pool.selects_role(role))
    }

    /// By MachineConfig name, the ContainerRuntimeConfigs of `pool`. Returns `None` while the
    /// version gate is closed.
    pub(in crate::configs) fn runtime_configs_of(
        &self,
        pool: &str,
    ) -> Option<BTreeMap<String, String>> {
        let by_pool = self.runtime_configs.as_ref()?;
        Some(by_pool.get(pool).cloned().unwrap_or_default())
    }

    /// The stored configs that a controller of another version generated, each with an error added.
    ///
    /// Rendering from one of them would mix two versions. While the version gate is closed nothing
    /// new is rendered, and another version's configs are expected, so none is returned.
    pub(in crate::configs) fn sources_of_other_versions(
        &self,
        observation: &Observation,
    ) -> Vec<Source> {
        let Ok(gate) = &observation.version_gate else {
            return Vec::new();
        };

        let mut sources = Vec::new();
        for source in self.stored_sources(&observation.snapshot.configs) {
            if let Some(source_with_error) = source.with_version_mismatch(gate.version()) {
                sources.push(source_with_error);
            }
        }
        sources
    }

    /// Everything that the pools select from. A placeholder, or one of `of_other_versions`, takes
    /// the place of the stored config of its name.
    pub(in crate::configs) fn sources<'a>(
        &'a self,
        configs: &'a Snapshot<CachedConfig>,
        of_other_versions: &'a [Source],
    ) -> Vec<&'a Source> {
        let mut sources = self.stored_sources(configs);
        sources.retain(|source| !has_source_named(of_other_versions, source.name()));
        sources.extend(&self.placeholders);
        sources.extend(of_other_versions);
        sources
    }

    /// The stored sources, apart from those that are terminating or that have a placeholder.
    fn stored_sources<'a>(&self, configs: &'a Snapshot<CachedConfig>) -> Vec<&'a Source> {
        let mut sources = Vec::new();
        for config in configs.values() {
            if let Some(source) = config.source()
                && !self.terminating.contains(source.name())
                && !has_source_named(&self.placeholders, source.name())
            {
                sources.push(source);
            }
        }
        sources
    }
}

fn has_source_named(sources: &[Source], name: &str) -> bool {
    sources.iter().any(|source| source.name() == name)
}
