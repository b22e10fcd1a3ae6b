//! Installs that are refused, and installs that are undone.

use mco_crds::names::annotation::REASON;
use serde_json::json;

use super::{Manager, config, config_with};
use crate::hosts::container::NODE;
use crate::hosts::maintenance::drains_since;
use crate::hosts::service::SystemdCluster;
use crate::support::*;

with_apt_and_dnf!(what_cannot_be_installed_fails_with_nothing_changed);
async fn what_cannot_be_installed_fails_with_nothing_changed(manager: Manager) {
    let setup = SystemdCluster::start_with(manager.host(), "").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let first = cluster.node(NODE).await;
    host.preinstall("hosts-own 1-1", &[]);
    host.publish("main", "tool 1-1", &["provides=feature"]);
    host.publish("main", "rival 1-1", &["conflicts=hosts-own"]);
    host.publish("main", "needy 1-1", &["depends=nowhere"]);
    host.publish("extra", "foreign 1-1", &[]);

    // Each config would also reboot the host.
    let fails = async |packages: &str, mut files: Vec<_>, words: &str| {
        files.push(json!({"path": "/etc/setting", "text": "1", "onChange": {"reboot": true}}));
        let config = config_with(packages, json!({"files": files}));
        let target = cluster.retarget_workers(config).await;
        let node = cluster.wait_until_degraded(NODE, &target).await;
        let reason = annotation_of(&node, REASON).to_owned();
        assert_contains(&reason, words);
        reason
    };
    let (no_such_name, no_such_version, wrong_key) = match manager {
        Manager::Apt => ("locate package tpyo", "'9-9' for 'tool'", "is not signed"),
        Manager::Dnf => (
            "find a match: tpyo",
            "find a match: tool-9-9",
            "GPG check FAILED",
        ),
    };
    fails("tool tpyo", vec![], no_such_name).await;
    fails("tool=9-9", vec![], no_such_version).await;
    fails("feature", vec![], "no package is called exactly feature").await;
    fails("needy", vec![], "nowhere").await;
    fails("rival", vec![], "would remove hosts-own").await;

    let key = host.read("/srv/repositories/distribution.asc");
    let files = manager.repository_files("/srv/repositories/extra", &key);
    fails("foreign", files, wrong_key).await;

    let mut files = manager.repository_files("/srv/gone/s3cr3t-t0k3n", &key);
    files[0]["mode"] = json!("0600");
    let reason = fails("tool", files, "cannot fetch the lists of the repositories").await;
    assert!(
        reason.contains("***") && !reason.contains("s3cr3t"),
        "{reason}"
    );

    assert_eq!(
        host.versions_of("tool rival foreign hosts-own"),
        "-, -, -, 1-1"
    );
    assert_eq!((drains_since(cluster, &first).await, host.boots()), (0, 1));
    host.sh("test ! -e /etc/setting && test ! -e /etc/keys");
}

with_apt_and_dnf!(a_broken_package_stops_at_the_canary_and_is_undone);
async fn a_broken_package_stops_at_the_canary_and_is_undone(manager: Manager) {
    let setup = SystemdCluster::start_with(manager.host(), "").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    host.preinstall("tool 1.0-1", &["script=echo old >> /var/log/scripts"]);
    host.sh(&manager.by_hand("hold", "tool"));
    host.sh("echo changed by hand > /etc/tool.conf");
    host.publish("main", "lib 1-1", &[]);
    host.publish("main", "tool 0.9-1", &[]);
    host.publish(
        "main",
        "tool 1.1-1",
        &["depends=lib", "script=echo no luck; exit 1"],
    );
    host.publish("main", "tool 1.2-1", &["depends=lib"]);
    if manager == Manager::Apt {
        // The daemon has to build the file for the undo from the installed package.
        host.sh("repository withdraw main tool 1.0-1");
    }
    let good = setup.make_host_a_canary().await;
    cluster.forget_updates().await;

    let failing_check =
        |name| json!({"checks": [{"name": name, "command": ["false"], "timeout": "1s"}]});
    let changes = [
        (config("tool=1.1-1"), "no luck"),
        (
            config_with("tool=1.2-1", failing_check("new")),
            "check new failed",
        ),
        (
            config_with("tool=0.9-1", failing_check("old")),
            "check old failed",
        ),
    ];
    for (change, cause) in changes {
        cluster.apply(change).await;
        cluster.wait_for_policy("RolledBack", cause).await;
        cluster.wait_until_all_run("worker", &good).await;
        assert_eq!(host.versions_of("tool lib"), "1.0-1, -");
        assert_eq!(host.read("/usr/share/tool/version"), "1.0-1");
        assert_eq!(host.read("/etc/tool.conf"), "changed by hand");
        assert_eq!(host.held_packages(), "tool");
        assert_eq!(
            host.sh("tail -n 1 /var/log/scripts && echo > /var/log/scripts"),
            "old"
        );
    }
    let updated = cluster.take_updated_workers().await;
    assert!(updated.iter().all(|node| node == NODE), "{updated:?}");

    // After an undo, the package manager still knows that the config file was changed.
    setup.update_host(config("tool=1.2-1")).await;
    assert_eq!(host.read("/etc/tool.conf"), "changed by hand");
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_unit_that_a_package_breaks_or_stops_is_no_drift_and_runs_again_after_the_undo() {
    let setup = SystemdCluster::start_with(Manager::Apt.host(), "").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let stops = "removal_script=systemctl stop agent";
    host.publish("main", "agent 1-1", &["service=sleep 1000", stops]);
    let started = json!({"units": [{"name": "agent.service", "state": "started"}]});
    setup.update_host(config_with("agent", started)).await;

    let restarts = "script=systemctl daemon-reload; systemctl restart agent; true";
    host.publish("security", "agent 2-1", &["service=false", restarts]);
    cluster
        .set_rollout_policy(json!({"patching": {"updates": "Security"}}))
        .await;
    let node = cluster.wait_until_degraded(NODE, "was undone").await;
    assert_contains(annotation_of(&node, REASON), "agent.service");
    assert_eq!(host.version_of("agent"), "1-1");
    assert_eq!(host.unit_property("agent", "ActiveState"), "active");

    cluster.set_rollout_policy(json!({})).await;
    let failing_check =
        json!({"checks": [{"name": "works", "command": ["false"], "timeout": "1s"}]});
    cluster.apply(config_with("", failing_check)).await;
    cluster
        .wait_until_degraded(NODE, "check works failed")
        .await;
    assert_eq!(host.version_of("agent"), "1-1");
    assert_eq!(host.unit_property("agent", "ActiveState"), "active");
}
