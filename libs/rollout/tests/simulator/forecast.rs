//! The forecast that `plan` shows, against what the core then does with real handshakes and reboots.
//!
//! Each fleet is what a random story leaves behind, so it has failed, cordoned, held and rolled-back nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use mco_rollout::PoolForecast;

use crate::api::*;
use crate::play::Player;
use crate::story::{Dice, Event, Story};
use crate::world::World;

/// Time enough for every update under way, and every timeout, to end.
const LONG_ENOUGH: i64 = 20_000;

const PAST_EVERY_FREEZE: i64 = 100 * 365 * 24 * 3600;

/// The waves in which a pool's nodes are aimed at its target.
type Waves = Vec<BTreeSet<String>>;

/// Plays a seed's story, and leaves a fleet in which nothing happens by itself and every update succeeds.
fn fleet_after(seed: u64) -> Option<Player> {
    let story = Story::of(seed);
    let mut player = Player::new(&story).ok()?;
    player.world.log = Some(Vec::new());
    player.play_steps(&story).ok()?;
    player.world.pass_time(LONG_ENOUGH).ok()?;
    // A forecast assumes that gates are open, that a host takes the config it is given, and that one which
    // has been away for long stays away.
    for pool in PoolName::ALL {
        if let Some(policy) = &mut player.world.objects(pool).policy {
            policy.has_gate = false;
        }
    }
    player.world.pass_time(LONG_ENOUGH).ok()?;
    for node in player
        .world
        .api
        .nodes
        .values()
        .filter(|node| !node.is_well())
    {
        player.world.hosts.get_mut(&node.name)?.is_dead = true;
    }
    for (name, config) in &mut player.world.api.configs {
        config.needs_drain = true;
        let is_run = player.world.hosts.values().any(|host| host.config == *name);
        if !is_run {
            config.quality = Quality::Good;
        }
    }
    Some(player)
}

/// One of the changes that people preview.
fn change(seed: u64, pool: PoolName) -> Event {
    let mut dice = Dice(fastrand::Rng::with_seed(seed));
    match dice.0.u32(..6) {
        0 => Event::SetBudget(pool, dice.0.usize(1..5)),
        1 => Event::SetPaused(pool, false),
        2 => Event::SetPolicy(pool, None),
        _ => Event::Push {
            pool,
            quality: Quality::Good,
            needs_drain: true,
        },
    }
}

fn forecast_waves(forecast: &PoolForecast) -> Waves {
    let mut waves = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, node) in &forecast.nodes {
        waves.entry(node.wave).or_default().insert(name.clone());
    }
    waves.into_values().collect()
}

/// Every update takes a reboot, so the starts of one wave are within seconds of each other.
fn real_waves(world: &World, since: i64, target: &str) -> Waves {
    let mut waves = Waves::new();
    let mut wave_began = i64::MIN;
    for start in world
        .starts
        .iter()
        .filter(|start| start.at >= since && start.config == target)
    {
        if start.at > wave_began.saturating_add(10) {
            waves.push(BTreeSet::new());
            wave_began = start.at;
        }
        waves.last_mut().unwrap().insert(start.node.clone());
    }
    waves
}

/// The kinds of node that a pool has, to show that the test meets all of them.
fn kinds(world: &World, pool: PoolName) -> Vec<&'static str> {
    let any = |test: fn(&NodeObject) -> bool| world.api.members(pool).any(test);
    let is_rolled_back = world.api.pools[&pool]
        .pool
        .as_ref()
        .unwrap()
        .annotations
        .contains_key("mco-rs.dev/rollback");
    let kinds = [
        ("failed", any(NodeObject::has_failed)),
        (
            "cordoned",
            any(|node| node.cordoned && !node.is_drained_by_us()),
        ),
        ("held", any(|node| node.held)),
        ("unwell", any(|node| !node.is_well())),
        ("rolled back", is_rolled_back),
    ];
    kinds
        .into_iter()
        .filter(|(_, is_there)| *is_there)
        .map(|(kind, _)| kind)
        .collect()
}

/// How the forecast for a seed's fleet differs from what happens, if it does.
fn difference(seed: u64, met: &Mutex<BTreeSet<&'static str>>) -> Option<String> {
    let mut player = fleet_after(seed)?;
    let pool = if seed.is_multiple_of(5) {
        PoolName::Master
    } else {
        PoolName::Worker
    };
    player.play(&change(seed, pool)).ok()?;

    let world = &mut player.world;
    let mut reader = world.controller.clone();
    reader.catch_up(&world.api);
    let forecast = reader
        .with_cluster(&world.api, mco_rollout::forecast)
        .remove(pool.as_str())?;
    // A node that would skip the reboot, or run a bad config, is outside what a forecast assumes.
    let is_ordinary = |node: &NodeObject| {
        world.hosts[&node.name].config != forecast.target || node.runs(&forecast.target)
    };
    if world.api.quality(&forecast.target) != Quality::Good
        || !world.api.members(pool).all(is_ordinary)
    {
        return None;
    }
    met.lock().unwrap().extend(kinds(world, pool));
    let since = world.api.now;
    if let Err(broken) = world.pass_time(PAST_EVERY_FREEZE) {
        return Some(broken.to_string());
    }
    let foreseen = forecast_waves(&forecast);
    let real = real_waves(world, since, &forecast.target);
    (foreseen != real).then(|| {
        format!(
            "it foresees {foreseen:?}, and not {real:?}\n{}",
            world.log.take().unwrap().join("\n")
        )
    })
}

#[test]
fn the_forecast_is_what_the_core_then_does() {
    let met = Mutex::new(BTreeSet::new());
    if let Some((seed, how)) =
        crate::first_failure(crate::seeds_or(0..300), |seed| difference(seed, &met))
    {
        panic!("With seed {seed}, {how}");
    }
    assert_eq!(
        Vec::from_iter(met.into_inner().unwrap()),
        ["cordoned", "failed", "held", "rolled back", "unwell"]
    );
}
