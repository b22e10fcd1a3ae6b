//! Decides the ClusterVersion's status, and what the background tasks should work on.
//!
//! Nothing here reads the clock or calls a server. [`decide`] lists the steps.
//!
//! A release passes through these types. An `Accepted` can come only from the preconditions, and a
//! `Target` only from the record, so no release can be applied without being checked.
//!
//! ```text
//! spec.desiredUpdate --desired_update--> Request --retrieve task--> Candidate
//!     --preconditions--> Accepted --record--> Target --apply task--> ApplyReport
//! ```
//!
//! | Module | Job |
//! |---|---|
//! | [`inputs`] | What goes into a decision, and what comes out. |
//! | [`draft`] | The status while it is being decided, with a method for each step. |
//! | [`spec`] | Validates the spec. |
//! | [`desired_update`] | Resolves `spec.desiredUpdate` to a request for an image. |
//! | [`request`] | A requested release, and the outcomes of retrieving it. |
//! | [`preconditions`] | Accepts or refuses a retrieved release. |
//! | [`acceptance`] | The `ReleaseAccepted` condition. |
//! | [`record`], [`history`] | The stored record of accepted releases. |
//! | [`report`] | What the apply task reports. |
//! | [`progress`], [`wording`] | The `Progressing`, `Failing` and `Available` conditions. |
//! | [`upgradeable`] | The `Upgradeable` condition. |
//! | [`updates`] | The update graph, and the lists of updates. |
//! | [`conditions`] | The names of conditions, and the limit on their messages. |

mod acceptance;
mod conditions;
mod desired_update;
mod draft;
mod history;
mod inputs;
mod preconditions;
mod progress;
mod record;
mod report;
mod request;
mod spec;
#[cfg(test)]
mod tests;
mod updates;
mod upgradeable;
mod wording;

use self::acceptance::Acceptance;
pub(crate) use self::conditions::RELEASE_ACCEPTED;
use self::draft::StatusDraft;
pub(crate) use self::history::Mode;
pub(crate) use self::inputs::{
    ApplyInput, Decision, Inputs, KeySources, Operators, RetrieveInput, RetrieveOutput,
};
pub(crate) use self::record::Target;
pub(crate) use self::report::{
    ApplyReport, Cause, FailureReason, Health, Problem, UnfinishedObject,
};
pub(crate) use self::request::{Candidate, ExpectedVersion, Refusal, Request, Verification};
pub(crate) use self::updates::{GraphAnswer, GraphError, GraphQuery, read_graph};

/// Makes one decision.
pub(crate) fn decide(inputs: &Inputs) -> Decision {
    let mut draft = StatusDraft::new(inputs);

    // The release to apply is read before any step changes the draft, so nothing of a release is
    // applied until its acceptance has been stored.
    let apply = draft.release_to_apply();
    let apply_mode = draft.mode();
    draft.read_apply_report(apply.as_ref());

    draft.list_updates();
    let desired_update = draft.resolve_desired_update();
    draft.validate_spec(&desired_update);

    let retrieve = draft.release_to_retrieve(&desired_update);
    let acceptance = draft.check_request(&desired_update, retrieve.as_ref());
    if let Acceptance::Accepted(accepted) = &acceptance {
        draft.accept(accepted);
        // The updates that were listed start from the previous release.
        draft.list_updates();
    }
    draft.set_conditions(&acceptance);

    Decision {
        query: draft.query().cloned(),
        status: draft.into_status(),
        retrieve,
        apply,
        apply_mode,
    }
}
