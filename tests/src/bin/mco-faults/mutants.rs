//! Shows that the checks can fail, by removing the guards that they are there to watch.

use std::io::{Write, stdout};

use crate::mutant_list::{INVARIANT_MUTANTS, PROMISE_MUTANTS};
use crate::plan::{Fault, FaultPlan};
use crate::program::Component;

/// Requires both a fault run and the model checker to catch each mutant, and to name its invariant.
pub(crate) fn run_invariant_mutants() -> anyhow::Result<()> {
    for mutant in INVARIANT_MUTANTS {
        let expected = format!("invariant {} is broken", mutant.invariant);

        // The scenario alone exposes a mutant, so the run has only the mildest fault.
        let seed = FaultPlan::single_fault_seed(
            mutant.scenario,
            Component::Controller,
            Fault::LoseReply,
            1,
        );
        let fault_run = ["faults", "seeds", &seed.to_string()];
        let failure = mutant.mutation.expect_failure(&fault_run, &expected)?;
        writeln!(stdout(), "The fault run caught it: {failure}")?;

        let model_run = ["test", "--workspace", "--test", "model", mutant.model_test];
        let failure = mutant.mutation.expect_failure(&model_run, &expected)?;
        writeln!(stdout(), "The model caught it: {failure}")?;
    }
    Ok(())
}

/// Requires the fleet simulator to catch each mutant, and to name the promise that it breaks.
pub(crate) fn run_promise_mutants() -> anyhow::Result<()> {
    for mutant in PROMISE_MUTANTS {
        let expected = format!("promise {} is broken", mutant.promise);
        let failure = mutant.mutation.expect_failure(&["simulate"], &expected)?;
        writeln!(stdout(), "{failure}")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_guard_is_still_where_its_mutant_looks_for_it() {
        for mutant in INVARIANT_MUTANTS {
            mutant.mutation.mutated_source().unwrap();
        }
        for mutant in PROMISE_MUTANTS {
            mutant.mutation.mutated_source().unwrap();
        }
    }
}
