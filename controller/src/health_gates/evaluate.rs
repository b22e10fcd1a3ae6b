//! Evaluates one health gate. A health gate that cannot be evaluated counts as closed.

use std::time::Duration;

use anyhow::bail;
use mco_common::Cluster;
use mco_crds::parsed::{HealthCheck, HealthGate};

use super::object::check_object;
use super::pods::check_pods;
use super::prometheus::check_prometheus;
use super::state::HealthGateState;

/// How long one health gate may take to evaluate.
const DEADLINE: Duration = Duration::from_secs(10);

/// How long a Prometheus server may be silent.
const PROMETHEUS_IDLE_TIMEOUT: Duration = Duration::from_secs(5);

/// A cause can quote a server's answer, so it is cut to this many characters.
const MAX_CAUSE_CHARS: usize = 500;

pub(super) struct ClosedHealthGate {
    pub(super) name: String,
    /// A sentence for the pool's status, which says why the health gate is closed.
    pub(super) message: String,
}

/// Returns `None` if the health gate is open.
pub(super) async fn evaluate(cluster: &Cluster, gate: HealthGate<'_>) -> Option<ClosedHealthGate> {
    let name = gate.name;
    let message = match check_within_deadline(cluster, gate.check).await {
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

async fn check_within_deadline(
    cluster: &Cluster,
    check: &HealthCheck,
) -> anyhow::Result<HealthGateState> {
    match tokio::time::timeout(DEADLINE, run_check(cluster, check)).await {
        Ok(outcome) => outcome,
        Err(_) => bail!("there was no answer in {DEADLINE:?}"),
    }
}

async fn run_check(cluster: &Cluster, check: &HealthCheck) -> anyhow::Result<HealthGateState> {
    match check {
        HealthCheck::Pods {
            namespace,
            selector,
            least,
        } => check_pods(cluster, namespace, selector, *least).await,
        HealthCheck::Object(gate) => check_object(cluster, gate).await,
        HealthCheck::Prometheus(gate) => {
            let gate = gate.clone();
            tokio::task::spawn_blocking(move || check_prometheus(&gate, PROMETHEUS_IDLE_TIMEOUT))
                .await?
        }
        _ => bail!("this controller does not know its kind"),
    }
}
