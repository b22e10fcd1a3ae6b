//! An update, as the cluster sees it: fetch, prepare, drain, write, act, and prove that the host is still in touch.

use std::time::{Duration, Instant};

use anyhow::anyhow;
use k8s_openapi::api::core::v1;
use kube::{Api, Resource};
use mco_common::{Cluster, Event, Raw, Stored};
use mco_crds::names::{MACHINE_CONFIGURATION, NO_CONFIG};
use mco_crds::{MachineConfig, MachineConfiguration};
use serde::de::DeserializeOwned;

use super::annotations::{Node, State};
use super::progress::Phase;
use super::{Daemon, Pass, RESYNC, Stop};
use crate::host::{Failure, Host, Order, Refusal, Standing, Status};

/// How long a host may take to go down before it is asked again.
const SHUTDOWN: Duration = Duration::from_secs(120);

impl Daemon {
    pub(super) async fn update(
        &mut self,
        node: &Stored<Node>,
        status: &Status,
        forced: bool,
    ) -> Pass {
        let retry = self
            .retry
            .as_ref()
            .filter(|retry| retry.config == node.desired && retry.forced == status.forced);
        if let Some(wait) = retry.and_then(|retry| retry.at.checked_duration_since(Instant::now()))
        {
            return Ok(wait);
        }
        let order = self.order(&node.desired, forced).await?;
        let prepared = self
            .on_host(move |host| host.prepare(&order))
            .await
            .map_err(|refusal| match refusal {
                Refusal::Unreconcilable(reason) => Stop::Host(State::Unreconcilable, reason),
                Refusal::Failed(error) => error.into(),
            })?;

        // Another try keeps the failure on show, or the pool's Degraded would flap.
        let report = match status
            .failure
            .as_ref()
            .filter(|failure| failure.config == node.desired && !forced)
        {
            Some(failure) => node.saying(&status.current, State::Degraded, &failure.reason),
            None => node.saying(&status.current, State::Working, ""),
        };
        if prepared.needs_drain && !node.is_drained() {
            self.report(node, report.asking_to_drain(), Phase::Draining)
                .await?;
            return Ok(RESYNC);
        }
        self.report(node, report, Phase::Applying).await?;
        for warning in prepared
            .warnings
            .iter()
            .filter(|_| status.failure.is_none())
        {
            self.cluster
                .publish(Event::warning::<v1::Node>(
                    &node.identity,
                    "ConfigWarning",
                    warning.clone(),
                ))
                .await;
        }
        tracing::info!(
            from = status.current,
            to = node.desired,
            actions = prepared.actions,
            "updating"
        );
        self.on_host(|host| host.begin(prepared)).await?;
        self.carry_on(status).await
    }

    /// Takes the journal as far as it goes.
    pub(super) async fn carry_on(&mut self, status: &Status) -> Pass {
        match self.on_host(Host::advance).await? {
            Standing::Idle => {}
            Standing::Undone(failure) => {
                self.metrics.undone.inc();
                if self
                    .node()
                    .is_none_or(|node| node.desired == failure.config)
                {
                    return Err(Stop::Host(State::Degraded, failure.reason));
                }
                tracing::warn!("{}", failure.reason);
            }
            Standing::Written {
                timer_runs,
                rebooted,
            } => {
                if timer_runs {
                    self.cluster.probe().await?;
                }
                self.on_host(Host::confirm).await?;
                if let Some(node) = self.node() {
                    self.report(&node, Node::clone(&node), Phase::Applied { rebooted })
                        .await?;
                }
            }
            Standing::RebootDue(failure) => {
                if let Some(wait) = self
                    .reboot_asked
                    .and_then(|at| SHUTDOWN.checked_sub(at.elapsed()))
                {
                    return Ok(wait);
                }
                self.announce_reboot(status, failure.as_ref()).await;
                self.reboot_asked = Some(Instant::now());
                // Going down may cut the call short, so it is no failure of the update. The timer bounds the wait.
                if let Err(error) = self.on_host(Host::reboot).await {
                    tracing::warn!("{error:#}");
                    self.metrics.failed_reboots.inc();
                }
                return Ok(SHUTDOWN);
            }
        }
        Ok(Duration::ZERO)
    }

    /// The reboot goes ahead whether or not this gets through.
    async fn announce_reboot(&self, status: &Status, failure: Option<&Failure>) {
        let Some(node) = self.node() else { return };
        let (report, config) = match failure {
            Some(failure) if failure.config == node.desired => (
                node.saying(&status.current, State::Degraded, &failure.reason),
                &status.current,
            ),
            Some(_) => (Node::clone(&node), &status.current),
            None => (
                Node::clone(&node),
                status.updating_to.as_ref().unwrap_or(&node.desired),
            ),
        };
        let _ = self.report(&node, report, Phase::Rebooting).await;
        self.cluster
            .publish(Event::normal::<v1::Node>(
                &node.identity,
                "Reboot",
                format!("Rebooting into {config}"),
            ))
            .await;
    }

    async fn order(&self, name: &str, forced: bool) -> Result<Order, Stop> {
        let spec = match name {
            NO_CONFIG => Some(serde_json::json!({})),
            // Anything else would not be a name in the request's path.
            _ if name.starts_with('.')
                || !name
                    .bytes()
                    .all(|c| c.is_ascii_alphanumeric() || b".-".contains(&c)) =>
            {
                None
            }
            _ => self.fetch::<MachineConfig, _>(name).await?,
        };
        let spec = spec.ok_or_else(|| {
            anyhow!("the desired MachineConfig {name:?} does not exist; the pool's next target replaces it")
        })?;
        let settings = self
            .fetch::<MachineConfiguration, _>(MACHINE_CONFIGURATION)
            .await?
            .unwrap_or_default();
        Ok(Order {
            name: name.into(),
            spec,
            settings,
            forced,
            undo_after: self.options.undo_after,
        })
    }

    /// One object's spec.
    async fn fetch<K, Spec: DeserializeOwned>(&self, name: &str) -> Result<Option<Spec>, Stop>
    where
        K: Resource<DynamicType = ()> + Clone + std::fmt::Debug + DeserializeOwned,
    {
        let (api, object) = (
            Api::<Raw<K>>::all(self.cluster.client()),
            format!("{} {name}", K::kind(&())),
        );
        let found = Cluster::call(&format!("read {object}"), api.get_opt(name)).await?;
        Ok(found
            .map(|found| found.spec())
            .transpose()
            .map_err(|problem| anyhow!("{object}: {problem}; correct it"))?)
    }
}
