//! Hands a story to stateright, with a budget of restarts and stale caches that may be spent at any step.

use std::fmt;

use stateright::{Checker, HasDiscoveries, Model, Property};

use crate::objects::Write;
use crate::world::{Program, World};

/// Something that people do. Each happens once, at any time after the one before it in its own list.
#[derive(Clone, Copy)]
pub(crate) enum Event {
    Write(Write),
    /// It restarts as this version.
    Replace(Program, &'static str),
    /// An administrator cordons this node, or lifts that.
    Cordon(&'static str, bool),
}

pub(crate) struct Story {
    pub(crate) start: World,
    pub(crate) events: Vec<Vec<Event>>,
    pub(crate) restartable: &'static [Program],
    pub(crate) caches: &'static [(Program, &'static str)],
    /// Whether a cluster at rest is as it should be.
    pub(crate) is_right: fn(&World) -> bool,
}

#[derive(Clone, PartialEq, Hash)]
pub(crate) struct State {
    world: World,
    /// For each list of events, how many have happened.
    told: Vec<usize>,
    faults_left: usize,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Action(&'static str, Option<Write>, State);

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.world.broken.as_deref().unwrap_or("sound"))
    }
}

impl fmt::Debug for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {:.300}",
            self.0,
            self.1
                .map(|it| format!("{:?} {}", it.key, it.patch.get()))
                .unwrap_or_default()
        )
    }
}

impl Story {
    /// Lets the cluster come to rest, and then explores every order of all that can happen.
    pub(crate) fn explore(mut self) {
        while let Some((.., next)) = self.start.steps().into_iter().next() {
            assert_eq!(next.broken, None);
            self.start = next;
        }
        let checker = self
            .checker()
            .finish_when(HasDiscoveries::AnyFailures)
            .spawn_bfs()
            .join();
        for property in ["safe", "converges"] {
            if let Some(path) = checker.discovery(property) {
                panic!(
                    "not {property}: {:?}, after {:#?}",
                    path.last_state().clone(),
                    path.into_actions()
                );
            }
        }
        assert!(checker.discovery("ends").is_some());
        println!("{} states", checker.unique_state_count());
    }

    fn is_over(&self, state: &State) -> bool {
        let is_told = state
            .told
            .iter()
            .zip(&self.events)
            .all(|(told, events)| *told == events.len());
        is_told && state.world.broken.is_none() && state.world.steps().is_empty()
    }
}

impl Model for Story {
    type State = State;
    type Action = Action;

    fn init_states(&self) -> Vec<State> {
        let faults_left =
            std::env::var("MCO_MODEL_FAULTS").map_or(1, |count| count.parse().unwrap());
        vec![State {
            world: self.start.clone(),
            told: vec![0; self.events.len()],
            faults_left,
        }]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Action>) {
        let State {
            world,
            told,
            faults_left,
        } = state;
        if world.broken.is_some() {
            return;
        }
        let with = |world, faults_left| State {
            world,
            told: told.clone(),
            faults_left,
        };
        actions.extend(
            world
                .steps()
                .into_iter()
                .map(|(name, write, next)| Action(name, write, with(next, *faults_left))),
        );
        for (list, event) in self
            .events
            .iter()
            .enumerate()
            .filter_map(|(list, events)| Some((list, *events.get(told[list])?)))
        {
            let mut next = state.clone();
            next.told[list] += 1;
            actions.push(match event {
                Event::Write(write) => {
                    next.world.write(write);
                    Action("someone writes", Some(write), next)
                }
                Event::Cordon(node, on) => {
                    crate::cordon(&mut next.world, node, on);
                    Action(
                        if on {
                            "someone cordons"
                        } else {
                            "someone uncordons"
                        },
                        None,
                        next,
                    )
                }
                Event::Replace(program, version) => {
                    crate::replace(&mut next.world, program, version);
                    Action(
                        if program == Program::Operator {
                            "a new operator"
                        } else {
                            "a new controller"
                        },
                        None,
                        next,
                    )
                }
            });
        }
        let Some(left) = faults_left.checked_sub(1) else {
            return;
        };
        for program in self.restartable {
            let mut next = world.clone();
            next.restart(*program);
            actions.push(Action("a restart", None, with(next, left)));
        }
        let stale = self
            .caches
            .iter()
            .filter_map(|cache| Some((cache.1, world.with_stale(*cache)?)));
        actions.extend(stale.map(|(kind, next)| Action(kind, None, with(next, left))));
    }

    fn next_state(&self, _: &State, Action(.., next): Action) -> Option<State> {
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always("safe", |_, state: &State| state.world.broken.is_none()),
            Property::always("converges", |story: &Self, state| {
                !story.is_over(state) || (story.is_right)(&state.world)
            }),
            Property::sometimes("ends", |story: &Self, state| story.is_over(state)),
        ]
    }
}
