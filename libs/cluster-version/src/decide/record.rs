//! `status.desired`, `status.history` and `status.versionHash`. Only an [`Accepted`] release can enter them.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use mco_crds::{ClusterVersionStatus, HistoryEntry, Release};

use super::preconditions::Accepted;
use super::progress::Mode;

const COMPLETED: &str = "Completed";
const PARTIAL: &str = "Partial";
const MOST_ENTRIES: usize = 100;

/// The last accepted release. Only a [`Record`] can make one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    image: String,
    hash: String,
    since: Option<Time>,
}

impl Target {
    pub(crate) fn image(&self) -> &str {
        &self.image
    }

    /// Whether files with this hash are the ones that were accepted. Upstream's shorter hashes cannot be checked.
    pub(crate) fn is(&self, hash: &str) -> bool {
        self.hash == hash || self.hash.len() != hash.len()
    }
}

#[derive(Debug)]
pub(super) struct Record {
    desired: Release,
    history: Vec<HistoryEntry>,
    hash: String,
}

impl Record {
    /// The history's head decides, should anything else have written `desired`.
    pub(super) fn read(status: &ClusterVersionStatus) -> Self {
        let desired = match (status.history.first(), &status.desired) {
            (Some(head), desired)
                if (&head.image, &head.version) == (&desired.image, &desired.version) =>
            {
                desired.clone()
            }
            (Some(head), _) => Release::new(&head.version, &head.image),
            (None, _) => Release::default(),
        };
        Self {
            desired,
            history: status.history.clone(),
            hash: status.version_hash.clone(),
        }
    }

    pub(super) fn write(self, status: &mut ClusterVersionStatus) {
        (status.desired, status.history, status.version_hash) =
            (self.desired, self.history, self.hash);
    }

    pub(super) fn desired(&self) -> &Release {
        &self.desired
    }

    pub(super) fn history(&self) -> &[HistoryEntry] {
        &self.history
    }

    pub(super) fn target(&self) -> Option<Target> {
        let head = self.history.first()?;
        Some(Target {
            image: head.image.clone(),
            hash: self.hash.clone(),
            since: head.started_time.clone(),
        })
    }

    /// The newest entry that was completed.
    pub(super) fn completed(&self) -> Option<&HistoryEntry> {
        self.history.iter().find(|entry| entry.state == COMPLETED)
    }

    pub(super) fn mode(&self) -> Mode {
        match self
            .history
            .iter()
            .position(|entry| entry.state == COMPLETED)
        {
            None => Mode::Install,
            Some(0) => Mode::Reconcile,
            Some(_) => Mode::Update,
        }
    }

    pub(super) fn accept(&mut self, accepted: Accepted, now: Timestamp) {
        if let Some(head) = self.history.first_mut() {
            head.completion_time.get_or_insert(whole_second(now));
        }
        let mut entry = HistoryEntry::default();
        (
            self.desired,
            self.hash,
            entry.verified,
            entry.accepted_risks,
        ) = accepted.into_parts();
        (entry.state, entry.started_time) = (PARTIAL.into(), Some(whole_second(now)));
        (entry.version, entry.image) = (self.desired.version.clone(), self.desired.image.clone());
        self.history.insert(0, entry);
        while self.history.len() > MOST_ENTRIES {
            // In hundredths, so that an entry's age outweighs a point of weight.
            let score = |index: &usize| weight(&self.history, *index) * 100 - *index as i64 * 101;
            let lowest = (0..self.history.len())
                .min_by_key(score)
                .unwrap_or_default();
            self.history.remove(lowest);
        }
    }

    pub(super) fn complete(&mut self, now: Timestamp) {
        if let Some(head) = self
            .history
            .first_mut()
            .filter(|head| head.state != COMPLETED)
        {
            (head.state, head.completion_time) = (COMPLETED.into(), Some(whole_second(now)));
        }
    }

    /// Fills in what the release does not say of itself from the graph's node with the same digest.
    pub(super) fn describe(&mut self, node: &Release) {
        let digest = |release: &Release| release.image.rsplit('@').next().map(str::to_owned);
        if digest(node) == digest(&self.desired) {
            if self.desired.url.is_empty() {
                self.desired.url = node.url.clone();
            }
            // A release joins channels after it is built, so here the graph knows better.
            if !node.channels.is_empty() {
                self.desired.channels = node.channels.clone();
            }
        }
    }
}

/// What is written must equal what is read back.
fn whole_second(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

/// How much an entry tells about the cluster's past.
fn weight(history: &[HistoryEntry], index: usize) -> i64 {
    let is_completed = |entry: &&HistoryEntry| entry.state == COMPLETED;
    let minor = |entry: &HistoryEntry| {
        entry
            .version
            .splitn(3, '.')
            .take(2)
            .collect::<Vec<_>>()
            .join(".")
    };
    let (newer, older) = (
        history[..index].iter().rfind(is_completed),
        history[index + 1..].iter().find(is_completed),
    );
    let entry = &history[index];
    match (is_completed(&entry), newer, older) {
        _ if index < 5 || index + 1 == history.len() => 1000,
        (true, None, _) => 1000,
        (true, newer, older)
            if [newer, older]
                .iter()
                .any(|other| other.map(minor) != Some(minor(entry))) =>
        {
            30
        }
        (false, Some(newer), Some(older)) if minor(newer) != minor(older) => 20,
        (false, Some(newer), Some(older)) if newer.version != older.version => -20,
        _ => 0,
    }
}
