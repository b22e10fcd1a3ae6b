//! Stories: a small cluster, and what happens to it.

mod event;
mod generate;
mod maintenance;
mod script;
mod shrink;

pub(crate) use self::event::{Arrival, Event, NodeChoice, NodeEvent, ObjectKind, RestoreScope};
pub(crate) use self::script::{Setup, Step, Story, Undo};
