//! The sync loop, which keeps the ControllerConfig and the built-in pools in place.
//!
//! The loop publishes each outcome as a [`SyncState`], and the report loop acts on that.

mod built_in_pools;
mod state;

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use mco_common::{ApiError, Context, Raw, Reconciler, Requeue, Snapshot, Store, Triggers};
use mco_crds::ControllerConfig;
use mco_crds::names::{CONTROLLER_CONFIG, OS_IMAGE_CONFIG_MAP};
use tokio::sync::watch;

use self::built_in_pools::BuiltInPools;
use self::state::SyncStateSender;
pub(crate) use self::state::{SyncError, SyncState};
use crate::controller_config::{self, Comparison};
use crate::os_images::ConfigMapData;
use crate::pool::Pool;
use crate::release::Release;

/// A watch is briefly down whenever it lists its objects again. Only a longer outage is a failure.
const WATCH_OUTAGE_GRACE: Duration = Duration::from_secs(10);

/// Starts the loop, and returns the channel on which it publishes its state.
pub(crate) fn start(
    context: &mut Context,
    release: &Release,
    namespace: &str,
    pools: &Store<Pool>,
    settle: Duration,
) -> watch::Receiver<SyncState> {
    let client = context.cluster().client();
    let configs = context.store(
        Api::all(client.clone()),
        Some(CONTROLLER_CONFIG),
        without_status,
    );
    let config_maps = context.store(
        Api::namespaced(client, namespace),
        Some(OS_IMAGE_CONFIG_MAP),
        |config_map: ConfigMap| config_map.data.unwrap_or_default(),
    );
    let triggers = Triggers::default()
        .on(configs.changes())
        .on(config_maps.changes())
        .on(pools.changes());

    let sync = SyncLoop {
        release: release.clone(),
        settle,
        configs,
        config_maps,
        pools: pools.clone(),
        built_in_pools: BuiltInPools::default(),
        watches_down_since: None,
        state: SyncStateSender::new(),
    };
    let state = sync.state.subscribe();
    context.reconcile(sync, triggers);
    state
}

/// Keeps what the operator owns of a ControllerConfig. A spec that cannot be read counts as empty,
/// so that the sync replaces it.
fn without_status(raw: Raw<ControllerConfig>) -> ControllerConfig {
    ControllerConfig {
        spec: raw.parse_spec().unwrap_or_default(),
        metadata: raw.metadata,
        status: None,
    }
}

struct SyncLoop {
    release: Release,
    /// How long a built-in pool must be missing before it is created again.
    settle: Duration,
    configs: Store<ControllerConfig>,
    config_maps: Store<ConfigMapData>,
    pools: Store<Pool>,
    built_in_pools: BuiltInPools,
    watches_down_since: Option<Instant>,
    state: SyncStateSender,
}

/// The cached objects that one pass works from.
struct Observed {
    configs: Snapshot<ControllerConfig>,
    config_maps: Snapshot<ConfigMapData>,
    pools: Snapshot<Pool>,
}

impl Reconciler for SyncLoop {
    const NAME: &'static str = "sync";

    async fn reconcile(&mut self) -> Result<Requeue, ApiError> {
        let Some(observed) = self.observe() else {
            return Ok(self.wait_for_watches());
        };
        self.watches_down_since = None;

        // A pool that cannot be created must not keep the ControllerConfig from being written.
        let pool_outcome = self.create_missing_pools(&observed).await;

        match self.compare_controller_config(&observed) {
            Ok(Comparison::Outdated(desired)) => {
                self.write_controller_config(&observed, *desired).await?;
            }
            Ok(Comparison::UpToDate(revision)) => match &pool_outcome {
                Ok(_) => self.state.publish(SyncState::Synced(revision)),
                Err(error) => self.state.publish_api_error(SyncError::CreatePool, error),
            },
            Err(error) => self.state.publish(SyncState::Failed(error)),
        }

        // This asks for another pass when a missing pool is due, or could not be created.
        pool_outcome
    }
}

impl SyncLoop {
    /// Returns `None` while any watch is down.
    fn observe(&self) -> Option<Observed> {
        Some(Observed {
            configs: self.configs.snapshot()?,
            config_maps: self.config_maps.snapshot()?,
            pools: self.pools.snapshot()?,
        })
    }

    /// Publishes what an outage of the watches means, and asks for a pass when the grace ends.
    fn wait_for_watches(&mut self) -> Requeue {
        let down_since = self.watches_down_since.get_or_insert_with(Instant::now);
        let grace_left = WATCH_OUTAGE_GRACE.checked_sub(down_since.elapsed());
        if grace_left.is_some() {
            self.state.withdraw_success();
        } else {
            self.state
                .publish(SyncState::Failed(SyncError::WatchesDown));
        }

        let mut requeue = Requeue::default();
        requeue.at_latest = grace_left;
        requeue
    }

    async fn create_missing_pools(&mut self, observed: &Observed) -> Result<Requeue, ApiError> {
        // Without a ControllerConfig this is a new installation. No pool can be in the middle of
        // being replaced there, so the built-in pools are created at once.
        let delay = if observed.configs.contains_key(CONTROLLER_CONFIG) {
            self.settle
        } else {
            Duration::ZERO
        };
        self.built_in_pools
            .create_missing(&self.pools, &observed.pools, delay)
            .await
    }

    fn compare_controller_config(&self, observed: &Observed) -> Result<Comparison, SyncError> {
        let stored = cached(&observed.configs, CONTROLLER_CONFIG);
        let os_image_data = cached(&observed.config_maps, OS_IMAGE_CONFIG_MAP);
        controller_config::compare(stored, &self.release, os_image_data)
            .map_err(SyncError::InvalidInput)
    }

    /// Writes the ControllerConfig. The write's watch event starts another pass, and that pass
    /// publishes the new revision.
    async fn write_controller_config(
        &self,
        observed: &Observed,
        desired: ControllerConfig,
    ) -> Result<(), ApiError> {
        // The report must not publish a version that is based on the revision being replaced.
        self.state.withdraw_success();

        let written = match observed.configs.get(CONTROLLER_CONFIG) {
            Some(stored) => self.configs.replace(stored, desired).await,
            None => self.configs.create(&desired).await,
        };
        if let Err(error) = written {
            self.state
                .publish_api_error(SyncError::WriteControllerConfig, &error);
            return Err(error);
        }

        let version = &self.release.build_version;
        tracing::info!(version, "wrote the ControllerConfig");
        Ok(())
    }
}

/// What the cache keeps of the object with this name.
fn cached<'a, V>(snapshot: &'a Snapshot<V>, name: &str) -> Option<&'a V> {
    snapshot.get(name).map(|stored| stored.value())
}
