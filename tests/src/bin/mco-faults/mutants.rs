//! Shows that the checks can fail, by taking out the guards that they are there to watch.

use crate::mutation::Mutation;
use crate::program::Name;
use crate::run::{Run, Stroke};
use crate::stories::Story;

struct Mutant {
    invariant: u8,
    mutation: Mutation,
    story: Story,
    /// The model's test that must catch it.
    model: &'static str,
}

const MUTANTS: [Mutant; 5] = [
    Mutant {
        invariant: 1,
        mutation: Mutation {
            file: "controller/src/configs/gate.rs",
            guard: "Some(version) if version == own => None,",
            without: "Some(version) if !version.is_empty() => None,",
        },
        story: Story::Upgrade,
        model: "an_upgrade_in_either_order",
    },
    Mutant {
        invariant: 2,
        mutation: Mutation {
            file: "libs/rollout/src/moves/budget.rs",
            guard: "control_plane_cap(nodes + missing),",
            without: "control_plane_cap(nodes + missing) + 1,",
        },
        story: Story::Upgrade,
        model: "an_upgrade_in_either_order",
    },
    Mutant {
        invariant: 3,
        mutation: Mutation {
            file: "operator/src/pool.rs",
            guard: "from.controller_config == *written && ",
            without: "written.generation > 0 && ",
        },
        story: Story::Upgrade,
        model: "an_upgrade_in_either_order",
    },
    Mutant {
        invariant: 4,
        mutation: Mutation {
            file: "libs/cluster-version/src/decide/preconditions.rs",
            guard: "true if force =>",
            without: "true if force || !summary.is_empty() =>",
        },
        story: Story::Release,
        model: "a_downgrade",
    },
    Mutant {
        invariant: 5,
        mutation: Mutation {
            file: "libs/rollout/src/drain.rs",
            guard: "if handshake.cordon == Some(Cordon::Ours) {",
            without: "if node.cordoned {",
        },
        story: Story::Rollout,
        model: "an_administrators_cordon",
    },
];

/// Each with the number of the promise that it guards.
const PROMISE_MUTANTS: [(u8, Mutation); 14] = [
    (
        1,
        Mutation {
            file: "libs/rollout/src/moves/budget.rs",
            guard: "Ask::Admission => out_of_service + self.failed_in_queue,",
            without: "Ask::Admission => 0,",
        },
    ),
    (
        1,
        Mutation {
            file: "libs/rollout/src/survey.rs",
            guard: "matches!(self, Self::Well | Self::Unwell { .. })",
            without: "self == Self::Well",
        },
    ),
    (
        2,
        Mutation {
            file: "libs/rollout/src/moves/priority.rs",
            guard: "return self.of_unwell(group);",
            without: "return None;",
        },
    ),
    (
        2,
        Mutation {
            file: "libs/rollout/src/moves/rules.rs",
            guard: "priority < Priority::Routine || self.rollout.is_undoing();",
            without: "false;",
        },
    ),
    (
        3,
        Mutation {
            file: "libs/rollout/src/progress/failure.rs",
            guard: "member.state.leaving && !was_unwell_first && !is_on_record",
            without: "false",
        },
    ),
    (
        3,
        Mutation {
            file: "libs/rollout/src/progress/failure.rs",
            guard: "VANISHED_FOR_FAILURE: usize = 2;",
            without: "VANISHED_FOR_FAILURE: usize = 99;",
        },
    ),
    (
        4,
        Mutation {
            file: "libs/rollout/src/progress/completion.rs",
            guard: "node.is_cordoned_by_others()",
            without: "false",
        },
    ),
    (
        4,
        Mutation {
            file: "libs/rollout/src/progress/completion.rs",
            guard: "|| group.health.is_long_unwell()",
            without: "|| !node.ready",
        },
    ),
    (
        5,
        Mutation {
            file: "libs/rollout/src/record/storage.rs",
            guard: "(None, Some(backup)) => Loaded::new(backup.clone()),",
            without: "(None, Some(_)) => Loaded::new(Record::new()),",
        },
    ),
    (
        6,
        Mutation {
            file: "libs/rollout/src/moves/rules.rs",
            guard: "(pool.settle != Settle::Settled).then_some(Self::Settling)",
            without: "None",
        },
    ),
    (
        6,
        Mutation {
            file: "libs/rollout/src/progress/holds.rs",
            guard: "if !is_known {",
            without: "if false {",
        },
    ),
    (
        1,
        Mutation {
            file: "libs/rollout/src/progress/holds.rs",
            guard: "record.control_plane_size.saturating_sub(nodes)",
            without: "0",
        },
    ),
    (
        7,
        Mutation {
            file: "libs/rollout/src/moves/rules.rs",
            guard: "if let Some(Err(fault)) = pool.policy {",
            without: "if let Some(fault) = cluster.pools.iter().find_map(|any| any.policy?.as_ref().err()) {",
        },
    ),
    (
        8,
        Mutation {
            file: "libs/rollout/src/status/mod.rs",
            guard: "if self.moves.going > 0 ||",
            without: "if true ||",
        },
    ),
];

/// Both a fault run and the model must catch the mutant of each invariant.
pub(crate) fn of_invariants() -> anyhow::Result<()> {
    for mutant in &MUTANTS {
        let expected = format!("invariant {} is broken", mutant.invariant);
        let seed = Run::seed_of(mutant.story, Name::Controller, Stroke::LoseReply, 1).to_string();
        let caught = mutant
            .mutation
            .must_fail(&["faults", "seeds", &seed], &expected)?;
        crate::say(&format!("The fault run caught it: {caught}"))?;
        let caught = mutant.mutation.must_fail(
            &["test", "--workspace", "--test", "model", mutant.model],
            &expected,
        )?;
        crate::say(&format!("The model caught it: {caught}"))?;
    }
    Ok(())
}

/// The simulator must catch each mutant, and name the promise that it breaks.
pub(crate) fn of_promises() -> anyhow::Result<()> {
    for (promise, mutation) in &PROMISE_MUTANTS {
        let caught = mutation.must_fail(&["simulate"], &format!("promise {promise} is broken"))?;
        crate::say(&caught)?;
    }
    Ok(())
}

#[test]
fn every_guard_is_still_where_its_mutant_looks_for_it() -> anyhow::Result<()> {
    for mutant in &MUTANTS {
        mutant.mutation.mutated()?;
    }
    for (_, mutation) in &PROMISE_MUTANTS {
        mutation.mutated()?;
    }
    Ok(())
}
