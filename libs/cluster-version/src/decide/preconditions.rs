//! The checks that a [`Candidate`] must pass to become an [`Accepted`] release.

use std::collections::BTreeMap;

use itertools::Itertools;
use mco_crds::{
    ClusterOperatorStatus, ClusterVersionSpec, Condition, ConditionalUpdate, HistoryEntry, Release,
};
use semver::Version;

use super::conditions::{RECOMMENDED, truncated};
use super::history::newest_completed;
use super::request::{Candidate, ExpectedVersion, Refusal, Request, Verification};
use super::spec::has_unmanaged_objects;

/// A release that may become the target. The fields are private, so that only
/// [`Preconditions::check`] can make one.
#[derive(Debug)]
pub(super) struct Accepted {
    candidate: Candidate,
    risks: String,
}

impl Accepted {
    pub(super) fn candidate(&self) -> &Candidate {
        &self.candidate
    }

    /// The warnings, and whatever force overrode, for the history's `acceptedRisks`.
    pub(super) fn risks(&self) -> &str {
        &self.risks
    }
}

/// The state of the cluster that a candidate is checked against.
pub(super) struct Preconditions<'a> {
    pub(super) spec: &'a ClusterVersionSpec,
    /// The target, which the cluster may still be updating to. It need not be completed.
    pub(super) current: &'a Release,
    pub(super) history: &'a [HistoryEntry],
    /// The ClusterVersion's `Upgradeable=False` condition, if it has one.
    pub(super) not_upgradeable: Option<Condition>,
    pub(super) available_updates: &'a [Release],
    pub(super) conditional_updates: &'a [ConditionalUpdate],
    pub(super) operators: &'a BTreeMap<String, ClusterOperatorStatus>,
}

impl Preconditions<'_> {
    /// Accepts the candidate, unless a blocking precondition fails and the request is not forced.
    pub(super) fn check(
        &self,
        request: &Request,
        candidate: &Candidate,
    ) -> Result<Accepted, Refusal> {
        let failures = self.failures(candidate);
        let mut summary = summarize(&failures);

        if failures.iter().any(Failure::is_blocking) {
            if !request.force {
                return Err(Refusal::PreconditionChecks {
                    version: candidate.release.version.clone(),
                    image: candidate.release.image.clone(),
                    summary,
                });
            }
            summary = format!("Forced through blocking failures: {summary}");
        }

        let risks = match &candidate.verification {
            Verification::Waived { risk } => format!("{risk}\n{summary}").trim_end().into(),
            Verification::Verified | Verification::NotRequired => summary,
        };
        Ok(Accepted {
            candidate: candidate.clone(),
            risks: truncated(risks),
        })
    }

    fn failures(&self, candidate: &Candidate) -> Vec<Failure> {
        if self.history.is_empty() {
            return self.check_first_release(candidate);
        }
        let Ok(current) = Version::parse(&self.current.version) else {
            // Upstream only warns here, which once let a blanked version start a refused upgrade.
            let text = format!(
                "the current version {:?} is not a semantic version, so nothing can be checked",
                self.current.version
            );
            return vec![Precondition::Rollback.blocks("InvalidCurrentVersion", text)];
        };

        let requested = &candidate.version;
        let outcomes = [
            self.check_rollback(&current, requested),
            check_giant_hop(&current, requested),
            self.check_upgradeable(&current, requested),
            self.check_recommended(&current, &candidate.release.version),
        ];
        outcomes.into_iter().filter_map(Result::err).collect()
    }

    /// A release may not take a running component back. The history is empty after someone has
    /// deleted the ClusterVersion, but the ClusterOperators still report what they run.
    fn check_first_release(&self, candidate: &Candidate) -> Vec<Failure> {
        let mut failures = Vec::new();
        for ExpectedVersion { operator, version } in &candidate.expected_versions {
            if let Some(running) = self.running_version(operator)
                && is_known_to_be_older(version, running)
            {
                let text = format!(
                    "cluster operator {operator} runs {running}, and this release would take it \
                     back to {version}; give --release-image the release that the cluster runs"
                );
                failures.push(Precondition::Rollback.blocks("LowDesiredVersion", text));
            }
        }
        failures
    }

    fn running_version(&self, operator: &str) -> Option<&str> {
        let versions = &self.operators.get(operator)?.versions;
        let entry = versions.iter().find(|entry| entry.name == "operator")?;
        Some(&entry.version)
    }

    /// The only way back is to the previous version, and only within one minor version.
    fn check_rollback(&self, current: &Version, requested: &Version) -> Result<(), Failure> {
        if requested.cmp_precedence(current).is_ge() {
            return Ok(());
        }
        let is_previous = self.previous_version().as_ref() == Some(requested);
        if is_previous && Minor::of(requested) == Minor::of(current) {
            return Ok(());
        }
        let text = format!(
            "{requested} is less than the current target {current}, and the only way back is to \
             the previous version within {}.{}",
            current.major, current.minor
        );
        Err(Precondition::Rollback.blocks("LowDesiredVersion", text))
    }

    /// The version of the newest entry, completed or not, that is not the current release.
    fn previous_version(&self) -> Option<Version> {
        for entry in self.history {
            if entry.version != self.current.version || entry.image != self.current.image {
                return Version::parse(&entry.version).ok();
            }
        }
        None
    }

    /// `Upgradeable=False` blocks a minor or major update. Any other update goes ahead, with a
    /// warning if objects are unmanaged or an earlier minor or major update has not finished.
    fn check_upgradeable(&self, current: &Version, requested: &Version) -> Result<(), Failure> {
        let Some(condition) = &self.not_upgradeable else {
            return Ok(());
        };
        if Minor::of(requested) > Minor::of(current) {
            let text = condition.message.clone();
            return Err(Precondition::Upgradeable.blocks(&condition.reason, text));
        }

        if has_unmanaged_objects(self.spec) {
            let text = "the objects in spec.overrides will stay as they are".into();
            return Err(Precondition::Upgradeable.warns("ClusterVersionOverridesSet", text));
        }

        if let Some(entry) = newest_completed(self.history)
            && let Ok(completed) = Version::parse(&entry.version)
            && Minor::of(&completed) < Minor::of(current)
        {
            let reason = if completed.major < current.major {
                "MajorVersionClusterUpdateInProgress"
            } else {
                "MinorVersionClusterUpdateInProgress"
            };
            let text = format!("the update from {completed} to {current} has not finished");
            return Err(Precondition::Upgradeable.warns(reason, text));
        }
        Ok(())
    }

    /// An update that the graph does not recommend is allowed, with a warning.
    fn check_recommended(&self, current: &Version, requested: &str) -> Result<(), Failure> {
        let mut available = self.available_updates.iter();
        if available.any(|release| release.version == requested) {
            return Ok(());
        }

        let update = format!("the update from {current} to {requested}");
        let channel = &self.spec.channel;
        let failure = if let Some(recommended) = self.recommended_condition(requested) {
            let text = format!("{update} is not recommended: {}", recommended.message);
            Precondition::RecommendedUpdate.warns(&recommended.reason, text)
        } else if channel.is_empty() {
            let text = format!("{update} cannot be looked up, since no channel is set");
            Precondition::RecommendedUpdate.warns("NoChannel", text)
        } else {
            let text = format!("{update} is not listed in the channel {channel}");
            Precondition::RecommendedUpdate.warns("UnknownUpdate", text)
        };
        Err(failure)
    }

    /// The `Recommended` condition of the conditional update to `version`.
    fn recommended_condition(&self, version: &str) -> Option<&Condition> {
        let mut updates = self.conditional_updates.iter();
        let update = updates.find(|update| update.release.version == version)?;
        update.conditions.get(RECOMMENDED)
    }
}

/// An update may not skip a minor version, nor raise the major version.
fn check_giant_hop(current: &Version, requested: &Version) -> Result<(), Failure> {
    // As upstream does, this treats 5.0 as the successor of every 4.y.
    let is_from_4_to_5_0 = current.major == 4 && requested.major == 5 && requested.minor == 0;
    if requested.major > current.major && !is_from_4_to_5_0 {
        let text = format!(
            "{requested} is a major version ahead of the current target {current}, which needs \
             force"
        );
        return Err(Precondition::GiantHop.blocks("MajorVersionUpdate", text));
    }

    let next_minor = current.minor.saturating_add(1);
    if requested.major == current.major && requested.minor > next_minor {
        let text = format!(
            "{requested} is more than one minor version ahead of the current target {current}; \
             update to {}.{next_minor} first",
            current.major
        );
        return Err(Precondition::GiantHop.blocks("MultipleMinorVersionsUpdate", text));
    }
    Ok(())
}

/// Returns false if either text is not a semantic version.
fn is_known_to_be_older(version: &str, other: &str) -> bool {
    match (Version::parse(version), Version::parse(other)) {
        (Ok(version), Ok(other)) => version.cmp_precedence(&other).is_lt(),
        _ => false,
    }
}

/// The `x.y` of a version `x.y.z`.
#[derive(PartialEq, PartialOrd)]
struct Minor {
    major: u64,
    minor: u64,
}

impl Minor {
    fn of(version: &Version) -> Self {
        Self {
            major: version.major,
            minor: version.minor,
        }
    }
}

/// The preconditions, with upstream's names.
#[derive(Clone, Copy, Debug, strum::Display)]
enum Precondition {
    #[strum(serialize = "ClusterVersionRollback")]
    Rollback,
    #[strum(serialize = "ClusterVersionGiantHop")]
    GiantHop,
    #[strum(serialize = "ClusterVersionUpgradeable")]
    Upgradeable,
    #[strum(serialize = "ClusterVersionRecommendedUpdate")]
    RecommendedUpdate,
}

impl Precondition {
    fn blocks(self, reason: &str, text: String) -> Failure {
        Failure {
            severity: Severity::Blocking,
            ..self.warns(reason, text)
        }
    }

    fn warns(self, reason: &str, text: String) -> Failure {
        Failure {
            precondition: self,
            severity: Severity::Warning,
            reason: reason.into(),
            text,
        }
    }
}

#[derive(Debug, PartialEq)]
enum Severity {
    /// The release is accepted, and the failure is recorded as a risk.
    Warning,
    /// The release is refused, unless the request is forced.
    Blocking,
}

/// One precondition that a candidate fails.
#[derive(Debug, thiserror::Error)]
#[error("Precondition \"{precondition}\" failed because of {reason:?}: {text}")]
struct Failure {
    precondition: Precondition,
    severity: Severity,
    /// This is text because it may be passed through from a ClusterOperator or the update graph.
    reason: String,
    text: String,
}

impl Failure {
    fn is_blocking(&self) -> bool {
        self.severity == Severity::Blocking
    }
}

fn summarize(failures: &[Failure]) -> String {
    match failures {
        [] => String::new(),
        [failure] => failure.to_string(),
        several => {
            let lines = several.iter().join("\n* ");
            format!("Multiple precondition checks failed:\n* {lines}")
        }
    }
}
