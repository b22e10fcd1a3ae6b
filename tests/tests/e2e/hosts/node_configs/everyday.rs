//! One NodeConfig does a platform team's everyday work, and each item is shown to work by using it.

use mco_crds::names::NAMESPACE;
use mco_tests::Registry;
use serde_json::{Value, json};

use super::{
    AGENT_UNIT, PORT_RANGE, asks_for_drain, assert_same_lines, describe_etc, port_range, start,
};
use crate::clients::TlsFront;
use crate::hosts::container::{Container, NODE};
use crate::hosts::service::SystemdCluster;
use crate::support::*;

/// Only the line in `/etc/hosts` gives this name an address.
const MIRROR_HOST: &str = "mirror.corp.test";
/// Nothing gives this name an address, so an image can come only from the mirror.
const REGISTRY: &str = "registry.corp.test";

const SSH_LOGIN: &str =
    "ssh -i /root/key -o BatchMode=yes -o StrictHostKeyChecking=no ops@127.0.0.1 id";

fn everyday_config(host: &Container, mirror_url: &str) -> Value {
    let chrony = json!({
        "path": "/etc/chrony/chrony.conf",
        "text": "local stratum 7\nallow 127.0.0.1\n",
        "onChange": {"restart": ["chrony.service"]},
    });
    let hosts = json!({"path": "/etc/hosts", "block": format!("{} {MIRROR_HOST}\n", host.gateway)});
    let rack = json!({"path": "/etc/rack", "template": "{{ node.labels.rack }} {{ host.os.id }}"});
    node_config(
        "base",
        json!({
            "files": [chrony, hosts, rack],
            "units": [{"name": "agent.service", "text": AGENT_UNIT, "state": "started"}],
            "sysctls": {PORT_RANGE: "50000 50999"},
            "trustedCAs": [{"name": "corp", "configMapKeyRef": {"name": "corp-ca", "key": "ca.crt"}}],
            "registryMirrors": [{"registry": REGISTRY, "mirrors": [mirror_url]}],
            "users": [{"name": "ops", "groups": ["sudo"], "sshKeys": [host.read("/root/key.pub")]}],
            "checks": [{"name": "dns", "command": ["getent", "hosts", MIRROR_HOST]}],
        }),
    )
}

// The mirror runs in this process, and must answer while the test waits for a command.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs root, Docker, debootstrap and docker-registry"]
async fn each_item_works_with_no_reboot_and_no_drain_and_deletion_takes_it_back() {
    let setup = start().await;
    let SystemdCluster { cluster, host, .. } = &setup;
    let empty = cluster.target("worker").await;
    cluster.label(NODE, json!({"rack": "r1"})).await;
    host.sh("ssh-keygen -q -t ed25519 -N '' -f /root/key");

    let registry = Registry::real(&cluster.sandbox, Value::Null).await.unwrap();
    for version in ["1.0.0", "2.0.0"] {
        let files = [("a", motd("worker", version))];
        registry
            .release(&cluster.sandbox, version, &files, &[])
            .await
            .unwrap();
    }
    let mirror = TlsFront::start_on(host.gateway, MIRROR_HOST, registry.address()).await;
    let port = mirror.address().port();
    let mirror_url = format!("https://{MIRROR_HOST}:{port}");
    let authority = json!({"ca.crt": mirror.certificate()});
    cluster
        .apply(config_map(NAMESPACE, "corp-ca", authority))
        .await;
    // This prints the connection's own port, and does not depend on `/etc/hosts`.
    let connect = format!(
        "curl -sSf -m 60 -o /dev/null -w '%{{local_port}}' --resolve {MIRROR_HOST}:{port}:{} {mirror_url}/v2/",
        host.gateway
    );

    let pristine = describe_etc(host);
    let first_range = port_range(host);
    let first_version = cluster.node(NODE).await;
    let config = everyday_config(host, &mirror_url);
    let preview = cluster.plan(config.clone(), PLAN_NODES_CHANGE).await;
    let target = setup.update_host(config).await;
    assert_contains(&preview, &target);

    assert_contains(&squeeze_spaces(&host.sh("chronyc tracking")), "Stratum : 7");
    let own_port: u16 = host.sh(&connect).parse().unwrap();
    assert!((50000..51000).contains(&own_port));
    assert!(pulls(host, "1.0.0"));
    assert_contains_all(&host.sh(SSH_LOGIN), &["(ops)", "(sudo)"]);
    assert_eq!(host.read("/etc/rack"), "r1 debian");
    assert_eq!(host.unit_property("agent", "ActiveState"), "active");

    host.sh("echo notes > /home/ops/notes");
    cluster.oc("delete nodeconfig base").await;
    let last_version = cluster.wait_until_done(NODE, &empty).await;

    assert_contains(&squeeze_spaces(&host.sh("chronyc tracking")), "Stratum : 0");
    assert_contains(
        &host.try_sh(&connect).unwrap_err().to_string(),
        "certificate",
    );
    assert_eq!(port_range(host), first_range);
    assert!(!pulls(host, "2.0.0"));
    assert_contains(
        &host.try_sh(SSH_LOGIN).unwrap_err().to_string(),
        "Permission denied",
    );
    assert_contains(&host.sh("passwd --status ops"), "ops L");
    assert_eq!(host.read("/home/ops/notes"), "notes");
    assert_eq!(host.unit_property("agent", "ActiveState"), "inactive");
    assert_same_lines(&pristine, &describe_etc(host));

    assert_eq!(host.boots(), 1);
    let versions = cluster
        .node_versions_between(&first_version, &last_version)
        .await;
    assert!(
        !versions
            .iter()
            .any(|node| asks_for_drain(node) || is_cordoned(node))
    );
}

/// Has containerd pull an image as the kubelet would, and returns whether it then has the image.
fn pulls(host: &Container, version: &str) -> bool {
    let image = format!("{REGISTRY}/release:{version}");
    // A gRPC frame that holds a `PullImageRequest`, whose field 1 has the name in its own field 1.
    let length = image.len();
    let header = [0, 0, 0, 0, length + 4, 0x0a, length + 2, 0x0a, length];
    let header = header.map(|byte| format!("\\{byte:03o}")).concat();

    host.sh(&format!(
        "printf '{header}{image}' | curl -sS -m 60 -o /dev/null --data-binary @- \
         --http2-prior-knowledge --unix-socket /run/containerd/containerd.sock \
         -H 'Content-Type: application/grpc' http://localhost/runtime.v1.ImageService/PullImage"
    ));
    host.sh("ctr --namespace k8s.io images list --quiet")
        .contains(&image)
}
