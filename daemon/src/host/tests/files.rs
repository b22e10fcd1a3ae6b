//! Files, directories and links.

use super::*;

#[test]
fn a_file_is_added_changed_and_removed_with_the_directories_that_it_brought() {
    let host = Folder::with(&[("/etc/", "")]);
    let pristine = host.tree();
    host.apply(files(&[("/etc/a/b/c", "one")]));
    assert_eq!(
        [host.at("/etc/a/b"), host.at("/etc/a/b/c")],
        ["755 directory", "644 one"]
    );

    let mut changed = files(&[("/etc/a/b/c", "two")]);
    changed["storage"]["files"][0]["mode"] = 0o600.into();
    host.apply(changed);
    assert_eq!(host.at("/etc/a/b/c"), "600 two");
    host.apply(json!({}));
    assert_eq!(host.tree(), pristine);
    assert_eq!(
        fs::read_dir(host.path("/var/lib/machine-config-daemon/contents"))
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn whatever_a_config_replaced_comes_back_however_often_it_changed() {
    let host = Folder::with(&[
        ("/bin/tool", "original"),
        ("/etc/resolv.conf", "-> ../run/stub"),
        ("/run/stub", "stub"),
    ]);
    host.chmod("/bin/tool", 0o4711).unwrap();
    let attribute =
        || rustix::fs::getxattr(host.path("/bin/tool"), "user.note", &mut [0; 9][..]).ok();
    let _ = rustix::fs::setxattr(
        host.path("/bin/tool"),
        "user.note",
        b"kept",
        rustix::fs::XattrFlags::empty(),
    );
    let pristine = (host.tree(), attribute());
    for text in ["one", "two"] {
        host.apply(files(&[("/bin/tool", text), ("/etc/resolv.conf", text)]));
        assert_eq!(
            [host.at("/etc/resolv.conf"), host.at("/run/stub")],
            [format!("644 {text}"), "644 stub".into()]
        );
    }
    host.apply(json!({}));
    assert_eq!((host.tree(), attribute()), pristine);
}

#[test]
fn a_directory_is_added_changed_and_restored_and_never_takes_others_files_with_it() {
    let host = Folder::with(&[("/srv/", ""), ("/opt", "-> /var/opt"), ("/var/opt/", "")]);
    let srv = host.at("/srv");
    let directories = |mode| json!({"storage": {"directories": (["/srv", "/opt", "/data", "/empty"].map(|path| json!({"path": path, "mode": mode})))}});
    for (mode, shown) in [(0o700, "700 directory"), (0o750, "750 directory")] {
        host.apply(directories(mode));
        assert_eq!(
            ["/srv", "/var/opt", "/data", "/opt"].map(|path| host.at(path)),
            [shown, shown, shown, "-> /var/opt"]
        );
    }
    host.make("/data/theirs", "precious");
    host.apply(json!({}));
    assert_eq!(
        ["/srv", "/empty", "/data/theirs"].map(|path| host.at(path)),
        [&srv, "nothing", "644 precious"]
    );
}

#[test]
fn links_are_added_changed_and_restored_and_a_hard_one_follows_its_file() {
    let host = Folder::with(&[("/etc/localtime", "UTC")]);
    let pristine = host.tree();
    for text in ["one", "two"] {
        let links = json!([{"path": "/etc/localtime", "target": text}, {"path": "/etc/hard", "target": "/etc/z", "hard": true}]);
        host.apply(json!({"storage": {"files": [file("/etc/z", text)], "links": links}}));
        assert_eq!(
            [host.at("/etc/localtime"), host.at("/etc/hard")],
            [format!("-> {text}"), format!("644 {text}")]
        );
        assert_eq!(host.path("/etc/hard").metadata().unwrap().nlink(), 2);
    }
    host.apply(json!({}));
    assert_eq!(host.tree(), pristine);
    assert_says(
        &host
            .refuses(json!({"storage": {"links": [{"path": "/a", "target": "/b", "hard": true}]}})),
        &["\"/a\"", "\"/b\""],
    );
}

#[test]
fn a_path_whose_parent_is_a_file_is_refused_unless_the_file_is_ours_and_goes() {
    let host = Folder::with(&[("/etc/hosts", "theirs"), ("/etc/full/x", "")]);
    assert_says(
        &host.refuses(files(&[("/etc/a", ""), ("/etc/hosts/b", "")])),
        &["\"/etc/hosts/b\"", "\"/etc/hosts\", which is a file"],
    );
    assert_says(
        &host.refuses(files(&[("/etc/full", "")])),
        &["\"/etc/full\"", "holds \"/etc/full/x\""],
    );

    for path in ["/etc/own", "/etc/own/below", "/etc/own"] {
        host.apply(files(&[(path, "x")]));
        assert_eq!(host.at(path), "644 x");
    }
}

#[test]
fn a_link_that_points_out_of_the_root_leads_to_a_place_inside() {
    let host = Folder::with(&[("/up", "-> ../../.."), ("/loop", "-> loop")]);
    let outside = host.outer.path().join("outside");
    fs::create_dir(&outside).unwrap();
    host.make("/out", &format!("-> {}", outside.display()));
    let pristine = host.tree();

    host.apply(files(&[("/out/a", "a"), ("/up/outside/b", "b")]));
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
    assert_eq!(
        [
            host.at(&format!("{}/a", outside.display())),
            host.at("/outside/b")
        ],
        ["644 a", "644 b"]
    );
    host.apply(json!({}));
    assert_eq!(host.tree(), pristine);
    assert_says(&host.refuses(files(&[("/loop/a", "")])), &["loop of links"]);
}

#[test]
fn two_spellings_of_one_file_share_its_backup() {
    let host = Folder::with(&[("/lib", "-> usr/lib"), ("/usr/lib/x", "original")]);
    host.apply(files(&[("/lib/x", "one")]));
    host.apply(files(&[("/usr/lib/x", "two")]));
    assert_says(
        &host.refuses(files(&[("/lib/x", ""), ("/usr/lib/x", "")])),
        &["sets both"],
    );
    assert_eq!(host.at("/usr/lib/x"), "644 two");
    host.apply(json!({}));
    assert_eq!(host.at("/usr/lib/x"), "644 original");
}

#[test]
fn a_compressed_file_is_written_inflated_and_is_no_drift() {
    let host = Folder::with(&[]);
    let contents = json!({"source": "data:;base64,H4sIAAAAAAAAA8tIzcnJBwCGphA2BQAAAA==", "compression": "gzip"});
    host.apply(json!({"storage": {"files": [{"path": "/z", "contents": contents}]}}));
    assert_eq!(
        (host.at("/z"), host.drift()),
        ("644 hello".into(), String::new())
    );
}

#[test]
fn owners_are_looked_up_on_the_host() {
    let host = Folder::with(&[
        ("/etc/passwd", "app:x:1234:99::/:\n"),
        ("/usr/lib/group", "ops:x:567:\n"),
    ]);
    let owned = |user: &str| json!({"storage": {"files": [{"path": "/a", "contents": {"source": "data:,"}, "user": {"name": user}, "group": {"name": "ops"}}]}});
    assert_says(
        &host.refuses(owned("ghost")),
        &["\"/a\"", "no user \"ghost\""],
    );
    let prepared = host.prepare(owned("app")).unwrap();
    assert_eq!(
        prepared.journal.to.claims["/a"]
            .object
            .as_ref()
            .map(|file| (file.uid, file.gid)),
        Some((1234, 567))
    );
    if host.host.root().is_privileged() {
        host.apply(owned("app"));
        assert_eq!(
            host.path("/a")
                .metadata()
                .map(|file| (file.uid(), file.gid()))
                .unwrap(),
            (1234, 567)
        );
    }
}

#[test]
fn what_could_not_be_put_back_and_what_is_the_daemons_own_is_refused() {
    let host = Folder::with(&[("/state", "-> /var/lib/machine-config-daemon")]);
    let _socket = std::os::unix::net::UnixListener::bind(host.path("/socket")).unwrap();
    assert_says(
        &host.refuses(files(&[("/socket", "")])),
        &["socket", "could not be put back"],
    );
    for path in [
        "/state/state.json",
        "/etc/systemd/system/machine-config-daemon-undo.timer",
    ] {
        assert_says(&host.refuses(files(&[(path, "")])), &["the daemon's own"]);
    }
}

#[test]
fn each_kind_of_drift_is_named_and_repaired() {
    let host = Folder::with(&[]);
    let mut config = files(&[("/etc/a", "a"), ("/etc/b", "b"), ("/etc/d/c", "c")]);
    config["storage"]["links"] = json!([{"path": "/etc/l", "target": "a"}]);
    host.apply(config);
    let applied = host.tree();
    host.make("/etc/a", "edited");
    host.chmod("/etc/b", 0o600).unwrap();
    fs::remove_dir_all(host.path("/etc/d")).unwrap();
    fs::remove_file(host.path("/etc/l")).unwrap();
    host.make("/etc/l", "-> b");
    let expected = [
        "unexpected on-disk state validating against new: content mismatch for file \"/etc/a\"",
        "mode mismatch for file: \"/etc/b\"; expected 0644, found 0600",
        "expected a file at \"/etc/d/c\", found nothing",
        "link \"/etc/l\" does not lead to \"a\"",
    ];
    assert_eq!(host.drift(), expected.join("; "));
    assert_eq!(host.host.repair().unwrap().len(), 4);
    assert_eq!(host.tree(), applied);
}
