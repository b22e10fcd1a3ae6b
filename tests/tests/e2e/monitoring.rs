//! The alerts and the dashboard.

use std::collections::BTreeSet;

use mco_tests::deploy_folder;
use serde_json::{Value, json};

use crate::support::*;

fn read(name: &str) -> Value {
    let text =
        std::fs::read_to_string(deploy_folder().join("components/monitoring").join(name)).unwrap();
    mco_manifests::documents(&text).unwrap().remove(0)
}

fn alerts() -> Vec<Value> {
    read("alerts.yaml")["spec"]["groups"][0]["rules"]
        .as_array()
        .unwrap()
        .clone()
}

fn panel_queries() -> Vec<Value> {
    let panels = read("dashboard.json")["panels"].as_array().unwrap().clone();
    panels
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap())
        .map(|target| target["expr"].clone())
        .collect()
}

#[tokio::test]
async fn every_metric_that_they_use_is_served_and_every_alert_has_its_remedy() {
    let world = World::new(1, 0).await;
    let flags = ["--metrics-listen-address=127.0.0.1:0"];
    let daemon = world
        .folder_host("real")
        .await
        .start(&world.sandbox, &flags)
        .unwrap();
    let (controller, _operator) = (
        world.sandbox.start("controller", "1", &flags).unwrap(),
        world.operator("1", ""),
    );
    serves(
        &controller,
        "/metrics",
        r#"mco_pool_condition{pool="worker",condition="Updating"} 1"#,
    )
    .await;
    serves(&daemon, "/metrics", "mcd_state{").await;
    let served = get(&controller, "/metrics").await + &get(&daemon, "/metrics").await;

    let mut greedy = custom_pool("greedy");
    greedy["spec"]["nodeSelector"] =
        json!({"matchLabels": {mco_crds::names::label::CONTROL_PLANE: ""}});
    world.apply(greedy).await;
    world
        .apply(machine_config(
            "50-os",
            "greedy",
            json!({"osImageURL": "example.com/os"}),
        ))
        .await;
    serves(
        &controller,
        "/metrics",
        r#"mcc_pool_alert{node="master-0"} 1"#,
    )
    .await;
    serves(
        &controller,
        "/metrics",
        r#"os_image_url_override{pool="greedy"} 1"#,
    )
    .await;

    let queries: String = alerts()
        .iter()
        .map(|alert| alert["expr"].clone())
        .chain(panel_queries())
        .map(|it| it.to_string())
        .collect();
    let words = queries.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let metrics: BTreeSet<_> = words
        .filter(|word| word.starts_with("mco_") || word.starts_with("mcd_"))
        .collect();
    assert!(metrics.len() > 10);
    for metric in metrics {
        assert!(
            served
                .lines()
                .any(|line| line.split(['{', ' ']).next() == Some(metric)),
            "{metric}"
        );
    }
    for alert in alerts() {
        let (page, anchor) = alert["annotations"]["runbook_url"]
            .as_str()
            .unwrap()
            .split_once('#')
            .unwrap();
        let manual = std::fs::read_to_string(deploy_folder().join("..").join(page))
            .unwrap()
            .to_lowercase();
        assert!(manual.contains(&format!("### {anchor}\n")), "{anchor}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn each_alert_fires_when_it_should_and_only_then() {
    let degraded = r#"mco_pool_condition{pool="a",condition="Degraded",pod="x"}"#;
    let (updating, updated) = (
        r#"mco_pool_condition{pool="a",condition="Updating"}"#,
        r#"mco_updated_machine_count{pool="a"}"#,
    );
    let leader = |program| format!(r#"mco_leader{{job="machine-config-{program}"}}"#);
    // The alert, the series by the minute, and the first minute at which it fires.
    let cases = [
        ("MCOPoolDegraded", vec![(degraded, "0x4 1x200")], Some(20)),
        ("MCOPoolDegraded", vec![(degraded, "1x9 stale"), (r#"mco_pool_condition{pool="a",condition="Degraded",pod="y"}"#, "_x10 1x200")], Some(15)),
        ("MCOPoolDegraded", vec![(degraded, "1x10 0x200")], None),
        ("MCORolloutStuck", vec![(updating, "1x200"), (updated, "3x200")], Some(60)),
        ("MCORolloutStuck", vec![(updating, "1x200"), (updated, "0x49 1x49 2x49 3x49")], None),
        ("MCORolloutStuck", vec![(updating, "1x200"), (updated, "3x200"), (r#"mco_pool_waiting_for_time{pool="a"}"#, "1x200")], None),
        ("MCODrainBlocked", vec![(r#"mco_pool_condition{pool="a",condition="DrainBlocked"}"#, "1x200")], Some(30)),
        ("MCODrainBlocked", vec![(r#"mco_pool_condition{pool="a",condition="DrainBlocked"}"#, "1x20 0x200")], None),
        ("MCOConfigDrift", vec![(r#"mcd_config_drift{node="n"}"#, "1x200")], Some(5)),
        ("MCOConfigDrift", vec![(r#"mcd_config_drift{node="n"}"#, "1x2 0x200")], None),
        ("MCOVersionMismatch", vec![(r#"mco_render_blocked{pod="x"}"#, "1x200"), (r#"mco_render_blocked{pod="y"}"#, "0x200")], Some(15)),
        ("MCOVersionMismatch", vec![("mco_render_blocked", "1x5 0x200")], None),
        ("MCONoLeader", vec![(&leader("operator"), "1x200"), (&leader("controller"), "1x4 0x200")], Some(15)),
        ("MCONoLeader", vec![(&leader("operator"), "1x200"), (&leader("controller"), "1x200")], None),
    ]
    .map(|(alert, series, fires): (_, Vec<(&str, &str)>, Option<u32>)| {
        let firing = format!(r#"count(ALERTS{{alertname="{alert}",alertstate="firing"}})"#);
        let expect = |expr: &str, minute: u32, samples| json!({"expr": expr, "eval_time": format!("{minute}m"), "exp_samples": samples});
        let quiet = expect(&format!("max_over_time({firing}[4h:1m])"), fires.map_or(190, |minute| minute - 1), json!([]));
        let loud = fires.map(|minute| expect(&firing, minute, json!([{"labels": "{}", "value": 1}])));
        let series: Value = series.iter().map(|(series, values)| json!({"series": series, "values": values})).collect();
        json!({"name": alert, "interval": "1m", "input_series": series, "promql_expr_test": Value::from_iter([quiet].into_iter().chain(loud))})
    });
    assert!(
        alerts()
            .iter()
            .all(|alert| cases.iter().any(|case| case["name"] == alert["alert"]))
    );

    let folder = tempfile::tempdir().unwrap();
    let panels: Value = panel_queries()
        .iter()
        .map(|query| json!({"record": "panel", "expr": query}))
        .collect();
    for (name, contents, command) in [
        ("alerts.json", read("alerts.yaml")["spec"].clone(), "check"),
        (
            "panels.json",
            json!({"groups": [{"name": "panels", "rules": panels}]}),
            "check",
        ),
        (
            "tests.json",
            json!({"rule_files": ["alerts.json"], "tests": cases}),
            "test",
        ),
    ] {
        std::fs::write(folder.path().join(name), contents.to_string()).unwrap();
        let output = std::process::Command::new("promtool")
            .args([command, "rules", name])
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
    }
}
