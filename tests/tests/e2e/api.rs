//! Our CRDs look and behave as upstream's do, as seen through `oc`.

use mco_crds::MachineConfigPool;
use serde_json::json;

use crate::support::*;

/// The cells of one line of a table that `oc get` has printed. Line 0 is the header.
fn cells(table: &str, line: usize) -> Vec<&str> {
    let line = table.lines().nth(line).unwrap();
    line.split_whitespace().collect()
}

/// `oc get` shows upstream's columns for pools, MachineConfigs and ClusterOperators, and
/// `oc explain` describes our fields.
#[tokio::test]
async fn oc_get_reads_as_it_does_on_openshift() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let target = cluster.target("worker").await;

    let pools = cluster.oc("get mcp worker").await;
    assert_eq!(
        cells(&pools, 0).join(" "),
        "NAME CONFIG UPDATED UPDATING DEGRADED MACHINECOUNT READYMACHINECOUNT \
         UPDATEDMACHINECOUNT DEGRADEDMACHINECOUNT AGE"
    );
    assert_eq!(
        cells(&pools, 1)[..9].join(" "),
        format!("worker {target} True False False 2 2 2 0")
    );

    let configs = cluster.oc(&format!("get mc {target}")).await;
    assert_eq!(
        cells(&configs, 0).join(" "),
        "NAME GENERATEDBYCONTROLLER IGNITIONVERSION AGE"
    );
    assert_eq!(cells(&configs, 1)[..3], [&target, "1", "3.5.0"]);

    let operators = cluster.oc("get co").await;
    assert_eq!(
        cells(&operators, 0).join(" "),
        "NAME VERSION AVAILABLE PROGRESSING DEGRADED SINCE"
    );
    assert_eq!(
        cells(&operators, 1)[..5],
        ["machine-config", "1", "True", "False", "False"]
    );

    // Upstream's CRDs describe their fields in other words.
    let uses_our_crds = std::env::var_os("MCO_TEST_CRDS").is_none();
    if uses_our_crds {
        let explanation = cluster.oc("explain mcp.spec.maxUnavailable").await;
        let explanation = squeeze_spaces(&explanation);
        assert_contains(&explanation, "How many nodes may be unavailable at once");
    }
}

/// Objects that upstream accepts are accepted here, and the fields that we do not use survive a
/// rollout. A misspelt field is still refused.
#[tokio::test]
async fn what_upstream_accepts_is_accepted_and_never_erased() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;

    // A MachineConfig may have no spec, or a null in place of a list.
    let mut without_spec = machine_config("10-no-spec", "worker", json!({}));
    without_spec.as_object_mut().unwrap().remove("spec");
    cluster.apply(without_spec).await;
    let with_null = machine_config("11-null", "worker", json!({"kernelArguments": null}));
    cluster.apply(with_null).await;

    // Another writer sets fields of the pool that only upstream uses.
    let spec = json!({
        "pinnedImageSets": [{"name": "images"}],
        "osImageStream": {"name": "rhel-9"},
    });
    cluster.patch_pool("worker", spec).await;
    let status = json!({
        "certExpirys": [{"bundle": "theirs", "subject": "s"}],
        "conditions": [{"type": "Theirs", "status": "True"}],
    });
    cluster
        .patch_status::<MachineConfigPool>("worker", status)
        .await;

    cluster.roll_out_motd("worker", "new").await;
    let get_their_fields = "get mcp worker -o jsonpath=\
        {.spec.pinnedImageSets[0].name},{.spec.osImageStream.name},\
        {.status.certExpirys[0].bundle},{.status.conditions[0].type}";
    let their_fields = cluster.oc(get_their_fields).await;
    assert_eq!(their_fields, "images,rhel-9,theirs,Theirs");

    // Keeping upstream's fields does not mean accepting any field.
    let pool = custom_pool("a").to_string();
    let typo = cluster.write_file("typo.json", pool.replace("nodeSelector", "nodeSelecter"));
    let create = ["create", "--validate=strict", "-f", &typo];
    let refusal = cluster.sandbox.oc(create).await.unwrap_err();
    assert_contains(&refusal.to_string(), "unknown field \"spec.nodeSelecter\"");
}
