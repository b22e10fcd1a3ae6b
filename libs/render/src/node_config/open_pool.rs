//! Warns of a pool whose secrets any node could get, by labelling itself.

use mco_crds::Selector;
use mco_crds::diagnostic::{Diagnostic, Severity, abridged};

/// The admission plugin NodeRestriction keeps a kubelet from the labels in these domains, apart from
/// the ones below.
const RESERVED_DOMAINS: [&str; 2] = ["kubernetes.io", "k8s.io"];
const KUBELETS_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];
const KUBELETS_LABELS: [&str; 10] = [
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/instance-type",
    "beta.kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

/// The warning for a pool that has secrets and this `nodeSelector`, if it needs one.
pub fn warn_of_open_pool(pool: &str, node_selector: &Selector) -> Option<Diagnostic> {
    let label = node_selector.keys().find(|key| may_kubelet_set(key))?;
    let problem = format!(
        "pool {} has secrets and selects its nodes by the label {}, which any kubelet may give its \
         own node",
        abridged(pool),
        abridged(label)
    );
    let remedy =
        "select by a label under node-role.kubernetes.io or node-restriction.kubernetes.io";
    Some(Diagnostic::of_pool(Severity::Warning, problem, remedy))
}

fn may_kubelet_set(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let is_within = |parent: &&str| domain == *parent || domain.ends_with(&format!(".{parent}"));
    !RESERVED_DOMAINS.iter().any(is_within)
        || KUBELETS_DOMAINS.iter().any(is_within)
        || KUBELETS_LABELS.contains(&key)
}
