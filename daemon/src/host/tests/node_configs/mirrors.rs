//! Registry mirrors, and the setting that containerd needs for them.

use serde_json::{Value, json};

use super::node_config;
use crate::host::tests::support::{TestHost, assert_contains_all, empty_config};

const CONFIG: &str = "/etc/containerd/config.toml";
const TABLE: &str = "[plugins.\"io.containerd.grpc.v1.cri\".registry]";

fn mirror() -> Value {
    node_config(
        json!({"registryMirrors": [{"registry": "docker.io", "mirrors": ["https://m.example"]}]}),
    )
}

#[test]
fn containerd_gets_its_config_path_and_then_its_config_back_as_it_was() {
    let configs = [
        Some(
            "# ours\nversion = 2\n[plugins.\"io.containerd.grpc.v1.cri\"]\ncni.bin_dir = \"/a\"\n"
                .to_owned(),
        ),
        Some(format!(
            "version = 2\n  {TABLE}\n    config_path = \"\"\n    [plugins.\"io.containerd.grpc.v1.cri\".registry.mirrors]\n"
        )),
        Some("version = 3\n".to_owned()),
        None,
    ];
    for config in configs {
        let host = TestHost::with_kubeadm();
        host.create_directory("/etc/containerd");
        if let Some(text) = &config {
            host.create_file(CONFIG, text);
        }
        let pristine = host.snapshot();

        host.assert_undo_is_exact(mirror());
        host.apply(mirror());
        let directory = host.host.facts().unwrap().registry_directory;
        assert_eq!(
            directory.as_deref(),
            Some("/etc/containerd/certs.d"),
            "{config:?}"
        );
        host.apply(mirror());
        assert_contains_all(
            &host.text("/etc/containerd/certs.d/docker.io/hosts.toml"),
            &["m.example"],
        );

        host.apply(empty_config());
        assert_eq!(host.snapshot(), pristine);
    }
}

#[test]
fn a_config_path_of_the_hosts_is_used_and_left_alone() {
    let host = TestHost::with_kubeadm();
    let text = format!("version = 2\n{TABLE}\nconfig_path = \"/etc/theirs\"\n");
    host.create_file(CONFIG, &text);

    host.apply(mirror());

    assert_eq!(host.text(CONFIG), text);
    assert_contains_all(
        &host.text("/etc/theirs/docker.io/hosts.toml"),
        &["m.example"],
    );
}

#[test]
fn a_containerd_with_the_old_sort_of_mirrors_is_refused() {
    let host = TestHost::with_kubeadm();
    host.create_file(
        CONFIG,
        &format!("version = 2\n{TABLE}\nmirrors.a.endpoint = []\n"),
    );

    assert_contains_all(&host.expect_refusal(mirror()), &["registry.mirrors"]);
}

#[test]
fn k3s_keeps_the_logins_in_its_own_file() {
    let host = TestHost::with_k3s();
    let path = "/etc/rancher/k3s/registries.yaml";
    let theirs = "configs:\n  m.example:\n    auth: {username: ops}\n";
    host.create_file(path, theirs);

    host.apply(mirror());
    assert_contains_all(
        &host.describe(path),
        &["600 ", "\"username\": \"ops\"", "https://m.example"],
    );

    host.apply(empty_config());
    assert_eq!(host.text(path), theirs);
}

#[test]
fn a_config_may_take_all_of_containerds_file_and_give_it_back() {
    let host = TestHost::with_kubeadm();
    host.create_file(CONFIG, "# theirs\nversion = 2\n");
    let pristine = host.snapshot();
    let whole = format!("version = 2\n{TABLE}\nconfig_path = \"/etc/containerd/certs.d\"\n");
    let with_whole_file = node_config(json!({
        "registryMirrors": [{"registry": "docker.io", "mirrors": ["https://m.example"]}],
        "files": [{"path": CONFIG, "text": whole}],
    }));

    host.apply(mirror());
    host.apply(with_whole_file.clone());
    assert_eq!(host.text(CONFIG), whole);
    host.apply(mirror());
    assert_contains_all(&host.text(CONFIG), &["# theirs", "config_path"]);
    host.apply(empty_config());
    assert_eq!(host.snapshot(), pristine);
}
