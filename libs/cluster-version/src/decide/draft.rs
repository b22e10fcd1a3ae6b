//! The status while it is being decided. Each method is one step of the decision.

use itertools::Itertools;
use mco_crds::names::condition::UPGRADEABLE;
use mco_crds::{ClusterVersionStatus, Condition};

use super::acceptance::Acceptance;
use super::conditions::{self, INVALID, INVALID_REASON};
use super::desired_update::{self, DesiredUpdate};
use super::history::Mode;
use super::inputs::{ApplyInput, Inputs, KeySources, RetrieveInput};
use super::preconditions::{Accepted, Preconditions};
use super::record::Record;
use super::report::ApplyProgress;
use super::request::{Candidate, Request};
use super::updates::{self, GraphQuery, GraphState};
use super::{progress, spec, upgradeable};
use crate::task::output_for;

pub(super) struct StatusDraft<'a> {
    inputs: &'a Inputs<'a>,
    /// `desired`, `history` and `versionHash` are out of date here until `record` is written back.
    status: ClusterVersionStatus,
    record: Record,
    apply_progress: ApplyProgress<'a>,
    query: Option<GraphQuery>,
    graph_state: GraphState,
}

impl<'a> StatusDraft<'a> {
    /// Starts from the stored status.
    pub(super) fn new(inputs: &'a Inputs<'a>) -> Self {
        let mut status = inputs.stored.clone();
        status.observed_generation = inputs.generation;
        Self {
            inputs,
            status,
            record: Record::read(inputs.stored),
            apply_progress: ApplyProgress::Unknown,
            query: None,
            graph_state: GraphState::Awaited,
        }
    }

    pub(super) fn mode(&self) -> Mode {
        self.record.mode()
    }

    pub(super) fn query(&self) -> Option<&GraphQuery> {
        self.query.as_ref()
    }

    /// The last accepted release, if there is one.
    pub(super) fn release_to_apply(&self) -> Option<ApplyInput> {
        let target = self.record.target()?;
        let mut unmanaged = self.inputs.spec.overrides.clone();
        unmanaged.retain(|entry| entry.unmanaged);
        Some(ApplyInput { target, unmanaged })
    }

    /// Takes in the apply task's report on `apply`, and records the target as completed if the
    /// task has applied all of it.
    pub(super) fn read_apply_report(&mut self, apply: Option<&ApplyInput>) {
        let Some(report) = output_for(apply, &self.inputs.applied) else {
            return;
        };
        self.apply_progress = ApplyProgress::Reported(report);

        let is_fully_applied = report.mode == Mode::Reconcile;
        if is_fully_applied {
            self.record.complete(self.inputs.now);
        }
    }

    /// Works out what to ask the update graph, and lists the updates from its answer.
    pub(super) fn list_updates(&mut self) {
        let inputs = self.inputs;
        let query = GraphQuery::new(inputs.spec, self.record.desired());
        let answer = output_for(query.as_ref().ok(), &inputs.graph);

        updates::set_lists(
            &mut self.status,
            &query,
            inputs.stored_query,
            answer,
            inputs.now,
        );
        if let Some(Ok(updates)) = answer {
            self.record.add_graph_metadata(&updates.current);
        }

        self.graph_state = if query.is_ok() && answer.is_none() {
            GraphState::Awaited
        } else {
            GraphState::Known
        };
        self.query = query.ok();
    }

    pub(super) fn resolve_desired_update(&self) -> DesiredUpdate {
        desired_update::resolve(
            self.inputs.spec,
            &self.record,
            &self.status,
            self.graph_state,
        )
    }

    /// Sets or removes the `Invalid` condition. While the validity of the desired update is
    /// unknown, and the rest of the spec is valid, the stored condition stays.
    pub(super) fn validate_spec(&mut self, desired_update: &DesiredUpdate) {
        let mut errors = spec::errors_in_settings(self.inputs.spec);
        if let DesiredUpdate::Invalid(error) = desired_update {
            errors.push(error.clone());
        }

        if !errors.is_empty() {
            let errors = errors.iter().join("; ");
            let invalid = Condition::new(INVALID, true)
                .reason(INVALID_REASON)
                .message(format!("The cluster version is invalid: {errors}"));
            self.set(invalid);
        } else if *desired_update != DesiredUpdate::WaitingForGraph {
            self.status.conditions.remove(INVALID);
        }
    }

    /// The release to verify and load: `--release-image` until a release has been accepted, and
    /// otherwise the requested one.
    pub(super) fn release_to_retrieve(
        &self,
        desired_update: &DesiredUpdate,
    ) -> Option<RetrieveInput> {
        let target = self.record.target();
        if target.is_none()
            && let Some(image) = self.inputs.release_image
        {
            return Some(RetrieveInput {
                request: Request::for_image(image),
                key_sources: None,
            });
        }

        let DesiredUpdate::Requested(request) = desired_update else {
            return None;
        };
        // A request waits for the installation to finish. A forced request does not wait, because
        // a first release that cannot finish would otherwise hold the cluster for ever.
        let is_installing = target.is_some() && self.record.mode() == Mode::Install;
        if is_installing && !request.force {
            return None;
        }

        Some(RetrieveInput {
            request: request.clone(),
            key_sources: Some(KeySources {
                current_release: target,
                config_map: self.inputs.verification_config.clone(),
            }),
        })
    }

    /// Accepts or refuses the release that is being retrieved, once enough is known about it.
    pub(super) fn check_request(
        &self,
        desired_update: &DesiredUpdate,
        retrieve: Option<&RetrieveInput>,
    ) -> Acceptance {
        let Some(RetrieveInput { request, .. }) = retrieve else {
            return match desired_update {
                DesiredUpdate::WaitingForGraph => Acceptance::WaitingForGraph,
                _ => Acceptance::NothingToCheck,
            };
        };
        match output_for(retrieve, &self.inputs.retrieved) {
            Some(Err(refusal)) => Acceptance::Refused(refusal.clone()),
            Some(Ok(candidate)) if request.force || self.has_precondition_inputs() => {
                self.check_preconditions(request, candidate)
            }
            Some(Ok(_)) | None => Acceptance::Retrieving(request.clone()),
        }
    }

    /// The preconditions wait for a result from the graph task and from the apply task, because
    /// either can speak against a release. A task has no result just after it has started, which
    /// happens when the operator restarts or when the task's input changes.
    fn has_precondition_inputs(&self) -> bool {
        let is_apply_task_awaited =
            self.record.target().is_some() && self.apply_progress.report().is_none();
        self.graph_state == GraphState::Known && !is_apply_task_awaited
    }

    fn check_preconditions(&self, request: &Request, candidate: &Candidate) -> Acceptance {
        let preconditions = Preconditions {
            spec: self.inputs.spec,
            current: self.record.desired(),
            history: self.record.history(),
            not_upgradeable: self.not_upgradeable(),
            available_updates: self.status.available_updates.as_deref().unwrap_or_default(),
            conditional_updates: &self.status.conditional_updates,
            operators: self.inputs.operators,
        };
        match preconditions.check(request, candidate) {
            Ok(accepted) => Acceptance::Accepted(Box::new(accepted)),
            Err(refusal) => Acceptance::Refused(refusal),
        }
    }

    /// Makes an accepted release the target.
    pub(super) fn accept(&mut self, accepted: &Accepted) {
        self.record.accept(accepted, self.inputs.now);
        self.apply_progress = ApplyProgress::JustAccepted;
    }

    /// Sets every condition but `Invalid` and `RetrievedUpdates`, which earlier steps have set.
    pub(super) fn set_conditions(&mut self, acceptance: &Acceptance) {
        let progress = progress::conditions(
            &self.record,
            self.apply_progress,
            &self.status.conditions,
            self.inputs.now,
        );
        if let Some(progress) = progress {
            self.set(progress.progressing);
            self.set(progress.failing);
        }
        self.set(progress::available(&self.record));
        self.set(conditions::implicitly_enabled_capabilities());

        if let Some(accepted) = acceptance.condition(&self.record, &self.status.conditions) {
            self.set(accepted);
        }

        // `Upgradeable` depends on the apply task's report, so after a restart the stored
        // condition stays until the first report.
        if !matches!(self.apply_progress, ApplyProgress::Unknown) {
            match self.not_upgradeable() {
                Some(condition) => self.set(condition),
                None => self.status.conditions.remove(UPGRADEABLE),
            }
        }
    }

    pub(super) fn into_status(mut self) -> ClusterVersionStatus {
        self.record.write(&mut self.status);
        self.status
    }

    fn not_upgradeable(&self) -> Option<Condition> {
        upgradeable::condition(
            self.inputs.spec,
            &self.record,
            self.apply_progress.report(),
            self.inputs.operators,
        )
    }

    fn set(&mut self, condition: Condition) {
        conditions::set(&mut self.status.conditions, condition, self.inputs.now);
    }
}
