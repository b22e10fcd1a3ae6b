//! The pure core: from the stored ClusterVersion and what the jobs have found, to its status and the next jobs.

pub(super) mod preconditions;
pub(super) mod progress;
pub(super) mod record;
pub(super) mod request;
#[cfg(test)]
mod scenarios;
pub(super) mod updates;
mod upgradeable;

use std::collections::BTreeMap;

use jiff::Timestamp;
use mco_crds::names::condition::{AVAILABLE, UPGRADEABLE};
use mco_crds::{
    ClusterOperatorStatus, ClusterVersionSpec, ClusterVersionStatus, Condition, Conditions,
    Override,
};
use mco_release::own_architecture;

use self::preconditions::{Accepted, Candidate, Refusal, Situation};
use self::progress::{Mode, Report};
use self::record::{Record, Target};
use self::request::{Asked, Request};
use self::updates::{Answer, Query};

const INVALID: &str = "Invalid";
const INVALID_REASON: &str = "InvalidClusterVersion";
pub(super) const RELEASE_ACCEPTED: &str = "ReleaseAccepted";
/// Messages quote servers and files, and all of them must fit in one object.
const LONGEST_MESSAGE: usize = 8 << 10;

pub(super) type Operators = BTreeMap<String, ClusterOperatorStatus>;

/// A release to verify and load.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Retrieval {
    pub(super) request: Request,
    /// `None` for `--release-image`, which is trusted as the operator's own image is.
    pub(super) trust: Option<Trust>,
}

/// Where the keys come from. When either changes, a waiting request is verified again.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Trust {
    pub(super) release: Option<Target>,
    pub(super) config_map: BTreeMap<String, String>,
}

/// A release to apply, and to keep applied.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Work {
    pub(super) target: Target,
    pub(super) unmanaged: Vec<Override>,
}

pub(super) struct Facts<'a> {
    pub(super) spec: &'a ClusterVersionSpec,
    pub(super) generation: i64,
    pub(super) stored: &'a ClusterVersionStatus,
    pub(super) release_image: Option<&'a str>,
    pub(super) operators: &'a Operators,
    pub(super) keys: BTreeMap<String, String>,
    /// What the stored lists of updates are the answer to.
    pub(super) listed: Option<&'a Query>,
    pub(super) answer: Option<(Query, Answer)>,
    pub(super) retrieved: Option<(Retrieval, Result<Candidate, Refusal>)>,
    pub(super) applied: Option<(Work, Report)>,
    pub(super) now: Timestamp,
}

#[derive(Debug)]
pub(super) struct Decision {
    pub(super) status: ClusterVersionStatus,
    /// What the lists in `status` are, or will be, the answer to.
    pub(super) query: Option<Query>,
    pub(super) retrieval: Option<Retrieval>,
    /// Taken from the stored record alone, so nothing of a release is applied before its acceptance is stored.
    pub(super) work: Option<(Work, Mode)>,
}

impl Facts<'_> {
    pub(super) fn decide(&self) -> Decision {
        let (mut status, mut record) = (self.stored.clone(), Record::read(self.stored));
        status.observed_generation = self.generation;
        let unmanaged = self
            .spec
            .overrides
            .iter()
            .filter(|entry| entry.unmanaged)
            .cloned()
            .collect();
        let work = record
            .target()
            .map(|target| (Work { target, unmanaged }, record.mode()));
        let mut report = outcome_of(work.as_ref().map(|(work, _)| work), &self.applied);
        if report.is_some_and(|report| report.mode == Mode::Reconcile) {
            record.complete(self.now);
        }

        let (mut query, graph_is_known) = self.list_updates(&mut record, &mut status);
        let asked = request::asked(
            self.spec,
            &record,
            status.available_updates.as_deref(),
            &status.conditional_updates,
        );
        let asked = asked.unless_waiting_for_graph(graph_is_known);
        self.validate(&asked, &mut status.conditions);

        let retrieval = self.retrieval(&asked, &record);
        // After a restart, nothing is judged until all that could object has been heard.
        let is_heard = graph_is_known && (report.is_some() || work.is_none());
        let verdict = outcome_of(retrieval.as_ref(), &self.retrieved).zip(retrieval.as_ref());
        let verdict = verdict.and_then(|(retrieved, Retrieval { request, .. })| match retrieved {
            Err(refusal) => Some(Err(refusal.clone())),
            Ok(_) if !is_heard && !request.force => None,
            Ok(candidate) => Some(self.judge(candidate, request.force, &record, report, &status)),
        });

        let was_accepted = matches!(verdict, Some(Ok(_)));
        let acceptance = match (verdict, &retrieval) {
            (Some(Ok(accepted)), _) => {
                record.accept(accepted, self.now);
                report = None;
                (query, _) = self.list_updates(&mut record, &mut status);
                Some(loaded(&record))
            }
            (Some(Err(Refusal { reason, message })), _) => Some(
                Condition::new(RELEASE_ACCEPTED, false)
                    .reason(reason)
                    .message(message),
            ),
            (None, Some(retrieval)) => retrieving(&retrieval.request, &status.conditions),
            (None, None) if asked == Asked::Undecided => None,
            (None, None) => Some(loaded(&record)),
        };

        let is_invalid = status.conditions.holds(INVALID);
        let mut conditions = progress::conditions(
            &record,
            report,
            is_invalid,
            was_accepted,
            &status.conditions,
            self.now,
        );
        conditions.extend(
            [available(&record), no_capabilities()]
                .into_iter()
                .chain(acceptance),
        );
        if report.is_some() || was_accepted {
            match upgradeable::objection(self.spec, &record, report, self.operators) {
                Some(objection) => conditions.push(objection),
                None => status.conditions.remove(UPGRADEABLE),
            }
        }
        conditions
            .into_iter()
            .for_each(|condition| set(&mut status.conditions, condition, self.now));
        record.write(&mut status);
        Decision {
            status,
            query,
            retrieval,
            work,
        }
    }

    /// Returns what the graph should be asked, and whether there is no more to wait for from it.
    fn list_updates(
        &self,
        record: &mut Record,
        status: &mut ClusterVersionStatus,
    ) -> (Option<Query>, bool) {
        let query = Query::new(self.spec, record.desired());
        let answer = outcome_of(query.as_ref().ok(), &self.answer);
        updates::list(status, &query, self.listed, answer, self.now);
        if let Some(Ok(graph)) = answer {
            record.describe(&graph.current);
        }
        let is_known = query.is_err() || answer.is_some();
        (query.ok(), is_known)
    }

    fn validate(&self, asked: &Asked, conditions: &mut Conditions) {
        let of_request = if let Asked::Invalid(fault) = asked {
            Some(fault.clone())
        } else {
            None
        };
        let faults: Vec<_> = request::faults_in_settings(self.spec)
            .chain(of_request)
            .collect();
        if !faults.is_empty() {
            let message = format!("The cluster version is invalid: {}", faults.join("; "));
            set(
                conditions,
                Condition::when(INVALID, INVALID_REASON, Some(message)),
                self.now,
            );
        } else if *asked != Asked::Undecided {
            conditions.remove(INVALID);
        }
    }

    fn retrieval(&self, asked: &Asked, record: &Record) -> Option<Retrieval> {
        let trust = Some(Trust {
            release: record.target(),
            config_map: self.keys.clone(),
        });
        match (record.target(), self.release_image, asked) {
            (None, Some(image), _) => Some(Retrieval {
                request: Request::for_image(image),
                trust: None,
            }),
            // Without force as a way out, a first release that cannot finish would hold the cluster for ever.
            (Some(_), _, Asked::Release(request))
                if record.mode() == Mode::Install && !request.force =>
            {
                None
            }
            (_, _, Asked::Release(request)) => Some(Retrieval {
                request: request.clone(),
                trust,
            }),
            _ => None,
        }
    }

    fn judge(
        &self,
        candidate: &Candidate,
        force: bool,
        record: &Record,
        report: Option<&Report>,
        status: &ClusterVersionStatus,
    ) -> Result<Accepted, Refusal> {
        let objection = upgradeable::objection(self.spec, record, report, self.operators);
        Situation {
            spec: self.spec,
            record,
            objection,
            updates: status,
            operators: self.operators,
        }
        .judge(candidate, force)
    }
}

/// What a job has found, if it is the job that is wanted now.
fn outcome_of<'a, K: PartialEq, V>(
    wanted: Option<&K>,
    latest: &'a Option<(K, V)>,
) -> Option<&'a V> {
    latest
        .as_ref()
        .filter(|(key, _)| Some(key) == wanted)
        .map(|(_, outcome)| outcome)
}

fn set(conditions: &mut Conditions, mut condition: Condition, now: Timestamp) {
    condition.message = shortened(condition.message);
    conditions.set(condition, now);
}

fn shortened(mut message: String) -> String {
    message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    message
}

/// A refusal of the same image stands while it is tried again, so that a restart changes nothing.
fn retrieving(request: &Request, conditions: &Conditions) -> Option<Condition> {
    let image = format!("image={:?}", request.image);
    let is_refused = conditions
        .denied(RELEASE_ACCEPTED)
        .is_some_and(|refusal| refusal.message.contains(&image));
    let message = format!("Retrieving and verifying payload {request}");
    (!is_refused).then(|| {
        Condition::unknown(RELEASE_ACCEPTED)
            .reason("Retrieving")
            .message(message)
    })
}

fn loaded(record: &Record) -> Condition {
    if record.target().is_none() {
        let remedy = "There is no release yet; start the operator with --release-image, or request one by its image";
        return Condition::new(RELEASE_ACCEPTED, false)
            .reason("NoRelease")
            .message(remedy);
    }
    let mco_crds::Release {
        version,
        image,
        architecture,
        ..
    } = record.desired();
    let architecture = if architecture.is_empty() {
        own_architecture()
    } else {
        architecture
    };
    Condition::new(RELEASE_ACCEPTED, true)
        .reason("PayloadLoaded")
        .message(format!(
            "Payload loaded version={version:?} image={image:?} architecture={architecture:?}"
        ))
}

fn available(record: &Record) -> Condition {
    match record.completed() {
        Some(entry) => {
            Condition::new(AVAILABLE, true).message(format!("Done applying {}", entry.version))
        }
        None => Condition::new(AVAILABLE, false),
    }
}

fn no_capabilities() -> Condition {
    Condition::new("ImplicitlyEnabledCapabilities", false)
        .reason("AsExpected")
        .message("Capabilities are not used")
}
