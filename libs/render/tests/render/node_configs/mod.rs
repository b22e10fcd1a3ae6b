//! NodeConfigs: what they generate, how they merge, and what their changes cost.

mod costs;
mod hosts;
mod merging;
mod mistakes;
mod packages_and_hooks;
mod templates;

use mco_crds::{DataKeyReference, HostFacts};
use mco_render::HostConfig;
use mco_render::node_config::{
    EncryptedValue, GeneratedNodeConfig, MissingData, ReferencedData, generate,
};
use serde_json::{Value, json};

use crate::support::{lines, render};

const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nMAMCAQE=\n-----END CERTIFICATE-----\n";

/// The ConfigMap `corp` has a certificate under each key. The version of a Secret's value is its key.
struct TestData;

impl ReferencedData for TestData {
    fn config_map_value(&self, reference: &DataKeyReference) -> Result<Vec<u8>, MissingData> {
        let exists = reference.name == "corp";
        exists
            .then(|| CERTIFICATE.into())
            .ok_or(MissingData::Object)
    }

    fn secret_value(&self, reference: &DataKeyReference) -> Result<EncryptedValue, MissingData> {
        Ok(EncryptedValue {
            version: reference.key.clone(),
            ciphertext: "AAAA".to_owned(),
        })
    }
}

/// `spec` needs no `pools`.
fn try_generate(name: &str, mut spec: Value) -> GeneratedNodeConfig {
    if spec["pools"].is_null() {
        spec["pools"] = json!(["worker"]);
    }
    generate(name, &spec, &TestData)
}

/// The spec of the MachineConfig of a NodeConfig that must be valid.
#[track_caller]
fn generated(name: &str, spec: Value) -> Value {
    let generated = try_generate(name, spec);
    assert!(
        generated.spec().is_some(),
        "{}",
        lines(generated.diagnostics())
    );
    json!(generated.spec())
}

/// What a pool with this one NodeConfig gets, as a daemon reads it from the rendered config.
#[track_caller]
fn host_config(spec: Value) -> HostConfig {
    let rendered = render(&[generated("base", spec)]);
    let read_back = HostConfig::read(&rendered.name, &json!(rendered.spec)).unwrap();
    assert_eq!(read_back.digest(), rendered.digest);
    read_back
}

/// A host on which systemd runs, with these further facts.
fn host_with(mut facts: Value) -> HostFacts {
    facts["systemd"] = json!(true);
    serde_json::from_value(facts).unwrap()
}

/// A spec with one item of every kind.
fn everything() -> Value {
    json!({
        "files": [
            {"path": "/etc/a", "text": "a", "mode": "0640", "onChange": {"restart": ["a.service"]}},
            {"path": "/etc/rack", "template": "{{ node.name }}"},
            {"path": "/etc/token", "secretKeyRef": {"name": "agent", "key": "v1"}},
            {"path": "/etc/hosts", "block": "10.0.0.5 registry"},
            {"path": "/etc/d", "directory": true},
            {"path": "/etc/l", "link": "a"},
        ],
        "units": [{"name": "a.service", "state": "started", "masked": false, "dropins": [{"name": "a.conf", "text": ""}]}],
        "sysctls": {"vm.max_map_count": 262144},
        "kernelModules": ["br_netfilter"],
        "kernelArguments": ["nosmt"],
        "trustedCAs": [{"name": "corp", "configMapKeyRef": {"name": "corp", "key": "ca.crt"}}],
        "registryMirrors": [{"registry": "docker.io", "mirrors": ["https://m.example"]}],
        "users": [{"name": "ops", "groups": ["sudo"], "sshKeys": ["ssh-ed25519 AAAA1"]}],
        "checks": [{"name": "dns", "command": ["true"], "timeout": "30s"}],
    })
}
