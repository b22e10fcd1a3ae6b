//! Finds out whether the templates of the host's config still give what the host has.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use mco_render::node_config::NodeValues;

use super::handle::Host;
use super::state::{InstalledConfig, Restlessness};
use crate::rootfs::sha256;

/// A node fails if the output has changed again by the end of this many updates in a row.
const MAX_UNSETTLED_UPDATES: u8 = 2;
/// What a turn sets in motion may take a moment to show. So a node also fails if the output changes
/// within [`SETTLING_TIME`] after each of this many refreshes in a row.
const MAX_QUICK_REFRESHES: u8 = 5;
const SETTLING_TIME: SignedDuration = SignedDuration::from_mins(2);

/// The templates give another output than the host has, or none at all.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OutdatedOutput {
    /// Tells this output from any other. It is a hash, so it says nothing else.
    pub(crate) fingerprint: String,
    /// Set if the node's own turns seem to change the output. It is the reason for the node's failure.
    pub(crate) endless_loop: Option<String>,
}

impl Host {
    pub(crate) fn find_outdated_output(
        &self,
        node: &NodeValues,
    ) -> anyhow::Result<Option<OutdatedOutput>> {
        let mut state = self.lock_state()?;
        let Some(installed) = &state.current.node_config else {
            return Ok(None);
        };
        if installed.outputs.is_empty() {
            return Ok(None);
        }

        let outputs = self.hash_outputs(&state.current, node)?;
        let is_changed = |path: &&String| outputs.get(*path) != installed.outputs.get(*path);
        if let Some(path) = installed.outputs.keys().find(is_changed) {
            return Ok(Some(OutdatedOutput {
                fingerprint: fingerprint_of(&outputs)?,
                endless_loop: installed.restlessness.describe_loop(path),
            }));
        }

        let settled = installed.restlessness.settled(Timestamp::now());
        if let Some(installed) = &mut state.current.node_config
            && installed.restlessness != settled
        {
            installed.restlessness = settled;
            self.save_state(&state)?;
        }
        Ok(None)
    }

    /// The hash of each template's output, by path. There are none if a template fails. The node's
    /// turn then reports the error, so that only a canary fails when all nodes lose a label.
    fn hash_outputs(
        &self,
        config: &InstalledConfig,
        node: &NodeValues,
    ) -> anyhow::Result<BTreeMap<String, String>> {
        let spec = self.read_stored_spec(config)?;
        let facts = self.survey(config, &spec)?.facts;
        let mut hashes = BTreeMap::new();
        for (path, output) in spec.template_outputs(node, &facts).unwrap_or_default() {
            hashes.insert(path, sha256(output.as_slice())?);
        }
        Ok(hashes)
    }
}

/// `outputs` has the hash of each template's output, by path.
pub(super) fn fingerprint_of(outputs: &BTreeMap<String, String>) -> anyhow::Result<String> {
    Ok(sha256(serde_json::to_vec(outputs)?.as_slice())?)
}

/// Counts an update from `old` to `new` that has just been confirmed.
pub(super) fn count_update(old: &InstalledConfig, new: &mut InstalledConfig) {
    let is_unchanged = new.is_written_like(old);
    let Some(installed) = &mut new.node_config else {
        return;
    };
    if installed.outputs.is_empty() {
        return;
    }
    let count = &mut installed.restlessness;
    // A turn for a reboot or for patches is no refresh.
    if is_unchanged && let Some(earlier) = &old.node_config {
        count.clone_from(&earlier.restlessness);
        return;
    }
    count.unsettled_updates = 1;
    if let Some(earlier) = &old.node_config
        && old.name == new.name
    {
        count.unsettled_updates = earlier.restlessness.unsettled_updates.saturating_add(1);
        count.quick_refreshes = earlier.restlessness.quick_refreshes.saturating_add(1);
        count.last_refresh = Some(Timestamp::now());
    }
}

impl Restlessness {
    /// The counts once the output has been seen to be what the host has.
    fn settled(&self, now: Timestamp) -> Self {
        match self.last_refresh {
            Some(ended) if now.duration_since(ended) < SETTLING_TIME => Self {
                unsettled_updates: 0,
                ..self.clone()
            },
            _ => Self::default(),
        }
    }

    fn describe_loop(&self, path: &str) -> Option<String> {
        let turns = if self.unsettled_updates >= MAX_UNSETTLED_UPDATES {
            self.unsettled_updates
        } else if self.quick_refreshes >= MAX_QUICK_REFRESHES {
            self.quick_refreshes
        } else {
            return None;
        };
        Some(format!(
            "the output of the template for {path:?} has changed again after each of {turns} turns in \
             a row; use only values that a turn leaves alone, or run kubectl mco retry"
        ))
    }
}
