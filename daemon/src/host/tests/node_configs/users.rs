//! Users, their groups and their keys.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use super::node_config;
use crate::host::tests::support::{TestHost, assert_contains_all, empty_config};

const KEY: &str = "ssh-ed25519 AAAA1 ops";
const OPS_KEYS: &str = "/home/ops/.ssh/authorized_keys";

fn host_with_accounts() -> TestHost {
    let host = TestHost::new();
    host.create_file("/etc/passwd", "core:x:1000:1000::/home/core:/bin/sh\n");
    host.create_file("/etc/shadow", "core:*:1::::::\n");
    host.create_file("/etc/group", "core:x:1000:\nsudo:x:1001:core\nadm:x:4:\n");
    host.create_file("/etc/gshadow", "sudo:*::core\n");
    host.create_file("/etc/skel/.profile", "profile");
    host.create_directory("/home/core");
    host
}

fn ops() -> Value {
    node_config(json!({"users": [{"name": "ops", "groups": ["sudo"], "sshKeys": [KEY]}]}))
}

#[test]
fn a_new_user_gets_a_free_number_a_home_its_groups_and_its_keys() {
    let host = host_with_accounts();

    host.apply(ops());

    assert_contains_all(
        &host.text("/etc/passwd"),
        &["\nops:x:1002:1002:Managed by mco-rs:/home/ops:/bin/sh\n"],
    );
    assert_contains_all(&host.text("/etc/shadow"), &["\nops:*:::::::\n"]);
    assert_contains_all(
        &host.text("/etc/group"),
        &["sudo:x:1001:core,ops\n", "ops:x:1002:\n"],
    );
    assert_eq!(host.text("/etc/gshadow"), "sudo:*::core,ops\nops:!::\n");
    assert_eq!(host.text("/home/ops/.profile"), "profile");
    assert_eq!(host.describe("/home/ops/.ssh"), "700 directory");
    assert_contains_all(&host.describe(OPS_KEYS), &["600 ", KEY]);
}

#[test]
fn a_user_that_we_made_is_locked_keeps_its_home_and_can_come_back() {
    let host = host_with_accounts();
    host.apply(ops());
    let active = host.snapshot();

    host.apply(empty_config());
    assert_contains_all(&host.text("/etc/shadow"), &["ops:!*::::::2:\n"]);
    assert_contains_all(&host.text("/etc/group"), &["sudo:x:1001:core\n"]);
    assert_eq!(host.describe(OPS_KEYS), "nothing");
    assert_eq!(host.text("/home/ops/.profile"), "profile");

    host.assert_undo_is_exact(ops());
    host.apply(ops());
    assert_eq!(host.snapshot(), active);
    host.assert_undo_is_exact(empty_config());
}

#[test]
fn an_undo_deletes_the_user_that_it_made_unless_the_home_has_been_used() {
    let host = host_with_accounts();
    host.assert_undo_is_exact(ops());

    host.write_unconfirmed(ops()).unwrap();
    host.create_file("/home/ops/notes", "work");
    host.host.undo().unwrap();
    assert_eq!(host.text("/home/ops/notes"), "work");
    assert_contains_all(&host.text("/etc/shadow"), &["ops:!*::::::2:\n"]);
}

#[test]
fn a_user_of_the_hosts_loses_only_what_we_added() {
    let host = host_with_accounts();
    let keys = "/home/core/.ssh/authorized_keys";
    host.create_file(keys, "ssh-ed25519 AAAA0 installer\n");
    let pristine = host.snapshot();

    let core = json!({"name": "core", "groups": ["sudo", "adm"], "sshKeys": [KEY]});
    host.apply(node_config(json!({"users": [core]})));
    assert_contains_all(&host.text(keys), &["AAAA0", KEY]);
    assert_contains_all(&host.text("/etc/group"), &["adm:x:4:core\n"]);

    host.host.release().unwrap();
    assert_eq!(host.snapshot(), pristine);
}

#[test]
fn a_new_user_may_own_a_file_of_the_same_config_and_keeps_the_home_that_holds_it() {
    let host = host_with_accounts();
    let file = json!({"path": "/home/ops/.vimrc", "text": "", "owner": "ops", "group": "ops"});
    let config = node_config(json!({"users": [{"name": "ops", "uid": 2000}], "files": [file]}));

    host.assert_undo_is_exact(config.clone());
    host.apply(config);

    assert_eq!(host.describe("/home/ops"), "700 directory");
    if host.host.root().is_privileged() {
        assert_eq!(host.metadata("/home/ops").uid(), 2000);
        assert_eq!(host.metadata("/home/ops/.vimrc").uid(), 2000);
    }
}

#[test]
fn what_cannot_work_is_refused_before_anything_changes() {
    let host = host_with_accounts();
    let refusal_of = |user: Value| host.expect_refusal(node_config(json!({"users": [user]})));

    let refusal = refusal_of(json!({"name": "ops", "groups": ["wheel"]}));
    assert_contains_all(&refusal, &["group wheel, which this host lacks"]);
    let refusal = refusal_of(json!({"name": "ops", "uid": 1000}));
    assert_contains_all(&refusal, &["uid 1000, which another user has"]);
}

#[test]
fn a_lost_group_and_a_lock_are_drift() {
    let host = host_with_accounts();
    host.apply(ops());
    host.create_file("/etc/group", &host.text("/etc/group").replace(",ops", ""));
    host.create_file("/etc/shadow", "ops:*::::::2:\n");

    assert_contains_all(
        &host.drift().unwrap(),
        &["not in the group sudo", "ops is missing or locked"],
    );
    host.host.repair_drift().unwrap();
    assert_eq!(host.drift(), None);
}

#[test]
fn an_administrators_lock_is_never_lifted() {
    let host = host_with_accounts();
    host.apply(ops());
    host.create_file("/etc/shadow", "ops:!*::::::1:\n");

    host.host.repair_drift().unwrap();

    assert_eq!(host.text("/etc/shadow"), "ops:!*::::::1:\n");
}

#[test]
fn a_new_user_takes_over_no_group_and_no_directory_of_the_hosts() {
    let host = host_with_accounts();
    let adm = |groups| node_config(json!({"users": [{"name": "adm", "groups": groups}]}));
    assert_contains_all(&host.expect_refusal(adm(json!([]))), &["has a group adm"]);
    host.apply(adm(json!(["adm"])));

    host.create_file("/home/ops/data", "");
    assert_contains_all(&host.expect_refusal(ops()), &["/home/ops exists"]);
}

#[test]
fn a_user_cannot_hold_up_updates_or_stay_unlocked_by_spoiling_the_key_file() {
    let spoilers: [fn(&TestHost); 3] = [
        |host| host.create_file(OPS_KEYS, &host.text(OPS_KEYS).replace("END", "")),
        |host| {
            let keys = std::fs::File::create(host.real_path(OPS_KEYS));
            keys.unwrap().set_len(1 << 40).unwrap();
        },
        |host| {
            std::fs::remove_dir_all(host.real_path("/home/ops/.ssh")).unwrap();
            host.create_file("/home/ops/.ssh", "");
        },
    ];
    for spoil in spoilers {
        let host = host_with_accounts();
        host.apply(ops());
        spoil(&host);

        let other_key =
            json!({"name": "ops", "groups": ["sudo"], "sshKeys": ["ssh-ed25519 AAAA2"]});
        let warnings = host
            .write_unconfirmed(node_config(json!({"users": [other_key]})))
            .unwrap();
        host.host.confirm().unwrap();
        assert_contains_all(&warnings.concat(), &["authorized_keys", "is left as it is"]);
        assert_contains_all(&host.drift().unwrap(), &["authorized_keys"]);

        host.apply(empty_config());
        assert_contains_all(&host.text("/etc/shadow"), &["ops:!*::::::2:\n"]);
        assert!(!host.text("/etc/group").contains(",ops"));
    }
}

#[test]
fn the_directories_in_a_new_users_home_are_the_users() {
    let host = host_with_accounts();
    host.apply(node_config(json!({
        "users": [{"name": "ops", "sshKeys": [KEY]}],
        "files": [{"path": "/home/ops/.ssh/config", "text": "", "owner": "ops"}],
    })));
    let owner = host.metadata("/home/ops").uid();
    assert_eq!(host.describe("/home/ops/.ssh"), "700 directory");
    assert_eq!(host.metadata("/home/ops/.ssh").uid(), owner);

    host.apply(ops());
    std::fs::remove_dir_all(host.real_path("/home/ops")).unwrap();
    host.host.repair_drift().unwrap();
    assert_eq!(host.describe("/home/ops"), "700 directory");
    assert_eq!(host.metadata("/home/ops").uid(), owner);
}
