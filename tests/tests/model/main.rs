//! A model checker for the decisions of the operator, the controller and the daemon.
//!
//! Each test below is a scenario on a small cluster. Stateright explores every order of the
//! programs' steps and the scenario's events, and the product's own code decides each step. No
//! write may break an invariant of [`mco_tests::invariants`], and every run that comes to rest
//! must end as the scenario expects.
//!
//! A fault may come at any step: a program restarts, or one of its caches goes stale.
//! `MCO_MODEL_FAULTS` is how many faults one run may have. The default is 1.
//!
//! Read the tests first, and then the modules in this order:
//!
//! | Module | What it has |
//! |---|---|
//! | [`support`], [`event`] | The vocabulary of the tests |
//! | [`scenario`] | The search, and the properties that it checks |
//! | [`world`], [`cache`] | One state of the cluster |
//! | [`steps`] | What each program can do in a state |
//! | [`objects`], [`safety`] | The API server, and the check of each write |
//! | [`json`], [`memo`] | Interning and caching, which make the search fast enough |
#![allow(clippy::unwrap_used, clippy::panic)]

mod cache;
mod event;
mod json;
mod memo;
mod objects;
mod safety;
mod scenario;
mod steps;
mod support;
mod world;

use serde_json::json;

use self::cache::Program::{Controller, Operator};
use self::event::Event;
use self::objects::Write;
use self::scenario::Scenario;
use self::support::{
    TwoNodeCluster, request_release, rolled_out_spec, set_kernel_argument, set_upgradeable,
};
use self::world::World;

#[test]
fn an_upgrade_in_either_order() {
    // The cap on unavailable control-plane nodes is 1 here, and must win over `maxUnavailable`.
    let cluster = TwoNodeCluster {
        pool: "master",
        max_unavailable: 2,
    };
    let scenario = Scenario {
        start: cluster.build(),
        event_sequences: vec![
            vec![Event::Deploy(Operator, "2")],
            vec![Event::Deploy(Controller, "2")],
        ],
        may_restart: vec![Operator, Controller],
        may_go_stale: vec![
            Operator.cache_of("MachineConfigPool"),
            Operator.cache_of("ControllerConfig"),
            Controller.cache_of("ControllerConfig"),
            Controller.cache_of("MachineConfigPool"),
            Controller.cache_of("Node"),
        ],
        is_expected_end: version_2_runs_and_is_reported,
    };
    scenario.explore();
}

#[test]
fn a_bad_config_that_is_fixed_at_any_moment() {
    let cluster = TwoNodeCluster {
        pool: "worker",
        max_unavailable: 1,
    };
    let scenario = Scenario {
        start: cluster.build(),
        event_sequences: vec![vec![
            set_kernel_argument("bad"),
            set_kernel_argument("good"),
        ]],
        may_restart: vec![Controller],
        may_go_stale: vec![
            Controller.cache_of("Node"),
            Controller.cache_of("MachineConfig"),
            Controller.cache_of("MachineConfigPool"),
        ],
        is_expected_end: all_nodes_have_the_good_argument,
    };
    scenario.explore();
}

#[test]
fn a_canary_that_fails_and_is_rolled_back() {
    let cluster = TwoNodeCluster {
        pool: "worker",
        max_unavailable: 2,
    };
    let mut start = cluster.build();
    let policy = json!({"spec": {"canary": {"soak": "0s"}, "onFailure": "Rollback"}});
    start.write(Write::new("RolloutPolicy", "worker", policy));

    let scenario = Scenario {
        start,
        event_sequences: vec![vec![set_kernel_argument("bad")]],
        may_restart: vec![Controller],
        may_go_stale: vec![
            Controller.cache_of("Node"),
            Controller.cache_of("RolloutPolicy"),
            Controller.cache_of("MachineConfigPool"),
        ],
        is_expected_end: all_nodes_have_no_argument,
    };
    scenario.explore();
}

#[test]
fn an_administrators_cordon_at_any_moment_of_a_rollout() {
    let cluster = TwoNodeCluster {
        pool: "worker",
        max_unavailable: 2,
    };
    let scenario = Scenario {
        start: cluster.build(),
        event_sequences: vec![
            vec![set_kernel_argument("good")],
            vec![Event::Cordon("worker-0"), Event::Uncordon("worker-0")],
        ],
        may_restart: vec![Controller],
        may_go_stale: vec![Controller.cache_of("Node")],
        is_expected_end: all_nodes_have_the_good_argument,
    };
    scenario.explore();
}

#[test]
fn a_downgrade_that_is_asked_for_and_then_an_upgrade() {
    let cluster_version = Write::new("ClusterVersion", "version", json!({"spec": {}}));
    let scenario = Scenario {
        start: World::new("1.0.0", &[cluster_version]),
        event_sequences: vec![
            vec![request_release("0.9.0"), request_release("1.1.0")],
            vec![set_upgradeable("False"), set_upgradeable("True")],
            // An older `--release-image` must not take the cluster back either.
            vec![Event::Deploy(Operator, "0.9.0")],
        ],
        may_restart: vec![Operator],
        may_go_stale: vec![
            Operator.cache_of("ClusterVersion"),
            Operator.cache_of("ClusterOperator"),
        ],
        is_expected_end: history_has_only_the_installation_and_the_upgrade,
    };
    scenario.explore();
}

fn version_2_runs_and_is_reported(world: &World) -> bool {
    let Some(spec) = rolled_out_spec(world) else {
        return false;
    };
    let operator = world.get("ClusterOperator", "machine-config").value();
    let reported_image = &operator["status"]["versions"][1]["version"];
    spec["osImageURL"] == "os-2" && reported_image == "image-2"
}

fn all_nodes_have_the_good_argument(world: &World) -> bool {
    rolled_out_spec(world).is_some_and(|spec| spec["kernelArguments"][0] == "good")
}

fn all_nodes_have_no_argument(world: &World) -> bool {
    rolled_out_spec(world).is_some_and(|spec| spec["kernelArguments"][0].is_null())
}

fn history_has_only_the_installation_and_the_upgrade(world: &World) -> bool {
    let cluster_version = world.get("ClusterVersion", "version").value();
    let history = cluster_version["status"]["history"].as_array().unwrap();
    let [upgrade, installation] = history.as_slice() else {
        return false;
    };
    upgrade["version"] == "1.1.0"
        && upgrade["state"] == "Completed"
        && installation["version"] == "1.0.0"
        && installation["state"] == "Completed"
}
