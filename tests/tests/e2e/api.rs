//! The CRDs, as `oc` shows them.

use mco_crds::MachineConfigPool;
use serde_json::json;

use crate::support::*;

fn rows(table: &str) -> Vec<Vec<&str>> {
    table
        .lines()
        .map(|line| line.split_whitespace().collect())
        .collect()
}

#[tokio::test]
async fn oc_get_reads_as_it_does_on_openshift() {
    let (world, _running) = World::settled(1, 2).await;
    let target = world.target("worker").await;

    let pools = world.oc("get mcp worker").await;
    let header = "NAME CONFIG UPDATED UPDATING DEGRADED MACHINECOUNT READYMACHINECOUNT UPDATEDMACHINECOUNT DEGRADEDMACHINECOUNT AGE";
    assert_eq!(rows(&pools)[0].join(" "), header);
    assert_eq!(
        rows(&pools)[1][..9],
        [
            "worker", &target, "True", "False", "False", "2", "2", "2", "0"
        ]
    );

    let configs = world.oc(&format!("get mc {target}")).await;
    assert_eq!(
        rows(&configs)[0],
        ["NAME", "GENERATEDBYCONTROLLER", "IGNITIONVERSION", "AGE"]
    );
    assert_eq!(rows(&configs)[1][..3], [&target, "1", "3.5.0"]);

    let operators = world.oc("get co").await;
    assert_eq!(
        rows(&operators)[0],
        [
            "NAME",
            "VERSION",
            "AVAILABLE",
            "PROGRESSING",
            "DEGRADED",
            "SINCE"
        ]
    );
    assert_eq!(
        rows(&operators)[1][..5],
        ["machine-config", "1", "True", "False", "False"]
    );

    if std::env::var_os("MCO_TEST_CRDS").is_none() {
        let explained = world.oc("explain mcp.spec.maxUnavailable").await;
        assert_says(
            &explained.split_whitespace().collect::<Vec<_>>().join(" "),
            &["How many nodes may be out of service"],
        );
    }
}

#[tokio::test]
async fn what_upstream_accepts_is_accepted_and_never_erased() {
    let (world, _running) = World::settled(1, 1).await;
    let mut bare = machine_config("10-no-spec", "worker", json!({}));
    bare.as_object_mut().unwrap().remove("spec");
    world.apply(bare).await;
    world
        .apply(machine_config(
            "11-null",
            "worker",
            json!({"kernelArguments": null}),
        ))
        .await;
    let spec =
        json!({"pinnedImageSets": [{"name": "images"}], "osImageStream": {"name": "rhel-9"}});
    world.set_pool("worker", spec).await;
    let status = json!({"certExpirys": [{"bundle": "theirs", "subject": "s"}], "conditions": [{"type": "Theirs", "status": "True"}]});
    world
        .patch::<MachineConfigPool>("worker", json!({"status": status}))
        .await;

    world.roll_out("worker", "new").await;
    let kept = "{.spec.pinnedImageSets[0].name},{.spec.osImageStream.name},{.status.certExpirys[0].bundle},{.status.conditions[0].type}";
    assert_eq!(
        world
            .oc(&format!("get mcp worker -o jsonpath={kept}"))
            .await,
        "images,rhel-9,theirs,Theirs"
    );

    let typo = world
        .sandbox
        .file(
            "typo.json",
            json!(custom_pool("a"))
                .to_string()
                .replace("nodeSelector", "nodeSelecter"),
        )
        .unwrap();
    let refused = world
        .sandbox
        .oc(["create", "--validate=strict", "-f", typo.to_str().unwrap()])
        .await
        .unwrap_err();
    assert_says(
        &refused.to_string(),
        &["unknown field \"spec.nodeSelecter\""],
    );
}
