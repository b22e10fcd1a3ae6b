//! One write to one node: an action, and the tasks that go with it.

use jiff::Timestamp;
use mco_crds::names::annotation;
use serde_json::{Value, json};

use super::action::NodeAction;
use super::tasks::{TaskChange, Tasks};
use crate::fleet::{Fleet, TurnCause, TurnCauses};

/// One write to one node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeWrite {
    /// The node's name.
    pub node: String,
    /// What to do to the node.
    pub action: NodeAction,
    /// What the node's turn is for, if the write starts one.
    pub causes: TurnCauses,
    pub(crate) tasks: TaskChange,
}

impl NodeWrite {
    /// A write that starts no turn in a rollout or a round.
    pub(crate) fn new(node: &str, action: NodeAction) -> Self {
        let mut causes = TurnCauses::default();
        let mut tasks = TaskChange::Keep;
        if matches!(action, NodeAction::Configure { .. }) {
            causes.add_if(TurnCause::ConfigChange, true);
            tasks = TaskChange::Remove;
        }
        Self {
            node: node.to_owned(),
            action,
            causes,
            tasks,
        }
    }

    /// The whole merge patch: that of the action, and the node's tasks.
    ///
    /// `fleet` must be the one that the decision saw. With another, the result may be `None`.
    pub fn patch(&self, fleet: &Fleet, now: Timestamp) -> Option<Value> {
        let node = fleet.node(&self.node)?;
        let mut patch = self.action.patch(node, now);
        let tasks = match &self.tasks {
            TaskChange::Give(tasks) => json!(tasks.for_node(node, fleet, now)?).to_string().into(),
            TaskChange::Remove if node.tasks.is_some() => Value::Null,
            TaskChange::Remove | TaskChange::Keep => return Some(patch),
        };
        patch["metadata"]["annotations"][annotation::TASKS] = tasks;
        // A daemon drops a patch whose scope is not its node's, so the two must arrive together.
        if let TaskChange::Give(Tasks {
            patch: Some(task), ..
        }) = &self.tasks
        {
            patch["metadata"]["annotations"][annotation::PATCHING] =
                json!(task.scope).to_string().into();
        }
        Some(patch)
    }
}
