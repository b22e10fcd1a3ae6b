//! The five safety invariants, which the fault runs and the model checker test after every change.
//!
//! 1. No MachineConfig is written from a ControllerConfig of another version.
//! 2. No pool goes past its budget, and a bad config gets no further than the canary.
//! 3. No version is reported before the control plane runs it.
//! 4. A refused release is never recorded as desired or in the history.
//! 5. Every desired config exists, and an administrator's cordon is never lifted.
//!
//! This module shares no code with the product, so that one mistake cannot hide in both. It reads
//! plain JSON, and relies on the cluster under test to follow these conventions:
//!
//! - Version `v` has the image `image-v`, and brings the OS image `os-v`.
//! - The label `version` of ClusterOperator [`RUNNING_CONTROLLER`] is the controller's version.
//! - Every release below 1.0.0 must be refused.
//! - A config fails on a node if it has a kernel argument that begins with `bad`.
//! - Where there is a rollout policy, `worker-0` is the canary.
//! - An administrator sets and lifts a cordon along with the annotation [`ADMINISTRATOR_CORDON`].

mod change;
mod objects;

use serde_json::Value;

use self::change::Change;
pub use self::change::Violation;
pub use self::objects::{ADMINISTRATOR_CORDON, RUNNING_CONTROLLER, annotation, is_bad};

/// Checks the change of one object, and returns the first invariant that the change breaks.
///
/// `before` is null if the object was created, and `after` is null if it was deleted. `cluster`
/// holds every object as it is after the change.
pub fn find_violation(before: &Value, after: &Value, cluster: &[&Value]) -> Option<Violation> {
    let change = Change {
        before,
        after,
        cluster,
    };
    change.find_violation()
}
