//! Tests that the forecast which `plan` shows is what the core then does, with real handshakes and
//! reboots.
//!
//! Each fleet is what a seeded story leaves behind, so the fleets have failed, cordoned, held and
//! rolled-back nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use fastrand::Rng;
use mco_rollout::PoolForecast;

use crate::api::{ConfigEffect, PatchSpec, PolicySpec, PoolName, UpdateKind, annotation};
use crate::checker::Violation;
use crate::seeds::{first_failure, seeds_or};
use crate::simulation::Simulation;
use crate::story::{Event, NodeEvent, Story};
use crate::world::World;

/// Long enough for every update under way, and every timeout, to end.
const TIME_TO_COME_TO_REST: i64 = 20_000;
const TIME_PAST_EVERY_FREEZE: i64 = 100 * 365 * 24 * 3600;
/// Every update here takes a reboot, so starts that are this close belong to one wave.
const LONGEST_WAVE_START: i64 = 10;

/// The nodes that are sent to a pool's target, wave by wave.
type Waves = Vec<BTreeSet<String>>;

/// Something unusual in a pool, which the forecast has to take into account.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Complication {
    CordonedNode,
    FailedNode,
    HeldNode,
    Rollback,
    UnhealthyNode,
}

#[derive(Debug, thiserror::Error)]
enum Mismatch {
    #[error(transparent)]
    Violation(#[from] Violation),
    #[error("the forecast is {predicted:?}, and not {actual:?}\n{log}")]
    Waves {
        predicted: Waves,
        actual: Waves,
        log: String,
    },
}

#[test]
fn the_forecast_is_what_the_core_then_does() {
    let covered = Mutex::new(BTreeSet::new());

    let failure = first_failure(seeds_or(0..300), |seed| check_forecast(seed, &covered));

    if let Some(failure) = failure {
        panic!("With seed {}, {}", failure.seed, failure.error);
    }
    let all_complications = BTreeSet::from([
        Complication::CordonedNode,
        Complication::FailedNode,
        Complication::HeldNode,
        Complication::Rollback,
        Complication::UnhealthyNode,
    ]);
    assert_eq!(covered.into_inner().unwrap(), all_complications);
}

#[test]
fn the_forecast_of_a_change_with_reboots_and_patches_is_what_the_core_then_does() {
    for seed in 0..100 {
        let mut world = world_with_all_causes(seed);
        let forecast = forecast_of(&world, PoolName::Worker).unwrap();

        world.pass_time(TIME_TO_COME_TO_REST).unwrap();

        let actual = actual_waves(&world, 0, &forecast.target);
        assert!(!actual.is_empty());
        assert_eq!(predicted_waves(&forecast), actual, "{seed}\n{}", world.log);
    }
}

fn world_with_all_causes(seed: u64) -> World {
    let mut rng = Rng::with_seed(seed);
    let setup = Story::from_seed(seed).setup;
    let policy = PolicySpec {
        has_health_gate: false,
        is_frozen: false,
        has_pause: rng.bool(),
        reboots_when_required: true,
        patching: Some(PatchSpec {
            every: 10 * TIME_TO_COME_TO_REST,
            excludes_package: false,
        }),
        ..setup.policy.unwrap_or_default()
    };

    let mut simulation = Simulation::new(&setup).unwrap();
    for event in [
        Event::SetClusterBudget(rng.bool().then_some(2)),
        Event::SetPolicy(PoolName::Worker, Some(policy)),
        Event::AllNodes(PoolName::Worker, NodeEvent::RequestReboot),
        Event::push(PoolName::Worker, ConfigEffect::Good),
    ] {
        simulation.apply(&event).unwrap();
    }
    simulation.world
}

/// Compares the forecast for one seed with what then happens, unless the seed has to be skipped.
fn check_forecast(seed: u64, covered: &Mutex<BTreeSet<Complication>>) -> Result<(), Mismatch> {
    let pool = if seed.is_multiple_of(5) {
        PoolName::Master
    } else {
        PoolName::Worker
    };
    // A promise that the story itself breaks is for the tests of the promises to report.
    let Ok(mut world) = world_with_change(seed, pool) else {
        return Ok(());
    };
    let Some(forecast) = forecast_of(&world, pool) else {
        return Ok(());
    };
    if !meets_assumptions(&world, pool, &forecast.target) {
        return Ok(());
    }
    covered.lock().unwrap().extend(complications(&world, pool));

    let forecast_time = world.api.now;
    world.pass_time(TIME_PAST_EVERY_FREEZE)?;

    let predicted = predicted_waves(&forecast);
    let actual = actual_waves(&world, forecast_time, &forecast.target);
    if predicted != actual {
        return Err(Mismatch::Waves {
            predicted,
            actual,
            log: world.log.to_string(),
        });
    }
    Ok(())
}

/// Runs a seed's story, lets the fleet come to rest, and then makes a change to preview.
fn world_with_change(seed: u64, pool: PoolName) -> Result<World, Violation> {
    let story = Story::from_seed(seed);
    let mut simulation = Simulation::new(&story.setup)?;
    simulation.run_steps(&story.steps)?;
    simulation.world.pass_time(TIME_TO_COME_TO_REST)?;

    remove_health_gates(&mut simulation.world);
    simulation.world.pass_time(TIME_TO_COME_TO_REST)?;
    make_hosts_predictable(&mut simulation.world);

    simulation.apply(&change_to_preview(seed, pool))?;
    Ok(simulation.world)
}

/// A forecast assumes that health gates are open.
fn remove_health_gates(world: &mut World) {
    for pool in PoolName::ALL {
        if let Some(policy) = &mut world.objects_mut(pool).policy {
            policy.has_health_gate = false;
        }
    }
}

/// A forecast assumes that a node which has long been unhealthy stays so, that every update takes
/// equally long, and that a host takes the config that it is given.
fn make_hosts_predictable(world: &mut World) {
    for node in world.api.nodes.values() {
        if !node.is_healthy() {
            world.hosts.get_mut(&node.name).unwrap().is_dead = true;
        }
    }
    for (name, config) in &mut world.api.configs {
        config.update = UpdateKind::Reboot;
        let is_in_use = world.hosts.values().any(|host| host.config == *name);
        if !is_in_use {
            config.effect = ConfigEffect::Good;
        }
    }
}

fn change_to_preview(seed: u64, pool: PoolName) -> Event {
    let mut rng = Rng::with_seed(seed);
    match rng.u32(..6) {
        0 => Event::SetBudget(pool, rng.usize(1..5)),
        1 => Event::Resume(pool),
        2 => Event::SetPolicy(pool, None),
        _ => Event::push(pool, ConfigEffect::Good),
    }
}

/// The forecast is made from a copy of the controller, so that it does not affect the world.
fn forecast_of(world: &World, pool: PoolName) -> Option<PoolForecast> {
    let mut controller = world.controller.clone();
    controller.sync_caches(&world.api);
    let mut forecasts = controller.with_cluster(&world.api, mco_rollout::forecast);
    forecasts.remove(pool.as_str())
}

/// False if the target is a bad config, or if a host has it already and would skip the reboot.
fn meets_assumptions(world: &World, pool: PoolName, target: &str) -> bool {
    for node in world.api.members(pool) {
        if world.hosts[&node.name].config == target && !node.runs(target) {
            return false;
        }
    }
    world.api.effect_of(target) == ConfigEffect::Good
}

fn complications(world: &World, pool: PoolName) -> Vec<Complication> {
    let mut found = Vec::new();
    for node in world.api.members(pool) {
        if node.has_failed() {
            found.push(Complication::FailedNode);
        }
        if node.is_cordoned_by_others() {
            found.push(Complication::CordonedNode);
        }
        if node.held {
            found.push(Complication::HeldNode);
        }
        if !node.is_healthy() {
            found.push(Complication::UnhealthyNode);
        }
    }
    let annotations = &world.api.pool(pool).annotations;
    if annotations.contains_key(annotation::ROLLBACK) {
        found.push(Complication::Rollback);
    }
    found
}

fn predicted_waves(forecast: &PoolForecast) -> Waves {
    let mut waves: BTreeMap<usize, BTreeSet<String>> = BTreeMap::new();
    for (name, node) in &forecast.nodes {
        waves.entry(node.wave).or_default().insert(name.clone());
    }
    waves.into_values().collect()
}

fn actual_waves(world: &World, since: i64, target: &str) -> Waves {
    let mut waves = Waves::new();
    let mut wave_began = i64::MIN;
    for start in &world.starts {
        if start.time < since || start.config != target {
            continue;
        }
        if start.time > wave_began.saturating_add(LONGEST_WAVE_START) {
            waves.push(BTreeSet::new());
            wave_began = start.time;
        }
        waves.last_mut().unwrap().insert(start.node.clone());
    }
    waves
}
