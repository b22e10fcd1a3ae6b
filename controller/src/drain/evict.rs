//! Empties one node. It never gives up, and says what holds it back.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1;
use kube::Api;
use mco_common::{ApiError, Endpoint, listing, watch_while_needed};
use mco_crds::AfterTimeout;
use mco_crds::parsed::Handshake;
use tokio::sync::watch;

use super::Drainer;
use super::pods::{Leaving, Pod};

/// How often a refused eviction is tried again.
const RETRY: Duration = Duration::from_secs(2);
/// A kubelet needs a moment after the grace period to remove a pod.
const OVERDUE: SignedDuration = SignedDuration::from_secs(30);
const SLOW: SignedDuration = SignedDuration::from_mins(10);

impl Drainer {
    /// Returns when the node is empty, or its policy says to go on regardless. Its pods are watched only until then.
    pub(super) async fn empty(&self, node: &str, since: Timestamp) {
        let (sender, leaving) = watch::channel(Leaving::default());
        let pods = watch_while_needed(
            Api::all(self.cluster.client()),
            format!("spec.nodeName={node}"),
            |change| {
                sender.send_modify(|leaving| leaving.observe(change, &self.controller_pods));
            },
        );
        tokio::select! { () = pods => {}, () = self.evict_all(node, since, leaving) => {} }
    }

    async fn evict_all(&self, node: &str, since: Timestamp, mut leaving: watch::Receiver<Leaving>) {
        let (mut next_round, mut refusals, mut warned) = (Instant::now(), BTreeMap::new(), None);
        loop {
            let remaining = leaving.borrow_and_update().remaining();
            if let Some(pods) = remaining {
                if pods.is_empty() {
                    return;
                }
                if Instant::now() >= next_round {
                    refusals = self.evict_round(&pods).await;
                    next_round = Instant::now() + RETRY;
                }
                let now = Timestamp::now();
                let cause = obstacles(&pods, &refusals, now);
                if self
                    .patience(node)
                    .is_some_and(|limit| now.duration_since(since) >= limit)
                {
                    let cause = cause.as_deref().unwrap_or("pods are still terminating");
                    return self
                        .warn(
                            node,
                            "DrainCutShort",
                            since,
                            format!("Updating with pods left, as the policy says: {cause}"),
                        )
                        .await;
                }
                let alarm = alarm(now.duration_since(since));
                if let Some(reason) = alarm.filter(|_| alarm != warned) {
                    let cause = cause.as_deref().unwrap_or("pods are still terminating");
                    self.warn(
                        node,
                        reason,
                        since,
                        format!("Draining since {since}: {cause}"),
                    )
                    .await;
                    warned = alarm;
                }
                self.report(node, cause, alarm == Some(FAILED));
            }
            let _ = tokio::time::timeout(RETRY, leaving.changed()).await;
        }
    }

    /// After how long the node's policy lets it be updated with its pods still there.
    fn patience(&self, node: &str) -> Option<SignedDuration> {
        let rules = self
            .policies
            .snapshot()?
            .get(self.fleet.borrow().pool_of(node)?)?
            .clone();
        let (limit, then) = rules.spec.as_ref().ok()?.drain?;
        (then == AfterTimeout::Proceed).then_some(limit)
    }

    /// Why each pod that stays was refused, by UID.
    async fn evict_round(&self, pods: &BTreeMap<String, Pod>) -> BTreeMap<String, String> {
        let running = pods.iter().filter(|(_, pod)| pod.due.is_none());
        let evictions = running.map(async |(uid, pod): (&String, &Pod)| {
            let _turn = self.requests.acquire().await;
            match self
                .cluster
                .evict(
                    &Endpoint::of::<v1::Pod>(Some(&pod.namespace)),
                    &pod.name,
                    uid,
                )
                .await
            {
                Err(ApiError::Refused { message, .. } | ApiError::Unknown { message, .. }) => {
                    Some((uid.clone(), message))
                }
                _ => None,
            }
        });
        join_all(evictions.collect::<Vec<_>>())
            .await
            .into_iter()
            .flatten()
            .collect()
    }
}

const FAILED: &str = "DrainFailed";

/// The event that a drain of this age deserves.
fn alarm(age: SignedDuration) -> Option<&'static str> {
    [
        (Handshake::PATIENCE, FAILED),
        (SLOW, "DrainThresholdExceeded"),
    ]
    .into_iter()
    .find_map(|(limit, reason)| (age > limit).then_some(reason))
}

fn obstacles(
    pods: &BTreeMap<String, Pod>,
    refusals: &BTreeMap<String, String>,
    now: Timestamp,
) -> Option<String> {
    let describe = |(
        uid,
        Pod {
            namespace,
            name,
            due,
        },
    ): (&String, &Pod)| {
        match due {
        None => Some(format!("pod {namespace}/{name} is not evicted ({})", refusals.get(uid)?)),
        Some(due) => (now.duration_since(*due) > OVERDUE).then(|| {
            format!("pod {namespace}/{name} is still terminating (check its finalizers and the node's kubelet)")
        }),
    }
    };
    let mut found: Vec<_> = pods.iter().filter_map(describe).collect();
    found.sort();
    (!found.is_empty()).then(|| listing(&found, found.len(), "; "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminating_pod_is_an_obstacle_only_well_after_its_grace_period() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let pods = [(
            "u".into(),
            Pod {
                namespace: "shop".into(),
                name: "db".into(),
                due: Some(at(100)),
            },
        )]
        .into();
        assert_eq!(obstacles(&pods, &BTreeMap::new(), at(110)), None);
        assert!(
            obstacles(&pods, &BTreeMap::new(), at(200))
                .unwrap()
                .starts_with("pod shop/db is still terminating")
        );
    }
}
