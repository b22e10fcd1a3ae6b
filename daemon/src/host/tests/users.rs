//! SSH keys and passwords.

use super::*;

const KEYS: &str = "/home/core/.ssh/authorized_keys.d/ignition";

fn host_with_core() -> Folder {
    let shadow = "score:x:1::\ncore:$6$theirs:19000:0:99999:7:::\nlast::\n";
    Folder::with(&[
        ("/etc/passwd", "core:x:1000:1000::/home/core:/bin/sh\n"),
        ("/etc/shadow", shadow),
        ("/home/core/", ""),
    ])
}

fn core(mut user: Value) -> Value {
    user["name"] = "core".into();
    json!({"passwd": {"users": [user]}})
}

#[test]
fn keys_are_added_changed_and_removed() {
    let host = host_with_core();
    let pristine = host.tree();
    assert_eq!(
        host.apply(core(
            json!({"sshAuthorizedKeys": ["ssh-ed25519 B", "ssh-ed25519 A"]})
        )),
        [""; 0]
    );
    assert_eq!(
        [host.at("/home/core/.ssh"), host.at(KEYS)],
        ["700 directory", "600 ssh-ed25519 A\nssh-ed25519 B\n"]
    );
    if host.host.root().is_privileged() {
        assert_eq!(
            ["/home/core/.ssh", KEYS].map(|path| host.path(path).metadata().unwrap().uid()),
            [1000; 2]
        );
    }
    host.apply(core(json!({"sshAuthorizedKeys": ["ssh-ed25519 C"]})));
    assert_eq!(host.at(KEYS), "600 ssh-ed25519 C\n");
    host.apply(json!({}));
    assert_eq!(host.tree(), pristine);

    host.make("/etc/ssh/sshd_config", "PermitRootLogin no\n");
    assert_says(
        &host
            .apply(core(json!({"sshAuthorizedKeys": ["k"]})))
            .concat(),
        &["AuthorizedKeysFile"],
    );
}

#[test]
fn a_hash_is_set_and_changed_and_its_removal_locks_the_password() {
    let host = host_with_core();
    host.chmod("/etc/shadow", 0o640).unwrap();
    let shadow = |hash: &str| format!("640 score:x:1::\ncore:{hash}:19000:0:99999:7:::\nlast::\n");
    for hash in ["$6$one", "$6$two"] {
        host.apply(core(json!({"passwordHash": hash})));
        assert_eq!(host.at("/etc/shadow"), shadow(hash));
    }
    host.apply(json!({}));
    assert_eq!(host.at("/etc/shadow"), shadow("*"));
}

#[test]
fn a_user_that_the_host_lacks_is_refused() {
    for user in [
        json!({"sshAuthorizedKeys": ["k"]}),
        json!({"passwordHash": "$6$secret"}),
    ] {
        let reason = Folder::with(&[]).refuses(core(user));
        assert!(
            reason.contains("no user \"core\"") && !reason.contains("secret"),
            "{reason}"
        );
    }
}

#[test]
fn a_users_own_link_is_not_followed() {
    let host = host_with_core();
    host.make("/home/core/.ssh", "-> /root/.ssh");
    let planted = |path: &str| {
        Ok(host
            .host
            .root()
            .inspect(path)?
            .map(|found| crate::disk::Object { uid: 1000, ..found }))
    };
    let error =
        crate::disk::path::resolve(KEYS, crate::disk::path::Last::Keep, planted).unwrap_err();
    assert_says(
        &error.to_string(),
        &["\"/home/core/.ssh\", which root does not own"],
    );
}
