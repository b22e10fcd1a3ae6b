//! Strings that other programs see on the wire.

/// The namespace that holds our Leases and ConfigMap, unless `--namespace` names another.
pub const NAMESPACE: &str = "machine-config-system";
/// The one ClusterOperator that we report on.
pub const CLUSTER_OPERATOR: &str = "machine-config";
/// The one ClusterVersion.
pub const CLUSTER_VERSION: &str = "version";
/// The one ControllerConfig.
pub const CONTROLLER_CONFIG: &str = "machine-config-controller";
/// The one MachineConfiguration.
pub const MACHINE_CONFIGURATION: &str = "cluster";
/// The ConfigMap that names the OS image.
pub const OS_IMAGE_CONFIG_MAP: &str = "machine-config-osimageurl";
/// The Secret with the logins for pulling releases.
pub const PULL_SECRET: &str = "pull-secret";
/// The ConfigMap with the keys that releases must be signed with.
pub const VERIFICATION_CONFIG_MAP: &str = "release-verification";
/// The built-in pool, and role, of control-plane nodes.
pub const MASTER: &str = "master";
/// The built-in pool, and role, of all other nodes.
pub const WORKER: &str = "worker";
/// Stands for the empty config on a node that a daemon has only just adopted.
pub const NO_CONFIG: &str = "none";
/// On a host: an administrator's order to skip the drift check, write everything again, and reboot.
pub const FORCE_FILE: &str = "/run/machine-config-daemon-force";
/// The finalizer on a rendered config that a pool or a node may refer to.
pub const IN_USE: &str = "mco-rs.dev/in-use";
/// The taint on a node that is waiting for its turn.
pub const UPDATE_TAINT: &str = "UpdateInProgress";
/// The effect of [`UPDATE_TAINT`].
pub const UPDATE_TAINT_EFFECT: &str = "PreferNoSchedule";

/// The taints with which Karpenter and the cluster-autoscaler mark a node that they are removing.
pub const REMOVAL_TAINTS: [&str; 3] = [
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "ToBeDeletedByClusterAutoscaler",
];

/// The pool in a name of the form `rendered-<pool>-<32 hex>`.
pub fn pool_of(name: &str) -> Option<&str> {
    let (pool, hash) = name.strip_prefix("rendered-")?.rsplit_once('-')?;
    (hash.len() == 32 && hash.bytes().all(|c| c.is_ascii_hexdigit())).then_some(pool)
}

/// Label keys.
pub mod label {
    /// On a MachineConfig: the pool that it is for.
    pub const ROLE: &str = "machineconfiguration.openshift.io/role";
    /// On a pool: the operator reports a version only once this pool runs it.
    pub const REQUIRED_FOR_UPGRADE: &str =
        "operator.machineconfiguration.openshift.io/required-for-upgrade";
    /// On a pool: the operator created it.
    pub const BUILT_IN: &str = "machineconfiguration.openshift.io/mco-built-in";
    /// On a pool, followed by its name: a handle for selectors.
    pub const POOL_PREFIX: &str = "pools.operator.machineconfiguration.openshift.io/";
    /// On an object that was applied from a release, so that it can be watched.
    pub const FROM_RELEASE: &str = "mco-rs.dev/from-release";
    /// On a ConfigMap: it holds signatures of releases.
    pub const SIGNATURES: &str = "release.openshift.io/verification-signatures";
    /// On a node: it is part of the control plane.
    pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
    /// The older spelling of [`CONTROL_PLANE`].
    pub const LEGACY_MASTER: &str = "node-role.kubernetes.io/master";
    /// On a node, with any value but `false`: rollouts pass it over.
    pub const HOLD: &str = "mco-rs.dev/hold";
    /// On a pod: which of our programs it runs.
    pub const PROGRAM: &str = "app.kubernetes.io/name";
    /// On a node: its operating system.
    pub const OS: &str = "kubernetes.io/os";
    /// On a node: its zone.
    pub const ZONE: &str = "topology.kubernetes.io/zone";
}

/// Annotation keys.
pub mod annotation {
    /// On a node: the rendered config that it last completed.
    pub const CURRENT_CONFIG: &str = "machineconfiguration.openshift.io/currentConfig";
    /// On a node: the rendered config that it is to move to.
    pub const DESIRED_CONFIG: &str = "machineconfiguration.openshift.io/desiredConfig";
    /// On a node: `Done`, `Working`, `Degraded` or `Unreconcilable`.
    pub const STATE: &str = "machineconfiguration.openshift.io/state";
    /// On a node: why it is degraded.
    pub const REASON: &str = "machineconfiguration.openshift.io/reason";
    /// On a node: the daemon's request, `drain-<config>` or `uncordon-<config>`.
    pub const DESIRED_DRAIN: &str = "machineconfiguration.openshift.io/desiredDrain";
    /// On a node: the controller's answer, a copy of the last [`DESIRED_DRAIN`] that it carried out.
    pub const LAST_APPLIED_DRAIN: &str = "machineconfiguration.openshift.io/lastAppliedDrain";
    /// On a node, from a drain's start until the uncordon: whose the cordon is, `ours` or `theirs`.
    pub const CORDON: &str = "mco-rs.dev/cordon";
    /// On a node whose pods are being evicted: since when.
    pub const DRAIN_STARTED: &str = "mco-rs.dev/drain-started";
    /// On a node: a [`TurnMark`](crate::TurnMark) as JSON.
    pub const TURN: &str = "mco-rs.dev/turn";
    /// On a failed node: a [`RetryStage`](crate::RetryStage).
    pub const RETRY: &str = "mco-rs.dev/retry";
    /// On a node: when its turn began, or when the controller last answered it in that turn.
    pub const UPDATE_STARTED: &str = "mco-rs.dev/update-started";
    /// On a node: `true` while it is degraded by drift, and not by a failed update.
    pub const DRIFT: &str = "mco-rs.dev/drift";
    /// On a node: written to void an earlier write whose reply was lost. The value has no meaning.
    pub const FENCE: &str = "mco-rs.dev/fence";
    /// On the ControllerConfig: the build version of the operator that wrote it.
    pub const GENERATED_BY_VERSION: &str = "machineconfiguration.openshift.io/generated-by-version";
    /// On the ControllerConfig and on rendered configs: the payload version.
    pub const RELEASE_VERSION: &str = "machineconfiguration.openshift.io/release-image-version";
    /// On a generated MachineConfig: the build version of the controller that wrote it.
    pub const GENERATED_BY_CONTROLLER: &str =
        "machineconfiguration.openshift.io/generated-by-controller-version";
    /// On a rendered config: a user's MachineConfig chose the OS image.
    pub const OS_IMAGE_OVERRIDDEN: &str =
        "machineconfiguration.openshift.io/os-image-url-overridden";
    /// On a ConfigMap in a release: it holds the keys that the next release must be signed with.
    pub const VERIFICATION: &str = "release.openshift.io/verification-config-map";
    /// On a pool: a [`RenderedFrom`](crate::RenderedFrom) as JSON.
    pub const RENDERED_FROM: &str = "mco-rs.dev/rendered-from";
    /// On a pool: a [`Rollback`](crate::Rollback) as JSON.
    pub const ROLLBACK: &str = "mco-rs.dev/rollback";
    /// On a pool: a [`PoolHistory`](crate::PoolHistory) as JSON.
    pub const HISTORY: &str = "mco-rs.dev/history";
    /// On a pool: the controller's record of its rollouts, as JSON.
    pub const ROLLOUT: &str = "mco-rs.dev/rollout";
    /// On a pool: an administrator's request as JSON, which the controller carries out and removes.
    pub const REQUEST: &str = "mco-rs.dev/request";
    /// On a generated MachineConfig: the KubeletConfig or ContainerRuntimeConfig behind it, as JSON.
    pub const GENERATED_FROM: &str = "mco-rs.dev/generated-from";
}

/// Condition types that one process writes and another reads.
pub mod condition {
    /// On a ClusterOperator or the ClusterVersion: it works.
    pub const AVAILABLE: &str = "Available";
    /// On a ClusterOperator or the ClusterVersion: it is moving to another version.
    pub const PROGRESSING: &str = "Progressing";
    /// On a ClusterOperator or the ClusterVersion: False holds back minor and major upgrades.
    pub const UPGRADEABLE: &str = "Upgradeable";
    /// On a pool: every node runs the target and is healthy.
    pub const UPDATED: &str = "Updated";
    /// On a pool: nodes are moving to the target.
    pub const UPDATING: &str = "Updating";
    /// On a pool or a ClusterOperator: something needs an administrator.
    pub const DEGRADED: &str = "Degraded";
    /// On a pool: a node has failed, or cannot be managed.
    pub const NODE_DEGRADED: &str = "NodeDegraded";
    /// On a pool: its MachineConfigs cannot be rendered.
    pub const RENDER_DEGRADED: &str = "RenderDegraded";
    /// On a pool: the version gate is closed.
    pub const RENDER_BLOCKED: &str = "RenderBlocked";
    /// On a pool: a pod holds up a drain.
    pub const DRAIN_BLOCKED: &str = "DrainBlocked";
    /// On a pool: it has nodes with no daemon.
    pub const NODES_UNCLAIMED: &str = "NodesUnclaimed";
    /// On a pool: it selects nodes that it does not get.
    pub const NODES_CONTESTED: &str = "NodesContested";
    /// On a pool: nodes are left, and something keeps them from starting.
    pub const ROLLOUT_WAITING: &str = "RolloutWaiting";
}
