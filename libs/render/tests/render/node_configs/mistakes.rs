//! What is refused in one NodeConfig. Each error names the NodeConfig's own field.

use mco_crds::Selector;
use mco_render::node_config::warn_of_open_pool;
use serde_json::{Value, json};

use super::{CERTIFICATE, host_config, try_generate};
use crate::support::{assert_says, lines, selector};

#[track_caller]
pub(super) fn assert_refused(spec: Value, words: &[&str]) {
    let generated = try_generate("base", spec);
    let errors = lines(generated.diagnostics());
    assert!(generated.spec().is_none(), "{errors}");
    assert_says(&errors, &["NodeConfig base: "]);
    assert_says(&errors, words);
    assert!(!errors.contains("hunter2"), "{errors}");
}

#[test]
fn a_faulty_file_is_refused_at_its_own_index() {
    let cases = [
        (json!({"path": "/a"}), "does not say what is at the path"),
        (
            json!({"path": "/a", "text": "", "template": ""}),
            "exactly one of",
        ),
        (
            json!({"path": "a", "text": ""}),
            ".path (a): the path is relative",
        ),
        (json!({"path": "/a/../b", "block": ""}), "shortest form"),
        (
            json!({"path": "/proc/sys/a", "block": ""}),
            "the kernel provides",
        ),
        (json!({"path": "/first", "text": ""}), "listed twice"),
        (
            json!({"path": "/a", "text": "", "mode": 644}),
            ".mode (/a): 644 is decimal",
        ),
        (
            json!({"path": "/a", "text": "", "mode": "rw"}),
            "not an octal number",
        ),
        (
            json!({"path": "/a", "text": ["hunter2"]}),
            ".text: it should be a string",
        ),
        (
            json!({"path": "/a", "base64": "hunter2!"}),
            "not valid base64",
        ),
        (
            json!({"path": "/a", "block": "", "mode": "0600"}),
            "leaves the mode",
        ),
        (
            json!({"path": "/a", "block": "# END mco-rs base"}),
            "marks a block",
        ),
        (
            json!({"path": "/a", "template": "a\n{{ node.name"}),
            "line 2: syntax error",
        ),
        (
            json!({"path": "/a", "template": "{{ labels.rack }}"}),
            "uses labels",
        ),
        (
            json!({"path": "/a", "template": "{{ node.labels.rack-id }}"}),
            "dashes",
        ),
        (
            json!({"path": "/a", "configMapKeyRef": {"name": "no", "key": "k"}}),
            "ConfigMap no does not exist",
        ),
        (
            json!({"path": "/a", "secretKeyRef": {"name": "mco-rs-value-1", "key": "key"}}),
            "controller's own",
        ),
        (
            json!({"path": "/a", "text": "", "onChange": {"restart": ["chrony"]}}),
            "chrony.service",
        ),
    ];
    for (file, words) in cases {
        let files = json!([{"path": "/first", "directory": true}, file]);
        assert_refused(json!({"files": files}), &["spec.files[1]", words]);
    }
}

#[test]
fn no_name_or_value_can_break_out_of_its_line_its_path_or_its_argument() {
    let mirror =
        |registry, url| json!({"registryMirrors": [{"registry": registry, "mirrors": [url]}]});
    let user = |user: Value| json!({"users": [user]});
    let cases = [
        (
            json!({"sysctls": {"vm.a": "1\nkernel.b = 2"}}),
            "spec.sysctls.vm.a",
        ),
        (
            json!({"sysctls": {"vm/../../../etc/a": "1"}}),
            "not the name of a sysctl",
        ),
        (
            json!({"sysctls": {"vm.//.//.a": "1"}}),
            "not the name of a sysctl",
        ),
        (
            json!({"sysctls": {"net.*.a": "1"}}),
            "not the name of a sysctl",
        ),
        (json!({"kernelModules": ["--all"]}), "spec.kernelModules[0]"),
        (
            json!({"trustedCAs": [{"name": "../a", "text": CERTIFICATE}]}),
            "spec.trustedCAs[0].name",
        ),
        (mirror("..", "https://m"), ".registry"),
        (mirror("https://docker.io", "https://m"), "no https://"),
        (mirror("docker.io", "https://m\"]\n[a"), ".mirrors[0]"),
        (mirror("docker.io", "https://ops:hunter2@m"), "no login"),
        (user(json!({"name": "a:x:0:0"})), "spec.users[0].name"),
        (user(json!({"name": "a", "groups": ["b,c"]})), ".groups"),
        (
            user(json!({"name": "a", "shell": "/bin/sh\nb::0:0::/:"})),
            ".shell",
        ),
        (user(json!({"name": "a", "uid": 0})), ".uid"),
    ];
    for (spec, words) in cases {
        assert_refused(spec, &[words]);
    }
}

#[test]
fn other_mistakes_are_refused() {
    let private_key = "-----BEGIN PRIVATE KEY-----\nMAMCAQE=\n-----END PRIVATE KEY-----\n";
    let ca = |text: &str| json!({"trustedCAs": [{"name": "a", "text": text}]});
    let cases = [
        (json!({"pools": []}), "names no pool"),
        (json!({"pools": ["Worker"]}), "spec.pools[0]"),
        (
            json!({"units": [{"name": "a", "enabled": true}]}),
            "spec.units[0].name (a)",
        ),
        (json!({"units": [{"name": "a.service"}]}), "says nothing"),
        (
            json!({"units": [{"name": "a@.service", "state": "started"}]}),
            "one instance",
        ),
        (
            json!({"units": [{"name": "a.service", "state": "running"}]}),
            "`started` or `stopped`",
        ),
        (ca("hunter2"), "not a certificate"),
        (ca(&format!("{CERTIFICATE}{private_key}")), "private key"),
        (
            json!({"users": [{"name": "a", "sshKeys": ["hunter2"]}]}),
            "not a public key",
        ),
        (
            json!({"checks": [{"name": "a", "command": []}]}),
            "no program",
        ),
        (
            json!({"checks": [{"name": "a", "command": ["a"], "timeout": "1h"}]}),
            "1s to 10m",
        ),
    ];
    for (spec, words) in cases {
        assert_refused(spec, &[words]);
    }
}

#[test]
fn a_certificate_and_a_key_mean_the_same_however_they_were_saved() {
    let spec = |certificate: &str, key: &str| json!({"trustedCAs": [{"name": "a", "text": certificate}], "users": [{"name": "a", "sshKeys": [key]}]});
    let from_windows = format!("\u{feff}subject=corp\n{CERTIFICATE}").replace('\n', "\r\n");
    assert_eq!(
        host_config(spec(&from_windows, " ssh-ed25519 AAAA1\r\n")),
        host_config(spec(CERTIFICATE, "ssh-ed25519 AAAA1"))
    );
}

#[test]
fn a_pool_is_open_if_a_kubelet_may_set_a_label_that_it_selects_by() {
    let by = |key: &str| -> Selector { selector(json!({"matchLabels": {key: ""}})) };
    for key in [
        "infra",
        "example.com/role",
        "node.kubernetes.io/role",
        "topology.kubernetes.io/zone",
        "notkubernetes.io/a",
    ] {
        assert!(warn_of_open_pool("p", &by(key)).is_some(), "{key}");
    }
    for key in [
        "node-role.kubernetes.io/infra",
        "a.node-restriction.kubernetes.io/b",
    ] {
        assert_eq!(warn_of_open_pool("p", &by(key)), None, "{key}");
    }
}
