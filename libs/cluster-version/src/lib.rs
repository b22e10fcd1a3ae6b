//! Keeps ClusterVersion `version`: accepts or refuses releases, and applies the last one that it accepted.
//!
//! One loop writes the status, as [`decide`] says. Three jobs work beside it: [`graph`] lists updates, [`retrieve`]
//! verifies and loads a requested release, and [`apply`] applies the target.

mod apply;
mod decide;
mod flags;
mod graph;
mod job;
#[cfg(feature = "model")]
pub mod model;
mod retrieve;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Api;
use mco_common::{ApiError, Cluster, Context, Event, Need, Next, Raw, Reconciler, Store, Wake};
use mco_crds::{
    ClusterOperator, ClusterOperatorStatus, ClusterVersion, ClusterVersionSpec,
    ClusterVersionStatus, Condition, names,
};
use mco_web::Web;
use tokio::sync::watch;

use self::decide::preconditions::{Candidate, Refusal};
use self::decide::progress::{Mode, Report};
use self::decide::updates::{Answer, Query};
use self::decide::{Decision, Facts, Operators, Retrieval, Work};
pub use self::flags::{Flags, Settings};
use self::job::Job;
use self::retrieve::Releases;

/// How often the conditions that depend on the time are looked at.
const TICK: Duration = Duration::from_secs(30);

/// How long until what no watch tells of is looked at again. It varies, so that clusters do not ask in step.
fn resync_period() -> Duration {
    Duration::from_secs(fastrand::u64(120..240))
}

/// What the loop itself needs. A release needs the rights to its own objects too.
pub fn needs(namespace: &str) -> Vec<Need> {
    vec![
        Need::of::<ClusterVersion>(&["list", "watch", "create", "patch"])
            .named(names::CLUSTER_VERSION),
        Need::of::<ClusterVersion>(&["update"])
            .subresource("status")
            .named(names::CLUSTER_VERSION),
        Need::of::<ClusterOperator>(&["list", "watch", "create"]),
        Need::status_of::<ClusterOperator>(),
        Need::of::<ConfigMap>(&["list", "watch"]).within(namespace),
        Need::of::<Secret>(&["get"])
            .within(namespace)
            .named(names::PULL_SECRET),
        Need::events(),
    ]
}

/// Starts the loop. `own_upgradeable` is the operator's own Upgradeable condition.
pub fn start(
    context: &mut Context,
    settings: &Settings,
    namespace: &str,
    own_upgradeable: watch::Receiver<Option<Condition>>,
) {
    let (cluster, client) = (context.cluster().clone(), context.cluster().client());
    let keys = Api::namespaced(client.clone(), namespace);
    let upgrades = Upgrades {
        versions: context.store(
            Api::all(client.clone()),
            Some(names::CLUSTER_VERSION),
            Observed::new,
        ),
        operators: context.store(Api::all(client), None, |raw: Raw<ClusterOperator>| {
            raw.status()
        }),
        keys: context.store(
            keys,
            Some(names::VERIFICATION_CONFIG_MAP),
            retrieve::trust::entries,
        ),
        own_upgradeable,
        release_image: settings.release_image.clone(),
        releases: Releases::new(&cluster, namespace, settings),
        web: settings.web.clone(),
        cluster,
        listed: None,
        graph: Job::new(),
        retrieve: Job::new(),
        apply: Job::new(),
    };
    let inputs = Wake::default()
        .on(upgrades.versions.changes())
        .on(upgrades.operators.changes());
    let inputs = inputs
        .on(upgrades.keys.changes())
        .on(upgrades.own_upgradeable.clone());
    let wake = inputs
        .on(upgrades.graph.changes())
        .on(upgrades.retrieve.changes())
        .on(upgrades.apply.changes());
    context.reconcile(upgrades, wake);
}

struct Observed {
    metadata: ObjectMeta,
    parts: Result<(ClusterVersionSpec, ClusterVersionStatus), String>,
}

impl Observed {
    /// A status that cannot be read must not pass for an empty history.
    fn new(raw: Raw<ClusterVersion>) -> Self {
        let status =
            serde_json::from_value::<Option<_>>(raw.status()).map(Option::unwrap_or_default);
        let status = status.map_err(|error| format!("status cannot be read ({error})"));
        Self {
            parts: raw.spec().and_then(|spec| Ok((spec, status?))),
            metadata: raw.metadata,
        }
    }
}

struct Upgrades {
    cluster: Cluster,
    versions: Store<Observed>,
    operators: Store<ClusterOperatorStatus>,
    keys: Store<BTreeMap<String, String>>,
    own_upgradeable: watch::Receiver<Option<Condition>>,
    release_image: Option<String>,
    releases: Releases,
    web: Web,
    /// What the stored lists of updates are the answer to; `None` until the first status has been decided.
    listed: Option<Option<Query>>,
    graph: Job<Query, Answer>,
    retrieve: Job<Retrieval, Result<Candidate, Refusal>>,
    apply: Job<Work, Report>,
}

impl Reconciler for Upgrades {
    const NAME: &'static str = "cluster-version";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let mut next = Next::default();
        let (Some(versions), Some(operators), Some(keys)) = (
            self.versions.snapshot(),
            self.operators(),
            self.keys.snapshot(),
        ) else {
            return Ok(next);
        };
        let mut identified = ClusterVersionSpec::default();
        identified.cluster_id = uuid::Uuid::new_v4().to_string();
        let Some(current) = versions.get(names::CLUSTER_VERSION) else {
            return self
                .versions
                .create(&ClusterVersion::new(names::CLUSTER_VERSION, identified))
                .await
                .map(|()| next);
        };
        let (spec, stored) = current
            .parts
            .as_ref()
            .map_err(|problem| ApiError::Refused {
                action: "use the ClusterVersion".into(),
                code: 422,
                message: format!("{problem}; mend it"),
            })?;
        if spec.cluster_id.is_empty() {
            return self
                .versions
                .patch(current, serde_json::json!({"spec": identified}))
                .await
                .map(|()| next);
        }

        let generation = current.metadata.generation.unwrap_or_default();
        let as_stored = || {
            Query::new(spec, &stored.desired)
                .ok()
                .filter(|_| stored.observed_generation == generation)
        };
        let facts = Facts {
            spec,
            generation,
            stored,
            release_image: self.release_image.as_deref(),
            operators: &operators,
            keys: keys
                .get(names::VERIFICATION_CONFIG_MAP)
                .map(|keys| BTreeMap::clone(keys))
                .unwrap_or_default(),
            listed: self.listed.get_or_insert_with(as_stored).as_ref(),
            answer: self.graph.latest(),
            retrieved: self.retrieve.latest(),
            applied: self.apply.latest(),
            now: Timestamp::now(),
        };
        let Decision {
            status,
            query,
            retrieval,
            work,
        } = facts.decide();
        self.steer(query.clone(), retrieval, work);
        if status != *stored {
            let events = news(&current.metadata, stored, &status);
            let metadata = ObjectMeta {
                name: current.metadata.name.clone(),
                ..ObjectMeta::default()
            };
            self.versions
                .replace_status(
                    current,
                    ClusterVersion {
                        metadata,
                        spec: spec.clone(),
                        status: Some(status),
                    },
                )
                .await?;
            for event in events {
                self.cluster.publish(event).await;
            }
        }
        self.listed = Some(query);
        next.at_latest = Some(TICK);
        Ok(next)
    }
}

impl Upgrades {
    /// The ClusterOperators, with our own `Upgradeable` at first hand.
    fn operators(&self) -> Option<Operators> {
        let (stored, own) = (
            self.operators.snapshot()?,
            self.own_upgradeable.borrow().clone()?,
        );
        let mut all: Operators = stored
            .iter()
            .map(|(name, status)| (name.clone(), ClusterOperatorStatus::clone(status)))
            .collect();
        all.entry(names::CLUSTER_OPERATOR.into())
            .or_default()
            .conditions
            .set(own, Timestamp::now());
        Some(all)
    }

    fn steer(
        &mut self,
        query: Option<Query>,
        retrieval: Option<Retrieval>,
        work: Option<(Work, Mode)>,
    ) {
        self.graph
            .want(query, |outlet| graph::follow(self.web.clone(), outlet));
        self.retrieve.want(retrieval, |outlet| {
            retrieve::follow(self.releases.clone(), outlet)
        });
        let (work, mode) = work.map_or((None, Mode::Install), |(work, mode)| (Some(work), mode));
        self.apply.want(work, |outlet| {
            apply::follow(
                self.cluster.clone(),
                self.operators.clone(),
                self.releases.clone(),
                mode,
                outlet,
            )
        });
    }
}

/// An event for each verdict on a request, and for each completion.
fn news(about: &ObjectMeta, old: &ClusterVersionStatus, new: &ClusterVersionStatus) -> Vec<Event> {
    let changed = |type_| {
        let before = old
            .conditions
            .get(type_)
            .map(|condition| &condition.message);
        new.conditions
            .get(type_)
            .filter(|condition| Some(&condition.message) != before)
    };
    let verdict = changed(decide::RELEASE_ACCEPTED).and_then(|verdict| match &*verdict.status {
        "True" => Some(Event::normal::<ClusterVersion>(
            about,
            "PayloadLoaded",
            verdict.message.clone(),
        )),
        "False" => Some(Event::warning::<ClusterVersion>(
            about,
            "ReleaseRefused",
            verdict.message.clone(),
        )),
        _ => None,
    });
    let done = changed(names::condition::AVAILABLE).filter(|available| available.status == "True");
    verdict
        .into_iter()
        .chain(
            done.map(|done| {
                Event::normal::<ClusterVersion>(about, "Completed", done.message.clone())
            }),
        )
        .collect()
}
