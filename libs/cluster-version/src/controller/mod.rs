//! The loop that writes the ClusterVersion's status and directs the background tasks.

mod cached;
mod events;
mod permissions;
mod tasks;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Api;
use mco_common::{
    ApiError, Cluster, Context, Raw, Reconciler, Requeue, Snapshot, Store, Stored, Triggers,
};
use mco_crds::names::{CLUSTER_OPERATOR, CLUSTER_VERSION, VERIFICATION_CONFIG_MAP};
use mco_crds::{
    ClusterOperator, ClusterOperatorStatus, ClusterVersion, ClusterVersionSpec,
    ClusterVersionStatus, Condition,
};
use serde_json::json;
use tokio::sync::watch;

use self::cached::{CachedVersion, Contents};
pub use self::permissions::needs;
use self::tasks::Tasks;
use crate::decide::{self, Decision, GraphQuery, Inputs, Operators};
use crate::flags::Settings;
use crate::verify::config_map_entries;

/// Some conditions change as time passes, so the loop runs at least this often.
const MAX_INTERVAL: Duration = Duration::from_secs(30);

/// Starts the loop.
///
/// `own_upgradeable` carries the `Upgradeable` condition of ClusterOperator `machine-config`, as
/// this process has decided it. The loop does nothing while that is `None`.
pub fn start(
    context: &mut Context,
    settings: &Settings,
    namespace: &str,
    own_upgradeable: watch::Receiver<Option<Condition>>,
) {
    let cluster = context.cluster().clone();
    let versions = context.store(
        Api::all(cluster.client()),
        Some(CLUSTER_VERSION),
        CachedVersion::new,
    );
    let operators = context.store(
        Api::all(cluster.client()),
        None,
        |raw: Raw<ClusterOperator>| raw.status(),
    );
    let config_maps = context.store(
        Api::namespaced(cluster.client(), namespace),
        Some(VERIFICATION_CONFIG_MAP),
        config_map_entries,
    );
    let tasks = Tasks::new(&cluster, namespace, settings, &operators);

    let triggers = Triggers::default()
        .on(versions.changes())
        .on(operators.changes())
        .on(config_maps.changes())
        .on(own_upgradeable.clone())
        .on(tasks.graph.changes())
        .on(tasks.retrieve.changes())
        .on(tasks.apply.changes());
    let controller = Controller {
        cluster,
        release_image: settings.release_image.clone(),
        versions,
        operators,
        config_maps,
        own_upgradeable,
        tasks,
        stored_query: StoredQuery::NotRecovered,
    };
    context.reconcile(controller, triggers);
}

struct Controller {
    cluster: Cluster,
    release_image: Option<String>,
    versions: Store<CachedVersion>,
    operators: Store<ClusterOperatorStatus>,
    /// Holds only the verification ConfigMap.
    config_maps: Store<BTreeMap<String, String>>,
    own_upgradeable: watch::Receiver<Option<Condition>>,
    tasks: Tasks,
    stored_query: StoredQuery,
}

/// The graph query that the lists of updates in the stored status belong to. The status has no
/// field for the query, so the controller remembers it.
enum StoredQuery {
    /// This process has not decided a status yet.
    NotRecovered,
    /// The lists belong to this query, or to none.
    Known(Option<GraphQuery>),
}

/// The cached objects that one pass works from.
struct Observed {
    versions: Snapshot<CachedVersion>,
    operators: Operators,
    config_maps: Snapshot<BTreeMap<String, String>>,
}

impl Reconciler for Controller {
    const NAME: &'static str = "cluster-version";

    async fn reconcile(&mut self) -> Result<Requeue, ApiError> {
        let Some(observed) = self.observe() else {
            return Ok(Requeue::default());
        };
        let Some(version) = observed.versions.get(CLUSTER_VERSION) else {
            self.create_cluster_version().await?;
            return Ok(Requeue::default());
        };
        let contents = version.contents()?;
        if contents.spec.cluster_id.is_empty() {
            self.assign_cluster_id(version).await?;
            return Ok(Requeue::default());
        }

        self.recover_stored_query(contents);
        let decision = self.decide(&observed, contents);
        self.tasks.run_for(&decision);
        self.write_status(version, contents, decision.status)
            .await?;
        self.stored_query = StoredQuery::Known(decision.query);

        let mut requeue = Requeue::default();
        requeue.at_latest = Some(MAX_INTERVAL);
        Ok(requeue)
    }
}

impl Controller {
    /// Returns `None` while a watch is down, or the operator's own `Upgradeable` is unknown.
    fn observe(&self) -> Option<Observed> {
        Some(Observed {
            versions: self.versions.snapshot()?,
            operators: self.observe_operators()?,
            config_maps: self.config_maps.snapshot()?,
        })
    }

    /// The ClusterOperators, with this operator's `Upgradeable` taken from this process, because
    /// the stored one may be out of date after a restart.
    fn observe_operators(&self) -> Option<Operators> {
        let stored = self.operators.snapshot()?;
        let own_upgradeable = self.own_upgradeable.borrow().clone()?;

        let mut operators = Operators::new();
        for (name, status) in stored.iter() {
            operators.insert(name.clone(), status.value().clone());
        }
        let own_status = operators.entry(CLUSTER_OPERATOR.into()).or_default();
        own_status.conditions.set(own_upgradeable, Timestamp::now());
        Some(operators)
    }

    async fn create_cluster_version(&self) -> Result<(), ApiError> {
        let version = ClusterVersion::new(CLUSTER_VERSION, spec_with_new_cluster_id());
        self.versions.create(&version).await
    }

    async fn assign_cluster_id(&self, version: &Stored<CachedVersion>) -> Result<(), ApiError> {
        let patch = json!({"spec": spec_with_new_cluster_id()});
        self.versions.patch(version, patch).await
    }

    /// On the first pass, works out which query an earlier process stored the lists of updates
    /// for. That is the spec's query, provided that the stored status describes this spec.
    fn recover_stored_query(&mut self, contents: &Contents) {
        if let StoredQuery::Known(_) = self.stored_query {
            return;
        }
        let query = if contents.status.observed_generation == contents.generation {
            GraphQuery::new(&contents.spec, &contents.status.desired).ok()
        } else {
            None
        };
        self.stored_query = StoredQuery::Known(query);
    }

    fn decide(&self, observed: &Observed, contents: &Contents) -> Decision {
        let verification_config = match observed.config_maps.get(VERIFICATION_CONFIG_MAP) {
            Some(entries) => entries.value().clone(),
            None => BTreeMap::new(),
        };
        let stored_query = match &self.stored_query {
            StoredQuery::Known(query) => query.as_ref(),
            StoredQuery::NotRecovered => None,
        };
        decide::decide(&Inputs {
            spec: &contents.spec,
            generation: contents.generation,
            stored: &contents.status,
            release_image: self.release_image.as_deref(),
            operators: &observed.operators,
            verification_config,
            stored_query,
            graph: self.tasks.graph.latest(),
            retrieved: self.tasks.retrieve.latest(),
            applied: self.tasks.apply.latest(),
            now: Timestamp::now(),
        })
    }

    /// Writes the status if it differs from the stored one, and then publishes events about it.
    async fn write_status(
        &self,
        version: &Stored<CachedVersion>,
        contents: &Contents,
        status: ClusterVersionStatus,
    ) -> Result<(), ApiError> {
        if status == contents.status {
            return Ok(());
        }
        let events = events::for_change(&version.metadata, &contents.status, &status);

        let updated = ClusterVersion {
            metadata: ObjectMeta {
                name: version.metadata.name.clone(),
                ..ObjectMeta::default()
            },
            spec: contents.spec.clone(),
            status: Some(status),
        };
        self.versions.replace_status(version, updated).await?;

        for event in events {
            self.cluster.publish(event).await;
        }
        Ok(())
    }
}

fn spec_with_new_cluster_id() -> ClusterVersionSpec {
    let mut spec = ClusterVersionSpec::default();
    spec.cluster_id = uuid::Uuid::new_v4().to_string();
    spec
}
