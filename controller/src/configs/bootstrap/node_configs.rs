//! Generates the MachineConfigs of the NodeConfigs in some files.

use mco_crds::DataKeyReference;
use mco_crds::names::label::ROLE;
use mco_manifests::{Kind, Manifests, Object, Problem};
use mco_render::Severity;
use mco_render::node_config::{EncryptedValue, MissingData, ReferencedData, config_name, generate};
use serde_json::json;

/// Adds the generated MachineConfigs to `manifests`, and with them the problems of their objects.
pub(super) fn add_generated_configs(manifests: &mut Manifests, namespace: &str) {
    let objects: Vec<Object> = manifests.of(Kind::NodeConfig).cloned().collect();
    for object in objects {
        let data = DataInFiles {
            manifests,
            namespace,
        };
        let generated = generate(&object.name, &object.spec(), &data);

        manifests
            .problems
            .extend(object.check_keys_of_node_config());
        for diagnostic in generated.diagnostics() {
            manifests.problems.push(Problem::of(diagnostic, &object));
        }
        let Some(spec) = generated.spec() else {
            continue;
        };
        for role in generated.roles() {
            let name = config_name(role, &object.name);
            if manifests.get(Kind::MachineConfig, &name).is_some() {
                let problem = format!("its MachineConfig would replace {name}");
                let remedy = "rename or remove one of the two";
                manifests
                    .problems
                    .push(object.problem(Severity::Error, &[], &problem, remedy));
            }
            let config = json!({"metadata": {"name": name, "labels": {ROLE: role}}, "spec": spec});
            manifests.put(Object::generated_from(&object, Kind::MachineConfig, config));
        }
    }
}

struct DataInFiles<'a> {
    manifests: &'a Manifests,
    namespace: &'a str,
}

impl ReferencedData for DataInFiles<'_> {
    fn config_map_value(&self, reference: &DataKeyReference) -> Result<Vec<u8>, MissingData> {
        let Some(config_map) =
            self.manifests
                .get_in(Kind::ConfigMap, self.namespace, &reference.name)
        else {
            let cause = format!(
                "is not in --manifest-dir, in the namespace {}",
                self.namespace
            );
            return Err(MissingData::Unusable(cause));
        };
        match config_map.data_value(&reference.key) {
            Ok(value) => value.ok_or(MissingData::Key),
            Err(error) => Err(MissingData::Unusable(error.to_string())),
        }
    }

    /// Only a running controller has the key with which values are encrypted.
    fn secret_value(&self, _: &DataKeyReference) -> Result<EncryptedValue, MissingData> {
        let cause = "cannot be used by bootstrap, so this file belongs in a NodeConfig that is \
                     applied once the cluster runs";
        Err(MissingData::Unusable(cause.to_owned()))
    }
}
