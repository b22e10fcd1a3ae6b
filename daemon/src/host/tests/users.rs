//! SSH keys and passwords.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use super::support::{TestHost, assert_contains_all, config_with_files, empty_config, file_entry};
use crate::rootfs::{FinalLink, resolve};

const KEY_FILE: &str = "/home/core/.ssh/authorized_keys.d/ignition";
const CORE_UID: u32 = 1000;

/// A shadow file in which core has this hash. The user "score" must not be mistaken for core.
fn shadow_with(hash: &str) -> String {
    format!("score:x:1::\ncore:{hash}:19000:0:99999:7:::\nlast::\n")
}

fn host_with_core() -> TestHost {
    let host = TestHost::new();
    host.create_file("/etc/passwd", "core:x:1000:1000::/home/core:/bin/sh\n");
    host.create_file("/etc/shadow", &shadow_with("$6$theirs"));
    host.create_directory("/home/core");
    host.chmod("/home/core", 0o755);
    host
}

fn config_with_keys(keys: &[&str]) -> Value {
    json!({"passwd": {"users": [{"name": "core", "sshAuthorizedKeys": keys}]}})
}

fn config_with_password(hash: &str) -> Value {
    json!({"passwd": {"users": [{"name": "core", "passwordHash": hash}]}})
}

#[test]
fn keys_are_added_changed_and_removed() {
    let host = host_with_core();
    let pristine = host.snapshot();

    let warnings = host.apply(config_with_keys(&["ssh-ed25519 B", "ssh-ed25519 A"]));
    assert_eq!(warnings, Vec::<String>::new());
    assert_eq!(host.describe("/home/core/.ssh"), "700 directory");
    let both_keys = "600 ssh-ed25519 A\nssh-ed25519 B\n";
    assert_eq!(host.describe(KEY_FILE), both_keys);
    if host.host.root().is_privileged() {
        assert_eq!(host.metadata("/home/core/.ssh").uid(), CORE_UID);
        assert_eq!(host.metadata(KEY_FILE).uid(), CORE_UID);
    }

    host.apply(config_with_keys(&["ssh-ed25519 C"]));
    assert_eq!(host.describe(KEY_FILE), "600 ssh-ed25519 C\n");

    host.apply(empty_config());
    assert_eq!(host.snapshot(), pristine);
}

#[test]
fn keys_that_sshd_would_not_read_cause_a_warning() {
    let host = host_with_core();
    host.create_file(
        "/etc/ssh/sshd_config",
        "# AuthorizedKeysFile .ssh/authorized_keys.d/ignition\n",
    );

    let warnings = host.apply(config_with_keys(&["k"]));

    assert_contains_all(&warnings.concat(), &["AuthorizedKeysFile"]);
}

#[test]
fn a_hash_is_set_and_changed_and_its_removal_locks_the_password() {
    let host = host_with_core();
    host.chmod("/etc/shadow", 0o640);

    for hash in ["$6$one", "$6$two"] {
        host.apply(config_with_password(hash));
        let expected = format!("640 {}", shadow_with(hash));
        assert_eq!(host.describe("/etc/shadow"), expected);
    }

    host.apply(empty_config());
    let locked = format!("640 {}", shadow_with("*"));
    assert_eq!(host.describe("/etc/shadow"), locked);
}

#[test]
fn a_user_that_the_host_lacks_is_refused() {
    for config in [config_with_keys(&["k"]), config_with_password("$6$secret")] {
        let reason = TestHost::new().expect_refusal(config);

        assert_contains_all(&reason, &["no user \"core\""]);
        assert!(!reason.contains("secret"), "{reason}");
    }
}

#[test]
fn a_users_own_link_is_not_followed() {
    let host = host_with_core();
    host.create_symlink("/home/core/.ssh", "/root/.ssh");

    // Only root could give the link to core, so the look-up pretends that core owns everything.
    let resolved = resolve(KEY_FILE, FinalLink::Keep, |path| {
        let mut found = host.host.root().inspect(path)?;
        if let Some(object) = &mut found {
            object.uid = CORE_UID;
        }
        Ok(found)
    });

    let expected = ["\"/home/core/.ssh\", which root does not own"];
    assert_contains_all(&resolved.unwrap_err().to_string(), &expected);
}

#[test]
fn the_installers_keys_stay_until_a_config_has_named_and_dropped_them() {
    let host = host_with_core();
    host.create_file(
        KEY_FILE,
        "# Installed.\nssh-ed25519 AAAA1 one\nssh-ed25519 AAAA2 two\n",
    );

    let warnings = host.apply(config_with_keys(&["ssh-ed25519 AAAA2 renamed"]));
    assert_contains_all(&warnings.concat(), &["already holds keys"]);
    let both = "600 ssh-ed25519 AAAA1 one\nssh-ed25519 AAAA2 renamed\n";
    assert_eq!(host.describe(KEY_FILE), both);

    for key in ["ssh-ed25519 AAAA3", "ssh-ed25519 AAAA4"] {
        assert_eq!(host.apply(config_with_keys(&[key])), Vec::<String>::new());
        let expected = format!("600 ssh-ed25519 AAAA1 one\n{key}\n");
        assert_eq!(host.describe(KEY_FILE), expected);
    }

    // With no keys left, the installer's file is all that keeps a way in.
    let warnings = host.apply(empty_config());
    assert_contains_all(&warnings.concat(), &["a key that a config had removed"]);
}

#[test]
fn an_sshd_dropin_counts_only_if_the_main_file_includes_it() {
    for (main_text, is_warned) in [("Port 22", true), ("Include sshd_config.d/*.conf", false)] {
        let host = host_with_core();
        host.create_file("/etc/ssh/sshd_config", main_text);
        let setting = "AuthorizedKeysFile .ssh/authorized_keys.d/ignition";
        host.create_file("/etc/ssh/sshd_config.d/keys.conf", setting);

        let warnings = host.apply(config_with_keys(&["ssh-ed25519 AAAA1"]));

        assert_eq!(warnings.concat().contains("does not read"), is_warned);
    }
}

#[test]
fn listing_the_key_file_as_empty_removes_the_installers_keys() {
    let host = host_with_core();
    host.create_file(KEY_FILE, "ssh-ed25519 AAAA1\n");
    let mut config = config_with_keys(&["ssh-ed25519 AAAA2"]);
    config["storage"] = json!({"files": [file_entry(KEY_FILE, "")]});

    host.apply(config);

    assert_eq!(host.describe(KEY_FILE), "600 ssh-ed25519 AAAA2\n");
}

#[test]
fn a_dropped_key_that_goes_on_working_causes_a_warning() {
    let host = host_with_core();
    host.create_file(
        "/home/core/.ssh/authorized_keys",
        "ssh-ed25519 AAAA1 theirs\n",
    );
    host.apply(config_with_keys(&["ssh-ed25519 AAAA1"]));

    let warnings = host.apply(config_with_keys(&["ssh-ed25519 AAAA2"]));

    assert_contains_all(
        &warnings.concat(),
        &["authorized_keys\", so it still works"],
    );
}

#[test]
fn a_directory_that_sshd_would_distrust_is_mended_and_later_restored() {
    let host = host_with_core();
    host.create_directory("/home/core/.ssh");
    host.chmod("/home/core/.ssh", 0o777);
    let pristine = host.snapshot();

    for key in ["one", "two"] {
        assert_eq!(host.apply(config_with_keys(&[key])), Vec::<String>::new());
        assert_eq!(host.describe("/home/core/.ssh"), "700 directory");
    }

    host.apply(empty_config());
    assert_eq!(host.snapshot(), pristine);
}

#[test]
fn an_obstacle_to_a_login_that_is_not_ours_to_mend_causes_a_warning() {
    let host = host_with_core();
    host.chmod("/home/core", 0o775);
    host.create_file(
        "/etc/passwd",
        "core:x:1000:1000::/home/core:/sbin/nologin\n",
    );

    let warnings = host.apply(config_with_keys(&["k"]));

    let expected = ["the mode of \"/home/core\"", "shell is \"/sbin/nologin\""];
    assert_contains_all(&warnings.concat(), &expected);
    assert_eq!(host.describe("/home/core"), "775 directory");
}

#[test]
fn a_shadow_file_that_takes_over_from_a_hash_is_left_as_written() {
    let host = host_with_core();
    host.apply(config_with_password("$6$one"));

    host.apply(config_with_files(&[(
        "/etc/shadow",
        &shadow_with("$6$two"),
    )]));

    let expected = format!("644 {}", shadow_with("$6$two"));
    assert_eq!(host.describe("/etc/shadow"), expected);
}
