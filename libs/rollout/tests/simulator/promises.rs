//! Tests that the core keeps its promises in seeded stories.

use std::ops::Range;

use crate::checker::Promise;
use crate::seeds::{first_failure, seeds_or};
use crate::simulation::run_story;
use crate::story::Story;

#[test]
fn a_quick_set_of_stories_keeps_the_promises() {
    assert_promises_are_kept(seeds_or(0..300));
}

#[test]
fn a_held_node_that_waits_for_its_drain_is_named_as_what_uses_the_budget() {
    assert_promises_are_kept(87_806..87_807);
}

#[test]
fn the_turns_of_an_earlier_installation_are_no_evidence_against_a_rollout() {
    assert_promises_are_kept(81_652..81_653);
    assert_promises_are_kept(93_251..93_252);
}

#[test]
#[ignore = "takes minutes; run it with: cargo simulate"]
fn many_stories_keep_the_promises() {
    assert_promises_are_kept(seeds_or(0..100_000));
}

#[test]
fn a_seed_fixes_all_that_happens() {
    assert_eq!(log_of_seed(3), log_of_seed(3));
    assert_ne!(log_of_seed(3), log_of_seed(4));
}

fn log_of_seed(seed: u64) -> String {
    run_story(&Story::from_seed(seed)).log.to_string()
}

fn assert_promises_are_kept(seeds: Range<u64>) {
    let failure = first_failure(seeds, |seed| run_story(&Story::from_seed(seed)).result);
    if let Some(failure) = failure {
        panic!("{}", explain(failure.seed, failure.error.promise));
    }
}

/// Shrinks the story of a seed that breaks a promise, and describes what happens in it.
fn explain(seed: u64, promise: Promise) -> String {
    let story = Story::from_seed(seed).shrink(|story| breaks(story, promise));
    let outcome = run_story(&story);
    let violation = outcome.result.unwrap_err();
    format!(
        "With seed {seed}, {violation}\n\nThere are {}.\n{}",
        story.setup, outcome.log
    )
}

fn breaks(story: &Story, promise: Promise) -> bool {
    match run_story(story).result {
        Ok(()) => false,
        Err(violation) => violation.promise == promise,
    }
}
