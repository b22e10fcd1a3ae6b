//! Turns a seed into a plan: one scenario, and the faults to inject during it.
//!
//! A seed fixes the plan, but not the order in which threads run, so a failure may not repeat.
//!
//! There are two kinds of seed. A seed below one million chooses a mix of faults at random. A
//! larger seed stands for a single fault, and its decimal digits `1SCFWWW` give the scenario, the
//! component, the fault and the number of the write. The sweep uses the second kind, so that
//! `cargo faults seeds` can repeat any of its runs.

use std::fmt;
use std::time::Duration;

use mco_tests::Faults;

use crate::program::Component;
use crate::scenario::Scenario;

const FIRST_SINGLE_FAULT_SEED: u64 = 1_000_000;
const SCENARIO_PLACE: u64 = 100_000;
const COMPONENT_PLACE: u64 = 10_000;
const FAULT_PLACE: u64 = 1_000;

/// The resources whose watch may be delayed. The two that matter most to a rollout are listed
/// twice, so that they are chosen more often.
const DELAYED_RESOURCES: [&str; 8] = [
    "nodes",
    "machineconfigpools",
    "machineconfigs",
    "controllerconfigs",
    "clusterversions",
    "rolloutpolicies",
    "nodes",
    "machineconfigpools",
];

/// This is longer than the 10 seconds that a webhook gets by default.
const SLOW_WEBHOOK_DELAY: Duration = Duration::from_secs(12);

/// What happens when a component reaches the chosen write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    /// The component is killed right after the write is made, and started again.
    Kill,
    /// The write is made, but the component never gets the reply.
    LoseReply,
    /// The API server is killed and started again.
    RestartApiServer,
    /// The component's leader is suspended until a standby has taken its lease.
    FreezeLeader,
    /// The component's open connections all go silent.
    SilenceConnections,
    /// The write waits for a slow webhook.
    SlowWebhook,
    /// The API server throttles all of the component's requests for a while.
    Throttle,
}

impl Fault {
    /// The faults in the order of their declaration, which seeds rely on.
    const ALL: [Self; 7] = [
        Self::Kill,
        Self::LoseReply,
        Self::RestartApiServer,
        Self::FreezeLeader,
        Self::SilenceConnections,
        Self::SlowWebhook,
        Self::Throttle,
    ];
}

/// Everything that a seed decides about a run.
pub(crate) struct FaultPlan {
    pub(crate) scenario: Scenario,
    /// The component that the fault hits.
    pub(crate) component: Component,
    pub(crate) fault: Fault,
    /// The fault happens at this one of the component's writes, counted from 1.
    pub(crate) write_number: usize,
    /// What goes wrong for both components during the whole run.
    pub(crate) background: Faults,
    /// The component that an upgrade replaces first.
    pub(crate) first_upgraded: Component,
}

impl FaultPlan {
    /// Returns the seed of the plan that has this fault and no other.
    pub(crate) fn single_fault_seed(
        scenario: Scenario,
        component: Component,
        fault: Fault,
        write_number: usize,
    ) -> u64 {
        FIRST_SINGLE_FAULT_SEED
            + scenario as u64 * SCENARIO_PLACE
            + component as u64 * COMPONENT_PLACE
            + fault as u64 * FAULT_PLACE
            + write_number as u64
    }

    pub(crate) fn from_seed(seed: u64) -> Self {
        if seed >= FIRST_SINGLE_FAULT_SEED {
            Self::with_single_fault(seed)
        } else {
            Self::with_mixed_faults(seed)
        }
    }

    fn with_single_fault(seed: u64) -> Self {
        Self {
            scenario: choose(&Scenario::ALL, seed / SCENARIO_PLACE % 10),
            component: choose(&Component::ALL, seed / COMPONENT_PLACE % 10),
            fault: choose(&Fault::ALL, seed / FAULT_PLACE % 10),
            write_number: (seed % FAULT_PLACE) as usize,
            background: Faults::default(),
            first_upgraded: Component::Operator,
        }
    }

    /// Any 28 seeds in a row cover each fault in each scenario.
    ///
    /// Changing the order in which numbers are drawn here changes what every seed means.
    fn with_mixed_faults(seed: u64) -> Self {
        let scenario = choose(&Scenario::ALL, seed);
        let fault = choose(&Fault::ALL, seed / Scenario::ALL.len() as u64);
        let mut random = fastrand::Rng::with_seed(seed);

        // The scenario's first component writes the most, so it is chosen two times in three.
        let component_index = u64::from(random.usize(..3) == 2);
        let component = choose(scenario.writing_components(), component_index);

        let delayed_resource = DELAYED_RESOURCES[random.usize(..DELAYED_RESOURCES.len())];
        let watch_delay = Duration::from_millis(random.u64(50..600));
        let write_number = match component {
            Component::Operator => random.usize(1..4),
            Component::Controller => random.usize(1..12),
        };
        let first_upgraded = Component::ALL[random.usize(..Component::ALL.len())];

        Self {
            scenario,
            component,
            fault,
            write_number,
            background: Faults {
                random_errors: Some(random),
                delayed_resource: Some(delayed_resource),
                watch_delay,
                ..Faults::default()
            },
            first_upgraded,
        }
    }

    /// The faults for the proxy of the component that the plan's fault hits.
    pub(crate) fn faults_of_affected_component(&self) -> Faults {
        let mut faults = self.background.clone();
        match self.fault {
            Fault::Kill => faults.cut_at = Some(self.write_number),
            Fault::LoseReply => faults.lose_reply_at = Some(self.write_number),
            Fault::SlowWebhook => {
                faults.slow_write_at = Some(self.write_number);
                faults.write_delay = SLOW_WEBHOOK_DELAY;
            }
            Fault::RestartApiServer
            | Fault::FreezeLeader
            | Fault::SilenceConnections
            | Fault::Throttle => {}
        }
        faults
    }
}

/// Picks the option at `index`, and wraps around at the end of the list.
fn choose<T: Copy>(options: &[T], index: u64) -> T {
    options[index as usize % options.len()]
}

impl fmt::Display for FaultPlan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{:?}, {:?} at write {} of the {:?}",
            self.scenario, self.fault, self.write_number, self.component
        )?;
        if let Some(resource) = self.background.delayed_resource {
            let delay = self.background.watch_delay;
            write!(formatter, ", errors, {resource} {delay:?} late")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_single_fault_seed_gives_back_the_plan_that_it_was_made_from() {
        for scenario in Scenario::ALL {
            for component in Component::ALL {
                for fault in Fault::ALL {
                    let seed = FaultPlan::single_fault_seed(scenario, component, fault, 123);

                    let plan = FaultPlan::from_seed(seed);

                    assert_eq!(plan.scenario, scenario);
                    assert_eq!(plan.component, component);
                    assert_eq!(plan.fault, fault);
                    assert_eq!(plan.write_number, 123);
                }
            }
        }
    }
}
