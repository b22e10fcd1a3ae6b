//! Random configs over a few paths, so that they collide with each other and with what the host has.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const PATHS: [&str; 9] = [
    "/a",
    "/a/b",
    "/a/b/c",
    "/dir",
    "/dir/file",
    "/dir/file/x",
    "/link",
    "/link/file",
    "/link/new",
];

fn host() -> Folder {
    Folder::with(&[("/dir/file", "theirs"), ("/link", "-> dir")])
}

fn config() -> impl Strategy<Value = Value> {
    prop::collection::btree_map(
        prop::sample::select(&PATHS[..]),
        (0..4, prop::sample::select(&PATHS[..])),
        0..4,
    )
    .prop_map(|entries| {
        let mut storage = json!({"files": [], "directories": [], "links": []});
        for (path, (kind, other)) in entries {
            let (list, entry) = match kind {
                0 | 1 => ("files", file(path, other)),
                2 => ("directories", json!({"path": path, "mode": 0o700})),
                _ => (
                    "links",
                    json!({"path": path, "target": other, "hard": other.len() % 2 == 1}),
                ),
            };
            storage[list].as_array_mut().unwrap().push(entry);
        }
        json!({"storage": storage})
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn history_leaves_no_trace(steps in prop::collection::vec((config(), any::<bool>()), 1..6)) {
        let used = host();
        let pristine = used.tree();
        for (config, undone) in steps {
            let (fresh, before) = (host(), used.tree());
            let outcome = used.write(config.clone());
            prop_assert_eq!(outcome.is_ok(), fresh.write(config).is_ok(), "{:?}", outcome);
            if outcome.is_ok() {
                prop_assert_eq!(used.tree(), fresh.tree());
            }
            if undone || outcome.is_err() {
                used.host.undo().unwrap();
                prop_assert_eq!(used.tree(), before);
            }
            used.host.confirm().unwrap();
            prop_assert_eq!(used.drift(), "");
        }
        used.host.release().unwrap();
        prop_assert_eq!(used.tree(), pristine);
    }
}
