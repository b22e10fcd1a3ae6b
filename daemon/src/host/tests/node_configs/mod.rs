//! The items of NodeConfigs on a folder. The end-to-end tests cover those that run a program.

mod blocks;
mod contents;
mod kernel;
mod mirrors;
mod users;

use std::sync::LazyLock;

use mco_crds::DataKeyReference;
use mco_render::node_config::{EncryptedValue, MissingData, ReferencedData, generate};
use mco_sealing::DataKey;
use serde_json::{Value, json};

use super::support::{STATE_FILE, TestHost};

static KEY: LazyLock<DataKey> = LazyLock::new(DataKey::generate);

/// The value of each Secret is its own name, and its version is its key.
struct NamesAsValues;

impl ReferencedData for NamesAsValues {
    fn config_map_value(&self, _: &DataKeyReference) -> Result<Vec<u8>, MissingData> {
        Err(MissingData::Object)
    }

    fn secret_value(&self, reference: &DataKeyReference) -> Result<EncryptedValue, MissingData> {
        Ok(EncryptedValue {
            version: reference.key.clone(),
            ciphertext: KEY.encrypt(reference.name.as_bytes()).unwrap(),
        })
    }
}

/// The Ignition config of the NodeConfig `base` with this spec, which needs no `pools`.
fn node_config(mut spec: Value) -> Value {
    spec["pools"] = json!(["worker"]);
    let generated = generate("base", &spec, &NamesAsValues);
    assert_eq!(generated.diagnostics(), []);
    generated.spec().unwrap().config.clone().unwrap()
}

impl TestHost {
    fn text(&self, path: &str) -> String {
        std::fs::read_to_string(self.real_path(path)).unwrap()
    }

    /// Checks that the host is exactly as it is now after an update to `config` has been undone, and
    /// that the update had changed something.
    #[track_caller]
    fn assert_undo_is_exact(&self, config: Value) {
        let before = self.snapshot();
        self.write_unconfirmed(config).unwrap();
        assert_ne!(self.snapshot(), before);
        self.host.undo().unwrap();
        assert_eq!(self.snapshot(), before);
    }
}

#[test]
fn the_state_has_format_2_only_while_the_host_has_a_node_config() {
    let host = TestHost::new();
    let format =
        || serde_json::from_str::<Value>(&host.text(STATE_FILE)).unwrap()["format"].clone();

    host.apply(node_config(json!({"files": [{"path": "/a", "text": ""}]})));
    assert_eq!(format(), 2);
    host.apply(json!({}));
    assert_eq!(format(), 1);
}
