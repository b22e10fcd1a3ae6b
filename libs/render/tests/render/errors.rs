//! What is refused, what is warned of, and how it is said.

use mco_crds::Selector;
use mco_render::{Inputs, Settings};
use serde_json::{Value, json};

use crate::support::*;

/// Stands for anything that must stay out of messages.
const SECRET: &str = "hunter2";

fn with_source(source: &str) -> Value {
    file(json!({"path": "/a", "contents": {"source": source}}))
}

fn with_mode(version: &str, mode: Value) -> Value {
    versioned(
        version,
        json!({"storage": {"files": [{"path": "/a", "mode": mode, "contents": {"source": "data:,"}}]}}),
    )
}

fn storage(storage: Value) -> Value {
    ignition(json!({"storage": storage}))
}

fn hashed(hash: &str) -> Value {
    file(json!({"path": "/a", "contents": {"source": "data:,hi", "verification": {"hash": hash}}}))
}

const SHA256_OF_HI: &str =
    "sha256-8f434346648f6b96df89dda901c5176b10a6d83961dd3c1ac88b59b2dc327aa4";

#[test]
fn each_error_names_the_config_the_field_and_the_remedy_and_quotes_no_secret() {
    let plain = json!({"path": "/a", "contents": {"source": "data:,"}});
    let partitions = |partitions: Value| {
        storage(json!({"disks": [{"device": "/dev/sda", "partitions": partitions}]}))
    };
    let cases: Vec<(Value, &[&str])> = vec![
        (
            versioned("3.7.0", json!({})),
            &["ignition.version", "3.7.0", "write 3.5.0"],
        ),
        (
            json!({"config": {"ignition": {"version": 3.2}}}),
            &["ignition.version", "three parts"],
        ),
        (json!({"config": {}}), &["ignition.version", "missing"]),
        (
            json!({"config": SECRET}),
            &["spec.config", "write a mapping"],
        ),
        (
            json!({"kernelArguments": "nosmt"}),
            &["spec.kernelArguments", "write a list"],
        ),
        (
            json!({"kernelArguments": ["a=\"b"]}),
            &["kernelArguments[0]", "close it"],
        ),
        (
            json!({"kernelType": "rt"}),
            &["spec.kernelType", "realtime"],
        ),
        (
            json!({"extensions": ["vim"]}),
            &["extensions[0]", "usbguard"],
        ),
        (
            json!({"osImageURL": "--force"}),
            &["spec.osImageURL", "write registry/"],
        ),
        (
            ignition(json!({"networkd": {"units": [{"contents": SECRET}]}})),
            &["networkd", "/etc/systemd/network"],
        ),
        (
            text_file("etc/a", ""),
            &["files[0].path", "write \"/etc/a\""],
        ),
        (
            text_file("/etc/../a", ""),
            &["files[0].path", "write \"/a\""],
        ),
        (
            text_file("/a\u{1b}[2J", ""),
            &["files[0].path", r"/a\u{1b}[2J"],
        ),
        (text_file("/", ""), &["files[0].path", "replace the root"]),
        (
            text_file("/run/machine-config-daemon-force", ""),
            &["force file"],
        ),
        (
            with_mode("3.5.0", json!(755)),
            &["files[0].mode (/a)", "write 0755, or 493"],
        ),
        (
            with_mode("3.5.0", json!("0644")),
            &["files[0].mode", "without quotes"],
        ),
        (with_mode("3.5.0", json!(-1)), &["files[0].mode", "0777"]),
        (with_mode("3.5.0", json!(0o4755)), &["setuid", "write 0755"]),
        (
            with_mode("3.6.0", json!(0o4755)),
            &["setuid", "Ignition 3.6"],
        ),
        (
            with_source(&format!("https://me:{SECRET}@example.com/a")),
            &["contents.source (/a)", "base64 -w0"],
        ),
        (
            with_source(&format!("data:,{SECRET} ")),
            &["contents.source", "a space"],
        ),
        (
            with_source(&format!("data:;base64,{SECRET}")),
            &["contents.source", "padding"],
        ),
        (
            file(json!({"path": "/a", "contents": {"source": "data:,hi", "compression": "gzip"}})),
            &["not valid gzip"],
        ),
        (
            file(json!({"path": "/a", "contents": {"source": "data:,hi", "compression": "xz"}})),
            &["write gzip"],
        ),
        (
            hashed(&SHA256_OF_HI.replace('8', "9")),
            &["verification", "does not match"],
        ),
        (hashed("md5-00"), &["verification", "sha256-"]),
        (
            file(json!({"path": "/a", "append": [{"source": "data:,"}]})),
            &["files[0].append", "drop-in"],
        ),
        (
            file(json!({"path": "/a", "overwrite": true})),
            &["files[0].overwrite", "contents.source"],
        ),
        (
            file(json!({"path": "/a", "mode": 0o600})),
            &["files[0] (/a)", "no MachineConfig of this pool gives"],
        ),
        (
            file(json!({"path": "/a", "user": {"id": 1, "name": "a"}})),
            &["files[0].user", "keep one"],
        ),
        (
            storage(json!({"files": [plain], "links": [{"path": "/a", "target": "/b"}]})),
            &["links[0]", "under files"],
        ),
        (
            storage(json!({"files": [plain], "directories": [{"path": "/a/b"}]})),
            &["directories[0]", "is a file"],
        ),
        (
            storage(json!({"links": [{"path": "/a"}]})),
            &["links[0].target"],
        ),
        (
            storage(
                json!({"directories": [{"path": "/d"}], "links": [{"path": "/l", "target": "d", "hard": true}]}),
            ),
            &["hard link"],
        ),
        (
            storage(json!({"files": [null]})),
            &["files[0]", "remove it"],
        ),
        (
            unit(json!({"name": "a"})),
            &["units[0].name", "write a.service"],
        ),
        (
            unit(json!({"name": "../a.service"})),
            &["units[0].name", "no slash"],
        ),
        (
            unit(json!({"name": "a.service", "dropins": [{"name": "b"}]})),
            &["dropins[0].name", "write b.conf"],
        ),
        (
            unit(json!({"name": "a.service", "contents": format!("[Unit]\n{SECRET}")})),
            &["contents (a.service)", "line 2"],
        ),
        (
            user(json!({"name": "core", "passwordHash": format!("{SECRET}\n")})),
            &["passwordHash (core)", "one line"],
        ),
        (
            user(
                json!({"name": "core", "sshAuthorizedKeys": [format!("-----BEGIN PRIVATE KEY-----{SECRET}")]}),
            ),
            &[".pub"],
        ),
        (
            partitions(
                json!([{"number": 1, "startMiB": 1, "sizeMiB": 9}, {"number": 2, "startMiB": 9, "sizeMiB": 1}]),
            ),
            &["start at 10"],
        ),
        (
            partitions(json!([{"sizeMiB": 1}])),
            &["neither a label nor a number"],
        ),
        (
            partitions(json!([{"number": 1, "guid": "1234"}])),
            &["not a GUID"],
        ),
        (
            storage(json!({"filesystems": [{"device": "/dev/sda", "path": "/var"}]})),
            &["filesystems[0].format", "xfs"],
        ),
        (
            storage(json!({"raid": [{"name": "md", "level": "raid1"}]})),
            &["raid[0].devices"],
        ),
        (
            storage(
                json!({"luks": [{"name": "l", "device": "/dev/sda", "clevis": {"tang": [{"url": "http://t"}]}}]}),
            ),
            &["thumbprint"],
        ),
    ];
    for (spec, words) in cases {
        let text = errors(&[spec]);
        assert_says(&text, &["MachineConfig 00-c: spec"]);
        assert_says(&text, words);
        assert!(!text.contains(SECRET) && !text.contains('\u{1b}'), "{text}");
    }
}

#[test]
fn all_errors_of_all_configs_come_at_once() {
    let both = file(json!({"path": "a", "mode": 644, "contents": {"source": "data:,"}}));
    let text = errors(&[both, text_file("/fine", ""), json!({"kernelType": "rt"})]);
    assert_eq!(
        text.lines().map(|line| &line[14..18]).collect::<Vec<_>>(),
        ["00-c", "00-c", "02-c"]
    );
}

#[test]
fn what_goes_wrong_only_together_is_laid_on_the_later_config() {
    let owned =
        |owner: Value| file(json!({"path": "/a", "user": owner, "contents": {"source": "data:,"}}));
    let service = unit(json!({"name": "a.service", "contents": "[Unit]"}));
    for (earlier, later, words) in [
        (
            hashed(SHA256_OF_HI),
            text_file("/a", "changed"),
            "does not match the contents (also set by 00-c)",
        ),
        (
            owned(json!({"id": 1})),
            owned(json!({"name": "a"})),
            "both an id and a name",
        ),
        (
            text_file("/a", ""),
            text_file("/a/b", ""),
            "below /a, which is a file",
        ),
        (
            service,
            text_file("/etc/systemd/system/a.service", ""),
            "unit a.service is written to",
        ),
        (
            json!({"kernelType": "realtime"}),
            json!({"extensions": ["kernel-devel"]}),
            "kernelType realtime",
        ),
    ] {
        assert_says(
            &errors(&[earlier, later]),
            &["MachineConfig 01-c: spec.", words],
        );
    }
}

#[test]
fn doubtful_configs_render_with_a_warning() {
    let cases: Vec<(Value, &str)> = vec![
        (
            json!({"kernelArgument": ["a"]}),
            "did you mean kernelArguments?",
        ),
        (
            storage(json!({"systemd": {"units": [{"name": "a.service"}]}})),
            "belongs at spec.config.systemd",
        ),
        (
            versioned("3.2.0", json!({"kernelArguments": {"shouldExist": ["a"]}})),
            "3.3.0 or later",
        ),
        (
            file(json!({"Path": "/a", "contents": {"source": "data:,"}})),
            "read as path",
        ),
        (with_mode("3.5.0", json!(444)), "write 0444"),
        (
            storage(json!({"directories": [{"path": "/a", "mode": 0o1777}]})),
            "are ignored",
        ),
        (
            unit(json!({"name": "a.service", "enabled": true, "contents": "[Unit]"})),
            "no [Install]",
        ),
        (
            unit(json!({"name": "a.service", "contents": "data:,a"})),
            "not a data: URL",
        ),
    ];
    for (spec, words) in cases {
        let specs = [spec];
        render(&specs);
        assert_says(&lines(sources(&specs)[0].diagnostics()), &[words]);
    }
}

#[test]
fn ordinary_configs_get_no_warning() {
    let modes = [
        0o400, 0o440, 0o444, 0o600, 0o640, 0o644, 0o700, 0o750, 0o755, 0o777,
    ]
    .map(|mode| with_mode("3.6.0", json!(mode)));
    let upstream_style = ignition(
        json!({"networkd": {}, "passwd": {}, "ignition": {"config": {"replace": {"verification": {}}}}}),
    );
    for source in sources(
        &[
            &modes[..],
            &[upstream_style, hashed(SHA256_OF_HI), json!(null)],
        ]
        .concat(),
    ) {
        assert_eq!(lines(source.diagnostics()), "");
    }
}

#[test]
fn a_pool_that_selects_nothing_is_an_error() {
    assert_says(&errors(&[]), &["no MachineConfigs found matching selector"]);
    let errors = Inputs::select(&Selector::default(), &sources(&[json!({})])).render(
        "p",
        &Settings::default(),
        None,
    );
    assert_says(
        &lines(&errors.unwrap_err()),
        &["machineConfigSelector is empty"],
    );
}

#[test]
fn size_is_warned_of_then_refused_naming_the_largest_inputs() {
    let of_size = |path, kib: usize| text_file(path, &"a".repeat(kib << 10));
    assert_eq!(lines(&render(&[of_size("/a", 1200)]).warnings), "");
    assert_says(
        &lines(&render(&[of_size("/a", 1300)]).warnings),
        &["near the limit"],
    );
    assert_says(
        &errors(&[of_size("/a", 600), of_size("/b", 1000)]),
        &["over the limit", "01-c (1001 KiB), 00-c"],
    );
    // The API server stores each & as \u0026.
    assert_says(
        &errors(&[with_source(&format!("data:,{}", "&".repeat(300 << 10)))]),
        &["over the limit"],
    );
}

#[test]
fn contents_that_inflate_too_far_are_refused() {
    let mebibyte = gzip(&vec![0; 1 << 20]);
    let zeros = |path: &str, mib| json!({"path": path, "contents": {"source": base64(&mebibyte.repeat(mib)), "compression": "gzip"}});
    assert_says(&errors(&[file(zeros("/a", 65))]), &["(/a)", "64 MiB"]);

    let five = ["/a", "/b", "/c", "/d", "/e"].map(|path| zeros(path, 60));
    assert_says(
        &errors(&[storage(json!({"files": five}))]),
        &["00-c", "(/e)", "256 MiB"],
    );
    assert_says(&errors(&five.map(file)), &["04-c", "(/e)", "256 MiB"]);
}
