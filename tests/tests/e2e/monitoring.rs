//! The alerts and the dashboard in `deploy/components/monitoring`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use mco_crds::names::label;
use mco_tests::deploy_folder;
use serde_json::{Value, json};

use crate::support::*;

fn read_manifest(name: &str) -> Value {
    let path = deploy_folder().join("components/monitoring").join(name);
    let text = fs::read_to_string(path).unwrap();
    mco_manifests::parse_documents(&text).unwrap().remove(0)
}

fn alerts() -> Vec<Value> {
    let manifest = read_manifest("alerts.yaml");
    let rules = &manifest["spec"]["groups"][0]["rules"];
    rules.as_array().unwrap().clone()
}

/// The PromQL queries of the dashboard's panels.
fn panel_queries() -> Vec<Value> {
    let config_map = read_manifest("dashboard.yaml");
    let text = config_map["data"]["mco-rs.json"].as_str().unwrap();
    let dashboard: Value = serde_json::from_str(text).unwrap();
    let mut queries = Vec::new();
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            queries.push(target["expr"].clone());
        }
    }
    queries
}

/// The names that begin with `mco_` or `mcd_` in the queries of the alerts and the dashboard.
fn queried_metrics() -> BTreeSet<String> {
    let mut queries = panel_queries();
    for alert in alerts() {
        queries.push(alert["expr"].clone());
    }

    let mut metrics = BTreeSet::new();
    for query in queries {
        for word in query.to_string().split(is_outside_a_name) {
            if word.starts_with("mco_") || word.starts_with("mcd_") {
                metrics.insert(word.to_owned());
            }
        }
    }
    metrics
}

fn is_outside_a_name(character: char) -> bool {
    !character.is_ascii_alphanumeric() && character != '_'
}

/// Whether the text from a `/metrics` endpoint has a sample of this metric.
fn has_sample(served: &str, metric: &str) -> bool {
    let mut lines = served.lines();
    lines.any(|line| line.split(['{', ' ']).next() == Some(metric))
}

/// The programs serve each metric that an alert or a panel queries, and upstream's metrics for
/// contested nodes and overridden OS images.
#[tokio::test]
async fn every_queried_metric_is_served() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let host = cluster.add_folder_host("real").await;
    let daemon = cluster.start_daemon(&host, &[SERVE_METRICS]);
    // With the default settle time, the pool stays Updating for long enough to be seen.
    let controller = cluster.start_controller_with("1", &[SERVE_METRICS]);
    let _operator = cluster.start_operator_with("1", &["--operator-image", ""]);

    let is_updating = r#"mco_pool_condition{pool="worker",condition="Updating"} 1"#;
    wait_for_metric(&controller, is_updating).await;
    wait_for_metric(&daemon, "mcd_state{").await;
    let mut served = http_get(&controller, "/metrics").await;
    served += &http_get(&daemon, "/metrics").await;

    // A custom pool selects a control-plane node, and overrides the OS image.
    let mut greedy = custom_pool("greedy");
    greedy["spec"]["nodeSelector"] = json!({"matchLabels": {label::CONTROL_PLANE: ""}});
    cluster.apply(greedy).await;
    let own_image = machine_config("50-os", "greedy", json!({"osImageURL": "example.com/os"}));
    cluster.apply(own_image).await;
    wait_for_metric(&controller, r#"mcc_pool_alert{node="master-0"} 1"#).await;
    wait_for_metric(&controller, r#"os_image_url_override{pool="greedy"} 1"#).await;

    let metrics = queried_metrics();
    assert!(metrics.len() > 10);
    for metric in metrics {
        assert!(has_sample(&served, &metric), "{metric}");
    }
}

/// Some time series, and when they must make an alert fire.
struct AlertCase {
    alert: &'static str,
    input_series: Vec<Value>,
    /// The first minute in which the alert fires, or `None` if it must never fire.
    fires_at: Option<u32>,
}

impl AlertCase {
    fn firing_at(minute: u32, alert: &'static str) -> Self {
        Self {
            alert,
            input_series: Vec::new(),
            fires_at: Some(minute),
        }
    }

    fn silent(alert: &'static str) -> Self {
        Self {
            alert,
            input_series: Vec::new(),
            fires_at: None,
        }
    }

    /// Adds a series with one value a minute, in promtool's notation: `1x9` is a 1 that is
    /// repeated nine more times, and `_x10` is ten minutes with no sample.
    fn given(mut self, series: &str, values: &str) -> Self {
        let input = json!({"series": series, "values": values});
        self.input_series.push(input);
        self
    }

    /// This case as an entry of `tests` in promtool's test file.
    fn to_promtool_test(&self) -> Value {
        let alert = self.alert;
        let firing = format!(r#"count(ALERTS{{alertname="{alert}",alertstate="firing"}})"#);
        let last_silent_minute = match self.fires_at {
            Some(minute) => minute - 1,
            None => 190,
        };

        let mut expectations = vec![json!({
            "expr": format!("max_over_time({firing}[4h:1m])"),
            "eval_time": format!("{last_silent_minute}m"),
            "exp_samples": [],
        })];
        if let Some(minute) = self.fires_at {
            expectations.push(json!({
                "expr": firing,
                "eval_time": format!("{minute}m"),
                "exp_samples": [{"labels": "{}", "value": 1}],
            }));
        }
        json!({
            "name": alert,
            "interval": "1m",
            "input_series": self.input_series,
            "promql_expr_test": expectations,
        })
    }
}

fn alert_cases() -> Vec<AlertCase> {
    let degraded = r#"mco_pool_condition{pool="a",condition="Degraded",pod="x"}"#;
    let degraded_on_next_pod = r#"mco_pool_condition{pool="a",condition="Degraded",pod="y"}"#;
    let updating = r#"mco_pool_condition{pool="a",condition="Updating"}"#;
    let updated_nodes = r#"mco_updated_machine_count{pool="a"}"#;
    let drain_blocked = r#"mco_pool_condition{pool="a",condition="DrainBlocked"}"#;
    let drift = r#"mcd_config_drift{node="n"}"#;
    let operator_leads = r#"mco_leader{job="machine-config-operator"}"#;
    let controller_leads = r#"mco_leader{job="machine-config-controller"}"#;

    vec![
        AlertCase::firing_at(20, "MCOPoolDegraded").given(degraded, "0x4 1x200"),
        // A new controller pod does not restart the alert's clock.
        AlertCase::firing_at(15, "MCOPoolDegraded")
            .given(degraded, "1x9 stale")
            .given(degraded_on_next_pod, "_x10 1x200"),
        AlertCase::silent("MCOPoolDegraded").given(degraded, "1x10 0x200"),
        AlertCase::firing_at(60, "MCORolloutStuck")
            .given(updating, "1x200")
            .given(updated_nodes, "3x200"),
        // A slow rollout is not stuck.
        AlertCase::silent("MCORolloutStuck")
            .given(updating, "1x200")
            .given(updated_nodes, "0x49 1x49 2x49 3x49"),
        // Nor is a rollout that waits for a set time.
        AlertCase::silent("MCORolloutStuck")
            .given(updating, "1x200")
            .given(updated_nodes, "3x200")
            .given(r#"mco_pool_waiting_for_time{pool="a"}"#, "1x200"),
        AlertCase::firing_at(30, "MCODrainBlocked").given(drain_blocked, "1x200"),
        AlertCase::silent("MCODrainBlocked").given(drain_blocked, "1x20 0x200"),
        AlertCase::firing_at(5, "MCOConfigDrift").given(drift, "1x200"),
        AlertCase::silent("MCOConfigDrift").given(drift, "1x2 0x200"),
        // One pod's report is enough, whatever another pod reports.
        AlertCase::firing_at(15, "MCOVersionMismatch")
            .given(r#"mco_render_blocked{pod="x"}"#, "1x200")
            .given(r#"mco_render_blocked{pod="y"}"#, "0x200"),
        AlertCase::silent("MCOVersionMismatch").given("mco_render_blocked", "1x5 0x200"),
        AlertCase::firing_at(15, "MCONoLeader")
            .given(operator_leads, "1x200")
            .given(controller_leads, "1x4 0x200"),
        AlertCase::silent("MCONoLeader")
            .given(operator_leads, "1x200")
            .given(controller_leads, "1x200"),
    ]
}

/// Prometheus' own tool accepts every query, and finds that each alert fires in the very minute
/// that [`alert_cases`] gives.
#[test]
#[ignore = "needs promtool"]
fn each_alert_fires_when_it_should_and_only_then() {
    let cases = alert_cases();
    for alert in alerts() {
        let has_case = cases.iter().any(|case| alert["alert"] == case.alert);
        assert!(has_case, "{}", alert["alert"]);
    }
    let folder = tempfile::tempdir().unwrap();

    let alert_rules = &read_manifest("alerts.yaml")["spec"];
    run_promtool(folder.path(), "check", "alerts.json", alert_rules);

    // promtool checks only rules, so each panel's query is wrapped in a recording rule.
    let mut recording_rules = Vec::new();
    for query in panel_queries() {
        recording_rules.push(json!({"record": "panel", "expr": query}));
    }
    let panel_rules = json!({"groups": [{"name": "panels", "rules": recording_rules}]});
    run_promtool(folder.path(), "check", "panels.json", &panel_rules);

    let tests: Vec<Value> = cases.iter().map(AlertCase::to_promtool_test).collect();
    let test_file = json!({"rule_files": ["alerts.json"], "tests": tests});
    run_promtool(folder.path(), "test", "tests.json", &test_file);
}

/// Writes a file, and asserts that `promtool <subcommand> rules` succeeds on it.
fn run_promtool(folder: &Path, subcommand: &str, file_name: &str, contents: &Value) {
    fs::write(folder.join(file_name), contents.to_string()).unwrap();

    let mut promtool = Command::new("promtool");
    promtool.args([subcommand, "rules", file_name]);
    let output = promtool.current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", printed_text(&output));
}
