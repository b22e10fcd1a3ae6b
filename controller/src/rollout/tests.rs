//! The decision, fed through the real index.

use std::collections::{BTreeMap, VecDeque};

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use mco_crds::Selector;
use mco_crds::names::{annotation, label};
use mco_render::pool::{Budget, Node, control_plane_cap};
use proptest::prelude::*;
use serde_json::json;

use super::decide::{Action, Orders, decide};
use super::write::Write;
use crate::observe::Fleet;

/// A node as the API server has it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Machine {
    pub(crate) name: String,
    pub(crate) version: u32,
    pub(crate) pools: Vec<&'static str>,
    pub(crate) control_plane: bool,
    pub(crate) zone: Option<&'static str>,
    pub(crate) created: u8,
    pub(crate) current: String,
    pub(crate) desired: String,
    pub(crate) state: &'static str,
    pub(crate) not_ready: bool,
    pub(crate) cordoned: bool,
    pub(crate) drained: bool,
    pub(crate) tainted: bool,
}

/// A healthy worker that runs `old`.
pub(crate) fn machine(name: &str) -> Machine {
    Machine {
        name: name.into(),
        pools: vec!["worker"],
        current: "old".into(),
        desired: "old".into(),
        state: "Done",
        ..Machine::default()
    }
}

fn master(name: &str) -> Machine {
    Machine {
        pools: vec!["master"],
        control_plane: true,
        ..machine(name)
    }
}

impl Machine {
    pub(crate) fn moving(self, desired: &str, state: &'static str) -> Self {
        Self {
            desired: desired.into(),
            state,
            ..self
        }
    }

    fn is_down(&self) -> bool {
        self.not_ready || self.cordoned || self.current != self.desired || self.state != "Done"
    }

    fn node(&self) -> Node {
        let roles = self
            .pools
            .iter()
            .copied()
            .chain(self.control_plane.then_some(label::CONTROL_PLANE));
        let labels: BTreeMap<_, _> = roles
            .map(|role| (role, ""))
            .chain(self.zone.map(|zone| (label::ZONE, zone)))
            .collect();
        let taint = json!({"key": "UpdateInProgress", "effect": "PreferNoSchedule"});
        let node = json!({
            "metadata": {
                "name": self.name, "resourceVersion": self.version.to_string(), "labels": labels,
                "creationTimestamp": format!("2026-01-01T00:00:{:02}Z", self.created),
                "annotations": {
                    annotation::CURRENT_CONFIG: self.current, annotation::DESIRED_CONFIG: self.desired, annotation::STATE: self.state,
                    annotation::DESIRED_DRAIN: if self.drained { "drain-x" } else { "uncordon-x" },
                },
            },
            "spec": {"unschedulable": self.cordoned || self.drained, "taints": Vec::from_iter(self.tainted.then_some(taint))},
            "status": {"conditions": [{"type": "Ready", "status": if self.not_ready { "Unknown" } else { "True" }}]},
        });
        serde_json::from_value(node).unwrap()
    }
}

pub(crate) fn fleet(machines: &[Machine]) -> Fleet {
    let mut fleet = Fleet::default();
    let selector = |name: &str| {
        Selector::new(Some(
            &serde_json::from_value(json!({"matchLabels": {name: ""}})).unwrap(),
        ))
        .ok()
    };
    fleet.sort_by(
        ["master", "worker", "infra", "gpu"]
            .into_iter()
            .map(|name| (name, selector(name)))
            .collect(),
    );
    for machine in machines {
        fleet.observe(machine.node());
    }
    fleet
}

fn orders(target: &str, budget: i32) -> BTreeMap<&str, Orders<'_>> {
    let budget = Budget::new(Some(&IntOrString::Int(budget))).unwrap();
    ["master", "worker", "infra"]
        .map(|pool| {
            (
                pool,
                Orders {
                    target,
                    budget,
                    rejected: None,
                    permit: None,
                },
            )
        })
        .into()
}

fn starts_in(fleet: &Fleet, budget: i32) -> Vec<String> {
    let actions = decide(fleet, &orders("new", budget), 100).into_iter();
    actions
        .filter(|(_, action)| matches!(action, Action::Start { .. }))
        .map(|(node, _)| node)
        .collect()
}

fn starts(machines: &[Machine], budget: i32) -> Vec<String> {
    starts_in(&fleet(machines), budget)
}

const NONE: [&str; 0] = [];

#[test]
fn nodes_go_by_zone_then_age_and_those_without_a_zone_last() {
    let at = |name, zone, created| Machine {
        zone,
        created,
        ..machine(name)
    };
    let tainted = Machine {
        tainted: true,
        ..at("d", Some("a"), 2)
    };
    assert_eq!(
        starts(
            &[
                at("a", None, 0),
                at("b", Some("b"), 1),
                at("c", Some("a"), 3),
                tainted
            ],
            9
        ),
        ["d", "c", "b", "a"]
    );
}

#[test]
fn whatever_is_out_of_service_uses_the_budget() {
    for other in [
        Machine {
            not_ready: true,
            ..machine("x")
        },
        Machine {
            cordoned: true,
            ..machine("x")
        },
        machine("x").moving("new", "Done"),
        machine("x").moving("new", "Working"),
        machine("x").moving("new", "Degraded"),
        Machine {
            pools: vec!["infra", "gpu"],
            not_ready: true,
            ..machine("x")
        },
    ] {
        let infra = |machine: Machine| {
            if machine.pools.len() > 1 {
                machine
            } else {
                Machine {
                    pools: vec!["infra"],
                    ..machine
                }
            }
        };
        assert_eq!(
            starts(&[machine("a"), machine("b"), other.clone()].map(infra), 2),
            ["a"],
            "{other:?}"
        );
    }
}

#[test]
fn an_unclaimed_node_is_outside_the_budget_and_is_left_alone() {
    let fleet = fleet(&[
        machine("a"),
        Machine {
            state: "",
            not_ready: true,
            ..machine("x")
        },
    ]);
    assert_eq!(
        decide(&fleet, &orders("new", 1), 9)
            .into_iter()
            .map(|(node, _)| node)
            .collect::<Vec<_>>(),
        ["a"]
    );
}

#[test]
fn a_node_that_failed_on_another_config_goes_first() {
    let failed = || machine("x").moving("bad", "Degraded");
    assert_eq!(starts(&[machine("a"), failed()], 1), ["x"]);
    assert_eq!(
        starts(
            &[
                machine("a"),
                Machine {
                    drained: true,
                    ..failed()
                }
            ],
            1
        ),
        ["x"]
    );
    assert_eq!(
        starts(
            &[
                machine("a"),
                Machine {
                    cordoned: true,
                    ..failed()
                }
            ],
            1
        ),
        NONE,
        "an administrator's cordon holds it"
    );

    let down = Machine {
        not_ready: true,
        ..machine("a")
    };
    assert_eq!(
        starts(
            &[
                down.clone(),
                Machine {
                    drained: true,
                    ..failed()
                }
            ],
            1
        ),
        ["x"],
        "it is down already"
    );
    assert_eq!(
        starts(&[down, failed()], 1),
        NONE,
        "it is in service, and the budget is spent"
    );
}

#[test]
fn a_node_under_way_is_turned_round_unless_the_pool_is_over_budget() {
    let under_way = |name| machine(name).moving("other", "Working");
    assert_eq!(starts(&[machine("a"), under_way("x")], 1), ["x"]);
    assert_eq!(starts(&[under_way("x"), under_way("y")], 1), NONE);
}

#[test]
fn the_control_plane_keeps_its_majority_across_pools() {
    let masters = |count| {
        (0..count)
            .map(|index| master(&format!("m{index}")))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [1, 2, 3, 4, 5].map(|count| starts(&masters(count), 9).len()),
        [1, 1, 1, 1, 2]
    );

    let elsewhere = Machine {
        pools: vec!["infra"],
        ..master("i")
    };
    assert_eq!(starts(&[master("a"), master("b"), elsewhere], 9).len(), 1);
    let unclaimed = Machine {
        state: "",
        not_ready: true,
        pools: vec![],
        ..master("x")
    };
    assert_eq!(
        starts(&[master("a"), master("b"), unclaimed.clone()], 9),
        NONE
    );
    let failed = Machine {
        drained: true,
        ..master("b").moving("bad", "Degraded")
    };
    assert_eq!(
        starts(&[master("a"), failed, unclaimed], 9),
        NONE,
        "a second reboot would cost etcd its majority"
    );
}

#[test]
fn the_taint_is_on_exactly_the_nodes_that_wait() {
    let tainted = |machine| Machine {
        tainted: true,
        ..machine
    };
    let machines = [
        machine("starts"),
        machine("waits"),
        tainted(machine("waits-already")),
        tainted(Machine {
            current: "new".into(),
            ..machine("finished").moving("new", "Done")
        }),
        tainted(Machine {
            pools: vec![],
            ..machine("poolless")
        }),
        tainted(Machine {
            pools: vec!["gpu"],
            ..machine("held")
        }),
    ];
    let actions: BTreeMap<_, _> = decide(&fleet(&machines), &orders("new", 1), 9)
        .into_iter()
        .collect();
    let start = Action::Start {
        pool: "worker".into(),
        target: "new".into(),
        is_judged: false,
    };
    let expected = [
        ("starts", start),
        ("waits", Action::Taint),
        ("finished", Action::Untaint),
        ("poolless", Action::Untaint),
    ];
    assert_eq!(
        actions,
        expected
            .map(|(node, action)| (node.to_owned(), action))
            .into()
    );
}

#[test]
fn a_write_holds_its_place_until_the_node_changes_even_across_a_new_list() {
    let mut fleet = fleet(&[
        machine("a"),
        machine("b"),
        Machine {
            not_ready: true,
            ..machine("gone")
        },
    ]);
    Write::begin(
        &mut fleet,
        "a".into(),
        Action::Start {
            pool: "worker".into(),
            target: "new".into(),
            is_judged: false,
        },
    );
    assert_eq!(starts_in(&fleet, 2), NONE);

    fleet.begin_list();
    assert!(!fleet.observe(machine("a").node()) && !fleet.observe(machine("b").node()));
    fleet.end_list();
    assert_eq!(
        (starts_in(&fleet, 1), starts_in(&fleet, 2)),
        (vec![], vec!["b".into()])
    );

    assert!(
        !fleet.observe(
            Machine {
                version: 1,
                ..machine("b")
            }
            .node()
        ),
        "a heartbeat wakes nobody"
    );
    assert!(
        fleet.observe(
            Machine {
                version: 1,
                ..machine("a")
            }
            .node()
        ),
        "unless it voids a write"
    );
    assert_eq!(starts_in(&fleet, 1), ["a"]);
}

/// A cluster in which writes and watch events are delayed at will.
struct World {
    machines: Vec<Machine>,
    fleet: Fleet,
    events: VecDeque<Machine>,
    writes: Vec<(usize, u32, Action)>,
    target: &'static str,
    budget: i32,
}

impl World {
    fn change(&mut self, index: usize, change: impl FnOnce(&mut Machine)) {
        let machine = &mut self.machines[index];
        change(machine);
        machine.version += 1;
        self.events.push_back(machine.clone());
    }

    fn step(&mut self, kind: u8, pick: usize) {
        let index = pick % self.machines.len();
        match kind {
            0 | 1 => {
                for (name, action) in
                    decide(&self.fleet, &orders(self.target, self.budget), 1 + pick % 4)
                {
                    let version = self
                        .fleet
                        .node(&name)
                        .unwrap()
                        .resource_version
                        .parse()
                        .unwrap();
                    self.writes
                        .push((name.parse().unwrap(), version, action.clone()));
                    Write::begin(&mut self.fleet, name, action);
                }
            }
            2 | 3 if !self.writes.is_empty() => {
                let (index, version, action) = self.writes.swap_remove(pick % self.writes.len());
                if self.machines[index].version == version {
                    self.change(index, |machine| {
                        machine.tainted = action == Action::Taint;
                        if let Action::Start { target, .. } = action {
                            machine.desired = target;
                        }
                    });
                }
            }
            4 | 5 => drop(
                self.events
                    .pop_front()
                    .map(|machine| self.fleet.observe(machine.node())),
            ),
            6 if self.machines[index].is_down() => self.change(index, |machine| {
                machine.current.clone_from(&machine.desired)
            }),
            7 => self.change(index, |_heartbeat| {}),
            8 => self.target = ["old", "new", "newer"][pick % 3],
            _ => {}
        }
    }

    fn down(&self, control_plane: bool) -> usize {
        self.machines
            .iter()
            .filter(|machine| machine.control_plane == control_plane && machine.is_down())
            .count()
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn the_budget_holds_however_stale_the_cache_and_the_rollout_ends(
        (masters, workers, budget) in (1..6usize, 1..8usize, 1..4),
        steps in proptest::collection::vec((0..9u8, 0..60usize), 0..200),
    ) {
        let name = |index: usize| index.to_string();
        let machines: Vec<_> = (0..masters + workers).map(|i| if i < masters { master(&name(i)) } else { machine(&name(i)) }).collect();
        let mut world = World { fleet: fleet(&machines), machines, events: VecDeque::new(), writes: vec![], target: "new", budget };
        let calm = (0..12 * 20).flat_map(|pick| [0, 2, 2, 4, 4, 6].map(|kind| (kind, pick)));
        for (kind, pick) in steps.into_iter().chain(calm) {
            world.step(kind, pick);
            prop_assert!(world.down(false) <= budget as usize);
            prop_assert!(world.down(true) <= control_plane_cap(masters).min(budget as usize));
        }
        prop_assert!(world.machines.iter().all(|machine| machine.current == world.target && !machine.tainted));
    }
}
