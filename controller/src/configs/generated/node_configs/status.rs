//! Says on each NodeConfig whether it is valid, and whether the nodes have it.
//!
//! The messages have no counts of nodes, so a rollout costs a NodeConfig only two writes.

use itertools::Itertools;
use jiff::Timestamp;
use mco_common::{ApiError, Cluster, Event, Stored, listing};
use mco_crds::names::condition::{ACCEPTED, APPLIED, NODE_DEGRADED};
use mco_crds::{Condition, NodeConfig, NodeConfigStatus};
use mco_render::Diagnostic;
use mco_render::node_config::config_name;
use mco_rollout::RenderOutcome;

use super::planner::NodeConfigOutcome;
use crate::configs::generated::RegenerationResult;
use crate::configs::observation::Observation;
use crate::observe::{
    CachedNodeConfig, CachedPool, Caches, PoolRenderResult, RenderError, RenderResults,
};

/// Writes each status that differs, after the pools have been rendered. Returns the errors.
pub(in crate::configs) async fn report_on_node_configs(
    cluster: &Cluster,
    caches: &Caches,
    observation: &Observation,
    generated: &RegenerationResult,
) -> Vec<ApiError> {
    let render_results = caches.render_results.borrow().clone();
    let assessor = Assessor {
        observation,
        generated,
        render_results: &render_results,
    };

    let mut errors = Vec::new();
    for node_config in observation.node_configs().node_configs.values() {
        let Some(assessment) = assessor.assess(node_config) else {
            continue;
        };
        let status = assessment.to_status(node_config, Timestamp::now());
        if status == node_config.status {
            continue;
        }
        let store = &caches.node_configs.node_configs;
        match store.patch_status(node_config, &status).await {
            Ok(()) => publish_warnings(cluster, node_config, &assessment.warnings).await,
            Err(error) => errors.push(error),
        }
    }
    errors
}

async fn publish_warnings(cluster: &Cluster, node_config: &CachedNodeConfig, warnings: &[String]) {
    if warnings.is_empty() {
        return;
    }
    let metadata = &node_config.metadata;
    let generation = metadata.generation.unwrap_or_default().to_string();
    let event = Event::warning::<NodeConfig>(metadata, "ConfigWarning", lines(warnings));
    cluster.publish(event.once_per(generation)).await;
}

struct Assessment {
    accepted: Condition,
    applied: Condition,
    warnings: Vec<String>,
}

impl Assessment {
    fn to_status(&self, node_config: &CachedNodeConfig, now: Timestamp) -> NodeConfigStatus {
        let mut status = node_config.status.clone();
        status.observed_generation = node_config.metadata.generation.unwrap_or_default();
        status.conditions.set(self.accepted.clone(), now);
        status.conditions.set(self.applied.clone(), now);
        status
    }
}

struct Assessor<'a> {
    observation: &'a Observation,
    generated: &'a RegenerationResult,
    render_results: &'a RenderResults,
}

/// A pool that selects one of a NodeConfig's roles.
struct RenderedPool<'a> {
    pool: &'a Stored<CachedPool>,
    result: &'a PoolRenderResult,
}

impl Assessor<'_> {
    /// Returns `None` if the status is to stay as it is, because a write has yet to show in the caches.
    fn assess(&self, node_config: &Stored<CachedNodeConfig>) -> Option<Assessment> {
        if let Err(closed) = &self.observation.version_gate {
            let is_new =
                node_config.metadata.generation != Some(node_config.status.observed_generation);
            let waiting = |condition: Condition| {
                condition
                    .reason(closed.reason.as_str())
                    .message(&closed.message)
            };
            return is_new.then(|| Assessment {
                accepted: waiting(Condition::unknown(ACCEPTED)),
                applied: waiting(Condition::new(APPLIED, false)),
                warnings: Vec::new(),
            });
        }

        let outcome = self.generated.node_configs.get(node_config.name())?;
        let pools = self.pools_of(outcome)?;
        let warnings = self.warnings_of(node_config, outcome, &pools);
        let errors = self.errors_of(node_config.name(), outcome, &pools);
        if !errors.is_empty() {
            let refused = |type_| {
                Condition::new(type_, false)
                    .reason("Refused")
                    .message(lines(&errors))
            };
            return Some(Assessment {
                accepted: refused(ACCEPTED),
                applied: refused(APPLIED),
                warnings,
            });
        }
        Some(Assessment {
            accepted: Condition::new(ACCEPTED, true)
                .reason("Valid")
                .message(lines(&warnings)),
            applied: self.applied_condition(&pools),
            warnings,
        })
    }

    fn pools_of(&self, outcome: &NodeConfigOutcome) -> Option<Vec<RenderedPool<'_>>> {
        let mut pools = Vec::new();
        for pool in self.observation.snapshot.pools.values() {
            if pool.is_being_deleted() || !outcome.roles.iter().any(|role| pool.selects_role(role))
            {
                continue;
            }
            let result = self.render_results.for_pool(pool.name())?;
            if result.outcome == RenderOutcome::Pending {
                return None;
            }
            pools.push(RenderedPool { pool, result });
        }
        Some(pools)
    }

    /// The NodeConfig's own errors, or else those of its MachineConfigs and its conflicts.
    fn errors_of(
        &self,
        name: &str,
        outcome: &NodeConfigOutcome,
        pools: &[RenderedPool],
    ) -> Vec<String> {
        let mut errors =
            Vec::from_iter(outcome.diagnostics.iter().filter(|found| found.is_error()));
        if errors.is_empty() {
            let config_names =
                Vec::from_iter(outcome.roles.iter().map(|role| config_name(role, name)));
            errors.extend(self.generated.first_error_of(&config_names));
            for pool in pools {
                if let Some(RenderError::InvalidConfigs(found)) = &pool.result.error {
                    let is_ours = |error: &&Diagnostic| error.node_config.as_deref() == Some(name);
                    errors.extend(found.iter().filter(is_ours));
                }
            }
        }
        errors
            .into_iter()
            .map(ToString::to_string)
            .unique()
            .collect()
    }

    fn warnings_of(
        &self,
        node_config: &CachedNodeConfig,
        outcome: &NodeConfigOutcome,
        pools: &[RenderedPool],
    ) -> Vec<String> {
        let own_warnings = outcome.diagnostics.iter().filter(|found| !found.is_error());
        let mut warnings = Vec::from_iter(own_warnings.map(ToString::to_string));
        for role in &outcome.roles {
            if !pools.iter().any(|found| found.pool.selects_role(role)) {
                warnings.push(format!(
                    "spec.pools: no pool has the role {role}; see kubectl get machineconfigpools"
                ));
            }
        }
        if !node_config.secret_references.is_empty() {
            for RenderedPool { pool, .. } in pools {
                let warning = pool.warning_about_secrets(pool.name());
                warnings.extend(warning.as_ref().map(ToString::to_string));
            }
        }
        warnings
    }

    fn applied_condition(&self, pools: &[RenderedPool]) -> Condition {
        let not_applied = |reason, message| {
            Condition::new(APPLIED, false)
                .reason(reason)
                .message(message)
        };
        if pools.is_empty() {
            return not_applied(
                "NoPool",
                "no pool has any of the roles in spec.pools".to_owned(),
            );
        }
        if let Some((reason, message)) = pools.iter().find_map(|pool| self.why_not_applied(pool)) {
            return not_applied(reason, format!("{message}; see kubectl mco status"));
        }
        let names = pools.iter().map(|found| found.pool.name()).join(", ");
        Condition::new(APPLIED, true)
            .reason("RolledOut")
            .message(format!("rolled out to {names}"))
    }

    /// The reason and the message, unless the pool has finished a rollout of its latest render.
    fn why_not_applied(
        &self,
        RenderedPool { pool, result }: &RenderedPool,
    ) -> Option<(&'static str, String)> {
        let name = pool.name();
        let RenderOutcome::Rendered(rendered) = &result.outcome else {
            return Some(("PoolNotRendered", format!("pool {name} cannot be rendered")));
        };
        let is_target = pool.spec.target.name == rendered.config;
        if is_target && pool.status.configuration.name == rendered.config {
            return None;
        }

        let record = self.observation.records.get(name);
        let rollback = record.and_then(|record| record.rollback.as_ref());
        Some(
            if rollback.is_some_and(|rollback| rollback.from == rendered.config) {
                ("RolledBack", format!("pool {name} has been rolled back"))
            } else if pool.status.conditions.is_true(NODE_DEGRADED) {
                ("NodeDegraded", format!("pool {name} has a degraded node"))
            } else {
                (
                    "RollingOut",
                    format!("pool {name} has not finished its rollout"),
                )
            },
        )
    }
}

fn lines(texts: &[String]) -> String {
    listing(texts, texts.len(), "\n")
}
