//! What the CLI and `bootstrap` predict is what the controller then does.

use std::path::{Path, PathBuf};
use std::process::Output;

use mco_crds::names::{self, label};
use serde_json::{Value, json};

use crate::support::*;

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples")
}

/// Lets the account `nobody` list these resources, and nothing else.
async fn let_read(world: &World, role: &str, resources: &[&str]) {
    let rules = json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["list"]}]);
    world.apply(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": role}, "rules": rules})).await;
    world
        .oc(&format!(
            "create clusterrolebinding {role} --clusterrole={role} --user=nobody"
        ))
        .await;
    let question = ["auth", "can-i", "list", resources[0], "--as=nobody"];
    mco_tests::eventually("the right to apply", async || {
        Ok(world.sandbox.oc(question).await.ok())
    })
    .await
    .unwrap();
}

/// Runs `oc mco`, which finds the plugin in `PATH`, as `nobody`.
async fn mco(world: &World, words: &str) -> Output {
    let mut command = tokio::process::Command::new(world.sandbox.plane.client_program());
    command
        .env_clear()
        .env(
            "PATH",
            mco_tests::binary("kubectl-mco").unwrap().parent().unwrap(),
        )
        .current_dir(world.sandbox.plane.folder());
    command
        .env("HOME", world.sandbox.plane.folder())
        .env("KUBECONFIG", world.sandbox.plane.kubeconfig("nobody"));
    command
        .arg("mco")
        .args(words.split(' '))
        .output()
        .await
        .unwrap()
}

fn said(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stderr[..], &output.stdout].concat()).into()
}

/// Plans a change against the cluster and against a dump of it, makes it, and holds the outcome against the plan.
async fn plan_then(world: &World, flags: &str, command: &str) -> Value {
    let planned = mco(world, &format!("plan -o json {flags}")).await;
    assert_eq!(planned.status.code(), Some(1), "{}", said(&planned));
    let plan: Value = serde_json::from_slice(&planned.stdout).unwrap();
    let dump = world
        .sandbox
        .file(
            "dump.yaml",
            world
                .oc("get mc,mcp,controllerconfig,machineconfiguration,nodes -o yaml")
                .await,
        )
        .unwrap();
    assert_eq!(
        said(
            &mco(
                world,
                &format!("plan -o json {flags} --dump {}", dump.display())
            )
            .await
        ),
        said(&planned)
    );

    world.oc(command).await;
    let mut predicted = Vec::new();
    for pool in plan["pools"].as_array().unwrap() {
        let (name, target) = (pool["name"].as_str().unwrap(), pool["to"].as_str().unwrap());
        world
            .status_where(name, |status| status.configuration.name == target)
            .await;
        for node in pool["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|node| node["name"].as_str().unwrap())
        {
            world.aimed(node, target).await;
            predicted.push((node.to_owned(), target.to_owned()));
        }
        world.condition(name, "Updated", true).await;
        let rendered: Value = serde_json::from_slice(
            &mco(world, &format!("render -o json -p {name}"))
                .await
                .stdout,
        )
        .unwrap();
        assert_eq!(rendered["spec"], json!(world.config(target).await.spec));
    }
    let mut updates = world.fleet.take_history().await.unwrap().updates;
    // Pools roll side by side, so only the order within each is predicted.
    for list in [&mut updates, &mut predicted] {
        list.sort_by(|a, b| a.1.cmp(&b.1));
    }
    assert_eq!(updates, predicted);
    plan
}

#[tokio::test]
async fn what_plan_predicts_with_a_read_only_account_is_what_happens() {
    let world = World::new(1, 2).await;
    world
        .fleet
        .add("worker-zoned", &[(label::ZONE, "a")])
        .await
        .unwrap();
    world
        .fleet
        .add("worker-infra", &[("node-role.kubernetes.io/infra", "")])
        .await
        .unwrap();
    world.set_os_image("1", "os-1").await;
    let templates = world.templates("common/files/etc/release", "{{ release }}");
    let _running = world.run(&["--settle=2s", &templates]).await;
    let all = format!("-f {}", examples().display());

    assert_says(
        &said(&mco(&world, &format!("plan {all}")).await),
        &["may not list machineconfigs"],
    );
    let_read(
        &world,
        "least",
        &["machineconfigs", "machineconfigpools", "nodes"],
    )
    .await;
    assert_says(
        &said(&mco(&world, &format!("plan {all}")).await),
        &["built-in disruption policy is assumed", "4 to reboot"],
    );
    let_read(
        &world,
        "rest",
        &["controllerconfigs", "machineconfigurations"],
    )
    .await;

    plan_then(&world, &all, &format!("apply {all}")).await;
    let again = mco(&world, &format!("plan {all}")).await;
    assert_eq!(
        (again.status.code(), said(&again)),
        (Some(0), "No node changes.\n".into())
    );

    let deleted = plan_then(
        &world,
        "--delete mc/50-worker-chrony",
        "delete mc/50-worker-chrony",
    )
    .await;
    assert_eq!(
        deleted["pools"][1]["actions"],
        json!([{"type": "restart", "unit": "chronyd.service"}]),
        "the cluster's own policy"
    );
    plan_then(&world, "--delete mcp/infra", "delete mcp/infra").await;

    // `oc apply` keeps a field that it did not set itself, so the plan must too.
    let before = world.target("worker").await;
    world
        .oc(r#"patch mc/50-worker-sysctl --type=merge -p {"spec":{"kernelType":"realtime"}}"#)
        .await;
    world.rolled_out("worker", &before).await;
    world.updated_nodes().await;
    std::fs::write(
        world.sandbox.plane.folder().join("tricky"),
        "yes\n0644\n\t\"é\" \\ #\n",
    )
    .unwrap();
    let arguments = [
        "on",
        "1e3",
        "0x1f",
        "1_000",
        "12:30",
        "~",
        "2026-01-01",
        "0o17",
        "=",
        "<<",
    ]
    .map(|argument| format!("--kernel-arg {argument}"));
    let created = mco(
        &world,
        &format!(
            "create 50-worker-sysctl --file /etc/tricky=tricky {}",
            arguments.join(" ")
        ),
    )
    .await;
    let file = format!(
        "-f {}",
        world
            .sandbox
            .file("created.yaml", created.stdout)
            .unwrap()
            .display()
    );
    plan_then(&world, &file, &format!("apply {file}")).await;
    assert_eq!(
        world
            .config(&world.target("worker").await)
            .await
            .spec
            .kernel_type,
        "realtime"
    );
}

#[tokio::test]
async fn an_override_lets_both_the_plan_and_the_controller_change_disks() {
    let (world, _running) = World::settled(1, 1).await;
    let_read(&world, "all", &["*"]).await;
    let before = world.target("worker").await;
    let disks = machine_config(
        "disks",
        "worker",
        json!({"config": {"ignition": {"version": "3.2.0"}, "storage": {"disks": [{"device": "/dev/sdb"}]}}}),
    );
    let file = world.sandbox.file("disks.json", disks.to_string()).unwrap();
    let refused = mco(&world, &format!("plan -f {}", file.display())).await;
    assert_eq!(refused.status.code(), Some(2));
    world.apply(disks).await;
    for text in [
        said(&refused),
        world
            .condition("worker", "RenderDegraded", true)
            .await
            .message,
    ] {
        assert_says(&text, &["storage.disks would change"]);
    }

    let spec = json!({"irreconcilableValidationOverrides": {"storage": ["Disks"]}});
    let allowing = json!({"apiVersion": "operator.openshift.io/v1", "kind": "MachineConfiguration", "metadata": {"name": "cluster"}, "spec": spec});
    let file = format!(
        "-f {}",
        world
            .sandbox
            .file("allow.json", allowing.to_string())
            .unwrap()
            .display()
    );
    let plan = plan_then(&world, &file, &format!("apply {file}")).await;
    assert_eq!(
        (&plan["pools"][0]["from"], &plan["pools"][0]["disruption"]),
        (&json!(before), &json!("none"))
    );
}

#[tokio::test]
async fn bootstrap_passes_the_gate_and_gives_the_names_that_a_cluster_gives() {
    let world = World::new(1, 1).await;
    let templates = world.templates(
        "common/files/etc/release",
        "{{ release }} {{ config.images.machineConfigOperator }}",
    );
    let metadata = json!({"name": names::OS_IMAGE_CONFIG_MAP, "namespace": names::NAMESPACE});
    let os_image = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"baseOSContainerImage": "os-1"}});
    let (os_image, examples) = (
        world.sandbox.file("os.json", os_image.to_string()).unwrap(),
        examples(),
    );
    let bootstrap = |component: &str, words: String| {
        world
            .sandbox
            .command(&format!("machine-config-{component}"))
            .unwrap()
            .arg("bootstrap")
            .args(words.split(' '))
            .output()
            .unwrap()
    };
    let render = |version: &str, more: &str| {
        let folders = format!(
            "--manifest-dir operator/bootstrap/manifests --manifest-dir {}{more}",
            examples.display()
        );
        bootstrap(
            "controller",
            format!("--build-version {version} {folders} {templates} --dest-dir controller"),
        )
    };
    let operator = bootstrap(
        "operator",
        format!(
            "--build-version 1 --operator-image image-1 --manifest-dir {} --dest-dir operator",
            os_image.display()
        ),
    );
    assert!(operator.status.success(), "{}", said(&operator));

    let bad = world
        .sandbox
        .file("bad.json", bad_config("worker").to_string())
        .unwrap();
    let results = world.sandbox.plane.folder().join("controller");
    for (refused, words) in [
        (
            render("2", ""),
            ["generated by version 1", "controller is version 2"],
        ),
        (
            render("1", &format!(" --manifest-dir {}", bad.display())),
            ["bad.json:1", "MachineConfig/60-worker-bad"],
        ),
    ] {
        assert_says(&said(&refused), &words);
        assert!(
            refused.status.code() == Some(1)
                && said(&refused).lines().count() == 1
                && !results.exists(),
            "{}",
            said(&refused)
        );
    }
    let rendered = render("1", "");
    assert!(rendered.status.success(), "{}", said(&rendered));
    // All that the two wrote is fit for the API server.
    world.oc("create --dry-run=server -R -f operator").await;
    let written = world
        .oc("create --dry-run=server -R -f controller -o name")
        .await;

    world
        .oc(&format!(
            "apply -f {} -f {}",
            os_image.display(),
            examples.display()
        ))
        .await;
    let _running = world.run(&["--settle=0s", &templates]).await;
    for pool in ["master", "worker", "infra"] {
        let target = world.rolled_out(pool, "").await;
        assert_says(&written, &[&target]);
        assert_says(
            &std::fs::read_to_string(results.join(format!("machine-pools/{pool}.yaml"))).unwrap(),
            &[&target],
        );
    }
}
