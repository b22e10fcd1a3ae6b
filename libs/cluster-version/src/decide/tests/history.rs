//! Which entries a long history keeps.

use super::simulation::Simulation;

#[test]
fn pruning_keeps_the_oldest_the_newest_and_the_ends_of_each_minor() {
    let mut versions = Vec::new();
    for minor in 0..13 {
        for patch in 0..10 {
            versions.push(format!("4.{minor}.{patch}"));
        }
    }

    let history = Simulation::with_history(&versions).status.history;

    let kept: Vec<&str> = history.iter().map(|entry| entry.version.as_str()).collect();
    assert_eq!(kept.len(), 100);
    assert_eq!(kept[99], "4.0.0");
    assert!(kept.contains(&"4.12.9"), "the newest entry stays");
    assert!(kept.contains(&"4.1.9"), "the last of a minor stays");
    assert!(kept.contains(&"4.2.0"), "the first of a minor stays");
    assert!(!kept.contains(&"4.2.5"), "an old patch in between goes");
}
