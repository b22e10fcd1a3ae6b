//! Which rendered configs stay.

use kube::ResourceExt;
use mco_crds::MachineConfig;

use super::*;

async fn of_workers(world: &World) -> Vec<String> {
    world
        .rendered_configs()
        .await
        .into_iter()
        .filter(|name| name.starts_with("rendered-worker"))
        .collect()
}

async fn until_only(world: &World, expected: &[String]) {
    let mut expected = expected.to_vec();
    expected.sort();
    let pruned = mco_tests::eventually("pruning", async || {
        Ok((of_workers(world).await == expected).then_some(()))
    })
    .await;
    assert!(
        pruned.is_ok(),
        "{:?} are not {expected:?}",
        of_workers(world).await
    );
}

#[tokio::test]
async fn fifty_edits_leave_the_last_ten_that_were_rolled_out_and_deleting_one_in_use_loses_nothing()
{
    let (world, mut running) = World::settled(1, 1).await;
    let mut all = vec![world.target("worker").await];
    for edit in 0..50 {
        // The later ones reach no node.
        world
            .set_pool("worker", json!({"paused": edit >= 14}))
            .await;
        world
            .sandbox
            .put(&motd("worker", &edit.to_string()))
            .await
            .unwrap();
        all.push(if edit < 14 {
            world.rolled_out("worker", &all[edit]).await
        } else {
            world.new_target("worker", &all[edit]).await
        });
    }
    let kept = [&all[5..15], &all[50..]].concat();
    until_only(&world, &kept).await;

    // A pool from before there was a history loses none of its newest configs.
    running.controller.terminate().await.unwrap();
    world
        .patch::<mco_crds::MachineConfigPool>(
            "worker",
            json!({"metadata": {"annotations": {"mco-rs.dev/history": null}}}),
        )
        .await;
    let (current, spec) = (&all[14], world.config(&all[14]).await.spec);
    world
        .oc(&format!("delete --wait=false mc {current} {}", all[13]))
        .await;
    running.controller = world.controller("1");
    world.catch_up().await;
    assert!(of_workers(&world).await.len() >= 9 && !of_workers(&world).await.contains(&all[13]));
    assert_eq!(world.config(current).await.spec, spec);

    // It goes once the node has left it. The target can be made again, and so goes and comes back at once.
    world.set_pool("worker", json!({"paused": false})).await;
    world
        .oc(&format!("wait --for=delete --timeout=90s mc/{current}"))
        .await;
    let target = world.config(&all[50]).await;
    world.oc(&format!("delete mc {}", all[50])).await;
    world
        .sandbox
        .wait_for(&all[50], "to come back", |it: &MachineConfig| {
            it.uid() != target.uid() && it.spec == target.spec
        })
        .await
        .unwrap();
}
