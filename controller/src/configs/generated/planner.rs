//! Plans the MachineConfigs of KubeletConfigs and ContainerRuntimeConfigs: which ones should exist,
//! under which names, and which ones are obsolete. It writes nothing.

use std::collections::BTreeMap;

use mco_common::Stored;
use mco_crds::names::annotation::GENERATED_FROM;
use mco_render::generators::{GeneratorError, GeneratorKind, GeneratorOutput, SelectedPool};

use super::existing::{ExistingConfigs, GeneratorConfigs, has_output_of};
use super::origin::Origin;
use super::planned_config::{
    ConfigIdentity, DesiredContent, PlannedConfig, role_of, spec_with_ignition,
};
use super::result::RuntimeConfigsByPool;
use crate::configs::generator_stores::Generator;
use crate::configs::observation::Observation;
use crate::configs::version_gate::OpenVersionGate;
use crate::observe::CachedConfig;

/// The plan for the configs of all generators.
#[derive(Default)]
pub(super) struct GeneratorPlan<'a> {
    /// The configs that should exist.
    pub(super) configs: Vec<PlannedConfig>,
    /// The stored configs that no generator asks for any more.
    pub(super) obsolete: Vec<&'a Stored<CachedConfig>>,
    /// One outcome for each generator.
    pub(super) outcomes: Vec<GeneratorOutcome<'a>>,
    pub(super) runtime_configs: RuntimeConfigsByPool,
}

pub(super) struct GeneratorOutcome<'a> {
    pub(super) generator: &'a Generator,
    /// The names of the generator's configs, or the reason why the generator is refused.
    pub(super) config_names: Result<Vec<String>, GeneratorError>,
}

pub(super) fn plan<'a>(
    observation: &'a Observation,
    gate: &'a OpenVersionGate,
) -> GeneratorPlan<'a> {
    let existing = ExistingConfigs::find(observation);
    let mut planner = Planner {
        observation,
        gate,
        plan: GeneratorPlan::default(),
    };

    for generator_configs in existing.by_generator {
        planner.plan_generator(generator_configs);
    }
    planner.plan.obsolete.extend(existing.orphans);
    planner.plan
}

struct Planner<'a> {
    observation: &'a Observation,
    gate: &'a OpenVersionGate,
    /// The plan for the generators so far.
    plan: GeneratorPlan<'a>,
}

impl<'a> Planner<'a> {
    fn plan_generator(&mut self, mut existing: GeneratorConfigs<'a>) {
        let generator = existing.generator;
        let wanted = self.name_configs(&mut existing);
        let obsolete_if_valid = self.plan_unselected(existing);

        let config_names = match self.check_against_pools(generator, &wanted) {
            Ok(output) => self.plan_output(generator, output, wanted, obsolete_if_valid),
            Err(error) => {
                self.plan_refused(generator, &error, wanted, &obsolete_if_valid);
                Err(error)
            }
        };
        self.plan.outcomes.push(GeneratorOutcome {
            generator,
            config_names,
        });
    }

    /// Names one config for each pool that the generator selects. A pool keeps the config that it
    /// has, and that config is taken out of `existing`.
    fn name_configs(&self, existing: &mut GeneratorConfigs) -> Vec<ConfigIdentity> {
        let generator = existing.generator;
        let mut identities = Vec::new();
        for (pool_name, pool) in self.observation.snapshot.pools.iter() {
            if !generator.selects(pool) {
                continue;
            }
            let name = match existing.take_config_for(pool_name) {
                Some(config) => config.name().to_owned(),
                None => self.new_config_name(generator, pool_name),
            };
            identities.push(ConfigIdentity {
                name,
                role: pool_name.clone(),
            });
        }
        identities
    }

    /// The name for a config that the cluster does not have.
    fn new_config_name(&self, generator: &Generator, pool: &str) -> String {
        let stored_names = self.observation.snapshot.configs.keys();
        let mut taken_names: Vec<&str> = stored_names.map(String::as_str).collect();
        for config in &self.plan.configs {
            taken_names.push(&config.identity.name);
        }

        let remembered = match self.observation.records.get(pool) {
            Some(record) => &record.runtime_configs,
            None => &BTreeMap::new(),
        };
        let generated = &generator.generated;
        generated.new_config_name(generator.name(), pool, &taken_names, remembered)
    }

    /// Goes through the generator's configs that belong to no selected pool.
    ///
    /// A config whose pool has left is obsolete at once. The others are returned. They may be left
    /// over from a mistaken edit, so they are obsolete only if the generator is valid.
    fn plan_unselected(
        &mut self,
        unselected: GeneratorConfigs<'a>,
    ) -> Vec<&'a Stored<CachedConfig>> {
        let pools = &self.observation.snapshot.pools;
        let mut obsolete_if_valid = Vec::new();
        for &config in &unselected.configs {
            // A pool that is being replaced will want its config back. Until then, other pools may
            // still select that config by its role.
            if self.is_pool_expected_back(role_of(config)) {
                continue;
            }
            if unselected.has_pool_left(config, pools) {
                self.plan.obsolete.push(config);
            } else {
                obsolete_if_valid.push(config);
            }
        }
        obsolete_if_valid
    }

    /// Whether the pool is missing, but its record still has a backup.
    fn is_pool_expected_back(&self, pool: &str) -> bool {
        let snapshot = &self.observation.snapshot;
        !snapshot.pools.contains_key(pool) && snapshot.backups.contains_key(pool)
    }

    /// The generator's output, if it suits every pool that it selects. It may still have faults.
    fn check_against_pools(
        &self,
        generator: &'a Generator,
        wanted: &[ConfigIdentity],
    ) -> Result<&'a GeneratorOutput, GeneratorError> {
        let mut selected_pools = Vec::new();
        for identity in wanted {
            let pool = self.observation.snapshot.pools.get(&identity.role);
            selected_pools.push(SelectedPool {
                name: &identity.role,
                machine_config_selector: pool.and_then(|pool| pool.spec.configs.as_ref().ok()),
                config_name: &identity.name,
            });
        }
        generator.generated.output_despite_faults(&selected_pools)
    }

    /// An output with faults is refused in each pool that does not have it already. It stays in the
    /// others, so that a check which a later version adds never stops a pool whose inputs are the same.
    fn plan_output(
        &mut self,
        generator: &Generator,
        output: &GeneratorOutput,
        wanted: Vec<ConfigIdentity>,
        obsolete_if_valid: Vec<&'a Stored<CachedConfig>>,
    ) -> Result<Vec<String>, GeneratorError> {
        let (accepted, refused): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|identity| {
            let stored = self.stored_config(&identity.name);
            output.faults().is_empty()
                || stored.is_some_and(|config| has_output_of(config, generator))
        });

        let names = self.plan_valid(generator, output, accepted);
        if refused.is_empty() {
            self.plan.obsolete.extend(obsolete_if_valid);
            return Ok(names);
        }
        let error = GeneratorError::InvalidSettings(output.faults().to_vec());
        self.plan_refused(generator, &error, refused, &obsolete_if_valid);
        Err(error)
    }

    /// Plans the `wanted` configs with the generator's output, and returns their names.
    fn plan_valid(
        &mut self,
        generator: &Generator,
        output: &GeneratorOutput,
        wanted: Vec<ConfigIdentity>,
    ) -> Vec<String> {
        let mut names = Vec::new();
        for identity in wanted {
            names.push(identity.name.clone());
            self.remember_runtime_config(generator, &identity);

            let origin = Origin::of_generator(generator);
            let content = DesiredContent {
                spec: spec_with_ignition(output.ignition()),
                owner: generator.object.owner_reference.clone(),
                annotations: BTreeMap::from([(GENERATED_FROM.to_owned(), origin.to_annotation())]),
            };
            let existing = self.stored_config(&identity.name);
            let config = PlannedConfig::new(identity, content, self.gate, existing);
            self.plan.configs.push(config);
        }
        names
    }

    /// A mistake in a generator must take nothing off any node. So every pool that the generator
    /// selects, or still has a config for, gets a placeholder and keeps its target.
    fn plan_refused(
        &mut self,
        generator: &Generator,
        error: &GeneratorError,
        wanted: Vec<ConfigIdentity>,
        obsolete_if_valid: &[&Stored<CachedConfig>],
    ) {
        for identity in &wanted {
            if self.stored_config(&identity.name).is_some() {
                self.remember_runtime_config(generator, identity);
            }
        }

        let mut affected = wanted;
        for config in obsolete_if_valid {
            affected.push(ConfigIdentity::of(config));
        }

        let problem = format!("{} {}: {error}", generator.kind(), generator.name());
        for identity in affected {
            let config = PlannedConfig::failed(identity, &problem, "mend or delete that object");
            self.plan.configs.push(config);
        }
    }

    /// Notes the name of a ContainerRuntimeConfig's config, which then goes into the pool's record.
    fn remember_runtime_config(&mut self, generator: &Generator, identity: &ConfigIdentity) {
        if generator.kind() != GeneratorKind::ContainerRuntimeConfig {
            return;
        }
        let by_pool = &mut self.plan.runtime_configs;
        let of_pool = by_pool.entry(identity.role.clone()).or_default();
        of_pool.insert(identity.name.clone(), generator.name().to_owned());
    }

    fn stored_config(&self, name: &str) -> Option<&'a CachedConfig> {
        Some(self.observation.snapshot.configs.get(name)?.value())
    }
}
