//! The record of accepted releases: `status.desired`, `status.history` and `status.versionHash`.
//!
//! A release enters the record only as an [`Accepted`], and only the preconditions can make one.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use mco_crds::{ClusterVersionStatus, HistoryEntry, Release};
use mco_release::PullSpec;

use super::history::{self, EntryState, Mode};
use super::preconditions::Accepted;
use super::request::Verification;

/// The last accepted release. Only a [`Record`] can make one, so nothing else can be applied.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    update_name: String,
    image: String,
    hash: String,
    /// This tells two acceptances of one image apart, so that each gets an apply task of its own.
    accepted_at: Option<Time>,
}

impl Target {
    pub(crate) fn image(&self) -> &str {
        &self.image
    }

    /// A name for this update. An update that replaces unfinished ones keeps the oldest one's name,
    /// so that the rollouts which they began are still waited for.
    pub(crate) fn update_name(&self) -> String {
        self.update_name.clone()
    }

    /// Whether files with this hash are known to be the ones that were accepted.
    ///
    /// The stored hash may be missing, or be upstream's shorter one of another kind. Then only a
    /// digest in the image's name vouches for the files, since a tag may have been moved.
    pub(crate) fn matches_hash(&self, hash: &str) -> bool {
        let is_comparable = self.hash.len() == hash.len();
        if is_comparable {
            return self.hash == hash;
        }
        let image = self.image.parse::<PullSpec>();
        image.is_ok_and(|image| image.digest().is_some())
    }
}

#[derive(Debug)]
pub(super) struct Record {
    desired: Release,
    history: Vec<HistoryEntry>,
    hash: String,
}

impl Record {
    /// Reads the record. If something else has written `status.desired` so that it disagrees with
    /// the newest history entry, the history entry wins.
    pub(super) fn read(status: &ClusterVersionStatus) -> Self {
        let stored = &status.desired;
        let desired = match status.history.first() {
            Some(newest) if newest.image == stored.image && newest.version == stored.version => {
                stored.clone()
            }
            Some(newest) => Release::new(&newest.version, &newest.image),
            None => Release::default(),
        };
        Self {
            desired,
            history: status.history.clone(),
            hash: status.version_hash.clone(),
        }
    }

    pub(super) fn write(self, status: &mut ClusterVersionStatus) {
        status.desired = self.desired;
        status.history = self.history;
        status.version_hash = self.hash;
    }

    /// The last accepted release. All its fields are empty if there is none.
    pub(super) fn desired(&self) -> &Release {
        &self.desired
    }

    pub(super) fn history(&self) -> &[HistoryEntry] {
        &self.history
    }

    pub(super) fn target(&self) -> Option<Target> {
        let newest = self.history.first()?;

        // The history is newest first, so this goes back over the updates that never completed.
        let mut oldest_unfinished = newest;
        for earlier in self.history.iter().skip(1) {
            if history::is_completed(earlier) {
                break;
            }
            oldest_unfinished = earlier;
        }

        Some(Target {
            update_name: name_of_update(oldest_unfinished),
            image: newest.image.clone(),
            hash: self.hash.clone(),
            accepted_at: newest.started_time.clone(),
        })
    }

    pub(super) fn mode(&self) -> Mode {
        history::mode(&self.history)
    }

    /// Makes a release the target. The previous target's entry is closed, and keeps its state.
    pub(super) fn accept(&mut self, accepted: &Accepted, now: Timestamp) {
        if let Some(previous) = self.history.first_mut() {
            previous.completion_time.get_or_insert(whole_second(now));
        }

        let candidate = accepted.candidate();
        self.desired = candidate.release.clone();
        self.hash = candidate.hash.clone();

        let mut entry = HistoryEntry::default();
        entry.state = EntryState::Partial.as_str().into();
        entry.started_time = Some(whole_second(now));
        entry.version = candidate.release.version.clone();
        entry.image = candidate.release.image.clone();
        entry.verified = candidate.verification == Verification::Verified;
        entry.accepted_risks = accepted.risks().into();
        self.history.insert(0, entry);
        history::prune(&mut self.history);
    }

    /// Marks the target as completed, unless it already is.
    pub(super) fn complete(&mut self, now: Timestamp) {
        if let Some(newest) = self.history.first_mut()
            && !history::is_completed(newest)
        {
            newest.state = EntryState::Completed.as_str().into();
            newest.completion_time = Some(whole_second(now));
        }
    }

    /// Adds the URL and the channels of the update graph's node, if it has the target's digest.
    pub(super) fn add_graph_metadata(&mut self, node: &Release) {
        if digest_of(&node.image) != digest_of(&self.desired.image) {
            return;
        }
        if self.desired.url.is_empty() {
            self.desired.url = node.url.clone();
        }
        // A release joins channels after it is built, so the graph's list is the newer one.
        if !node.channels.is_empty() {
            self.desired.channels = node.channels.clone();
        }
    }
}

/// The digest in a pull spec, or the whole pull spec if it has none.
fn digest_of(image: &str) -> &str {
    match image.rsplit_once('@') {
        Some((_repository, digest)) => digest,
        None => image,
    }
}

/// The API server stores whole seconds, and what is written must equal what is read back.
fn whole_second(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

fn name_of_update(entry: &HistoryEntry) -> String {
    match &entry.started_time {
        Some(Time(time)) => format!("{}, accepted at {time}", entry.version),
        None => entry.version.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(image: &str, stored_hash: &str) -> Target {
        Target {
            update_name: "1.0.0".into(),
            image: image.into(),
            hash: stored_hash.into(),
            accepted_at: None,
        }
    }

    #[test]
    fn a_hash_of_another_kind_vouches_for_no_tag() {
        let by_digest = format!("a.example/r@sha256:{:064}", 0);

        for stored_hash in ["", "short"] {
            assert!(!target("a.example/r:1", stored_hash).matches_hash("our hash"));
            assert!(target(&by_digest, stored_hash).matches_hash("our hash"));
        }
        assert!(target("a.example/r:1", "our hash").matches_hash("our hash"));
        assert!(!target("a.example/r:1", "old hash").matches_hash("our hash"));
    }
}
