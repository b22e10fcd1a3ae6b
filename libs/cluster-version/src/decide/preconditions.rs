//! The only way from a [`Candidate`] to an [`Accepted`] release.

use mco_crds::{ClusterVersionSpec, ClusterVersionStatus, Condition, Release};
use semver::Version;

use super::record::Record;
use super::updates::RECOMMENDED;
use super::{Operators, shortened};

const ROLLBACK: &str = "ClusterVersionRollback";
const GIANT_HOP: &str = "ClusterVersionGiantHop";
const UPGRADEABLE: &str = "ClusterVersionUpgradeable";
const RECOMMENDED_UPDATE: &str = "ClusterVersionRecommendedUpdate";

/// A release that has been loaded.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Candidate {
    pub(crate) release: Release,
    pub(crate) version: Version,
    pub(crate) hash: String,
    pub(crate) signature: Signature,
    /// The `operator` version that it expects of each ClusterOperator.
    pub(crate) expects: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Signature {
    Good,
    NotRequired,
    /// Why it could not be verified.
    Waived(String),
}

/// `ReleaseAccepted=False`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Refusal {
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

/// A release that may become the target. Its fields are private so that only [`Situation::judge`] can make one.
#[derive(Debug)]
pub(super) struct Accepted {
    candidate: Candidate,
    risks: String,
}

impl Accepted {
    /// The release, its hash, whether it was verified, and the risks that were taken.
    pub(super) fn into_parts(self) -> (Release, String, bool, String) {
        let Candidate {
            release,
            hash,
            signature,
            ..
        } = self.candidate;
        (release, hash, signature == Signature::Good, self.risks)
    }
}

struct Failure {
    precondition: &'static str,
    reason: String,
    text: String,
    blocks: bool,
}

impl Failure {
    fn blocker(precondition: &'static str, reason: &str, text: String) -> Self {
        Self {
            precondition,
            reason: reason.into(),
            text,
            blocks: true,
        }
    }

    fn warning(precondition: &'static str, reason: &str, text: String) -> Self {
        Self {
            blocks: false,
            ..Self::blocker(precondition, reason, text)
        }
    }
}

pub(super) struct Situation<'a> {
    pub(super) spec: &'a ClusterVersionSpec,
    pub(super) record: &'a Record,
    /// `Upgradeable=False`.
    pub(super) objection: Option<Condition>,
    /// Read only for its lists of updates.
    pub(super) updates: &'a ClusterVersionStatus,
    pub(super) operators: &'a Operators,
}

impl Situation<'_> {
    pub(super) fn judge(&self, candidate: &Candidate, force: bool) -> Result<Accepted, Refusal> {
        let failures = self.failures(candidate);
        let lines = failures.iter().map(
            |Failure {
                 precondition,
                 reason,
                 text,
                 ..
             }| {
                format!("Precondition {precondition:?} failed because of {reason:?}: {text}")
            },
        );
        let summary = match &lines.collect::<Vec<_>>()[..] {
            several @ [_, _, ..] => format!(
                "Multiple precondition checks failed:\n* {}",
                several.join("\n* ")
            ),
            one => one.concat(),
        };
        let summary = match failures.iter().any(|failure| failure.blocks) {
            false => summary,
            true if force => format!("Forced through blocking failures: {summary}"),
            true => {
                let Release { version, image, .. } = &candidate.release;
                let message = format!(
                    "Preconditions failed for payload loaded version={version:?} image={image:?}: {summary}"
                );
                return Err(Refusal {
                    reason: "PreconditionChecks",
                    message,
                });
            }
        };
        let risks = match &candidate.signature {
            Signature::Waived(why) => format!("{why}\n{summary}").trim_end().into(),
            Signature::Good | Signature::NotRequired => summary,
        };
        Ok(Accepted {
            candidate: candidate.clone(),
            risks: shortened(risks),
        })
    }

    fn failures(&self, candidate: &Candidate) -> Vec<Failure> {
        let (current, target) = (&self.record.desired().version, &candidate.version);
        match current.parse() {
            _ if self.record.target().is_none() => self.reinstall(candidate).collect(),
            // Upstream only warns here, which is how a blanked version once let a refused upgrade begin.
            Err(_) => {
                let text = format!(
                    "the current version {current:?} is not a semantic version, so nothing can be checked"
                );
                vec![Failure::blocker(ROLLBACK, "InvalidCurrentVersion", text)]
            }
            Ok(current) => {
                let all = [
                    self.rollback(&current, target),
                    giant_hop(&current, target),
                    self.upgradeable(&current, target),
                    self.recommended(&current, &candidate.release),
                ];
                all.into_iter().flatten().collect()
            }
        }
    }

    /// With no history, as after the ClusterVersion was deleted, the components still know what they run.
    fn reinstall(&self, candidate: &Candidate) -> impl Iterator<Item = Failure> {
        candidate.expects.iter().filter_map(|(name, expected)| {
            let running = &self.operators.get(name)?.versions.iter().find(|entry| entry.name == "operator")?.version;
            let goes_back = expected.parse::<Version>().ok()?.cmp_precedence(&running.parse().ok()?).is_lt();
            let text = format!(
                "cluster operator {name} runs {running}, and this release would take it back to {expected}; give \
                 --release-image the release that the cluster runs"
            );
            goes_back.then(|| Failure::blocker(ROLLBACK, "LowDesiredVersion", text))
        })
    }

    fn rollback(&self, current: &Version, target: &Version) -> Option<Failure> {
        let desired = self.record.desired();
        let previous = self
            .record
            .history()
            .iter()
            .find(|it| it.version != desired.version || it.image != desired.image);
        let is_previous = previous
            .and_then(|entry| entry.version.parse::<Version>().ok())
            .as_ref()
            == Some(target);
        let text = format!(
            "{target} is less than the current target {current}, and the only way back is to the previous version \
             within {}.{}",
            current.major, current.minor
        );
        let is_allowed = target.cmp_precedence(current).is_ge()
            || is_previous && minor(target) == minor(current);
        (!is_allowed).then(|| Failure::blocker(ROLLBACK, "LowDesiredVersion", text))
    }

    fn upgradeable(&self, current: &Version, target: &Version) -> Option<Failure> {
        let objection = self.objection.as_ref()?;
        if minor(target) > minor(current) {
            return Some(Failure::blocker(
                UPGRADEABLE,
                &objection.reason,
                objection.message.clone(),
            ));
        } else if self.spec.overrides.iter().any(|entry| entry.unmanaged) {
            let text = "the objects in spec.overrides will stay as they are".into();
            return Some(Failure::warning(
                UPGRADEABLE,
                "ClusterVersionOverridesSet",
                text,
            ));
        }
        let from = self
            .record
            .completed()?
            .version
            .parse()
            .ok()
            .filter(|from| minor(from) < minor(current))?;
        let reason = format!(
            "{}VersionClusterUpdateInProgress",
            if from.major < current.major {
                "Major"
            } else {
                "Minor"
            }
        );
        Some(Failure::warning(
            UPGRADEABLE,
            &reason,
            format!("the update from {from} to {current} has not finished"),
        ))
    }

    fn recommended(&self, current: &Version, target: &Release) -> Option<Failure> {
        let version = &target.version;
        if self
            .updates
            .available_updates
            .iter()
            .flatten()
            .any(|release| release.version == *version)
        {
            return None;
        }
        let risky = self
            .updates
            .conditional_updates
            .iter()
            .find(|update| update.release.version == *version);
        let (reason, why) = match (
            risky.and_then(|update| update.conditions.get(RECOMMENDED)),
            &*self.spec.channel,
        ) {
            (Some(verdict), _) => (
                &*verdict.reason,
                format!("is not recommended: {}", verdict.message),
            ),
            (None, "") => (
                "NoChannel",
                "cannot be looked up, since no channel is set".into(),
            ),
            (None, channel) => (
                "UnknownUpdate",
                format!("is not listed in the channel {channel}"),
            ),
        };
        Some(Failure::warning(
            RECOMMENDED_UPDATE,
            reason,
            format!("the update from {current} to {version} {why}"),
        ))
    }
}

fn giant_hop(current: &Version, target: &Version) -> Option<Failure> {
    let text = |what| format!("{target} is {what} ahead of the current target {current}");
    if target.major > current.major && (current.major, minor(target)) != (4, (5, 0)) {
        Some(Failure::blocker(
            GIANT_HOP,
            "MajorVersionUpdate",
            text("a major version") + ", which needs force",
        ))
    } else if target.major == current.major && target.minor > current.minor.saturating_add(1) {
        let remedy = format!("; update to {}.{} first", current.major, current.minor + 1);
        Some(Failure::blocker(
            GIANT_HOP,
            "MultipleMinorVersionsUpdate",
            text("more than one minor version") + &remedy,
        ))
    } else {
        None
    }
}

fn minor(version: &Version) -> (u64, u64) {
    (version.major, version.minor)
}
