//! NodeConfigs, against a dump of a cluster in which some are rolled out.

mod items;
mod packages;
mod referenced;
mod templates;

use mco_crds::DataKeyReference;
use mco_render::node_config::{EncryptedValue, MissingData, ReferencedData, config_name, generate};
use serde_json::{Value, json};

use super::dump::Dump;
use crate::support::machine_config;

/// What every ConfigMap held when the controller last read it.
const OLD_TEXT: &str = "old text\n";

/// Gives each Secret the value of this version.
struct StoredData(&'static str);

impl ReferencedData for StoredData {
    fn config_map_value(&self, _: &DataKeyReference) -> Result<Vec<u8>, MissingData> {
        Ok(OLD_TEXT.into())
    }

    fn secret_value(&self, _: &DataKeyReference) -> Result<EncryptedValue, MissingData> {
        Ok(EncryptedValue {
            version: self.0.to_owned(),
            ciphertext: "AAAA".to_owned(),
        })
    }
}

/// The MachineConfigs that the controller writes for a NodeConfig.
fn generated_configs(node_config: &Value, secret_version: &'static str) -> Vec<Value> {
    let name = node_config["metadata"]["name"].as_str().unwrap();
    let generated = generate(name, &node_config["spec"], &StoredData(secret_version));
    let spec = json!(generated.spec().unwrap());
    let roles = generated.roles().iter();
    roles
        .map(|role| machine_config(&config_name(role, name), role, spec.clone()))
        .collect()
}

/// A cluster with these NodeConfigs, whose secrets have the version `v1`. Each worker runs
/// containerd, and the first three are in rack `a`, the others in rack `b`.
fn dump_with(node_configs: &[Value]) -> Dump {
    let generated = node_configs
        .iter()
        .flat_map(|object| generated_configs(object, "v1"));
    let mut dump = Dump::new(&generated.collect::<Vec<_>>());
    dump.objects.extend_from_slice(node_configs);
    for worker in 0..5 {
        set_runtime(&mut dump, worker, "containerd");
        let node = dump.object_mut(&format!("worker-{worker}"));
        node["metadata"]["labels"]["rack"] = json!(if worker < 3 { "a" } else { "b" });
    }
    dump
}

fn set_runtime(dump: &mut Dump, worker: usize, runtime: &str) {
    let facts = json!({"systemd": true, "runtime": runtime, "osId": "debian"});
    let node = dump.object_mut(&format!("worker-{worker}"));
    node["metadata"]["annotations"]["mco-rs.dev/host"] = json!(facts.to_string());
}

/// The name of the workers' target in a cluster with these generated configs.
fn target_with(configs: &[Value]) -> Value {
    Dump::new(configs).object_mut("worker")["spec"]["configuration"]["name"].clone()
}
