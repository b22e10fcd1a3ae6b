//! The real `oc adm upgrade`, a real registry, and pools with nodes.

use axum::response::IntoResponse;
use mco_tests::Server;
use tokio::sync::watch;

use super::*;

const EXPLICIT: &str = "adm upgrade --allow-explicit-upgrade --to-image";

async fn cluster(auth: impl FnOnce(&World) -> Value) -> Upgrades {
    let world = World::new(1, 1).await;
    let registry = Registry::real(&world.sandbox, auth(&world)).await.unwrap();
    Upgrades::on(world, registry).await
}

/// What `oc get clusterversion` and `oc adm upgrade` print.
async fn shown(cluster: &Upgrades, words: &[&str]) {
    let table = cluster.world.oc("get clusterversion").await;
    let table = table
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect::<Vec<_>>()
        .join("\n");
    let (status, warnings) = cluster
        .world
        .sandbox
        .oc_with_warnings(["adm", "upgrade"])
        .await
        .unwrap();
    assert_says(&format!("{table}\n{status}{warnings}"), words);
}

#[tokio::test]
#[ignore = "needs oc and docker-registry"]
async fn a_degraded_pool_holds_a_minor_upgrade_until_it_recovers_and_lets_a_patch_through() {
    let users = |world: &World| {
        world
            .sandbox
            .file(
                "htpasswd",
                "u:$2b$04$UqnQw7x6XUGvFWaZXSGT9OmHEsexFwJpyDtFIgvTkSzdehkSt9eQW",
            )
            .unwrap()
    };
    let cluster =
        cluster(|world| json!({"htpasswd": {"realm": "test", "path": users(world)}})).await;
    let (world, at) = (&cluster.world, cluster.registry.address());
    let logins = world
        .sandbox
        .file(
            "auth.json",
            json!({"auths": {at.to_string(): {"auth": "dTpw"}}}).to_string(),
        )
        .unwrap();
    let mut images = Vec::new();
    for version in ["4.1.0", "4.2.1", "4.2.2", "4.3.0"] {
        images.push(
            cluster
                .release_with(version, &[], &["-a", logins.to_str().unwrap()])
                .await,
        );
    }
    let [older, first, patch, minor] = &images[..] else {
        unreachable!()
    };
    cluster.add_pull_secret(at).await;
    let _running = (cluster.operator(first, &[]), world.controller("1"));
    cluster.reaches("4.2.1").await;
    let columns = "NAME VERSION AVAILABLE PROGRESSING SINCE STATUS\nversion 4.2.1 True False";
    shown(
        &cluster,
        &[columns, "Cluster version is 4.2.1", "NoChannel"],
    )
    .await;

    world.oc(&format!("{EXPLICIT} {older}")).await;
    cluster
        .says("ReleaseAccepted", "False PreconditionChecks")
        .await;
    shown(
        &cluster,
        &[
            "version 4.2.1 True False",
            "ReleaseAccepted=False",
            "LowDesiredVersion",
        ],
    )
    .await;
    world.oc("adm upgrade --clear").await;
    cluster.says("ReleaseAccepted", "True PayloadLoaded").await;

    world.apply(bad_config("worker")).await;
    cluster.says("Upgradeable", "False DegradedPool").await;
    world.oc(&format!("{EXPLICIT} {minor}")).await;
    cluster
        .says("ReleaseAccepted", r#"failed because of "DegradedPool""#)
        .await;
    shown(
        &cluster,
        &[
            "Upgradeable=False",
            "Reason: DegradedPool",
            "upgrading: worker",
        ],
    )
    .await;
    world.oc(&format!("{EXPLICIT} {patch}")).await;
    assert_says(
        &cluster.reaches("4.2.2").await.history[0].accepted_risks,
        &["NoChannel"],
    );

    world.oc(&format!("{EXPLICIT} {minor}")).await;
    cluster
        .says("ReleaseAccepted", r#"failed because of "DegradedPool""#)
        .await;
    world.oc("delete mc 60-worker-bad").await;
    assert_eq!(
        history(&cluster.reaches("4.3.0").await),
        ["4.3.0 Completed", "4.2.2 Completed", "4.2.1 Completed"]
    );
    world.events("ReleaseRefused", "DegradedPool").await;

    cluster.ask(json!({"version": "4.2.2"})).await;
    cluster.says("Invalid", patch).await;
    shown(
        &cluster,
        &["Stopped at 4.3.0: the cluster version is invalid"],
    )
    .await;
}

#[tokio::test]
#[ignore = "needs oc and docker-registry"]
async fn the_graph_leads_to_a_version_and_a_move_to_multi_waits_for_the_operators_image() {
    let cluster = cluster(|_| Value::Null).await;
    let world = &cluster.world;
    let mut nodes = Vec::new();
    for (version, image, flags) in [
        ("4.2.1", "single", &[][..]),
        ("4.2.2", "single", &[]),
        ("4.2.3", "single", &[]),
        ("4.2.2", "multi", &["--arch=amd64,arm64"]),
    ] {
        let expected = expectation(
            "machine-config",
            &[("operator", version), ("operator-image", image)],
        );
        let payload = cluster
            .release_with(
                version,
                &[("0000_80_machine-config_operator", expected)],
                flags,
            )
            .await;
        nodes.push(json!({"version": version, "payload": payload, "metadata": {"io.openshift.upgrades.graph.release.channels": "stable,fast"}}));
    }
    let risk = json!({"name": "Fire", "message": "It burns.", "url": "https://example.com/fire", "matchingRules": [{"type": "Always"}]});
    let risky = json!([{"edges": [{"from": "4.2.1", "to": "4.2.3"}], "risks": [risk]}]);
    let graphs = [
        json!({"nodes": nodes[..3], "edges": [[0, 1]], "conditionalEdges": risky}),
        json!({"nodes": nodes[3..]}),
    ];
    let (asked, queries) = watch::channel(String::new());
    let graph = Server::start(move |request| {
        let query = request.uri().query().unwrap_or_default();
        asked.send_replace(query.into());
        std::future::ready(match query.contains("channel=fast") {
            true => http::StatusCode::INTERNAL_SERVER_ERROR.into_response(),
            false => graphs[usize::from(query.contains("arch=multi"))]
                .to_string()
                .into_response(),
        })
    });
    let graph = graph.await.unwrap();

    let first = nodes[0]["payload"].as_str().unwrap();
    let run = |version, image| {
        cluster.operator(
            first,
            &["--payload-version", version, "--operator-image", image],
        )
    };
    let (operator, _controller) = (run("4.2.1", "single"), world.controller("1"));
    cluster.reaches("4.2.1").await;
    cluster
        .set(json!({"upstream": format!("http://{}/graph", graph.address())}))
        .await;
    world.oc("adm upgrade channel stable").await;
    cluster.says("RetrievedUpdates", "True").await;
    let id = world
        .oc("get clusterversion version -o jsonpath={.spec.clusterID}")
        .await;
    assert!(
        id.len() == 36
            && queries
                .borrow()
                .ends_with(&format!("&channel=stable&id={id}&version=4.2.1"))
    );
    shown(
        &cluster,
        &[
            "Channel: stable (available channels: fast, stable)",
            "Recommended updates",
            "4.2.2",
            "--include-not-recommended",
        ],
    )
    .await;
    assert_says(
        &world.oc("adm upgrade --include-not-recommended").await,
        &["Version: 4.2.3", "Reason: Fire", "It burns."],
    );

    world.oc("adm upgrade --to 4.2.2").await;
    cluster
        .says(
            "Progressing",
            r#"waiting on machine-config (operator is "4.2.1", not "4.2.2")"#,
        )
        .await;
    shown(
        &cluster,
        &[
            "version 4.2.1 True True",
            "An upgrade is in progress. Working towards 4.2.2: 1 of 2 done",
        ],
    )
    .await;
    drop(operator);
    let operator = run("4.2.2", "single");
    assert_eq!(cluster.reaches("4.2.2").await.history[0].accepted_risks, "");

    world.oc("adm upgrade --to-multi-arch").await;
    let status = cluster
        .says(
            "Progressing",
            r#"waiting on machine-config (operator-image is "single", not "multi")"#,
        )
        .await;
    assert_eq!(
        history(&status),
        ["4.2.2 Partial", "4.2.2 Completed", "4.2.1 Completed"]
    );
    assert_eq!(status.desired.architecture, "Multi");
    drop(operator);
    let _operator = run("4.2.2", "multi");
    assert_eq!(
        history(&cluster.reaches("4.2.2").await),
        ["4.2.2 Completed", "4.2.2 Completed", "4.2.1 Completed"]
    );

    // What we push, OpenShift's own tool can read.
    let multi = nodes[3]["payload"].as_str().unwrap();
    assert_says(
        &world
            .oc(&format!("adm release info --insecure {multi}"))
            .await,
        &["4.2.2"],
    );
    let info = world
        .sandbox
        .command("kubectl-mco")
        .unwrap()
        .args(["release", "info", multi])
        .output()
        .unwrap();
    assert_says(
        &String::from_utf8_lossy(&info.stdout),
        &["amd64, arm64", "ClusterOperator machine-config", "wait"],
    );

    world.oc("adm upgrade channel fast").await;
    cluster
        .says("RetrievedUpdates", "False ResponseFailed")
        .await;
    shown(&cluster, &["unexpected HTTP status: 500"]).await;
}
