//! Decides which of the chosen hosts are released, and in which order.

use std::num::NonZeroUsize;

use mco_crds::names::label::HOLD;
use mco_crds::parsed::NodeSummary;
use mco_crds::text::inline_listing;

/// The most nodes that one line names.
const MAX_LISTED_NODES: usize = 10;

pub(super) struct Order<'a> {
    /// The nodes of a wave are released at once.
    pub(super) waves: Vec<Vec<&'a NodeSummary>>,
    not_ready: Vec<&'a str>,
    held: Vec<&'a str>,
}

impl<'a> Order<'a> {
    /// The control plane goes last and one node at a time, so that a release which breaks hosts
    /// shows that on a worker.
    pub(super) fn of(mut nodes: Vec<&'a NodeSummary>, parallel: NonZeroUsize) -> Self {
        nodes.sort_by_key(|node| node.name());

        let mut not_ready = Vec::new();
        let mut held = Vec::new();
        let mut control_plane = Vec::new();
        let mut workers = Vec::new();
        for node in nodes {
            if node.held {
                held.push(node.name());
            } else if !node.ready {
                not_ready.push(node.name());
            } else if node.control_plane {
                control_plane.push(node);
            } else {
                workers.push(node);
            }
        }

        let waves = workers
            .chunks(parallel.get())
            .chain(control_plane.chunks(1));
        Self {
            waves: waves.map(Vec::from).collect(),
            not_ready,
            held,
        }
    }

    pub(super) fn nodes(&self) -> Vec<&'a NodeSummary> {
        self.waves.concat()
    }

    /// Says which nodes are left out and why, if any are.
    pub(super) fn describe_left_out(&self) -> Option<String> {
        let mut groups = Vec::new();
        if !self.not_ready.is_empty() {
            let names = inline_listing(&self.not_ready, MAX_LISTED_NODES);
            groups.push(format!("those that are not Ready ({names})"));
        }
        if !self.held.is_empty() {
            let names = inline_listing(&self.held, MAX_LISTED_NODES);
            groups.push(format!("those with the label {HOLD} ({names})"));
        }
        (!groups.is_empty()).then(|| groups.join(" and "))
    }
}
