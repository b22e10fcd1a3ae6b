//! Says which pods hold a drain up, in the words that conditions and events use.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use mco_common::{ApiError, listing};

use super::pods::{PodsByUid, RemainingPod};

/// After a pod's grace period has ended, its kubelet gets this long to remove it.
const REMOVAL_ALLOWANCE: SignedDuration = SignedDuration::from_secs(30);

/// Why each eviction failed, by the pod's UID.
pub(super) type EvictionErrors = BTreeMap<String, ApiError>;

/// Lists the pods that hold the drain up, or returns `None` if all are leaving as they should.
pub(super) fn describe_obstacles(
    pods: &PodsByUid,
    eviction_errors: &EvictionErrors,
    now: Timestamp,
) -> Option<String> {
    let mut obstacles = Vec::new();
    for (uid, pod) in pods {
        if let Some(obstacle) = describe_pod(pod, eviction_errors.get(uid), now) {
            obstacles.push(obstacle);
        }
    }
    if obstacles.is_empty() {
        return None;
    }

    obstacles.sort();
    Some(listing(&obstacles, obstacles.len(), "; "))
}

fn describe_pod(
    pod: &RemainingPod,
    eviction_error: Option<&ApiError>,
    now: Timestamp,
) -> Option<String> {
    let namespace = &pod.namespace;
    let name = &pod.name;

    if let Some(grace_period_end) = pod.grace_period_end {
        if now.duration_since(grace_period_end) <= REMOVAL_ALLOWANCE {
            return None;
        }
        return Some(format!(
            "pod {namespace}/{name} is still terminating \
             (check its finalizers and the node's kubelet)"
        ));
    }

    match eviction_error? {
        ApiError::Refused { message, .. } | ApiError::Unknown { message, .. } => {
            Some(format!("pod {namespace}/{name} is not evicted ({message})"))
        }
        // The pod has gone or has been replaced, or the controller is stopping.
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_terminating_pod_is_an_obstacle_only_well_after_its_grace_period() {
        let pod = RemainingPod {
            namespace: "shop".into(),
            name: "db".into(),
            grace_period_end: Some(second(100)),
        };
        let pods = PodsByUid::from([("uid".into(), pod)]);

        let soon_after = describe_obstacles(&pods, &EvictionErrors::new(), second(110));
        let long_after = describe_obstacles(&pods, &EvictionErrors::new(), second(200));

        assert_eq!(soon_after, None);
        assert!(
            long_after
                .unwrap()
                .starts_with("pod shop/db is still terminating")
        );
    }
}
