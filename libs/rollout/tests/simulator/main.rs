//! A fleet simulator over the rollout core: seeded stories of a cluster that misbehaves, with a clock.
//!
//! `cargo test` runs a quick set of seeds, and `cargo simulate` 100,000. `MCO_SEEDS` names others, as `7` or
//! `0..500`. A failure prints the shortest story that still shows it.
#![allow(clippy::unwrap_used, clippy::panic)]

mod api;
mod checker;
mod controller;
mod forecast;
mod host;
mod play;
mod scenarios;
mod story;
mod world;

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use self::checker::Broken;
use self::play::Player;
use self::story::Story;

/// Plays a story to its end. With `is_told`, it also returns what happened, in words.
fn play(story: &Story, is_told: bool) -> (Result<(), Broken>, Vec<String>) {
    let mut player = match Player::new(story) {
        Ok(player) => player,
        Err(broken) => return (Err(broken), Vec::new()),
    };
    player.world.log = is_told.then(Vec::new);
    let outcome = player
        .play_steps(story)
        .and_then(|()| player.play_ending(story.ending));
    (outcome, player.world.log.unwrap_or_default())
}

/// Shrinks the story of a seed that fails, and tells it.
fn explain(seed: u64, broken: &Broken) -> String {
    let breaks_the_same = |story: &Story| {
        play(story, false)
            .0
            .is_err_and(|other| other.promise == broken.promise)
    };
    let story = Story::of(seed).shrink(breaks_the_same);
    let (outcome, log) = play(&story, true);
    format!(
        "With seed {seed}, {}\n\nThere are {}.\n{}\n",
        outcome.unwrap_err(),
        story.setup,
        log.join("\n")
    )
}

/// The seeds in `MCO_SEEDS`, or else these.
fn seeds_or(default: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("MCO_SEEDS") else {
        return default;
    };
    match text.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => text.parse().unwrap()..text.parse::<u64>().unwrap() + 1,
    }
}

/// Tries seeds on all cores, until one gives a failure.
fn first_failure<T: Send + Sync>(
    seeds: Range<u64>,
    try_seed: impl Fn(u64) -> Option<T> + Sync,
) -> Option<(u64, T)> {
    let next = AtomicU64::new(seeds.start);
    let failure = OnceLock::new();
    let work = || {
        while failure.get().is_none() {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= seeds.end {
                return;
            }
            if let Some(found) = try_seed(seed) {
                failure.get_or_init(|| (seed, found));
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    failure.into_inner()
}

fn keeps_the_promises(seeds: Range<u64>) {
    if let Some((seed, broken)) = first_failure(seeds, |seed| play(&Story::of(seed), false).0.err())
    {
        panic!("{}", explain(seed, &broken));
    }
}

#[test]
fn a_quick_set_of_stories_keeps_the_promises() {
    keeps_the_promises(seeds_or(0..300));
}

#[test]
fn a_held_node_that_waits_for_its_drain_is_named_as_what_uses_the_budget() {
    keeps_the_promises(87_806..87_807);
}

#[test]
fn the_turns_of_an_earlier_installation_are_no_evidence_against_a_rollout() {
    keeps_the_promises(81_652..81_653);
    keeps_the_promises(93_251..93_252);
}

#[test]
#[ignore = "takes minutes; run it with: cargo simulate"]
fn many_stories_keep_the_promises() {
    keeps_the_promises(seeds_or(0..100_000));
}

#[test]
fn a_seed_fixes_all_that_happens() {
    let told = |seed| play(&Story::of(seed), true).1;
    assert_eq!(told(3), told(3));
    assert_ne!(told(3), told(4));
}
