//! Which releases are refused, and which are accepted with a recorded risk.

use mco_crds::names::condition::UPGRADEABLE;
use mco_crds::{Condition, Release};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::simulation::{Simulation, graph_of};
use crate::decide::Cause;

#[test]
fn a_refused_downgrade_stays_refused_over_restarts_and_clearing_it_adds_no_entry() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);

    cluster.request_image("4.1.0");
    cluster.settle();
    cluster.assert_condition("ReleaseAccepted", "False PreconditionChecks");
    cluster.assert_condition("ReleaseAccepted", "LowDesiredVersion");
    cluster.assert_condition("Progressing", "False");
    cluster.assert_condition("Failing", "False");
    cluster.assert_history(&["4.2.1"]);

    cluster.clear_request();
    cluster.assert_condition("ReleaseAccepted", "True PayloadLoaded");
    cluster.assert_history(&["4.2.1"]);
}

#[test]
fn the_previous_version_of_the_same_minor_is_accepted() {
    let mut cluster = Simulation::with_history(&["4.2.0", "4.2.1"]);

    cluster.request_image("4.2.0");

    cluster.assert_history(&["4.2.0", "4.2.1", "4.2.0"]);
}

#[test]
fn the_previous_version_of_another_minor_is_refused() {
    let mut cluster = Simulation::with_history(&["4.1.9", "4.2.1"]);

    cluster.request_image("4.1.9");

    cluster.assert_condition("ReleaseAccepted", "LowDesiredVersion");
    cluster.assert_history(&["4.2.1", "4.1.9"]);
}

#[test]
fn a_version_before_the_previous_one_is_refused() {
    let mut cluster = Simulation::with_history(&["4.2.0", "4.2.1", "4.2.2"]);

    cluster.request_image("4.2.0");

    cluster.assert_condition("ReleaseAccepted", "LowDesiredVersion");
}

#[test]
fn a_pre_release_of_the_current_version_is_a_downgrade() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);

    cluster.request_image("4.2.1-rc.1");

    cluster.assert_condition("ReleaseAccepted", "LowDesiredVersion");
}

#[test]
fn another_build_of_the_current_version_is_no_downgrade() {
    let mut cluster = Simulation::with_history(&["4.2.1+b"]);

    cluster.request_image("4.2.1+a");

    cluster.assert_history(&["4.2.1+a", "4.2.1+b"]);
}

#[test]
fn a_giant_hop_needs_force() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);

    cluster.request_image("4.4.0");
    cluster.assert_condition("ReleaseAccepted", "MultipleMinorVersionsUpdate");

    cluster.request_image("5.1.0");
    cluster.assert_condition("ReleaseAccepted", "MajorVersionUpdate");
    cluster.assert_history(&["4.2.1"]);

    cluster.request(json!({"image": "5.1.0", "force": true}));
    cluster.assert_accepted_risk("Forced through blocking failures: Multiple precondition");
}

#[test]
fn the_step_from_4_to_5_0_is_no_giant_hop() {
    let mut cluster = Simulation::with_history(&["4.22.0"]);

    cluster.request_image("5.0.0");

    cluster.assert_history(&["5.0.0", "4.22.0"]);
}

#[test]
fn an_operator_that_is_not_upgradeable_holds_a_minor_update_until_it_recovers_but_not_a_patch() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);
    cluster.assert_no_condition("Upgradeable");

    cluster.report_not_upgradeable("machine-config", "DegradedPool");
    cluster.assert_condition("Upgradeable", "False DegradedPool");

    cluster.request_image("4.3.0");
    cluster.assert_condition("ReleaseAccepted", r#"because of "DegradedPool""#);

    cluster.request_image("4.2.2");
    cluster.assert_history(&["4.2.2", "4.2.1"]);

    cluster.request_image("4.3.0");
    cluster.report_not_upgradeable("dns", "Slow");
    cluster.assert_condition("Upgradeable", "ClusterOperatorsNotUpgradeable");
    cluster.assert_history(&["4.2.2", "4.2.1"]);

    cluster.operators.clear();
    cluster.settle();
    cluster.assert_history(&["4.3.0", "4.2.2", "4.2.1"]);
    cluster.assert_no_condition("Upgradeable");
}

#[test]
fn overrides_hold_a_minor_update_and_are_a_risk_of_a_patch() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);
    cluster.spec["overrides"] = json!([{"kind": "ConfigMap", "name": "a", "unmanaged": true}]);

    cluster.request_image("4.3.0");
    cluster.assert_condition("ReleaseAccepted", "ClusterVersionOverrides");

    cluster.request_image("4.2.2");
    cluster.assert_accepted_risk("ClusterVersionOverridesSet");

    cluster.report_not_upgradeable("dns", "Slow");
    cluster.assert_condition("Upgradeable", "MultipleReasons");
}

#[test]
fn an_update_that_no_graph_lists_is_accepted_with_the_risk_recorded() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);

    cluster.request_image("4.2.2");
    cluster.assert_accepted_risk("NoChannel");
    cluster.assert_condition("RetrievedUpdates", "False NoChannel");

    cluster.follow_graph(graph_of(&["4.2.2"]));
    cluster.request_image("4.2.3");
    cluster.assert_accepted_risk("UnknownUpdate");
    cluster.assert_condition("RetrievedUpdates", "VersionNotFound");
}

#[test]
fn an_update_in_progress_can_be_retargeted_to_a_patch_but_not_to_the_next_minor() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);
    cluster.keep_unfinished("dns", Cause::Updating);
    cluster.request_image("4.3.0");

    cluster.request_image("4.4.0");
    cluster.assert_condition("ReleaseAccepted", "ClusterVersionUpdating");
    cluster.assert_history(&["4.3.0 (in progress)", "4.2.1"]);

    cluster.request_image("4.3.1");
    cluster.assert_history(&["4.3.1 (in progress)", "4.3.0 (abandoned)", "4.2.1"]);
    cluster.assert_accepted_risk("MinorVersionClusterUpdateInProgress");
}

#[test]
fn a_blanked_version_in_the_status_does_not_allow_a_downgrade() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);

    cluster.status.desired = Release::new("", "4.1.0");
    cluster.request_image("4.1.0");
    cluster.assert_condition("ReleaseAccepted", "LowDesiredVersion");
    cluster.assert_history(&["4.2.1"]);

    cluster.status.history[0].version.clear();
    cluster.settle();
    cluster.assert_condition("ReleaseAccepted", "InvalidCurrentVersion");
    cluster.assert_history(&["4.2.1"]);
}

#[test]
fn an_empty_history_does_not_allow_a_downgrade_of_running_components() {
    let mut cluster = Simulation::new("4.1.0");
    let dns = json!({"versions": [{"name": "operator", "version": "4.2.1"}]});
    let dns = serde_json::from_value(dns).unwrap();
    cluster.operators.insert("dns".into(), dns);

    cluster.settle();

    cluster.assert_condition("ReleaseAccepted", "dns runs 4.2.1");
    assert_eq!(cluster.status.history, []);
}

/// Something that happens between two passes.
#[derive(Clone, Debug)]
enum Step {
    Request { minor: u64, patch: u64 },
    Restart,
    ReportUpgradeable(bool),
    KeepUnfinished,
    FinishApplying,
    Nothing,
}

fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        3 => (0..5u64, 0..3u64).prop_map(|(minor, patch)| Step::Request { minor, patch }),
        3 => Just(Step::Restart),
        1 => prop::bool::weighted(0.4).prop_map(Step::ReportUpgradeable),
        1 => Just(Step::KeepUnfinished),
        2 => Just(Step::FinishApplying),
        8 => Just(Step::Nothing),
    ]
}

fn target_minor(cluster: &Simulation) -> u64 {
    let version = semver::Version::parse(&cluster.status.desired.version);
    version.unwrap().minor
}

fn are_operators_upgradeable(cluster: &Simulation) -> bool {
    let mut operators = cluster.operators.values();
    operators.all(|status| status.conditions.is_true(UPGRADEABLE))
}

fn was_previous_target_completed(cluster: &Simulation) -> bool {
    matches!(cluster.status.history.get(1), Some(entry) if entry.state == "Completed")
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Requests, restarts and changes in the cluster come in any order, between any two passes.
    #[test]
    fn without_force_the_minor_version_only_rises_by_one_and_only_while_upgradeable(
        steps in prop::collection::vec(any_step(), 1..60),
    ) {
        let mut cluster = Simulation::with_history(&["4.2.1"]);
        let mut previous = None;
        for step in steps {
            match step {
                Step::Request { minor, patch } => {
                    cluster.spec["desiredUpdate"] = json!({"image": format!("4.{minor}.{patch}")});
                }
                Step::Restart => previous = None,
                Step::ReportUpgradeable(holds) => {
                    cluster.set_operator_condition("dns", Condition::new(UPGRADEABLE, holds));
                }
                Step::KeepUnfinished => cluster.keep_unfinished("dns", Cause::Updating),
                Step::FinishApplying => cluster.unfinished.clear(),
                Step::Nothing => {}
            }

            let minor_before = target_minor(&cluster);
            previous = Some(cluster.pass(previous.as_ref()));

            if target_minor(&cluster) != minor_before {
                prop_assert_eq!(target_minor(&cluster), minor_before + 1);
                prop_assert!(are_operators_upgradeable(&cluster));
                prop_assert!(was_previous_target_completed(&cluster));
            }
        }
    }
}
