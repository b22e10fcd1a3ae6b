//! The mutants: each one removes a single protection from the product's source.
//!
//! A mutant finds its guard by exact text. When that text changes, the test in `mutants.rs` fails,
//! and the entry here must follow. The invariants and the promises are numbered as in
//! `docs/reference/guarantees.md`.

use crate::mutation::Mutation;
use crate::scenario::Scenario;

/// A mutant that both a fault run and the model checker must catch.
pub(crate) struct InvariantMutant {
    /// The number of the invariant that the mutant breaks.
    pub(crate) invariant: u8,
    pub(crate) mutation: Mutation,
    /// The scenario whose fault run must catch the mutant.
    pub(crate) scenario: Scenario,
    /// The test in `tests/tests/model` that must catch the mutant.
    pub(crate) model_test: &'static str,
}

/// A mutant that the fleet simulator must catch.
pub(crate) struct PromiseMutant {
    /// The number of the promise that the mutant breaks.
    pub(crate) promise: u8,
    pub(crate) mutation: Mutation,
}

pub(crate) const INVARIANT_MUTANTS: &[InvariantMutant] = &[
    // Removes the version gate, so the controller renders from a ControllerConfig of any version.
    InvariantMutant {
        invariant: 1,
        mutation: Mutation {
            file: "controller/src/configs/version_gate.rs",
            guard: "Some(version) if version == controller_version => return Ok(()),",
            without: "Some(version) if !version.is_empty() => return Ok(()),",
        },
        scenario: Scenario::Upgrade,
        model_test: "an_upgrade_in_either_order",
    },
    // Raises the cap on unavailable control-plane nodes by one.
    InvariantMutant {
        invariant: 2,
        mutation: Mutation {
            file: "libs/rollout/src/schedule/control_plane_budget.rs",
            guard: "control_plane_cap(nodes + missing),",
            without: "control_plane_cap(nodes + missing) + 1,",
        },
        scenario: Scenario::Upgrade,
        model_test: "an_upgrade_in_either_order",
    },
    // Removes the operator's check that a pool's target was rendered from the ControllerConfig that
    // the operator last wrote.
    InvariantMutant {
        invariant: 3,
        mutation: Mutation {
            file: "operator/src/pool.rs",
            guard: "from.controller_config == *written && ",
            without: "written.generation > 0 && ",
        },
        scenario: Scenario::Upgrade,
        model_test: "an_upgrade_in_either_order",
    },
    // Accepts a release that fails its preconditions, although nobody forced the update.
    InvariantMutant {
        invariant: 4,
        mutation: Mutation {
            file: "libs/cluster-version/src/decide/preconditions.rs",
            guard: "if !request.force {",
            without: "if !request.force && summary.is_empty() {",
        },
        scenario: Scenario::Release,
        model_test: "a_downgrade",
    },
    // Removes the check that a cordon is ours before the controller lifts it.
    InvariantMutant {
        invariant: 5,
        mutation: Mutation {
            file: "libs/rollout/src/writes/drain.rs",
            guard: "if handshake.cordon == Some(CordonOwner::Ours) {",
            without: "if node.cordoned {",
        },
        scenario: Scenario::Rollout,
        model_test: "an_administrators_cordon",
    },
];

pub(crate) const PROMISE_MUTANTS: &[PromiseMutant] = &[
    // Admits a drain without counting the nodes that are already unavailable.
    PromiseMutant {
        promise: 1,
        mutation: Mutation {
            file: "libs/rollout/src/schedule/pool_budget.rs",
            guard: "Disruption::Drain => out_of_service + self.failed_waiting,",
            without: "Disruption::Drain => 0,",
        },
    },
    // Lets a node that has only just become unhealthy be disrupted outside the budget.
    PromiseMutant {
        promise: 1,
        mutation: Mutation {
            file: "libs/rollout/src/pool/health.rs",
            guard: "matches!(self, Self::Healthy | Self::RecentlyUnhealthy { .. })",
            without: "self == Self::Healthy",
        },
    },
    // Takes a node without a startup taint for a new one, even if it has been Ready.
    PromiseMutant {
        promise: 1,
        mutation: Mutation {
            file: "libs/rollout/src/fleet/newness.rs",
            guard: "Readiness::NotReady if is_unconfigured && has_never_been_ready(",
            without: "_ if is_unconfigured || has_never_been_ready(",
        },
    },
    // Forgets the nodes that one decision has started, when it checks the budget over all pools.
    PromiseMutant {
        promise: 1,
        mutation: Mutation {
            file: "libs/rollout/src/schedule/scheduler.rs",
            guard: "cluster_budget.take(candidate);",
            without: "let _ = cluster_budget;",
        },
    },
    // Never gives a NotReady node a turn, so an undo cannot reach a node that the change broke.
    PromiseMutant {
        promise: 2,
        mutation: Mutation {
            file: "libs/rollout/src/pool/priority.rs",
            guard: "match group.health {",
            without: "match group.health { _ if !node.healthy => None,",
        },
    },
    // Removes the waiver that lets a requested rollback pass a closed health gate.
    PromiseMutant {
        promise: 2,
        mutation: Mutation {
            file: "libs/rollout/src/schedule/rules.rs",
            guard: "priority != Priority::Routine || self.rollout.is_undoing();",
            without: "false;",
        },
    },
    // Counts a node that an autoscaler is removing as a failure of the rollout.
    PromiseMutant {
        promise: 3,
        mutation: Mutation {
            file: "libs/rollout/src/progress/setbacks.rs",
            guard: "details.state.leaving && !was_unhealthy_first && !has_setback",
            without: "false",
        },
    },
    // No longer fails a rollout when two of the nodes that it started vanish while unhealthy.
    PromiseMutant {
        promise: 3,
        mutation: Mutation {
            file: "libs/rollout/src/progress/failure.rs",
            guard: "VANISHED_FOR_FAILURE: usize = 2;",
            without: "VANISHED_FOR_FAILURE: usize = 99;",
        },
    },
    // Makes a rollout wait for a node that someone else has cordoned, instead of excusing it.
    PromiseMutant {
        promise: 4,
        mutation: Mutation {
            file: "libs/rollout/src/progress/completion.rs",
            guard: "node.is_cordoned_by_others()",
            without: "false",
        },
    },
    // Excuses a NotReady node at once, instead of after the node timeout.
    PromiseMutant {
        promise: 4,
        mutation: Mutation {
            file: "libs/rollout/src/progress/completion.rs",
            guard: "|| group.health.is_long_unhealthy()",
            without: "|| !node.healthy",
        },
    },
    // Gives a new node the target, although a canary is still proving that.
    PromiseMutant {
        promise: 4,
        mutation: Mutation {
            file: "libs/rollout/src/pool/new_nodes.rs",
            guard: "context.nodes.any(has_workloads_to_protect) && !is_going_back",
            without: "context.nodes.any(has_workloads_to_protect) && is_going_back",
        },
    },
    // Ignores the backup of the rollout record when another writer has erased the pool's copy.
    PromiseMutant {
        promise: 5,
        mutation: Mutation {
            file: "libs/rollout/src/record/load.rs",
            guard: "(None, Some(backup)) => LoadedRecord::new(backup.clone()),",
            without: "(None, Some(_)) => LoadedRecord::new(Record::new()),",
        },
    },
    // Removes the settle time, so an object that is deleted and created again moves nodes.
    PromiseMutant {
        promise: 6,
        mutation: Mutation {
            file: "libs/rollout/src/schedule/stop.rs",
            guard: "if !pool.settle.is_settled() {",
            without: "if false {",
        },
    },
    // No longer holds a pool whose nodes run a config that is missing from the cluster.
    PromiseMutant {
        promise: 6,
        mutation: Mutation {
            file: "libs/rollout/src/pool/holds.rs",
            guard: "if !is_known &&",
            without: "if false &&",
        },
    },
    // No longer counts missing control-plane nodes as unavailable.
    PromiseMutant {
        promise: 1,
        mutation: Mutation {
            file: "libs/rollout/src/pool/holds.rs",
            guard: "record.control_plane_size.saturating_sub(present)",
            without: "0",
        },
    },
    // Lets one pool's invalid rollout policy stop every pool.
    PromiseMutant {
        promise: 7,
        mutation: Mutation {
            file: "libs/rollout/src/schedule/stop.rs",
            guard: "if let Some(Err(error)) = pool.policy {",
            without: "if let Some(error) = \
                cluster.pools.iter().find_map(|any| any.policy?.as_ref().err()) {",
        },
    },
    // Reports that nodes are updating even when none is, which hides what the pool waits for.
    PromiseMutant {
        promise: 8,
        mutation: Mutation {
            file: "libs/rollout/src/status/select.rs",
            guard: "if findings.scheduled.moving_nodes > 0 ||",
            without: "if true ||",
        },
    },
];
