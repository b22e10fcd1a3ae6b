//! Decides which pool a node belongs to.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::node::NodeSummary;
use crate::names::{MASTER, WORKER, label, pool_of};
use crate::selector::Selector;

/// The `nodeSelector` of every pool, by the pool's name. `None` stands for an invalid selector.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeSelectors(BTreeMap<Arc<str>, Option<Selector>>);

/// The pool that a node belongs to, and the custom pools that select it in vain.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PoolMembership {
    /// The pool that updates the node, if any does.
    pub pool: Option<Arc<str>>,
    /// The custom pools that select the node but do not get it. Either the node is in `master`, or
    /// several custom pools select it and it is in no pool.
    pub rivals: Vec<Arc<str>>,
}

/// Collects the name and the selector of each pool. Pass `None` for an invalid selector.
impl<'a> FromIterator<(&'a str, Option<Selector>)> for NodeSelectors {
    fn from_iter<T: IntoIterator<Item = (&'a str, Option<Selector>)>>(pools: T) -> Self {
        let mut selectors = BTreeMap::new();
        for (name, selector) in pools {
            selectors.insert(name.into(), selector);
        }
        Self(selectors)
    }
}

impl NodeSelectors {
    /// Whether any pool's selector is invalid. If so, membership depends on a node's desired
    /// config as well as on its labels.
    pub fn has_unreadable(&self) -> bool {
        self.0.values().any(Option::is_none)
    }

    /// Assigns a node to a pool.
    ///
    /// If several pools select the node, `master` wins over a custom pool, and a custom pool wins
    /// over `worker`. A Windows node belongs to no pool.
    pub fn membership(&self, node: &NodeSummary) -> PoolMembership {
        let labels: BTreeMap<&str, &str> = node.labels.iter().collect();
        if labels.get(label::OS) == Some(&"windows") {
            return PoolMembership::default();
        }

        let mut master = None;
        let mut worker = None;
        let mut custom_pools = Vec::new();
        for (name, selector) in &self.0 {
            let selects_node = match selector {
                Some(selector) => selector.matches(|key| labels.get(key).copied()),
                // A pool with an invalid selector keeps the nodes that it has. Otherwise a typo
                // would hand them to `worker`, which would reboot them.
                None => pool_of(&node.desired) == Some(name),
            };
            if !selects_node {
                continue;
            }
            match name.as_ref() {
                MASTER => master = Some(name),
                WORKER => worker = Some(name),
                _ => custom_pools.push(Arc::clone(name)),
            }
        }

        let pool = if master.is_some() {
            master.cloned()
        } else {
            match custom_pools.len() {
                0 => worker.cloned(),
                1 => custom_pools.pop(),
                _ => None,
            }
        };
        PoolMembership {
            pool,
            rivals: custom_pools,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::names::annotation::DESIRED_CONFIG;

    /// Four pools, each of which selects the nodes that have a label of its own name.
    fn four_pools() -> NodeSelectors {
        let mut pools = Vec::new();
        for name in ["master", "worker", "infra", "gpu"] {
            let labels = serde_json::from_value(json!({"matchLabels": {name: ""}})).unwrap();
            pools.push((name, Some(Selector::new(Some(&labels)).unwrap())));
        }
        NodeSelectors::from_iter(pools)
    }

    /// A node whose labels are each given as `key` or `key=value`.
    fn node(labels: &[&str], desired_config: &str) -> NodeSummary {
        let mut metadata = json!({
            "name": "n",
            "labels": {},
            "annotations": {DESIRED_CONFIG: desired_config},
        });
        for label in labels {
            let (key, value) = label.split_once('=').unwrap_or((label, ""));
            metadata["labels"][key] = value.into();
        }
        serde_json::from_value(json!({"metadata": metadata})).unwrap()
    }

    #[track_caller]
    fn assert_membership(labels: &[&str], pool: Option<&str>, rivals: usize) {
        let membership = four_pools().membership(&node(labels, ""));

        assert_eq!(membership.pool.as_deref(), pool);
        assert_eq!(membership.rivals.len(), rivals);
    }

    #[test]
    fn a_node_belongs_to_the_only_pool_that_selects_it() {
        assert_membership(&[], None, 0);
        assert_membership(&["worker"], Some("worker"), 0);
        assert_membership(&["infra"], Some("infra"), 0);
    }

    #[test]
    fn master_beats_custom_beats_worker() {
        assert_membership(&["worker", "master"], Some("master"), 0);
        assert_membership(&["worker", "infra"], Some("infra"), 0);
        assert_membership(&["master", "infra"], Some("master"), 1);
        assert_membership(&["master", "infra", "gpu"], Some("master"), 2);
    }

    #[test]
    fn a_node_that_two_custom_pools_select_is_in_no_pool() {
        assert_membership(&["worker", "infra", "gpu"], None, 2);
    }

    #[test]
    fn a_windows_node_is_in_no_pool() {
        assert_membership(&["worker", "kubernetes.io/os=windows"], None, 0);
    }

    #[test]
    fn a_pool_with_an_invalid_selector_keeps_the_nodes_that_it_has() {
        let mut selectors = four_pools();
        selectors.0.insert("infra".into(), None);
        let hash = "0".repeat(32);
        let infra_node = node(&["worker"], &format!("rendered-infra-{hash}"));
        let other_node = node(&["worker"], &format!("rendered-infra-2-{hash}"));

        let infra_membership = selectors.membership(&infra_node);
        let other_membership = selectors.membership(&other_node);

        assert_eq!(infra_membership.pool.as_deref(), Some("infra"));
        assert_eq!(other_membership.pool.as_deref(), Some("worker"));
    }
}
