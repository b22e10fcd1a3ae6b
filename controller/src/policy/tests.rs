//! The ruling, fed through the real index into the rollout's own decision.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use mco_render::pool::{Budget, control_plane_cap};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::decide::State;
use super::gates::Reading;
use super::*;
use crate::observe::Pool;
use crate::rollout::decide::{Action, Orders, decide};
use crate::rollout::tests::{Machine, fleet, machine};

/// The pool `worker` on its way from `old` to `new`.
struct Story {
    machines: Vec<Machine>,
    rules: Rules,
    pool: Pool,
    budget: i32,
    reading: Option<Reading>,
    now: Timestamp,
}

impl Story {
    fn new(spec: Value, machines: Vec<Machine>, budget: i32) -> Self {
        let pool = json!({"metadata": {}, "spec": {"configuration": {"name": "new"}}, "status": {"configuration": {"name": "old"}}});
        let rules = Rules::new(
            serde_json::from_str(&json!({"metadata": {}, "spec": spec}).to_string()).unwrap(),
        );
        let pool = Pool::new(serde_json::from_str(&pool.to_string()).unwrap());
        Self {
            machines,
            rules,
            pool,
            budget,
            reading: None,
            now: "2027-01-04T00:00:00Z".parse().unwrap(),
        }
    }

    /// Rules, carries that out, and returns the ruling with the nodes that were started.
    fn pass(&mut self) -> (Ruling, Vec<usize>) {
        let mut fleet = fleet(&self.machines);
        fleet.order_by(
            self.rules
                .policy
                .iter()
                .map(|policy| ("worker".into(), policy.order.clone()))
                .collect(),
        );
        let (rules, pool, reading, now) =
            (&self.rules, &self.pool, self.reading.as_ref(), self.now);
        let ruling = Facts {
            name: "worker",
            rules,
            pool,
            fleet: &fleet,
            reading,
            can_go_back: true,
            now,
        }
        .decide();
        let (target, rejected) = (
            pool.spec.target.name.clone(),
            pool.rollback.as_ref().map(|it| &*it.from),
        );
        let budget = Budget::new(Some(&IntOrString::Int(self.budget))).unwrap();
        let actions = decide(
            &fleet,
            &[(
                "worker",
                Orders {
                    target: &target,
                    budget,
                    rejected,
                    permit: Some(&ruling.permit),
                },
            )]
            .into(),
            100,
        );
        let starts = actions
            .into_iter()
            .filter(|(_, action)| matches!(action, Action::Start { .. }));
        let started: Vec<usize> = starts.map(|(name, _)| name.parse().unwrap()).collect();
        for index in &started {
            self.machines[*index] = self.machines[*index].clone().moving(&target, "Working");
        }
        self.rules.status = ruling.status.clone();
        if let Some(rollback) = ruling.rollback.clone() {
            self.pool.spec.target.name = rollback.to.clone();
            self.pool.rollback = Some(rollback);
        }
        (ruling, started)
    }

    fn after(&mut self, minutes: i64) -> (State, Vec<usize>) {
        self.now += SignedDuration::from_mins(minutes);
        let started = (0..4).flat_map(|_| self.pass().1).collect();
        (self.pass().0.state, started)
    }

    fn finish(&mut self, index: usize) {
        let machine = &mut self.machines[index];
        (machine.current, machine.state) = (machine.desired.clone(), "Done");
    }

    fn read_gates(&mut self, closed: Option<&str>) {
        let due = self.pass().0.gates_due;
        self.reading = due.map(|moment| Reading {
            moment,
            at: self.now,
            closed: closed.map(Into::into),
        });
    }
}

fn workers(count: usize) -> Vec<Machine> {
    (0..count)
        .map(|index| machine(&index.to_string()))
        .collect()
}

#[test]
fn a_break_restarts_the_soak_and_a_canary_that_stays_away_is_rescued() {
    let mut story = Story::new(
        json!({"canary": {"soak": "10m"}, "onFailure": "Rollback"}),
        workers(3),
        2,
    );
    assert_eq!(story.after(0), (State::Canary, vec![0]));
    story.finish(0);
    assert_eq!(
        [story.after(0), story.after(9)],
        [(State::Soaking, vec![]), (State::Soaking, vec![])]
    );
    story.machines[0].not_ready = true;
    story.after(0);
    story.machines[0].not_ready = false;
    assert_eq!([story.after(0).0, story.after(9).0], [State::Soaking; 2]);

    story.machines[0].not_ready = true;
    assert_eq!(story.after(30), (State::RollingBack, vec![0]));
    assert_eq!(story.machines[0].desired, "old");
}

#[test]
fn a_canary_that_cannot_start_gives_up_its_place_and_one_that_has_started_does_not() {
    let mut story = Story::new(
        json!({"canary": {}, "nodeTimeout": "2h", "windows": [{"start": "01:00", "end": "02:00"}]}),
        workers(3),
        3,
    );
    assert_eq!(story.after(0), (State::OutsideWindow, vec![]));
    story.machines[0].cordoned = true;
    assert_eq!(story.after(60), (State::Canary, vec![1]));
    (story.machines[0].cordoned, story.machines[1].cordoned) = (false, true);
    assert_eq!(story.after(1), (State::Canary, vec![]));
}

#[test]
fn a_gate_opens_only_by_a_fresh_look_after_the_last_node_has_finished() {
    let gates = json!([{"name": "g", "pods": {"selector": {"matchLabels": {"a": "b"}}}}]);
    let mut story = Story::new(json!({"gates": gates}), workers(3), 1);
    story.read_gates(None);
    assert_eq!(
        story.after(1).1,
        Vec::<usize>::new(),
        "that look is too old"
    );
    story.read_gates(None);
    assert_eq!(story.after(0).1, [0]);
    story.read_gates(None);
    story.finish(0);
    assert_eq!(
        story.after(0).1,
        Vec::<usize>::new(),
        "that look came before"
    );
    story.read_gates(Some("no"));
    assert_eq!(story.after(0), (State::GateClosed, vec![]));
}

#[test]
fn a_failure_after_the_end_rolls_nothing_back_even_if_a_node_was_kept_out() {
    let mut story = Story::new(json!({"onFailure": "Rollback"}), workers(2), 2);
    story.machines[1].cordoned = true;
    story.after(0);
    story.finish(0);
    story.after(0);
    story.machines[0].not_ready = true;
    assert_eq!(story.after(600).0, State::Blocked);
    story.machines[0].state = "Degraded";
    assert_eq!(
        (story.after(0).0, &story.pool.rollback),
        (State::Halted, &None)
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200, rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_policy_exceeds_the_budget_or_the_control_planes_cap_or_lets_a_node_past_the_canaries_or_a_window(
        nodes in prop::collection::vec((prop::bool::weighted(0.4), 0..3usize), 1..9),
        (budget, canaries, rolls_back, by_zone, windowed) in (1..5, 0..4usize, any::<bool>(), any::<bool>(), any::<bool>()),
        steps in prop::collection::vec((0..10u8, 0..9usize), 0..60),
    ) {
        let mut spec = json!({"order": {"oneZoneAtATime": by_zone}, "onFailure": if rolls_back { "Rollback" } else { "Halt" }});
        spec["canary"] = json!((canaries > 0).then(|| json!({"nodes": canaries, "soak": "5m"})));
        spec["windows"] = windowed.then(|| json!({"start": "00:20", "end": "00:50"})).into_iter().collect();
        let place = |(machine, (control_plane, zone)): (_, &(bool, usize))| Machine { control_plane: *control_plane, zone: Some(["a", "b", "c"][*zone]), ..machine };
        let mut story = Story::new(spec, workers(nodes.len()).into_iter().zip(&nodes).map(place).collect(), budget);
        let (cap, opens) = (control_plane_cap(nodes.iter().filter(|node| node.0).count()), story.now + SignedDuration::from_mins(20));
        // A node that failed and is back in service uses no budget once the pool has left that config.
        let is_down = |machine: &Machine| machine.not_ready || machine.cordoned || machine.state == "Working";

        for (step, pick) in steps {
            let index = pick % nodes.len();
            match step {
                0..4 if story.machines[index].state == "Working" => story.finish(index),
                4 if story.machines[index].state == "Working" => story.machines[index].state = "Degraded",
                5 if pick < 3 => story.machines[index].not_ready ^= true,
                6 | 7 => story.now += SignedDuration::from_mins(4),
                _ => {}
            }
            let (before, was_soaked) = (story.machines.clone(), story.rules.status.rollout.soaked);
            let started = story.pass().1;
            let fresh: Vec<_> = started.iter().map(|index| &before[*index]).filter(|machine| !is_down(machine)).collect();
            if fresh.is_empty() {
                continue;
            }
            let down = || story.machines.iter().filter(|machine| is_down(machine));
            prop_assert!(down().count() <= budget as usize);
            prop_assert!(fresh.iter().all(|it| !it.control_plane) || down().filter(|it| it.control_plane).count() <= cap);
            prop_assert!(!by_zone || down().filter(|it| it.state == "Working").all(|it| it.zone == fresh[0].zone));
            if story.pool.rollback.is_none() {
                prop_assert!(!windowed || (opens..opens + SignedDuration::from_mins(30)).contains(&story.now));
                prop_assert!(canaries == 0 || was_soaked || story.machines.iter().filter(|it| it.desired == "new").count() <= canaries);
            }
        }
    }
}
