//! The things that can happen in a story.

use crate::api::{ConfigEffect, Platform, PolicySpec, PoolName, Release, UpdateKind};
use crate::os::Signal;

#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// The pool's MachineConfigs change, and render to a new config.
    Push {
        pool: PoolName,
        effect: ConfigEffect,
        update: UpdateKind,
    },
    /// The last change to the pool's MachineConfigs is deleted.
    UndoPush(PoolName),
    /// An administrator runs `kubectl mco rollback`.
    RollBack(PoolName),
    /// An administrator runs `kubectl mco retry`.
    Retry(PoolName),
    /// An administrator runs `kubectl mco accept`.
    Accept(PoolName),
    Pause(PoolName),
    Resume(PoolName),
    /// The pool's `maxUnavailable` is set to this number.
    SetBudget(PoolName, usize),
    SetPolicy(PoolName, Option<PolicySpec>),
    /// The pool gets an invalid rollout policy, which nobody corrects.
    InvalidatePolicy(PoolName),
    /// The controller restarts with this `--max-unavailable`.
    SetClusterBudget(Option<usize>),
    /// The hosts' repositories get a further release of their package.
    Publish(Release),

    /// Something happens to one node.
    Node(NodeChoice, NodeEvent),
    /// The same happens to every node of the pool.
    AllNodes(PoolName, NodeEvent),
    /// All nodes of the pool get a label that changes the output of their templates.
    ChangeAllOutputs(PoolName, ConfigEffect, UpdateKind),
    /// All nodes of the pool get back the labels with which they began.
    RestoreAllOutputs(PoolName),
    /// All nodes of the pool are NotReady for this many seconds.
    AllNotReadyFor(PoolName, i64),
    /// Each node that is not Ready is replaced with a new one, as by a cloud's automatic repair.
    ReplaceNotReadyNodes,
    /// A new node joins the pool.
    Join(PoolName),
    /// A node registers in this way.
    Register(PoolName, Arrival),

    /// One of the pool's objects is deleted, and created again within the settle time.
    Recreate(ObjectKind, PoolName),
    /// The pool is replaced with its own manifest, as by `kubectl replace`.
    ReplacePool(PoolName),
    /// The pools are exported, with their annotations.
    Export,
    /// The last export is applied again.
    ApplyExport,
    /// The cluster is restored from a backup, which gives the pools new UIDs.
    Restore(RestoreScope),
    /// The product is removed with all its objects, and installed again.
    Reinstall,
    RestartController,
    /// The controller's cache of nodes gets no events for this many seconds.
    StaleNodesFor(i64),
    /// The controller's cache of pools gets no events for this many seconds.
    StalePoolsFor(i64),
}

impl Event {
    /// A change to the pool's MachineConfigs that needs a drain and a reboot.
    pub(crate) fn push(pool: PoolName, effect: ConfigEffect) -> Self {
        Self::Push {
            pool,
            effect,
            update: UpdateKind::Reboot,
        }
    }
}

/// The state in which a node registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Arrival {
    /// The node is Ready, and has a startup taint.
    Tainted,
    /// The node has no startup taint, and is not Ready until it has a config.
    NotReady,
    /// The node has a startup taint, and is not Ready until it has a config.
    TaintedAndNotReady,
    /// The node has a startup taint, but a pod has been put on it all the same.
    TaintedWithWorkload,
    /// The node is Ready and has no taint, but gets no pod.
    Empty,
}

/// Something that happens to one node. The numbers are seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum NodeEvent {
    NotReadyFor(i64),
    DiskPressureFor(i64),
    /// A pod on the node cannot be evicted for this long.
    BlockDrainFor(i64),
    /// The kubelet and the daemon stop.
    Die,
    Delete,
    /// An autoscaler taints the node and shuts it down, and deletes the Node this much later.
    ScaleDownLasting(i64),
    /// An administrator cordons the node.
    Cordon,
    /// An administrator uncordons the node, whoever cordoned it.
    Uncordon,
    AddStartupTaint,
    AddHoldLabel,
    RemoveHoldLabel,
    /// The node is labelled for `infra` if it is in `worker`, and the other way round.
    Relabel,
    /// The node gets a label that changes the output of its templates.
    ChangeOutput(ConfigEffect, UpdateKind),
    /// The node gets back the labels with which it began.
    RestoreOutput,
    /// An administrator runs `kubectl mco retry node/NAME`.
    Retry,
    /// The daemon forgets a failure, and tries the update again without asking.
    RetryByItself,
    /// An administrator runs `kubectl mco reboot node/NAME`.
    RequestReboot,
    /// An administrator withdraws that request.
    CancelReboot,
    /// The OS begins to ask for a reboot, or stops.
    SetSignal(Signal),
    /// A `beforeDrain` hook fails for this long.
    FailHookFor(i64),
    /// From now on, each turn with a reboot or a patch fails.
    FailTasks,
    /// An administrator ends all trouble that neither a config nor a release has caused.
    Mend,
    /// The host turns out to be of this platform. This must precede its first patch.
    SetPlatform(Platform),
    /// The daemon turns out to be an earlier release's. This must precede the node's first tasks.
    UseOldDaemon,
    UpgradeDaemon,
}

/// Which node an event happens to. The node is picked only when the event happens, so that a story
/// still makes sense with any of its steps left out.
#[derive(Clone, Copy, Debug)]
pub(crate) enum NodeChoice {
    /// The node at this index in the order of names. The index wraps around.
    Index(usize),
    /// The node that the controller started last.
    LastStarted,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ObjectKind {
    MachineConfig,
    RolloutPolicy,
    MachineConfigPool,
}

/// Whether a restore includes the ConfigMaps that hold the copies of the pools' records.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RestoreScope {
    WithConfigMaps,
    WithoutConfigMaps,
}
