//! Works out which pools a KubeletConfig or a ContainerRuntimeConfig selects, and what its
//! MachineConfig is called in each.

use mco_manifests::{Kind, Object, Problem};
use mco_render::generators::{
    GeneratedConfig, GeneratorError, GeneratorKind, GeneratorOutput, SelectedPool, generate,
};
use serde_json::value::to_raw_value;

use crate::openshift::spec_for_checks;
use crate::snapshot::{Pool, Snapshot, annotation_of, role_of};

/// OpenShift notes here which number the names of an object's MachineConfigs end in.
const NAME_SUFFIX: &str = "machineconfiguration.openshift.io/mc-name-suffix";

/// One object in one snapshot, with what the controller's own generator makes of it.
pub(in crate::change) struct Placement {
    pub(in crate::change) generated: GeneratedConfig,
    /// One for each pool that the object selects.
    pub(in crate::change) wanted: Vec<WantedConfig>,
    /// The stored MachineConfigs that came from the object, for pools that it does not select.
    pub(super) unselected: Vec<Object>,
    /// What only this release of OpenShift refuses.
    pub(super) release_errors: Vec<Problem>,
}

/// The MachineConfig that an object should have in one pool.
pub(in crate::change) struct WantedConfig {
    pub(in crate::change) pool: String,
    pub(in crate::change) name: String,
    pub(in crate::change) is_stored: bool,
}

impl Placement {
    pub(super) fn new(object: &Object, snapshot: &Snapshot) -> Self {
        let kind = match object.kind {
            Kind::KubeletConfig => GeneratorKind::KubeletConfig,
            _ => GeneratorKind::ContainerRuntimeConfig,
        };
        let mut release_errors = Vec::new();
        let spec = match snapshot.operator.openshift() {
            Some(version) => spec_for_checks(object, version, &mut release_errors),
            None => object.spec(),
        };
        // A `Value` can always be written as JSON, so the default is never used.
        let spec = to_raw_value(&spec).unwrap_or_default();
        let generated = generate(kind, &object.name, &spec, &snapshot.generator_settings);

        let mut unselected = snapshot.configs_generated_from(object);
        let mut wanted = Vec::new();
        for pool in snapshot.pools() {
            if !generated
                .pool_selector()
                .is_ok_and(|selector| pool.is_matched_by(selector))
            {
                continue;
            }
            let stored = unselected
                .extract_if(.., |config| role_of(config) == pool.name())
                .next();
            wanted.push(WantedConfig {
                pool: pool.name().to_owned(),
                name: match stored {
                    Some(config) => config.name.clone(),
                    None => new_config_name(object, &generated, &pool, snapshot),
                },
                is_stored: stored.is_some(),
            });
        }

        Self {
            generated,
            wanted,
            unselected: unselected.into_iter().cloned().collect(),
            release_errors,
        }
    }

    pub(super) fn selects(&self, pool_name: &str) -> bool {
        self.wanted.iter().any(|config| config.pool == pool_name)
    }

    /// The output, if the object is valid and suits every pool that it selects.
    pub(super) fn output(&self, snapshot: &Snapshot) -> Result<&GeneratorOutput, GeneratorError> {
        let output = self.tolerated_output(snapshot)?;
        let has_output = |config| has_output(config, output, snapshot);
        if output.faults().is_empty() || self.wanted.iter().all(has_output) {
            return Ok(output);
        }
        Err(GeneratorError::InvalidSettings(output.faults().to_vec()))
    }

    /// The selected pools that a failure holds: all but those that have this output already.
    pub(super) fn pools_held_by_failure(&self, snapshot: &Snapshot) -> Vec<&str> {
        let tolerated = self.tolerated_output(snapshot).ok();
        let mut pools = Vec::new();
        for config in &self.wanted {
            if !tolerated.is_some_and(|output| has_output(config, output, snapshot)) {
                pools.push(config.pool.as_str());
            }
        }
        pools
    }

    /// The output, if nothing but its faults speaks against it.
    fn tolerated_output(&self, snapshot: &Snapshot) -> Result<&GeneratorOutput, GeneratorError> {
        let mut pools = Vec::new();
        for config in &self.wanted {
            pools.push(snapshot.find_pool(&config.pool));
        }

        let mut selected_pools = Vec::new();
        for (config, pool) in self.wanted.iter().zip(&pools) {
            // OpenShift does not ask whether the pool will take the MachineConfig.
            let pool = pool.as_ref().filter(|_| !snapshot.is_openshift());
            selected_pools.push(SelectedPool {
                name: &config.pool,
                machine_config_selector: pool.and_then(|pool| pool.spec.configs.as_ref().ok()),
                config_name: &config.name,
            });
        }
        self.generated.output_despite_faults(&selected_pools)
    }
}

fn has_output(config: &WantedConfig, output: &GeneratorOutput, snapshot: &Snapshot) -> bool {
    let stored = snapshot.machine_config(&config.name);
    stored.is_some_and(|stored| stored.value["spec"]["config"] == output.ignition())
}

fn new_config_name(
    object: &Object,
    generated: &GeneratedConfig,
    pool: &Pool,
    snapshot: &Snapshot,
) -> String {
    let first_name = generated.next_config_name(pool.name(), Vec::<&str>::new());
    if snapshot.is_openshift()
        && let Some(suffix) = annotation_of(object, NAME_SUFFIX)
    {
        return if suffix.is_empty() {
            first_name
        } else {
            format!("{first_name}-{suffix}")
        };
    }

    let objects = &snapshot.manifests.objects;
    let from_first = objects.range((Kind::MachineConfig, first_name.clone())..);
    let names = from_first.map(|((_, name), _)| name.as_str());
    let taken_names: Vec<_> = names
        .take_while(|name| name.starts_with(&first_name))
        .collect();
    let remembered = snapshot.load_record(pool).record.runtime_configs;
    generated.new_config_name(&object.name, pool.name(), &taken_names, &remembered)
}
