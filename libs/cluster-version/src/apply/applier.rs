//! Makes passes over a release's manifests, and remembers enough between them that a pass over an
//! unchanged release sends no request.

use std::sync::Arc;

use jiff::Timestamp;
use mco_common::{ApiError, Cluster, Store, Stored, Triggers};
use mco_crds::{ClusterOperator, ClusterOperatorSpec, ClusterOperatorStatus, Override};
use mco_release::{Action, Identity, Manifest, Payload};
use serde_json::json;

use super::errors;
use super::health;
use super::kinds::Kinds;
use super::object::{self, ObjectState, Pass};
use super::order::{self, is_job};
use crate::decide::{
    ApplyInput, ApplyReport, FailureReason, Health, Mode, Problem, UnfinishedObject,
};

/// The watch of the ClusterOperators is down, so a pass cannot be finished.
#[derive(Debug, thiserror::Error)]
#[error("the ClusterOperators cannot be watched")]
pub(super) struct OperatorsUnknown;

pub(super) struct Applier {
    cluster: Cluster,
    operators: Store<ClusterOperatorStatus>,
    kinds: Kinds,
    payload: Arc<Payload>,
    /// The name of the update that applies `payload`.
    update: String,
    unmanaged: Vec<Override>,
    /// The state of each manifest's object, in the order of the manifests.
    objects: Vec<ObjectState>,
    /// The report of the last pass that finished.
    report: ApplyReport,
}

/// Whether the next stage of a pass may start.
#[derive(PartialEq)]
enum NextStage {
    MayStart,
    MustWait,
}

impl Applier {
    pub(super) fn new(
        cluster: Cluster,
        operators: Store<ClusterOperatorStatus>,
        payload: Arc<Payload>,
        input: &ApplyInput,
        mode: Mode,
    ) -> Self {
        Self {
            kinds: Kinds::new(cluster.clone()),
            cluster,
            operators,
            objects: vec![ObjectState::default(); payload.manifests.len()],
            payload,
            update: input.target.update_name(),
            unmanaged: input.unmanaged.clone(),
            report: ApplyReport::empty(mode),
        }
    }

    /// Fires when an applied object or a ClusterOperator changes.
    pub(super) fn triggers(&self) -> Triggers {
        Triggers::default()
            .on(self.kinds.changes())
            .on(self.operators.changes())
    }

    pub(super) fn report(&self) -> &ApplyReport {
        &self.report
    }

    /// Makes the next pass read the objects again, even if no watch has reported a change.
    pub(super) fn recheck_all(&mut self) {
        self.recheck(|_| true);
    }

    /// Makes one pass, and replaces the report.
    pub(super) async fn pass(&mut self) -> Result<(), OperatorsUnknown> {
        let changed = self.kinds.take_changed();
        self.recheck(|identity| changed.includes(identity));

        let mut report = ApplyReport::empty(self.mode());
        for stage in order::stages(&self.payload.manifests) {
            if self.apply_stage(&stage, &mut report).await? == NextStage::MustWait {
                break;
            }
        }

        report.total = self.payload.manifests.len();
        report.deleting = self.objects_being_deleted();
        if report.unfinished.is_empty() {
            report.mode = Mode::Reconcile;
        }
        self.report = report;
        Ok(())
    }

    fn mode(&self) -> Mode {
        self.report.mode
    }

    fn recheck(&mut self, is_affected: impl Fn(&Identity) -> bool) {
        for (index, manifest) in self.payload.manifests.iter().enumerate() {
            // A finished Job may be cleaned up, and must not then be run again.
            if !is_job(manifest) && is_affected(&manifest.identity) {
                self.objects[index].is_known_done = false;
            }
        }
    }

    /// Applies each sequence of a stage as far as it can go, and counts the outcomes in `report`.
    async fn apply_stage(
        &mut self,
        stage: &order::Stage,
        report: &mut ApplyReport,
    ) -> Result<NextStage, OperatorsUnknown> {
        let payload = self.payload.clone();
        let mut next_stage = NextStage::MayStart;
        for sequence in stage {
            for &index in sequence {
                let manifest = &payload.manifests[index];
                if self.is_unmanaged(&manifest.identity) {
                    continue;
                }
                let health = self.apply_manifest(manifest, index).await?;
                let Err(problem) = health else {
                    report.done += 1;
                    continue;
                };
                report.unfinished.push(self.unfinished(manifest, problem));
                if self.holds_up_later_manifests(manifest) {
                    next_stage = NextStage::MustWait;
                    break;
                }
            }
        }
        Ok(next_stage)
    }

    /// Whether the manifests after an unfinished one must wait for it.
    fn holds_up_later_manifests(&self, unfinished: &Manifest) -> bool {
        match self.mode() {
            // New components may need each other to become healthy, so only a Job is waited for.
            Mode::Install => is_job(unfinished),
            Mode::Update => true,
            // One broken object must not stop the repair of others.
            Mode::Reconcile => false,
        }
    }

    fn is_unmanaged(&self, identity: &Identity) -> bool {
        self.unmanaged.iter().any(|entry| {
            entry.group == identity.group
                && entry.kind == identity.kind
                && entry.namespace == identity.namespace
                && entry.name == identity.name
        })
    }

    /// An object that was unfinished in the last pass too keeps its time from that pass.
    fn unfinished(&self, manifest: &Manifest, problem: Problem) -> UnfinishedObject {
        let name = if manifest.is_awaited_operator() {
            manifest.identity.name.clone()
        } else {
            manifest.identity.to_string()
        };
        let mut last_pass = self.report.unfinished.iter();
        let since = match last_pass.find(|object| object.name == name) {
            Some(object) => object.since,
            None => Timestamp::now(),
        };
        UnfinishedObject {
            name,
            problem,
            since,
        }
    }

    fn objects_being_deleted(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (index, manifest) in self.payload.manifests.iter().enumerate() {
            if self.objects[index].is_being_deleted {
                names.push(manifest.identity.to_string());
            }
        }
        names
    }

    /// Applies one manifest, and returns its object's health. The outer error ends the whole pass.
    async fn apply_manifest(
        &mut self,
        manifest: &Manifest,
        index: usize,
    ) -> Result<Health, OperatorsUnknown> {
        let mode = self.mode();
        // The Jobs of a completed release have run, even if this process did not see them.
        let is_finished_job = is_job(manifest) && mode == Mode::Reconcile;
        if self.objects[index].is_known_done || is_finished_job {
            return Ok(Ok(()));
        }
        // Only the manifest of a ClusterOperator has an awaited status.
        if let Some(expected) = manifest.awaited_status() {
            return self.check_operator(manifest, &expected).await;
        }

        let health = match self.kinds.discover(manifest).await {
            Ok(Some(kind)) => {
                let state = &mut self.objects[index];
                let update = &self.update;
                let pass = Pass { mode, update };
                object::sync(&self.cluster, manifest, &kind, pass, state).await
            }
            Ok(None) => self.health_of_unserved(manifest),
            Err(error) => Err(errors::from_api(manifest, &error)),
        };
        let state = &mut self.objects[index];
        state.is_known_done = health.is_ok() && !state.is_being_deleted;
        Ok(health)
    }

    /// The health of an object whose kind the cluster does not serve. Such an object is pending if
    /// the release itself brings the CRD, and has failed otherwise.
    fn health_of_unserved(&self, manifest: &Manifest) -> Health {
        if manifest.action == Action::Delete {
            return Ok(());
        }
        let unserved = format!(
            "the cluster does not serve {} in {}",
            manifest.identity.kind, manifest.api_version
        );
        let mut manifests = self.payload.manifests.iter();
        if manifests.any(|other| is_crd_for(other, &manifest.identity)) {
            return Err(Problem::pending(format!("{unserved} yet")));
        }
        Err(errors::could_not_update(
            manifest,
            FailureReason::UpdatePayloadResourceTypeMissing,
            &format!("{unserved}; correct the kind and the apiVersion, or install the CRD"),
        ))
    }

    /// A ClusterOperator's manifest is not applied. It states what the component must report, and
    /// only the component may write that.
    async fn check_operator(
        &self,
        manifest: &Manifest,
        expected: &ClusterOperatorStatus,
    ) -> Result<Health, OperatorsUnknown> {
        let operators = self.operators.snapshot().ok_or(OperatorsUnknown)?;
        let name = &manifest.identity.name;
        let stored = operators.get(name).map(Arc::as_ref);

        if let Err(error) = self.precreate_operator(name, stored, expected).await {
            return Ok(Err(errors::from_api(manifest, &error)));
        }

        let blank = ClusterOperatorStatus::default();
        let live = stored.map_or(&blank, Stored::value);
        Ok(health::of_operator(&expected.versions, live, self.mode()))
    }

    /// Creates a missing ClusterOperator, and on a later pass gives it its related objects. An
    /// administrator can then see what to inspect even if the component never starts.
    async fn precreate_operator(
        &self,
        name: &str,
        stored: Option<&Stored<ClusterOperatorStatus>>,
        expected: &ClusterOperatorStatus,
    ) -> Result<(), ApiError> {
        let Some(stored) = stored else {
            let operator = ClusterOperator::new(name, ClusterOperatorSpec::default());
            return self.operators.create(&operator).await;
        };
        let is_blank = *stored.value() == ClusterOperatorStatus::default();
        if is_blank && !expected.related_objects.is_empty() {
            let status = json!({"relatedObjects": expected.related_objects});
            self.operators.patch_status(stored, &status).await?;
        }
        Ok(())
    }
}

/// Whether `manifest` is the CRD that defines the kind of `object`.
fn is_crd_for(manifest: &Manifest, object: &Identity) -> bool {
    let spec = &manifest.object["spec"];
    manifest.identity.kind == "CustomResourceDefinition"
        && spec["group"] == object.group
        && spec["names"]["kind"] == object.kind
}
