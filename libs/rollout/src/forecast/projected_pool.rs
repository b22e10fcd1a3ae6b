//! One pool in a forecast, and the result that is collected for it.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::decide::PoolDecision;
use crate::fleet::TurnCauses;
use crate::input::{HealthGateReading, Pool, SettleState};
use crate::record::LoadedRecord;
use crate::status::RolloutStatus;
use crate::writes::NodeAction;

/// What will happen in one pool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PoolForecast {
    /// The config that the pool's nodes will be sent to.
    pub target: String,
    /// The most nodes that may be unavailable at once.
    pub max_unavailable: usize,
    /// The nodes that will be sent to the target, by name.
    pub nodes: BTreeMap<String, NodeForecast>,
    /// The nodes that will take a turn in a round, and keep their config, by name. Such a turn is for
    /// a refresh, a reboot or a patch. A node that takes several has the first, with all their causes.
    pub refreshes: BTreeMap<String, NodeForecast>,
    /// The pool's status when nothing more happens. It says why any other node stays behind.
    pub final_status: RolloutStatus,
}

/// When one node will get its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeForecast {
    /// The node's wave, counted from 1. The nodes of one wave update together.
    pub wave: usize,
    /// Whether the other nodes wait for this one.
    pub is_canary: bool,
    /// What the turn is for.
    pub causes: TurnCauses,
    /// The earliest time at which the turn can start. It allows for windows, soaks and pauses, but
    /// not for the time that the turns before it take.
    pub not_before: Timestamp,
}

/// A pool as it will be after the decisions so far.
pub(super) struct ProjectedPool<'a> {
    pub(super) pool: Pool<'a>,
    gate_reading: Option<HealthGateReading>,
    /// `None` until the first decision.
    pub(super) forecast: Option<PoolForecast>,
    finished_waves: usize,
    /// The wave of the nodes that have started since updates last finished, if any have.
    open_wave: Option<usize>,
}

impl<'a> ProjectedPool<'a> {
    pub(super) fn new(pool: &Pool<'a>) -> Self {
        Self {
            pool: Pool {
                settle: SettleState::Settled,
                gate_reading: None,
                ..pool.clone()
            },
            gate_reading: None,
            forecast: None,
            finished_waves: 0,
            open_wave: None,
        }
    }

    /// The pool as the input of the next decision.
    pub(super) fn input(&self) -> Pool<'_> {
        Pool {
            gate_reading: self.gate_reading.as_ref(),
            ..self.pool.clone()
        }
    }

    /// Stores the decision's record and answers its query for the health gates. Returns whether
    /// that changed the input of the next decision.
    pub(super) fn store(&mut self, decision: &PoolDecision, now: Timestamp) -> bool {
        let loaded = LoadedRecord::new(decision.record.clone());
        let gate_reading = decision.gate_query.clone().map(|query| HealthGateReading {
            query,
            read_at: now,
            closed: BTreeMap::new(),
        });

        let has_changed = loaded != self.pool.loaded || gate_reading != self.gate_reading;
        self.pool.loaded = loaded;
        self.gate_reading = gate_reading;
        has_changed
    }

    /// Adds to the forecast the nodes that the decision starts, and the status that it gives.
    pub(super) fn extend_forecast(&mut self, decision: &PoolDecision, now: Timestamp) {
        let forecast = self.forecast.get_or_insert_with(|| PoolForecast {
            target: decision.record.target.clone(),
            max_unavailable: decision.max_unavailable,
            nodes: BTreeMap::new(),
            refreshes: BTreeMap::new(),
            final_status: decision.status.clone(),
        });
        forecast.final_status = decision.status.clone();

        for write in &decision.writes {
            let (nodes, rollout) = match &write.action {
                NodeAction::Start { target, .. } | NodeAction::Configure { config: target }
                    if *target == forecast.target =>
                {
                    (&mut forecast.nodes, &decision.record.rollout)
                }
                NodeAction::StartInRound { .. } => {
                    (&mut forecast.refreshes, &decision.record.round)
                }
                _ => continue,
            };
            let wave = *self.open_wave.get_or_insert(self.finished_waves + 1);
            let is_canary = match rollout {
                Some(rollout) => rollout.waits_for_canary(&write.node),
                None => false,
            };
            let turn = NodeForecast {
                wave,
                is_canary,
                causes: write.causes,
                not_before: now,
            };
            let first_turn = nodes.entry(write.node.clone()).or_insert(turn);
            first_turn.causes = first_turn.causes.union(write.causes);
        }
    }

    pub(super) fn finish_wave(&mut self) {
        if let Some(wave) = self.open_wave.take() {
            self.finished_waves = wave;
        }
    }
}
