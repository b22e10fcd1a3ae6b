//! Leader election on a Lease, as client-go does it, except that a standby watches instead of polling.
//!
//! Another holder's lease is timed on our own monotonic clock from when we saw it change. Its `renewTime` is never
//! trusted, since clocks differ between machines.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{ApiError, Backoff, Cluster, Context, Store, Stored, Wake};

/// How long a standby waits after the last renewal that it saw.
const DURATION_SECONDS: i32 = 15;
/// How long we write after sending a renewal that succeeded. The gap to the duration lets those writes land.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Election {
    api: Api<Lease>,
    name: &'static str,
    identity: String,
    /// Until when we may write.
    valid_until: watch::Sender<Instant>,
}

impl Election {
    pub(super) fn new(cluster: &Cluster, namespace: &str, name: &'static str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| name.into());
        Self {
            api: Api::namespaced(cluster.client(), namespace),
            name,
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            valid_until: watch::Sender::new(Instant::now()),
        }
    }

    pub(super) fn valid_until(&self) -> watch::Receiver<Instant> {
        self.valid_until.subscribe()
    }

    /// Returns once we lead. The watch on the Lease lives as long as `context`.
    pub(super) async fn acquire(&self, mut context: Context) -> Result<(), ApiError> {
        let leases = context.store(self.api.clone(), Some(self.name), |lease| {
            lease.spec.unwrap_or_default()
        });
        let mut wake = Wake::default().on(leases.changes());
        let mut backoff = Backoff::default();
        let mut seen = Seen::default();
        loop {
            let wait = match leases.snapshot() {
                None => Duration::MAX,
                Some(all) => {
                    match seen.time_left(all.get(self.name).map(|lease| &**lease), &self.identity) {
                        Duration::ZERO => match self
                            .take(&leases, all.get(self.name).map(|lease| &**lease))
                            .await
                        {
                            Ok(()) => return Ok(()),
                            Err(error) if error.is_lasting() => return Err(error),
                            Err(_) => backoff.fail(),
                        },
                        left => left,
                    }
                }
            };
            let _ = tokio::time::timeout(wait, wake.changed()).await;
        }
    }

    async fn take(
        &self,
        leases: &Store<LeaseSpec>,
        old: Option<&Stored<LeaseSpec>>,
    ) -> Result<(), ApiError> {
        let (started, now) = (Instant::now(), MicroTime(Timestamp::now()));
        let spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(DURATION_SECONDS),
            acquire_time: Some(now.clone()),
            renew_time: Some(now),
            lease_transitions: Some(old.map_or(0, |old| {
                old.lease_transitions.unwrap_or(0).saturating_add(1)
            })),
            ..LeaseSpec::default()
        };
        match old {
            Some(old) => leases.patch(old, json!({"spec": spec})).await?,
            None => {
                let metadata = ObjectMeta {
                    name: Some(self.name.into()),
                    ..ObjectMeta::default()
                };
                leases
                    .create(&Lease {
                        metadata,
                        spec: Some(spec),
                    })
                    .await?;
            }
        }
        self.valid_until.send_replace(started + RENEW_DEADLINE);
        Ok(())
    }

    /// Renews the lease, and returns when we no longer lead.
    pub(super) async fn hold(&self) {
        loop {
            let deadline = *self.valid_until.borrow();
            let renewal = async {
                tokio::time::sleep(RENEW_EVERY).await;
                let started = Instant::now();
                self.set_if_ours("renewTime", json!(MicroTime(Timestamp::now())))
                    .await
                    .map(|()| started)
            };
            match tokio::time::timeout_at(deadline.into(), renewal).await {
                Ok(Ok(started)) => drop(self.valid_until.send_replace(started + RENEW_DEADLINE)),
                Ok(Err(ApiError::Stale { .. } | ApiError::Refused { code: 422, .. })) | Err(_) => {
                    return;
                }
                Ok(Err(error)) => tracing::warn!("{error}"),
            }
        }
    }

    /// Lets a successor start at once.
    pub(super) async fn release(&self) {
        match self.set_if_ours("holderIdentity", json!("")).await {
            Ok(()) => tracing::info!("released the lease"),
            Err(error) => tracing::warn!("{error}"),
        }
    }

    /// The holder is the precondition, not the resource version, so a lost reply does not cost us the lease.
    async fn set_if_ours(&self, field: &str, value: Value) -> Result<(), ApiError> {
        let steps = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.identity},
            {"op": "add", "path": format!("/spec/{field}"), "value": value},
        ]);
        let call = async {
            let patch =
                Patch::Json::<()>(serde_json::from_value(steps).map_err(kube::Error::SerdeError)?);
            self.api
                .patch(self.name, &PatchParams::default(), &patch)
                .await
        };
        Cluster::call(&format!("update Lease {}", self.name), call)
            .await
            .map(drop)
    }
}

/// The last state of the Lease that someone else held, and when we first saw it.
#[derive(Default)]
struct Seen(Option<Held>);

struct Held {
    version: String,
    holder: String,
    expires: Instant,
}

impl Seen {
    fn time_left(&mut self, lease: Option<&Stored<LeaseSpec>>, identity: &str) -> Duration {
        // A Lease that was deleted is not free yet: its holder works on until a renewal fails.
        if let Some(lease) = lease {
            match lease
                .holder_identity
                .as_deref()
                .filter(|holder| !holder.is_empty() && *holder != identity)
            {
                None => self.0 = None,
                Some(_)
                    if self
                        .0
                        .as_ref()
                        .is_some_and(|held| held.version == lease.version()) => {}
                Some(holder) => {
                    if self.0.as_ref().is_none_or(|held| held.holder != holder) {
                        tracing::info!(holder, "standing by");
                    }
                    let seconds = lease
                        .lease_duration_seconds
                        .unwrap_or(DURATION_SECONDS)
                        .unsigned_abs();
                    let expires = Instant::now() + Duration::from_secs(seconds.into());
                    self.0 = Some(Held {
                        version: lease.version().into(),
                        holder: holder.into(),
                        expires,
                    });
                }
            }
        }
        self.0.as_ref().map_or(Duration::ZERO, |held| {
            held.expires.saturating_duration_since(Instant::now())
        })
    }
}
