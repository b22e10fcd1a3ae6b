//! The health gate on a Prometheus query. Like an alert's query, it must find no series.

use std::time::Duration;

use anyhow::bail;
use http::{Request, header};
use mco_common::Cluster;
use mco_crds::PrometheusGate;
use mco_web::{HttpClient, Reply, with_query};
use serde_json::Value;

use super::prometheus_access::ServerAccess;
use super::state::HealthGateState;

const MAX_ANSWER_BYTES: u64 = 1024 * 1024;

/// The HTTP client gives up this much later than the gate, so that the gate's message is the one
/// that is shown. The client's limit only frees its thread.
const CLIENT_GRACE: Duration = Duration::from_secs(1);

/// Some versions of Prometheus and Thanos list remarks on a query's style among the warnings.
const INFORMATIONAL_PREFIX: &str = "PromQL info:";

/// `namespace` is the controller's own, which holds the gate's token and authorities.
pub(super) async fn check_prometheus(
    cluster: &Cluster,
    namespace: &str,
    gate: &PrometheusGate,
) -> anyhow::Result<HealthGateState> {
    let access = ServerAccess::read(cluster, namespace, gate).await?;

    let timeout = gate.query_timeout();
    let gate = gate.clone();
    let query = tokio::task::spawn_blocking(move || send_query(&gate, access));
    let Ok(reply) = tokio::time::timeout(timeout, query).await else {
        bail!("there was no answer in {timeout:?}; check the server, or raise the gate's timeout");
    };
    state_of(&complete_answer(&reply??)?)
}

fn state_of(answer: &Value) -> anyhow::Result<HealthGateState> {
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

/// This function blocks, so an async task must not call it directly.
fn send_query(gate: &PrometheusGate, access: ServerAccess) -> anyhow::Result<Reply> {
    let timeout = gate.query_timeout() + CLIENT_GRACE;
    let mut client = HttpClient::new(timeout).with_total_timeout(timeout);
    if let Some(authorities) = access.authorities {
        client = client.with_authorities(authorities);
    }

    // With `timeout`, the server stops working on a query that nobody waits for any more.
    let seconds = timeout.as_secs_f64().to_string();
    let endpoint = query_endpoint(&gate.url);
    let url = with_query(&endpoint, &[("query", &gate.query), ("timeout", &seconds)]);
    let mut request = Request::get(url).header(header::ACCEPT, "application/json");
    if let Some(bearer) = access.bearer {
        request = request.header(header::AUTHORIZATION, bearer);
    }
    client.fetch_with(request, MAX_ANSWER_BYTES)
}

/// A server for several tenants may have a query string in its URL, which must stay at the end.
fn query_endpoint(url: &str) -> String {
    let (base, parameters) = url.split_at(url.find('?').unwrap_or(url.len()));
    format!("{}/api/v1/query{parameters}", base.trim_end_matches('/'))
}

/// Returns the server's answer if the query has succeeded in full.
fn complete_answer(reply: &Reply) -> anyhow::Result<Value> {
    let status = reply.status;
    // The server's own words are left out, because they could quote the token.
    if matches!(status, 401 | 403) {
        bail!("the server answered {status}; give the gate a tokenSecret that the server accepts");
    }

    // A body that is not JSON becomes null, and so fails the next check.
    let answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    if status != 200 || answer["status"] != "success" {
        let cause = answer["error"].as_str().unwrap_or("check the url");
        bail!("the server answered {status}: {cause}");
    }

    // A partial answer may lack the very series that would close the health gate.
    if answer["isPartial"] == true {
        bail!("the answer is partial");
    }
    for warning in answer["warnings"].as_array().into_iter().flatten() {
        let warning = warning.as_str().unwrap_or_default();
        if !warning.starts_with(INFORMATIONAL_PREFIX) {
            bail!("the answer may be partial: {warning}");
        }
    }
    Ok(answer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_of_a_query_goes_before_the_urls_own_parameters() {
        assert_eq!(query_endpoint("http://a/b/"), "http://a/b/api/v1/query");
        assert_eq!(query_endpoint("http://a/?t=1"), "http://a/api/v1/query?t=1");
    }
}
