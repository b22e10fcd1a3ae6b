//! The items that need a running host are checked, undone, watched and released like any file.

use k8s_openapi::api::core::v1::Node;
use mco_crds::names::annotation::REASON;
use rcgen::generate_simple_self_signed;
use serde_json::{Value, json};

use super::{AGENT_UNIT, PORT_RANGE, assert_same_lines, describe_etc, port_range, start};
use crate::hosts::NO_UNDO_TIMER;
use crate::hosts::container::{Container, NODE};
use crate::hosts::service::SystemdCluster;
use crate::support::*;

/// A NodeConfig with each kind of item that runs a program or asks systemd or the kernel.
fn live_items() -> Value {
    let authority = generate_simple_self_signed(["corp.test".to_owned()]).unwrap();
    node_config(
        "base",
        json!({
            "units": [
                {"name": "agent.service", "text": AGENT_UNIT, "state": "started"},
                {"name": "chrony.service", "state": "stopped"},
            ],
            "sysctls": {PORT_RANGE: "50000 50999"},
            "kernelModules": ["dummy"],
            "trustedCAs": [{"name": "corp", "text": authority.cert.pem()}],
            "registryMirrors": [{"registry": "docker.io", "mirrors": ["https://mirror.corp.test"]}],
        }),
    )
}

fn with_check(mut config: Value, script: &str) -> Value {
    let check = json!({"name": "agent", "command": ["sh", "-c", script], "timeout": "1s"});
    config["spec"]["checks"] = json!([check]);
    config
}

fn with_user(config: &Value, name: &str) -> Value {
    let mut config = config.clone();
    config["spec"]["users"] = json!([{"name": name, "groups": ["sudo"], "sshKeys": [SSH_KEY]}]);
    config
}

/// All that [`live_items`] changes.
fn describe(host: &Container) -> String {
    let running = host.sh("ls /sys/module; for unit in agent chrony containerd; do \
         echo $unit $(systemctl is-active $unit); done");
    format!("{}\n{running}\n{}", describe_etc(host), port_range(host))
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_failing_check_is_undone_on_the_canary_and_the_status_has_its_output() {
    let setup = start().await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let good = setup.make_host_a_canary().await;
    let pristine = describe(host);

    cluster.apply(token_secret("agent", "hunter2-xyzzy")).await;
    let mut config = with_check(
        live_items(),
        "echo the server rejects $(cat /etc/token); exit 7",
    );
    let mut token = token_file("/etc/token", "agent");
    token["mode"] = json!("0644");
    config["spec"]["files"] = json!([token]);
    let bad = cluster.retarget_workers(config).await;
    cluster.wait_for_policy("RolledBack", "").await;
    cluster.wait_until_done(NODE, &good).await;

    assert_eq!(cluster.nodes_sent_to(&bad).await, [NODE]);
    assert_same_lines(&pristine, &describe(host));
    assert_eq!(host.boots(), 1);
    let why = ["check agent", "exit status 7", "the server rejects ***"];
    assert_contains_all(&cluster.mco("status").await, &why);
    let published = cluster
        .oc("get nodes,mcp,events,machineconfignodes -o json")
        .await;
    assert!(!(published + &host.sh("journalctl")).contains("hunter2"));
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn the_items_outlast_a_reboot_and_are_watched_repaired_and_released() {
    let setup = start().await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let pristine = describe(host);
    let target = setup.update_host(live_items()).await;
    let configured = describe(host);

    host.sh(&format!(
        "sysctl {PORT_RANGE}='40000 40999' && rmdir /sys/module/dummy \
         && systemctl stop agent && systemctl start chrony \
         && : > /etc/ssl/certs/ca-certificates.crt"
    ));
    let drifted = [
        PORT_RANGE,
        "dummy",
        "agent.service",
        "chrony.service",
        "trusted CAs",
    ];
    wait_until("all drift to be reported", async || {
        let report = cluster.describe_node(NODE).await.to_string();
        drifted.iter().all(|item| report.contains(item))
    })
    .await;
    cluster.mco(&format!("drift node/{NODE} --repair")).await;
    cluster.wait_until_done(NODE, &target).await;
    assert_same_lines(&configured, &describe(host));

    // The agent is not enabled, and the host itself starts chrony at each boot.
    let _ = host.try_sh("systemctl reboot");
    wait_until("the host to be as it was before its reboot", async || {
        let script = "test $(wc -l < /var/log/boots) = 2 && systemctl is-active agent && ! systemctl is-active chrony";
        host.try_sh(script).is_ok()
    })
    .await;
    assert_eq!(port_range(host), "50000 50999");
    cluster.wait_until_done(NODE, &target).await;

    host.sh("systemctl stop daemon && machine-config-daemon release --root /");
    assert_same_lines(&pristine, &describe(host));
}

/// The daemon is killed after each step that it has not taken before, and systemd starts it again.
#[tokio::test]
#[ignore = "needs root, Docker, debootstrap and a debug build"]
async fn the_items_are_applied_removed_and_undone_through_a_crash_after_each_step() {
    let setup = start().await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let empty = cluster.target("worker").await;
    // Most crashes make the trust tool run again, and it is quick with few certificates.
    host.sh(
        "sed -i '/^mozilla.[B-z]/d' /etc/ca-certificates.conf && update-ca-certificates --fresh",
    );
    host.sh("mkdir -p /run/systemd/system/daemon.service.d \
         && printf '[Service]\\nEnvironment=MCO_CRASH_LOG=/run/crashes\\nRestartSec=0\\n' \
            > /run/systemd/system/daemon.service.d/crash.conf \
         && systemctl daemon-reload");
    let pristine = describe(host);
    let config = live_items();
    setup.update_host(config.clone()).await;
    let configured = describe(host);
    cluster.oc("delete nodeconfig base").await;
    cluster.wait_until_done(NODE, &empty).await;
    host.sh("systemctl restart daemon");

    let assert_crashed_after_each_kind = || {
        let steps = [
            "trusted CAs",
            "modprobe",
            PORT_RANGE,
            "agent.service",
            "chrony.service",
            "containerd",
        ];
        assert_contains_all(&host.sh("cat /run/crashes && rm /run/crashes"), &steps);
    };
    let target = cluster.retarget_workers(with_user(&config, "ops")).await;
    wait_through_crashes(&setup, |node| is_done(node, &target)).await;
    assert_same_lines(&configured, &describe(host));
    assert_contains(
        &host.sh("pwck -rq; grpck -r && id ops && ls /home/ops/.ssh"),
        "(sudo)",
    );
    assert_crashed_after_each_kind();

    cluster.oc("delete nodeconfig base").await;
    wait_through_crashes(&setup, |node| is_done(node, &empty)).await;
    assert_same_lines(&pristine, &describe(host));
    assert_contains(&host.sh("passwd --status ops"), "ops L");
    assert_crashed_after_each_kind();

    // The check makes the daemon forget its steps, so that it crashes after those of the undo too.
    let forget_once = "mkdir /run/forgotten && rm /run/crashes; false";
    cluster
        .apply(with_check(with_user(&config, "dev"), forget_once))
        .await;
    wait_through_crashes(&setup, |node| {
        annotation_of(node, REASON).contains("check agent")
    })
    .await;
    host.wait_until_succeeds(NO_UNDO_TIMER).await;
    assert_same_lines(&pristine, &describe(host));
    assert_crashed_after_each_kind();
    host.sh("! grep ^dev: /etc/passwd /etc/shadow && ! test -e /home/dev");
}

/// All crashes together may take longer than one wait allows, so each gets a wait of its own.
async fn wait_through_crashes(setup: &SystemdCluster, is_finished: impl Fn(&Node) -> bool) {
    let restarts = || setup.host.unit_property("daemon", "NRestarts");
    let has_finished = async || is_finished(&setup.cluster.node(NODE).await);
    while !has_finished().await {
        let before = restarts();
        assert!(
            before.parse::<u32>().unwrap() < 1000,
            "the crashes never end"
        );
        wait_until("a crash or the end", async || {
            restarts() != before || has_finished().await
        })
        .await;
    }
}

/// The other kinds of item meet a full disk in [`crate::crashes`].
#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_trust_tool_that_finds_the_disk_full_leaves_the_host_as_it_was_until_there_is_room() {
    let setup = start().await;
    let SystemdCluster { cluster, host, .. } = &setup;
    host.sh(
        "cp -a /etc/ssl/certs /run/certs && mount -t tmpfs -o size=2m,mode=755 tmpfs /etc/ssl/certs \
         && cp -a /run/certs /etc/ssl && ! cp /dev/zero /etc/ssl/certs/filler",
    );
    let pristine = describe(host);

    let target = cluster.retarget_workers(live_items()).await;
    cluster
        .wait_until_degraded(NODE, "update-ca-certificates")
        .await;
    host.sh("systemctl stop daemon && machine-config-daemon undo");
    assert_same_lines(&pristine, &describe(host));

    host.sh("rm /etc/ssl/certs/filler && systemctl start daemon");
    cluster.wait_until_done(NODE, &target).await;
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_started_unit_that_does_one_job_runs_again_when_its_text_changes() {
    let setup = SystemdCluster::start("").await;
    for word in ["one", "two"] {
        let text = format!("[Service]\nType=oneshot\nExecStart=sh -c 'echo {word} >> /run/job'\n");
        let unit = json!({"name": "job.service", "text": text, "state": "started"});
        setup
            .update_host(node_config("job", json!({"units": [unit]})))
            .await;
    }
    assert_eq!(setup.host.read("/run/job"), "one\ntwo");
}
