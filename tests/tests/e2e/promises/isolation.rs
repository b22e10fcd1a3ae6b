//! Promise 7: a fault stays in its pool.

use super::*;

#[tokio::test]
async fn a_foreign_finalizer_on_a_generated_config_holds_up_no_pool() {
    let (world, _running) = World::settled(1, 1).await;
    let empty = world.target("worker").await;
    world.apply(max_pods("pods", 42)).await;
    world.rolled_out("worker", &empty).await;
    let finalizer = json!({"metadata": {"finalizers": ["example.com/backup"]}});
    world
        .patch::<mco_crds::MachineConfig>("99-worker-generated-kubelet", finalizer)
        .await;

    world.oc("delete kubeletconfig pods").await;
    world.all_run("worker", &empty).await;
    world.roll_out("master", "meanwhile").await;
    world.roll_out("worker", "meanwhile").await;
    world.mco("wait --timeout 60s", 0).await;
}

#[tokio::test]
async fn a_runtime_config_goes_with_the_pool_label_that_it_selects() {
    let (world, _running) = World::settled(1, 1).await;
    let empty = world.target("worker").await;
    world.oc("label mcp worker tuned=").await;
    let spec = json!({"containerRuntimeConfig": {"pidsLimit": 4096}});
    world
        .apply(generator("ContainerRuntimeConfig", "pids", "tuned", spec))
        .await;
    world.rolled_out("worker", &empty).await;

    world.oc("label mcp worker tuned-").await;
    world.all_run("worker", &empty).await;
    world.condition("worker", "RenderDegraded", false).await;
}

#[tokio::test]
async fn a_pool_whose_objects_the_api_server_refuses_keeps_no_other_from_rolling_or_pruning() {
    let (world, _running) = World::settled(1, 1).await;
    world.fleet.add("infra-0", &[("infra", "")]).await.unwrap();
    world.apply(custom_pool("infra")).await;
    world.rolled_out("infra", "").await;

    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["machineconfigs"]});
    let validation = json!({"expression": "!object.metadata.name.startsWith('rendered-infra-')", "message": "not for infra"});
    let admission = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "deny"}, "spec": spec});
    let policy =
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    world
        .apply(admission("ValidatingAdmissionPolicy", policy))
        .await;
    world
        .apply(admission(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": "deny", "validationActions": ["Deny"]}),
        ))
        .await;
    let mut probes = 0..;
    let is_in_force = async || {
        let probe = machine_config(
            &format!("rendered-infra-probe-{}", probes.next().unwrap()),
            "probe",
            json!({}),
        );
        Ok(world.sandbox.put(&probe).await.err())
    };
    mco_tests::eventually("the admission policy", is_in_force)
        .await
        .unwrap();

    world.set_pool("worker", json!({"paused": true})).await;
    let passing = world.retarget(motd("worker", "one")).await;
    assert_says(
        &world
            .condition("infra", "RenderDegraded", true)
            .await
            .message,
        &["not for infra"],
    );
    let target = world.retarget(motd("worker", "two")).await;
    world.set_pool("worker", json!({"paused": false})).await;
    world.all_run("worker", &target).await;
    let is_pruned = async || Ok((!world.rendered_configs().await.contains(&passing)).then_some(()));
    mco_tests::eventually("the unused config to be pruned", is_pruned)
        .await
        .unwrap();
}
