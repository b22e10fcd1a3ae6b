//! The rollout core of mco-rs: it decides which nodes move, what has failed, and what a pool waits
//! for. It has no network, no clock and no files.
//!
//! [`decide`] takes a [`Cluster`]: the pools with their rollout policies, the [`Fleet`] of nodes,
//! each pool's stored [`Record`], and the time. For each pool it returns the new record, the writes
//! to nodes, and a [`RolloutStatus`]. The controller calls [`decide`] and writes the result. The
//! CLI's `plan` calls [`forecast`], which calls [`decide`] repeatedly on a copy of the cluster.
//!
//! Two state machines carry the design. [`Phase`] is how far a rollout has come, and is stored in
//! the record. [`Turn`] is where one node stands in that rollout, and is read from the Node.
//!
//! # Words for nodes
//!
//! - A node is **healthy** if it is Ready, with neither disk pressure nor a network fault.
//! - A node is **in service** if it is healthy, and neither cordoned nor updating.
//! - A node is **unavailable** if it is unhealthy, cordoned, being removed, updating or failed.
//! - A node is **serving** if its pods may still be at work, which they may be although the node is
//!   not in service. A node stops serving when we cordon it, when its own update leaves it
//!   unhealthy, or when it has been unhealthy for the rollout policy's `nodeTimeout`.
//! - To **start** a node, or give it its **turn**, is to set its desired config to the pool's
//!   target. The same write gives the node its **mark**, an annotation with the rollout's number.
//! - A node **asks** for a turn in which it keeps its config when its templates give another
//!   output. Such a turn is a **refresh**. It belongs to a **round**, which is like a rollout but
//!   can neither prove nor reject a config. The nodes for which one set of canaries stands are its
//!   **batch**.
//! - A reboot and a patch are **tasks**. A node that has one **due** asks for a turn too, and any
//!   ordinary turn carries all the tasks that are due. In a round of patching, the first node of
//!   each platform is its **prover**: it installs the newest versions, and the others get those.
//! - To **admit** a drain is to cordon the node, once the node's daemon has asked for that.
//! - A node is **new** if it has never been configured and has never served. It gets a good config
//!   at once, outside any rollout, and its drain is **waived**. After that it has **joined**.
//!
//! # Words for pools
//!
//! - A pool's **inputs** are its MachineConfigs. They render to one config, which normally becomes
//!   the pool's **target**: the config in `spec.configuration`, to which nodes are sent.
//! - The **budget**, a pool's `maxUnavailable`, limits how many of its nodes may be unavailable.
//!   Only disturbing a serving node needs room in the budget.
//! - The control plane's **cap** is a second limit, which spans all pools and keeps etcd's
//!   majority. It is one node out of three, and two out of five.
//! - The **cluster's budget** is the controller's `--max-unavailable`, over all pools together.
//! - A pool has **settled** once it has been unchanged for a short while, the **settle time**.
//! - A rollout policy can ask for **canaries**: nodes that update first, and must then stay healthy
//!   for a while, the **soak**. It can also let nodes start only in a maintenance **window**,
//!   outside a **freeze**, and while its **health gates**, which check the workloads, are open.
//! - The **version gate** is unrelated to health gates. It is closed while the controller has no
//!   ControllerConfig of its own version, as during an upgrade. Nothing new is rendered then.
//! - A **hold** makes a whole pool wait, because a config or a control-plane Node is missing. The
//!   **hold label** is unrelated: an administrator puts it on one node to have that node skipped.
//!
//! # Modules
//!
//! Start reading at `decide/mod.rs`, which lists the steps of a decision. Each module uses only
//! those that follow it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `forecast` | Predicts the waves of a rollout, for previews |
//! | `decide` | The steps of one decision, and its result |
//! | `status` | Says what a pool is doing or waits for |
//! | `schedule` | Picks the nodes to start and the drains to admit, within the budgets |
//! | `targeting` | Carries out requests, chooses the target, and begins rollouts and rounds |
//! | `progress` | Follows a rollout or a round: its canaries, its failure and its completion |
//! | `pool` | What the steps need to know of one pool: health, priorities, health gates, holds |
//! | `writes` | The patches to Nodes, including the answers in the drain handshake |
//! | `input` | What a decision is made from |
//! | `record` | What a pool remembers, and where that is stored |
//! | `fleet` | The index of all nodes, which a watch keeps current |
//! | `time` | Time arithmetic, and the deadline at which a decision expires |

mod decide;
mod fleet;
mod forecast;
mod input;
mod pool;
mod progress;
mod record;
mod schedule;
mod status;
mod targeting;
mod time;
mod writes;

pub use decide::{Decision, PoolDecision, WRITES_PER_POOL, decide};
pub use fleet::{
    Fleet, NodeState, PendingWrite, PoolDuties, PoolRelation, StartupTaints, Turn, TurnCause,
    TurnCauses,
};
pub use forecast::{NodeForecast, PoolForecast, forecast};
pub use input::{
    Cluster, ControllerKind, HealthGateQuery, HealthGateReading, Pool, PoolObservation,
    RenderOutcome, RenderedConfigs, SettleState, SettleTimers, UpdateTaint,
};
pub use pool::PatchSchedule;
pub use record::{
    Cause, ExistingConfig, HistoryEntry, LoadedRecord, PatchRound, Phase, PoolAnnotations, Prover,
    Record, RejectedBy, Rejection, Request, Rollout, Setback, StoredPool,
};
pub use status::{RolloutState, RolloutStatus};
pub use targeting::RequestError;
pub use writes::{DrainStep, NodeAction, NodeWrite, has_left_load_balancers};
