//! Compares a Butane config with the MachineConfig that was made from it.

use mco_manifests::{Object, Problem};
use mco_render::{HostConfig, Severity};

/// Returns an error unless both mean the same.
pub(crate) fn compare_with_butane(written: &Object, from_butane: &Object) -> Option<Problem> {
    let meaning = |config: &Object| HostConfig::read(&config.name, &config.value["spec"]).ok();
    let has_same_labels = written.metadata().labels == from_butane.metadata().labels;
    if has_same_labels && meaning(written) == meaning(from_butane) {
        return None;
    }

    let butane_file = from_butane.file().unwrap_or_default();
    let problem = format!("it differs from what the Butane config {butane_file} gives");
    let remedy = "run butane again, or leave one of the two out with --exclude";
    Some(written.problem(Severity::Error, &["metadata", "name"], &problem, remedy))
}
