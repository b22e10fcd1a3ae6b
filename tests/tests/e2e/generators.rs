//! KubeletConfig and ContainerRuntimeConfig.

use mco_crds::names::{annotation, label};
use mco_crds::{ContainerRuntimeConfig, KubeletConfig};
use serde_json::{Value, json};

use crate::support::*;

fn object(kind: &str, name: &str, pool: &str, mut spec: Value) -> Value {
    spec["machineConfigPoolSelector"] =
        json!({"matchLabels": {format!("{}{pool}", label::POOL_PREFIX): ""}});
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn kubelet(name: &str, pool: &str, fields: Value) -> Value {
    object(
        "KubeletConfig",
        name,
        pool,
        json!({"kubeletConfig": fields}),
    )
}

/// Waits until the status is current, and returns its conditions.
async fn conditions(world: &World, name: &str) -> Vec<String> {
    let is_current = |config: &KubeletConfig| {
        config
            .status
            .as_ref()
            .map(|status| status.observed_generation)
            == config.metadata.generation
    };
    let status = world
        .sandbox
        .wait_for(name, "to have a status", is_current)
        .await
        .unwrap()
        .status
        .unwrap();
    status
        .conditions
        .iter()
        .map(|condition| {
            format!(
                "{}={} {}",
                condition.type_, condition.status, condition.message
            )
        })
        .collect()
}

#[tokio::test]
async fn they_become_dropins_on_the_host_and_a_failed_one_holds_only_its_pool() {
    let world = World::new(1, 0).await;
    let host = world.folder_host("real").await;
    let _daemon = host.start(&world.sandbox, &[]).unwrap();
    world.done("real", "none").await;
    let _running = world
        .run(&["--settle=0s", "--kubelet-config-dir=/etc/k/"])
        .await;
    world.after_files("None").await;
    let (empty, pristine) = (world.target("worker").await, host.tree().unwrap());

    let mut many: Vec<_> = (10..21)
        .map(|n| kubelet(&format!("k{n}"), "worker", json!({"maxPods": n})))
        .collect();
    many.push(object(
        "ContainerRuntimeConfig",
        "pids",
        "worker",
        json!({"containerRuntimeConfig": {"pidsLimit": 4096}}),
    ));
    world
        .apply(json!({"apiVersion": "v1", "kind": "List", "items": many}))
        .await;
    let has_all = world
        .sandbox
        .pool_where("worker", "to have all", |pool, _| {
            pool.spec.configuration.source.len() == 13
        });
    let good = has_all.await.unwrap().spec.configuration.name;
    world.done("real", &good).await;
    assert_says(
        &host.read("/etc/k/50-k20.conf").unwrap(),
        &["\"maxPods\": 20", "KubeletConfiguration"],
    );
    assert_eq!(
        host.read("/etc/crio/crio.conf.d/01-ctrcfg-pidsLimit")
            .unwrap(),
        "[crio.runtime]\npids_limit = 4096\n"
    );
    assert_eq!(
        conditions(&world, "k10").await,
        ["Accepted=True Success", "Success=True Success"]
    );
    assert_eq!(
        world
            .config("99-worker-generated-kubelet")
            .await
            .metadata
            .owner_references
            .unwrap()[0]
            .name,
        "k10"
    );
    let succeeded = |config: &ContainerRuntimeConfig| {
        config
            .status
            .as_ref()
            .is_some_and(|status| status.conditions[0].type_ == "Success")
    };
    world
        .sandbox
        .wait_for("pids", "to succeed", succeeded)
        .await
        .unwrap();

    for (bad, words) in [
        (
            kubelet("k10", "worker", json!({"clusterDomain": "x"})),
            "clusterDomain is not allowed to be set",
        ),
        (
            kubelet("k10", "wroker", json!({"maxPods": 10})),
            "could not find any MachineConfigPool set for KubeletConfig",
        ),
    ] {
        world.apply(bad).await;
        assert_says(
            &conditions(&world, "k10").await.pop().unwrap(),
            &["Failure=True Error: ", words],
        );
        let shows = |status: &mco_crds::MachineConfigPoolStatus| {
            status
                .conditions
                .holding("RenderDegraded")
                .is_some_and(|fault| {
                    fault.message.contains("KubeletConfig k10") && fault.message.contains(words)
                })
        };
        world.status_where("worker", shows).await;
        assert_eq!(world.target("worker").await, good);
    }
    world.roll_out("master", "undisturbed").await;
    world
        .apply(kubelet("k10", "worker", json!({"maxPods": 10})))
        .await;
    assert_eq!(conditions(&world, "k10").await.len(), 4);
    world.condition("worker", "Degraded", false).await;

    world
        .oc("delete --wait=false kubeletconfig,ctrcfg --all")
        .await;
    world.done("real", &empty).await;
    assert_eq!(host.tree().unwrap(), pristine);
}

#[tokio::test]
async fn they_wait_at_the_version_gate_and_cost_an_upgrade_one_render() {
    let (world, mut running) = World::settled(1, 1).await;
    let empty = world.target("worker").await;
    world
        .apply(kubelet("kept", "worker", json!({"maxPods": 1})))
        .await;
    world
        .apply(kubelet("dropped", "worker", json!({"podsPerCore": 1})))
        .await;
    let has_both =
        |pool: &mco_crds::MachineConfigPool, _: &_| pool.spec.configuration.source.len() == 3;
    world
        .sandbox
        .pool_where("worker", "to have both", has_both)
        .await
        .unwrap();
    let before = world.rolled_out("worker", &empty).await;

    running.operator.terminate().await.unwrap();
    let _operator = world.operator("2", "image-2");
    world.condition("worker", "RenderBlocked", true).await;
    let (configs, names) = (
        world.rendered_configs().await.len(),
        world.oc("get mc -o name").await,
    );
    world
        .apply(kubelet("added", "worker", json!({"maxPods": 2})))
        .await;
    world.oc("delete kubeletconfig dropped").await;
    world.catch_up().await;
    assert_eq!(world.oc("get mc -o name").await, names);

    running.controller.terminate().await.unwrap();
    let _controller = world.controller("2");
    world.rolled_out("worker", &before).await;
    assert_eq!(world.rendered_configs().await.len(), configs + 1);
    let kept = world
        .config("99-worker-generated-kubelet")
        .await
        .metadata
        .annotations
        .unwrap();
    assert_eq!(kept[annotation::GENERATED_BY_CONTROLLER], "2");
}
