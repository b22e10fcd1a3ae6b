//! Units, drop-ins, and the links that enable them.

use std::fs;

use serde_json::{Value, json};

use super::support::{STATE_FILE, TestHost, assert_contains_all, empty_config};

const WANTED_BY_MULTI_USER: &str = "[Install]\nWantedBy=multi-user.target\n";
const UNIT_FILE: &str = "/etc/systemd/system/a.service";
const VENDOR_UNIT_FILE: &str = "/usr/lib/systemd/system/a.service";
const WANTS_LINK: &str = "/etc/systemd/system/multi-user.target.wants/a.service";

fn config_with_units(units: Value) -> Value {
    json!({"systemd": {"units": units}})
}

/// Every symbolic link on the host, as `path -> target` with the path relative to the unit
/// directory.
fn links(host: &TestHost) -> Vec<String> {
    let mut links = Vec::new();
    for (path, description) in host.snapshot() {
        if description.starts_with("->") {
            let path = path.trim_start_matches("root/etc/systemd/system/");
            links.push(format!("{path} {description}"));
        }
    }
    links
}

#[test]
fn a_unit_is_added_enabled_changed_and_removed() {
    let host = TestHost::new();
    host.create_directory("/etc/systemd/system");
    let pristine = host.snapshot();

    host.apply(config_with_units(json!([
        {"name": "a.service", "contents": WANTED_BY_MULTI_USER, "enabled": true},
    ])));
    let expected_file = format!("644 {WANTED_BY_MULTI_USER}");
    assert_eq!(host.describe(UNIT_FILE), expected_file);
    assert_eq!(host.describe(WANTS_LINK), format!("-> {UNIT_FILE}"));

    host.apply(config_with_units(json!([
        {"name": "a.service", "contents": "[Install]\nRequiredBy=b.target", "enabled": true},
    ])));
    let expected_link = format!("b.target.requires/a.service -> {UNIT_FILE}");
    assert_eq!(links(&host), [expected_link]);

    host.apply(empty_config());
    assert_eq!(host.snapshot(), pristine);
}

#[test]
fn a_hosts_own_unit_is_disabled_masked_and_given_back_as_it_was() {
    let host = TestHost::new();
    host.create_file(VENDOR_UNIT_FILE, WANTED_BY_MULTI_USER);
    host.create_file(UNIT_FILE, WANTED_BY_MULTI_USER);
    host.create_symlink(WANTS_LINK, VENDOR_UNIT_FILE);
    let other_link = "/etc/systemd/system/other.target.wants/a.service";
    host.create_symlink(other_link, "../a.service");
    let pristine = host.snapshot();

    let enabled = json!([{"name": "a.service", "enabled": true}]);
    host.apply(config_with_units(enabled));
    assert_eq!(host.snapshot(), pristine);

    let masked = json!([{"name": "a.service", "enabled": false, "mask": true}]);
    host.apply(config_with_units(masked));
    assert_eq!(links(&host), ["a.service -> /dev/null"]);

    // Enabling the unit by hand is drift.
    host.create_symlink(WANTS_LINK, VENDOR_UNIT_FILE);
    assert_contains_all(&host.drift().unwrap(), &["expected nothing", WANTS_LINK]);

    host.apply(empty_config());
    assert_eq!(host.snapshot(), pristine);
}

#[test]
fn unmasking_removes_a_mask_and_nothing_else() {
    let host = TestHost::new();
    host.create_file(VENDOR_UNIT_FILE, WANTED_BY_MULTI_USER);
    host.create_symlink(UNIT_FILE, "/dev/null");
    host.create_file("/etc/systemd/system/b.service", "theirs");

    host.apply(config_with_units(json!([
        {"name": "a.service", "mask": false, "enabled": true},
        {"name": "b.service", "mask": false},
    ])));
    let expected_link = format!("multi-user.target.wants/a.service -> {VENDOR_UNIT_FILE}");
    assert_eq!(links(&host), [expected_link]);
    assert_eq!(host.describe("/etc/systemd/system/b.service"), "644 theirs");

    host.apply(empty_config());
    assert_eq!(links(&host), ["a.service -> /dev/null"]);
}

#[test]
fn a_dropin_is_added_changed_emptied_and_restored() {
    let added_dropin = "/etc/systemd/system/a.service.d/10.conf";
    let hosts_dropin = "/etc/systemd/system/a.service.d/20.conf";
    let host = TestHost::new();
    host.create_file(hosts_dropin, "theirs");
    let pristine = host.snapshot();

    for text in ["[Unit]\nA=1", "[Unit]\nA=2"] {
        let dropins = json!([
            {"name": "10.conf", "contents": text},
            {"name": "20.conf", "contents": ""},
        ]);
        let units = json!([{"name": "a.service", "dropins": dropins}]);
        host.apply(config_with_units(units));
        assert_eq!(host.describe(added_dropin), format!("644 {text}"));
        assert_eq!(host.describe(hosts_dropin), "644 ");
    }

    host.apply(empty_config());
    assert_eq!(host.snapshot(), pristine);
}

/// A host whose units use `Alias=`, `Also=`, a drop-in and a template.
fn host_with_related_units() -> TestHost {
    let host = TestHost::new();
    host.create_file(
        "/lib/systemd/system/b.service",
        "[Install]\nAlias=alias.service\nAlso=b.socket\nWantedBy=old.target\n",
    );
    host.create_file(
        "/lib/systemd/system/b.service.d/x.conf",
        "[Install]\nWantedBy=\nWantedBy=x.target \\\n y.target ../../evil.target\n",
    );
    host.create_file(
        "/lib/systemd/system/b.socket",
        "[Install]\nWantedBy=sockets.target\nAlso=b.service\n",
    );
    host.create_file(
        "/lib/systemd/system/t@.service",
        "[Install]\nWantedBy=%p-%i.target\nDefaultInstance=d\n",
    );
    host
}

#[test]
fn enabling_and_disabling_follow_aliases_also_templates_and_dropins() {
    let host = host_with_related_units();

    let warnings = host.apply(config_with_units(json!([
        {"name": "b.service", "enabled": true},
        {"name": "t@.service", "enabled": true},
        {"name": "t@x.service", "enabled": true},
        {"name": "a.service", "enabled": true},
    ])));
    let expected = [
        "alias.service -> /lib/systemd/system/b.service",
        "sockets.target.wants/b.socket -> /lib/systemd/system/b.socket",
        "t-d.target.wants/t@d.service -> /lib/systemd/system/t@.service",
        "t-x.target.wants/t@x.service -> /lib/systemd/system/t@.service",
        "x.target.wants/b.service -> /lib/systemd/system/b.service",
        "y.target.wants/b.service -> /lib/systemd/system/b.service",
    ];
    assert_eq!(links(&host), expected);
    assert_contains_all(&warnings.concat(), &["a.service is not enabled"]);

    // Without the state file, the daemon takes the links for the host's own.
    fs::remove_file(host.real_path(STATE_FILE)).unwrap();
    host.apply(config_with_units(json!([
        {"name": "alias.service", "enabled": false},
        {"name": "t@.service", "enabled": false},
    ])));
    assert_eq!(links(&host), Vec::<String>::new());
}

/// The host need not have another drop-in of that name yet, since a package may bring one later.
#[test]
fn an_empty_dropin_is_written_so_that_it_hides_any_other_of_its_name() {
    let host = TestHost::new();

    let dropins = json!([{"name": "10.conf", "contents": ""}]);
    host.apply(config_with_units(
        json!([{"name": "t@x.service", "dropins": dropins}]),
    ));

    let ours = host.describe("/etc/systemd/system/t@x.service.d/10.conf");
    assert_eq!(ours, "644 ");
}

#[test]
fn unmasking_leaves_the_path_free_for_an_administrators_unit() {
    let host = TestHost::new();
    host.apply(config_with_units(
        json!([{"name": "a.service", "mask": false}]),
    ));

    host.create_file(UNIT_FILE, "theirs");

    assert_eq!(host.drift(), None);
}

#[test]
fn a_unit_that_the_hosts_own_files_defeat_causes_a_warning() {
    let host = TestHost::new();
    host.create_file(VENDOR_UNIT_FILE, WANTED_BY_MULTI_USER);
    let vendor_link = "/usr/lib/systemd/system/basic.target.wants/a.service";
    host.create_symlink(vendor_link, "../a.service");
    host.create_file("/usr/lib/systemd/system/b.socket", "[Socket]\n");
    host.create_symlink("/usr/lib/systemd/system/b.service", "/dev/null");

    let dropins = json!([{"name": "a.conf", "contents": "[Unit]"}]);
    let cases = [
        (json!({"name": "a.service", "enabled": false}), vendor_link),
        (
            json!({"name": "b.socket", "enabled": true}),
            "names no target",
        ),
        (json!({"name": "b.service", "mask": false}), "stays masked"),
        (
            json!({"name": "alias.service", "dropins": dropins}),
            "lacks that unit",
        ),
    ];
    for (unit, phrase) in cases {
        let warnings = host.apply(config_with_units(json!([unit])));
        assert_contains_all(&warnings.concat(), &[phrase]);
    }

    let effective =
        json!([{"name": "a.service", "enabled": true, "mask": false, "dropins": dropins}]);
    assert_eq!(
        host.apply(config_with_units(effective)),
        Vec::<String>::new()
    );
}
