//! Well-known names: of objects, labels, annotations, taints, conditions and their reasons.
//!
//! Other programs read these strings from the cluster, so none of them can be changed.

/// The namespace that holds our Leases and ConfigMap, unless `--namespace` names another.
pub const NAMESPACE: &str = "machine-config-system";
/// The name of the ClusterOperator in which the operator reports its status.
pub const CLUSTER_OPERATOR: &str = "machine-config";
/// The name of the only ClusterVersion that is used.
pub const CLUSTER_VERSION: &str = "version";
/// The name of the only ControllerConfig that is used.
pub const CONTROLLER_CONFIG: &str = "machine-config-controller";
/// The name of the only MachineConfiguration that is used.
pub const MACHINE_CONFIGURATION: &str = "cluster";
/// The name of the ConfigMap that gives the OS image.
pub const OS_IMAGE_CONFIG_MAP: &str = "machine-config-osimageurl";
/// The name of the Secret with the registry credentials for pulling releases.
pub const PULL_SECRET: &str = "pull-secret";
/// The name of the ConfigMap with the keys that releases must be signed with.
pub const VERIFICATION_CONFIG_MAP: &str = "release-verification";
/// The name of the built-in pool for control-plane nodes, and of its role.
pub const MASTER: &str = "master";
/// The name of the built-in pool for all other nodes, and of its role.
pub const WORKER: &str = "worker";
/// The name that stands for the empty config, which a node has when its daemon first adopts it.
pub const NO_CONFIG: &str = "none";
/// The file that an administrator creates on a host to make the daemon skip the drift check, write
/// everything again, and reboot.
pub const FORCE_FILE: &str = "/run/machine-config-daemon-force";
/// The directory in which the daemon keeps its state on a host. It is below `/var`, which an
/// image-based host keeps when it rolls back.
pub const STATE_DIRECTORY: &str = "/var/lib/machine-config-daemon";
/// The name of the daemon's undo timer and of the service that it starts, without the unit's type.
pub const UNDO_UNIT_STEM: &str = "machine-config-daemon-undo";
/// The name under which the daemon writes a file before it renames it into place. It starts with a
/// dot because most programs that read a `*.d` directory skip such files.
pub const TEMPORARY_FILE_NAME: &str = ".mco-rs.tmp";
/// The finalizer on a rendered config that a pool or a node may still refer to.
pub const IN_USE: &str = "mco-rs.dev/in-use";
/// The key of the taint on a node that is waiting to update.
pub const UPDATE_TAINT: &str = "UpdateInProgress";
/// The effect of [`UPDATE_TAINT`].
pub const UPDATE_TAINT_EFFECT: &str = "PreferNoSchedule";

/// The keys of the taints that Karpenter and the cluster-autoscaler put on a node that they are
/// removing.
pub const REMOVAL_TAINTS: [&str; 3] = [
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "ToBeDeletedByClusterAutoscaler",
];

/// The keys of the taints that keep workloads off a new node until it has its config. The second
/// and the third have the prefixes that the cluster-autoscaler and Karpenter know to be temporary.
pub const STARTUP_TAINTS: [&str; 3] = [
    "mco-rs.dev/unconfigured",
    "startup-taint.cluster-autoscaler.kubernetes.io/mco-rs",
    "readiness.k8s.io/mco-rs",
];

/// Karpenter's annotation, and the cluster-autoscaler's.
pub(crate) const DO_NOT_REMOVE_KEYS: [&str; 2] = [
    "karpenter.sh/do-not-disrupt",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
];

/// The start of the name of each Secret in which the controller keeps one value of a user's Secret.
/// The value's version follows.
pub const KEPT_SECRET_PREFIX: &str = "mco-rs-value-";

/// Whether our programs or upstream's write the label or the annotation with this key on Nodes.
pub fn is_written_by_us(key: &str) -> bool {
    key.starts_with("machineconfiguration.openshift.io/")
        || key.starts_with("mco-rs.dev/")
        || key == label::EXCLUDE_FROM_LOAD_BALANCERS
        || DO_NOT_REMOVE_KEYS.contains(&key)
}

/// The number of hex digits at the end of a rendered config's name.
const RENDERED_HASH_LENGTH: usize = 32;

/// The pool that a rendered config belongs to, if `name` has the form `rendered-<pool>-<hash>`.
pub fn pool_of(name: &str) -> Option<&str> {
    let pool_and_hash = name.strip_prefix("rendered-")?;
    let (pool, hash) = pool_and_hash.rsplit_once('-')?;

    let is_hex = hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    if hash.len() != RENDERED_HASH_LENGTH || !is_hex {
        return None;
    }
    Some(pool)
}

/// Label keys.
pub mod label {
    /// On a MachineConfig: the role, which decides the pools that select it.
    pub const ROLE: &str = "machineconfiguration.openshift.io/role";
    /// On a pool: the operator reports a new version only once this pool runs it.
    pub const REQUIRED_FOR_UPGRADE: &str =
        "operator.machineconfiguration.openshift.io/required-for-upgrade";
    /// On a pool: the operator created this pool.
    pub const BUILT_IN: &str = "machineconfiguration.openshift.io/mco-built-in";
    /// On a pool, followed by the pool's name. This lets a label selector pick one pool.
    pub const POOL_PREFIX: &str = "pools.operator.machineconfiguration.openshift.io/";
    /// On an object that was applied from a release. A watch finds such objects by this label.
    pub const FROM_RELEASE: &str = "mco-rs.dev/from-release";
    /// On a ConfigMap that holds signatures of releases.
    pub const SIGNATURES: &str = "release.openshift.io/verification-signatures";
    /// On a node that is part of the control plane.
    pub const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
    /// The older spelling of [`CONTROL_PLANE`].
    pub const LEGACY_MASTER: &str = "node-role.kubernetes.io/master";
    /// On a node that rollouts must skip. Any value except `false` counts.
    pub const HOLD: &str = "mco-rs.dev/hold";
    /// On a node that external load balancers must send no traffic to.
    pub const EXCLUDE_FROM_LOAD_BALANCERS: &str =
        "node.kubernetes.io/exclude-from-external-load-balancers";
    /// On a pod: which of our programs the pod runs.
    pub const PROGRAM: &str = "app.kubernetes.io/name";
    /// On a node: the node's operating system.
    pub const OS: &str = "kubernetes.io/os";
    /// On a node: the node's zone.
    pub const ZONE: &str = "topology.kubernetes.io/zone";
}

/// Annotation keys.
pub mod annotation {
    /// On a node: the rendered config of the last update that the node completed.
    pub const CURRENT_CONFIG: &str = "machineconfiguration.openshift.io/currentConfig";
    /// On a node: the rendered config that the node is to move to.
    pub const DESIRED_CONFIG: &str = "machineconfiguration.openshift.io/desiredConfig";
    /// On a node: a [`DaemonState`](crate::DaemonState).
    pub const STATE: &str = "machineconfiguration.openshift.io/state";
    /// On a node: why the node is degraded.
    pub const REASON: &str = "machineconfiguration.openshift.io/reason";
    /// On a node: the daemon's latest [`DrainRequest`](crate::DrainRequest).
    pub const DESIRED_DRAIN: &str = "machineconfiguration.openshift.io/desiredDrain";
    /// On a node: a copy of the last [`DESIRED_DRAIN`] that the controller carried out.
    pub const LAST_APPLIED_DRAIN: &str = "machineconfiguration.openshift.io/lastAppliedDrain";
    /// On a node, from the start of a drain until the uncordon: a
    /// [`CordonOwner`](crate::parsed::CordonOwner).
    pub const CORDON: &str = "mco-rs.dev/cordon";
    /// On a node whose pods are being evicted: when the drain started.
    pub const DRAIN_STARTED: &str = "mco-rs.dev/drain-started";
    /// On a node: a [`TurnMark`](crate::TurnMark) as JSON.
    pub const TURN: &str = "mco-rs.dev/turn";
    /// On a failed node: a [`RetryStage`](crate::RetryStage).
    pub const RETRY: &str = "mco-rs.dev/retry";
    /// On a node whose templates give another output than its host has: a
    /// [`RefreshStage`](crate::RefreshStage).
    pub const REFRESH: &str = "mco-rs.dev/refresh";
    /// On a node: an administrator asks for a reboot. The value tells one request from the next. The
    /// daemon removes the annotation after the reboot, and whoever removes it earlier withdraws the
    /// request.
    pub const REBOOT: &str = "mco-rs.dev/reboot";
    /// On a node: the daemon's [`MaintenanceReport`](crate::MaintenanceReport) as JSON.
    pub const MAINTENANCE: &str = "mco-rs.dev/maintenance";
    /// On a node whose pool is patched: the [`PatchScope`](crate::PatchScope) as JSON. The controller
    /// writes it, so that the daemon can report which updates are pending.
    pub const PATCHING: &str = "mco-rs.dev/patching";
    /// On a node in a turn: the [`TurnTasks`](crate::TurnTasks) as JSON, if it has any.
    pub const TASKS: &str = "mco-rs.dev/tasks";
    /// On the canary of a round of patching: its [`ProvenPackages`](crate::ProvenPackages) as JSON.
    pub const PACKAGES: &str = "mco-rs.dev/packages";
    /// On a node whose daemon needs the keys to its desired config's secrets: a public key.
    pub const KEY_REQUEST: &str = "mco-rs.dev/key-request";
    /// On such a node: the controller's answer, which only that daemon can open.
    pub const KEY_ANSWER: &str = "mco-rs.dev/key-answer";
    /// On a node: the time from which a rollout policy's `nodeTimeout` is counted.
    ///
    /// The controller sets it when it lets the update start. It sets it again when it answers a
    /// drain request during the update, and when a node that was unhealthy beforehand recovers.
    pub const UPDATE_STARTED: &str = "mco-rs.dev/update-started";
    /// On a node: `true` while the node is degraded by drift, and not by a failed update.
    pub const DRIFT: &str = "mco-rs.dev/drift";
    /// On a drifted node: an administrator asks the daemon to repair the drift. The daemon removes
    /// the annotation when it has tried.
    pub const REPAIR: &str = "mco-rs.dev/repair";
    /// On a node: `true` once the controller has seen the node configured or serving, so that it is
    /// never taken for a new node again. A node that has had an ordinary turn needs no such note.
    pub const JOINED: &str = "mco-rs.dev/joined";
    /// On a node that autoscalers must not remove: a [`Protection`](crate::parsed::Protection) as
    /// JSON.
    pub const PROTECTION: &str = "mco-rs.dev/protection";
    /// On a node: the [`HostFacts`](crate::HostFacts) as JSON.
    pub const HOST: &str = "mco-rs.dev/host";
    /// On a MachineConfigNode: a list of [`PastUpdate`](crate::PastUpdate) as JSON, newest first.
    pub const UPDATES: &str = "mco-rs.dev/updates";
    /// On the MachineConfigNode of a drifted node: a [`DriftReport`](crate::DriftReport) as JSON.
    pub const DRIFT_REPORT: &str = "mco-rs.dev/drift-report";
    /// On a node: a meaningless value, written only to change the node's resource version.
    ///
    /// When the controller gets no reply to a write, that write may still arrive later. It names
    /// the old resource version, so the API server refuses it once this annotation has changed.
    pub const FENCE: &str = "mco-rs.dev/fence";
    /// On the ControllerConfig: the build version of the operator that wrote it.
    pub const GENERATED_BY_VERSION: &str = "machineconfiguration.openshift.io/generated-by-version";
    /// On the ControllerConfig and on rendered configs: the payload version.
    pub const RELEASE_VERSION: &str = "machineconfiguration.openshift.io/release-image-version";
    /// On a generated MachineConfig: the build version of the controller that wrote it.
    pub const GENERATED_BY_CONTROLLER: &str =
        "machineconfiguration.openshift.io/generated-by-controller-version";
    /// On a rendered config whose OS image was chosen by a user's MachineConfig.
    pub const OS_IMAGE_OVERRIDDEN: &str =
        "machineconfiguration.openshift.io/os-image-url-overridden";
    /// On a release's ConfigMap that holds the keys which the next release must be signed with.
    pub const VERIFICATION: &str = "release.openshift.io/verification-config-map";
    /// On a pool: a [`RenderedFrom`](crate::RenderedFrom) as JSON.
    pub const RENDERED_FROM: &str = "mco-rs.dev/rendered-from";
    /// On a pool: a [`Rollback`](crate::Rollback) as JSON.
    pub const ROLLBACK: &str = "mco-rs.dev/rollback";
    /// On a pool: a [`PoolHistory`](crate::PoolHistory) as JSON.
    pub const HISTORY: &str = "mco-rs.dev/history";
    /// On a pool: the controller's record of the pool's rollouts, as JSON.
    pub const ROLLOUT: &str = "mco-rs.dev/rollout";
    /// On a pool: an administrator's request as JSON. The controller carries it out and then
    /// removes it.
    pub const REQUEST: &str = "mco-rs.dev/request";
    /// On a generated MachineConfig: the NodeConfig, KubeletConfig or ContainerRuntimeConfig that it was
    /// generated from, as JSON.
    pub const GENERATED_FROM: &str = "mco-rs.dev/generated-from";
    /// On a rendered config: which objects set its items when it was first rendered.
    pub const SET_BY: &str = "mco-rs.dev/set-by";
    /// On a base config: the controller's `--kubelet-config-dir`, which a preview needs to know.
    pub const KUBELET_CONFIG_DIR: &str = "mco-rs.dev/kubelet-config-dir";
    /// On a Secret: the URL of the one Prometheus server to which health gates may send its token.
    pub const GATE_URL: &str = "mco-rs.dev/gate-url";
    /// On a release's workload: a digest of the spec in its manifest.
    pub const SPEC_DIGEST: &str = "mco-rs.dev/spec-digest";
    /// On a release's workload: the update that last changed the spec in its manifest.
    pub const CHANGED_BY_UPDATE: &str = "mco-rs.dev/changed-by-update";
}

/// Condition types that one process writes and another reads. Each is described by what True means.
pub mod condition {
    /// On a ClusterOperator or the ClusterVersion: the component works.
    pub const AVAILABLE: &str = "Available";
    /// On a ClusterOperator or the ClusterVersion: the component is moving to another version.
    pub const PROGRESSING: &str = "Progressing";
    /// On a ClusterOperator or the ClusterVersion: minor and major upgrades are allowed.
    pub const UPGRADEABLE: &str = "Upgradeable";
    /// On a pool: every node runs the target and is healthy.
    pub const UPDATED: &str = "Updated";
    /// On a pool: nodes are moving to the target.
    pub const UPDATING: &str = "Updating";
    /// On a pool or a ClusterOperator: something needs an administrator.
    pub const DEGRADED: &str = "Degraded";
    /// On a pool: a node has failed, or cannot be managed.
    pub const NODE_DEGRADED: &str = "NodeDegraded";
    /// On a pool: the pool's MachineConfigs cannot be rendered.
    pub const RENDER_DEGRADED: &str = "RenderDegraded";
    /// On a pool: the version gate is closed, because the versions of the operator and the
    /// controller differ.
    pub const RENDER_BLOCKED: &str = "RenderBlocked";
    /// On a pool: a pod that cannot be evicted holds up a drain.
    pub const DRAIN_BLOCKED: &str = "DrainBlocked";
    /// On a pool: some of the pool's nodes have no daemon.
    pub const NODES_UNCLAIMED: &str = "NodesUnclaimed";
    /// On a pool: the pool selects nodes that it does not get, because another pool selects them
    /// too.
    pub const NODES_CONTESTED: &str = "NodesContested";
    /// On a pool: some nodes still have to update, and something keeps them from starting.
    pub const ROLLOUT_WAITING: &str = "RolloutWaiting";
    /// On a NodeConfig: it is valid, and conflicts with no other config.
    pub const ACCEPTED: &str = "Accepted";
    /// On a NodeConfig: every node of its pools has it.
    pub const APPLIED: &str = "Applied";
}

/// The reasons of conditions that one program writes and another reads.
pub mod reason {
    /// Of a pool's `Degraded`: the pool's own spec is invalid, so no node starts.
    pub const INVALID_SPEC: &str = "InvalidSpec";
}
