//! The real daemon under real systemd. These need root, Docker and debootstrap.

mod container;
mod kubelet;
mod service;

use mco_crds::names::FORCE_FILE;
use mco_crds::names::annotation::{CURRENT_CONFIG, LAST_APPLIED_DRAIN};
use serde_json::{Value, json};

use self::container::NODE;
use self::service::{Cluster, PROXY_SETTINGS};
use crate::support::*;

const NO_TIMER: &str =
    "! ls /etc/systemd/system | grep undo && ! systemctl list-timers --all | grep undo";

fn restart(unit: &str) -> Value {
    json!([{"type": "Restart", "restart": {"serviceName": unit}}])
}

/// A service that runs /etc/app.sh.
fn app(script: &str) -> Value {
    let contents = "[Service]\nExecStart=/bin/sh /etc/app.sh\nExecReload=/bin/touch /run/reloaded\n[Install]\nWantedBy=multi-user.target\nAlias=other.service\n";
    let unit = json!({"name": "app.service", "enabled": true, "contents": contents});
    for_workers(
        "50-app",
        json!({"storage": {"files": [file("/etc/app.sh", script)]}, "systemd": {"units": [unit]}}),
    )
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn services_follow_the_policy_and_a_config_that_kills_one_is_undone() {
    let host = Cluster::start("").await;
    let world = &host.world;
    let empty = world.target("worker").await;
    let reload = json!([{"type": "Reload", "reload": {"serviceName": "app.service"}}]);
    let drain_and_restart = json!([{"type": "Drain"}, restart("app.service")[0]]);
    let files = json!([
        {"path": "/etc/app.sh", "actions": drain_and_restart},
        {"path": "/etc/app.d", "actions": reload},
        {"path": "/etc/typo", "actions": restart("typo.service")},
    ]);
    world
        .set_policy(json!({"files": files, "units": [{"name": "app.service", "actions": restart("app.service")}]}))
        .await;

    world
        .done(NODE, &world.retarget(app("exec sleep 1000")).await)
        .await;
    assert_eq!(
        ["ActiveState", "UnitFileState"].map(|name| host.property("app", name)),
        ["active", "enabled"]
    );
    // Our links are those that systemd itself makes.
    let links = "find /etc/systemd/system -type l -printf '%p %l\n' | sort";
    assert_eq!(
        host.sh(links),
        host.sh(&format!("systemctl --quiet reenable app && {links}"))
    );

    let first = host.property("app", "InvocationID");
    let good = world.retarget(app("exec sleep 2000")).await;
    world.done(NODE, &good).await;
    let second = host.property("app", "InvocationID");
    assert_ne!(first, second);

    world
        .done(
            NODE,
            &world
                .retarget(with_file("60-more", "worker", file("/etc/app.d/a", "")))
                .await,
        )
        .await;
    host.sh("test -e /run/reloaded").unwrap();
    world
        .apply(with_file("60-more", "worker", file("/etc/typo", "")))
        .await;
    world
        .failed(NODE, "Degraded", "typo.service, which this host lacks")
        .await;
    world.oc("delete mc 60-more").await;
    world.done(NODE, &good).await;
    assert_eq!(host.property("app", "InvocationID"), second);

    world.apply(app("exit 1")).await;
    let node = world
        .failed(
            NODE,
            "Degraded",
            "was undone: app.service died after its restart",
        )
        .await;
    assert!(is_cordoned(&node) && said(&node, CURRENT_CONFIG) == good);
    assert_eq!(
        [
            host.sh("cat /etc/app.sh").unwrap(),
            host.property("app", "ActiveState")
        ],
        ["exec sleep 2000", "active"]
    );

    world.oc("delete mc 50-app").await;
    assert!(!is_cordoned(&world.done(NODE, &empty).await));
    assert_eq!(
        ["ActiveState", "LoadState"].map(|name| host.property("app", name)),
        ["inactive", "not-found"]
    );
    host.sh(NO_TIMER).unwrap();
    assert_eq!(host.boots(), 1);
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_reboot_is_checked_and_what_it_lost_is_made_again() {
    let host = Cluster::start("").await;
    let world = &host.world;
    let one = world.retarget(app("exec sleep 1000")).await;
    let node = world.done(NODE, &one).await;
    assert!(!is_cordoned(&node) && said(&node, LAST_APPLIED_DRAIN) == format!("uncordon-{one}"));
    assert_eq!(
        (host.boots(), &*host.property("app", "ActiveState")),
        (2, "active")
    );
    host.sh(NO_TIMER).unwrap();

    // The next boot, and only that one, comes up with the old file.
    host.sh("printf 'f+ /etc/app.sh - - - - exec sleep 1000\nr /etc/tmpfiles.d/lose.conf' > /etc/tmpfiles.d/lose.conf")
        .unwrap();
    let two = world.retarget(app("exec sleep 2000")).await;
    world.done(NODE, &two).await;
    assert_eq!(
        (host.boots(), &*host.sh("cat /etc/app.sh").unwrap()),
        (4, "exec sleep 2000")
    );

    host.sh("echo edited > /etc/app.sh").unwrap();
    world.failed(NODE, "Degraded", "/etc/app.sh").await;
    host.sh(&format!("touch {FORCE_FILE}")).unwrap();
    world.done(NODE, &two).await;
    assert_eq!(
        (host.boots(), &*host.sh("cat /etc/app.sh").unwrap()),
        (5, "exec sleep 2000")
    );

    // A container has no boot loader, so this stand-in's arguments never reach the kernel.
    let script = r#"#!/bin/sh
for dropin in /etc/default/grub.d/*.cfg; do [ -e "$dropin" ] && . "$dropin"; done
echo "[$GRUB_CMDLINE_LINUX_DEFAULT]" >> /var/log/grub"#;
    host.sh(&format!(
        "cat > /usr/sbin/update-grub <<'END' && chmod +x /usr/sbin/update-grub\n{script}\nEND"
    ))
    .unwrap();
    world
        .apply(machine_config(
            "60-arguments",
            "worker",
            json!({"kernelArguments": ["b=1", "a", "b=1"]}),
        ))
        .await;
    world
        .failed(
            NODE,
            "Degraded",
            "after two reboots the host still does not have it: missing expected kernel arguments",
        )
        .await;
    world.oc("delete mc 60-arguments").await;
    world.done(NODE, &two).await;
    assert_eq!(
        (host.boots(), &*host.sh("cat /var/log/grub").unwrap()),
        (8, "[ b=1 a b=1]\n[ b=1 a b=1]\n[]")
    );
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_config_that_cuts_the_host_off_undoes_itself_once() {
    let host = Cluster::start("--undo-after=20s").await;
    let world = &host.world;
    let good = world.target("worker").await;
    world
        .set_policy(
            json!({"files": [{"path": PROXY_SETTINGS, "actions": restart("api-proxy.service")}]}),
        )
        .await;
    let settings = host.sh(&format!("cat {PROXY_SETTINGS}")).unwrap();

    // With the daemon running, and cut off by a restart.
    world
        .apply(with_file(
            "60-bad",
            "worker",
            file(PROXY_SETTINGS, "SERVER=127.0.0.1:1"),
        ))
        .await;
    let node = world
        .failed(
            NODE,
            "Degraded",
            "was undone: the daemon did not reach the API server within 20s",
        )
        .await;
    assert_eq!(
        (
            said(&node, CURRENT_CONFIG),
            host.sh(&format!("cat {PROXY_SETTINGS}")).unwrap()
        ),
        (&*good, settings)
    );
    host.until(NO_TIMER).await;
    let proxy = host.property("api-proxy", "InvocationID");
    host.sh("systemctl restart daemon").unwrap();
    host.until("journalctl _SYSTEMD_INVOCATION_ID=$(systemctl show --value -p InvocationID daemon) | grep started")
        .await;
    world.catch_up().await;
    world.oc("delete mc 60-bad").await;
    world.done(NODE, &good).await;
    assert_eq!(
        (host.property("api-proxy", "InvocationID"), host.boots()),
        (proxy, 1)
    );

    // With a reboot after which the bus does not start; and one after which the daemon does not either.
    let units = ["dbus.service", "dbus.socket", "daemon.service"]
        .map(|name| json!({"name": name, "mask": true}));
    for (units, cause, boots) in [
        (&units[..2], "no systemd answers", 3),
        (&units[..], "the daemon did not reach", 5),
    ] {
        world
            .apply(for_workers("60-bad", json!({"systemd": {"units": units}})))
            .await;
        assert!(is_cordoned(
            &world
                .failed(NODE, "Degraded", &format!("was undone: {cause}"))
                .await
        ));
        world.oc("delete mc 60-bad").await;
        assert!(!is_cordoned(&world.done(NODE, &good).await));
        assert_eq!(host.boots(), boots);
    }
    host.sh(NO_TIMER).unwrap();
}
