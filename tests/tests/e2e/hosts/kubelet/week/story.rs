//! What the team does in each step of the week, what it sees, and what that may cost.

use std::collections::BTreeMap;

use mco_crds::names::NAMESPACE;
use mco_tests::repository_folder;
use serde_json::{Value, json};

use super::first_release::FirstRelease;
use super::fleet::{Fleet, RACK};
use super::ledger::Cost;
use super::web_server::disruption_budget;
use crate::hosts::container::Container;
use crate::hosts::kubelet::images::{self, PAUSE_IMAGE};
use crate::hosts::node_configs::{
    AGENT_UNIT, PORT_RANGE, assert_same_lines, describe_etc, port_range,
};
use crate::support::*;

const IMAGE: &str = "example.com/mco-rs:1";
const HELM_INSTALL: &str = "install mco-rs mco-rs.tgz -n machine-config-system --create-namespace \
                            --set image.repository=example.com/mco-rs --set-string image.tag=1";
const HELM_UNINSTALL: &str = "uninstall mco-rs -n machine-config-system";

/// The files in `examples/` that suit these hosts as they are.
const EXAMPLES: [&str; 9] = [
    "check",
    "chrony",
    "corporate-ca",
    "hooks",
    "hosts",
    "per-node-file",
    "registry-mirror",
    "secret-file",
    "user",
];

/// Each of three nodes gets another config, and goes on serving.
const THREE_UPDATES: Cost = Cost {
    updates: 3,
    ..Cost::NOTHING
};
/// Each of three nodes is also drained of its replica, and reboots.
const THREE_REBOOTS: Cost = Cost {
    updates: 3,
    drains: 3,
    evictions: 3,
    reboots: 3,
};

/// Step 1. The team has been running the first release, from its kustomize base.
pub(super) async fn the_chart_takes_over_from_the_first_release(
    fleet: &mut Fleet,
    release: &FirstRelease,
) {
    images::save_released(&fleet.cluster.sandbox.plane, &release.programs);
    for (_, host) in fleet.hosts() {
        images::load_released(host);
    }
    let manifests = release.manifests.to_str().unwrap();
    fleet
        .cluster
        .sandbox
        .oc(["apply", "--server-side", "-k", manifests])
        .await
        .unwrap();
    fleet.wait_until_running("localhost/mco-rs:0.1.0").await;
    let empty = fleet.cluster.wait_for_first_rollout("worker").await;
    fleet
        .reckon("The first release is installed", THREE_UPDATES)
        .await;

    fleet.cluster.set_rollout_policy(policy()).await;
    fleet.cluster.apply(max_pods("pods", 50)).await;
    fleet.cluster.apply(motd("worker", "Monday")).await;
    let target = fleet.cluster.wait_for_sources("worker", 3).await;
    assert_ne!(target, empty);
    for (name, _) in fleet.hosts() {
        fleet.cluster.wait_until_done(name, &target).await;
    }
    fleet.cluster.wait_until_all_run("worker", &target).await;
    fleet
        .reckon("It rolls out two configs", THREE_REBOOTS)
        .await;

    let before = describe_hosts(fleet);
    let takeover = fleet.helm.takeover_flags().await;
    fleet.helm.run(&format!("{HELM_INSTALL} {takeover}")).await;
    fleet.wait_until_running(IMAGE).await;
    fleet.wait_for_rollout().await;

    assert_eq!(fleet.cluster.target("worker").await, target);
    assert_hosts_are_unchanged(fleet, &before);
    fleet.reckon("The chart takes over", Cost::NOTHING).await;
}

/// A shorter way to begin the week.
pub(super) async fn the_chart_is_installed(fleet: &mut Fleet) {
    fleet.helm.run(HELM_INSTALL).await;
    fleet.wait_until_running(IMAGE).await;
    fleet.wait_for_rollout().await;
    fleet.reckon("The chart is installed", THREE_UPDATES).await;
}

/// Step 2. The team applies the manual's examples, rotates a Secret, and tunes the kubelet.
pub(super) async fn everyday_changes_disturb_no_pod(fleet: &mut Fleet) {
    // A kubelet that restarts reports its pods as not ready, until it has probed them again.
    let mut gated_policy = policy();
    let web = json!({"namespace": "default", "selector": {"matchLabels": {"app": "web"}}});
    gated_policy["gates"] = json!([{"name": "web", "pods": web}]);
    fleet.cluster.set_rollout_policy(gated_policy).await;

    let authority = rcgen::generate_simple_self_signed(["corp.test".to_owned()]).unwrap();
    let certificate = json!({"ca.crt": authority.cert.pem()});
    fleet
        .cluster
        .apply(config_map(NAMESPACE, "corporate-ca", certificate))
        .await;
    fleet
        .cluster
        .apply(token_secret("agent", "first-token"))
        .await;
    let configs = write_everyday_configs(&fleet.cluster);

    let plan = fleet.cluster.mco_fails(&format!("plan -f {configs}")).await;
    assert_contains_all(&plan, &["0 to reboot", "restart chrony.service"]);
    fleet.cluster.oc(&format!("apply -f {configs}")).await;
    fleet.wait_for_rollout().await;
    for (name, host) in fleet.hosts() {
        assert_eq!(
            host.read("/etc/node-location"),
            format!("NODE={name}\nRACK={name}")
        );
        assert_contains(&host.sh("getent hosts registry.example.com"), "192.0.2.5");
        assert_contains(&host.sh("id ops"), "(ops)");
        assert_eq!(port_range(host), "40000 60999");
        assert_eq!(host.version_of("agent"), "1.0-1");
        for unit in ["agent", "chrony"] {
            assert_eq!(host.unit_property(unit, "ActiveState"), "active", "{unit}");
        }
    }
    fleet
        .reckon("The everyday configs are applied", THREE_UPDATES)
        .await;

    let first_run = fleet.host("node-a").unit_property("agent", "InvocationID");
    fleet
        .cluster
        .apply(token_secret("agent", "second-token"))
        .await;
    fleet.wait_for_rollout().await;
    for (_, host) in fleet.hosts() {
        assert_eq!(host.read("/etc/agent/token"), "second-token");
    }
    assert_ne!(
        fleet.host("node-a").unit_property("agent", "InvocationID"),
        first_run
    );
    fleet.reckon("A Secret is rotated", THREE_UPDATES).await;

    fleet.cluster.apply(max_pods("pods", 42)).await;
    fleet.wait_for_rollout().await;
    for (name, _) in fleet.hosts() {
        let has_new_capacity = |node: &_| json!(node)["status"]["capacity"]["pods"] == "42";
        fleet.cluster.wait_for_node(name, has_new_capacity).await;
    }
    fleet.reckon("The kubelet is tuned", THREE_UPDATES).await;
}

/// Step 3. A batch job holds up the drain of `node-b`. Meanwhile `node-d` replaces `node-c`.
pub(super) async fn a_node_joins_and_one_leaves_in_mid_rollout(fleet: &mut Fleet) {
    fleet.cluster.set_rollout_policy(policy()).await;
    // Step 1 has brought a file for which the new node must reboot as it joins.
    let has_motd = fleet
        .cluster
        .oc("get machineconfigs -o name")
        .await
        .contains("motd");
    fleet.cluster.apply(disruption_budget("batch", 1)).await;
    fleet.cluster.apply(batch_job_on("node-b")).await;
    fleet
        .cluster
        .oc("wait --for=condition=Ready --timeout=90s pod/batch")
        .await;
    let last_good = fleet.cluster.target("worker").await;

    let target = fleet
        .cluster
        .retarget_workers(motd("worker", "Wednesday"))
        .await;
    fleet.cluster.wait_until_done("node-a", &target).await;
    fleet.cluster.wait_for_node("node-b", is_cordoned).await;

    // The new node gets the config that is known to work, before the web server can get there.
    fleet.add_nodes(&["node-d"], Some(STARTUP_TAINT)).await;
    let is_open = |node: &_| !taint_keys(node).contains(&STARTUP_TAINT);
    let new_node = fleet.cluster.wait_for_node("node-d", is_open).await;
    assert!(is_done(&new_node, &last_good));
    assert_eq!(
        fleet.host("node-d").read("/etc/agent/token"),
        "second-token"
    );
    fleet.retire("node-c").await;

    assert_contains(&fleet.cluster.mco("status worker").await, "default/batch");
    fleet.cluster.oc("delete pod/batch").await;
    fleet.wait_for_rollout().await;
    for (_, host) in fleet.hosts() {
        assert_eq!(host.read("/etc/motd"), "Wednesday");
    }

    // The new node has also had an update to join, and the team has evicted one replica.
    let cost = Cost {
        updates: 4,
        drains: 3,
        evictions: 4,
        reboots: 3 + usize::from(has_motd),
    };
    fleet.reckon("A node joins and one leaves", cost).await;
}

/// Step 4. A typo reaches chrony's settings. From there on, the team uses only `kubectl mco`.
pub(super) async fn a_bad_change_stops_at_the_canary(fleet: &mut Fleet) {
    let good = fleet.cluster.target("worker").await;
    let before = describe_hosts(fleet);
    let with_typo = example("chrony").replace("makestep", "makestpe");
    let with_typo = fleet.cluster.write_file("chrony.yaml", with_typo);
    fleet.cluster.oc(&format!("apply -f {with_typo}")).await;

    let failure = fleet.cluster.mco_fails("wait --timeout=10m").await;
    assert_contains(&failure, "node-a");
    let status = fleet.cluster.mco("status worker").await;
    assert_contains_all(&status, &["node-a", "was undone", "chrony.service"]);
    let description = fleet.cluster.mco("describe node/node-a").await;
    assert_contains(&description, "Invalid directive");
    let history = fleet.cluster.config_history("worker").await;
    assert_eq!(history[1].config, good);
    let difference = fleet
        .cluster
        .mco_fails(&format!("diff {good} {}", history[0].config))
        .await;
    assert_contains(&difference, "+makestpe");

    fleet.cluster.mco("rollback worker").await;
    fleet.cluster.wait_until_all_run("worker", &good).await;
    let canary = fleet.host("node-a");
    assert_eq!(canary.unit_property("chrony", "ActiveState"), "active");
    assert_contains(&canary.read("/etc/chrony/chrony.conf"), "makestep");
    for name in ["node-b", "node-d"] {
        assert_same_lines(&before[name], &describe_host(fleet.host(name)));
    }
    // The canary was sent to the bad config, and back.
    fleet
        .reckon(
            "A bad change is undone",
            Cost {
                updates: 2,
                ..Cost::NOTHING
            },
        )
        .await;

    let mended = fleet.cluster.write_file("chrony.yaml", example("chrony"));
    fleet.cluster.oc(&format!("apply -f {mended}")).await;
    fleet.wait_for_rollout().await;
    fleet.reckon("Its typo is mended", Cost::NOTHING).await;
}

/// Step 5. The team turns patching on, and the security update asks for a reboot.
pub(super) async fn a_round_of_patching_reboots_each_node_once(fleet: &mut Fleet) {
    let mut policy = policy();
    policy["patching"] = json!({"updates": "Security", "every": "168h"});
    policy["reboots"] = json!({"whenRequired": true});

    fleet.cluster.set_rollout_policy(policy).await;
    fleet.wait_for_rollout().await;

    for (name, host) in fleet.hosts() {
        assert_eq!(host.version_of("libc"), "1.1-1", "{name}");
    }
    fleet
        .reckon(
            "The fleet is patched",
            Cost {
                updates: 0,
                ..THREE_REBOOTS
            },
        )
        .await;
}

/// Step 6.
pub(super) async fn reinstalling_changes_no_host(fleet: &mut Fleet) {
    let before = describe_hosts(fleet);
    let history = fleet.cluster.config_history("worker").await;

    fleet
        .helm
        .run(&format!("{HELM_UNINSTALL} --cascade=foreground --wait"))
        .await;
    assert_eq!(
        fleet
            .cluster
            .oc(&format!("get pods -n {NAMESPACE} -o name"))
            .await,
        ""
    );
    assert_hosts_are_unchanged(fleet, &before);

    // The operator reports the other name of the image only once the new controller has rendered.
    fleet
        .helm
        .run(&format!("{HELM_INSTALL} --set-string image.tag=2"))
        .await;
    fleet.wait_until_running("example.com/mco-rs:2").await;
    fleet.wait_for_rollout().await;
    assert_hosts_are_unchanged(fleet, &before);
    assert_eq!(fleet.cluster.config_history("worker").await, history);
    fleet
        .reckon("mco-rs is installed again", Cost::NOTHING)
        .await;

    // The new controller is at work, so it has had its chance to move a node.
    fleet
        .cluster
        .apply(token_secret("agent", "third-token"))
        .await;
    fleet.wait_for_rollout().await;
    fleet.reckon("It goes on working", THREE_UPDATES).await;
}

/// In the end, the team takes everything off its hosts.
pub(super) async fn one_command_releases_the_hosts(fleet: &mut Fleet) {
    let refusal = fleet.cluster.mco_fails("release-hosts --all").await;
    assert_contains(&refusal, "the daemon still runs on node");

    fleet.helm.run(HELM_UNINSTALL).await;
    let report = fleet.cluster.mco("release-hosts --all").await;

    assert_contains(&report, "Released 3 hosts");
    for (name, host) in fleet.hosts() {
        assert_same_lines(
            &without_remains(fleet.first_etc(name)),
            &without_remains(&describe_etc(host)),
        );
        assert_contains(&host.sh("passwd --status ops"), "ops L");
        host.sh(
            "test ! -e /var/lib/machine-config-daemon && test ! -e /home/ops/.ssh/authorized_keys",
        );
        assert_eq!(host.version_of("agent"), "");
        let annotations = json!(fleet.cluster.node(name).await.metadata.annotations);
        assert!(
            !annotations.to_string().contains("machineconfiguration"),
            "{annotations}"
        );
    }
    fleet.reckon("The hosts are released", Cost::NOTHING).await;
}

/// One canary goes first, and the others follow in the order of their names.
fn policy() -> Value {
    json!({"canary": {"nodes": 1, "soak": "2s"}, "order": {"byLabel": RACK}})
}

fn example(name: &str) -> String {
    std::fs::read_to_string(repository_folder().join(format!("examples/{name}.yaml"))).unwrap()
}

/// Writes the examples and a config for the team's own agent to one file, and returns its path.
fn write_everyday_configs(cluster: &Cluster) -> String {
    let agent = json!({
        "packages": [{"name": "agent"}],
        "units": [{"name": "agent.service", "text": AGENT_UNIT, "state": "started"}],
        "sysctls": {PORT_RANGE: "40000 60999"},
    });
    let mut documents = Vec::from(EXAMPLES.map(example));
    documents.push(node_config("agent", agent).to_string());
    cluster.write_file("configs.yaml", documents.join("\n---\n"))
}

fn batch_job_on(node: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "batch", "namespace": "default", "labels": {"app": "batch"}},
        "spec": {
            "nodeName": node,
            "terminationGracePeriodSeconds": 0,
            "containers": [{"name": "batch", "image": PAUSE_IMAGE}],
        },
    })
}

/// What a host has in `/etc`, its packages, and the run of each of its services.
fn describe_host(host: &Container) -> String {
    let services = "systemctl show --property=Id,InvocationID kubelet containerd chrony agent";
    let packages = host.versions_of("agent libc");
    format!("{}\n{packages}\n{}", describe_etc(host), host.sh(services))
}

fn describe_hosts(fleet: &Fleet) -> BTreeMap<&'static str, String> {
    fleet
        .hosts()
        .map(|(name, host)| (name, describe_host(host)))
        .collect()
}

#[track_caller]
fn assert_hosts_are_unchanged(fleet: &Fleet, before: &BTreeMap<&str, String>) {
    for (name, host) in fleet.hosts() {
        assert_same_lines(&before[name], &describe_host(host));
    }
}

/// Leaves out the paths of `/etc` that a release does not put back.
fn without_remains(description: &str) -> String {
    let remains = [
        // A patch is not taken back, and systemd notes that there was one.
        "./libc.conf",
        "./.updated",
        // apt keeps the config file of a package that it removes.
        "./agent.conf",
        // The kubelet that still runs has this empty folder in its flags.
        "./kubernetes/kubelet.conf.d",
    ];
    let is_remains = |line: &str| line.split(' ').any(|word| remains.contains(&word));
    let lines = description.lines().filter(|line| !is_remains(line));
    Vec::from_iter(lines).join("\n")
}
