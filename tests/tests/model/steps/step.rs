//! A step from one world to the next.

use crate::objects::Write;
use crate::world::World;

/// One thing that a program does without interruption.
pub(crate) struct Step {
    /// What happens, for the trace of a failure.
    pub(crate) description: &'static str,
    /// The write that the program attempts, for the same trace.
    pub(crate) write: Option<Write>,
    pub(crate) next: World,
}

impl Step {
    /// A step that changes only a host or a program's memory.
    pub(super) fn local(description: &'static str, next: World) -> Self {
        Self {
            description,
            write: None,
            next,
        }
    }

    /// A step that sends a write to the API server.
    pub(super) fn writing(description: &'static str, write: Write, next: World) -> Self {
        Self {
            description,
            write: Some(write),
            next,
        }
    }
}
