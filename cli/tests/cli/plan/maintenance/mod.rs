//! Reboots and patches in `plan`, `status` and `reboot --dry-run`.

mod causes;
mod reboot;
mod status;

use mco_crds::names::annotation::MAINTENANCE;
use serde_json::{Value, json};

use super::dump::Dump;
use crate::support::object_of;

const PLATFORM: &str = "debian 13 amd64";
const SIGNAL: &str = "/run/reboot-required exists, for libc6";

/// A cluster whose workers have apt, and daemons that can reboot and patch them.
fn dump() -> Dump {
    let mut dump = Dump::new(&[]);
    for worker in 0..5 {
        set_report(&mut dump, worker, json!({}));
    }
    let pool = dump.object_mut("worker");
    pool["status"] = json!({"machineCount": 5, "configuration": pool["spec"]["configuration"]});
    dump
}

fn annotate(dump: &mut Dump, worker: usize, key: &str, value: &str) {
    let node = dump.object_mut(&format!("worker-{worker}"));
    node["metadata"]["annotations"][key] = json!(value);
}

fn set_report(dump: &mut Dump, worker: usize, mut report: Value) {
    report["platform"] = json!(PLATFORM);
    annotate(dump, worker, MAINTENANCE, &report.to_string());
}

fn set_signal(dump: &mut Dump, worker: usize) {
    set_report(dump, worker, json!({"requiredReboot": {"reason": SIGNAL}}));
}

fn policy(spec: Value) -> Value {
    object_of("mco-rs.dev/v1alpha1", "RolloutPolicy", "worker", spec)
}

fn patching() -> Value {
    json!({"updates": "Security", "every": "168h"})
}
