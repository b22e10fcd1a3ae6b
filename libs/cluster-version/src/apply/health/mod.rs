//! Says whether an object of the release is done: a ClusterOperator reports what is expected, a
//! workload has finished rolling out, a Job has succeeded, or a CRD is served.

mod object;
mod operator;

pub(super) use self::object::{Rollout, of_object};
pub(super) use self::operator::of_operator;
