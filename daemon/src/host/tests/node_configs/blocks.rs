//! Blocks in files that others own.

use serde_json::{Value, json};

use super::node_config;
use crate::host::tests::support::{TestHost, assert_contains_all, config_with_files, empty_config};

const HOSTS: &str = "/etc/hosts";
const BLOCK: &str = "# BEGIN mco-rs base\nours\n# END mco-rs base\n";

fn with_block(path: &str, text: &str) -> Value {
    node_config(json!({"files": [{"path": path, "block": text}]}))
}

#[test]
fn the_lines_of_others_survive_a_change_an_undo_and_the_removal() {
    let host = TestHost::new();
    host.create_file(HOSTS, "first\n");
    host.chmod(HOSTS, 0o640);
    host.apply(with_block(HOSTS, "ours"));
    assert_eq!(host.describe(HOSTS), format!("640 first\n{BLOCK}"));

    host.write_unconfirmed(with_block(HOSTS, "newer")).unwrap();
    std::fs::write(host.real_path(HOSTS), host.text(HOSTS) + "last\n").unwrap();
    host.host.undo().unwrap();
    assert_eq!(host.text(HOSTS), format!("first\n{BLOCK}last\n"));
    assert_eq!(host.drift(), None);

    host.apply(empty_config());
    assert_eq!(host.describe(HOSTS), "640 first\nlast\n");
}

#[test]
fn a_file_keeps_bytes_that_are_not_utf_8_and_a_last_line_stays_its_own() {
    let host = TestHost::new();
    host.create_file(HOSTS, "");
    std::fs::write(host.real_path(HOSTS), b"caf\xe9\r\nlast").unwrap();

    host.apply(with_block(HOSTS, "ours"));

    let expected = [b"caf\xe9\r\nlast\n", BLOCK.as_bytes()].concat();
    assert_eq!(std::fs::read(host.real_path(HOSTS)).unwrap(), expected);
}

#[test]
fn a_missing_file_is_created_and_goes_again_unless_others_have_written_to_it() {
    let host = TestHost::new();
    let path = "/etc/new.d/file";
    let pristine = host.snapshot();
    host.assert_undo_is_exact(with_block(path, "ours"));
    host.apply(with_block(path, "ours"));
    assert_eq!(host.describe(path), format!("644 {BLOCK}"));
    host.host.release().unwrap();
    assert_eq!(host.snapshot(), pristine);

    host.apply(with_block(path, "ours"));
    host.create_file(path, &format!("{BLOCK}theirs\n"));
    host.apply(empty_config());
    assert_eq!(host.text(path), "theirs\n");
}

#[test]
fn a_link_is_followed_and_stays_a_link() {
    let host = TestHost::new();
    host.create_file("/var/hosts", "");
    host.create_symlink(HOSTS, "../var/hosts");

    host.apply(with_block(HOSTS, "ours"));

    assert_eq!(host.describe(HOSTS), "-> ../var/hosts");
    assert_eq!(host.text("/var/hosts"), BLOCK);
}

#[test]
fn an_edited_block_is_drift_that_other_updates_spare_and_a_repair_mends() {
    let host = TestHost::new();
    host.apply(with_block(HOSTS, "ours"));
    let edited = BLOCK.replace("ours", "edited");
    host.create_file(HOSTS, &edited);
    assert_contains_all(&host.drift().unwrap(), &[HOSTS, "has been changed"]);

    let files = json!([{"path": HOSTS, "block": "ours"}, {"path": "/other", "text": ""}]);
    host.write_unconfirmed(node_config(json!({"files": files})))
        .unwrap();
    host.host.confirm().unwrap();
    assert_eq!(host.text(HOSTS), edited);

    assert_eq!(host.host.repair_drift().unwrap().repaired_items.len(), 1);
    assert_eq!(host.text(HOSTS), BLOCK);
}

#[test]
fn a_block_without_its_last_line_is_refused_and_takes_no_other_line_with_it() {
    let host = TestHost::new();
    host.create_file(HOSTS, "first\n# BEGIN mco-rs base\nours\ntheirs\n");

    let refusal = host.expect_refusal(with_block(HOSTS, "ours"));

    assert_contains_all(&refusal, &[HOSTS, "line 2", "END mco-rs"]);
}

#[test]
fn a_block_does_not_come_back_with_the_original_of_a_file_that_replaced_it() {
    let host = TestHost::new();
    host.create_file(HOSTS, "first\n");
    host.apply(with_block(HOSTS, "ours"));

    host.apply(config_with_files(&[(HOSTS, "whole\n")]));
    assert_eq!(host.text(HOSTS), "whole\n");
    host.apply(empty_config());
    assert_eq!(host.text(HOSTS), "first\n");
}

#[test]
fn a_whole_file_can_become_a_block_in_the_hosts_own() {
    let host = TestHost::new();
    host.create_file(HOSTS, "first\n");
    host.apply(config_with_files(&[(HOSTS, "whole\n")]));

    host.assert_undo_is_exact(with_block(HOSTS, "ours"));
    host.apply(with_block(HOSTS, "ours"));

    assert_eq!(host.text(HOSTS), format!("first\n{BLOCK}"));
}

#[test]
fn a_block_cannot_reach_the_daemons_state_through_a_link() {
    let host = TestHost::new();
    host.create_symlink(HOSTS, "/var/lib/machine-config-daemon/state.json");

    assert_contains_all(
        &host.expect_refusal(with_block(HOSTS, "")),
        &["the daemon's own"],
    );
}

#[test]
fn a_file_that_a_block_created_may_become_any_whole_entry_and_still_goes_in_the_end() {
    let with = |file: serde_json::Value| node_config(json!({"files": [file]}));
    let block = json!({"path": "/a", "block": "line"});
    for whole in [
        json!({"path": "/a", "text": ""}),
        json!({"path": "/a", "link": "b"}),
    ] {
        let host = TestHost::new();
        let pristine = host.snapshot();

        host.apply(with(block.clone()));
        host.assert_undo_is_exact(with(whole.clone()));
        host.apply(with(whole));
        assert_eq!(host.drift(), None);
        host.apply(empty_config());
        assert_eq!(host.snapshot(), pristine);
    }

    let host = TestHost::new();
    let pristine = host.snapshot();
    host.apply(with(json!({"path": "/a", "text": "whole"})));
    host.apply(with(block));
    host.apply(empty_config());
    assert_eq!(host.snapshot(), pristine);
}

#[test]
fn a_block_never_follows_a_link_that_is_going_and_a_link_that_has_moved_is_drift() {
    let block = node_config(json!({"files": [{"path": "/a", "block": "line"}]}));
    let host = TestHost::new();
    host.create_file("/b", "theirs\n");
    host.apply(node_config(json!({"files": [{"path": "/a", "link": "b"}]})));
    assert_contains_all(&host.expect_refusal(block.clone()), &["the link \"/a\""]);

    host.apply(json!({}));
    host.create_symlink("/a", "b");
    host.apply(block);
    std::fs::remove_file(host.real_path("/a")).unwrap();
    host.create_file("/a", "new\n");
    assert_contains_all(&host.drift().unwrap(), &["no longer leads to \"/b\""]);
}

#[test]
fn a_block_that_has_lost_its_first_line_is_not_added_a_second_time() {
    let host = TestHost::new();
    host.apply(node_config(
        json!({"files": [{"path": "/a", "block": "line"}]}),
    ));
    let damaged = host.text("/a").replace("BEGIN", "");
    host.create_file("/a", &damaged);

    host.host.repair_drift().unwrap();

    assert_eq!(host.text("/a"), damaged);
    assert_contains_all(&host.drift().unwrap(), &["has no \"BEGIN"]);
}
