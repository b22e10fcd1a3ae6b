//! An update is a transaction. Whether the daemon is killed after any one of its steps or the
//! disk fills up, the host ends with all of the old config or all of the new one.

mod configs;
mod small_disk;
mod switch;

use std::fs;

use mco_crds::names::annotation::{CURRENT_CONFIG, STATE};
use mco_tests::FolderHost;

use self::configs::Configs;
use self::small_disk::SmallDisk;
use self::switch::{NODE, SwitchedNode};
use crate::support::*;

/// The daemon crashes after its first step, then after its second, and so on, both on the way to
/// the new config and on the way back. Each time, the next daemon finishes the update.
#[tokio::test]
#[cfg_attr(
    not(debug_assertions),
    ignore = "only a debug build can be made to crash"
)]
async fn an_update_is_finished_after_a_crash_at_any_step() {
    crash_at_each_step(Configs::MachineConfigs).await;
}

#[tokio::test]
#[cfg_attr(
    not(debug_assertions),
    ignore = "only a debug build can be made to crash"
)]
async fn the_items_of_a_node_config_are_finished_after_a_crash_at_any_step() {
    crash_at_each_step(Configs::NodeConfigs).await;
}

async fn crash_at_each_step(configs: Configs) {
    let node = SwitchedNode::start(configs).await;

    let mut crash_points = Vec::new();
    for steps in 1.. {
        let crashes_before = crash_points.len();
        for config in [&node.new, &node.old] {
            node.request(config).await;
            let crash = node.crash_unless_finished(steps, |node| is_done(node, &config.name));
            if let Some(last_step) = crash.await {
                crash_points.push(last_step);
            }

            let _daemon = node.start_daemon();
            node.wait_until_at(config).await;
        }

        let has_passed_the_last_step = crash_points.len() == crashes_before;
        if has_passed_the_last_step {
            break;
        }
    }

    // The crashes really came after each kind of step.
    assert_contains_all(&crash_points.join("\n"), configs.kinds_of_step());
}

/// An update is interrupted, and can then no longer be finished. The daemon that undoes it
/// crashes after each of its steps in turn, and the next daemon still restores the old config.
#[tokio::test]
#[cfg_attr(
    not(debug_assertions),
    ignore = "only a debug build can be made to crash"
)]
async fn an_update_that_cannot_be_finished_is_undone_after_a_crash_at_any_step() {
    crash_at_each_step_of_an_undo(Configs::MachineConfigs).await;
}

#[tokio::test]
#[cfg_attr(
    not(debug_assertions),
    ignore = "only a debug build can be made to crash"
)]
async fn the_items_of_a_node_config_are_undone_after_a_crash_at_any_step() {
    crash_at_each_step_of_an_undo(Configs::NodeConfigs).await;
}

async fn crash_at_each_step_of_an_undo(configs: Configs) {
    let node = SwitchedNode::start(configs).await;
    let half_way = node.steps_to_first_change().await;
    let directory = node.host.path("/etc/z");
    let outside_the_host = node.host.path("/../z");

    for steps in 1.. {
        // In mid-update, a file takes the place of a directory that the new config writes to.
        node.request(&node.new).await;
        node.crash_at_first_change(half_way).await;
        fs::rename(&directory, &outside_the_host).unwrap();
        node.host.write("/etc/z", "in the way").unwrap();
        let crash_point = node
            .crash_unless_finished(steps, |node| annotation_of(node, STATE) == "Degraded")
            .await;

        let _daemon = node.start_daemon();
        let failed = node.cluster.wait_until_degraded(NODE, "/etc/z").await;
        assert_eq!(annotation_of(&failed, CURRENT_CONFIG), node.old.name);
        assert_eq!(
            without_etc_z(node.host.tree().unwrap()),
            without_etc_z(node.old.tree.clone())
        );

        // Put everything back for the next round.
        node.request(&node.old).await;
        node.cluster.wait_until_done(NODE, &node.old.name).await;
        fs::remove_file(&directory).unwrap();
        fs::rename(&outside_the_host, &directory).unwrap();
        node.wait_until_at(&node.old).await;

        if crash_point.is_none() {
            assert!(steps > 20);
            break;
        }
    }
}

fn without_etc_z(mut tree: HostTree) -> HostTree {
    tree.retain(|path, _| !path.starts_with("etc/z"));
    tree
}

/// Whichever write of an update is the first that does not fit, the host keeps the old config.
/// The daemon finishes the update by itself once there is room.
#[tokio::test]
#[ignore = "needs root, to mount a small disk"]
async fn a_full_disk_leaves_the_host_wholly_old_until_there_is_room() {
    fill_the_disk_at_each_write(Configs::MachineConfigs).await;
}

#[tokio::test]
#[ignore = "needs root, to mount a small disk"]
async fn a_full_disk_leaves_the_items_of_a_node_config_wholly_old() {
    fill_the_disk_at_each_write(Configs::NodeConfigs).await;
}

async fn fill_the_disk_at_each_write(configs: Configs) {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let programs = cluster.start_programs().await;
    let disk = SmallDisk::mount(&cluster).await;
    cluster.fleet.add_for_real_daemon(NODE).await.unwrap();
    let host = FolderHost::create_in(&cluster.sandbox, disk.path.join("root"), NODE).await;
    let node = SwitchedNode::on_host(cluster, programs, host.unwrap(), configs).await;

    // The disk is full before the update. Each round leaves one more page free, until it fits.
    let daemon = node.start_daemon();
    for free_pages in 0.. {
        disk.fill_except(free_pages * 4096);
        node.request(&node.new).await;
        let new = &node.new.name;
        let ended = node.cluster.wait_for_node(NODE, |node| {
            is_done(node, new) || annotation_of(node, STATE) == "Degraded"
        });
        if is_done(&ended.await, new) {
            assert!(free_pages > 10);
            node.wait_until_at(&node.new).await;
            break;
        }
        assert_old_for_lack_of_space(&node).await;
        node.switch_to(&node.old).await;
    }
    disk.free();
    node.switch_to(&node.old).await;
    drop(daemon);

    // Somebody else fills the disk in mid-update, and later frees it.
    let half_way = node.steps_to_first_change().await;
    node.request(&node.new).await;
    node.crash_at_first_change(half_way).await;
    disk.fill_except(0);
    let daemon = node.start_daemon();
    wait_for_log(&daemon, "was undone").await;
    assert_old_for_lack_of_space(&node).await;
    disk.free();
    node.wait_until_at(&node.new).await;
}

async fn assert_old_for_lack_of_space(node: &SwitchedNode) {
    let cluster = &node.cluster;
    let failed = cluster.wait_until_degraded(NODE, "No space left").await;
    assert_eq!(annotation_of(&failed, CURRENT_CONFIG), node.old.name);
    assert_eq!(node.host.tree().unwrap(), node.old.tree);
}
