//! Applies the target, and then keeps it applied. A pass never waits: it notes what is not done, and the next looks again.

mod health;
mod kinds;
mod object;
mod order;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use mco_common::{Backoff, Cluster, Store, Wake};
use mco_crds::{ClusterOperator, ClusterOperatorSpec, ClusterOperatorStatus, Override};
use mco_release::{Action, Identity, Manifest, Payload};
use mco_web::Unavailable;

use self::health::Health;
use self::kinds::Kinds;
use self::object::Memory;
use self::order::is_job;
use super::decide::Work;
use super::decide::progress::{Cause, Holdup, Mode, Report};
use super::job::Outlet;
use super::resync_period;
use super::retrieve::Releases;

/// The least time between passes. It also slows a fight with another controller over one object.
const BREATH: Duration = Duration::from_millis(250);

pub(super) async fn follow(
    cluster: Cluster,
    operators: Store<ClusterOperatorStatus>,
    releases: Releases,
    mode: Mode,
    outlet: Outlet<Work, Report>,
) {
    let payload = load(&releases, mode, &outlet).await;
    let mut applier = Applier {
        kinds: Kinds::new(cluster.clone()),
        cluster,
        operators,
        unmanaged: outlet.key.unmanaged.clone(),
        memories: vec![Memory::default(); payload.manifests.len()],
        payload,
        report: Report {
            mode,
            total: 0,
            done: 0,
            holdups: Vec::new(),
            deleting: Vec::new(),
        },
    };
    let mut wake = Wake::default()
        .on(applier.kinds.changes())
        .on(applier.operators.changes());
    let (mut backoff, mut resync) = (Backoff::default(), Instant::now() + resync_period());
    loop {
        let is_resync = Instant::now() >= resync;
        if is_resync {
            resync = Instant::now() + resync_period();
        }
        if applier.pass(is_resync).await.is_some() && outlet.tell(applier.report.clone()) {
            backoff = Backoff::default();
        }
        let is_at_rest = applier.report.holdups.is_empty() && applier.report.deleting.is_empty();
        let pause = if is_at_rest {
            resync.saturating_duration_since(Instant::now())
        } else {
            backoff.fail()
        };
        tokio::time::sleep(BREATH).await;
        let _ = tokio::time::timeout(pause, wake.changed()).await;
    }
}

async fn load(releases: &Releases, mode: Mode, outlet: &Outlet<Work, Report>) -> Arc<Payload> {
    let (target, since, mut backoff) = (&outlet.key.target, Timestamp::now(), Backoff::default());
    loop {
        let error = match releases.target(target).await {
            Ok(payload) => return payload,
            Err(error) => error,
        };
        let detail = format!("cannot load the release {}: {error:#}", target.image());
        let holdup = Holdup {
            name: target.image().into(),
            cause: Cause::Failed("UpdatePayloadRetrievalFailed"),
            detail,
        };
        outlet.tell(Report {
            mode,
            total: 0,
            done: 0,
            holdups: vec![(holdup, since)],
            deleting: Vec::new(),
        });
        tokio::time::sleep(if error.is::<Unavailable>() {
            backoff.fail()
        } else {
            resync_period()
        })
        .await;
    }
}

struct Applier {
    cluster: Cluster,
    operators: Store<ClusterOperatorStatus>,
    kinds: Kinds,
    payload: Arc<Payload>,
    unmanaged: Vec<Override>,
    /// One for each manifest.
    memories: Vec<Memory>,
    report: Report,
}

impl Applier {
    /// Renews the report, unless the ClusterOperators cannot be seen.
    async fn pass(&mut self, is_resync: bool) -> Option<()> {
        let (payload, mode, changed) = (
            self.payload.clone(),
            self.report.mode,
            self.kinds.take_changed(),
        );
        for (manifest, memory) in payload.manifests.iter().zip(&mut self.memories) {
            // A finished Job may be cleaned up, and must not then run again.
            memory.is_settled &=
                is_job(manifest) || !is_resync && !changed.covers(&manifest.identity);
        }
        let (mut done, mut holdups) = (0, Vec::new());
        for stage in order::stages(&payload.manifests) {
            let mut is_held = false;
            for chain in stage {
                for index in chain {
                    let manifest = &payload.manifests[index];
                    if self.is_unmanaged(&manifest.identity) {
                        continue;
                    }
                    let Err((cause, detail)) = self.step(manifest, index).await? else {
                        done += 1;
                        continue;
                    };
                    let name = if manifest.is_expectation() {
                        manifest.identity.name.clone()
                    } else {
                        manifest.identity.to_string()
                    };
                    let earlier = self
                        .report
                        .holdups
                        .iter()
                        .find(|(earlier, _)| earlier.name == name);
                    holdups.push((
                        Holdup {
                            name,
                            cause,
                            detail,
                        },
                        earlier.map_or_else(Timestamp::now, |(_, since)| *since),
                    ));
                    // At install, components may need each other. Afterwards, one fault must not stop other repairs.
                    if mode == Mode::Update || mode == Mode::Install && is_job(manifest) {
                        is_held = true;
                        break;
                    }
                }
            }
            if is_held {
                break;
            }
        }
        let deleting = payload
            .manifests
            .iter()
            .zip(&self.memories)
            .filter(|(_, memory)| memory.is_deleting);
        let deleting = deleting
            .map(|(manifest, _)| manifest.identity.to_string())
            .collect();
        let mode = if holdups.is_empty() {
            Mode::Reconcile
        } else {
            mode
        };
        self.report = Report {
            mode,
            total: payload.manifests.len(),
            done,
            holdups,
            deleting,
        };
        Some(())
    }

    fn is_unmanaged(
        &self,
        Identity {
            group,
            kind,
            namespace,
            name,
        }: &Identity,
    ) -> bool {
        self.unmanaged.iter().any(|it| {
            (&it.group, &it.kind, &it.namespace, &it.name) == (group, kind, namespace, name)
        })
    }

    async fn step(&mut self, manifest: &Manifest, index: usize) -> Option<Health> {
        let mode = self.report.mode;
        if self.memories[index].is_settled || is_job(manifest) && mode == Mode::Reconcile {
            return Some(Ok(()));
        } else if let Some(expected) = manifest.expected() {
            return self.operator(manifest, &expected).await;
        }
        let health = match self.kinds.find(manifest).await {
            Ok(Some(served)) => {
                object::converge(
                    &self.cluster,
                    manifest,
                    &served,
                    mode,
                    &mut self.memories[index],
                )
                .await
            }
            Ok(None) => self.unserved(manifest),
            Err(error) => Err(object::refusal(manifest, &error)),
        };
        self.memories[index].is_settled = health.is_ok() && !self.memories[index].is_deleting;
        Some(health)
    }

    fn unserved(&self, manifest: &Manifest) -> Health {
        let Manifest {
            api_version,
            identity: Identity { group, kind, .. },
            ..
        } = manifest;
        let defines_it = |other: &Manifest| {
            let spec = &other.object["spec"];
            other.identity.kind == "CustomResourceDefinition"
                && spec["group"] == *group
                && spec["names"]["kind"] == *kind
        };
        let why = format!("the cluster does not serve {kind} in {api_version}");
        match manifest.action {
            Action::Delete => Ok(()),
            _ if self.payload.manifests.iter().any(defines_it) => {
                Err((Cause::Pending, format!("{why} yet")))
            }
            _ => Err(object::failure(
                manifest,
                "UpdatePayloadResourceTypeMissing",
                &format!("{why}; install its CRD"),
            )),
        }
    }

    /// Its manifest is an expectation. Only the component may say that it has been met.
    async fn operator(
        &self,
        manifest: &Manifest,
        expected: &ClusterOperatorStatus,
    ) -> Option<Health> {
        let (name, all) = (&manifest.identity.name, self.operators.snapshot()?);
        let blank = ClusterOperatorStatus::default();
        let written = match all.get(name) {
            None => {
                self.operators
                    .create(&ClusterOperator::new(name, ClusterOperatorSpec::default()))
                    .await
            }
            Some(live) if ***live == blank && !expected.related_objects.is_empty() => {
                self.operators
                    .patch_status(
                        live,
                        &serde_json::json!({"relatedObjects": expected.related_objects}),
                    )
                    .await
            }
            Some(_) => Ok(()),
        };
        let live = all.get(name).map_or(&blank, |live| live);
        let health = || health::of_operator(&expected.versions, live, self.report.mode);
        Some(
            written
                .map_err(|error| object::refusal(manifest, &error))
                .and_then(|()| health()),
        )
    }
}
