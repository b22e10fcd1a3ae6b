//! Random sequences of updates. The configs share a few paths, so that they collide with each other
//! and with what the host already has.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::support::{TestHost, file_entry};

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

fn new_host() -> TestHost {
    let host = TestHost::new();
    host.create_file("/dir/file", "theirs");
    host.create_symlink("/link", "dir");
    host
}

/// What a random config puts at one path.
#[derive(Debug)]
enum Entry {
    File { text: &'static str },
    Directory,
    Link { target: &'static str },
}

#[derive(Debug)]
struct Update {
    config: Value,
    /// Whether the undo timer fires before the update is confirmed.
    is_undone: bool,
}

fn any_path() -> impl Strategy<Value = &'static str> {
    prop::sample::select(&PATHS[..])
}

fn any_entry() -> impl Strategy<Value = Entry> {
    (0..4, any_path()).prop_map(|(choice, path)| match choice {
        0 | 1 => Entry::File { text: path },
        2 => Entry::Directory,
        _ => Entry::Link { target: path },
    })
}

fn any_update() -> impl Strategy<Value = Update> {
    let config = prop::collection::btree_map(any_path(), any_entry(), 0..4).prop_map(to_config);
    (config, any::<bool>()).prop_map(|(config, is_undone)| Update { config, is_undone })
}

fn to_config(entries: BTreeMap<&str, Entry>) -> Value {
    let mut files = Vec::new();
    let mut directories = Vec::new();
    let mut links = Vec::new();
    for (path, entry) in entries {
        match entry {
            Entry::File { text } => files.push(file_entry(path, text)),
            Entry::Directory => directories.push(json!({"path": path, "mode": 0o700})),
            Entry::Link { target } => {
                // This arbitrary rule makes the links to some targets hard links.
                let hard = target.len() % 2 == 1;
                links.push(json!({"path": path, "target": target, "hard": hard}));
            }
        }
    }
    json!({"storage": {"files": files, "directories": directories, "links": links}})
}

/// Checks that an update does the same on a host with a history as on a fresh one.
fn check_update(host: &TestHost, update: Update) -> Result<(), TestCaseError> {
    let fresh_host = new_host();
    let before = host.snapshot();

    let result = host.write_unconfirmed(update.config.clone());
    let fresh_result = fresh_host.write_unconfirmed(update.config);
    prop_assert_eq!(result.is_ok(), fresh_result.is_ok(), "{:?}", result);
    if result.is_ok() {
        prop_assert_eq!(host.snapshot(), fresh_host.snapshot());
    }

    if update.is_undone || result.is_err() {
        host.host.undo().unwrap();
        prop_assert_eq!(host.snapshot(), before);
    }

    host.host.confirm().unwrap();
    prop_assert_eq!(host.drift(), None);
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn history_leaves_no_trace(updates in prop::collection::vec(any_update(), 1..6)) {
        let host = new_host();
        let pristine = host.snapshot();

        for update in updates {
            check_update(&host, update)?;
        }

        host.host.release().unwrap();
        prop_assert_eq!(host.snapshot(), pristine);
    }
}
