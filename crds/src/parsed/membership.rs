//! Which pool a node belongs to.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Selector;
use crate::names::{MASTER, WORKER, label};

use super::Node;
use crate::names::pool_of;

/// The `nodeSelector` of every pool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeSelectors(BTreeMap<Arc<str>, Option<Selector>>);

/// Where a node belongs.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Membership {
    /// The pool that updates it.
    pub pool: Option<Arc<str>>,
    /// Custom pools that select it and do not get it: it is in `master`, or they contest it and nobody does.
    pub rivals: Vec<Arc<str>>,
}

/// Takes each pool's name and selector; `None` stands for one that cannot be read.
impl<'a> FromIterator<(&'a str, Option<Selector>)> for NodeSelectors {
    fn from_iter<T: IntoIterator<Item = (&'a str, Option<Selector>)>>(pools: T) -> Self {
        Self(
            pools
                .into_iter()
                .map(|(name, selector)| (name.into(), selector))
                .collect(),
        )
    }
}

impl NodeSelectors {
    /// Whether a selector cannot be read. Membership then depends on more than a node's labels.
    pub fn has_unreadable(&self) -> bool {
        self.0.values().any(Option::is_none)
    }

    /// `master` comes first, then a custom pool, then `worker`.
    pub fn membership(&self, node: &Node) -> Membership {
        let labels: BTreeMap<_, _> = node.labels.iter().collect();
        if labels.get(label::OS) == Some(&"windows") {
            return Membership::default();
        }
        let matching = self.0.iter().filter(|(name, selector)| match selector {
            Some(selector) => selector.matches(|key| labels.get(key).copied()),
            // A typo in a selector must not hand the pool's nodes to `worker`, which would reboot them.
            None => pool_of(&node.desired) == Some(name),
        });
        let (built_in, mut custom): (Vec<_>, Vec<_>) = matching
            .map(|(name, _)| name.clone())
            .partition(|name| [MASTER, WORKER].contains(&&**name));
        let pool = match built_in.first() {
            Some(first) if &**first == MASTER => Some(first.clone()),
            _ if custom.len() == 1 => custom.pop(),
            _ if custom.len() > 1 => None,
            worker => worker.cloned(),
        };
        Membership {
            pool,
            rivals: custom,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn selectors(broken: &str) -> NodeSelectors {
        let selector =
            |name: &str| serde_json::from_value(json!({"matchLabels": {name: ""}})).unwrap();
        let pools = ["master", "worker", "infra", "gpu"].into_iter();
        pools
            .map(|name| {
                (
                    name,
                    (name != broken).then(|| Selector::new(Some(&selector(name))).unwrap()),
                )
            })
            .collect()
    }

    fn place(selectors: &NodeSelectors, roles: &[&str], desired: &str) -> (Option<String>, usize) {
        let labels: BTreeMap<_, _> = roles
            .iter()
            .map(|role| role.split_once('=').unwrap_or((role, "")))
            .collect();
        let annotations = json!({crate::names::annotation::DESIRED_CONFIG: desired});
        let node = serde_json::from_value(
            json!({"metadata": {"name": "n", "labels": labels, "annotations": annotations}}),
        );
        let membership = selectors.membership(&node.unwrap());
        (
            membership.pool.map(|pool| pool.to_string()),
            membership.rivals.len(),
        )
    }

    #[test]
    fn master_beats_custom_beats_worker() {
        for (roles, pool, rivals) in [
            (&[][..], None, 0),
            (&["worker"], Some("worker"), 0),
            (&["worker", "master"], Some("master"), 0),
            (&["worker", "infra"], Some("infra"), 0),
            (&["infra"], Some("infra"), 0),
            (&["master", "infra"], Some("master"), 1),
            (&["master", "infra", "gpu"], Some("master"), 2),
            (&["worker", "infra", "gpu"], None, 2),
            (&["worker", "kubernetes.io/os=windows"], None, 0),
        ] {
            assert_eq!(
                place(&selectors(""), roles, ""),
                (pool.map(Into::into), rivals),
                "{roles:?}"
            );
        }
    }

    #[test]
    fn a_pool_with_a_broken_selector_keeps_the_nodes_that_it_has() {
        let (selectors, hash) = (selectors("infra"), "0".repeat(32));
        assert_eq!(
            place(&selectors, &["worker"], &format!("rendered-infra-{hash}"))
                .0
                .as_deref(),
            Some("infra")
        );
        assert_eq!(
            place(&selectors, &["worker"], &format!("rendered-infra-2-{hash}"))
                .0
                .as_deref(),
            Some("worker")
        );
    }
}
