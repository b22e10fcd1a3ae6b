//! Finds the stored MachineConfigs that came from generators, and groups them by generator.

use mco_common::{Snapshot, Stored};
use mco_render::Source;
use mco_render::generators::GeneratorKind;
use serde_json::json;

use super::origin::Origin;
use super::planned_config::{generated_by, role_of, spec_with_ignition};
use crate::configs::generator_stores::Generator;
use crate::configs::observation::Observation;
use crate::observe::{CachedConfig, CachedPool};

pub(super) struct ExistingConfigs<'a> {
    /// One entry for each generator, in the order of the observation's generators.
    pub(super) by_generator: Vec<GeneratorConfigs<'a>>,
    /// The configs whose generator is gone.
    pub(super) orphans: Vec<&'a Stored<CachedConfig>>,
}

/// A generator, and the stored configs that came from it.
pub(super) struct GeneratorConfigs<'a> {
    pub(super) generator: &'a Generator,
    pub(super) configs: Vec<&'a Stored<CachedConfig>>,
}

impl<'a> ExistingConfigs<'a> {
    pub(super) fn find(observation: &'a Observation) -> Self {
        let mut existing = Self {
            by_generator: Vec::new(),
            orphans: Vec::new(),
        };
        for generator in &observation.generators {
            existing.by_generator.push(GeneratorConfigs {
                generator,
                configs: Vec::new(),
            });
        }

        let mut without_origin = Vec::new();
        for config in observation.snapshot.configs.values() {
            match Origin::of_config(config) {
                Some(origin) if origin.is_node_config() => {}
                Some(origin) => existing.add_by_origin(config, &origin),
                None if looks_generated(config) => without_origin.push(config),
                None => {}
            }
        }

        // An earlier release of mco-rs recorded the origin only in an owner reference, which a
        // restore of the cluster drops. Only the contents then show where a config came from.
        for config in without_origin {
            if let Some(index) = existing.find_generator_by_contents(config) {
                existing.by_generator[index].configs.push(config);
            } else if let Ok(gate) = &observation.version_gate
                && generated_by(config) == Some(gate.version())
            {
                existing.orphans.push(config);
            }
        }
        existing
    }

    fn add_by_origin(&mut self, config: &'a Stored<CachedConfig>, origin: &Origin) {
        for entry in &mut self.by_generator {
            if origin.refers_to(entry.generator) {
                entry.configs.push(config);
                return;
            }
        }
        self.orphans.push(config);
    }

    /// The index of a generator whose output is the spec of `config`. If there are several, the
    /// first one that still lacks a config for that role is preferred.
    fn find_generator_by_contents(&self, config: &CachedConfig) -> Option<usize> {
        let mut first_match = None;
        for (index, entry) in self.by_generator.iter().enumerate() {
            if !has_output_of(config, entry.generator) {
                continue;
            }
            if !entry.has_config_for(role_of(config)) {
                return Some(index);
            }
            first_match.get_or_insert(index);
        }
        first_match
    }
}

impl<'a> GeneratorConfigs<'a> {
    pub(super) fn has_config_for(&self, role: &str) -> bool {
        self.configs.iter().any(|config| role_of(config) == role)
    }

    /// Removes and returns the first config that has this role.
    pub(super) fn take_config_for(&mut self, role: &str) -> Option<&'a Stored<CachedConfig>> {
        let index = self
            .configs
            .iter()
            .position(|config| role_of(config) == role)?;
        Some(self.configs.remove(index))
    }

    /// Whether the pool that `config` was generated for has dropped out of the generator's
    /// selection, although the selector has not been edited. So the pool has lost a label, or is
    /// gone.
    pub(super) fn has_pool_left(
        &self,
        config: &CachedConfig,
        pools: &Snapshot<CachedPool>,
    ) -> bool {
        let generator = self.generator;
        let is_selector_unchanged = generator.generated.pool_selector().is_ok()
            && Origin::of_config(config) == Some(Origin::of_generator(generator));
        if !is_selector_unchanged {
            return false;
        }

        match pools.get(role_of(config)) {
            Some(pool) => !generator.selects(pool),
            None => true,
        }
    }
}

/// Whether a controller of any version generated the config, under a name that we would give it.
fn looks_generated(config: &Stored<CachedConfig>) -> bool {
    if generated_by(config).is_none() {
        return false;
    }
    let role = role_of(config);
    GeneratorKind::ALL
        .iter()
        .any(|kind| kind.is_config_name(role, config.name()))
}

/// Whether the spec of `config` is exactly what `generator` would generate.
pub(super) fn has_output_of(config: &CachedConfig, generator: &Generator) -> bool {
    let Ok(output) = generator.generated.output() else {
        return false;
    };
    let spec = spec_with_ignition(output.ignition());
    let expected = Source::read(&config.metadata, &json!(spec));
    config.source() == Some(&expected)
}
