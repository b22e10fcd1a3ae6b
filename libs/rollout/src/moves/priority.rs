//! Which nodes want a turn, and which go first.

use mco_crds::parsed::Progress;

use crate::survey::{Group, Health};
use crate::{Record, Rollout};

/// Why a node may be aimed at the target. Earlier kinds go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// Its update has put it out of service, so moving it takes nothing more down.
    Rescue,
    /// It has been unwell for `nodeTimeout` on a good config. The target may be the remedy.
    LastResort,
    /// It is on its way to another config. Turning it round may save a reboot.
    UnderWay,
    /// It is unwell on a config that is being undone. It may still be serving, so it needs budget.
    Unwell,
    /// Its update failed, and it is in service.
    Failed,
    /// It is in service on a config that was rejected, or given up before its rollout ended.
    Unproven,
    /// It is in service on a good config.
    Routine,
}

#[derive(Clone, Copy)]
pub(crate) struct Priorities<'a> {
    pub(crate) pool: &'a str,
    pub(crate) record: &'a Record,
    pub(crate) rollout: &'a Rollout,
}

impl Priorities<'_> {
    /// `None` for nodes that need no turn, or can take none.
    pub(crate) fn of(&self, group: &Group) -> Option<Priority> {
        let node = group.state;
        let is_passed_over =
            !node.is_managed() || node.held || node.leaving || node.progress == Progress::Drifted;

        let is_aimed = *node.desired == *self.rollout.target;
        if is_passed_over || node.is_starting() || (is_aimed && !node.retry_requested) {
            return None;
        }
        if node.progress == Progress::Failed && node.is_drained_by_us() {
            return Some(Priority::Rescue);
        }
        if !node.ready {
            return self.of_unwell(group);
        }
        match node.progress {
            _ if node.is_cordoned_by_others() => None,
            Progress::Updating => Some(Priority::UnderWay),
            Progress::Failed => Some(Priority::Failed),
            _ if node.cordoned => None,
            _ if self.record.is_unproven(self.pool, &node.desired) => Some(Priority::Unproven),
            _ => Some(Priority::Routine),
        }
    }

    fn of_unwell(&self, group: &Group) -> Option<Priority> {
        let node = group.state;
        let is_suspect = self.is_being_undone(&node.desired) || node.retry_requested;
        let was_unwell_before = group.health.unwell_since() <= Some(self.rollout.started);
        let is_undoing = self.rollout.is_undoing() || self.record.is_rejected(&node.desired);
        match group.health {
            Health::LongUnwell {
                since_its_update, ..
            } if since_its_update || is_suspect => Some(Priority::Rescue),
            Health::LongUnwell { .. } => {
                // Without a mark, nothing says that a config of ours ever came before its trouble.
                let has_had_a_turn = node.mark.rollout > 0;
                (has_had_a_turn && !node.cordoned).then_some(Priority::LastResort)
            }
            // It may only be rebooting, so it does not get past the canaries.
            _ if node.progress == Progress::Updating => Some(Priority::UnderWay),
            Health::Hurt { .. } => Some(Priority::Rescue),
            // A moment of NotReady in the middle of an ordinary rollout is no reason to jump the queue.
            _ if is_suspect && (is_undoing || was_unwell_before) => Some(Priority::Unwell),
            _ => None,
        }
    }

    fn is_being_undone(&self, config: &str) -> bool {
        self.record.goes_back(config, &self.rollout.target)
            || self.record.is_unproven(self.pool, config)
    }
}
