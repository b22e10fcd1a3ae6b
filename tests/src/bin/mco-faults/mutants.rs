//! Shows that the checks can fail, by removing the guards that they are there to watch.

use crate::mutant_list::{INVARIANT_MUTANTS, PROMISE_MUTANTS};
use crate::program::Name;
use crate::run::{Run, Stroke};

/// Both a fault run and the model must catch the mutant of each invariant.
pub(crate) fn of_invariants() -> anyhow::Result<()> {
    for mutant in INVARIANT_MUTANTS {
        let expected = format!("invariant {} is broken", mutant.invariant);
        let seed =
            Run::seed_of(mutant.scenario, Name::Controller, Stroke::LoseReply, 1).to_string();
        let caught = mutant
            .mutation
            .must_fail(&["faults", "seeds", &seed], &expected)?;
        crate::say(&format!("The fault run caught it: {caught}"))?;
        let caught = mutant.mutation.must_fail(
            &["test", "--workspace", "--test", "model", mutant.model_test],
            &expected,
        )?;
        crate::say(&format!("The model caught it: {caught}"))?;
    }
    Ok(())
}

/// The simulator must catch each mutant, and name the promise that it breaks.
pub(crate) fn of_promises() -> anyhow::Result<()> {
    for mutant in PROMISE_MUTANTS {
        let expected = format!("promise {} is broken", mutant.promise);
        let caught = mutant.mutation.must_fail(&["simulate"], &expected)?;
        crate::say(&caught)?;
    }
    Ok(())
}

#[test]
fn every_guard_is_still_where_its_mutant_looks_for_it() -> anyhow::Result<()> {
    for mutant in INVARIANT_MUTANTS {
        mutant.mutation.mutated()?;
    }
    for mutant in PROMISE_MUTANTS {
        mutant.mutation.mutated()?;
    }
    Ok(())
}
