//! Stories that are written out, each with its one right outcome. The checker judges them as it does any other.

use serde_json::{Value, json};

use crate::api::PoolName::{Master, Worker};
use crate::api::*;
use crate::play::Player;
use crate::story::{Event, Object, Pick, Setup, Story, Undo};

const HOUR: i64 = 3600;
const NOBODY: [&str; 0] = [];

const CANARY_AND_ROLLBACK: PolicySpec = PolicySpec {
    canaries: 1,
    rolls_back: true,
    has_gate: false,
    is_frozen: false,
    one_zone_at_a_time: false,
    limits_drains: false,
    is_invalid: false,
};

/// Even nodes are in one zone and odd ones in another, so the order is 0, 2, 4, 1, 3, 5.
struct Scene(Player);

impl Scene {
    fn workers(workers: usize, budget: usize, policy: Option<PolicySpec>) -> Self {
        Self::of(Setup {
            masters: 0,
            workers,
            budget,
            policy,
        })
    }

    fn of(setup: Setup) -> Self {
        let mut player = Player::new(&Story {
            setup,
            steps: Vec::new(),
            ending: Undo::Edit,
        })
        .unwrap();
        player.world.log = Some(Vec::new());
        Self(player)
    }

    /// Makes an event happen, and lets this many seconds pass.
    #[track_caller]
    fn after(&mut self, event: Event, seconds: i64) {
        self.0.play(&event).unwrap();
        self.wait(seconds);
    }

    #[track_caller]
    fn wait(&mut self, seconds: i64) {
        if let Err(broken) = self.0.world.pass_time(seconds) {
            panic!("{broken}\n{}", self.0.world.log.take().unwrap().join("\n"));
        }
    }

    #[track_caller]
    fn push(&mut self, quality: Quality, seconds: i64) {
        self.after(
            Event::Push {
                pool: Worker,
                quality,
                needs_drain: true,
            },
            seconds,
        );
    }

    /// The nodes that have been aimed at the workers' config with this number, in their order.
    fn aimed_at(&self, number: usize) -> Vec<&str> {
        let starts = self
            .0
            .world
            .starts
            .iter()
            .filter(|start| start.config == Worker.config(number));
        starts.map(|start| start.node.as_str()).collect()
    }

    fn all_run(&self, number: usize) -> bool {
        self.0
            .world
            .api
            .members(Worker)
            .all(|node| node.runs(&Worker.config(number)) && node.is_well())
    }

    fn state(&self) -> &str {
        self.0.world.reports[&Worker].state
    }

    fn record(&self) -> Value {
        serde_json::from_str(
            &self.0.world.api.pools[&Worker]
                .pool
                .as_ref()
                .unwrap()
                .annotations[RECORD],
        )
        .unwrap()
    }

    fn node(&self, number: usize) -> &NodeObject {
        &self.0.world.api.nodes[&format!("node-{number}")]
    }
}

#[test]
fn nodes_go_by_zone_and_then_by_age_and_wait_under_the_taint() {
    let mut scene = Scene::workers(4, 1, None);
    scene.push(Quality::Good, 10);
    assert_eq!(scene.node(0).taints, json!([]));
    assert_eq!(scene.node(1).taints[0]["key"], "UpdateInProgress");
    scene.wait(HOUR);
    assert_eq!(scene.aimed_at(1), ["node-0", "node-2", "node-1", "node-3"]);
    assert_eq!(scene.node(1).taints, json!([]));
}

#[test]
fn only_our_own_cordon_is_lifted_and_one_that_is_lifted_during_a_drain_comes_back() {
    let mut scene = Scene::workers(2, 2, None);
    scene.after(Event::BlockDrainFor(Pick::Any(0), 100), 0);
    scene.push(Quality::Good, SETTLE + 1);
    scene.after(Event::SetCordon(Pick::Any(1), true), 10);
    scene.after(Event::SetCordon(Pick::Any(0), false), 10);
    assert!(scene.node(0).cordoned);
    scene.wait(HOUR);
    assert!(scene.all_run(1) && !scene.node(0).cordoned && scene.node(1).cordoned);
}

#[test]
fn the_only_node_of_a_cluster_is_not_cordoned() {
    let mut scene = Scene::workers(1, 1, None);
    scene.push(Quality::Good, 30);
    assert!(!scene.node(0).cordoned && !scene.node(0).is_well());
    scene.wait(HOUR);
    assert!(scene.all_run(1));
}

#[test]
fn a_rollback_while_every_node_is_briefly_not_ready_takes_them_one_at_a_time() {
    let mut scene = Scene::workers(6, 1, None);
    scene.push(Quality::Good, 450);
    scene.after(Event::AllNotReadyFor(Worker, 20), 2);
    scene.after(Event::RollBack(Worker), 30);
    assert_eq!(scene.aimed_at(0).len(), 1);
    scene.wait(HOUR);
    assert!(scene.all_run(0));
}

#[test]
fn a_config_that_kills_every_node_later_is_undone_by_a_deletion_or_by_an_edit() {
    for (undo, mended) in [
        (Event::UndoPush(Worker), 0),
        (
            Event::Push {
                pool: Worker,
                quality: Quality::Good,
                needs_drain: true,
            },
            2,
        ),
    ] {
        let mut scene = Scene::workers(2, 2, None);
        scene.push(Quality::KillsNodeLater, 400);
        assert!(!scene.node(0).is_well() && !scene.node(1).is_well());
        scene.after(undo, HOUR);
        assert!(scene.all_run(mended));
    }
}

#[test]
fn a_rollback_by_the_policy_waits_at_a_closed_gate_until_an_administrator_asks_for_it() {
    let policy = PolicySpec {
        canaries: 0,
        has_gate: true,
        limits_drains: true,
        ..CANARY_AND_ROLLBACK
    };
    let mut scene = Scene::workers(2, 2, Some(policy));
    scene.after(Event::BlockDrainFor(Pick::Any(1), 3 * HOUR), 0);
    scene.push(Quality::ClosesGate, 4 * HOUR);
    assert_eq!(
        (scene.state(), scene.aimed_at(0)),
        ("GateClosed", vec!["node-1"])
    );
    scene.0.roll_back_to_first(Worker);
    scene.wait(HOUR);
    assert!(scene.all_run(0));
}

#[test]
fn a_mended_config_replaces_the_bad_one_on_its_canary_although_that_closed_the_gate() {
    let mut scene = Scene::workers(
        3,
        1,
        Some(PolicySpec {
            has_gate: true,
            ..CANARY_AND_ROLLBACK
        }),
    );
    scene.push(Quality::ClosesGate, 100);
    scene.push(Quality::Good, HOUR);
    assert_eq!(scene.aimed_at(1), ["node-0"]);
    assert!(scene.all_run(2));
}

#[test]
fn a_moment_of_disk_pressure_on_a_node_that_has_long_been_well_fails_nothing() {
    let mut scene = Scene::workers(
        3,
        1,
        Some(PolicySpec {
            canaries: 0,
            ..CANARY_AND_ROLLBACK
        }),
    );
    // Its Ready condition last changed just after its update, and more than nodeTimeout ago.
    scene.push(Quality::Good, 30);
    scene.after(Event::SetPaused(Worker, true), HOUR);
    scene.after(Event::DiskPressureFor(Pick::Any(0), 1), 10);
    scene.after(Event::SetPaused(Worker, false), HOUR);
    assert!(scene.all_run(1));
}

#[test]
fn a_drain_that_the_policy_allows_fails_nothing_and_a_longer_one_does() {
    for (blocked_for, ends_on) in [(90 * 60, 1), (3 * HOUR, 0)] {
        let mut scene = Scene::workers(
            2,
            1,
            Some(PolicySpec {
                limits_drains: true,
                ..CANARY_AND_ROLLBACK
            }),
        );
        scene.after(Event::BlockDrainFor(Pick::Any(0), blocked_for), 0);
        scene.push(Quality::Good, 80 * 60);
        assert!(
            scene.node(0).has_failed(),
            "the daemon reports the drain after an hour"
        );
        scene.wait(4 * HOUR);
        assert!(scene.all_run(ends_on));
    }
}

#[test]
fn time_spent_waiting_for_admission_counts_against_no_node() {
    let mut scene = Scene::workers(2, 1, Some(CANARY_AND_ROLLBACK));
    scene.push(Quality::Good, SETTLE + 1);
    scene.after(Event::SetCordon(Pick::Any(1), true), 2 * HOUR);
    assert!(scene.node(0).awaits_admission());
    scene.after(Event::SetCordon(Pick::Any(1), false), HOUR);
    assert!(scene.all_run(1));
}

#[test]
fn a_reclaimed_canary_is_replaced_unless_it_was_unwell_first() {
    for (quality, ends_on) in [(Quality::Good, 1), (Quality::KillsNode, 0)] {
        let mut scene = Scene::workers(3, 1, Some(CANARY_AND_ROLLBACK));
        scene.push(quality, 100);
        scene.after(Event::Reclaim(Pick::Latest, 1000), HOUR);
        assert!(scene.all_run(ends_on));
        assert_eq!(scene.aimed_at(1).len(), if ends_on == 1 { 3 } else { 1 });
    }
}

#[test]
fn two_nodes_that_vanish_unwell_halt_a_pool_without_a_policy_also_across_a_restart() {
    let mut scene = Scene::workers(6, 1, None);
    scene.push(Quality::KillsNode, 100);
    for _ in 0..3 {
        scene.after(Event::ReplaceUnready, 0);
        scene.after(Event::RestartController, 100);
    }
    assert_eq!((scene.state(), scene.aimed_at(1).len()), ("Halted", 2));
    scene.after(Event::Retry(Worker), 100);
    assert_eq!(scene.aimed_at(1).len(), 3);
}

#[test]
fn a_break_restarts_the_soak_and_a_restart_of_the_controller_does_not() {
    let mut scene = Scene::workers(2, 2, Some(CANARY_AND_ROLLBACK));
    scene.push(Quality::Good, 300);
    scene.after(Event::NotReadyFor(Pick::Latest, 1), 200);
    scene.after(Event::RestartController, SOAK - 210);
    assert_eq!(
        (scene.state(), scene.aimed_at(1)),
        ("Soaking", vec!["node-0"])
    );
    scene.wait(20);
    assert_eq!(scene.aimed_at(1), ["node-0", "node-1"]);
}

#[test]
fn a_fix_that_fails_during_a_rollback_leads_back_past_the_config_that_was_rolled_back() {
    let mut scene = Scene::workers(4, 1, Some(CANARY_AND_ROLLBACK));
    scene.push(Quality::Good, HOUR);
    scene.after(Event::RollBack(Worker), 70);
    scene.push(Quality::FailsUpdate, HOUR);
    assert!(scene.all_run(0));

    // Nor does it come back when the inputs render to it again.
    scene.after(Event::UndoPush(Worker), HOUR);
    assert!(scene.all_run(0));
    scene.after(Event::Retry(Worker), HOUR);
    assert!(scene.all_run(1));
}

#[test]
fn a_node_that_is_not_ready_is_excused_only_after_the_timeout() {
    let mut scene = Scene::workers(3, 2, None);
    scene.after(Event::Die(Pick::Any(2)), 0);
    scene.push(Quality::Good, 1700);
    assert_eq!(scene.record()["history"][0]["config"], Worker.config(0));
    scene.wait(200);
    assert_eq!(scene.record()["history"][0]["config"], Worker.config(1));
}

#[test]
fn a_failure_after_the_end_only_halts() {
    let mut scene = Scene::workers(
        2,
        2,
        Some(PolicySpec {
            canaries: 0,
            ..CANARY_AND_ROLLBACK
        }),
    );
    scene.after(Event::SetHold(Pick::Any(1), true), 0);
    scene.push(Quality::Good, HOUR);
    assert_eq!(scene.state(), "Held");
    scene
        .0
        .world
        .api
        .configs
        .get_mut(&Worker.config(1))
        .unwrap()
        .quality = Quality::FailsUpdate;
    scene.after(Event::SetHold(Pick::Any(1), false), HOUR);
    assert_eq!(
        (scene.state(), scene.aimed_at(0)),
        ("Halted", NOBODY.to_vec())
    );
}

#[test]
fn an_object_that_is_made_again_within_the_settle_time_changes_nothing_in_a_soak_or_a_rollback() {
    for quality in [Quality::Good, Quality::FailsUpdate] {
        let mut scene = Scene::workers(3, 1, Some(CANARY_AND_ROLLBACK));
        scene.push(quality, 200);
        let (before, starts) = (scene.record(), scene.0.world.starts.len());
        for object in [Object::Config, Object::Policy, Object::Pool] {
            scene.after(Event::Recreate(object, Worker), 20);
        }
        for field in ["rollout", "rollback", "history", "rejected", "target"] {
            assert_eq!(scene.record()[field], before[field]);
        }
        assert_eq!(scene.0.world.starts.len(), starts);
    }
}

#[test]
fn the_control_plane_keeps_its_majority_and_a_replacement_that_joins_first_needs_no_accept() {
    let mut scene = Scene::of(Setup {
        masters: 3,
        workers: 1,
        budget: 3,
        policy: None,
    });
    scene.after(Event::Join(Master), HOUR);
    scene.after(Event::Delete(Pick::Any(0)), 10);
    scene.after(
        Event::Push {
            pool: Master,
            quality: Quality::Good,
            needs_drain: true,
        },
        30,
    );
    assert_eq!(
        scene
            .0
            .world
            .api
            .members(Master)
            .filter(|node| !node.is_done())
            .count(),
        1
    );
    scene.wait(HOUR);
    assert_eq!(scene.0.world.reports[&Master].state, "Done");
}

#[test]
fn the_record_of_five_thousand_nodes_stays_small_when_all_that_start_die() {
    let mut scene = Scene::workers(1, 500, None);
    scene.after(Event::SetPaused(Worker, true), 0);
    let mut controller = scene.0.world.controller.clone();
    scene.push(Quality::Good, 2 * SETTLE);
    let api = &scene.0.world.api;
    controller.catch_up(api);
    let rollout = scene.record()["rollout"]["id"].clone();
    for number in 1..5000 {
        let mut node = NodeObject {
            name: format!("node-{number}.{}", "x".repeat(50)),
            ..scene.node(0).clone()
        };
        let observe = |controller: &mut crate::controller::Controller, node: &NodeObject| {
            controller.fleet.observe(
                serde_json::from_value(node.to_json()).unwrap(),
                timestamp(api.now),
            )
        };
        node.set(DESIRED, &Worker.config(1));
        node.set("mco-rs.dev/turn", &json!({"rollout": rollout}).to_string());
        observe(&mut controller, &node);
        node.set(CURRENT, &Worker.config(1));
        node.version += 1;
        node.ready = Condition {
            is_good: false,
            since: api.now,
        };
        observe(&mut controller, &node);
        if number % 10 == 0 {
            controller.fleet.remove(&node.name);
        }
    }
    controller.decide(api);
    let later = Api {
        now: api.now + 2 * SETTLE,
        ..api.clone()
    };
    let record = controller
        .decide(&later)
        .pools
        .remove("worker")
        .unwrap()
        .record;
    assert_eq!(record.rollout.as_ref().unwrap().vanished().len(), 20);
    assert!(
        record.to_json().len() < 16 << 10,
        "{} bytes",
        record.to_json().len()
    );
}

#[test]
fn a_drain_that_is_admitted_again_after_an_hour_fails_nothing() {
    let mut scene = Scene::workers(
        2,
        1,
        Some(PolicySpec {
            limits_drains: true,
            ..CANARY_AND_ROLLBACK
        }),
    );
    scene.after(Event::BlockDrainFor(Pick::Any(0), 90 * 60), 0);
    scene.push(Quality::Good, 80 * 60);
    scene.after(Event::SetCordon(Pick::Any(0), false), HOUR);
    assert!(scene.all_run(1));
}

#[test]
fn a_retry_that_was_left_on_a_healthy_node_does_not_take_it_past_a_halt() {
    let mut scene = Scene::workers(3, 2, Some(PolicySpec::default()));
    scene
        .0
        .world
        .edit_node("node-1", |node| node.set(RETRY, "requested"));
    scene.push(Quality::FailsUpdate, 200);
    scene.after(Event::SetBudget(Worker, 3), HOUR);
    assert_eq!(
        (scene.state(), scene.aimed_at(1)),
        ("Halted", vec!["node-0", "node-2"])
    );
}
