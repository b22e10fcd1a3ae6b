//! Publishes on the Node what the host runs, and whether it needs a reboot or patches.

use std::collections::BTreeMap;
use std::sync::Arc;

use mco_common::ApiError;
use mco_crds::names::annotation::{HOST, MAINTENANCE, PACKAGES};
use serde_json::json;

use super::annotations::AnnotatedNode;
use super::host_worker::HostWorker;
use super::reporter::Reporter;
use crate::host::{Host, MaintenanceStatus};

/// Annotations by their keys. `None` stands for one that is absent.
type Annotations = BTreeMap<&'static str, Option<String>>;

pub(super) struct FactsPublisher {
    host: HostWorker,
    reporter: Arc<Reporter>,
    /// The annotations that the API server last refused to store.
    refused: Annotations,
}

impl FactsPublisher {
    pub(super) fn new(host: HostWorker, reporter: Arc<Reporter>) -> Self {
        Self {
            host,
            reporter,
            refused: Annotations::new(),
        }
    }

    /// Nothing on the host depends on what is published, so only an error that calls for a new look at
    /// the Node is returned. An earlier release's admission policy refuses these annotations.
    pub(super) async fn publish(
        &mut self,
        maintenance: &MaintenanceStatus,
    ) -> Result<(), ApiError> {
        let facts = self.host.run(Host::facts).await;
        let Some(node) = self.reporter.node() else {
            return Ok(());
        };

        let mut changed = Annotations::from([
            (MAINTENANCE, Some(json!(maintenance.report).to_string())),
            (PACKAGES, maintenance.proven_packages.clone()),
        ]);
        let mut unsupported = None;
        match facts {
            Ok(facts) => {
                changed.insert(HOST, Some(json!(facts).to_string()));
                unsupported = facts.unsupported;
            }
            Err(error) => tracing::warn!("cannot find out what the host runs: {error:#}"),
        }
        changed.retain(|key, value| node.published.get(key) != value.as_ref());
        if changed.is_empty() {
            return Ok(());
        }

        match self.reporter.publish_facts(&node, &changed).await {
            Ok(()) => {}
            // The controller would give a node its tasks again if it could not see that they are done.
            Err(error) if error.is_routine() || node.has_tasks() => return Err(error),
            Err(_) if self.refused == changed => return Ok(()),
            Err(error) => {
                tracing::warn!("cannot publish what the host runs: {error}");
                self.refused.clone_from(&changed);
            }
        }
        if let Some(reason) = unsupported
            && changed.contains_key(HOST)
        {
            self.reporter
                .publish_warning(&node, "HostUnsupported", reason)
                .await;
        }
        self.announce_signal(&node, maintenance).await;
        Ok(())
    }

    /// `node` is as it was before `maintenance` was published.
    async fn announce_signal(&self, node: &AnnotatedNode, maintenance: &MaintenanceStatus) {
        let Some(required) = &maintenance.report.required_reboot else {
            return;
        };
        let known = node
            .maintenance_report()
            .and_then(|report| report.required_reboot);
        if known.as_ref() == Some(required) {
            return;
        }

        let reason = &required.reason;
        if required.has_survived {
            let message = format!(
                "A reboot has not ended the signal, so the node takes no further turn for it: {reason}"
            );
            self.reporter
                .publish_warning(node, "RebootSignalSurvived", message)
                .await;
        } else {
            let message = format!("The OS asks for a reboot: {reason}");
            self.reporter
                .publish_normal(node, "RebootRequired", message)
                .await;
        }
    }
}
