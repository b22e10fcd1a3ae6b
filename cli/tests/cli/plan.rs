//! `plan`, against saved dumps.

use serde_json::{Value, json};

use crate::support::*;

const PREFIX: &str = "machineconfiguration.openshift.io";

/// A cluster of three control-plane nodes and five workers, in which these configs are rolled out.
struct Dump {
    folder: Folder,
    objects: Vec<Value>,
}

impl Dump {
    fn new(configs: &[Value], ours: bool) -> Self {
        let folder = Folder::new();
        let mut objects = [
            &["master", "worker"]
                .map(|role| machine_config(&format!("00-{role}"), role, json!({}))),
            configs,
        ]
        .concat();
        folder.save("sources.json", &objects);
        for (pool, count) in mco_crds::MachineConfigPool::built_in()
            .into_iter()
            .zip([3, 5])
        {
            let mut pool = json!(pool);
            let name = pool["metadata"]["name"].as_str().unwrap().to_owned();
            let rendered = folder
                .mco(&format!("render -p {name} -f sources.json -o json"))
                .exits(0)
                .json();
            let target = &rendered["metadata"]["name"];
            pool["spec"]["configuration"] = json!({"name": target});
            pool["spec"]["maxUnavailable"] = 2.into();
            if ours {
                pool["metadata"]["annotations"] = json!({"mco-rs.dev/rendered-from": json!({"config": target, "controllerConfig": {}}).to_string()});
            }
            objects.extend((0..count).map(|index| {
                let role = if name == "master" { "control-plane" } else { "worker" };
                let annotations = json!({format!("{PREFIX}/state"): "Done", format!("{PREFIX}/currentConfig"): target, format!("{PREFIX}/desiredConfig"): target});
                let labels = json!({format!("node-role.kubernetes.io/{role}"): ""});
                json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": format!("{name}-{index}"), "labels": labels, "annotations": annotations}})
            }));
            objects.extend([pool, rendered]);
        }
        Self { folder, objects }
    }

    fn edit(&mut self, name: &str) -> &mut Value {
        self.objects
            .iter_mut()
            .find(|object| object["metadata"]["name"] == name)
            .unwrap()
    }

    fn run(&self, words: &str) -> Run {
        self.folder.save("dump.json", &self.objects);
        self.folder.mco(&format!("{words} --dump dump.json"))
    }

    fn apply(&self, objects: &[Value], flags: &str) -> Run {
        self.folder.save("new.json", objects);
        self.run(format!("plan -f new.json {flags}").trim_end())
    }
}

fn waves(plan: &Value) -> Value {
    let nodes = plan["pools"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|pool| pool["nodes"].as_array().unwrap());
    nodes
        .map(|node| (node["name"].as_str().unwrap(), node["wave"].clone()))
        .collect()
}

#[test]
fn it_names_the_changes_the_action_and_the_waves() {
    let dump = Dump::new(&[], true);
    let run = dump.run("plan -f examples/chrony.yaml").exits(1);
    let expected = "
  + /etc/chrony.conf  reboot  file, mode 0644, owner root:root

  Action: reboot, because of /etc/chrony.conf
  Nodes:  5, at most 2 at a time, in 3 waves
    wave 1: worker-0, worker-1
    wave 2: worker-2, worker-3
    wave 3: worker-4

Plan: 1 pool and 5 nodes to update, 5 to reboot.
";
    assert!(
        run.out.starts_with("Pool worker: rendered-worker-")
            && run.out.ends_with(expected)
            && run.err.is_empty(),
        "{run:?}"
    );
    let with_policy =
        dump.run("plan -f examples/chrony.yaml -f examples/disruption-policy.yaml --diff");
    with_policy.exits(1).says(&[
        "Action: restart chronyd.service, because of",
        "+makestep 1.0 3",
        "0 to reboot",
    ]);
}

#[test]
fn json_output_is_as_documented() {
    let dump = Dump::new(&[], true);
    let mut plan = dump
        .apply(
            &[file("a", "/etc/containers/policy.json", 0o644, "{}\n")],
            "-o json",
        )
        .exits(1)
        .json();
    let mut pool = plan["pools"].take()[0].take();
    assert_eq!(
        plan,
        json!({"changed": true, "pools": null, "deletedPools": [], "warnings": []})
    );
    let (from, actions) = (
        pool["from"].take(),
        json!([{"type": "reload", "unit": "crio.service"}]),
    );
    assert_ne!(pool["to"].take(), from);
    let node = json!({
        "name": "worker-0", "from": from, "joinsFrom": null, "wave": 1, "canary": false, "held": false,
        "disruption": "reload", "actions": actions,
    });
    assert_eq!(pool["nodes"].take()[0], node);
    let item = json!({"type": "path", "name": "/etc/containers/policy.json"});
    let change = json!({
        "change": "added", "item": item, "before": null, "after": {"type": "file", "mode": "0644", "owner": "root:root"},
        "contents": "text", "diff": "@@ -0,0 +1 @@\n+{}\n", "disruption": "reload", "actions": actions,
    });
    assert_eq!(
        pool,
        json!({
            "name": "worker", "from": null, "to": null, "paused": false, "atOnce": 2, "waves": 3, "nodes": null,
            "disruption": "reload", "actions": actions, "causes": [item], "changes": [change], "policy": null,
        })
    );
}

#[test]
fn exit_statuses_are_those_of_kubectl_diff() {
    let existing = [file("50-a", "/a", 0o644, "a")];
    let dump = Dump::new(&existing, true);
    dump.apply(&existing, "")
        .exits(0)
        .says(&["No node changes"]);
    dump.apply(&[file("10-loses", "/a", 0o644, "b")], "")
        .exits(0);
    dump.run("plan --delete mc/absent")
        .exits(0)
        .says(&["does not have it"]);
    dump.run("plan --delete mc/50-a").exits(1).says(&["- /a"]);
    dump.apply(&[], "--delete sources.json")
        .exits(2)
        .says(&["no MachineConfigs found"]);
    dump.apply(&[file("50-a", "a", 0o644, "")], "")
        .exits(2)
        .says(&["new.json:", "relative"]);
    dump.apply(&[machine_config("f", "worker", json!({"fips": true}))], "")
        .exits(2)
        .says(&["running node"]);
    dump.folder
        .mco("plan -f examples")
        .exits(2)
        .says(&["kubeconfig", "--dump"]);
    dump.folder.mco("plan").exits(2);
}

#[test]
fn a_broken_config_in_the_cluster_matters_only_to_its_own_pools() {
    let mut dump = Dump::new(&[], true);
    dump.objects.push(file("broken", "relative", 0o644, ""));
    dump.apply(
        &[machine_config(
            "m",
            "master",
            json!({"kernelArguments": ["a"]}),
        )],
        "",
    )
    .exits(1)
    .never_says("broken");
    dump.run("plan -f examples/chrony.yaml")
        .exits(2)
        .says(&["MachineConfig/broken"]);
    dump.run("plan -f examples/chrony.yaml --delete mc/broken")
        .exits(1);
}

#[test]
fn waves_follow_zones_health_and_the_control_plane_cap() {
    let mut dump = Dump::new(&[], true);
    dump.edit("worker-4")["metadata"]["labels"]["topology.kubernetes.io/zone"] = "a".into();
    dump.edit("worker-1")["spec"] = json!({"unschedulable": true});
    dump.edit("worker-2")["metadata"]["annotations"] = json!({});
    dump.edit("master")["spec"]["paused"] = true.into();
    let both = ["master", "worker"]
        .map(|role| machine_config(role, role, json!({"kernelArguments": ["a"]})));
    let expected = json!({"master-0": 1, "master-1": 2, "master-2": 3, "worker-4": 1, "worker-0": 2, "worker-3": 3, "worker-1": null});
    assert_eq!(waves(&dump.apply(&both, "-o json").json()), expected);
    dump.apply(&both, "").says(&[
        "at most 1 at a time, in 3 waves, once the pool is unpaused",
        "recover: worker-1",
    ]);
}

#[test]
fn nodes_that_change_pools_are_planned_from_their_own_config() {
    let mut dump = Dump::new(&[], true);
    dump.edit("worker-3")["metadata"]["labels"]["node-role.kubernetes.io/infra"] = "".into();
    let words = [
        "Pool infra is new",
        "wave 1: worker-3 (from worker)",
        "1 pool and 1 node to update, 1 to reboot",
    ];
    dump.run("plan -f examples/infra-pool.yaml")
        .exits(1)
        .says(&words);

    let mut twin = mco_manifests::read(&[examples()], false)
        .get(mco_manifests::Kind::MachineConfigPool, "infra")
        .unwrap()
        .value
        .clone();
    twin["metadata"]["name"] = "twin".into();
    dump.apply(std::slice::from_ref(&twin), "")
        .exits(1)
        .says(&["1 node to update, 0 to reboot"]);
    dump.apply(&[twin], "-f examples/infra-pool.yaml")
        .says(&["worker-3 would be in the custom pools infra and twin"]);
}

#[test]
fn unpausing_a_pool_shows_the_rollout_that_it_was_holding() {
    let mut dump = Dump::new(&[file("50-a", "/a", 0o644, "a")], true);
    let unpause = [object(
        "MachineConfigPool",
        "worker",
        json!({"paused": false}),
    )];
    dump.edit("worker")["spec"]["paused"] = true.into();
    dump.apply(&unpause, "").exits(0);
    for key in ["currentConfig", "desiredConfig"] {
        dump.edit("worker-2")["metadata"]["annotations"][format!("{PREFIX}/{key}")] = "none".into();
    }
    dump.apply(&unpause, "")
        .exits(1)
        .says(&["wave 1: worker-2 (reboot)", "1 node to update, 1 to reboot"]);
}

#[test]
fn on_openshift_it_warns_where_that_operator_would_differ() {
    let mut dump = Dump::new(&[file("50-a", "/a", 0o644, "a")], false);
    let image = "example.com/os@sha256:1";
    let target = dump.edit("worker")["spec"]["configuration"]["name"]
        .as_str()
        .unwrap()
        .to_owned();
    dump.edit(&target)["spec"]["osImageURL"] = image.into();

    let respelled = ignition(
        "50-a",
        json!({"storage": {"files": [{"path": "/a", "mode": 0o644, "contents": {"source": "data:;base64,YQ=="}}]}}),
    );
    dump.apply(&[respelled], "")
        .exits(0)
        .says(&["may reboot nodes over: /a"])
        .never_says("osImageURL");
    dump.apply(
        &[ignition(
            "d",
            json!({"storage": {"directories": [{"path": "/d"}]}}),
        )],
        "",
    )
    .exits(1)
    .says(&["OpenShift refuses"]);
    let masters = dump
        .apply(
            &[machine_config(
                "m",
                "master",
                json!({"kernelArguments": ["a"]}),
            )],
            "-o json",
        )
        .json();
    assert_eq!(
        waves(&masters),
        json!({"master-0": 1, "master-1": 1, "master-2": 2})
    );
}

#[test]
fn the_other_commands_read_a_dump_too() {
    let dump = Dump::new(&[file("50-a", "/a", 0o644, "old\n")], true);
    dump.run("explain /a").exits(0).says(&["50-a"]);
    dump.run("render").exits(0).says(&["/a"]);
    dump.run("diff mcp/master mcp/worker")
        .exits(1)
        .says(&["+old"]);
    dump.folder
        .save("new.json", &[file("50-a", "/a", 0o644, "new\n")]);
    dump.run("diff -f new.json")
        .exits(1)
        .says(&["diff mc/50-a new.json", "-old\n+new"]);
    dump.run("diff mc/50-a new.json").exits(1);
    dump.run("diff mc/absent new.json")
        .exits(2)
        .says(&["no MachineConfig \"absent\""]);
}
