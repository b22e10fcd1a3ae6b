//! From MachineConfigs to a pool's target.

use std::path::{Path, PathBuf};

use kube::ResourceExt;
use mco_crds::names::{self, annotation, label};
use mco_crds::{ControllerConfig, MachineConfig, MachineConfigPool};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn a_change_of_labels_alone_renders_again() {
    let (world, _running) = World::settled(1, 1).await;
    let (master, worker) = (world.target("master").await, world.target("worker").await);
    let with_motd = world.roll_out("worker", "hello").await;
    let pool = world
        .sandbox
        .api::<MachineConfigPool>()
        .get("worker")
        .await
        .unwrap();
    assert_eq!(
        pool.spec
            .configuration
            .source
            .iter()
            .map(|source| &*source.name)
            .collect::<Vec<_>>(),
        ["00-worker", "50-worker-motd"]
    );
    assert_eq!(
        world.config(&with_motd).await.owner_references()[0].uid,
        pool.uid().unwrap()
    );

    world
        .patch::<MachineConfig>(
            "50-worker-motd",
            json!({"metadata": {"labels": {label::ROLE: "master"}}}),
        )
        .await;
    assert_eq!(world.rolled_out("worker", &with_motd).await, worker);
    assert_eq!(
        world.rolled_out("master", &master).await,
        with_motd.replace("worker", "master")
    );
}

#[tokio::test]
async fn a_bad_config_holds_its_pool_and_the_others_go_on() {
    let (world, running) = World::settled(1, 2).await;
    let good = world.roll_out("worker", "good").await;
    world.updated_nodes().await;

    // Deeper than a JSON parser follows, so it cannot even be read.
    let deep = format!("{}1{}", r#"{"a":"#.repeat(300), "}".repeat(300));
    let unreadable = machine_config("70-deep", "worker", json!({"config": "DEEP"}))
        .to_string()
        .replace(r#""DEEP""#, &deep);
    world
        .oc(&format!(
            "create -f {}",
            world
                .sandbox
                .file("deep.json", unreadable)
                .unwrap()
                .display()
        ))
        .await;
    let mut leftover = machine_config("80-leftover", "worker", json!({}));
    leftover["metadata"]["annotations"] = json!({annotation::GENERATED_BY_CONTROLLER: "0"});
    for object in [leftover, bad_config("worker"), motd("worker", "must-wait")] {
        world.apply(object).await;
    }
    world.roll_out("master", "unaffected").await;
    let status = world
        .status_where("worker", |status| {
            status
                .conditions
                .get("RenderDegraded")
                .unwrap()
                .message
                .lines()
                .count()
                == 3
        })
        .await;
    let message = &status.conditions.holding("Degraded").unwrap().message;
    assert_says(
        message,
        &[
            "60-worker-bad",
            "files[0].contents.source (/etc/secret)",
            "70-deep",
            "80-leftover",
            "version \"0\"",
        ],
    );
    assert_eq!(world.target("worker").await, good);
    assert_eq!(world.updated_nodes().await, ["master-0"]);

    world.fleet.add("worker-new", &[]).await.unwrap();
    world.aimed("worker-new", &good).await;
    let everything = [
        world.oc("get mcp,co,events -o json").await,
        running.controller.log(),
        running.operator.log(),
    ]
    .concat();
    assert!(!everything.contains("hunter2"));

    world
        .oc("delete mc 60-worker-bad 70-deep 80-leftover")
        .await;
    let next = world.rolled_out("worker", &good).await;
    world.condition("worker", "Degraded", false).await;

    world
        .apply(machine_config("90-fips", "worker", json!({"fips": true})))
        .await;
    assert_says(
        &world
            .condition("worker", "RenderDegraded", true)
            .await
            .message,
        &["90-fips", "spec.fips", "running node"],
    );
    assert_eq!(world.target("worker").await, next);
}

#[tokio::test]
async fn generated_configs_come_back_when_edited_or_deleted_and_no_node_notices() {
    let (world, _running) = World::settled(1, 1).await;
    let target = world.target("worker").await;
    for name in ["00-worker", &target] {
        let original = world.config(name).await;
        world
            .patch::<MachineConfig>(name, json!({"spec": {"kernelArguments": ["edited"]}}))
            .await;
        world
            .sandbox
            .wait_for(name, "to be repaired", |config: &MachineConfig| {
                config.spec == original.spec
            })
            .await
            .unwrap();
        world.oc(&format!("delete --wait=false mc {name}")).await;
        let recreated = world
            .sandbox
            .wait_for(name, "to come back", |config: &MachineConfig| {
                config.uid() != original.uid()
            });
        assert_eq!(recreated.await.unwrap().spec, original.spec);
    }
    world
        .set_pool(
            "worker",
            json!({"configuration": {"name": world.target("master").await}}),
        )
        .await;
    world
        .sandbox
        .pool_where("worker", "to get its target back", |pool, _| {
            pool.spec.configuration.name == target
        })
        .await
        .unwrap();

    // A selector that rendered configs match must not feed them back in.
    let not_master = json!({"matchLabels": null, "matchExpressions": [{"key": label::ROLE, "operator": "NotIn", "values": ["master", "probe"]}]});
    world
        .set_pool("worker", json!({"machineConfigSelector": not_master}))
        .await;
    world.catch_up().await;
    assert_eq!(
        world
            .sandbox
            .api::<MachineConfigPool>()
            .get("worker")
            .await
            .unwrap()
            .spec
            .configuration
            .source
            .len(),
        1
    );
    assert_eq!(world.updated_nodes().await, NO_NODES);
}

#[tokio::test]
async fn a_base_config_that_cannot_be_made_is_reported_and_holds_only_its_pools() {
    let world = World::new(1, 1).await;
    world
        .apply(machine_config(
            "00-master",
            "master",
            json!({"kernelArguments": ["mine"]}),
        ))
        .await;
    let templates = world.templates("worker/files/etc/network-type", "{{ config.networkType }}");
    let _running = [
        world.operator("1", "image-1"),
        world
            .sandbox
            .start("controller", "1", &["--settle=0s", &templates])
            .unwrap(),
    ];
    let reported = async |type_: &str| {
        let holds = |config: &ControllerConfig| {
            let status = config
                .status
                .as_ref()
                .filter(|status| Some(status.observed_generation) == config.metadata.generation);
            status.is_some_and(|status| status.conditions.holds(type_))
        };
        world
            .sandbox
            .wait_for(names::CONTROLLER_CONFIG, type_, holds)
            .await
            .unwrap()
    };

    assert_says(
        &world
            .condition("master", "RenderDegraded", true)
            .await
            .message,
        &["00-master", "another name"],
    );
    assert_eq!(
        world.config("00-master").await.spec.kernel_arguments,
        ["mine"]
    );
    world.oc("delete --wait=false mc 00-master").await;
    world.rolled_out("master", "").await;

    assert_says(
        &world
            .condition("worker", "RenderDegraded", true)
            .await
            .message,
        &["worker/files/etc/network-type:1", "--templates"],
    );
    reported("TemplateControllerFailing").await;
    world
        .patch::<ControllerConfig>(
            names::CONTROLLER_CONFIG,
            json!({"spec": {"networkType": "cilium"}}),
        )
        .await;
    reported("TemplateControllerCompleted").await;
    assert_says(
        &json!(
            world
                .config(&world.rolled_out("worker", "").await)
                .await
                .spec
        )
        .to_string(),
        &["data:,cilium"],
    );
}

/// Applies a folder with one `oc apply`, under the default settle time, and returns the config that the nodes end on.
async fn apply_together(folder: &Path, count: usize) -> MachineConfig {
    let (world, mut running) = World::settled(1, 3).await;
    running.controller.terminate().await.unwrap();
    running.controller = world.sandbox.start("controller", "1", &[]).unwrap();
    logged(&running.controller, "leading").await;

    world
        .sandbox
        .oc([Path::new("apply"), Path::new("-f"), folder])
        .await
        .unwrap();
    let pool = world
        .sandbox
        .pool_where("worker", "to roll out all configs", |pool, status| {
            pool.spec.configuration.source.len() == count + 1 && status.conditions.holds("Updated")
        });
    let rendered = world
        .config(&pool.await.unwrap().spec.configuration.name)
        .await;
    assert_eq!(
        world.updated_nodes().await,
        ["worker-0", "worker-1", "worker-2"]
    );
    rendered
}

#[tokio::test]
async fn configs_that_are_applied_together_cost_one_update() {
    let folder = tempfile::tempdir().unwrap();
    let arguments: Vec<_> = (10..30).map(|index| format!("a{index}")).collect();
    for argument in &arguments {
        let config = machine_config(argument, "worker", json!({"kernelArguments": [argument]}));
        std::fs::write(
            folder.path().join(format!("{argument}.json")),
            config.to_string(),
        )
        .unwrap();
    }
    assert_eq!(
        apply_together(folder.path(), arguments.len())
            .await
            .spec
            .kernel_arguments,
        arguments
    );
}

#[tokio::test]
#[ignore = "needs MCO_TEST_CONFORMANCE, a folder of rendering cases"]
async fn a_real_compliance_profile_renders_as_it_does_upstream() {
    let cases = std::fs::read(
        PathBuf::from(std::env::var_os("MCO_TEST_CONFORMANCE").unwrap()).join("public.jsonl"),
    )
    .unwrap();
    let mut cases = serde_json::Deserializer::from_slice(&cases)
        .into_iter::<Value>()
        .map(Result::unwrap);
    let case = cases
        .find(|case| case["name"] == "ComplianceAsCode/content@b3a2cca935:all worker")
        .unwrap();
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in case["files"].as_object().unwrap() {
        std::fs::write(folder.path().join(name), text.as_str().unwrap()).unwrap();
    }

    let mut spec = json!(apply_together(folder.path(), 74).await.spec);
    // The cases leave out empty fields, and list files and units in order.
    spec.as_object_mut()
        .unwrap()
        .retain(|_, value| *value != json!("") && *value != json!([]));
    for (list, key) in [
        ("/config/storage/files", "path"),
        ("/config/systemd/units", "name"),
    ] {
        if let Some(Value::Array(items)) = spec.pointer_mut(list) {
            items.sort_by_key(|item| item[key].as_str().map(str::to_owned));
        }
    }
    assert_eq!(spec, case["expect"]);
}
