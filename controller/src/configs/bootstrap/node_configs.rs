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

#[cfg(test)]
mod tests {
    use mco_render::{HostConfig, Item};

    use super::*;

    /// Generates a NodeConfig whose one file has this source, beside a ConfigMap in `ours`.
    fn generate_with(source: &str, namespace: &str) -> Manifests {
        let text = format!(
            "apiVersion: mco-rs.dev/v1alpha1\nkind: NodeConfig\nmetadata: {{name: base}}\n\
             spec: {{pools: [worker, gpu], files: [{{path: /etc/a, {source}: {{name: b, key: c}}}}]}}\n\
             ---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: b, namespace: ours}}\n\
             data: {{c: hello}}\n"
        );
        let mut manifests = Manifests::default();
        manifests.add("a.yaml", text.into());
        add_generated_configs(&mut manifests, namespace);
        manifests
    }

    #[test]
    fn each_role_gets_a_config_with_the_config_maps_value() {
        let manifests = generate_with("configMapKeyRef", "ours");

        for role in ["worker", "gpu"] {
            let config = manifests
                .get(Kind::MachineConfig, &config_name(role, "base"))
                .unwrap();
            let host = HostConfig::read(&config.name, &config.value["spec"]).unwrap();
            let file = host.describe(&Item::Path("/etc/a".into())).unwrap();
            assert_eq!(file.contents.unwrap(), b"hello");
        }
    }

    #[test]
    fn what_cannot_be_generated_is_an_error() {
        for (source, namespace, phrase) in [
            ("secretKeyRef", "ours", "cannot be used by bootstrap"),
            ("configMapKeyRef", "other", "is not in --manifest-dir"),
            ("configMapRef", "ours", "this key is unknown"),
        ] {
            let error = generate_with(source, namespace)
                .fail_on_errors()
                .unwrap_err()
                .to_string();
            assert!(error.contains("a.yaml:4: NodeConfig/base"), "{error}");
            assert!(error.contains(phrase), "{error}");
        }
    }
}
