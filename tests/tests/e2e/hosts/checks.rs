//! An update is done only when its units work, and a failure explains itself.

use serde_json::{Value, json};

use super::container::NODE;
use super::service::SystemdCluster;
use crate::support::*;

/// The MachineConfig `50-app`, with an enabled `app.service` that has these settings.
fn app_with(settings: &str, files: &[Value]) -> Value {
    let contents = format!("[Service]\n{settings}\n[Install]\nWantedBy=multi-user.target\n");
    let unit = json!({"name": "app.service", "enabled": true, "contents": contents});
    let sections = json!({"systemd": {"units": [unit]}, "storage": {"files": files}});
    worker_config("50-app", sections)
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_unit_that_fails_after_the_reboot_stops_at_the_canary_and_the_status_says_why() {
    let setup = SystemdCluster::start("").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let good = setup.make_host_a_canary().await;

    let failing = app_with("ExecStart=/bin/false", &[]);
    let bad = cluster.retarget_workers(failing).await;
    cluster.wait_for_policy("RolledBack", "").await;
    cluster.wait_until_done(NODE, &good).await;
    assert_eq!(cluster.nodes_sent_to(&bad).await, [NODE]);
    assert_eq!(host.boots(), 3);
    assert_eq!(host.unit_property("app", "LoadState"), "not-found");

    let why = ["app.service is down after the reboot", "exit status 1"];
    assert_contains_all(&cluster.mco("status").await, &why);
    let description = cluster.mco(&format!("describe node/{NODE}")).await;
    assert_contains_all(&description, &why);
    assert_contains_all(&description, &["Debian GNU/Linux", "undone", &bad]);
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_reason_quotes_no_private_file_and_a_unit_that_was_failing_before_is_excused() {
    let setup = SystemdCluster::start("").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let restart = json!([{"type": "DaemonReload"}, super::restart("app.service")]);
    let policy = json!({
        "files": [{"path": "/etc/app", "actions": restart}],
        "units": [{"name": "app.service", "actions": restart}],
    });
    cluster.set_disruption_policy(policy).await;

    let mut token = file("/etc/app/token", "token=hunter2-xyzzy\n");
    token["mode"] = json!(0o600);
    let script = "echo cannot use $(cat /etc/app/token) for login; exit 7";
    let files = [token, file("/etc/app/run", script)];
    let leaking = app_with("ExecStart=/bin/sh /etc/app/run", &files);
    cluster.apply(leaking).await;
    let node = cluster.wait_until_degraded(NODE, "was undone").await;
    let published = json!(node).to_string()
        + &cluster
            .oc("get mcp,events,machineconfignodes -o json")
            .await;
    assert_contains_all(&published, &["exit status 7", "cannot use *** for login"]);
    assert!(!published.contains("hunter2"));

    // The service breaks for a reason of its own, and a reboot for a change to it is not to blame.
    let needs_marker = "ExecStart=/bin/sh -c 'test -e /var/marker && exec sleep 1000'";
    host.sh("touch /var/marker");
    setup.update_host(app_with(needs_marker, &[])).await;
    host.sh("rm /var/marker; systemctl restart app");
    host.wait_until_succeeds("systemctl is-failed app").await;
    cluster
        .set_disruption_policy(json!({"files": [], "units": []}))
        .await;

    let nicer = app_with(&format!("{needs_marker}\nNice=1"), &[]);
    setup.update_host(nicer).await;
    assert_eq!(host.boots(), 2);
    assert_eq!(host.unit_property("app", "ActiveState"), "failed");
}

/// The MachineConfig `50-app`, with a template that runs this script, and one enabled instance.
fn instance_of(script: &str) -> Value {
    let template = format!(
        "[Service]\n\
         EnvironmentFile=/etc/secrets/%i.*\n\
         ExecStart=/bin/sh -c '{script}'\n\
         Restart=always\n\
         RestartSec=1\n\
         [Install]\n\
         WantedBy=multi-user.target\n"
    );
    let units = json!([
        {"name": "poll@.service", "contents": template},
        {"name": "poll@a.service", "enabled": true},
    ]);
    worker_config("50-app", json!({"systemd": {"units": units}}))
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn the_instances_of_a_changed_template_are_checked_and_a_clean_exit_is_no_crash() {
    let setup = SystemdCluster::start("").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    host.sh("mkdir -m 700 /etc/secrets && echo TOKEN=hunter2-xyzzy > /etc/secrets/a.env");
    setup.update_host(instance_of("true")).await;
    setup.update_host(instance_of("exec sleep 1000")).await;

    let leaking = instance_of("echo rejected $TOKEN today; exit 3");
    cluster.apply(leaking).await;
    let why = "poll@a.service is down after the reboot";
    let node = cluster.wait_until_degraded(NODE, why).await;
    assert_contains(&json!(node).to_string(), "rejected *** today");
}

/// A service that dies at once if what it needs is down would otherwise get a good update undone.
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_unit_is_restarted_after_the_units_that_it_needs() {
    let setup = SystemdCluster::start("").await;
    let SystemdCluster { cluster, host, .. } = &setup;
    // As with kubeadm, the kubelet's unit does not name the runtime.
    let units = [
        ("app", "After=kubelet.service"),
        ("kubelet", ""),
        ("containerd", ""),
    ];
    let mut restarts = Vec::new();
    for (name, ordering) in units {
        let text = format!(
            "[Unit]\n{ordering}\n\
             [Service]\n\
             ExecStartPre=/bin/sh -c \"echo {name} >> /run/starts\"\n\
             ExecStart=/bin/sleep infinity\n"
        );
        host.sh(&format!(
            "echo '{text}' > /etc/systemd/system/{name}.service \
             && systemctl daemon-reload && systemctl start {name}"
        ));
        restarts.push(super::restart(&format!("{name}.service")));
    }
    host.sh("rm /run/starts");
    let policy = json!({"files": [{"path": "/etc/app", "actions": restarts}]});
    cluster.set_disruption_policy(policy).await;

    let change = file_config("50-app", "worker", file("/etc/app", "new"));
    setup.update_host(change).await;

    assert_eq!(host.read("/run/starts"), "containerd\nkubelet\napp");
}
