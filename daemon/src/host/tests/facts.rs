//! What the daemon finds out about its host.

use serde_json::{Value, json};

use super::layouts::EKS_DROPINS;
use super::support::{TestHost, assert_contains_all, config_with_files, empty_config};

const ROOT_MOUNT: &str = "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n";

fn facts_of(host: &TestHost) -> Value {
    let mut facts = host.host.facts().unwrap();
    // That is the architecture of whichever machine runs the tests.
    assert!(!std::mem::take(&mut facts.architecture).is_empty());
    json!(facts)
}

#[test]
fn a_bare_folder_runs_nothing() {
    let expected = json!({"distribution": "unknown", "systemd": false});
    assert_eq!(facts_of(&TestHost::new()), expected);
}

#[test]
fn a_host_of_kubeadm_is_described_whole() {
    let host = TestHost::with_kubeadm();
    host.create_file(
        "/etc/os-release",
        "PRETTY_NAME=\"Debian GNU/Linux 13\"\nID=debian\nVERSION_ID=\"13\"\n",
    );
    host.create_file("/usr/sbin/update-ca-certificates", "");
    let registries =
        "version = 3\n[plugins.'io.containerd.cri.v1.images'.registry]\nconfig_path = '/a/:/b'\n";
    host.create_file("/etc/containerd/config.toml", registries);
    host.create_directory("/run/systemd/system");
    host.create_file("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--max-pods 50\n");
    let checkpoint = "/var/lib/kubelet/cpu_manager_state";
    host.create_file(checkpoint, r#"{"policyName":"static"}"#);

    let expected = json!({
        "os": "Debian GNU/Linux 13",
        "osId": "debian",
        "osVersion": "13",
        "trustStore": "debian",
        "registryDirectory": "/a",
        "distribution": "kubeadm",
        "systemd": true,
        "runtime": "containerd",
        "kubelet": {
            "unit": "kubelet.service",
            "flags": {"maxPods": "max-pods"},
            "pinsResources": true,
        },
    });
    assert_eq!(facts_of(&host), expected);
}

#[test]
fn each_distribution_is_told_with_its_unit_and_its_directory() {
    let rancher = |name| json!(format!("/var/lib/rancher/{name}/agent/etc/kubelet.conf.d"));
    let eks = TestHost::with_eks(&format!("--config-dir={EKS_DROPINS}"));
    let cases = [
        (TestHost::with_k3s(), "k3s", "k3s-agent", rancher("k3s")),
        (TestHost::with_rke2(), "rke2", "rke2-agent", rancher("rke2")),
        (eks, "eks", "kubelet", json!(EKS_DROPINS)),
        (TestHost::with_aks(), "aks", "kubelet", Value::Null),
        (TestHost::with_k0s(), "k0s", "k0sworker", Value::Null),
    ];
    for (host, distribution, service, directory) in cases {
        let facts = facts_of(&host);
        assert_eq!(facts["distribution"], distribution);
        assert_eq!(facts["kubelet"]["unit"], format!("{service}.service"));
        assert_eq!(facts["kubelet"]["configDir"], directory, "{distribution}");
    }
}

#[test]
fn a_containerd_that_k3s_does_not_use_is_not_its_runtime() {
    let host = TestHost::with_k3s();
    host.add_service("containerd.service", "ExecStart=/usr/bin/containerd");
    assert_eq!(facts_of(&host)["runtime"], Value::Null);

    let setting = "container-runtime-endpoint: unix:///run/containerd/containerd.sock\n";
    host.create_file("/etc/rancher/k3s/config.yaml", setting);
    assert_eq!(facts_of(&host)["runtime"], "containerd");
}

#[test]
fn a_host_whose_etc_or_state_is_in_memory_gets_no_change() {
    let cases = [
        ("2 1 0:2 / /etc rw - tmpfs tmpfs rw\n", "/etc"),
        (
            "2 1 0:2 / /tmp rw - tmpfs tmpfs rw\n\
             3 1 0:3 / /etc rw - overlay overlay rw,lowerdir=/etc,upperdir=/tmp/etc,workdir=/tmp/w\n",
            "/etc",
        ),
        ("2 1 0:2 / /var rw - tmpfs tmpfs rw\n", "/var/lib/machine"),
    ];
    for (mounts, directory) in cases {
        let host = TestHost::new();
        host.create_file("/proc/1/mountinfo", &format!("{ROOT_MOUNT}{mounts}"));

        let reason = host.expect_refusal(config_with_files(&[("/etc/a", "a")]));
        assert_contains_all(&reason, &["cannot be managed", directory, "in memory"]);
        assert!(facts_of(&host)["unsupported"].is_string());
        // A config that changes nothing leaves the node Done.
        host.apply(empty_config());
    }
}

#[test]
fn an_overlay_that_is_kept_on_a_disk_is_supported() {
    let host = TestHost::new();
    let overlay = "2 1 0:2 / /etc rw - overlay overlay rw,lowerdir=/usr/etc,upperdir=/etc\n";
    let in_memory = "3 1 0:3 / /etcd rw - tmpfs tmpfs rw\n";
    let table = format!("{ROOT_MOUNT}{overlay}{in_memory}");
    host.create_file("/proc/1/mountinfo", &table);

    assert_eq!(facts_of(&host)["unsupported"], Value::Null);
}

#[test]
fn the_kubelets_flags_are_found_however_its_unit_gives_them() {
    let flags = "--max-pods=50 --config-dir=/etc/k.d";
    let dropin = "/etc/systemd/system/kubelet.service.d/20.conf";
    let on_two_lines = "KUBELET_EXTRA_ARGS=\"--max-pods=50\n  --config-dir=\\\"/etc/k.d\\\"\"\n";
    let with_bom = format!("\u{feff}[Service]\r\nEnvironment=\"KUBELET_EXTRA_ARGS={flags}\"\r\n");
    let with_specifier = with_bom.replace("/etc", "%E");
    for (path, text) in [
        ("/etc/default/kubelet", on_two_lines),
        (dropin, &with_bom),
        (dropin, &with_specifier),
        (dropin, "[Service]\nEnvironmentFile=-/etc/k/*.env\n"),
    ] {
        let host = TestHost::with_kubeadm();
        host.create_file("/etc/k/a.env", &format!("KUBELET_EXTRA_ARGS={flags}"));
        host.create_file("/etc/k/b.txt", "KUBELET_EXTRA_ARGS=");
        host.create_file(path, text);

        let kubelet = &facts_of(&host)["kubelet"];
        assert_eq!(kubelet["flags"], json!({"maxPods": "max-pods"}), "{text}");
        assert_eq!(kubelet["configDir"], "/etc/k.d", "{text}");
    }
}

#[test]
fn the_settings_of_k3s_are_read_as_k3s_reads_them() {
    let host = TestHost::new();
    let variables = "Environment=K3S_DATA_DIR=/data";
    let command = "ExecStart=/usr/bin/k3s server --config /etc/k3s.yaml";
    host.add_service("k3s.service", &format!("{variables}\n{command}"));
    host.create_directory("/data/agent/etc/kubelet.conf.d");
    let main = "node-label: [a=b]\nnode-label: [c=d]\nkubelet-arg: [max-pods=50]\n";
    host.create_file("/etc/k3s.yaml", main);

    let kubelet = &facts_of(&host)["kubelet"];
    assert_eq!(kubelet["configDir"], "/data/agent/etc/kubelet.conf.d");
    assert_eq!(kubelet["flags"]["maxPods"], "max-pods");

    host.create_file("/etc/k3s.yaml.d/replacing.yaml", "kubelet-arg: v=2\n");
    assert_eq!(facts_of(&host)["kubelet"]["flags"]["maxPods"], Value::Null);
}
