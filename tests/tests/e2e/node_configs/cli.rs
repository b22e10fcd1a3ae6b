//! What `kubectl mco` says of NodeConfigs, beside a real controller.

use mco_crds::names::NAMESPACE;
use mco_crds::names::annotation::REFRESH;
use serde_json::{Value, json};

use super::{long_canary, read_on_each, wait_for_reason};
use crate::support::*;

const TOKEN: &str = "/etc/token";
const UNSEEN: &str = "waiting for the controller to see the change of";

fn texts(motd: &str) -> Value {
    config_map(NAMESPACE, "texts", json!({"motd": motd}))
}

/// A NodeConfig with one file of its own, one from a ConfigMap and one from a Secret.
fn base(issue: &str) -> Value {
    let files = json!([
        {"path": "/etc/issue", "text": issue},
        {"path": "/etc/motd", "configMapKeyRef": {"name": "texts", "key": "motd"}},
        token_file(TOKEN, "agent"),
    ]);
    node_config("base", json!({"files": files}))
}

/// One real worker, and the ConfigMap and the Secret of [`base`].
async fn start() -> (RealNode, Programs, Cluster) {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let node = cluster.add_real_node("real-0").await;
    let programs = cluster.start_programs().await;
    cluster.apply_server_side(texts("one")).await;
    cluster.apply(token_secret("agent", "xyzzy")).await;
    (node, programs, cluster)
}

/// Makes a change while no controller runs, and checks that `wait` waits for `object`. Then starts
/// the controller, and returns at the moment at which `wait` succeeds.
async fn wait_across_outage(
    cluster: &Cluster,
    programs: &mut Programs,
    wait: &str,
    object: &str,
    change: impl Future,
) {
    programs.controller.terminate().await.unwrap();
    change.await;
    cluster.wait_for_condition("worker", "Updated").await;

    let mut cli = cluster.start_mco(wait);
    wait_for_log(&cli, &format!("pool worker: {UNSEEN} {object}")).await;
    programs.controller = cluster.start_controller("1");
    assert!(cli.exited().await.unwrap().success(), "{}", cli.log());
}

/// The objects that `history` blames for the workers' newest config.
async fn newest_causes(cluster: &Cluster) -> Vec<String> {
    let history = cluster.config_history_json("worker").await;
    let mut objects = Vec::new();
    for change in history[0]["changes"].as_array().unwrap() {
        for cause in change["causedBy"].as_array().unwrap() {
            objects.push(cause["object"].as_str().unwrap().to_owned());
        }
    }
    objects.dedup();
    objects
}

#[tokio::test]
async fn wait_outlasts_each_change_that_the_controller_has_not_seen_and_history_names_its_cause() {
    let (node, mut programs, cluster) = start().await;
    let read = |path| node.host.read(path).unwrap_or_default();
    let (programs, base_object) = (&mut programs, "NodeConfig base");

    let create = cluster.apply(base("first"));
    wait_across_outage(&cluster, programs, "wait", base_object, create).await;
    assert_eq!(read("/etc/issue"), "first");
    assert_eq!(newest_causes(&cluster).await, ["NodeConfig/base"]);
    let explanation = cluster.mco(&format!("explain {TOKEN}")).await;
    assert_contains(&explanation, "NodeConfig/base");

    let wait = format!("wait -f {}", cluster.write_json("base.json", &base("next")));
    let edit = cluster.apply(base("next"));
    wait_across_outage(&cluster, programs, &wait, base_object, edit).await;
    assert_eq!(read("/etc/issue"), "next");

    let edit_config_map = cluster.apply_server_side(texts("two"));
    wait_across_outage(&cluster, programs, "wait", base_object, edit_config_map).await;
    assert_eq!(read("/etc/motd"), "two");
    assert_eq!(newest_causes(&cluster).await, ["NodeConfig/base"]);

    let rotate = cluster.apply(token_secret("agent", "plugh"));
    wait_across_outage(&cluster, programs, "wait", "Secret agent", rotate).await;
    assert_eq!(read(TOKEN), "plugh");
    let causes = newest_causes(&cluster).await;
    assert_eq!(causes, ["NodeConfig/base", "Secret/agent"]);

    let delete = cluster.oc("delete nodeconfig base");
    wait_across_outage(&cluster, programs, "wait", base_object, delete).await;
    assert_eq!(node.host.read(TOKEN), None);
    assert_eq!(newest_causes(&cluster).await, ["NodeConfig/base"]);
}

#[tokio::test]
async fn wait_looks_at_the_pools_of_its_files_and_fails_with_a_refusal() {
    let (node, _programs, cluster) = start().await;
    let file = cluster.write_json("base.json", &base("first"));
    let unapplied = cluster
        .mco_fails(&format!("wait -f {file} --timeout 0s"))
        .await;
    assert_contains(&unapplied, "waiting for NodeConfig base to be applied");

    let spec = json!({"pools": ["master"], "files": [token_file(TOKEN, "missing")]});
    cluster.apply(node_config("broken", spec)).await;
    cluster.apply(base("first")).await;
    let done = cluster.mco(&format!("wait -f {file}")).await;
    assert!(!done.contains("pool master"), "{done}");

    let refusal = wait_for_reason(&cluster, "broken", "Accepted", "Refused").await;
    let failed = cluster.mco_fails("wait").await;
    assert_contains_all(&failed, &["NodeConfig broken is refused", &refusal.message]);

    let rotated = token_secret("agent", "plugh");
    let wait = format!("wait -f {}", cluster.write_json("secret.json", &rotated));
    let unapplied = cluster.mco_fails(&format!("{wait} --timeout 0s")).await;
    assert_contains(&unapplied, "waiting for Secret agent to be applied");
    cluster.apply(rotated).await;
    cluster.mco(&wait).await;
    assert_eq!(node.host.read(TOKEN).unwrap(), "plugh");

    // A pool that loses a NodeConfig is concerned too.
    cluster.oc("delete nodeconfig broken").await;
    cluster.pause("worker").await;
    let mut moved = base("first");
    moved["spec"]["pools"] = json!(["master"]);
    let wait = format!("wait -f {}", cluster.write_json("moved.json", &moved));
    cluster.retarget_workers(moved).await;
    cluster.mco("wait master").await;
    let paused = cluster.mco_fails(&format!("{wait} --timeout 0s")).await;
    assert_contains_all(&paused, &["pool worker:", "It is paused"]);
}

#[tokio::test]
async fn an_account_with_few_rights_can_wait_and_is_told_what_it_cannot_see() {
    let (node, mut programs, cluster) = start().await;
    let least = ["machineconfigs", "machineconfigpools", "nodes"];
    let nobody = cluster.let_nobody_list(&least).await;
    let with_text = |text| {
        let files = json!([{"path": "/etc/issue", "text": text}, token_file(TOKEN, "agent")]);
        node_config("base", json!({"files": files}))
    };

    // The file stands in for the NodeConfig that the account may not list.
    for text in ["first", "next"] {
        let file = cluster.write_json("base.json", &with_text(text));
        let wait = format!("wait -f {file} {nobody}");
        let apply = cluster.apply(with_text(text));
        wait_across_outage(&cluster, &mut programs, &wait, "NodeConfig base", apply).await;
        assert_eq!(node.host.read("/etc/issue").unwrap(), text);
    }
    let notes = cluster.mco(&format!("wait {nobody}")).await;
    let denied = ["may not list nodeconfigs", "may not get Secret agent"];
    assert_contains_all(&notes, &denied);

    let broken = node_config("base", json!({"files": [token_file(TOKEN, "missing")]}));
    let file = cluster.write_json("broken.json", &broken);
    cluster.apply(broken).await;
    let failed = cluster.mco_fails(&format!("wait -f {file} {nobody}")).await;
    assert_contains(&failed, "Secret missing does not exist");

    // With the NodeConfig's status, a change of its spec is seen even if no value may be read.
    cluster.apply(base("next")).await;
    wait_for_reason(&cluster, "base", "Applied", "RolledOut").await;
    cluster.let_nobody_list(&["nodeconfigs"]).await;
    let (wait, apply) = (format!("wait {nobody}"), cluster.apply(base("last")));
    wait_across_outage(&cluster, &mut programs, &wait, "NodeConfig base", apply).await;
    assert_eq!(node.host.read("/etc/issue").unwrap(), "last");
}

#[tokio::test]
async fn plan_names_the_canary_of_a_refresh_and_wait_counts_a_refresh_once_it_is_asked_for() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let mut nodes = cluster.add_real_nodes(2).await;
    let _programs = cluster.start_programs().await;
    let file = json!({"path": "/etc/rack", "template": "{{ node.labels.rack | default('a') }}"});
    let config = node_config("rack", json!({"files": [file]}));
    cluster.apply(config).await;
    cluster.mco("wait").await;
    cluster.set_rollout_policy(long_canary()).await;

    // A daemon that does not run cannot ask, and nothing else shows what its host has.
    for node in &mut nodes {
        node.daemon.terminate().await.unwrap();
    }
    let edits = ["real-0", "real-1"].map(|name| {
        let metadata = json!({"name": name, "labels": {"rack": "b"}});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata})
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "items": edits});
    let preview = cluster.plan(list, PLAN_NODES_CHANGE).await;
    assert_contains_all(&preview, &["in 2 waves", "real-0 (canary"]);
    for node in &nodes {
        cluster.label(&node.name, json!({"rack": "b"})).await;
    }
    cluster.mco("wait worker").await;

    cluster.pause("worker").await;
    for node in &mut nodes {
        node.daemon = cluster.start_daemon(&node.host, &[]);
        let has_asked = |node: &_| annotation_of(node, REFRESH) == "requested";
        cluster.wait_for_node(&node.name, has_asked).await;
    }
    let waiting = cluster.mco_fails("wait worker --timeout 0s").await;
    assert_contains(&waiting, "of 2 nodes updated. It is paused");

    cluster.resume("worker").await;
    cluster.wait_for_policy("Soaking", "").await;
    assert_eq!(read_on_each(&nodes, "/etc/rack"), ["b", "a"]);
}

#[tokio::test]
async fn a_host_is_the_same_after_its_machine_configs_are_converted() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let node = cluster.add_real_node("real-0").await;
    let _programs = cluster.start_programs().await;
    cluster.set_action_for_etc("None").await;
    node.host.write("/etc/motd", "the host's own\n").unwrap();
    let pristine = node.host.tree().unwrap();

    let mut script = file("/etc/tools/run", "#!/bin/sh\necho {{ no template }}");
    script["mode"] = json!(0o750);
    let storage = json!({
        "files": [script, file("/etc/empty", "")],
        "directories": [{"path": "/etc/private", "mode": 0o700}],
        "links": [{"path": "/etc/run", "target": "/etc/tools/run"}],
    });
    let tools = worker_config("50-tools", json!({"storage": storage}));
    cluster.apply(tools).await;
    cluster.apply(motd("worker", "hello")).await;
    cluster.mco("wait").await;
    let before = node.host.tree().unwrap();
    assert_eq!(node.motd().unwrap(), "hello");

    // The notes on standard error must stay out of the file.
    let mut convert = cluster.sandbox.command("kubectl-mco").unwrap();
    convert.env("KUBECONFIG", cluster.sandbox.plane.kubeconfig("admin"));
    convert.args(["convert", "50-tools", "50-worker-motd"]);
    let output = tokio::process::Command::from(convert)
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{}", printed_text(&output));
    let converted = cluster.write_file("converted.yaml", output.stdout);

    cluster.oc(&format!("apply -f {converted}")).await;
    for name in ["50-tools", "50-worker-motd"] {
        wait_for_reason(&cluster, name, "Accepted", "Refused").await;
    }
    cluster.oc("delete mc 50-tools 50-worker-motd").await;
    cluster.mco(&format!("wait -f {converted}")).await;
    assert_eq!(node.host.tree().unwrap(), before);
    let explanation = cluster.mco("explain /etc/tools/run").await;
    assert_contains(&explanation, "NodeConfig/50-tools");

    // What the MachineConfig had replaced is still known.
    cluster.oc("delete nodeconfig --all").await;
    cluster.mco("wait").await;
    assert_eq!(node.host.tree().unwrap(), pristine);
}
