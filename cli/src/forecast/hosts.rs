//! What the facts of the hosts add to a forecast.

use std::collections::BTreeMap;

use mco_crds::HostFacts;
use mco_crds::parsed::NodeSummary;
use mco_crds::text::inline_listing;
use mco_manifests::Problem;
use mco_render::plan::{Plan, check_on_host};
use mco_render::{HostConfig, Severity};

const MAX_LISTED_NODES: usize = 3;

/// What the daemons would say about their updates, with the nodes whose daemons would say it.
#[derive(Default)]
pub(super) struct DaemonFindings {
    nodes: BTreeMap<Finding, Vec<String>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Refusal(String),
    Warning(String),
}

/// An update that these nodes share.
pub(super) struct SharedUpdate<'a> {
    pub(super) node_names: &'a [&'a str],
    pub(super) facts: &'a HostFacts,
    pub(super) old: &'a HostConfig,
    pub(super) new: &'a HostConfig,
    pub(super) plan: &'a Plan,
}

impl DaemonFindings {
    /// Returns the refusals.
    pub(super) fn check(&mut self, update: &SharedUpdate) -> Vec<String> {
        if update.plan.changes().is_empty() {
            return Vec::new();
        }
        let mut on_host = check_on_host(update.old, update.new, update.plan, update.facts);
        on_host.refusals.extend(update.facts.unsupported.clone());

        let refusals = on_host.refusals.iter().cloned().map(Finding::Refusal);
        let warnings = on_host.warnings.into_iter().map(Finding::Warning);
        for finding in refusals.chain(warnings) {
            let nodes = self.nodes.entry(finding).or_default();
            nodes.extend(update.node_names.iter().map(ToString::to_string));
        }
        on_host.refusals
    }

    /// Every daemon that knows NodeConfigs publishes its facts.
    pub(super) fn warn_of_daemons_without_facts(&mut self, node_names: &[&str]) {
        let text = "the daemon has published no facts, so it may be too old for NodeConfigs";
        let nodes = self
            .nodes
            .entry(Finding::Warning(text.to_owned()))
            .or_default();
        nodes.extend(node_names.iter().map(ToString::to_string));
    }

    /// Every daemon that knows packages and hooks publishes a maintenance report.
    pub(super) fn check_packages_and_hooks(&mut self, node: &NodeSummary, new: &HostConfig) {
        let items = new.node_items();
        let has_packages = !items.packages.is_empty();
        let text = match &node.maintenance {
            Some(report) if has_packages && report.platform.is_none() => {
                "the config has packages, and the host has neither apt nor dnf"
            }
            None if has_packages || !items.hooks.is_empty() => {
                "the daemon is too old for packages and hooks"
            }
            _ => return,
        };
        let nodes = self
            .nodes
            .entry(Finding::Refusal(text.to_owned()))
            .or_default();
        nodes.push(node.name().to_owned());
    }

    /// A refusal is only a warning, because the same change may remove its cause from the host.
    pub(super) fn add_to(self, problems: &mut Vec<Problem>) {
        for (finding, names) in self.nodes {
            let nodes = inline_listing(&names, MAX_LISTED_NODES);
            let problem = match finding {
                Finding::Refusal(text) => format!("{nodes} would refuse the update: {text}"),
                Finding::Warning(text) => format!("on {nodes}, {text}"),
            };
            let remedy = format!("see kubectl mco describe node/{}", names[0]);
            problems.push(Problem::new(Severity::Warning, &problem, &remedy));
        }
    }
}
