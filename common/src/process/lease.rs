//! Leader election on a Lease.
//!
//! The protocol is that of client-go, except that a standby watches the Lease instead of polling
//! it. A standby therefore takes over as soon as the leader releases the Lease.
//!
//! A standby never trusts the `renewTime` of another holder, because clocks differ between
//! machines. It times the Lease on its own monotonic clock, from the moment it saw the last change.
//!
//! kube-runtime offers no leader election, and its `Controller` cannot check a Lease before each
//! write. Ours publishes the time until which the Lease is valid, and [`Cluster`] checks that time
//! whenever it writes. The Lease is read from a [`Store`] and not from a `reflector`, so that a
//! standby that has lost its watch does not mistake the silence for an expired Lease.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, interval_at, sleep_until};

use super::access::RequiredAccess;
use super::context::Context;
use crate::api::cluster::{Cluster, WRITE_TIME_LIMIT};
use crate::api::error::ApiError;
use crate::backoff::Backoff;
use crate::cache::store::{Store, Stored};
use crate::reconciler::Triggers;

/// How long a standby waits after the last renewal that it saw.
const LEASE_DURATION_SECONDS: i32 = 15;

/// How long the leader may write, counted from when it sent its last successful renewal.
///
/// This is shorter than the Lease's duration, so that the leader's last writes have been sent
/// before a standby takes over. They may still take effect later, up to [`LATE_WRITE_LIMIT`].
const RENEW_DEADLINE: Duration = Duration::from_secs(10);

const RENEW_INTERVAL: Duration = Duration::from_secs(2);

/// A leader's writes take effect at most this long after its last renewal. It may send one just
/// before its deadline, and the API server may then work on it for the whole of its time limit.
const LATE_WRITE_LIMIT: Duration = RENEW_DEADLINE.saturating_add(WRITE_TIME_LIMIT);

/// This process's part in the election of one program's leader.
pub(super) struct Election {
    cluster: Cluster,
    api: Api<Lease>,
    lease_name: &'static str,
    /// Our `holderIdentity`. Its random part tells apart two runs in the same pod.
    identity: String,
    /// The time until which this process may write.
    valid_until: watch::Sender<Instant>,
    /// The time until which a write from this process's last term as leader may take effect.
    own_late_writes_until: Option<Instant>,
}

impl Election {
    pub(super) fn new(cluster: &Cluster, namespace: &str, lease_name: &'static str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or(lease_name.into());
        Self {
            cluster: cluster.clone(),
            api: Api::namespaced(cluster.client(), namespace),
            lease_name,
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            valid_until: watch::Sender::new(Instant::now()),
            own_late_writes_until: None,
        }
    }

    /// The permissions that taking part in an election needs.
    pub(super) fn required_access(namespace: &str, lease_name: &str) -> RequiredAccess {
        RequiredAccess::of::<Lease>(&["list", "watch", "create", "patch"])
            .within(namespace)
            .named(lease_name)
    }

    /// The time until which this process may write. Each renewal moves it forward.
    pub(super) fn valid_until(&self) -> watch::Receiver<Instant> {
        self.valid_until.subscribe()
    }

    /// Stands by until this process is the leader. Returns the time until which a write from an
    /// earlier term may still take effect, if there can be such a write.
    ///
    /// The watch on the Lease runs in `context`, and so ends when this function returns.
    pub(super) async fn acquire(&self, mut context: Context) -> Result<Option<Instant>, ApiError> {
        let leases = context.store(self.api.clone(), Some(self.lease_name), spec_of);
        let mut triggers = Triggers::default().on(leases.changes());
        let mut backoff = Backoff::default();
        let mut standby = Standby::default();

        loop {
            let Some(snapshot) = leases.snapshot() else {
                triggers.changed().await;
                continue;
            };
            let lease = snapshot.get(self.lease_name).map(Arc::as_ref);

            // A deleted Lease is not free at once, because its holder works on until a renewal
            // fails. The standby therefore keeps what it saw last.
            if let Some(lease) = lease {
                standby.observe(lease, &self.identity);
            }

            let mut wait = standby.time_until_expiry();
            if wait.is_zero() {
                // An answer that comes after the deadline would begin a term that is already over.
                match tokio::time::timeout(RENEW_DEADLINE, self.take(&leases, lease)).await {
                    Ok(Ok(())) => {
                        // `None` sorts first, so this is the later of the times that exist.
                        return Ok(standby.late_writes_until.max(self.own_late_writes_until));
                    }
                    Ok(Err(error)) if error.is_lasting() => return Err(error),
                    Ok(Err(_)) | Err(_) => wait = backoff.fail(),
                }
            }
            let _ = tokio::time::timeout(wait, triggers.changed()).await;
        }
    }

    /// Writes our identity into the Lease. This fails if another standby was faster.
    async fn take(
        &self,
        leases: &Store<LeaseSpec>,
        existing: Option<&Stored<LeaseSpec>>,
    ) -> Result<(), ApiError> {
        let sent_at = Instant::now();
        match existing {
            Some(existing) => {
                let transitions = existing.lease_transitions.unwrap_or(0).saturating_add(1);
                let spec = self.spec_as_holder(transitions);
                leases.patch(existing, json!({"spec": spec})).await?;
            }
            None => {
                let lease = Lease {
                    metadata: ObjectMeta {
                        name: Some(self.lease_name.into()),
                        ..ObjectMeta::default()
                    },
                    spec: Some(self.spec_as_holder(0)),
                };
                leases.create(&lease).await?;
            }
        }

        self.valid_until.send_replace(sent_at + RENEW_DEADLINE);
        Ok(())
    }

    fn spec_as_holder(&self, transitions: i32) -> LeaseSpec {
        let now = MicroTime(Timestamp::now());
        LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(LEASE_DURATION_SECONDS),
            acquire_time: Some(now.clone()),
            renew_time: Some(now),
            lease_transitions: Some(transitions),
            ..LeaseSpec::default()
        }
    }

    /// Keeps renewing the Lease, and returns when this process is no longer the leader.
    pub(super) async fn renew_until_lost(&mut self) {
        self.keep_renewing().await;
        self.own_late_writes_until = Some(*self.valid_until.borrow() + WRITE_TIME_LIMIT);
    }

    /// Sends a renewal at each interval, whether or not the earlier ones have been answered. One
    /// that hangs then costs nothing, and one that is merely slow still counts.
    async fn keep_renewing(&self) {
        let first = Instant::now() + RENEW_INTERVAL;
        let mut interval = interval_at(first.into(), RENEW_INTERVAL);
        interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut renewals = FuturesUnordered::new();
        let mut is_waiting_for_answer = false;

        loop {
            let deadline = *self.valid_until.borrow();
            tokio::select! {
                // A process that was frozen past its deadline must not renew when it wakes.
                biased;
                () = sleep_until(deadline.into()) => return,
                Some(outcome) = renewals.next() => {
                    is_waiting_for_answer = false;
                    if !self.still_holds_after(outcome) {
                        return;
                    }
                }
                _ = interval.tick() => {
                    if is_waiting_for_answer {
                        self.cluster.reconnect();
                    }
                    renewals.push(self.renew());
                    is_waiting_for_answer = true;
                }
            }
        }
    }

    /// Takes note of a renewal's outcome. Returns false if it shows that the Lease is lost.
    fn still_holds_after(&self, renewal: Result<Instant, ApiError>) -> bool {
        match renewal {
            // A later renewal may have been answered first.
            Ok(sent_at) => self.valid_until.send_modify(|valid_until| {
                *valid_until = (*valid_until).max(sent_at + RENEW_DEADLINE);
            }),
            // The Lease was deleted, or the patch's test found another holder (422).
            Err(ApiError::Stale { .. } | ApiError::Refused { code: 422, .. }) => return false,
            Err(error) => tracing::warn!("{error}"),
        }
        true
    }

    /// Renews the Lease, and returns when the renewal was sent.
    async fn renew(&self) -> Result<Instant, ApiError> {
        let sent_at = Instant::now();
        let renew_time = json!(MicroTime(Timestamp::now()));
        self.set_field_if_holder("renewTime", renew_time).await?;
        Ok(sent_at)
    }

    /// Gives up the Lease, so that a successor can start without waiting for it to expire.
    pub(super) async fn release(&self) {
        match self.set_field_if_holder("holderIdentity", json!("")).await {
            Ok(()) => tracing::info!("released the lease"),
            Err(error) => tracing::warn!("{error}"),
        }
    }

    /// Sets one field of the Lease's spec, provided that we still hold the Lease.
    ///
    /// The precondition is the holder and not the resource version. After a renewal whose reply was
    /// lost we would not know the new resource version, and would lose the Lease for no reason.
    async fn set_field_if_holder(&self, field: &str, value: Value) -> Result<(), ApiError> {
        let operations = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.identity},
            {"op": "add", "path": format!("/spec/{field}"), "value": value},
        ]);
        let request = async {
            let operations = serde_json::from_value(operations).map_err(kube::Error::SerdeError)?;
            let patch = Patch::Json::<()>(operations);
            self.api
                .patch(self.lease_name, &PatchParams::default(), &patch)
                .await
        };

        // Renewals keep to their interval, so a wait that the API server asks for would only make
        // this one look unanswered.
        let action = format!("update Lease {}", self.lease_name);
        Cluster::call_without_pause(&action, request).await?;
        Ok(())
    }
}

fn spec_of(lease: Lease) -> LeaseSpec {
    lease.spec.unwrap_or_default()
}

/// What a standby knows about the Lease.
#[derive(Default)]
struct Standby {
    /// This is `None` while no other process holds the Lease.
    other_holder: Option<OtherHolder>,
    /// The time until which a write of the last holder may take effect. This is `None` if that
    /// holder released the Lease, which it does only once its writes have ended.
    late_writes_until: Option<Instant>,
}

/// The last renewal that a standby saw from another process.
struct OtherHolder {
    identity: String,
    lease_version: String,
    /// When the Lease expires by our own clock, unless it is renewed again.
    expires: Instant,
}

impl Standby {
    /// Takes note of the Lease. Each new version of it counts as a renewal at this moment.
    fn observe(&mut self, lease: &Stored<LeaseSpec>, our_identity: &str) {
        let holder = lease.holder_identity.as_deref().unwrap_or_default();
        if holder.is_empty() {
            self.late_writes_until = None;
        }
        if holder.is_empty() || holder == our_identity {
            self.other_holder = None;
            return;
        }

        match &self.other_holder {
            Some(known) if known.lease_version == lease.version() => return,
            Some(known) if known.identity == holder => {}
            _ => tracing::info!(holder, "standing by"),
        }

        let seconds = lease
            .lease_duration_seconds
            .unwrap_or(LEASE_DURATION_SECONDS);
        let duration = Duration::from_secs(seconds.unsigned_abs().into());
        self.late_writes_until = Some(Instant::now() + LATE_WRITE_LIMIT);
        self.other_holder = Some(OtherHolder {
            identity: holder.into(),
            lease_version: lease.version().into(),
            expires: Instant::now() + duration,
        });
    }

    /// How long until the Lease may be taken. This is zero if it is free or has expired.
    fn time_until_expiry(&self) -> Duration {
        match &self.other_holder {
            Some(holder) => holder.expires.saturating_duration_since(Instant::now()),
            None => Duration::ZERO,
        }
    }
}
