//! The health gate on a Prometheus query. Like an alert's query, it must find no series.

use std::time::Duration;

use anyhow::bail;
use mco_crds::PrometheusGate;
use mco_web::{HttpClient, with_query};
use serde_json::Value;

use super::state::HealthGateState;

const MAX_ANSWER_BYTES: u64 = 1024 * 1024;

/// This function blocks, so an async task must not call it directly.
pub(super) fn check_prometheus(
    gate: &PrometheusGate,
    idle_timeout: Duration,
) -> anyhow::Result<HealthGateState> {
    let answer = run_query(gate, idle_timeout)?;
    let all_series = match answer["data"]["result"].as_array() {
        Some(all_series) if answer["data"]["resultType"] == "vector" => all_series,
        _ => bail!("the query gives no vector, and so is never empty; write one such as up == 0"),
    };

    // The example is the first in alphabetical order, so that the pool's status does not change
    // with the order of the server's answer.
    let label_sets = all_series.iter().map(|series| series["metric"].to_string());
    let Some(example) = label_sets.min() else {
        return Ok(HealthGateState::Open);
    };
    let count = all_series.len();
    let cause = format!("its query finds {count} series, such as {example}");
    Ok(HealthGateState::Closed(cause))
}

/// Returns the server's answer if the query has succeeded in full.
fn run_query(gate: &PrometheusGate, idle_timeout: Duration) -> anyhow::Result<Value> {
    let endpoint = format!("{}/api/v1/query", gate.url.trim_end_matches('/'));
    let url = with_query(&endpoint, &[("query", &gate.query)]);
    let reply = HttpClient::new(idle_timeout).fetch(&url, "application/json", MAX_ANSWER_BYTES)?;

    // A body that is not JSON becomes null, and so fails the next check.
    let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    if reply.status != 200 || answer["status"] != "success" {
        let cause = answer["error"].as_str().unwrap_or("check the url");
        bail!("the server answered {}: {cause}", reply.status);
    }

    // A partial answer may lack the very series that would close the health gate.
    if let Some(warning) = answer["warnings"][0].as_str() {
        bail!("the answer may be partial: {warning}");
    }
    Ok(answer)
}
