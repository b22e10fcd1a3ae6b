//! The first step of a reconcile, which brings the generated configs up to date.
//!
//! A failure with one config does not stop the step, and affects only the pools that select that
//! config.

use jiff::Timestamp;
use mco_common::{ApiError, Cluster, Event, Snapshot, Store, Stored};
use mco_crds::KubeletConfig;

use super::existing::ExistingConfigs;
use super::generator_status::{self, GeneratorFailure};
use super::planned_config::{ConfigIdentity, ConfigState, PlannedConfig};
use super::planner::{self, GeneratorOutcome};
use super::result::RegenerationResult;
use super::{base, node_configs};
use crate::configs::GeneratedConfigFlags;
use crate::configs::generator_stores::{Generator, GeneratorStores};
use crate::configs::observation::Observation;
use crate::configs::version_gate::OpenVersionGate;
use crate::configs::writer::ConfigWriter;
use crate::observe::{CachedConfig, CachedSecret, Caches};

pub(in crate::configs) struct Regenerator {
    cluster: Cluster,
    writer: ConfigWriter,
    secrets: Store<CachedSecret>,
    generator_stores: GeneratorStores,
    flags: GeneratedConfigFlags,
}

impl Regenerator {
    pub(in crate::configs) fn new(
        cluster: &Cluster,
        caches: &Caches,
        generator_stores: &GeneratorStores,
        flags: &GeneratedConfigFlags,
    ) -> Self {
        Self {
            cluster: cluster.clone(),
            writer: ConfigWriter::new(caches),
            secrets: caches.node_configs.secrets.clone(),
            generator_stores: generator_stores.clone(),
            flags: flags.clone(),
        }
    }

    /// Writes the generated configs that differ, and the status of each generator. While the
    /// version gate is closed, it only finds out which configs are missing.
    pub(in crate::configs) async fn regenerate(
        &self,
        observation: &Observation,
    ) -> RegenerationResult {
        let Ok(gate) = &observation.version_gate else {
            return inspect_without_writing(observation);
        };
        let stored = &observation.snapshot.configs;

        let plan = planner::plan(observation, gate);
        let mut configs = self.plan_base_configs(gate, stored);
        configs.extend(plan.configs);

        let mut result = RegenerationResult {
            runtime_configs: Some(plan.runtime_configs),
            ..RegenerationResult::default()
        };
        self.write_configs(gate, stored, configs, &mut result).await;
        self.delete_configs(gate, &plan.obsolete, &mut result).await;
        self.report_on_generators(plan.outcomes, &mut result).await;
        self.regenerate_node_configs(observation, gate, &mut result)
            .await;
        result
    }

    async fn regenerate_node_configs(
        &self,
        observation: &Observation,
        gate: &OpenVersionGate,
        result: &mut RegenerationResult,
    ) {
        let objects = observation.node_configs();
        let new_values = node_configs::keep_new_values(&self.secrets, objects, gate).await;
        let plan = node_configs::plan(observation, gate, &new_values);
        result
            .errors
            .extend(new_values.into_values().filter_map(Result::err));
        result.outdated_roles.extend(plan.waiting_roles);
        result.node_configs = plan.outcomes;

        let stored = &observation.snapshot.configs;
        self.write_configs(gate, stored, plan.configs, result).await;
        self.delete_configs(gate, &plan.obsolete, result).await;
        let deletions = node_configs::delete_unused_values(&self.secrets, observation, gate);
        result.errors.extend(deletions.await);
    }

    fn plan_base_configs(
        &self,
        gate: &OpenVersionGate,
        stored_configs: &Snapshot<CachedConfig>,
    ) -> Vec<PlannedConfig> {
        let mut configs = Vec::new();
        for role in base::ROLES {
            let stored = stored_configs.get(&base::name(role));
            let existing = stored.map(|config| config.value());
            configs.push(base::plan(role, gate, &self.flags, existing));
        }
        configs
    }

    async fn write_configs(
        &self,
        gate: &OpenVersionGate,
        stored_configs: &Snapshot<CachedConfig>,
        planned_configs: Vec<PlannedConfig>,
        result: &mut RegenerationResult,
    ) {
        for planned in planned_configs {
            match planned.state {
                ConfigState::UpToDate => {}
                ConfigState::Failed(placeholder) => result.placeholders.push(*placeholder),
                ConfigState::NeedsWrite(config) => {
                    let write = self.writer.create_or_replace(gate, stored_configs, *config);
                    result.note_write_result(&planned.identity, write.await);
                }
            }
        }
    }

    async fn delete_configs(
        &self,
        gate: &OpenVersionGate,
        obsolete_configs: &[&Stored<CachedConfig>],
        result: &mut RegenerationResult,
    ) {
        for config in obsolete_configs {
            if config.is_being_deleted() {
                result.terminating.insert(config.name().to_owned());
            } else {
                let deleted = self.writer.delete(gate, config).await;
                result.note_write_result(&ConfigIdentity::of(config), deleted);
            }
        }
    }

    async fn report_on_generators(
        &self,
        planned_outcomes: Vec<GeneratorOutcome<'_>>,
        result: &mut RegenerationResult,
    ) {
        for planned in planned_outcomes {
            let outcome = match planned.config_names {
                Err(error) => Err(GeneratorFailure::Refused(error)),
                Ok(names) => match result.first_error_of(&names) {
                    Some(error) => Err(GeneratorFailure::ConfigFailed(error.clone())),
                    None => Ok(()),
                },
            };
            if let Err(error) = self.update_status(planned.generator, &outcome).await {
                result.errors.push(error);
            }
        }
    }

    /// Writes a generator's status if it differs. Its warnings are published only then, so that
    /// they are not repeated in every reconcile.
    async fn update_status(
        &self,
        generator: &Generator,
        outcome: &Result<(), GeneratorFailure>,
    ) -> Result<(), ApiError> {
        let object = &generator.object;
        let status = generator_status::next_status(generator, outcome, Timestamp::now());
        if status == object.status {
            return Ok(());
        }
        let store = self.generator_stores.of_kind(generator.kind());
        store.patch_status(object, &status).await?;

        // Only a KubeletConfig can have warnings.
        if let Ok(output) = generator.generated.output() {
            let mut messages = output.warnings().to_vec();
            if outcome.is_ok() {
                messages.extend(output.faults().iter().map(ToString::to_string));
            }
            for message in messages {
                let event =
                    Event::warning::<KubeletConfig>(&object.metadata, "ConfigWarning", message);
                self.cluster.publish(event).await;
            }
        }
        Ok(())
    }
}

/// Finds the generated configs that are missing, and the obsolete ones that are being deleted.
/// While the version gate is closed, that is all we can know, and none of it can be put right.
fn inspect_without_writing(observation: &Observation) -> RegenerationResult {
    let snapshot = &observation.snapshot;
    let existing = ExistingConfigs::find(observation);
    let mut result = RegenerationResult::default();

    for role in base::ROLES {
        if !snapshot.configs.contains_key(&base::name(role)) {
            result.outdated_roles.insert(role.to_owned());
        }
    }

    result
        .outdated_roles
        .extend(node_configs::find_missing_roles(observation));
    for entry in &existing.by_generator {
        for (pool_name, pool) in snapshot.pools.iter() {
            if entry.generator.selects(pool) && !entry.has_config_for(pool_name) {
                result.outdated_roles.insert(pool_name.clone());
            }
        }
        for config in &entry.configs {
            if config.is_being_deleted() && entry.has_pool_left(config, &snapshot.pools) {
                result.terminating.insert(config.name().to_owned());
            }
        }
    }

    for config in existing.orphans {
        if config.is_being_deleted() {
            result.terminating.insert(config.name().to_owned());
        }
    }
    result
}
