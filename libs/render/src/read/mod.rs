//! Reads the JSON of a MachineConfig's spec into the typed [`Spec`].
//!
//! Plain deserialisation would stop at the first mistake, and users need to see all of them. So
//! the JSON is first made to conform to the schema, with a diagnostic for everything that is
//! dropped. Ignition 2.x is then translated to 3.x, and only the result is deserialised.

mod conform;
mod hints;
mod raw;
mod schema;
#[cfg(test)]
mod tests;
mod v2;
mod version;

use mco_crds::diagnostic::FieldPath;
use serde_json::{Value, json};

use self::raw::Object;
use crate::ignition::{OUTPUT_VERSION, Version, section_location};
use crate::report::Report;
use crate::spec::Spec;

/// A spec that has only known keys, each with a value of the right type, and whose Ignition config
/// has the shape of version 3.5.
pub(crate) struct ConformingSpec {
    pub(crate) json: Value,
    /// The Ignition version that the user wrote.
    pub(crate) version: Version,
}

impl ConformingSpec {
    /// Reads any JSON. What is wrong with it goes into the report.
    ///
    /// List items keep their indexes, so that later diagnostics point into the user's document.
    pub(crate) fn read(raw_spec: &Value, report: &mut Report) -> Self {
        let version = version::detect(&raw_spec["config"], report);
        let mut json = conform::conform(raw_spec, version, report);
        if let Some(Value::Object(config)) = json.get_mut("config") {
            convert_to_output_version(config, version, report);
        }
        Self { json, version }
    }

    pub(crate) fn into_typed(self, report: &mut Report) -> Spec {
        match serde_json::from_value::<Option<Spec>>(self.json) {
            Ok(spec) => spec.unwrap_or_default(),
            // This happens only if the schema and the types disagree. The error stops the pool from
            // rendering, so the empty spec takes no files off any node. The message leaves out
            // serde's own, which could quote a secret.
            Err(_) => {
                report.error(
                    &FieldPath::spec(),
                    "the renderer cannot represent this spec",
                    "report this as a bug in mco-rs",
                );
                Spec::default()
            }
        }
    }
}

fn convert_to_output_version(config: &mut Object, version: Version, report: &mut Report) {
    let metadata = config.entry("ignition").or_insert(json!({}));
    metadata["version"] = OUTPUT_VERSION.into();

    if config.remove("networkd").is_some() {
        report.error(
            &section_location("networkd"),
            "networkd has no meaning in Ignition 3.x",
            "write each unit as a file below /etc/systemd/network",
        );
    }
    if let Version::V2(minor) = version {
        v2::translate(config, minor, report);
    }
}
