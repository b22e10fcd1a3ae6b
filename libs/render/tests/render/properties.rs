//! Properties that hold for all configs, tested on the seeded random inputs of [`crate::model`].

use mco_crds::MachineConfigSpec;
use mco_render::plan::{ChangeKind, Disruption, DisruptionPolicy, Plan};
use mco_render::{HostConfig, Inputs, Item, Settings, Source};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestCaseResult};
use serde_json::json;

use crate::model::{Meaning, PATHS, arbitrary_json, meaning, part, style, valid_specs};
use crate::support::*;

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn shuffled_sources() -> impl Strategy<Value = Vec<Source>> {
    valid_specs()
        .prop_map(|specs| sources(&specs))
        .prop_shuffle()
}

fn rendered_spec(sources: &[Source]) -> MachineConfigSpec {
    let inputs = Inputs::select(&ANY_ROLE, sources);
    inputs.render("p", &Settings::default(), None).unwrap().spec
}

fn check_plan_lists_what_differs(plan: &Plan, old: &Meaning, new: &Meaning) -> TestCaseResult {
    prop_assert_eq!(plan.changes().is_empty(), old == new);

    let mut planned_paths = Vec::new();
    for change in plan.changes() {
        if change.item.kind() == "path" {
            planned_paths.push(change.item.name());
        }
    }
    let mut differing_paths = PATHS.to_vec();
    differing_paths.retain(|path| old.files.get(path) != new.files.get(path));
    prop_assert_eq!(planned_paths, differing_paths);

    // Under the built-in rules, SSH keys are all that a model can change without a reboot.
    let old_with_new_keys = Meaning {
        ssh_keys: new.ssh_keys.clone(),
        ..old.clone()
    };
    let expected = if old_with_new_keys == *new {
        Disruption::None
    } else {
        Disruption::Reboot
    };
    prop_assert_eq!(plan.disruption(), expected);
    Ok(())
}

fn check_plans_mirror_each_other(forward: &Plan, back: &Plan) -> TestCaseResult {
    prop_assert_eq!(changed_items(forward), changed_items(back));
    for (change, undo) in forward.changes().iter().zip(back.changes()) {
        let expected = match change.kind {
            ChangeKind::Added => ChangeKind::Removed,
            ChangeKind::Removed => ChangeKind::Added,
            ChangeKind::Changed => ChangeKind::Changed,
        };
        prop_assert_eq!(undo.kind, expected);
    }
    Ok(())
}

fn changed_items(plan: &Plan) -> Vec<&Item> {
    plan.changes().iter().map(|change| &change.item).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_order_of_the_input_makes_no_difference(shuffled in shuffled_sources()) {
        let mut sorted = shuffled.clone();
        sorted.sort_by_key(|source| source.name().to_owned());

        prop_assert_eq!(rendered_spec(&shuffled), rendered_spec(&sorted));
    }

    #[test]
    fn rendering_a_rendered_config_changes_nothing(specs in valid_specs()) {
        let once = render(&specs);

        let twice = render(&[json!(once.spec)]);
        let read_back = HostConfig::read("stored", &json!(once.spec)).unwrap();

        prop_assert_eq!(read_back, once.host);
        prop_assert_eq!(twice.name, once.name);
        prop_assert_eq!(twice.spec, once.spec);
    }

    #[test]
    fn merging_all_at_once_equals_merging_one_at_a_time(specs in valid_specs()) {
        let mut stepwise = json!({});
        for spec in &specs {
            stepwise = json!(render(&[stepwise, spec.clone()]).spec);
        }

        prop_assert_eq!(stepwise, json!(render(&specs).spec));
    }

    #[test]
    fn names_are_equal_exactly_when_meanings_are(
        original in meaning(),
        other in meaning(),
        part in part(),
        first_style in style(),
        second_style in style(),
    ) {
        let variant = original.with_part_of(&other, part);

        let name = render(&[original.to_spec(first_style)]).name;
        let restyled_name = render(&[original.to_spec(second_style)]).name;
        let variant_name = render(&[variant.to_spec(second_style)]).name;

        prop_assert_eq!(&name, &restyled_name);
        prop_assert_eq!(name == variant_name, original == variant);
    }

    #[test]
    fn a_plan_lists_exactly_what_differs_and_the_way_back_mirrors_it(
        old in meaning(),
        other in meaning(),
        part in part(),
        old_style in style(),
        new_style in style(),
    ) {
        let policy = DisruptionPolicy::default();
        for new in [old.with_part_of(&other, part), other] {
            let old_host = render(&[old.to_spec(old_style)]).host;
            let new_host = render(&[new.to_spec(new_style)]).host;

            let forward = Plan::new(&old_host, &new_host, &policy);
            let back = Plan::new(&new_host, &old_host, &policy);

            check_plan_lists_what_differs(&forward, &old, &new)?;
            check_plans_mirror_each_other(&forward, &back)?;
        }
    }

    #[test]
    fn any_json_renders_or_is_refused_with_a_remedy(
        storage in arbitrary_json(),
        systemd in arbitrary_json(),
        passwd in arbitrary_json(),
        version in prop_oneof![Just("2.2.0"), Just("3.5.0")],
    ) {
        let config = json!({"storage": storage, "systemd": systemd, "passwd": passwd});

        if let Err(errors) = try_render(&[versioned(version, config)], None) {
            prop_assert!(!errors.is_empty());
            for error in errors {
                prop_assert!(error.config.is_some());
                prop_assert!(!error.remedy.is_empty());
            }
        }
    }
}
