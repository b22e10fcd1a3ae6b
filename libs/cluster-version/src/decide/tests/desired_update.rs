//! How `spec.desiredUpdate` is validated, resolved and withdrawn.

use serde_json::json;

use super::simulation::{Simulation, graph_of};
use crate::decide::Cause;

#[test]
fn a_version_that_is_only_in_the_history_is_invalid_and_the_message_gives_its_image() {
    let mut cluster = Simulation::with_history(&["4.2.0/old", "4.2.1"]);

    cluster.request_version("4.2.0");

    cluster.assert_condition("Invalid", "ask for the image 4.2.0/old");
    cluster.assert_history(&["4.2.1", "4.2.0/old"]);
}

#[test]
fn an_unknown_version_is_invalid_and_changes_nothing() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);

    cluster.request_version("4.9.9");

    cluster.assert_condition("Invalid", "True InvalidClusterVersion");
    cluster.assert_condition(
        "Progressing",
        "False InvalidClusterVersion: Stopped at 4.2.1",
    );
    cluster.assert_condition("ReleaseAccepted", "True");
    cluster.assert_history(&["4.2.1"]);
}

#[test]
fn a_malformed_request_is_invalid_until_it_is_corrected() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);

    cluster.request_version("v4");
    cluster.assert_condition("Invalid", "must be a semantic version");

    cluster.request(json!({}));
    cluster.assert_condition("Invalid", "must specify architecture, version, or image");

    cluster.request_version("4.2.1");
    cluster.assert_no_condition("Invalid");
    cluster.assert_condition("Progressing", "Cluster version is 4.2.1");
}

#[test]
fn a_version_with_two_images_is_invalid() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);
    cluster.follow_graph(graph_of(&["4.2.1", "4.2.2/a", "4.2.2/b"]));

    cluster.request_version("4.2.2");

    cluster.assert_condition("Invalid", "multiple possible");
}

#[test]
fn a_version_resolves_through_the_graph_and_stays_valid_once_it_is_the_target() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);
    cluster.follow_graph(graph_of(&["4.2.1", "4.2.2/a", "4.2.10"]));
    assert_eq!(cluster.available_images(), ["4.2.10", "4.2.2/a"]);

    cluster.request_version("4.2.2");

    cluster.assert_history(&["4.2.2/a", "4.2.1"]);
    cluster.assert_no_condition("Invalid");
    assert_eq!(cluster.status.history[0].accepted_risks, "");
    assert_eq!(cluster.status.available_updates, None);
}

#[test]
fn a_move_to_multi_resolves_to_the_same_version_and_is_an_entry_of_its_own() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);
    cluster.follow_graph(graph_of(&["4.2.1/multi", "4.2.2/multi"]));
    cluster.keep_unfinished("machine-config", Cause::Updating);

    cluster.request(json!({"architecture": "Multi", "version": "4.2.1"}));

    cluster.assert_history(&["4.2.1/multi (in progress)", "4.2.1"]);
    cluster.assert_condition("Progressing", "waiting on machine-config");
    cluster.assert_condition("ReleaseAccepted", r#"architecture="Multi""#);
    let query = cluster.stored_query.as_ref().unwrap();
    assert!(query.url.contains("arch=multi"), "{}", query.url);
    assert_eq!(cluster.available_images(), ["4.2.2/multi"]);
}

#[test]
fn clearing_an_accepted_request_undoes_nothing_and_neither_does_an_old_release_image() {
    let mut cluster = Simulation::with_history(&["4.2.1"]);
    cluster.keep_unfinished("dns", Cause::Updating);
    cluster.request_image("4.2.2");

    cluster.clear_request();
    cluster.assert_history(&["4.2.2 (in progress)", "4.2.1"]);

    cluster.unfinished.clear();
    cluster.settle();
    cluster.assert_history(&["4.2.2", "4.2.1"]);
}

#[test]
fn a_request_waits_for_the_installation() {
    let mut cluster = Simulation::new("4.2.1");
    cluster.keep_unfinished("dns", Cause::NotAvailable);

    cluster.request_image("4.2.2");
    cluster.assert_history(&["4.2.1 (in progress)"]);
    cluster.assert_condition("Available", "False");

    cluster.unfinished.clear();
    cluster.settle();
    cluster.assert_history(&["4.2.2", "4.2.1"]);
}

#[test]
fn a_forced_request_does_not_wait_for_the_installation() {
    let mut cluster = Simulation::new("4.2.1");
    cluster.keep_unfinished("dns", Cause::NotAvailable);

    cluster.request(json!({"image": "4.2.2", "force": true}));

    cluster.assert_history(&["4.2.2 (in progress)", "4.2.1 (abandoned)"]);
}
