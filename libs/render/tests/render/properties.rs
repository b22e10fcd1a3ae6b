//! Seeded property tests over small, heavily overlapping configs.

use std::collections::BTreeMap;

use mco_render::plan::{ChangeKind, Disruption, Plan, Policy};
use mco_render::{HostConfig, Inputs, Settings, Source};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use proptest::{collection, option, sample};
use serde_json::{Value, json};

use crate::support::*;

pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// What a node gets, with one spelling for each meaning.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Meaning {
    /// Contents, whether it is private, and whether `adm` owns it.
    pub(crate) files: BTreeMap<&'static str, (&'static str, bool, bool)>,
    /// Whether it is enabled, and whether it has a drop-in.
    pub(crate) units: BTreeMap<&'static str, (Option<bool>, bool)>,
    pub(crate) keys: Vec<&'static str>,
    pub(crate) arguments: Vec<&'static str>,
}

prop_compose! {
    pub(crate) fn meaning()(
        files in collection::btree_map(sample::select(&["/a", "/b", "/c/d"][..]), (sample::select(&["", "x", "é\n"][..]), any::<bool>(), any::<bool>()), 0..3),
        units in collection::btree_map(sample::select(&["a.service", "b.timer"][..]), (option::of(any::<bool>()), any::<bool>()), 0..3),
        keys in sample::subsequence(&["k1", "k2", "k3"][..], 0..3),
        arguments in collection::vec(sample::select(&["p=1", "q"][..]), 0..3),
    ) -> Meaning {
        Meaning { files, units, keys, arguments }
    }
}

impl Meaning {
    /// One of the many ways to write it; each bit of `style` makes one choice.
    pub(crate) fn spell(&self, style: u8) -> Value {
        let choice = |bit: u8| style >> bit & 1 == 1;
        let ordered = |mut items: Vec<Value>| {
            if choice(0) {
                items.reverse();
            }
            items
        };
        let files = self.files.iter().map(|(path, (text, private, adm))| {
            let contents = match (choice(1), choice(2)) {
                (true, _) => gzipped(text.as_bytes()),
                (_, true) => json!({"source": base64(text.as_bytes())}),
                _ => json!({"source": mco_render::data_url(text.as_bytes())}),
            };
            let mode = if *private {
                Some(0o600)
            } else {
                choice(3).then_some(0o644)
            };
            let user = if *adm {
                Some("adm")
            } else {
                choice(4).then_some("root")
            };
            json!({"path": path, "contents": contents, "mode": mode, "user": {"name": user}})
        });
        let units = self.units.iter().map(|(name, (enabled, dropin))| {
            json!({"name": name, "enabled": enabled, "dropins": dropin.then(|| json!([{"name": "d.conf", "contents": "[Unit]"}]))})
        });
        let keys = ordered(self.keys.iter().map(|key| json!(key)).collect());
        let mut spec = versioned(
            if choice(5) { "3.0.0" } else { "3.6.0" },
            json!({
                "storage": {"files": ordered(files.collect())},
                "systemd": {"units": ordered(units.collect())},
                "passwd": {"users": (!keys.is_empty()).then(|| json!([{"name": "core", "sshAuthorizedKeys": keys}]))},
            }),
        );
        spec["kernelArguments"] = if choice(6) {
            json!([self.arguments.join(" ")])
        } else {
            json!(self.arguments)
        };
        spec["kernelType"] = if choice(7) { "default" } else { "" }.into();
        spec
    }

    /// `self` with one part taken from `other`, so that most pairs differ in a single place.
    fn crossed(&self, other: &Self, part: u8) -> Self {
        let mut crossed = self.clone();
        match part % 4 {
            0 => crossed.files.extend(other.files.first_key_value()),
            1 => crossed.units.extend(other.units.first_key_value()),
            2 => crossed.keys.clone_from(&other.keys),
            _ => crossed.arguments.clone_from(&other.arguments),
        }
        crossed
    }
}

fn specs() -> impl Strategy<Value = Vec<Value>> {
    collection::vec(
        (meaning(), any::<u8>()).prop_map(|(meaning, style)| meaning.spell(style)),
        1..6,
    )
}

/// Any JSON, made mostly of words that the schema knows so that it gets deep into the reader.
fn noise() -> impl Strategy<Value = Value> {
    const WORDS: &[&str] = &[
        "storage",
        "files",
        "links",
        "disks",
        "partitions",
        "systemd",
        "units",
        "dropins",
        "passwd",
        "users",
        "path",
        "name",
        "contents",
        "source",
        "mode",
        "append",
        "sshAuthorizedKeys",
        "user",
        "config",
        "core",
        "/a",
        "a.service",
        "data:,é",
    ];
    let word = || sample::select(WORDS).prop_map(str::to_owned);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        word().prop_map(Value::from)
    ];
    leaf.prop_recursive(6, 200, 12, move |inner| {
        prop_oneof![
            collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            collection::btree_map(word(), inner, 0..12).prop_map(|fields| json!(fields)),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_order_of_the_input_makes_no_difference(shuffled in specs().prop_flat_map(|specs| Just(sources(&specs)).prop_shuffle())) {
        let render = |sources: &[Source]| Inputs::select(&ANY_ROLE, sources).render("p", &Settings::default(), None).unwrap().spec;
        let mut sorted = shuffled.clone();
        sorted.sort_by(|a, b| a.name().cmp(b.name()));
        prop_assert_eq!(render(&shuffled), render(&sorted));
    }

    #[test]
    fn rendering_a_rendered_config_changes_nothing(specs in specs()) {
        let once = render(&specs);
        let twice = render(&[json!(once.spec)]);
        prop_assert_eq!(&HostConfig::read("stored", &json!(once.spec)).unwrap(), &once.host);
        prop_assert_eq!((once.name, once.spec), (twice.name, twice.spec));
    }

    #[test]
    fn merging_all_at_once_equals_merging_one_at_a_time(specs in specs()) {
        let stepwise = specs.iter().fold(json!({}), |so_far, next| json!(render(&[so_far, next.clone()]).spec));
        prop_assert_eq!(stepwise, json!(render(&specs).spec));
    }

    #[test]
    fn names_are_equal_exactly_when_meanings_are(one in meaning(), other in meaning(), (part, a, b) in any::<(u8, u8, u8)>()) {
        let name = |meaning: &Meaning, style| render(&[meaning.spell(style)]).name;
        let near = one.crossed(&other, part);
        prop_assert_eq!(name(&one, a), name(&one, b));
        prop_assert_eq!(name(&one, a) == name(&near, b), one == near);
    }

    #[test]
    fn a_plan_lists_exactly_what_differs_and_the_way_back_mirrors_it(one in meaning(), other in meaning(), (part, a, b) in any::<(u8, u8, u8)>()) {
        for other in [one.crossed(&other, part), other] {
            let (old, new) = (render(&[one.spell(a)]).host, render(&[other.spell(b)]).host);
            let (there, back) = (Plan::new(&old, &new, &Policy::default()), Plan::new(&new, &old, &Policy::default()));
            prop_assert_eq!(there.changes().is_empty(), one == other);

            let paths: Vec<_> = there.changes().iter().filter(|change| change.item.kind() == "path").map(|change| change.item.name()).collect();
            let expected: Vec<_> = ["/a", "/b", "/c/d"].into_iter().filter(|path| one.files.get(path) != other.files.get(path)).collect();
            prop_assert_eq!(paths, expected);
            // With no rules of the cluster's, only keys change without a reboot.
            let only_keys = Meaning { keys: other.keys.clone(), ..one.clone() } == other;
            prop_assert_eq!(there.disruption(), if only_keys { Disruption::None } else { Disruption::Reboot });

            let flip = |kind| match kind {
                ChangeKind::Added => ChangeKind::Removed,
                ChangeKind::Removed => ChangeKind::Added,
                changed => changed,
            };
            let mirrored: Vec<_> = back.changes().iter().map(|change| (&change.item, flip(change.kind))).collect();
            prop_assert_eq!(there.changes().iter().map(|change| (&change.item, change.kind)).collect::<Vec<_>>(), mirrored);
        }
    }

    #[test]
    fn any_json_renders_or_is_refused_with_a_remedy(storage in noise(), systemd in noise(), passwd in noise(), old in any::<bool>()) {
        let config = json!({"storage": storage, "systemd": systemd, "passwd": passwd});
        if let Err(errors) = try_render(&[versioned(if old { "2.2.0" } else { "3.5.0" }, config)], None) {
            prop_assert!(!errors.is_empty() && errors.iter().all(|error| error.config.is_some() && !error.remedy.is_empty()));
        }
    }
}
