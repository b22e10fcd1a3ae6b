//! The operator is killed after each one of its writes.

use mco_tests::{Faults, Proxy, eventually};

use super::*;

/// Asks a running operator for an image, and kills it after its write of this number, whose path is returned; or
/// else once the status passes `is_over`.
async fn kill_after(
    cluster: &Upgrades,
    first: &str,
    image: &str,
    writes: usize,
    is_over: impl Fn(&ClusterVersionStatus) -> bool,
) -> Option<String> {
    let proxy = Proxy::start(&cluster.world.sandbox, "operator")
        .await
        .unwrap();
    // It is the release's last object, so once it is back the writes of the start-up are over.
    let version = cluster.value("release").await;
    cluster.world.oc("delete configmap/release").await;
    let _operator = cluster.operator_with(proxy.kubeconfig(), first, &[]);
    cluster.becomes("release", version.as_deref()).await;
    proxy.inject(Faults {
        cut_at: Some(writes),
        ..Faults::default()
    });
    cluster.ask(json!({"image": image})).await;
    let ended = async || {
        Ok((is_over(&cluster.status().await) || proxy.cut().is_some()).then(|| proxy.cut()))
    };
    eventually("the write, or the end", ended).await.unwrap()
}

#[tokio::test]
async fn a_refused_downgrade_stays_refused_and_an_accepted_upgrade_resumes() {
    let cluster = Upgrades::new().await;
    let (older, first) = (
        cluster.release("4.1.0", &[]).await,
        cluster.release("4.2.0", &[]).await,
    );
    let operator = cluster.operator(&first, &[]);
    let before = cluster.reaches("4.2.0").await;
    drop(operator);

    let is_refused =
        |status: &ClusterVersionStatus| status.conditions.denied("ReleaseAccepted").is_some();
    for writes in 1.. {
        let cut = kill_after(&cluster, &first, &older, writes, is_refused).await;
        // The flag names the refused release too, as if its Deployment had been edited.
        let _operator = cluster.operator(&older, &[]);
        cluster.says("ReleaseAccepted", "LowDesiredVersion").await;
        cluster.world.oc("delete configmap/release").await;
        cluster.becomes("release", Some("4.2.0")).await;
        let after = cluster
            .says("ReleaseAccepted", "False PreconditionChecks")
            .await;
        assert_eq!(
            (&after.desired, &after.history),
            (&before.desired, &before.history),
            "killed after {cut:?}"
        );
        cluster.ask(Value::Null).await;
        cluster.says("ReleaseAccepted", "True PayloadLoaded").await;
        if cut.is_none() {
            assert!(writes > 2);
            break;
        }
    }

    let mut cuts = Vec::new();
    for writes in 1.. {
        let version = format!("4.2.{writes}");
        let image = cluster
            .release(&version, &[("0000_05_a_b", config_map("b", &version))])
            .await;
        let is_completed =
            |status: &ClusterVersionStatus| history(status)[0] == format!("{version} Completed");
        let cut = kill_after(&cluster, &first, &image, writes, is_completed).await;
        if cluster.value("b").await.as_ref() == Some(&version) {
            assert_eq!(
                cluster.status().await.desired.version,
                version,
                "applied before it was recorded"
            );
        }
        let _operator = cluster.operator(&first, &[]);
        let expected: Vec<_> = (0..=writes)
            .rev()
            .map(|patch| format!("4.2.{patch} Completed"))
            .collect();
        assert_eq!(
            history(&cluster.reaches(&version).await),
            expected,
            "killed after {cut:?}"
        );
        assert_eq!(cluster.value("b").await.unwrap(), version);
        match cut {
            Some(cut) => cuts.push(cut),
            None => break,
        }
    }
    assert_says(
        &cuts.join(" "),
        &[
            "version/status",
            "configmaps/release",
            "configmaps/b",
            "events",
        ],
    );
}
