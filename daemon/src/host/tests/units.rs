//! Units, drop-ins, and the links that enable them.

use super::*;

const WANTED: &str = "[Install]\nWantedBy=multi-user.target\n";
const A: &str = "/etc/systemd/system/a.service";
const A_LINK: &str = "/etc/systemd/system/multi-user.target.wants/a.service";
const VENDOR_A: &str = "/usr/lib/systemd/system/a.service";

fn unit(unit: Value) -> Value {
    json!({"systemd": {"units": [unit]}})
}

fn links(host: &Folder) -> Vec<String> {
    let links = host
        .tree()
        .into_iter()
        .filter(|(_, what)| what.starts_with("->"));
    links
        .map(|(path, what)| {
            format!(
                "{} {what}",
                path.trim_start_matches("/../root/etc/systemd/system/")
            )
        })
        .collect()
}

#[test]
fn a_unit_is_added_enabled_changed_and_removed() {
    let host = Folder::with(&[("/etc/systemd/system/", "")]);
    let pristine = host.tree();
    host.apply(unit(
        json!({"name": "a.service", "contents": WANTED, "enabled": true}),
    ));
    assert_eq!(
        [host.at(A), host.at(A_LINK)],
        [format!("644 {WANTED}"), format!("-> {A}")]
    );

    host.apply(unit(
        json!({"name": "a.service", "contents": "[Install]\nRequiredBy=b.target", "enabled": true}),
    ));
    assert_eq!(
        links(&host),
        [format!("b.target.requires/a.service -> {A}")]
    );
    host.apply(json!({}));
    assert_eq!(host.tree(), pristine);
}

#[test]
fn a_hosts_own_unit_is_disabled_masked_and_given_back_as_it_was() {
    let other = "/etc/systemd/system/other.target.wants/a.service";
    let host = Folder::with(&[
        (VENDOR_A, WANTED),
        (A_LINK, &format!("-> {VENDOR_A}")),
        (other, "-> ../a.service"),
        (A, WANTED),
    ]);
    let pristine = host.tree();
    host.apply(unit(json!({"name": "a.service", "enabled": true})));
    assert_eq!(host.tree(), pristine);
    host.apply(unit(
        json!({"name": "a.service", "enabled": false, "mask": true}),
    ));
    assert_eq!(links(&host), ["a.service -> /dev/null"]);

    host.make(A_LINK, &format!("-> {VENDOR_A}"));
    assert_says(&host.drift(), &["expected nothing", A_LINK]);
    host.apply(json!({}));
    assert_eq!(host.tree(), pristine);
}

#[test]
fn unmasking_removes_a_mask_and_nothing_else() {
    let host = Folder::with(&[
        (VENDOR_A, WANTED),
        (A, "-> /dev/null"),
        ("/etc/systemd/system/b.service", "theirs"),
    ]);
    let units = json!([{"name": "a.service", "mask": false, "enabled": true}, {"name": "b.service", "mask": false}]);
    host.apply(json!({"systemd": {"units": units}}));
    assert_eq!(
        links(&host),
        [format!("multi-user.target.wants/a.service -> {VENDOR_A}")]
    );
    assert_eq!(host.at("/etc/systemd/system/b.service"), "644 theirs");
    host.apply(json!({}));
    assert_eq!(links(&host), ["a.service -> /dev/null"]);
}

#[test]
fn a_dropin_is_added_changed_removed_and_restored() {
    let (ours, theirs) = (
        "/etc/systemd/system/a.service.d/10.conf",
        "/etc/systemd/system/a.service.d/20.conf",
    );
    let host = Folder::with(&[(theirs, "theirs")]);
    let pristine = host.tree();
    for text in ["[Unit]\nA=1", "[Unit]\nA=2"] {
        host.apply(unit(json!({"name": "a.service", "dropins": [{"name": "10.conf", "contents": text}, {"name": "20.conf", "contents": ""}]})));
        assert_eq!(
            [host.at(ours), host.at(theirs)],
            [format!("644 {text}"), "nothing".into()]
        );
    }
    host.apply(json!({}));
    assert_eq!(host.tree(), pristine);
}

#[test]
fn enabling_follows_aliases_also_templates_and_dropins() {
    let b = "[Install]\nAlias=alias.service\nAlso=b.socket\nWantedBy=old.target\n";
    let host = Folder::with(&[
        ("/lib/systemd/system/b.service", b),
        (
            "/lib/systemd/system/b.service.d/x.conf",
            "[Install]\nWantedBy=\nWantedBy=x.target \\\n y.target ../../evil.target\n",
        ),
        (
            "/lib/systemd/system/b.socket",
            "[Install]\nWantedBy=sockets.target\nAlso=b.service\n",
        ),
        (
            "/lib/systemd/system/t@.service",
            "[Install]\nWantedBy=%p-%i.target\nDefaultInstance=d\n",
        ),
    ]);
    let units = ["b.service", "t@.service", "t@x.service", "a.service"]
        .map(|name| json!({"name": name, "enabled": true}));
    let warnings = host.apply(json!({"systemd": {"units": units}}));
    let expected = [
        "alias.service -> /lib/systemd/system/b.service",
        "sockets.target.wants/b.socket -> /lib/systemd/system/b.socket",
        "t-d.target.wants/t@d.service -> /lib/systemd/system/t@.service",
        "t-x.target.wants/t@x.service -> /lib/systemd/system/t@.service",
        "x.target.wants/b.service -> /lib/systemd/system/b.service",
        "y.target.wants/b.service -> /lib/systemd/system/b.service",
    ];
    assert_eq!(links(&host), expected);
    assert_says(&warnings.concat(), &["a.service is not enabled"]);

    // As if the host had come with them.
    fs::remove_file(host.path("/var/lib/machine-config-daemon/state.json")).unwrap();
    host.apply(json!({"systemd": {"units": (["alias.service", "t@.service"].map(|name| json!({"name": name, "enabled": false})))}}));
    assert_eq!(links(&host), [""; 0]);
}
