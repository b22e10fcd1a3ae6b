//! What the operator reports on the ClusterOperator `machine-config`.

use mco_crds::ClusterOperatorStatus;

use super::cluster::Cluster;

/// Each wait returns the ClusterOperator's status as it was when the wait ended.
impl Cluster {
    pub(crate) async fn wait_for_report(
        &self,
        test: impl Fn(&ClusterOperatorStatus) -> bool,
    ) -> ClusterOperatorStatus {
        let what = "to have the expected status";
        self.sandbox.report_where(what, test).await.unwrap()
    }

    /// Waits until this condition is True.
    pub(crate) async fn wait_until_reported(&self, type_: &str) -> ClusterOperatorStatus {
        self.wait_for_report(|report| report.conditions.is_true(type_))
            .await
    }

    /// Waits until this condition is not True.
    pub(crate) async fn wait_until_not_reported(&self, type_: &str) -> ClusterOperatorStatus {
        self.wait_for_report(|report| !report.conditions.is_true(type_))
            .await
    }

    /// Waits until `status.versions` lists this version or image.
    pub(crate) async fn wait_for_reported_version(&self, version: &str) -> ClusterOperatorStatus {
        self.sandbox.reported(version).await.unwrap()
    }
}

/// The entries of `status.versions`, each as `name=version`.
pub(crate) fn reported_versions(report: &ClusterOperatorStatus) -> Vec<String> {
    let mut versions = Vec::new();
    for entry in &report.versions {
        versions.push(format!("{}={}", entry.name, entry.version));
    }
    versions
}

/// The sentence about a pool in `status.extension`, which must be there.
#[track_caller]
pub(crate) fn pool_summary<'a>(report: &'a ClusterOperatorStatus, pool: &str) -> &'a str {
    report.extension[pool].as_str().unwrap()
}
