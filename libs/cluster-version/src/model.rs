//! The controller's decision, for the model checker.
//!
//! In the model, a release's image and its hash are both named by its version.

use std::collections::BTreeMap;
use std::convert::identity;

use jiff::Timestamp;
use mco_common::{Raw, Stored};
use mco_crds::names::CLUSTER_VERSION;
use mco_crds::{
    ClusterOperator, ClusterOperatorStatus, ClusterVersion, ClusterVersionSpec,
    ClusterVersionStatus, Release,
};
use serde_json::{Value, json};

use crate::decide::{
    ApplyInput, ApplyReport, Candidate, Inputs, Mode, Operators, RetrieveInput, RetrieveOutput,
    Verification, decide,
};
use crate::task::TaskResult;

/// One pass over `objects`. Returns the ClusterVersion's status, or `None` if there is no
/// ClusterVersion.
///
/// The background tasks work on what a pass over `earlier_objects` asked of them. `has_retrieved`
/// and `has_applied` say which of them have succeeded since.
pub fn upgrade(
    release_image: &str,
    objects: &[&Value],
    earlier_objects: &[&Value],
    has_retrieved: bool,
    has_applied: bool,
) -> Option<Value> {
    let observed = Observed::read(objects)?;
    let mut inputs = observed.inputs(release_image);

    if let Some(earlier) = Observed::read(earlier_objects) {
        let earlier_decision = decide(&earlier.inputs(release_image));
        if has_retrieved {
            inputs.retrieved = earlier_decision.retrieve.and_then(retrieved);
        }
        if has_applied {
            inputs.applied = earlier_decision.apply.map(applied);
        }
    }
    Some(json!(decide(&inputs).status))
}

/// The objects that the controller would have cached.
struct Observed {
    spec: ClusterVersionSpec,
    status: ClusterVersionStatus,
    operators: Operators,
}

impl Observed {
    fn read(objects: &[&Value]) -> Option<Self> {
        let versions = Stored::<ClusterVersion>::snapshot(objects, "ClusterVersion", identity);
        let version = versions.get(CLUSTER_VERSION)?;

        let statuses = Stored::snapshot(objects, "ClusterOperator", |raw: Raw<ClusterOperator>| {
            raw.status::<ClusterOperatorStatus>()
        });
        let mut operators = Operators::new();
        for (name, status) in statuses.iter() {
            operators.insert(name.clone(), status.value().clone());
        }

        Some(Self {
            spec: version.spec.clone(),
            status: version.status.clone().unwrap_or_default(),
            operators,
        })
    }

    /// The inputs of a pass for which no task has a result.
    fn inputs<'a>(&'a self, release_image: &'a str) -> Inputs<'a> {
        Inputs {
            spec: &self.spec,
            generation: 1,
            stored: &self.status,
            release_image: Some(release_image),
            operators: &self.operators,
            verification_config: BTreeMap::new(),
            stored_query: None,
            graph: None,
            retrieved: None,
            applied: None,
            now: Timestamp::UNIX_EPOCH,
        }
    }
}

/// The result of a retrieve task that has succeeded.
fn retrieved(input: RetrieveInput) -> Option<TaskResult<RetrieveInput, RetrieveOutput>> {
    let image = &input.request.image;
    let output = Ok(Candidate {
        release: Release::new(image, image),
        version: image.parse().ok()?,
        hash: image.clone(),
        verification: Verification::NotRequired,
        expected_versions: Vec::new(),
    });
    Some(TaskResult { input, output })
}

/// The result of an apply task that has applied the whole release.
fn applied(input: ApplyInput) -> TaskResult<ApplyInput, ApplyReport> {
    let output = ApplyReport::empty(Mode::Reconcile);
    TaskResult { input, output }
}
