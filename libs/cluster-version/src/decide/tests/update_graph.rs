//! How the update graph's answers and failures show in the status.

use serde_json::{Value, json};

use super::simulation::{Simulation, graph_of};

/// Sets one field of the spec to an invalid value, and returns the settled cluster.
fn cluster_with_setting(field: &str, value: &str) -> Simulation {
    let mut cluster = Simulation::with_history(&["4.2.1"]);
    cluster.follow_graph(graph_of(&["4.2.1"]));
    cluster.spec[field] = value.into();
    cluster.settle();
    cluster
}

#[test]
fn an_upstream_that_is_no_url_is_invalid_and_is_not_asked() {
    let cluster = cluster_with_setting("upstream", "not a url");

    cluster.assert_condition("Invalid", "upstream");
    cluster.assert_condition("RetrievedUpdates", "InvalidURI");
}

#[test]
fn a_cluster_id_that_is_no_version_4_uuid_is_invalid_and_the_graph_is_not_asked() {
    for cluster_id in ["mine", "00000000-0000-1000-8000-000000000000"] {
        let cluster = cluster_with_setting("clusterID", cluster_id);

        cluster.assert_condition("Invalid", "clusterID");
        cluster.assert_condition("RetrievedUpdates", "InvalidID");
    }
}

fn risk(name: &str, rule: &Value) -> Value {
    json!({
        "name": name,
        "message": "It hurts.",
        "url": "https://example.com/risk",
        "matchingRules": [rule],
    })
}

fn conditional_edge(to: &str, risks: &[Value]) -> Value {
    json!({"edges": [{"from": "4.2.1", "to": to}], "risks": risks})
}

/// A cluster at 4.2.1 whose graph has risks on every update but 4.2.7.
fn cluster_with_risky_updates() -> Simulation {
    let always = json!({"type": "Always"});
    let query = json!({"type": "PromQL", "promql": {"promql": "up"}});
    let unknown = json!({"type": "Novel"});
    let mut graph = graph_of(&[
        "4.2.1", "4.2.2", "4.2.3", "4.2.4", "4.2.5", "4.2.6", "4.2.7",
    ]);
    graph["conditionalEdges"] = json!([
        conditional_edge("4.2.2", &[risk("Fire", &always)]),
        conditional_edge("4.2.3", &[risk("Flood", &query)]),
        conditional_edge(
            "4.2.4",
            &[risk("no reason", &always), risk("Flood", &query)]
        ),
        conditional_edge("4.2.5", &[risk("Novel", &unknown)]),
        conditional_edge("4.2.6", &[risk("Fire", &always)]),
        conditional_edge("4.2.6", &[risk("Twice", &always)]),
    ]);

    let mut cluster = Simulation::with_history(&["4.2.1"]);
    cluster.follow_graph(graph);
    cluster
}

#[test]
fn an_update_with_risks_is_conditional_unless_it_has_no_known_rule_or_is_listed_twice() {
    let cluster = cluster_with_risky_updates();

    let mut conditional = Vec::new();
    for update in &cluster.status.conditional_updates {
        let recommended = update.conditions.get("Recommended").unwrap();
        conditional.push(format!(
            "{} {} {}",
            update.release.version, recommended.status, recommended.reason
        ));
    }
    let expected = [
        "4.2.4 False MultipleReasons",
        "4.2.3 Unknown EvaluationFailed",
        "4.2.2 False Fire",
    ];
    assert_eq!(conditional, expected);
    assert_eq!(cluster.available_images(), ["4.2.7"]);
}

#[test]
fn a_conditional_update_must_be_requested_by_image_and_its_risks_are_recorded() {
    let mut cluster = cluster_with_risky_updates();

    cluster.request_version("4.2.2");
    cluster.assert_condition("Invalid", "known risks");

    cluster.request_image("4.2.2");
    cluster.assert_accepted_risk("It hurts. https://example.com/risk");
}

/// A cluster whose graph listed 4.2.2, and has been failing for the 23 hours since.
fn cluster_with_failing_graph() -> Simulation {
    let mut cluster = Simulation::with_history(&["4.2.1"]);
    cluster.follow_graph(graph_of(&["4.2.1", "4.2.2"]));
    cluster.graph = None;
    cluster.settle();
    cluster.wait_minutes(23 * 60);
    cluster
}

#[test]
fn the_lists_outlive_a_failing_graph_for_a_day() {
    let mut cluster = cluster_with_failing_graph();
    cluster.assert_condition("RetrievedUpdates", "False ResponseFailed");
    assert_eq!(cluster.available_images(), ["4.2.2"]);

    cluster.wait_minutes(60);

    cluster.assert_condition("RetrievedUpdates", "False ResponseFailed");
    assert_eq!(cluster.status.available_updates, None);
}

#[test]
fn the_lists_do_not_outlive_a_change_of_channel() {
    let mut cluster = cluster_with_failing_graph();

    cluster.spec["channel"] = "fast".into();
    cluster.settle();

    cluster.assert_condition("RetrievedUpdates", "False ResponseFailed");
    assert_eq!(cluster.status.available_updates, None);
}

#[test]
fn an_invalid_graph_is_reported() {
    let nodes = json!([{"version": "4.2.1", "payload": "a"}]);
    let no_object = json!("text");
    let dangling_edge = json!({"nodes": nodes, "edges": [[0, 7]]});
    let dangling_conditional_edge = json!({
        "nodes": nodes,
        "conditionalEdges": [{"edges": [{"from": "4.2.1", "to": "9.9.9"}]}],
    });

    for graph in [no_object, dangling_edge, dangling_conditional_edge] {
        let mut cluster = Simulation::with_history(&["4.2.1"]);

        cluster.follow_graph(graph);

        cluster.assert_condition("RetrievedUpdates", "False ResponseInvalid");
    }
}
