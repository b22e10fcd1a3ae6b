//! `kubectl mco explain`, which says which MachineConfigs set a file, a unit or a kernel argument.

use serde_json::json;

use crate::support::{Folder, ignition_config};

#[test]
fn each_attribute_is_traced_to_the_config_that_sets_it_or_overrides_it() {
    let folder = Folder::new();
    let only_the_mode = json!({"path": "/etc/chrony.conf", "mode": 0o600});
    let config = ignition_config("60-mode", json!({"storage": {"files": [only_the_mode]}}));
    folder.save_list("mode.json", &[config]);
    let command = "explain /etc/chrony.conf --pool worker -f examples -f mode.json";

    let as_text = folder.mco(command).assert_exit(0).stdout;
    let as_json = folder.mco(&format!("{command} -o json")).json();

    let expected_text = "\
/etc/chrony.conf in pool worker: file, mode 0600, owner root:root
  50-worker-chrony  sets contents, mode (overridden by 60-mode)  examples/chrony.yaml:20
  60-mode           sets mode                                    mode.json:21
";
    assert_eq!(as_text, expected_text);
    let expected_source = json!({
        "machineConfig": "50-worker-chrony",
        "nodeConfig": null,
        "field": "spec.config.storage.files[0] (/etc/chrony.conf)",
        "file": "examples/chrony.yaml",
        "line": 20,
        "sets": {"contents": null, "mode": "60-mode"},
    });
    assert_eq!(as_json["items"][0]["setBy"][0], expected_source);
}

#[test]
fn items_are_found_by_the_names_that_people_use() {
    let folder = Folder::new();
    let cases = [
        ("/etc/sysctl.d/", "/etc/sysctl.d/90-limits.conf"),
        ("chrony.conf", "/etc/chrony.conf"),
        ("kubelet", "kubelet.service.d/50-open-files.conf"),
        ("/etc/systemd/system/rpcbind.socket", "rpcbind.socket"),
        ("hugepages", "hugepages=4"),
        ("iommu=pt", "iommu=pt"),
    ];

    for (query, expected_name) in cases {
        let explanation = folder
            .mco(&format!("explain {query} -p worker -f examples -o json"))
            .assert_exit(0)
            .json();

        let items = explanation["items"].as_array().unwrap();
        assert_eq!(items.len(), 1, "{query}: {items:?}");
        assert_eq!(items[0]["item"]["name"], expected_name, "{query}");
    }
}

#[test]
fn the_start_of_a_folder_name_matches_nothing() {
    Folder::new()
        .mco("explain /etc/sys -f examples")
        .assert_exit(1)
        .assert_prints(&["no config of a pool"]);
}

#[test]
fn an_unknown_pool_is_answered_with_the_known_ones() {
    Folder::new()
        .mco("explain x -p gpu -f examples")
        .assert_exit(1)
        .assert_prints(&["infra, master, worker"]);
}
