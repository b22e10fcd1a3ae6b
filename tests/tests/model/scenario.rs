//! Has stateright explore a scenario, with a budget of faults that may be spent at any step.

use std::{env, fmt};

use stateright::{Checker, HasDiscoveries, Model, Property};

use crate::cache::{Cache, Program, StaleCache};
use crate::event::Event;
use crate::objects::Write;
use crate::steps::{is_at_rest, possible_steps};
use crate::world::World;

/// The property that no write breaks an invariant.
const SAFE: &str = "safe";
/// The property that every final state is the expected one.
const CONVERGES: &str = "converges";
/// The property that there is a final state. Without one, [`CONVERGES`] would prove nothing.
const ENDS: &str = "ends";

pub(crate) struct Scenario {
    pub(crate) start: World,
    /// Each event happens once, at any time after the event before it in the same sequence.
    pub(crate) event_sequences: Vec<Vec<Event>>,
    pub(crate) may_restart: Vec<Program>,
    pub(crate) may_go_stale: Vec<Cache>,
    /// Must be true whenever all events have happened and the cluster is at rest.
    pub(crate) is_expected_end: fn(&World) -> bool,
}

/// A world, and how much of the scenario is still to come.
#[derive(Clone, PartialEq, Hash)]
pub(crate) struct State {
    world: World,
    /// For each sequence of events, the index of its next event.
    next_events: Vec<usize>,
    faults_left: usize,
}

/// A transition. Finding an action computes the state after it, so the action keeps that state.
#[derive(Clone, PartialEq)]
pub(crate) struct Action {
    cause: Cause,
    next: State,
}

/// Why a transition happens, for the trace of a failure.
#[derive(Clone, PartialEq)]
enum Cause {
    /// A program takes a step, or a stale cache catches up.
    Step {
        description: &'static str,
        write: Option<Write>,
    },
    /// An administrator acts.
    Event(Event),
    /// A program restarts, which spends one fault.
    Restart(Program),
    /// A cache stops following the API server, which spends one fault.
    StaleCache(Cache),
}

impl Scenario {
    /// Lets the cluster come to rest, and then explores every order of all that can happen.
    pub(crate) fn explore(mut self) {
        self.start = run_until_at_rest(self.start);

        let checker = self
            .checker()
            .finish_when(HasDiscoveries::AnyFailures)
            .spawn_bfs()
            .join();

        for property in [SAFE, CONVERGES] {
            if let Some(counterexample) = checker.discovery(property) {
                // `cargo faults mutants` reads the first line of this message.
                let last_state = counterexample.last_state().clone();
                let trace = counterexample.into_actions();
                panic!("not {property}: {last_state:?}, after {trace:#?}");
            }
        }
        assert!(checker.discovery(ENDS).is_some(), "no run comes to rest");
        println!("{} states", checker.unique_state_count());
    }

    /// Whether all events have happened, and the cluster is at rest with its invariants intact.
    fn is_final(&self, state: &State) -> bool {
        for (sequence, events) in self.event_sequences.iter().enumerate() {
            if state.next_events[sequence] < events.len() {
                return false;
            }
        }
        state.world.violation.is_none() && is_at_rest(&state.world)
    }

    fn add_events(&self, state: &State, actions: &mut Vec<Action>) {
        for (sequence, events) in self.event_sequences.iter().enumerate() {
            let Some(&event) = events.get(state.next_events[sequence]) else {
                continue;
            };
            let mut next = state.clone();
            next.next_events[sequence] += 1;
            event.apply_to(&mut next.world);

            let cause = Cause::Event(event);
            actions.push(Action { cause, next });
        }
    }

    fn add_restarts(&self, state: &State, actions: &mut Vec<Action>) {
        for &program in &self.may_restart {
            let mut next = state.clone();
            next.faults_left -= 1;
            next.world.restart(program);

            let cause = Cause::Restart(program);
            actions.push(Action { cause, next });
        }
    }

    fn add_stale_caches(&self, state: &State, actions: &mut Vec<Action>) {
        if state.world.stale_cache.is_some() {
            return;
        }
        for &cache in &self.may_go_stale {
            let mut next = state.clone();
            next.faults_left -= 1;
            next.world.stale_cache = Some(StaleCache::new(cache, &state.world.objects));

            let cause = Cause::StaleCache(cache);
            actions.push(Action { cause, next });
        }
    }
}

impl Model for Scenario {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        vec![State {
            world: self.start.clone(),
            next_events: vec![0; self.event_sequences.len()],
            faults_left: fault_budget(),
        }]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        if state.world.violation.is_some() {
            return;
        }

        add_steps(state, actions);
        self.add_events(state, actions);
        if state.faults_left > 0 {
            self.add_restarts(state, actions);
            self.add_stale_caches(state, actions);
        }
    }

    fn next_state(&self, _previous: &State, action: Action) -> Option<State> {
        Some(action.next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always(SAFE, |_, state: &State| state.world.violation.is_none()),
            Property::always(CONVERGES, |scenario: &Self, state| {
                !scenario.is_final(state) || (scenario.is_expected_end)(&state.world)
            }),
            Property::sometimes(ENDS, Self::is_final),
        ]
    }
}

fn add_steps(state: &State, actions: &mut Vec<Action>) {
    for step in possible_steps(&state.world) {
        let cause = Cause::Step {
            description: step.description,
            write: step.write,
        };
        let next = State {
            world: step.next,
            next_events: state.next_events.clone(),
            faults_left: state.faults_left,
        };
        actions.push(Action { cause, next });
    }
}

/// Takes the first possible step until there is none. The installation is not explored.
fn run_until_at_rest(mut world: World) -> World {
    while let Some(step) = possible_steps(&world).into_iter().next() {
        if let Some(violation) = &step.next.violation {
            panic!("not {SAFE} before the first event: {violation}");
        }
        world = step.next;
    }
    world
}

/// How many restarts and stale caches one run may have in all.
fn fault_budget() -> usize {
    match env::var("MCO_MODEL_FAULTS") {
        Ok(count) => count.parse().unwrap(),
        Err(_) => 1,
    }
}

impl fmt::Debug for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.world.violation {
            Some(violation) => write!(formatter, "{violation}"),
            None => write!(formatter, "no invariant is broken"),
        }
    }
}

impl fmt::Debug for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause {
            Cause::Step { description, write } => match write {
                Some(write) => write!(formatter, "{description}: {write}"),
                None => write!(formatter, "{description}"),
            },
            Cause::Event(event) => write!(formatter, "administrator: {event}"),
            Cause::Restart(program) => write!(formatter, "fault: the {program:?} restarts"),
            Cause::StaleCache(Cache { program, kind }) => {
                write!(formatter, "fault: the {program:?}'s {kind} cache is stale")
            }
        }
    }
}
