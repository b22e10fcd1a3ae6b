//! Keeps the ControllerConfig and the built-in pools in place.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, ResourceExt};
use mco_common::{ApiError, Context, Next, Raw, Reconciler, Snapshot, Store, Wake};
use mco_crds::{ControllerConfig, MachineConfigPool, Revision, names};
use tokio::sync::watch;

use crate::controller_config::{OsImageData, desired};
use crate::pool::Pool;
use crate::release::Release;

/// A watch that is out for longer than this is a fault, and no longer just a fresh list.
const BLIND_GRACE: Duration = Duration::from_secs(10);

/// How the last sync went.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Synced {
    /// Nothing is known yet.
    Pending,
    /// This is the ControllerConfig that the operator stands behind.
    Done(Revision),
    Failed {
        /// `<Task>Failed`, with upstream's task names.
        reason: &'static str,
        message: String,
    },
}

pub(crate) fn start(
    context: &mut Context,
    release: &Release,
    namespace: &str,
    pools: &Store<Pool>,
    settle: Duration,
) -> watch::Receiver<Synced> {
    let client = context.cluster().client();
    let configs = context.store(
        Api::all(client.clone()),
        Some(names::CONTROLLER_CONFIG),
        |raw: Raw<ControllerConfig>| ControllerConfig {
            spec: raw.spec().unwrap_or_default(),
            metadata: raw.metadata,
            status: None,
        },
    );
    let os_images = context.store(
        Api::namespaced(client, namespace),
        Some(names::OS_IMAGE_CONFIG_MAP),
        |map: ConfigMap| map.data.unwrap_or_default(),
    );
    let (synced, receiver) = watch::channel(Synced::Pending);
    let wake = Wake::default()
        .on(configs.changes())
        .on(os_images.changes())
        .on(pools.changes());
    let sync = Sync {
        release: release.clone(),
        configs,
        os_images,
        pools: pools.clone(),
        synced,
        blind_since: None,
        settle,
        missing_since: BTreeMap::new(),
    };
    context.reconcile(sync, wake);
    receiver
}

struct Sync {
    release: Release,
    configs: Store<ControllerConfig>,
    os_images: Store<OsImageData>,
    pools: Store<Pool>,
    synced: watch::Sender<Synced>,
    blind_since: Option<Instant>,
    settle: Duration,
    /// The built-in pools that are missing.
    missing_since: BTreeMap<String, Instant>,
}

impl Reconciler for Sync {
    const NAME: &'static str = "sync";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let (Some(configs), Some(os_images), Some(pools)) = (
            self.configs.snapshot(),
            self.os_images.snapshot(),
            self.pools.snapshot(),
        ) else {
            return Ok(self.wait_for_watches());
        };
        self.blind_since = None;

        let current = configs.get(names::CONTROLLER_CONFIG);
        // The pools are made before the ControllerConfig, so without that this is a new installation.
        let patience = if current.is_none() {
            Duration::ZERO
        } else {
            self.settle
        };
        let pools_created = self.create_pools(&pools, patience).await;
        let os_images = os_images
            .get(names::OS_IMAGE_CONFIG_MAP)
            .map(|data| &***data);
        match (
            desired(current.map(|config| &***config), &self.release, os_images),
            current,
        ) {
            (Err(message), _) => self.publish(Synced::Failed {
                reason: "RenderConfigFailed",
                message,
            }),
            (Ok(config), Some(current)) if config == ***current => {
                self.note("MachineConfigPoolsFailed", pools_created.clone().map(drop))?;
                self.publish(Synced::Done(Revision::of(&config.metadata)));
            }
            (Ok(config), current) => {
                // What was published before is no longer what we stand behind. The write's echo brings the next pass.
                self.withdraw();
                let written = match current {
                    Some(current) => self.configs.replace(current, config).await,
                    None => self.configs.create(&config).await,
                };
                self.note("MachineConfigControllerFailed", written)?;
                tracing::info!(
                    version = self.release.build_version,
                    "wrote the ControllerConfig"
                );
            }
        }
        pools_created
    }
}

impl Sync {
    /// Creates the built-in pools that have been missing for `patience`.
    ///
    /// A pool that is missing for less may be in the middle of `kubectl replace --force`. Ours would take its
    /// name, and would not be paused.
    async fn create_pools(
        &mut self,
        existing: &Snapshot<Pool>,
        patience: Duration,
    ) -> Result<Next, ApiError> {
        self.missing_since
            .retain(|name, _| !existing.contains_key(name));
        let mut waits = Vec::new();
        for pool in MachineConfigPool::built_in() {
            let name = pool.name_any();
            if existing.contains_key(&name) {
                continue;
            }
            let missing_since = self
                .missing_since
                .entry(name.clone())
                .or_insert_with(Instant::now);
            let wait = patience.saturating_sub(missing_since.elapsed());
            if wait.is_zero() {
                self.pools.create(&pool).await?;
                tracing::info!(pool = name, "created a built-in pool");
            } else {
                waits.push(wait);
            }
        }
        let mut next = Next::default();
        next.at_latest = waits.into_iter().min();
        Ok(next)
    }

    fn wait_for_watches(&mut self) -> Next {
        let mut next = Next::default();
        next.at_latest =
            BLIND_GRACE.checked_sub(self.blind_since.get_or_insert_with(Instant::now).elapsed());
        if next.at_latest.is_some() {
            self.withdraw();
        } else {
            let message = "cannot watch its inputs; the operator's log says which and why".into();
            self.publish(Synced::Failed {
                reason: "RenderConfigFailed",
                message,
            });
        }
        next
    }

    /// Publishes a failed write, and passes it on for the retry.
    fn note(&self, reason: &'static str, written: Result<(), ApiError>) -> Result<(), ApiError> {
        if let Some(error) = written.as_ref().err().filter(|error| !error.is_routine()) {
            self.synced.send_replace(Synced::Failed {
                reason,
                message: error.to_string(),
            });
        }
        written
    }

    fn withdraw(&self) {
        if matches!(*self.synced.borrow(), Synced::Done(_)) {
            self.publish(Synced::Pending);
        }
    }

    fn publish(&self, new: Synced) {
        if *self.synced.borrow() != new {
            if let Synced::Failed { message, .. } = &new {
                tracing::warn!("{message}");
            }
            self.synced.send_replace(new);
        }
    }
}
