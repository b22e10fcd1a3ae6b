//! The packages and the hooks of NodeConfigs.

use mco_crds::names::annotation::MAINTENANCE;
use serde_json::{Value, json};

use super::{Dump, dump_with};
use crate::support::node_config;

fn with_packages(packages: Value) -> Value {
    node_config("base", json!({"packages": packages}))
}

fn set_reports(dump: &mut Dump, workers: std::ops::Range<usize>, report: &Value) {
    for worker in workers {
        let node = dump.object_mut(&format!("worker-{worker}"));
        node["metadata"]["annotations"][MAINTENANCE] = json!(report.to_string());
    }
}

#[test]
fn each_change_of_a_package_says_what_the_host_does() {
    let old =
        json!([{"name": "a"}, {"name": "b", "version": "1-1"}, {"name": "c", "version": "1-1"}]);
    let mut dump = dump_with(&[with_packages(old)]);
    set_reports(&mut dump, 0..5, &json!({"platform": "debian 13 amd64"}));
    let new = json!([{"name": "b", "version": "2-1"}, {"name": "c"}, {"name": "d"}]);
    let change = [with_packages(new)];

    dump.plan(&change)
        .assert_exit(1)
        .assert_omits("warning")
        .assert_prints(&[
            "- package a  remove, if we installed it",
            "~ package b  install and hold            version 1-1 -> 2-1",
            "~ package c  release the hold",
            "+ package d  install ",
            "Action: change packages",
            "if they make its OS ask for that",
        ]);
    let pool = dump.plan_of_workers(&change);
    assert_eq!(pool["changes"][1]["after"], json!({"version": "2-1"}));

    dump.mco("diff -f new.json")
        .assert_exit(1)
        .assert_prints(&["package b", "version 1-1 -> 2-1"]);
    dump.mco("explain b")
        .assert_exit(0)
        .assert_prints(&["version 1-1", "NodeConfig/base"]);
}

#[test]
fn a_hook_says_when_it_runs_and_is_found_by_its_name() {
    let hook = json!({"name": "flush", "command": ["sync"]});
    let config = node_config("base", json!({"hooks": {"beforeDrain": [hook]}}));

    dump_with(&[])
        .plan(std::slice::from_ref(&config))
        .assert_prints(&["run before each drain", "[\"sync\"]"]);
    dump_with(&[config])
        .mco("explain flush")
        .assert_exit(0)
        .assert_prints(&["beforeDrain"]);
}

#[test]
fn hosts_that_cannot_install_packages_are_named() {
    let mut dump = dump_with(&[]);
    set_reports(&mut dump, 0..3, &json!({"platform": "debian 13 amd64"}));
    set_reports(&mut dump, 3..4, &json!({}));

    dump.plan(&[with_packages(json!([{"name": "a"}]))])
        .assert_exit(1)
        .assert_prints(&[
            "worker-3 would refuse the update: the config has packages, and the host has neither",
            "worker-4 would refuse the update: the daemon is too old",
        ]);
}
