//! The states of a pool that is waited for, and the words for them.

use std::fmt;

use mco_crds::text::{counted, inline_listing};
use mco_manifests::Kind;

/// The most nodes that one line names.
const MAX_LISTED_NODES: usize = 10;

/// How far the change has come in one pool. The states are in the order in which a pool passes
/// through them.
#[derive(Clone)]
pub(super) enum WaitState {
    /// An object from the files is not in the cluster yet, or differs there.
    NotApplied { kind: Kind, name: String },
    /// The controller has not caught up with an object from which it generates MachineConfigs. The
    /// text is that object's kind and name.
    NotGenerated(String),
    /// The operator has not created this built-in pool yet.
    PoolMissing,
    /// The controller has not made `config` the pool's target yet.
    NotRendered {
        config: String,
        /// What holds the pool back, if anything does.
        note: Option<String>,
    },
    /// The pool has the right target, and some nodes do not run it yet or have another turn to take.
    Updating {
        updated: usize,
        total: usize,
        /// The reboots and the patches that are not done yet, if there are any.
        tasks_left: Option<String>,
        /// What holds the pool back, if anything does.
        note: Option<String>,
    },
    /// Every node runs the target, apart from those that have no daemon.
    Done {
        target: String,
        nodes_without_daemon: Vec<String>,
        /// Whether an earlier look has found reboots or patches to wait for.
        has_had_tasks: bool,
    },
    /// Waiting longer is unlikely to help. A pool can get here from any state.
    Failed(PoolFailure),
}

/// Why a change will not reach a pool's nodes. The text follows the pool's name.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum PoolFailure {
    #[error("is held, because NodeConfig {name} is refused: {message}")]
    NodeConfigRefused { name: String, message: String },
    #[error("is degraded: it cannot be rendered")]
    CannotRender,
    #[error("is degraded: {message}")]
    Degraded { message: String },
    #[error(
        "has no node with a daemon, so the change reached none: {}; start the daemons",
        inline_listing(.nodes, MAX_LISTED_NODES)
    )]
    NoDaemon { nodes: Vec<String> },
}

impl fmt::Display for WaitState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotApplied { kind, name } => {
                write!(formatter, "waiting for {kind} {name} to be applied")
            }
            Self::NotGenerated(generator) => write!(
                formatter,
                "waiting for the controller to see the change of {generator}"
            ),
            Self::PoolMissing => write!(formatter, "waiting for the operator to create it"),
            Self::NotRendered { config, note } => {
                write!(formatter, "waiting for the controller to render {config}")?;
                write_note(formatter, note.as_deref())
            }
            Self::Updating {
                updated,
                total,
                tasks_left,
                note,
            } => {
                write!(formatter, "{updated} of {total} nodes updated")?;
                if let Some(tasks_left) = tasks_left {
                    write!(formatter, "; {tasks_left}")?;
                }
                write_note(formatter, note.as_deref())
            }
            Self::Done {
                target,
                nodes_without_daemon,
                has_had_tasks,
            } => {
                if *has_had_tasks {
                    write!(formatter, "every turn is over, and ")?;
                }
                write!(formatter, "all nodes run {target}")?;
                write_skipped_nodes(formatter, nodes_without_daemon)
            }
            // A failure that lasts ends the command with an error, so this one is still in doubt.
            Self::Failed(_) => write!(formatter, "it may have failed; looking again"),
        }
    }
}

fn write_note(formatter: &mut fmt::Formatter<'_>, note: Option<&str>) -> fmt::Result {
    match note {
        Some(note) => write!(formatter, ". {note}"),
        None => Ok(()),
    }
}

fn write_skipped_nodes(formatter: &mut fmt::Formatter<'_>, nodes: &[String]) -> fmt::Result {
    if nodes.is_empty() {
        return Ok(());
    }
    write!(
        formatter,
        ", but for {} with no daemon, which it skipped: {}",
        counted(nodes.len(), "node"),
        inline_listing(nodes, MAX_LISTED_NODES)
    )
}
