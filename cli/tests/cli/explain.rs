//! `explain`.

use serde_json::json;

use crate::support::*;

#[test]
fn it_says_who_sets_each_attribute_and_who_is_overridden() {
    let folder = Folder::new();
    folder.save(
        "mode.json",
        &[ignition(
            "60-mode",
            json!({"storage": {"files": [{"path": "/etc/chrony.conf", "mode": 0o600}]}}),
        )],
    );
    let expected = "\
/etc/chrony.conf in pool worker: file, mode 0600, owner root:root
  50-worker-chrony  sets contents, mode (overridden by 60-mode)  examples/chrony.yaml:19
  60-mode           sets mode                                    mode.json:21
";
    let command = "explain /etc/chrony.conf --pool worker -f examples -f mode.json";
    assert_eq!(folder.mco(command).exits(0).out, expected);
    assert_eq!(
        folder.mco(&format!("{command} -o json")).json()["items"][0]["setBy"][0],
        json!({
            "machineConfig": "50-worker-chrony", "field": "spec.config.storage.files[0] (/etc/chrony.conf)",
            "file": "examples/chrony.yaml", "line": 19, "sets": {"contents": null, "mode": "60-mode"},
        })
    );
}

#[test]
fn it_finds_things_by_the_names_that_people_use() {
    let folder = Folder::new();
    for (what, expected) in [
        ("/etc/sysctl.d/", &["/etc/sysctl.d/90-limits.conf"][..]),
        ("chrony.conf", &["/etc/chrony.conf"]),
        ("kubelet", &["kubelet.service.d/50-open-files.conf"]),
        ("/etc/systemd/system/rpcbind.socket", &["rpcbind.socket"]),
        ("hugepages", &["hugepages=4"]),
        ("iommu=pt", &["iommu=pt"]),
    ] {
        let found = folder
            .mco(&format!("explain {what} -p worker -f examples -o json"))
            .exits(0)
            .json();
        let names: Vec<_> = found["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|found| found["item"]["name"].clone())
            .collect();
        assert_eq!(names, expected, "{what}");
    }
    folder
        .mco("explain /etc/sys -f examples")
        .exits(1)
        .says(&["no MachineConfig"]);
    folder
        .mco("explain x -p gpu -f examples")
        .exits(1)
        .says(&["infra, master, worker"]);
}
