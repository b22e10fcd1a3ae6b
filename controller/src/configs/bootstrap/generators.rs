//! Generates the MachineConfigs of the KubeletConfigs and ContainerRuntimeConfigs in some files.

use mco_crds::names::label::ROLE;
use mco_crds::parsed::ValidatedPoolSpec;
use mco_manifests::{Kind, Manifests, Object, Problem};
use mco_render::Severity;
use mco_render::generators::{
    GeneratedConfig, GeneratorKind, GeneratorSettings, SelectedPool, generate,
};
use serde_json::json;
use serde_json::value::to_raw_value;

/// Adds the generated MachineConfigs to `manifests`, and with them the problems of their objects.
///
/// The objects are taken in the order of their names, as a controller takes them if they all exist
/// when it starts.
pub(super) fn add_generated_configs(
    manifests: &mut Manifests,
    settings: &GeneratorSettings,
) -> anyhow::Result<()> {
    for generator_kind in GeneratorKind::ALL {
        let kind: Kind = generator_kind.to_string().parse()?;
        let objects: Vec<Object> = manifests.of(kind).cloned().collect();
        for object in objects {
            let spec = to_raw_value(&object.spec())?;
            let generated = generate(generator_kind, &object.name, &spec, settings);
            add_configs_of(&object, &generated, manifests);
        }
    }
    Ok(())
}

/// A pool that an object selects, and the name of the MachineConfig that it gets.
struct Placement {
    pool_name: String,
    pool_spec: ValidatedPoolSpec,
    config_name: String,
}

fn add_configs_of(object: &Object, generated: &GeneratedConfig, manifests: &mut Manifests) {
    let placements = place(generated, manifests);
    let mut pools = Vec::new();
    for placement in &placements {
        pools.push(SelectedPool {
            name: &placement.pool_name,
            machine_config_selector: placement.pool_spec.configs.as_ref().ok(),
            config_name: &placement.config_name,
        });
    }

    let output = match generated.output_for(&pools) {
        Ok(output) => output,
        Err(error) => {
            for diagnostic in error.diagnostics() {
                manifests.problems.push(Problem::of(&diagnostic, object));
            }
            return;
        }
    };
    for setting in output.doubtful_settings() {
        let warning = setting.to_diagnostic(Severity::Warning);
        manifests.problems.push(Problem::of(&warning, object));
    }

    for pool in pools {
        let config = json!({
            "metadata": {"name": pool.config_name, "labels": {ROLE: pool.name}},
            "spec": {"config": output.ignition()},
        });
        manifests.put(Object::generated_from(object, Kind::MachineConfig, config));
    }
}

fn place(generated: &GeneratedConfig, manifests: &Manifests) -> Vec<Placement> {
    let Ok(selector) = generated.pool_selector() else {
        return Vec::new();
    };

    let mut placements = Vec::new();
    for pool in manifests.of(Kind::MachineConfigPool) {
        let labels = pool.metadata().labels.unwrap_or_default();
        if selector.matches(|key| labels.get(key).map(String::as_str)) {
            let taken_names = manifests.of(Kind::MachineConfig).map(|config| &config.name);
            placements.push(Placement {
                pool_name: pool.name.clone(),
                pool_spec: ValidatedPoolSpec::read(&pool.spec()),
                config_name: generated.next_config_name(&pool.name, taken_names),
            });
        }
    }
    placements
}
