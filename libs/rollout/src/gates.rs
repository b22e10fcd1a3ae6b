//! The readings of a policy's gates, and which of them count.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use mco_crds::parsed::Progress;

use crate::survey::Survey;
use crate::{Pool, Rollout};

/// An older reading opens nothing.
const SHELF_LIFE: SignedDuration = SignedDuration::from_secs(15);

/// Asks for a look at a pool's gates. It changes when a node finishes, so gates are always read after that.
#[derive(Clone, Debug, PartialEq)]
pub struct GateQuery {
    policy_version: u64,
    rollout: u64,
    updated_nodes: usize,
    healthy_nodes: usize,
}

/// One look at all of a policy's gates.
#[derive(Clone, Debug, PartialEq)]
pub struct GateReading {
    /// What it answers.
    pub query: GateQuery,
    /// When the look began.
    pub at: Timestamp,
    /// The name of each closed gate, with a sentence on why.
    pub closed: BTreeMap<String, String>,
}

/// What is known of a pool's gates now.
pub(crate) enum Gates<'a> {
    /// The pool has none.
    None,
    /// No reading answers the present query. What an earlier one found closed is still reported.
    Unread {
        were_closed: Option<&'a BTreeMap<String, String>>,
    },
    Read {
        closed: &'a BTreeMap<String, String>,
    },
}

impl GateQuery {
    pub(crate) fn new(pool: &Pool, rollout: &Rollout, survey: &Survey) -> Self {
        Self {
            policy_version: pool.policy_version,
            rollout: rollout.id,
            updated_nodes: survey.count(|group| group.state.runs(&rollout.target)),
            healthy_nodes: survey
                .count(|group| group.state.progress == Progress::Done && group.state.is_healthy()),
        }
    }
}

impl<'a> Gates<'a> {
    pub(crate) fn of(pool: &Pool<'a>, query: &GateQuery, now: Timestamp) -> Self {
        if pool
            .valid_policy()
            .is_none_or(|policy| policy.gates.is_empty())
        {
            return Self::None;
        }
        match pool.gate_reading {
            Some(reading)
                if reading.query == *query && now.duration_since(reading.at).abs() < SHELF_LIFE =>
            {
                Self::Read {
                    closed: &reading.closed,
                }
            }
            Some(reading) if reading.query.policy_version == query.policy_version => Self::Unread {
                were_closed: Some(&reading.closed),
            },
            _ => Self::Unread { were_closed: None },
        }
    }
}
