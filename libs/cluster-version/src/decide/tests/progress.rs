//! When an unfinished object is a wait, and when it is a failure.

use jiff::Timestamp;

use super::simulation::Simulation;
use crate::decide::Cause;

/// A cluster that has completed 4.2.1, and whose operator `dns` has been degraded for 100 minutes.
fn cluster_with_degraded_dns() -> Simulation {
    let mut cluster = Simulation::with_history(&["4.2.1"]);
    let since = Some(Timestamp::UNIX_EPOCH);
    cluster.keep_unfinished("dns", Cause::Degraded { since });
    cluster.wait_minutes(100);
    cluster
}

#[test]
fn a_wait_is_no_failure_but_a_long_one_is_pointed_out() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);
    cluster.keep_unfinished("machine-config", Cause::Updating);
    cluster.request_image("4.2.2");

    cluster.wait_minutes(89);
    cluster.assert_condition("Failing", "False");
    cluster.assert_condition(
        "Progressing",
        "Working towards 4.2.2: 2 of 3 done (66% complete), waiting on machine-config (why).",
    );

    cluster.wait_minutes(1);
    cluster.assert_condition("Failing", "Unknown SlowClusterOperator");
    cluster.assert_condition("Progressing", "over 90 minutes which is longer");
    cluster.assert_condition("Available", "True : Done applying 4.2.1");
}

#[test]
fn a_degraded_operator_is_a_failure_of_a_completed_release() {
    let cluster = cluster_with_degraded_dns();

    cluster.assert_condition("Failing", "True ClusterOperatorDegraded");
    cluster.assert_condition(
        "Progressing",
        "False ClusterOperatorDegraded: Error while reconciling 4.2.1: the cluster operator dns is",
    );
}

#[test]
fn a_degraded_operator_fails_an_update_forty_minutes_after_the_update_began() {
    let mut cluster = cluster_with_degraded_dns();
    cluster.request_image("4.2.2");

    cluster.wait_minutes(39);
    cluster.assert_condition("Failing", "False");
    cluster.assert_condition("Progressing", "waiting up to 40 minutes on dns");

    cluster.wait_minutes(1);
    cluster.assert_condition(
        "Progressing",
        "Unable to apply 4.2.2: wait has exceeded 40 minutes for these operators: dns",
    );
}

#[test]
fn operators_share_a_reason_only_if_they_have_the_same_problem() {
    let mut cluster = cluster_with_degraded_dns();
    cluster.request_image("4.2.2");
    cluster.wait_minutes(40);

    cluster.keep_unfinished("b", Cause::NotAvailable);
    cluster.keep_unfinished("a", Cause::NotAvailable);
    cluster.settle();
    cluster.assert_condition("Failing", "True MultipleErrors");

    cluster.unfinished.retain(|object| object.name != "dns");
    cluster.settle();
    cluster.assert_condition(
        "Failing",
        "ClusterOperatorsNotAvailable: Cluster operators a, b are not available",
    );
}
