//! An upgrade from what the release e69a132 stored.
//!
//! The fixture is an export of a cluster and of six hosts that the programs of that commit had run. In it, the
//! canary of `worker` is soaking, and `infra` is being rolled back by hand with one node in its drain. `history`
//! is what that release's CLI printed. The times that timeouts count from are replaced with `NOW`.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::drain::add_pod;

const FIXTURE: &str = include_str!("fixtures/left-by-e69a132.json");

/// Creates the objects, owners first. Each gets a new UID, which takes the place of its old one everywhere.
async fn restore_objects(world: &World, objects: &[Value]) {
    let mut uids = Vec::<(String, String)>::new();
    for object in objects {
        let mut text = object.to_string();
        for (old, new) in &uids {
            text = text.replace(old, new);
        }
        let mut object: Value = serde_json::from_str(&text).unwrap();
        let old_uid = object["metadata"]
            .as_object_mut()
            .unwrap()
            .remove("uid")
            .unwrap();
        let file = world
            .sandbox
            .file("object.json", object.to_string())
            .unwrap();
        let file = file.display();
        let new_uid = world
            .oc(&format!(
                "create --validate=false -o jsonpath={{.metadata.uid}} -f {file}"
            ))
            .await;
        uids.push((old_uid.as_str().unwrap().to_owned(), new_uid));
        if object["status"].is_object() && object["kind"] != "Node" {
            let status = world
                .sandbox
                .file(
                    "status.json",
                    json!({"status": object["status"]}).to_string(),
                )
                .unwrap();
            let patch = format!(
                "patch --subresource=status --type=merge -f {file} --patch-file {}",
                status.display()
            );
            world.oc(&patch).await;
        }
    }
}

async fn restore_host(world: &World, node: &str, paths: &Value) -> FolderHost {
    let host = FolderHost::create(&world.sandbox, node).await.unwrap();
    for (path, entry) in paths.as_object().unwrap() {
        match entry["text"].as_str() {
            Some(text) => host.write(path, text).unwrap(),
            None => std::fs::create_dir_all(host.path(path)).unwrap(),
        }
        let mode = entry["mode"].as_u64().unwrap().try_into().unwrap();
        std::fs::set_permissions(host.path(path), Permissions::from_mode(mode)).unwrap();
    }
    host
}

#[tokio::test]
async fn an_upgrade_in_mid_rollout_and_under_a_rollback_moves_no_other_node_and_loses_no_history() {
    let now = format!("\"{:.0}\"", jiff::Timestamp::now());
    let fixture: Value = serde_json::from_str(&FIXTURE.replace("\"NOW\"", &now)).unwrap();
    let world = World::new(0, 0).await;
    world.fleet.hold("real");
    restore_objects(&world, fixture["objects"].as_array().unwrap()).await;
    add_pod(&world, "real-4", json!({"name": "stuck"}), "Running", 3600).await;
    let mut hosts = Vec::new();
    for (node, paths) in fixture["hosts"].as_object().unwrap() {
        let host = restore_host(&world, node, paths).await;
        hosts.push((
            host.tree().unwrap(),
            host.start(&world.sandbox, &[]).unwrap(),
            host,
        ));
    }
    let config = |pool: &str, row: usize| {
        fixture["history"][pool][row]["config"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    world.updated_nodes().await;

    // The controller goes first, so the records are made under a closed version gate.
    let _controller = world.controller("2");
    world.condition("worker", "RenderBlocked", true).await;
    let _operator = world.operator("2", "image-2");
    world.sandbox.reported("2").await.unwrap();
    world.catch_up().await;

    assert_eq!(world.updated_nodes().await, NO_NODES);
    assert!(
        hosts
            .iter()
            .all(|(tree, _, host)| host.tree().unwrap() == *tree)
    );
    for pool in ["worker", "infra"] {
        let history: Value =
            serde_json::from_str(&world.mco(&format!("history {pool} -o json"), 0).await).unwrap();
        assert_eq!(history["configs"], fixture["history"][pool]);
    }
    let soaking = world.ruled("Soaking", "real-0").await.rollout;
    assert_eq!(json!(soaking.soaking_since).to_string(), now);
    assert_eq!(soaking.last_good, config("worker", 1));
    assert_says(
        &world.condition("infra", "Degraded", true).await.message,
        &["Rolled back from", "an administrator"],
    );

    // The rollback goes on where it was.
    world.oc("delete pod stuck --force --grace-period=0").await;
    world.all_run("infra", &config("infra", 1)).await;
    assert_eq!(world.updated_nodes().await, ["real-5"]);

    // The canary is still this rollout's, so its failure leads back to the last good config.
    hosts.remove(0);
    world.fail_node("real-0", "it broke").await;
    world.aimed("real-0", &config("worker", 1)).await;
    assert_eq!(world.updated_nodes().await, ["real-0"]);
}
