//! This loop's decision for the model checker.

use jiff::Timestamp;
use mco_common::{Raw, Stored};
use mco_crds::{ClusterOperator, ClusterOperatorStatus, ClusterVersion, Release, names};
use serde_json::{Value, json};

use super::decide::preconditions::{Candidate, Signature};
use super::decide::progress::{Mode, Report};
use super::decide::{Decision, Facts, Operators};

/// The ClusterVersion's status. An image is named by its version, and `first` is `--release-image`.
///
/// The jobs work on what a pass over the objects `earlier` asked of them, and have answered as far as the flags say.
pub fn upgrade(
    first: &str,
    objects: &[&Value],
    earlier: &[&Value],
    has_retrieved: bool,
    has_applied: bool,
) -> Option<Value> {
    let jobs = pass(first, earlier, |_| {});
    let decision = pass(first, objects, |facts| {
        let Some(Decision {
            retrieval, work, ..
        }) = jobs
        else {
            return;
        };
        facts.retrieved = retrieval.filter(|_| has_retrieved).and_then(|wanted| {
            let (image, signature) = (&wanted.request.image, Signature::NotRequired);
            let (release, version) = (Release::new(image, image), image.parse().ok()?);
            Some((
                wanted.clone(),
                Ok(Candidate {
                    release,
                    version,
                    hash: image.clone(),
                    signature,
                    expects: Vec::new(),
                }),
            ))
        });
        let report = Report {
            mode: Mode::Reconcile,
            total: 0,
            done: 0,
            holdups: Vec::new(),
            deleting: Vec::new(),
        };
        facts.applied = work.filter(|_| has_applied).map(|(work, _)| (work, report));
    });
    decision.map(|decision| json!(decision.status))
}

fn pass(first: &str, objects: &[&Value], hear: impl FnOnce(&mut Facts)) -> Option<Decision> {
    let versions = Stored::snapshot(objects, "ClusterVersion", |version: ClusterVersion| version);
    let operators = Stored::snapshot(objects, "ClusterOperator", |raw: Raw<ClusterOperator>| {
        raw.status()
    });
    let operators: Operators = operators
        .iter()
        .map(|(name, it)| (name.clone(), ClusterOperatorStatus::clone(it)))
        .collect();
    let version = versions.get(names::CLUSTER_VERSION)?;
    let mut facts = Facts {
        spec: &version.spec,
        generation: 1,
        stored: &version.status.clone().unwrap_or_default(),
        release_image: Some(first),
        operators: &operators,
        keys: Default::default(),
        listed: None,
        answer: None,
        retrieved: None,
        applied: None,
        now: Timestamp::UNIX_EPOCH,
    };
    hear(&mut facts);
    Some(facts.decide())
}
