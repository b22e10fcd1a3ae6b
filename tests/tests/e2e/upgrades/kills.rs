//! The operator is killed after each one of its writes in turn, and the next operator must reach
//! the same result.

use mco_crds::ClusterVersionStatus;
use mco_tests::{Faults, Proxy};

use super::manifests::setting;
use super::release_cluster::{ReleaseCluster, history};
use crate::support::*;

/// Starts an operator, requests an update, and kills the operator once it has made this many
/// writes for the request. Returns the URL path of the last write, or `None` if the status passed
/// `is_finished` with fewer writes.
async fn request_and_kill(
    releases: &ReleaseCluster,
    first_release: &str,
    requested: &str,
    writes: usize,
    is_finished: impl Fn(&ClusterVersionStatus) -> bool,
) -> Option<String> {
    let sandbox = &releases.cluster.sandbox;
    let proxy = Proxy::start(sandbox, "operator").await.unwrap();

    // The writes of the operator's start-up must not be counted. This setting is the release's
    // last object, so those writes are over once it is back.
    let version = releases.setting("release").await.unwrap();
    releases.delete_release_setting().await;
    let _operator = releases.start_operator_through(proxy.kubeconfig(), first_release, &[]);
    releases.wait_for_setting("release", &version).await;

    // The proxy lets no write through after the last one, so the kill need not be quick.
    proxy.inject(Faults {
        cut_at: Some(writes),
        ..Faults::default()
    });
    releases.request(requested).await;
    wait_until("the write, or the end", async || {
        is_finished(&releases.status().await) || proxy.cut_path().is_some()
    })
    .await;

    // The write that finishes the request can be read before the proxy has had its reply.
    wait_for_some("the proxy's last reply", async || {
        proxy.is_idle().then(|| proxy.cut_path())
    })
    .await
}

/// No kill lets a refused release become the desired one, and no kill loses an accepted one or
/// doubles its entry in the history.
#[tokio::test]
async fn a_refused_downgrade_stays_refused_and_an_accepted_upgrade_resumes() {
    let releases = ReleaseCluster::new().await;
    let older = releases.push("4.1.0", &[]).await;
    let first = releases.push("4.2.0", &[]).await;
    let operator = releases.start_operator(&first, &[]);
    let installed = releases.wait_until_at("4.2.0").await;
    drop(operator);

    kill_while_refusing(&releases, &first, &older, &installed).await;
    kill_while_upgrading(&releases, &first).await;
}

fn is_refused(status: &ClusterVersionStatus) -> bool {
    status.conditions.get_if_false("ReleaseAccepted").is_some()
}

/// Requests the older release again and again, with a kill after one more write each time.
async fn kill_while_refusing(
    releases: &ReleaseCluster,
    first: &str,
    older: &str,
    installed: &ClusterVersionStatus,
) {
    for writes in 1.. {
        let last_write = request_and_kill(releases, first, older, writes, is_refused).await;

        // Even the next operator's flag names the older release, as if its Deployment had been
        // edited. It must refuse that release, and go on applying the installed one.
        let _operator = releases.start_operator(older, &[]);
        releases
            .wait_for("ReleaseAccepted", "LowDesiredVersion")
            .await;
        releases.delete_release_setting().await;
        releases.wait_for_setting("release", "4.2.0").await;
        let status = releases
            .wait_for("ReleaseAccepted", "False PreconditionChecks")
            .await;
        let context = format!("killed after {last_write:?}");
        assert_eq!(status.desired, installed.desired, "{context}");
        assert_eq!(status.history, installed.history, "{context}");

        releases.clear_request().await;
        releases
            .wait_for("ReleaseAccepted", "True PayloadLoaded")
            .await;
        if last_write.is_none() {
            assert!(writes > 2);
            break;
        }
    }
}

/// Upgrades to 4.2.1 with a kill after the first write, to 4.2.2 with one after the second, and so
/// on until an upgrade finishes before its kill.
async fn kill_while_upgrading(releases: &ReleaseCluster, first: &str) {
    let mut kill_points = Vec::new();
    let mut expected_history = vec!["4.2.0 Completed".to_owned()];
    for writes in 1.. {
        let version = format!("4.2.{writes}");
        let applied_first = ("0000_05_a_b", setting("b", &version));
        let image = releases.push(&version, &[applied_first]).await;
        let completed = format!("{version} Completed");

        let last_write = request_and_kill(releases, first, &image, writes, |status| {
            history(status)[0] == completed
        })
        .await;
        let has_begun_to_apply = releases.setting("b").await.as_ref() == Some(&version);
        if has_begun_to_apply {
            let desired = releases.status().await.desired.version;
            assert_eq!(desired, version, "applied before it was recorded");
        }

        let _operator = releases.start_operator(first, &[]);
        let status = releases.wait_until_at(&version).await;
        expected_history.insert(0, completed);
        let context = format!("killed after {last_write:?}");
        assert_eq!(history(&status), expected_history, "{context}");
        assert_eq!(releases.setting("b").await.unwrap(), version);

        match last_write {
            Some(path) => kill_points.push(path),
            None => break,
        }
    }

    // The kills really came after each kind of write.
    let kinds_of_write = [
        "version/status",
        "configmaps/release",
        "configmaps/b",
        "events",
    ];
    assert_contains_all(&kill_points.join(" "), &kinds_of_write);
}
