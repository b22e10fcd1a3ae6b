//! Evaluates a pool's health gates. A health gate that cannot be evaluated counts as closed.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::bail;
use futures::future::join_all;
use jiff::Timestamp;
use mco_common::Cluster;
use mco_crds::parsed::{HealthCheck, HealthGate};

use super::object::check_object;
use super::pods::check_pods;
use super::prometheus::check_prometheus;
use super::state::HealthGateState;

/// How long a health gate on pods or on an object may take to evaluate.
const DEADLINE: Duration = Duration::from_secs(10);

/// A cause can quote a server's answer, so it is cut to this many characters.
const MAX_CAUSE_CHARS: usize = 500;

/// What health gates are evaluated against.
#[derive(Clone)]
pub(super) struct Evaluator {
    pub(super) cluster: Cluster,
    /// The controller's namespace. Tokens and authorities are read from no other.
    pub(super) namespace: String,
}

pub(super) struct Evaluation {
    /// The time from which the age of the result counts.
    pub(super) read_at: Timestamp,
    /// The name of each closed health gate, with a sentence that says why it is closed.
    pub(super) closed: BTreeMap<String, String>,
}

struct ClosedHealthGate {
    name: String,
    message: String,
}

/// Runs the Prometheus queries first, and the other checks when those have answered.
///
/// A query may take longer than a result stays valid, so the result's age counts from the end of
/// the queries. This order keeps the answers about pods and objects as fresh as that age says.
pub(super) async fn evaluate_all(evaluator: &Evaluator, gates: Vec<HealthGate<'_>>) -> Evaluation {
    let mut queries = Vec::new();
    let mut other_checks = Vec::new();
    for gate in gates {
        match gate.check {
            HealthCheck::Prometheus(_) => queries.push(evaluate(evaluator, gate)),
            _ => other_checks.push(evaluate(evaluator, gate)),
        }
    }

    let mut outcomes = join_all(queries).await;
    let read_at = Timestamp::now();
    outcomes.extend(join_all(other_checks).await);

    let mut closed = BTreeMap::new();
    for gate in outcomes.into_iter().flatten() {
        closed.insert(gate.name, gate.message);
    }
    Evaluation { read_at, closed }
}

/// Returns `None` if the health gate is open.
async fn evaluate(evaluator: &Evaluator, gate: HealthGate<'_>) -> Option<ClosedHealthGate> {
    let name = gate.name;
    let message = match run_check(evaluator, gate.check).await {
        Ok(HealthGateState::Open) => return None,
        Ok(HealthGateState::Closed(cause)) => {
            format!("Gate {name} is closed: {cause:.MAX_CAUSE_CHARS$}")
        }
        Err(error) => {
            let cause = format!("{error:#}");
            format!(
                "Gate {name} is closed, since it cannot be evaluated: {cause:.MAX_CAUSE_CHARS$}"
            )
        }
    };
    Some(ClosedHealthGate {
        name: name.to_owned(),
        message,
    })
}

async fn run_check(evaluator: &Evaluator, check: &HealthCheck) -> anyhow::Result<HealthGateState> {
    let cluster = &evaluator.cluster;
    match check {
        HealthCheck::Pods {
            namespace,
            selector,
            least,
        } => within_deadline(check_pods(cluster, namespace, selector, *least)).await,
        HealthCheck::Object(gate) => within_deadline(check_object(cluster, gate)).await,
        HealthCheck::Prometheus(gate) => {
            check_prometheus(cluster, &evaluator.namespace, gate).await
        }
        _ => bail!("this controller does not know its kind"),
    }
}

async fn within_deadline(
    check: impl Future<Output = anyhow::Result<HealthGateState>>,
) -> anyhow::Result<HealthGateState> {
    match tokio::time::timeout(DEADLINE, check).await {
        Ok(outcome) => outcome,
        Err(_) => bail!("there was no answer in {DEADLINE:?}"),
    }
}
