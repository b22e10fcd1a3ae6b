//! Promise 1: the budget bounds the harm.

use super::{Broken, Checker, Disruption, ensure};
use crate::api::*;

impl Checker {
    pub(super) fn check_budget(
        &self,
        node: &NodeObject,
        pool: PoolName,
        disruption: Disruption,
        api: &Api,
        is_behind: bool,
    ) -> Result<(), Broken> {
        let is_turned_round =
            matches!(disruption, Disruption::Start(_)) && is_disrupted_by_us(node);
        if !self.is_serving(node, pool, api) || is_turned_round {
            return Ok(());
        }
        let name = &node.name;
        let others: Vec<_> = api
            .members(pool)
            .filter(|other| other.name != *name)
            .collect();
        let budget = api.pools[&pool].pool.as_ref().unwrap().budget;

        // With a stale cache the controller answers for its own doings, but not for a budget or a label that it has not seen.
        let has_all_been_seen = !is_behind || self.pools[&pool].has_kept_its_shape(api.now);
        let disrupted = others
            .iter()
            .filter(|other| is_disrupted_by_us(other))
            .count();
        ensure(disrupted < budget || !has_all_been_seen, 1, || {
            format!(
                "{name} is disrupted while we have {disrupted} others out of service, with a budget of {budget}"
            )
        })?;
        if is_behind || !node.is_well() {
            return Ok(());
        }
        let down = others
            .iter()
            .filter(|other| is_down(other) && !other.awaits_admission())
            .count();
        ensure(down < budget, 1, || {
            format!("{name} is disrupted while {down} others are down, with a budget of {budget}")
        })?;

        if pool == PoolName::Master {
            let size = self.pools[&pool].control_plane_size.max(others.len() + 1);
            let missing = size - others.len() - 1;
            let lost = others
                .iter()
                .filter(|other| !other.is_well() || is_disrupted_by_us(other))
                .count()
                + missing;
            let cap = ((size - 1) / 2).max(1);
            ensure(lost < cap, 1, || {
                format!("{name} is disrupted while {lost} of {size} control-plane nodes are down")
            })?;
        }
        Ok(())
    }

    fn is_serving(&self, node: &NodeObject, pool: PoolName, api: &Api) -> bool {
        let is_long_unwell = node
            .unwell_since()
            .is_some_and(|since| api.now - since >= api.pools[&pool].node_timeout());
        !node.is_drained_by_us() && !self.nodes[&node.name].is_hurt && !is_long_unwell
    }
}

/// We have cordoned it, or have given it a turn in which it may restart without asking.
fn is_disrupted_by_us(node: &NodeObject) -> bool {
    let is_in_turn = !node.is_done() && !node.has_failed();
    node.is_drained_by_us() || (is_in_turn && !node.awaits_admission())
}

fn is_down(node: &NodeObject) -> bool {
    !node.is_well() || node.cordoned || node.is_leaving() || is_disrupted_by_us(node)
}
