//! Files, directories and links.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;

use rustix::fs::XattrFlags;
use serde_json::{Value, json};

use super::support::{TestHost, assert_contains_all, config_with_files, empty_config, file_entry};
use crate::rootfs::Ownership;

#[test]
fn a_file_is_added_changed_and_removed_with_the_directories_that_it_brought() {
    let host = TestHost::new();
    host.create_directory("/etc");
    let pristine = host.snapshot();

    host.apply(config_with_files(&[("/etc/a/b/c", "one")]));
    assert_eq!(host.describe("/etc/a/b"), "755 directory");
    assert_eq!(host.describe("/etc/a/b/c"), "644 one");

    let mut changed = config_with_files(&[("/etc/a/b/c", "two")]);
    changed["storage"]["files"][0]["mode"] = 0o600.into();
    host.apply(changed);
    assert_eq!(host.describe("/etc/a/b/c"), "600 two");

    host.apply(empty_config());
    assert_eq!(host.snapshot(), pristine);
    // Only the empty config's own spec is still stored.
    assert_eq!(host.content_store_size(), 1);
}

/// The length of a file's `user.note` attribute, if it has one.
fn note_length(host: &TestHost, path: &str) -> Option<usize> {
    let mut buffer = [0; 9];
    rustix::fs::getxattr(host.real_path(path), "user.note", &mut buffer[..]).ok()
}

#[test]
fn whatever_a_config_replaced_comes_back_however_often_it_changed() {
    let host = TestHost::new();
    host.create_file("/bin/tool", "original");
    host.chmod("/bin/tool", 0o4711);
    // Not every file system supports extended attributes.
    let tool = host.real_path("/bin/tool");
    let _ = rustix::fs::setxattr(tool, "user.note", b"kept", XattrFlags::empty());
    host.create_symlink("/etc/resolv.conf", "../run/stub");
    host.create_file("/run/stub", "stub");
    let pristine = host.snapshot();
    let pristine_note = note_length(&host, "/bin/tool");

    for text in ["one", "two"] {
        let files = [("/bin/tool", text), ("/etc/resolv.conf", text)];
        host.apply(config_with_files(&files));
        assert_eq!(host.describe("/etc/resolv.conf"), format!("644 {text}"));
        assert_eq!(host.describe("/run/stub"), "644 stub");
    }

    host.apply(empty_config());
    assert_eq!(host.snapshot(), pristine);
    assert_eq!(note_length(&host, "/bin/tool"), pristine_note);
}

#[test]
fn a_directory_is_added_changed_and_restored_and_never_takes_others_files_with_it() {
    let host = TestHost::new();
    host.create_directory("/srv");
    host.create_directory("/var/opt");
    host.create_symlink("/opt", "/var/opt");
    let pristine_srv = host.describe("/srv");

    for (mode, expected) in [(0o700, "700 directory"), (0o750, "750 directory")] {
        let directories = json!([
            {"path": "/srv", "mode": mode},
            {"path": "/opt", "mode": mode},
            {"path": "/data", "mode": mode},
            {"path": "/empty", "mode": mode},
        ]);
        host.apply(json!({"storage": {"directories": directories}}));
        assert_eq!(host.describe("/srv"), expected);
        assert_eq!(host.describe("/var/opt"), expected);
        assert_eq!(host.describe("/data"), expected);
        assert_eq!(host.describe("/opt"), "-> /var/opt");
    }

    host.create_file("/data/theirs", "precious");
    host.apply(empty_config());
    assert_eq!(host.describe("/srv"), pristine_srv);
    assert_eq!(host.describe("/empty"), "nothing");
    assert_eq!(host.describe("/data/theirs"), "644 precious");
}

#[test]
fn links_are_added_changed_and_restored_and_a_hard_one_follows_its_file() {
    let host = TestHost::new();
    host.create_file("/etc/localtime", "UTC");
    let pristine = host.snapshot();

    for text in ["one", "two"] {
        let links = json!([
            {"path": "/etc/localtime", "target": text},
            {"path": "/etc/hard", "target": "/etc/z", "hard": true},
        ]);
        host.apply(json!({"storage": {"files": [file_entry("/etc/z", text)], "links": links}}));
        assert_eq!(host.describe("/etc/localtime"), format!("-> {text}"));
        assert_eq!(host.describe("/etc/hard"), format!("644 {text}"));
        assert_eq!(host.metadata("/etc/hard").nlink(), 2);
    }

    host.apply(empty_config());
    assert_eq!(host.snapshot(), pristine);
}

#[test]
fn a_hard_link_to_nothing_is_refused() {
    let host = TestHost::new();
    let link = json!({"path": "/a", "target": "/b", "hard": true});

    let reason = host.expect_refusal(json!({"storage": {"links": [link]}}));

    assert_contains_all(&reason, &["\"/a\"", "\"/b\""]);
}

#[test]
fn a_path_below_one_of_the_hosts_files_is_refused() {
    let host = TestHost::new();
    host.create_file("/etc/hosts", "theirs");

    let reason = host.expect_refusal(config_with_files(&[("/etc/a", ""), ("/etc/hosts/b", "")]));

    let expected = ["\"/etc/hosts/b\"", "\"/etc/hosts\", which is a file"];
    assert_contains_all(&reason, &expected);
}

#[test]
fn a_file_in_place_of_a_directory_that_is_not_empty_is_refused() {
    let host = TestHost::new();
    host.create_file("/etc/full/x", "");

    let reason = host.expect_refusal(config_with_files(&[("/etc/full", "")]));

    assert_contains_all(&reason, &["\"/etc/full\"", "holds \"/etc/full/x\""]);
}

#[test]
fn a_managed_file_can_become_a_directory_and_a_file_again() {
    let host = TestHost::new();
    host.create_directory("/etc");

    for path in ["/etc/own", "/etc/own/below", "/etc/own"] {
        host.apply(config_with_files(&[(path, "x")]));
        assert_eq!(host.describe(path), "644 x");
    }
}

#[test]
fn a_link_that_points_out_of_the_root_leads_to_a_place_inside() {
    let host = TestHost::new();
    let outside = host.enclosing_folder().join("outside");
    let outside = outside.to_str().unwrap();
    fs::create_dir(outside).unwrap();
    host.create_symlink("/out", outside);
    host.create_symlink("/up", "../../..");
    let pristine = host.snapshot();

    let files = [("/out/a", "a"), ("/up/outside/b", "b")];
    host.apply(config_with_files(&files));
    assert_eq!(fs::read_dir(outside).unwrap().count(), 0);
    assert_eq!(host.describe(&format!("{outside}/a")), "644 a");
    assert_eq!(host.describe("/outside/b"), "644 b");

    host.apply(empty_config());
    assert_eq!(host.snapshot(), pristine);
}

#[test]
fn a_path_through_a_loop_of_links_is_refused() {
    let host = TestHost::new();
    host.create_symlink("/loop", "loop");

    let reason = host.expect_refusal(config_with_files(&[("/loop/a", "")]));

    assert_contains_all(&reason, &["loop of links"]);
}

#[test]
fn two_spellings_of_one_file_share_its_backup() {
    let host = TestHost::new();
    host.create_symlink("/lib", "usr/lib");
    host.create_file("/usr/lib/x", "original");

    host.apply(config_with_files(&[("/lib/x", "one")]));
    host.apply(config_with_files(&[("/usr/lib/x", "two")]));

    let reason = host.expect_refusal(config_with_files(&[("/lib/x", ""), ("/usr/lib/x", "")]));
    assert_contains_all(&reason, &["\"/lib/x\" and \"/usr/lib/x\"", "sets both"]);
    assert_eq!(host.describe("/usr/lib/x"), "644 two");

    host.apply(empty_config());
    assert_eq!(host.describe("/usr/lib/x"), "644 original");
}

#[test]
fn a_compressed_file_is_written_inflated_and_is_no_drift() {
    let host = TestHost::new();
    let contents = json!({
        "source": "data:;base64,H4sIAAAAAAAAA8tIzcnJBwCGphA2BQAAAA==",
        "compression": "gzip",
    });

    host.apply(json!({"storage": {"files": [{"path": "/z", "contents": contents}]}}));

    assert_eq!(host.describe("/z"), "644 hello");
    assert_eq!(host.drift(), None);
}

/// A config with the file `/a`, which belongs to this user and to the group "ops".
fn config_with_file_of(user: &str) -> Value {
    let file = json!({
        "path": "/a",
        "contents": {"source": "data:,"},
        "user": {"name": user},
        "group": {"name": "ops"},
    });
    json!({"storage": {"files": [file]}})
}

#[test]
fn owners_are_looked_up_on_the_host() {
    let host = TestHost::new();
    host.create_file("/etc/passwd", "app:x:1234:99::/:\n");
    host.create_file("/usr/lib/group", "ops:x:567:\n");
    let expected = Ownership {
        uid: 1234,
        gid: 567,
    };

    let reason = host.expect_refusal(config_with_file_of("ghost"));
    assert_contains_all(&reason, &["\"/a\"", "no user \"ghost\""]);

    let prepared = host.prepare(config_with_file_of("app")).unwrap();
    let planned = &prepared.journal.new_config.paths["/a"];
    assert_eq!(planned.desired.as_ref().unwrap().owner(), expected);

    if host.host.root().is_privileged() {
        host.apply(config_with_file_of("app"));
        assert_eq!(host.metadata("/a").uid(), expected.uid);
        assert_eq!(host.metadata("/a").gid(), expected.gid);
    }
}

#[test]
fn a_path_that_could_not_be_restored_is_refused() {
    let host = TestHost::new();
    let _socket = UnixListener::bind(host.real_path("/socket")).unwrap();

    let reason = host.expect_refusal(config_with_files(&[("/socket", "")]));

    assert_contains_all(&reason, &["socket", "could not be put back"]);
}

#[test]
fn the_daemons_own_paths_are_refused() {
    let host = TestHost::new();
    host.create_symlink("/state", "/var/lib/machine-config-daemon");

    for path in [
        "/state/state.json",
        "/etc/systemd/system/machine-config-daemon-undo.timer",
    ] {
        let reason = host.expect_refusal(config_with_files(&[(path, "")]));
        assert_contains_all(&reason, &["the daemon's own"]);
    }
}

#[test]
fn a_directory_never_loses_its_special_bits() {
    let host = TestHost::new();
    host.create_directory("/tmp");
    host.chmod("/tmp", 0o1777);

    let directories = json!([{"path": "/tmp", "mode": 0o777}, {"path": "/new", "mode": 0o1777}]);
    host.apply(json!({"storage": {"directories": directories}}));

    assert_eq!(host.describe("/tmp"), "1777 directory");
    assert_eq!(host.describe("/new"), "1777 directory");
}

#[test]
fn a_default_mode_that_opens_up_a_private_file_causes_a_warning() {
    let host = TestHost::new();
    host.create_file("/etc/secret", "theirs");
    host.chmod("/etc/secret", 0o600);

    let warnings = host.apply(config_with_files(&[("/etc/secret", "ours")]));

    assert_contains_all(&warnings.concat(), &["from mode 0600 to 0644"]);
}

#[test]
fn a_default_mode_that_takes_rights_away_causes_a_warning() {
    let host = TestHost::new();
    host.create_directory("/tmp");
    host.chmod("/tmp", 0o1777);

    let warnings = host.apply(json!({"storage": {"directories": [{"path": "/tmp"}]}}));

    assert_contains_all(&warnings.concat(), &["from mode 1777 to 1755"]);
}

#[test]
fn a_directory_in_place_of_a_hosts_file_causes_a_warning() {
    let host = TestHost::new();
    host.create_file("/etc/hostname", "a");

    let warnings = host.apply(json!({"storage": {"directories": [{"path": "/etc/hostname"}]}}));

    assert_contains_all(&warnings.concat(), &["a directory takes its place"]);
}

#[test]
fn an_owner_who_cannot_get_to_the_file_causes_a_warning() {
    let host = TestHost::new();
    host.create_file("/etc/passwd", "app:x:1234:99::/:\n");
    host.create_file("/etc/group", "root:x:0:\nops:x:567:\n");
    host.create_directory("/closed");
    host.chmod("/closed", 0o750);
    let mut config = config_with_file_of("app");
    config["storage"]["files"][0]["path"] = json!("/closed/a");

    let warnings = host.prepare(config.clone()).unwrap().warnings;
    let is_warned = warnings.concat().contains("may not enter \"/closed\"");
    assert_eq!(is_warned, host.host.root().is_privileged());

    host.create_file("/etc/group", "root:x:0:other,app\nops:x:567:\n");
    assert_eq!(host.prepare(config).unwrap().warnings, Vec::<String>::new());
}

#[test]
fn a_config_that_replaces_the_accounts_does_not_block_its_own_undo() {
    let host = TestHost::new();
    host.create_file("/etc/passwd", "app:x:1234:99::/:\n");
    host.create_file("/etc/group", "ops:x:567:\n");
    host.apply(config_with_files(&[
        ("/etc/passwd", ""),
        ("/etc/group", ""),
    ]));

    host.apply(config_with_file_of("app"));

    assert_eq!(host.describe("/etc/group"), "644 ops:x:567:\n");
}

#[test]
fn accounts_that_are_not_utf8_can_still_be_looked_up() {
    let host = TestHost::new();
    host.create_file("/etc/group", "ops:x:567:\n");
    fs::write(host.real_path("/etc/passwd"), b"app:x:1234:99:Zo\xeb:/:\n").unwrap();

    assert!(host.prepare(config_with_file_of("app")).is_ok());
}
