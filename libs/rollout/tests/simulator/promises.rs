//! Tests that the core keeps its promises in seeded stories.

use std::ops::Range;

use crate::checker::Promise;
use crate::seeds::{FailedSeed, first_failure, seeds_or};
use crate::simulation::run_story;
use crate::story::Story;

#[test]
fn a_quick_set_of_stories_keeps_the_promises() {
    assert_promises_are_kept(seeds_or(0..300), Story::from_seed);
}

#[test]
fn a_quick_set_of_stories_with_an_autoscaler_keeps_the_promises() {
    assert_promises_are_kept(seeds_or(0..100), Story::autoscaled_from_seed);
}

#[test]
fn a_quick_set_of_stories_with_refreshes_keeps_the_promises() {
    assert_promises_are_kept(seeds_or(0..200), Story::relabelled_from_seed);
}

#[test]
fn a_quick_set_of_stories_with_reboots_and_patches_keeps_the_promises() {
    assert_promises_are_kept(seeds_or(0..200), Story::maintained_from_seed);
}

#[test]
fn a_held_node_that_waits_for_its_drain_is_named_as_what_uses_the_budget() {
    assert_promises_are_kept(87_806..87_807, Story::from_seed);
}

#[test]
fn the_turns_of_an_earlier_installation_are_no_evidence_against_a_rollout() {
    assert_promises_are_kept(81_652..81_653, Story::from_seed);
    assert_promises_are_kept(93_251..93_252, Story::from_seed);
}

#[test]
fn a_node_that_an_earlier_installation_started_and_that_is_gone_is_no_evidence_either() {
    assert_promises_are_kept(14_411..14_412, Story::autoscaled_from_seed);
}

#[test]
fn a_rollback_takes_a_node_off_another_pools_config_although_that_closed_the_gate() {
    assert_promises_are_kept(711..712, Story::autoscaled_from_seed);
}

#[test]
fn a_node_whose_first_config_is_withdrawn_uses_no_budget() {
    assert_promises_are_kept(2726..2727, Story::autoscaled_from_seed);
}

#[test]
fn a_round_whose_canary_has_just_left_the_pool_says_what_it_waits_for() {
    assert_promises_are_kept(7267..7268, Story::relabelled_from_seed);
}

#[test]
fn a_node_that_an_earlier_round_hurt_is_repaired_although_another_refresh_has_failed() {
    assert_promises_are_kept(8143..8144, Story::relabelled_from_seed);
}

#[test]
fn a_pause_follows_a_turn_that_an_earlier_round_began() {
    assert_promises_are_kept(6946..6947, Story::maintained_from_seed);
}

#[test]
fn a_retry_after_a_vanished_node_excuses_no_dead_node_that_the_rollout_started() {
    assert_promises_are_kept(12_323..12_324, Story::maintained_from_seed);
    assert_promises_are_kept(28_888..28_889, Story::relabelled_from_seed);
}

#[test]
fn a_failed_node_and_a_drain_in_another_zone_do_not_wait_for_each_other() {
    assert_promises_are_kept(2575..2576, Story::relabelled_from_seed);
}

#[test]
#[ignore = "takes minutes; run it with: cargo simulate"]
fn many_stories_keep_the_promises() {
    assert_promises_are_kept(seeds_or(0..100_000), Story::from_seed);
}

#[test]
#[ignore = "takes minutes; run it with: cargo simulate"]
fn many_stories_with_an_autoscaler_keep_the_promises() {
    assert_promises_are_kept(seeds_or(0..20_000), Story::autoscaled_from_seed);
}

#[test]
#[ignore = "takes minutes; run it with: cargo simulate"]
fn many_stories_with_refreshes_keep_the_promises() {
    assert_promises_are_kept(seeds_or(0..20_000), Story::relabelled_from_seed);
}

#[test]
#[ignore = "takes minutes; run it with: cargo simulate"]
fn many_stories_with_reboots_and_patches_keep_the_promises() {
    assert_promises_are_kept(seeds_or(0..20_000), Story::maintained_from_seed);
}

#[test]
fn a_seed_fixes_all_that_happens() {
    assert_eq!(log_of_seed(3), log_of_seed(3));
    assert_ne!(log_of_seed(3), log_of_seed(4));
}

fn log_of_seed(seed: u64) -> String {
    run_story(&Story::from_seed(seed)).log.to_string()
}

fn assert_promises_are_kept(seeds: Range<u64>, story_of: fn(u64) -> Story) {
    let failure = first_failure(seeds, |seed| run_story(&story_of(seed)).result);
    if let Some(FailedSeed { seed, error }) = failure {
        panic!("{}", explain(seed, story_of(seed), error.promise));
    }
}

/// Shrinks a story that breaks a promise, and describes what happens in it.
fn explain(seed: u64, story: Story, promise: Promise) -> String {
    let story = story.shrink(|story| breaks(story, promise));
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
