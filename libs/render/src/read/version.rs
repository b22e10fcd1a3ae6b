//! Finds out which version of Ignition a config is written in.

use mco_crds::diagnostic::quoted;
use serde_json::Value;

use super::raw::get_ignoring_case;
use crate::ignition::{Version, section_location};
use crate::report::Report;

/// The version of `config`. A wrong version is reported, and a likely one is assumed in its place,
/// so that the config's other mistakes are found as well.
pub(super) fn detect(config: &Value, report: &mut Report) -> Version {
    // A spec need not have a config, and a config of the wrong type is reported later.
    if !config.is_object() {
        return Version::OUTPUT;
    }

    let written = get_ignoring_case(get_ignoring_case(config, "ignition"), "version");
    let written_text = written.as_str().unwrap_or_default();
    if let Some(version) = Version::parse(written_text) {
        return version;
    }

    let problem = match written {
        Value::String(text) => format!("version {} is not supported", quoted(text)),
        Value::Number(number) => format!("version {number} needs three parts"),
        _ => "the Ignition version is missing".into(),
    };
    report.error(
        &section_location("ignition").key("version"),
        problem,
        "write 3.5.0 (2.0.0 to 2.2.0 and 3.0.0 to 3.6.0 are read)",
    );

    if written_text.starts_with("2.") {
        Version::V2(2)
    } else {
        Version::OUTPUT
    }
}
