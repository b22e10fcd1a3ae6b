//! Generates the MachineConfig of a ContainerRuntimeConfig as OpenShift does.
//!
//! OpenShift writes the same drop-ins as our own controller, in another layout. Only the overlay's
//! size goes elsewhere: into a copy of the whole `storage.conf`.

use mco_manifests::Object;
use mco_render::Item;
use mco_render::generators::{GeneratorOutput, parse_quantity};
use serde_json::Value;

use super::files::{GeneratedFiles, files_of};
use crate::change::generators::WantedConfig;
use crate::change::reaction::Reaction;
use crate::openshift::UNMODELLED_RUNTIME_SETTINGS;

const PIDS_LIMIT_DROPIN: &str = "/etc/crio/crio.conf.d/01-ctrcfg-pidsLimit";
const STORAGE_CONF: &str = "/etc/containers/storage.conf";

impl Reaction<'_> {
    pub(super) fn write_runtime_config(
        &mut self,
        object: &Object,
        config: &WantedConfig,
        output: &GeneratorOutput,
    ) {
        let settings = &object.spec()["containerRuntimeConfig"];
        if let Some(name) = UNMODELLED_RUNTIME_SETTINGS
            .iter()
            .find(|name| !settings[name].is_null())
        {
            let reason = format!("we cannot work out the effect of {name}");
            return self.consequences.mark_not_previewed(
                object,
                &reason,
                "expect its pools to reboot",
            );
        }

        let mut files = GeneratedFiles::new(self.after, vec![&config.name]);
        let mut changes_storage = false;
        for (path, text) in files_of(output) {
            if path.ends_with("overlaySize") {
                let size = &settings["overlaySize"];
                changes_storage = !files.keep_if(STORAGE_CONF, |stored| has_size(stored, size));
                if changes_storage {
                    files.keep(STORAGE_CONF);
                }
            } else {
                let setting = text.lines().last().unwrap_or_default();
                add_dropin(&mut files, &path, setting);
            }
        }
        // Our own generator takes this value for no setting at all.
        if settings["pidsLimit"] == 0 {
            add_dropin(&mut files, PIDS_LIMIT_DROPIN, "pids_limit = 0");
        }

        let ignition = files.into_ignition();
        self.write_config(&config.name, &config.pool, ignition, object);
        if changes_storage {
            self.add_effect(&config.pool, &Item::Path(STORAGE_CONF.into()), object);
        }
    }
}

fn add_dropin(files: &mut GeneratedFiles, path: &str, setting: &str) {
    let text = format!("[crio]\n  [crio.runtime]\n    {setting}\n");
    files.add(path, &text, |stored| {
        parse_toml(stored) == parse_toml(text.as_bytes())
    });
}

/// Whether OpenShift would write `size` just as `storage_conf` has it.
fn has_size(storage_conf: &[u8], size: &Value) -> bool {
    let stored = &parse_toml(storage_conf)["storage"]["options"]["size"];
    WrittenSize::of(stored) == WrittenSize::of(size)
}

/// All that decides how OpenShift writes a size. It picks the shortest form and keeps the notation,
/// so `8192Mi` becomes `8Gi`, and the same number of plain bytes does not.
#[derive(PartialEq)]
struct WrittenSize {
    bytes: f64,
    has_binary_suffix: bool,
    has_exponent: bool,
}

impl WrittenSize {
    fn of(size: &Value) -> Option<Self> {
        let text = match size {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        Some(Self {
            bytes: parse_quantity(&text)?,
            has_binary_suffix: text.ends_with('i'),
            has_exponent: text.contains('e'),
        })
    }
}

/// A file that does not parse gives null.
fn parse_toml(bytes: &[u8]) -> Value {
    toml::from_slice(bytes).unwrap_or_default()
}
