//! Plans for a cluster that runs OpenShift's operator, where that operator differs from ours.

use serde_json::json;

use super::dump::Dump;
use crate::support::{file_config, ignition_config, kernel_argument_config};

/// A cluster with the file `/a`. As on OpenShift, the workers' target has an OS image that none of
/// its MachineConfigs names.
fn openshift_dump() -> Dump {
    let mut dump = Dump::of_openshift(&[file_config("50-a", "/a", 0o644, "a")]);
    let target = dump.object_mut("worker")["spec"]["configuration"]["name"].clone();
    let rendered = dump.object_mut(target.as_str().unwrap());
    rendered["spec"]["osImageURL"] = json!("example.com/os@sha256:1");
    dump
}

#[test]
fn another_spelling_of_the_same_contents_gets_a_warning() {
    let in_base64 = json!({
        "path": "/a",
        "mode": 0o644,
        "contents": {"source": "data:;base64,YQ=="},
    });
    let config = ignition_config("50-a", json!({"storage": {"files": [in_base64]}}));

    openshift_dump()
        .plan(&[config])
        .assert_exit(0)
        .assert_prints(&["may reboot nodes over: /a"])
        .assert_omits("osImageURL");
}

#[test]
fn a_new_directory_gets_a_warning() {
    let config = ignition_config("d", json!({"storage": {"directories": [{"path": "/d"}]}}));

    openshift_dump()
        .plan(&[config])
        .assert_exit(1)
        .assert_prints(&["OpenShift refuses"]);
}

#[test]
fn the_control_plane_has_no_cap_but_max_unavailable() {
    let config = kernel_argument_config("m", "master");

    let waves = openshift_dump().planned_waves(&[config]);

    assert_eq!(waves, json!({"master-0": 1, "master-1": 1, "master-2": 2}));
}
