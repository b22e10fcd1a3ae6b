//! Decides the ClusterOperator's status.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use mco_common::listing;
use mco_crds::names;
use mco_crds::names::condition::{AVAILABLE, DEGRADED, PROGRESSING, UPGRADEABLE};
use mco_crds::{ClusterOperatorStatus, Condition, OperandVersion, RelatedObject};
use serde_json::{Map, Value};

use crate::pool::Pool;
use crate::release::Release;
use crate::sync::Synced;

/// True from a sync's first error. Its transition time is the clock for `Degraded`, so a restart does not reset that.
const SYNC_FAILING: &str = "SyncFailing";
const SYNC_GRACE: SignedDuration = SignedDuration::from_mins(2);

pub(crate) struct Facts<'a> {
    pub(crate) release: &'a Release,
    pub(crate) namespace: &'a str,
    pub(crate) synced: Synced,
    pub(crate) pools: BTreeMap<&'a str, &'a Pool>,
    pub(crate) now: Timestamp,
}

impl Facts<'_> {
    pub(crate) fn status(&self, previous: &ClusterOperatorStatus) -> ClusterOperatorStatus {
        let mut status = previous.clone();
        let lag = self.lag();
        if lag.is_none() {
            status.versions = self.versions();
        }
        match &self.synced {
            Synced::Pending => {}
            Synced::Done(_) => status
                .conditions
                .set(Condition::new(SYNC_FAILING, false), self.now),
            Synced::Failed { reason, message } => {
                status.conditions.set(
                    Condition::when(SYNC_FAILING, reason, Some(message.clone())),
                    self.now,
                );
            }
        }
        for condition in [
            self.available(&status),
            self.progressing(&status, lag),
            self.degraded(&status),
            self.upgradeable(),
        ] {
            status.conditions.set(condition, self.now);
        }
        status.extension = self.extension(&status);
        status.related_objects = related_objects(self.namespace);
        status
    }

    /// What keeps us from reporting our version; `None` when nothing does.
    fn lag(&self) -> Option<String> {
        let Synced::Done(written) = &self.synced else {
            return Some("the ControllerConfig is not written yet".into());
        };
        if !self.pools.contains_key(names::MASTER) {
            return Some(format!("pool {} does not exist yet", names::MASTER));
        }
        let mut required = self.pools.iter().filter(|(_, pool)| pool.required);
        required.find_map(|(name, pool)| Some(format!("pool {name} {}", pool.lag(written)?)))
    }

    fn versions(&self) -> Vec<OperandVersion> {
        let pair = [
            ("operator", &self.release.payload_version),
            ("operator-image", &self.release.image),
        ];
        pair.map(|(name, version)| OperandVersion {
            name: name.into(),
            version: version.clone(),
        })
        .into()
    }

    fn is_published(&self, status: &ClusterOperatorStatus) -> bool {
        self.versions()
            .iter()
            .all(|version| status.versions.contains(version))
    }

    fn available(&self, status: &ClusterOperatorStatus) -> Condition {
        if !status.conditions.holds(AVAILABLE) && !matches!(self.synced, Synced::Done(_)) {
            return Condition::new(AVAILABLE, false)
                .reason("NotSynced")
                .message("The first sync has not succeeded yet");
        }
        let deployed: Vec<_> = status
            .versions
            .iter()
            .map(|entry| format!("{{{} {}}}", entry.name, entry.version))
            .collect();
        let message = match deployed.is_empty() {
            true => "No version has been rolled out yet".into(),
            false => format!("Cluster has deployed [{}]", deployed.join(" ")),
        };
        Condition::new(AVAILABLE, true)
            .reason("AsExpected")
            .message(message)
    }

    fn progressing(&self, status: &ClusterOperatorStatus, lag: Option<String>) -> Condition {
        let (version, published, lag) = (
            &self.release.payload_version,
            self.is_published(status),
            lag.unwrap_or_default(),
        );
        Condition::new(PROGRESSING, !published).message(
            match (published, status.conditions.holding(SYNC_FAILING)) {
                (true, None) => format!("Cluster version is {version}"),
                (true, Some(_)) => format!("Error while reconciling {version}"),
                (false, Some(failure)) => format!("Unable to apply {version}: {}", failure.message),
                (false, None) if status.versions.is_empty() => {
                    format!("Cluster is bootstrapping {version}: {lag}")
                }
                (false, None) => format!("Working towards {version}: {lag}"),
            },
        )
    }

    fn degraded(&self, status: &ClusterOperatorStatus) -> Condition {
        let lasting = status
            .conditions
            .holding(SYNC_FAILING)
            .filter(|_| grace_left(status, self.now).is_none());
        let pool = self
            .pools
            .iter()
            .find(|(_, pool)| pool.required && pool.is_degraded());
        let (reason, cause) = match (lasting, pool) {
            (Some(failure), _) => (failure.reason.as_str(), failure.message.clone()),
            (None, Some((name, pool))) => (
                "RequiredPoolsFailed",
                format!("required MachineConfigPool {name}: {}", pool.summary()),
            ),
            (None, None) => return Condition::new(DEGRADED, false),
        };
        let version = &self.release.payload_version;
        Condition::new(DEGRADED, true)
            .reason(reason)
            .message(match self.is_published(status) {
                true => format!("Failed to resync {version} because: {cause}"),
                false => format!("Unable to apply {version}: {cause}"),
            })
    }

    pub(crate) fn upgradeable(&self) -> Condition {
        let degraded: Vec<_> = self
            .pools
            .iter()
            .filter(|(_, pool)| pool.is_degraded())
            .map(|(name, _)| name)
            .collect();
        if degraded.is_empty() {
            return Condition::new(UPGRADEABLE, true).reason("AsExpected");
        }
        Condition::new(UPGRADEABLE, false).reason("DegradedPool").message(format!(
            "One or more machine config pools are degraded, please see `oc get mcp` for further details and resolve before \
             upgrading: {}",
            listing(&degraded, degraded.len(), ", ")
        ))
    }

    fn extension(&self, status: &ClusterOperatorStatus) -> Value {
        // With 100 degraded pools, whole messages would not fit in one object.
        const LONGEST: usize = 4096;
        let pools = self
            .pools
            .iter()
            .map(|(name, pool)| (*name, pool.summary()));
        let error = status
            .conditions
            .holding(SYNC_FAILING)
            .map(|failure| ("lastSyncError", failure.message.clone()));
        let lines = pools
            .chain(error)
            .map(|(key, line)| (key.into(), line[..line.floor_char_boundary(LONGEST)].into()));
        lines.collect::<Map<_, _>>().into()
    }
}

/// How long until a failing sync counts as degraded, if it is failing and does not yet.
pub(crate) fn grace_left(status: &ClusterOperatorStatus, now: Timestamp) -> Option<Duration> {
    status.conditions.time_left(SYNC_FAILING, SYNC_GRACE, now)
}

fn related_objects(namespace: &str) -> Vec<RelatedObject> {
    const GROUP: &str = "machineconfiguration.openshift.io";
    let related = [
        ("", "namespaces", namespace),
        (GROUP, "machineconfigpools", ""),
        (GROUP, "controllerconfigs", ""),
        (GROUP, "machineconfigs", ""),
        ("operator.openshift.io", "machineconfigurations", ""),
        ("", "nodes", ""),
    ];
    let object = |(group, resource, name): (&str, &str, &str)| RelatedObject {
        group: group.into(),
        resource: resource.into(),
        namespace: String::new(),
        name: name.into(),
    };
    related.map(object).into()
}

#[cfg(test)]
mod tests {
    use mco_crds::names::{annotation, label};
    use mco_crds::{RenderedFrom, Revision};
    use serde_json::json;

    use super::*;

    fn revision(generation: i64) -> Revision {
        let mut revision = Revision::default();
        revision.generation = generation;
        revision
    }

    /// A pool that has finished rolling out what revision 2 rendered to.
    fn finished(name: &str) -> Value {
        let from = json!(RenderedFrom {
            config: "new".into(),
            controller_config: revision(2)
        });
        json!({
            "metadata": {"name": name, "generation": 5, "annotations": {annotation::RENDERED_FROM: from.to_string()}},
            "spec": {"configuration": {"name": "new"}},
            "status": {"observedGeneration": 5, "configuration": {"name": "new"}, "conditions": [{"type": "Updated", "status": "True"}]},
        })
    }

    fn with(mut pool: Value, pointer: &str, value: Value) -> Value {
        *pool.pointer_mut(pointer).unwrap() = value;
        pool
    }

    fn decide(
        previous: &ClusterOperatorStatus,
        synced: Synced,
        pools: &[Value],
        second: i64,
    ) -> ClusterOperatorStatus {
        let read = |pool: &Value| Pool::new(serde_json::from_str(&pool.to_string()).unwrap());
        let pools: Vec<_> = pools
            .iter()
            .map(|pool| (pool["metadata"]["name"].as_str().unwrap(), read(pool)))
            .collect();
        let release = Release {
            build_version: "b".into(),
            payload_version: "2.0".into(),
            image: "image".into(),
        };
        let pools = pools.iter().map(|(name, pool)| (*name, pool)).collect();
        Facts {
            release: &release,
            namespace: "ns",
            synced,
            pools,
            now: Timestamp::from_second(second).unwrap(),
        }
        .status(previous)
    }

    fn publishes(synced: Synced, pools: &[Value]) -> bool {
        let status = decide(&ClusterOperatorStatus::default(), synced, pools, 0);
        assert_eq!(
            status.conditions.holds(PROGRESSING),
            status.versions.is_empty()
        );
        status.versions.len() == 2
    }

    #[test]
    fn the_version_waits_for_proof_that_master_runs_the_last_written_config() {
        let (done, master) = (|| Synced::Done(revision(2)), || finished("master"));
        assert!(publishes(done(), &[master()]));
        assert!(!publishes(Synced::Done(revision(3)), &[master()]));
        assert!(!publishes(Synced::Pending, &[master()]));
        assert!(!publishes(done(), &[finished("worker")]));
        for (pointer, value) in [
            ("/metadata/annotations", json!({})),
            ("/metadata/generation", json!(6)),
            ("/status/configuration/name", json!("old")),
            ("/status/conditions/0/status", json!("False")),
        ] {
            assert!(
                !publishes(done(), &[with(master(), pointer, value)]),
                "{pointer}"
            );
        }
        let rolled_back = with(master(), "/spec/configuration/name", json!("old"));
        assert!(!publishes(
            done(),
            &[with(
                rolled_back,
                "/status/configuration/name",
                json!("old")
            )]
        ));
    }

    #[test]
    fn other_pools_hold_the_version_only_if_they_are_labelled_required() {
        let mut behind = with(finished("infra"), "/status/conditions", json!([]));
        assert!(publishes(
            Synced::Done(revision(2)),
            &[finished("master"), behind.clone()]
        ));
        behind["metadata"]["labels"] = json!({label::REQUIRED_FOR_UPGRADE: ""});
        assert!(!publishes(
            Synced::Done(revision(2)),
            &[finished("master"), behind]
        ));
    }

    #[test]
    fn a_sync_error_degrades_after_two_minutes_also_across_a_restart() {
        let failed = || Synced::Failed {
            reason: "RenderConfigFailed",
            message: "no".into(),
        };
        let mut status = ClusterOperatorStatus::default();
        let mut step = |synced, second| {
            status = decide(&status, synced, &[finished("master")], second);
            (
                status.conditions.holds(AVAILABLE),
                status.conditions.holds(DEGRADED),
            )
        };
        assert_eq!(step(failed(), 0), (false, false));
        assert_eq!(step(Synced::Done(revision(2)), 10), (true, false));
        assert_eq!(step(failed(), 100), (true, false));
        assert_eq!(step(Synced::Pending, 150), (true, false));
        assert_eq!(step(failed(), 219), (true, false));
        assert_eq!(step(failed(), 220), (true, true));
        assert_eq!(step(Synced::Pending, 230), (true, true));
        assert_eq!(step(Synced::Done(revision(2)), 240), (true, false));
    }
}
