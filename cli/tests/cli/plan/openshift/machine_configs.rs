//! Where OpenShift treats a MachineConfig otherwise than our controller does.

use serde_json::{Value, json};

use crate::plan::dump::Dump;
use crate::support::{file_config, ignition_config, kernel_argument_config, machine_config};

fn with_file(contents: Value) -> Value {
    let file = json!({"path": "/a", "mode": 0o644, "contents": contents});
    ignition_config("50-a", json!({"storage": {"files": [file]}}))
}

/// A cluster with the file `/a`. As on OpenShift, the workers' target has an OS image that none of
/// its MachineConfigs names.
fn openshift_dump(version: &str) -> Dump {
    let mut dump = Dump::of_openshift(version, &[file_config("50-a", "/a", 0o644, "a")]);
    let target = dump.object_mut("worker")["spec"]["configuration"]["name"].clone();
    let rendered = dump.object_mut(target.as_str().unwrap());
    rendered["spec"]["osImageURL"] = json!("example.com/os@sha256:1");
    dump
}

#[test]
fn another_spelling_of_the_same_contents_reboots() {
    let in_base64 = with_file(json!({"source": "data:;base64,YQ=="}));

    let pool = openshift_dump("4.16").plan_of_workers(&[in_base64]);

    assert_eq!(pool["changes"].as_array().unwrap().len(), 1);
    assert_eq!(pool["changes"][0]["respelled"], true);
    assert_eq!(pool["nodes"][4]["disruption"], "reboot");
    assert_ne!(pool["to"], pool["from"]);
}

#[test]
fn an_empty_compression_is_another_spelling_up_to_4_19() {
    let config = [with_file(json!({"source": "data:,a", "compression": ""}))];

    openshift_dump("4.19").plan(&config).assert_exit(1);
    openshift_dump("4.20").plan(&config).assert_exit(0);
}

#[test]
fn splitting_kernel_arguments_another_way_reboots() {
    let with_arguments = |list| machine_config("a", "worker", json!({"kernelArguments": list}));
    let dump = Dump::of_openshift("4.18", &[with_arguments(json!(["a b"]))]);

    let pool = dump.plan_of_workers(&[with_arguments(json!(["a", "b"]))]);

    assert_eq!(pool["disruption"], "reboot");
}

#[test]
fn another_order_of_units_reboots_up_to_4_16() {
    let with_units = |names: [&str; 2]| {
        let units = names.map(|name| json!({"name": name, "mask": true}));
        [ignition_config("a", json!({"systemd": {"units": units}}))]
    };
    let old = with_units(["a.service", "b.service"]);
    let new = with_units(["b.service", "a.service"]);

    Dump::of_openshift("4.16", &old).plan(&new).assert_exit(1);
    Dump::of_openshift("4.17", &old).plan(&new).assert_exit(0);
}

#[test]
fn a_new_directory_or_link_is_refused() {
    for storage in [
        json!({"directories": [{"path": "/d"}]}),
        json!({"links": [{"path": "/d", "target": "/a"}]}),
    ] {
        openshift_dump("4.16")
            .plan(&[ignition_config("d", json!({"storage": storage}))])
            .assert_exit(2)
            .assert_prints(&["MachineConfig/d", "OpenShift refuses", "/d"]);
    }
}

#[test]
fn the_control_plane_has_no_cap_but_max_unavailable() {
    let config = kernel_argument_config("m", "master");

    let waves = openshift_dump("4.16").planned_waves(&[config]);

    assert_eq!(waves, json!({"master-0": 1, "master-1": 1, "master-2": 2}));
}

/// A must-gather has such a file, because it blanks out the pull secret.
#[test]
fn what_openshift_has_accepted_does_not_stop_another_change() {
    let redacted = with_file(json!({"source": "REDACTED"}));
    let mut dump = openshift_dump("4.16");
    *dump.object_mut("50-a") = redacted.clone();

    dump.plan(&[redacted]).assert_exit(0);
    let pool = dump.plan_of_workers(&[file_config("b", "/b", 0o644, "b")]);

    assert_eq!(pool["causes"], json!([{"type": "path", "name": "/b"}]));
}

#[test]
fn a_must_gather_is_read_without_its_other_files() {
    let dump = openshift_dump("4.16");
    let gathered = "gather/must-gather.local.1/quay-io-image";
    for object in &dump.objects {
        let kind = object["kind"].as_str().unwrap().to_lowercase();
        let group = if kind == "node" {
            "core"
        } else {
            "machineconfiguration.openshift.io"
        };
        let name = object["metadata"]["name"].as_str().unwrap();
        let path = format!("{gathered}/cluster-scoped-resources/{group}/{kind}s/{name}.yaml");
        dump.folder.write(&path, mco_manifests::to_yaml(object));
    }
    dump.folder
        .write(&format!("{gathered}/namespaces/a/pods/b.yaml"), "cut: [off");
    dump.folder
        .save_list("same.json", &[file_config("50-a", "/a", 0o644, "a")]);

    let same = dump
        .folder
        .mco("plan --dump gather -f same.json")
        .assert_exit(0);
    assert_eq!(same.both_streams(), "No node changes.\n");
    let deletion = dump.folder.mco("plan --dump gather --delete mc/50-a");
    deletion.assert_exit(1).assert_prints(&["5 to reboot"]);
}

#[test]
fn a_change_that_breaks_an_accepted_config_is_refused() {
    let only_mode = json!({"storage": {"files": [{"path": "/a/b", "mode": 0o600}]}});
    let configs = [
        file_config("a", "/a/b", 0o644, "a"),
        ignition_config("b", only_mode),
    ];
    let dump = Dump::of_openshift("4.18", &configs);

    dump.plan(&[file_config("c", "/a", 0o644, "c")])
        .assert_exit(2);
    dump.mco("plan --delete mc/a").assert_exit(2);
    dump.plan(&[file_config("c", "/c", 0o644, "c")])
        .assert_exit(1);
}
