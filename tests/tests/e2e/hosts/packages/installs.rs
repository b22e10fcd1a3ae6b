//! Installs, pins, upgrades and removals that go well.

use mco_crds::names::FORCE_FILE;
use serde_json::json;

use super::{Manager, config, config_with};
use crate::hosts::container::NODE;
use crate::hosts::maintenance::drains_since;
use crate::hosts::service::SystemdCluster;

with_apt_and_dnf!(a_package_is_installed_pinned_upgraded_and_removed);
async fn a_package_is_installed_pinned_upgraded_and_removed(manager: Manager) {
    let setup = SystemdCluster::start_with(manager.host(), "").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let empty = cluster.target("worker").await;
    let first = cluster.node(NODE).await;
    host.preinstall("hosts-own 1-1", &[]);
    host.publish("main", "lib 1-1", &[]);
    host.publish("main", "lib 2-1", &[]);
    host.publish("main", "shared 1-1", &[]);
    let makes_user = "script=id tool || useradd --system tool";
    host.publish("extra", "tool 1:1.0-1", &["depends=lib = 1-1", makes_user]);
    host.publish("extra", "tool 1:1.1-1", &["depends=lib"]);

    // The same config adds the repository, and has a file for a user that the package creates.
    let key = host.read("/srv/repositories/extra.asc");
    let mut files = manager.repository_files("/srv/repositories/extra", &key);
    files.push(json!({"path": "/etc/tool.conf", "text": "ours", "owner": "tool", "onChange": {}}));
    let with_tool = |packages| config_with(packages, json!({"files": files}));
    setup
        .update_host(with_tool("tool=1.0-1 shared hosts-own"))
        .await;
    assert_eq!(host.versions_of("tool lib shared"), "1:1.0-1, 1-1, 1-1");
    assert_eq!(host.sh("stat --format=%U /etc/tool.conf"), "tool");
    assert_eq!(
        host.sh("repository automatic | grep -x -e tool -e lib"),
        "lib"
    );

    // The version is held against the host's own upgrades, and not against the config's.
    host.sh(&manager.by_hand("upgrade", ""));
    assert_eq!(host.version_of("tool"), "1:1.0-1");
    setup
        .update_host(with_tool("tool=1:1.1-1 shared hosts-own"))
        .await;
    assert_eq!(host.version_of("tool"), "1:1.1-1");
    assert_eq!(host.held_packages(), "tool");
    assert_eq!(host.read("/etc/tool.conf"), "ours");

    setup.update_host(with_tool("tool shared hosts-own")).await;
    assert_eq!(host.held_packages(), "");

    // A package that somebody removes is drift.
    host.sh(&manager.by_hand("remove", "shared"));
    cluster
        .wait_until_degraded(NODE, "package shared is not installed")
        .await;
    host.preinstall("shared 1-1", &[]);
    host.preinstall("dependent 1-1", &["depends=shared"]);

    // The repository goes in the same change as its package.
    cluster.oc("delete nodeconfig base").await;
    cluster.wait_until_done(NODE, &empty).await;
    assert_eq!(
        host.versions_of("tool lib shared hosts-own"),
        "-, -, 1-1, 1-1"
    );
    let why = "shared stays, because dependent depends on it";
    cluster.wait_for_event("ConfigWarning", why).await;
    assert_eq!((drains_since(cluster, &first).await, host.boots()), (0, 1));
    host.sh("test ! -e /var/lib/machine-config-daemon/packages/downloads");
}

with_apt_and_dnf!(a_package_gives_way_to_its_rival_and_a_release_removes_that);
async fn a_package_gives_way_to_its_rival_and_a_release_removes_that(manager: Manager) {
    let setup = SystemdCluster::start_with(manager.host(), "--repair-drift").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    host.publish("main", "tool 1-1", &[]);
    host.publish("main", "rival 1-1", &["conflicts=tool"]);

    let pinned = setup.update_host(config("tool=1-1")).await;

    // A repair changes no version, because no budget limits repairs. A turn does.
    host.publish("main", "tool 2-1", &[]);
    host.sh("repository install tool 2-1");
    let refusal = "a repair would change tool from 2-1 to 1-1";
    cluster
        .wait_for_event("ConfigDriftNotRepaired", refusal)
        .await;
    host.sh(&format!("touch {FORCE_FILE}"));
    host.wait_until_succeeds("test $(wc -l < /var/log/boots) = 2")
        .await;
    cluster.wait_until_done(NODE, &pinned).await;
    assert_eq!(host.version_of("tool"), "1-1");

    setup.update_host(config("rival")).await;
    assert_eq!(host.versions_of("tool rival"), "-, 1-1");
    assert_eq!(host.held_packages(), "");

    host.sh(&manager.by_hand("remove", "rival"));
    host.wait_until_succeeds("repository installed rival | grep -x 1-1")
        .await;

    // A repository that has gone does not prevent a removal.
    host.sh("rm -r /srv/repositories/security");
    host.sh("systemctl stop daemon && machine-config-daemon release --root=/");
    assert_eq!(host.version_of("rival"), "");
}
