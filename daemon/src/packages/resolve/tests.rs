//! The rules of resolving, on made-up inventories. The tests on real hosts cover apt and dnf.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Situation, bookkeeping, config, removal};
use crate::packages::backend::Relations;
use crate::packages::change::Move;
use crate::packages::inventory::{Installed, Inventory};
use crate::packages::managed::ManagedPackages;

/// A host on which every package has version 1, and the move from one config to another.
struct Case {
    inventory: Inventory,
    automatic: BTreeSet<String>,
    old: ManagedPackages,
    new: ManagedPackages,
}

impl Case {
    /// In `installed`, `+held` and `+auto` after a name give its marks.
    fn new(installed: &str, old: Value, wanted: Value) -> Self {
        let mut inventory = Inventory::new();
        let mut automatic = BTreeSet::new();
        for word in installed.split_whitespace() {
            let name = word.split('+').next().unwrap().to_owned();
            if word.contains("+auto") {
                automatic.insert(name.clone());
            }
            let package = Installed {
                version: "1".to_owned(),
                is_held: word.contains("+held"),
                ..Installed::default()
            };
            inventory.insert(name, package);
        }
        let old = serde_json::from_value(old).unwrap();
        let wanted = serde_json::from_value(json!({"packages": wanted})).unwrap();
        Self {
            new: bookkeeping::list_packages(&wanted, &old, &inventory),
            inventory,
            automatic,
            old,
        }
    }

    fn situation(&self) -> Situation<'_> {
        Situation {
            inventory: &self.inventory,
            automatic: &self.automatic,
            old: &self.old,
            new: &self.new,
        }
    }
}

fn nothing() -> Value {
    json!({"listed": {}, "added": []})
}

fn a_move(name: &str, from: Option<&str>, to: Option<&str>) -> Move {
    Move {
        name: name.to_owned(),
        from: from.map(str::to_owned),
        to: to.map(str::to_owned),
    }
}

#[test]
fn only_what_the_daemon_has_added_and_nobody_has_adopted_may_go() {
    let listed = json!({"wasHeld": false});
    let old = json!({
        "listed": {"ours": listed, "hosts": listed, "kept": listed},
        "added": ["ours", "kept", "lib", "adopted", "held", "gone"],
    });
    let installed = "ours hosts kept lib+auto adopted held+auto+held other+auto";

    let case = Case::new(installed, old, json!({"kept": {}}));

    assert_eq!(
        removal::candidates(&case.situation()).iter().join(" "),
        "lib ours"
    );
}

#[test]
fn an_install_may_not_take_or_change_what_is_not_its_own() {
    let wanted = json!({"tool": {}, "pinned": {"version": "1"}});
    let case = Case::new("plain held+held containerd.io pinned", nothing(), wanted);
    let situation = case.situation();
    let targets = config::missing_targets(&situation);
    let check_with = |other: Move| {
        let moves = [a_move("tool", None, Some("1")), other];
        config::check_moves(&situation, &targets, &moves).map_err(|error| error.to_string())
    };

    assert_eq!(check_with(a_move("plain", Some("1"), Some("2"))), Ok(()));
    let removal = check_with(a_move("plain", Some("1"), None));
    assert!(removal.unwrap_err().contains("would remove plain"));
    for name in ["held", "containerd.io", "pinned"] {
        let upgrade = check_with(a_move(name, Some("1"), Some("2")));
        assert!(
            upgrade
                .unwrap_err()
                .contains(&format!("would change {name}"))
        );
    }
}

#[test]
fn a_hold_that_the_host_had_first_outlasts_the_configs_version() {
    let pins = json!({"own": {"version": "1"}, "plain": {"version": "1"}});
    let pinned = Case::new("own+held plain", nothing(), pins);
    let marks = bookkeeping::mark_changes(&pinned.situation(), &[]);
    assert_eq!(marks.keys().join(" "), "plain");

    let old = serde_json::to_value(&pinned.new).unwrap();
    let dropped = Case::new("own+held plain+held", old, json!({}));
    let marks = bookkeeping::mark_changes(&dropped.situation(), &[]);
    assert_eq!(marks.keys().join(" "), "plain");
    assert!(!marks["plain"].after.is_held);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_goes_is_exactly_what_no_staying_package_leads_to(
        needs in prop::collection::vec(prop::collection::btree_set(0..8_usize, 0..3), 8),
        candidates in prop::collection::btree_set(0..8_usize, 0..8),
    ) {
        let mut relations = BTreeMap::new();
        for (package, needed) in needs.iter().enumerate() {
            let entry = Relations {
                needs: needed.iter().map(|other| format!("feature-{other}")).collect(),
                provides: BTreeSet::from([format!("feature-{package}")]),
            };
            relations.insert(package.to_string(), entry);
        }
        let mut staying = BTreeSet::from_iter((0..8).filter(|one| !candidates.contains(one)));
        for _ in 0..8 {
            let needed = Vec::from_iter(staying.iter().flat_map(|one| &needs[*one]));
            staying.extend(needed);
        }

        let mut going = candidates.iter().map(usize::to_string).collect();
        removal::take_out_needed(&mut going, &relations);

        let expected = candidates.difference(&staying).map(usize::to_string).collect();
        prop_assert_eq!(going, expected);
    }
}
