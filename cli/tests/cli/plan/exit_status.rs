//! The exit status of `plan`, which follows that of `kubectl diff`.

use std::slice;

use mco_render::HostConfig;
use serde_json::{Value, json};

use super::dump::Dump;
use crate::support::{Folder, file_config, kernel_argument_config, machine_config};

const NO_NODE_CHANGES: i32 = 0;
const NODES_CHANGE: i32 = 1;
const ERROR: i32 = 2;

fn existing_config() -> Value {
    file_config("50-a", "/a", 0o644, "a")
}

#[test]
fn a_change_that_reaches_no_node_gives_0() {
    let dump = Dump::new(&[existing_config()]);

    dump.plan(&[existing_config()])
        .assert_exit(NO_NODE_CHANGES)
        .assert_prints(&["No node changes"]);

    let overridden = file_config("10-loses", "/a", 0o644, "b");
    dump.plan(&[overridden]).assert_exit(NO_NODE_CHANGES);

    dump.mco("plan --delete mc/absent")
        .assert_exit(NO_NODE_CHANGES)
        .assert_prints(&["does not have it"]);
}

/// The controller would roll this out, so the plan must not call it an error.
#[test]
fn a_return_to_the_last_good_config_gives_1_although_it_has_a_fault() {
    let faulty = file_config("50-a", "/proc/sys/a", 0o644, "a");
    let mut dump = Dump::new(&[existing_config()]);
    dump.plan(slice::from_ref(&faulty)).assert_exit(ERROR);

    let host_config = HostConfig::read("earlier", &faulty["spec"]).unwrap();
    let history = json!([{"config": host_config.digest().name_for("worker")}]);
    dump.object_mut("worker")["metadata"]["annotations"]["mco-rs.dev/history"] =
        json!(history.to_string());

    dump.plan(&[faulty])
        .assert_exit(NODES_CHANGE)
        .assert_prints(&["the kernel provides"]);
}

#[test]
fn a_change_to_nodes_gives_1() {
    let dump = Dump::new(&[existing_config()]);

    dump.mco("plan --delete mc/50-a")
        .assert_exit(NODES_CHANGE)
        .assert_prints(&["- /a"]);
}

#[test]
fn a_change_that_the_cluster_would_refuse_gives_2() {
    let dump = Dump::new(&[existing_config()]);

    dump.plan_with_flags(&[], "--delete sources.json")
        .assert_exit(ERROR)
        .assert_prints(&["no MachineConfigs found"]);

    let relative_path = file_config("50-a", "a", 0o644, "");
    dump.plan(&[relative_path])
        .assert_exit(ERROR)
        .assert_prints(&["new.json:", "relative"]);

    let fips = machine_config("f", "worker", json!({"fips": true}));
    dump.plan(&[fips])
        .assert_exit(ERROR)
        .assert_prints(&["running node"]);
}

#[test]
fn a_plan_without_a_cluster_or_a_dump_gives_2() {
    let folder = Folder::new();

    folder
        .mco("plan -f examples")
        .assert_exit(ERROR)
        .assert_prints(&["kubeconfig", "--dump"]);
    folder.mco("plan").assert_exit(ERROR);
}

#[test]
fn a_broken_config_in_the_cluster_matters_only_to_its_own_pools() {
    let mut dump = Dump::new(&[]);
    let broken_worker_config = file_config("broken", "relative", 0o644, "");
    dump.objects.push(broken_worker_config);

    dump.plan(&[kernel_argument_config("m", "master")])
        .assert_exit(NODES_CHANGE)
        .assert_omits("broken");
    dump.mco("plan -f examples/chrony.yaml")
        .assert_exit(ERROR)
        .assert_prints(&["MachineConfig/broken"]);
    dump.mco("plan -f examples/chrony.yaml --delete mc/broken")
        .assert_exit(NODES_CHANGE);
}
