//! The Ignition format: its versions, its shape, its encodings and its merge rules.

pub(crate) mod conform;
pub(crate) mod contents;
pub(crate) mod data_url;
pub(crate) mod merge;
pub(crate) mod schema;
pub(crate) mod unit_file;
pub(crate) mod v2;

use serde_json::Value;

use crate::FieldPath;
use crate::report::Report;
use mco_crds::diagnostic::quoted;

/// The version of every rendered config.
pub(crate) const OUTPUT_VERSION: &str = "3.5.0";

/// A version that we read, by its minor number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Version {
    V2(u8),
    V3(u8),
}

impl Version {
    /// The version of `config`. A wrong one is reported and the nearest is assumed, so that reading can go on.
    fn of(config: &Value, path: &FieldPath, report: &mut Report) -> Self {
        const REMEDY: &str = "write 3.5.0 (2.0.0 to 2.2.0 and 3.0.0 to 3.6.0 are read)";
        let path = path.key("ignition").key("version");
        let version = conform::lookup(conform::lookup(config, "ignition"), "version");
        match version.as_str().map(str::as_bytes) {
            Some([b'2', b'.', minor @ b'0'..=b'2', b'.', b'0']) => return Self::V2(minor - b'0'),
            Some([b'3', b'.', minor @ b'0'..=b'6', b'.', b'0']) => return Self::V3(minor - b'0'),
            _ => {}
        }
        match version {
            Value::String(text) => report.error(
                &path,
                format!("version {} is not supported", quoted(text)),
                REMEDY,
            ),
            Value::Number(number) => {
                report.error(&path, format!("version {number} needs three parts"), REMEDY)
            }
            _ => report.error(&path, "the Ignition version is missing", REMEDY),
        }
        if version.as_str().is_some_and(|text| text.starts_with("2.")) {
            Self::V2(2)
        } else {
            Self::V3(5)
        }
    }
}

/// Reads a MachineConfig's spec into the 3.x shape: known keys only, each of the right type.
///
/// List items keep their indexes, so that later diagnostics point into the user's own document.
pub(crate) fn read_spec(spec: &Value, report: &mut Report) -> (Value, Version) {
    let (raw, path) = (&spec["config"], FieldPath::spec().key("config"));
    let version = if raw.is_object() {
        Version::of(raw, &path, report)
    } else {
        Version::V3(5)
    };
    let mut spec = conform::spec(spec, version, report);
    if let Some(config) = spec.get_mut("config").and_then(Value::as_object_mut) {
        config
            .entry("ignition")
            .or_insert_with(|| Value::Object(Default::default()))["version"] =
            OUTPUT_VERSION.into();
        if config.remove("networkd").is_some() {
            report.error(
                &path.key("networkd"),
                "networkd has no meaning in Ignition 3.x",
                "write each unit as a file below /etc/systemd/network",
            );
        }
        if let Version::V2(minor) = version {
            v2::translate(config, minor, &path, report);
        }
    }
    (spec, version)
}
