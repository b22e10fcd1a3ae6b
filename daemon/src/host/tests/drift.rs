//! Finding and repairing drift.

use std::fs;

use serde_json::json;

use super::support::{TestHost, config_with_files};

#[test]
fn each_kind_of_drift_is_named_and_repaired() {
    let host = TestHost::new();
    let mut config = config_with_files(&[("/etc/a", "a"), ("/etc/b", "b"), ("/etc/d/c", "c")]);
    config["storage"]["links"] = json!([{"path": "/etc/l", "target": "a"}]);
    host.apply(config);
    let applied = host.snapshot();

    host.create_file("/etc/a", "edited");
    host.chmod("/etc/b", 0o600);
    fs::remove_dir_all(host.real_path("/etc/d")).unwrap();
    fs::remove_file(host.real_path("/etc/l")).unwrap();
    host.create_symlink("/etc/l", "b");

    let expected = [
        "unexpected on-disk state validating against new: content mismatch for file \"/etc/a\"",
        "mode mismatch for file: \"/etc/b\"; expected 0644, found 0600",
        "expected a file at \"/etc/d/c\", found nothing",
        "link \"/etc/l\" does not lead to \"a\"",
    ];
    assert_eq!(host.drift().unwrap(), expected.join("; "));

    let repaired = host.host.repair_drift().unwrap();
    assert_eq!(repaired.len(), 4);
    assert_eq!(host.snapshot(), applied);
}
