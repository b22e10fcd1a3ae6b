//! Says which pods stay on a drained node.
//!
//! Every pod must leave, apart from mirror pods, the unfinished pods of DaemonSets, and the
//! controller's own. That includes a pod that has no owner, or that has an `emptyDir` volume.

use mco_crds::names::label::PROGRAM;

use crate::observe::NodePod;

/// Identifies the pods of the controller itself.
pub(crate) struct ControllerPods {
    pub(crate) namespace: String,
    /// The value of the pods' [`PROGRAM`] label.
    pub(crate) program: &'static str,
}

impl ControllerPods {
    fn contains(&self, pod: &NodePod) -> bool {
        let program = pod
            .metadata
            .labels
            .as_ref()
            .and_then(|labels| labels.get(PROGRAM));
        pod.namespace() == self.namespace && program.is_some_and(|program| program == self.program)
    }
}

/// The controller does not evict itself. If every node were cordoned, its new pod could not start,
/// and nothing would ever lift the cordons. A DaemonSet would put an evicted pod straight back, as
/// its pods tolerate the cordon.
pub(super) fn stays_on_node(pod: &NodePod, controller: &ControllerPods) -> bool {
    let runs_for_daemon_set = pod.belongs_to_daemon_set() && !pod.has_finished();
    controller.contains(pod) || pod.is_mirror_pod() || runs_for_daemon_set
}
