//! Checks promise 1: the budget bounds the harm.

use super::memory::Checker;
use super::observed::{CacheState, Disruption};
use super::promise::{Promise, Violation};
use crate::api::{Api, NodeObject, PoolName};

impl Checker {
    pub(super) fn check_budget(
        &self,
        node: &NodeObject,
        pool: PoolName,
        disruption: Disruption,
        api: &Api,
        caches: CacheState,
    ) -> Result<(), Violation> {
        let is_redirected = !matches!(disruption, Disruption::Drain) && is_disrupted_by_us(node);
        if !self.is_serving(node, pool, api) || is_redirected {
            return Ok(());
        }
        let budget = api.pool(pool).budget;
        let members = api.joined_members(pool);
        let others: Vec<_> = members.filter(|other| other.name != node.name).collect();

        // Even with stale caches the controller knows whom it has disrupted itself. It is excused
        // only if the budget or the pool's members have just changed.
        if caches == CacheState::Current || self.pools[&pool].has_stable_limits(api.now) {
            check_nodes_disrupted_by_us(node, &others, budget)?;
        }
        self.check_cluster_budget(node, api, caches)?;
        if caches == CacheState::Stale || !node.is_healthy() {
            return Ok(());
        }
        check_unavailable_nodes(node, &others, budget)?;
        if pool == PoolName::Master {
            // etcd does not ask whether a member is new.
            let masters = api.members(pool);
            let others: Vec<_> = masters.filter(|other| other.name != node.name).collect();
            check_control_plane(node, &others, self.pools[&pool].control_plane_size)?;
        }
        Ok(())
    }

    /// The controller's flag cannot be stale, and counts nodes whichever pool they are in.
    fn check_cluster_budget(
        &self,
        node: &NodeObject,
        api: &Api,
        caches: CacheState,
    ) -> Result<(), Violation> {
        let Some(budget) = api.cluster_budget else {
            return Ok(());
        };
        let mut others: Vec<_> = api.nodes.values().collect();
        others.retain(|other| !other.is_new && other.name != node.name);
        // The drain of a node that serves nothing needs no room. The controller may have decided on it
        // after this write, although the world has carried it out first.
        others.retain(|other| {
            other.drain_started() != Some(api.now) || self.is_well_enough_to_serve(other, api)
        });
        if caches == CacheState::Stale {
            // The controller may not have seen that a node stopped being new during its first update.
            others.retain(|other| !other.was_configured_as_new());
        }

        check_nodes_disrupted_by_us(node, &others, budget)?;
        if caches == CacheState::Current && node.is_healthy() {
            check_unavailable_nodes(node, &others, budget)?;
        }
        Ok(())
    }

    fn is_well_enough_to_serve(&self, node: &NodeObject, api: &Api) -> bool {
        let pool = api.pool_of(node).unwrap_or(node.role);
        !self.nodes[&node.name].is_unhealthy_since_update && !api.is_long_unhealthy(node, pool)
    }

    fn is_serving(&self, node: &NodeObject, pool: PoolName, api: &Api) -> bool {
        !node.is_drained_by_us()
            && !self.nodes[&node.name].is_unhealthy_since_update
            && !api.is_long_unhealthy(node, pool)
    }
}

fn check_nodes_disrupted_by_us(
    node: &NodeObject,
    others: &[&NodeObject],
    budget: usize,
) -> Result<(), Violation> {
    let disrupted = count(others, is_disrupted_by_us);
    if disrupted < budget {
        return Ok(());
    }
    Err(Promise::BudgetBoundsHarm.broken(format!(
        "{} is disrupted while we disrupt {disrupted} others, with a budget of {budget}",
        node.name
    )))
}

fn check_unavailable_nodes(
    node: &NodeObject,
    others: &[&NodeObject],
    budget: usize,
) -> Result<(), Violation> {
    let unavailable = count(others, uses_budget);
    if unavailable < budget {
        return Ok(());
    }
    Err(Promise::BudgetBoundsHarm.broken(format!(
        "{} is disrupted while {unavailable} others are unavailable, with a budget of {budget}",
        node.name
    )))
}

pub(super) fn check_control_plane(
    node: &NodeObject,
    others: &[&NodeObject],
    earlier_size: usize,
) -> Result<(), Violation> {
    let present = others.len() + 1;
    let size = earlier_size.max(present);
    let missing = size - present;
    let lost = missing + count(others, may_be_lost_to_etcd);
    let cap = ((size - 1) / 2).max(1);
    if lost < cap {
        return Ok(());
    }
    Err(Promise::BudgetBoundsHarm.broken(format!(
        "{} is disrupted while {lost} of {size} control-plane nodes are down",
        node.name
    )))
}

fn count(nodes: &[&NodeObject], predicate: fn(&NodeObject) -> bool) -> usize {
    nodes.iter().filter(|node| predicate(node)).count()
}

/// Whether we have cordoned the node, or given it a turn in which it may restart without asking.
fn is_disrupted_by_us(node: &NodeObject) -> bool {
    node.is_drained_by_us() || node.is_updating()
}

/// Whether the node is unavailable, and is not itself waiting for room in the budget.
fn uses_budget(node: &NodeObject) -> bool {
    let is_unavailable =
        !node.is_healthy() || node.cordoned || node.is_leaving() || is_disrupted_by_us(node);
    is_unavailable && !node.awaits_admission()
}

fn may_be_lost_to_etcd(node: &NodeObject) -> bool {
    !node.is_healthy() || is_disrupted_by_us(node)
}
