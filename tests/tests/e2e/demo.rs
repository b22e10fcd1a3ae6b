//! `cargo demo` shows its scenarios, and leaves nothing behind however it ends.

use std::fs;
use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

/// The exit status of a program that was stopped with Ctrl-C.
const INTERRUPTED: i32 = 130;

/// The demo runs to its end, and each of its scenarios shows what it is meant to show.
#[tokio::test]
async fn the_demo_shows_each_scenario_and_cleans_up() {
    let mut demo = Demo::start(&[]);
    // The whole demo can take longer than one wait allows, so first wait for its last scenario.
    wait_for_log(&demo.process, "An upgrade").await;
    demo.wait_for_clean_exit(0).await;

    let highlights = [
        "nine daemons are real",
        "NODE=worker-0\nRACK=r12",
        "NODE=worker-1\nRACK=unknown",
        "NodeConfig per-node-file sets",
        "content mismatch for file",
        "release 1.1.0, role master",
        "6 updates on 6 of the nodes. Down at once, at most: 2 of the workers",
        "False DegradedPool",
        "No node was touched",
        "6/6  RolledBack",
        "2 updates on 1 of the nodes",
        "LowDesiredVersion",
        "waiting on machine-config",
        "1.1.0,1.0.0   Completed,Completed",
        "True VersionMismatch",
        "The old controller has rendered 0 configs",
        "made 2 rendered configs",
        "9 updates on 9 of the nodes",
    ];
    assert_contains_all(&demo.process.log(), &highlights);
}

/// With `--configs` the demo rolls out a user's own files and explains their mistakes. With
/// `--keep` its cluster stays up until Ctrl-C.
#[tokio::test]
async fn the_demo_takes_own_configs_keeps_running_and_cleans_up_on_ctrl_c() {
    let configs = tempfile::tempdir().unwrap();
    let issue = json!({"pools": ["master"], "files": [{"path": "/etc/issue", "text": "mine"}]});
    let stray = json!({"pools": ["msater"], "sysctls": {"vm.swappiness": 1}});
    for (name, config) in [
        ("a.json", motd("master", "mine")),
        ("b.json", bad_config("worker")),
        ("c.json", motd("wroker", "lost")),
        ("d.json", node_config("issue", issue)),
        ("e.json", node_config("stray", stray)),
    ] {
        fs::write(configs.path().join(name), config.to_string()).unwrap();
    }

    let mut demo = Demo::start(&["--keep", "--configs", configs.path().to_str().unwrap()]);
    let export_line = wait_for_log(&demo.process, "export KUBECONFIG=").await;
    let (_, kubeconfig) = export_line.split_once('=').unwrap();
    assert!(Path::new(kubeconfig).is_file());
    assert!(demo.has_children());
    let outcomes = [
        "3 updates on 3 of the nodes",
        "MachineConfig 60-worker-bad",
        "No pool selects 50-wroker-motd",
        "no pool has the role msater",
    ];
    assert_contains_all(&demo.process.log(), &outcomes);
    let hosts = Path::new(kubeconfig).with_file_name("hosts");
    let issue = fs::read_to_string(hosts.join("master-2/etc/issue"));
    assert_eq!(issue.unwrap(), "mine");

    demo.process.signal(Signal::INT).unwrap();
    demo.wait_for_clean_exit(INTERRUPTED).await;
}

/// SIGKILL gives the demo no chance to clean up, and still none of its processes outlives it.
#[tokio::test]
async fn the_demos_processes_die_with_it_even_if_it_is_killed() {
    let mut demo = Demo::start(&[]);
    wait_for_log(&demo.process, "A new cluster").await;
    assert!(demo.has_children());

    demo.process.signal(Signal::KILL).unwrap();
    wait_until("the children to die", async || !demo.has_children()).await;
}
