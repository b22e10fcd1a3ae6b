//! Templates, whose output differs from node to node.

use serde_json::{Value, json};

use super::dump_with;
use crate::support::{node_config, object_of};

const RACK: &str = "rack {{ node.labels.rack }}\n";

fn template(text: &str) -> Value {
    let file = json!({"path": "/etc/rack", "template": text, "onChange": {"reboot": true}});
    node_config("base", json!({"files": [file]}))
}

fn node(name: &str, metadata_key: &str, entries: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, metadata_key: entries}})
}

#[test]
fn nodes_are_grouped_by_their_diffs() {
    let dump = dump_with(&[]);

    let pool = dump.plan_of_workers(&[template(RACK)]);

    assert_eq!(
        pool["outcomes"][0]["nodes"],
        json!(["worker-0", "worker-1", "worker-2"])
    );
    assert_eq!(
        pool["outcomes"][1]["outputs"][0]["diff"],
        "@@ -0,0 +1 @@\n+rack b\n"
    );
    for command in ["plan --diff", "plan --diff -o markdown", "diff"] {
        dump.mco(&format!("{command} -f new.json"))
            .assert_exit(1)
            .assert_prints(&["2 nodes (worker-3, worker-4): reboot", "+rack b"]);
    }
}

#[test]
fn only_a_changed_output_costs_an_action() {
    let dump = dump_with(&[template(RACK)]);

    dump.plan(&[template("rack {{node.labels['rack']}}\n")])
        .assert_exit(1)
        .assert_prints(&["Action: no action", "0 to reboot"]);
    dump.plan(&[template(
        "rack {{ node.labels.rack | replace('b', 'c') }}\n",
    )])
    .assert_prints(&[
        "Action: reboot",
        "3 nodes (worker-0, worker-1, worker-2): no action",
        "2 to reboot",
    ]);
}

#[test]
fn nodes_share_no_plan_if_it_depends_on_what_their_output_says() {
    let containerd_config = "version = 2\n\
        [plugins.'io.containerd.grpc.v1.cri'.registry]\n\
        {% if node.labels.rack == 'a' %}config_path = '/etc/containerd/certs.d'{% endif %}\n";
    let spec = json!({
        "files": [{"path": "/etc/containerd/config.toml", "template": containerd_config}],
        "registryMirrors": [{"registry": "quay.io", "mirrors": ["https://mirror.example.com"]}],
    });

    let pool = dump_with(&[]).plan_of_workers(&[node_config("base", spec)]);

    let outcomes = &pool["outcomes"];
    assert_eq!(outcomes[0]["nodes"], json!(["worker-3", "worker-4"]));
    let refusal = outcomes[0]["refusals"][0].as_str().unwrap();
    assert!(refusal.contains("sets no config_path"), "{refusal}");
    assert_eq!(outcomes[1]["refusals"], json!([]));
}

#[test]
fn an_undefined_value_is_an_error_that_names_the_nodes() {
    let mut dump = dump_with(&[]);
    for name in ["worker-1", "worker-4"] {
        dump.object_mut(name)["metadata"]["labels"] = json!({});
    }

    dump.plan(&[template(RACK)]).assert_exit(2).assert_prints(&[
        "NodeConfig/base: spec.files[0]",
        "fails on 2 nodes (worker-1, worker-4)",
        "is undefined",
        "new.json:",
    ]);
    dump.mco("diff -f new.json").assert_exit(2);
    dump.mco("render --node worker-1 -f new.json")
        .assert_exit(1)
        .assert_prints(&["is undefined"]);
}

#[test]
fn a_template_that_needs_unpublished_facts_is_not_previewed() {
    let mut for_masters = template("{{ host.distribution }}");
    for_masters["spec"]["pools"] = json!(["master"]);

    dump_with(&[])
        .plan(&[for_masters])
        .assert_exit(3)
        .assert_prints(&["3 nodes (master-0"]);
}

#[test]
fn an_edited_node_takes_a_turn_if_its_output_changes() {
    let dump = dump_with(&[template(
        "{{ node.labels.rack }} {{ node.annotations.row | default('') }}",
    )]);

    dump.plan(&[node("worker-0", "labels", json!({"other": "z"}))])
        .assert_exit(0);
    dump.plan(&[node("worker-0", "labels", json!({"rack": null}))])
        .assert_exit(2);
    for edit in [
        node("worker-0", "labels", json!({"rack": "z"})),
        node("worker-0", "annotations", json!({"row": "7"})),
    ] {
        let pool = dump.plan_of_workers(&[edit]);
        assert_eq!(pool["to"], pool["from"]);
        assert_eq!(pool["nodes"].as_array().unwrap().len(), 1);
        assert_eq!(pool["nodes"][0]["refresh"], true);
        dump.mco("plan -f new.json")
            .assert_prints(&["the output of its templates changes", "1 to reboot"]);
    }
}

#[test]
fn refreshes_follow_the_canary_and_the_budget() {
    let mut dump = dump_with(&[template(RACK)]);
    let canary = json!({"canary": {"nodes": 1, "soak": "1h"}});
    let policy = object_of("mco-rs.dev/v1alpha1", "RolloutPolicy", "worker", canary);
    dump.objects.push(policy);
    let names = ["worker-0", "worker-1", "worker-2", "worker-3"];
    let edits = names.map(|name| node(name, "labels", json!({"rack": "z"})));

    let waves = json!({"worker-0": 1, "worker-1": 2, "worker-2": 2, "worker-3": 3});
    assert_eq!(dump.planned_waves(&edits), waves);
    let pool = dump.plan_of_workers(&edits);
    assert_eq!(pool["nodes"][0]["canary"], true);
    assert_eq!(pool["nodes"][1]["canary"], false);

    // A cordoned node takes up half of the budget.
    dump.object_mut("worker-4")["spec"] = json!({"unschedulable": true});
    let waves = json!({"worker-0": 1, "worker-1": 2, "worker-2": 3, "worker-3": 4});
    assert_eq!(dump.planned_waves(&edits), waves);
}

#[test]
fn the_output_of_a_private_template_is_shown_only_on_request() {
    let mut private = template(RACK);
    private["spec"]["files"][0]["mode"] = json!("0600");
    let dump = dump_with(&[]);

    dump.plan_with_flags(&[private], "--diff")
        .assert_exit(1)
        .assert_omits("rack a");
    dump.mco("plan -f new.json -o json").assert_omits("rack a");
    dump.mco("render --node worker-0 -f new.json")
        .assert_exit(0)
        .assert_omits("rack a");
    dump.mco("plan -f new.json --diff --show-secrets")
        .assert_prints(&["+rack a"]);
}

#[test]
fn the_text_stays_short_if_every_node_differs() {
    let mut dump = dump_with(&[]);
    dump.object_mut("worker")["spec"]["maxUnavailable"] = json!("20%");
    let mut node = dump.object_mut("worker-0").clone();
    for index in 5..5000 {
        node["metadata"]["name"] = json!(format!("worker-{index}"));
        dump.objects.push(node.clone());
    }

    let plan = dump
        .plan_with_flags(&[template("{{ node.name }}\n")], "--diff")
        .assert_exit(1);

    assert!(plan.stdout.lines().count() < 100, "{}", plan.stdout);
    plan.assert_prints(&["and 4990 more outcomes on 4990 nodes", "5000 to reboot"]);
}

#[test]
fn one_node_is_rendered_with_its_values_and_the_files_of_its_host() {
    let mut config = template("{{ node.labels.rack }} {{ host.os.id }}\n");
    config["spec"]["sysctls"] = json!({"vm.swappiness": 1});
    config["spec"]["registryMirrors"] =
        json!([{"registry": "docker.io", "mirrors": ["https://m.example.com"]}]);
    let dump = dump_with(&[config]);

    dump.mco("render --node worker-4")
        .assert_exit(0)
        .assert_omits("warning")
        .assert_prints(&[
            "Node worker-4 in pool worker",
            "(from NodeConfig/base)\nb debian\n",
            "vm.swappiness = 1",
            "/etc/containerd/certs.d/docker.io/hosts.toml",
        ]);
    assert_eq!(
        dump.mco("render --node worker-0 -o json").json()["items"][0]["text"],
        "a debian\n"
    );
    dump.mco("render --node master-0")
        .assert_prints(&["It sets nothing."]);
    dump.mco("render --node other")
        .assert_exit(1)
        .assert_prints(&["no node \"other\""]);
}
