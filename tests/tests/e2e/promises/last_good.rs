//! Promise 4: the last good config is the newest that reached every node that could take it.

use super::*;

#[tokio::test]
async fn a_cordoned_node_keeps_no_config_from_counting_as_good() {
    let (world, _running) = World::settled(1, 4).await;
    world.set_pool("worker", json!({"maxUnavailable": 2})).await;
    world.set_cordoned("worker-3", true).await;
    let mut configs = vec![world.target("worker").await];
    for text in ["b", "c", "d"] {
        let config = world.retarget(motd("worker", text)).await;
        world
            .record_where("worker", |record| record["history"][0]["config"] == config)
            .await;
        configs.push(config);
    }
    world.catch_up().await;
    let kept = world.rendered_configs().await;
    assert!(
        configs.iter().all(|config| kept.contains(config)),
        "{kept:?}"
    );

    assert_says(
        &world.mco("rollback worker", 0).await,
        &[
            &format!("goes back to {}", configs[2]),
            "Left behind for now: worker-3",
        ],
    );
    world.done("worker-2", &configs[2]).await;
}

#[tokio::test]
async fn nodes_that_come_with_a_bad_config_go_back_to_the_empty_one_or_the_pool_says_why_they_cannot()
 {
    let (world, _running) = World::settled(1, 0).await;
    let empty = world.target("worker").await;
    let policy = json!({"canary": {"soak": "1h"}, "onFailure": "Rollback"});
    world.fleet.hold("worker");
    world.fleet.hold("infra");
    world.rule(policy.clone()).await;
    let bad = world.retarget(motd("worker", "bad")).await;
    world.fleet.populate(0, 2).await.unwrap();
    world.aimed("worker-0", &bad).await;
    world.fail_node("worker-0", "it broke").await;
    world.aimed("worker-0", &empty).await;

    // This pool's first config has never run anywhere, so there is nothing to go back to.
    let mut of_infra = crate::policy::policy(policy);
    of_infra["metadata"]["name"] = "infra".into();
    world.apply(of_infra).await;
    world.apply(custom_pool("infra")).await;
    let first = world.new_target("infra", "").await;
    world.fleet.add("infra-0", &[("infra", "")]).await.unwrap();
    world.aimed("infra-0", &first).await;
    world.fail_node("infra-0", "it broke").await;
    world
        .waits_for(
            "infra",
            "Halted",
            "no earlier config has run on the pool's nodes",
        )
        .await;
}
