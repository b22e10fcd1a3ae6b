//! The order that a rollout policy's `order.byLabel` gives to nodes.

use super::node::NodeSummary;
use crate::resources::rollout_policy::Order;

/// A node's rank by the label that `order.byLabel` names. Lower ranks update first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LabelRank {
    /// The label's value is a whole number.
    Number(i64),
    /// The label's value is any other text.
    Text(Box<str>),
    /// The node lacks the label, or the rollout policy names no label.
    Last,
}

impl LabelRank {
    /// The rank of `node` under `order`.
    pub fn of(node: &NodeSummary, order: &Order) -> Self {
        let Some(key) = &order.by_label else {
            return Self::Last;
        };
        let Some(value) = node.labels.get(key) else {
            return Self::Last;
        };
        match value.parse() {
            Ok(number) => Self::Number(number),
            Err(_) => Self::Text(value.into()),
        }
    }
}
