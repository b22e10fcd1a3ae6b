//! The image and the manifests under a real kubelet, containerd, scheduler and controller manager.

use std::path::Path;

use k8s_openapi::api::core::v1::Node;
use mco_crds::names::NAMESPACE;
use mco_tests::{ControlPlane, Sandbox, SimulatedFleet, binary, deploy_folder, eventually};
use serde_json::{Value, json};

use super::container::{Container, NODE, run};
use crate::support::*;

/// The default is made by the Containerfile from this build's programs, with the libraries that they need.
const IMAGE_VARIABLE: &str = "MCO_TEST_IMAGE";

/// Containers within the container need these. /proc/sys stays read-only, so the kubelet cannot set a sysctl.
const FLAGS: [&str; 6] = [
    "--cap-add=NET_ADMIN",
    "--cap-add=SYS_PTRACE",
    "--security-opt=seccomp=unconfined",
    "--device-cgroup-rule=a *:* rwm",
    "--sysctl=net.ipv4.ip_forward=1",
    "--volume=/var/lib/containerd",
];

const BOOT: &str = r#"set -e
umount -R /sys/fs/cgroup
if grep -q :name=systemd: /proc/self/cgroup; then
    mount -t tmpfs tmpfs /sys/fs/cgroup
    for names in $(cut -d: -f2 /proc/self/cgroup); do
        mkdir "/sys/fs/cgroup/${names#name=}"
        mount -t cgroup -o "$(echo "$names" | sed s/^name=/none,name=/)" cgroup "/sys/fs/cgroup/${names#name=}"
    done
else
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
fi
mount --make-rshared /
ln -s /dev/null /dev/kmsg
# The kubelet insists on setting these. It gets plain files, so that the kernel's own stay as they are.
for name in kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes vm/overcommit_memory vm/panic_on_oom; do
    file=$(mktemp -p /run) && echo 0 > "$file" && mount --bind "$file" "/proc/sys/$name"
done
echo "$(hostname -i) host" >> /etc/hosts
ip address add 10.0.0.1/32 dev lo
echo boot >> /var/log/boots
exec /lib/systemd/systemd"#;

const CONTAINERD: &str = r#"version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
cni.bin_dir = "/usr/lib/cni"
"#;

/// With no kube-proxy, a socket on the node stands in for the Service `kubernetes`.
fn files(plane: &ControlPlane) -> Vec<(&'static str, String)> {
    let read = |path| std::fs::read_to_string(path).unwrap();
    let network = json!({"cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}});
    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "failSwapOn": false,
        "featureGates": {"KubeletInUserNamespace": true}, "localStorageCapacityIsolation": false, "makeIPTablesUtilChains": false,
        "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100, "nodeStatusUpdateFrequency": "2s",
    });
    vec![
        (
            "etc/kubeconfig",
            read(plane.kubeconfig("admin")).replace(plane.folder().to_str().unwrap(), "/etc"),
        ),
        ("etc/server.crt", read(plane.folder().join("server.crt"))),
        ("etc/containerd/config.toml", CONTAINERD.into()),
        ("etc/cni/net.d/pods.conf", network.to_string()),
        // The sandboxes' `sleep` ignores SIGTERM, and a shutdown would wait for it.
        (
            "etc/systemd/system.conf.d/quick.conf",
            "[Manager]\nDefaultTimeoutStopSec=3s\n".into(),
        ),
        ("etc/kubelet.json", kubelet.to_string()),
        ("etc/kubernetes/kubelet.conf.d/.keep", String::new()),
        (
            "usr/lib/systemd/system/api.socket",
            "[Socket]\nListenStream=10.0.0.1:443\n".into(),
        ),
        (
            "usr/lib/systemd/system/api.service",
            format!(
                "[Service]\nExecStart=/lib/systemd/systemd-socket-proxyd {}\n",
                plane.address()
            ),
        ),
        (
            "usr/lib/systemd/system/kubelet.service",
            format!(
                "[Unit]\nWants=api.socket containerd.service\nAfter=containerd.service\n[Service]\nRestart=always\nRestartSec=1\n\
                 ExecStart=/usr/local/bin/kubelet --kubeconfig=/etc/kubeconfig --config=/etc/kubelet.json \
                 --config-dir=/etc/kubernetes/kubelet.conf.d --hostname-override={NODE}\n"
            ),
        ),
        (
            "usr/lib/systemd/system/multi-user.target.d/kubelet.conf",
            "[Unit]\nWants=kubelet.service\n".into(),
        ),
    ]
}

/// Writes the archives `pause.tar` and `ours.tar`, and leaves no image in Docker.
fn save_images(folder: &Path) {
    let script = r#"set -e; cd "$0"; tag=localhost/mco-rs-test:$$
        copy() { to=$1; shift; install -D -s -t "$to/usr/bin" "$@"; ldd "$@" | grep -o '/[^ ]*\.so[^ ]*' | sort -u | xargs cp -L --parents -t "$to"; }
        save() { docker save -o "$1" "$tag"; docker rmi "$tag"; echo "$tag" > tag; }
        copy pause /bin/sleep
        tar -C pause -c . | docker import --change 'ENTRYPOINT ["/usr/bin/sleep", "infinity"]' - "$tag" && save pause.tar
        if [ -n "$1" ]; then docker tag "$1" "$tag"; else
            copy ours "$3"/machine-config-operator "$3"/machine-config-controller "$3"/machine-config-daemon
            docker build --quiet -f "$2" -t "$tag" ours
        fi
        save ours.tar"#;
    let (recipe, programs) = (
        deploy_folder().join("../Containerfile"),
        binary("machine-config-daemon").unwrap().with_file_name(""),
    );
    let [folder, recipe, programs] =
        [folder, &recipe, &programs].map(|path| path.to_str().unwrap());
    run(
        "sh",
        &[
            "-c",
            script,
            folder,
            &std::env::var(IMAGE_VARIABLE).unwrap_or_default(),
            recipe,
            programs,
        ],
    )
    .unwrap();
}

/// Applies `deploy/` through an overlay that names the image and plays this version.
async fn deploy(world: &World, version: &str) {
    let folder = world.sandbox.plane.folder();
    let flag = json!([{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": format!("--build-version={version}")}]);
    let overlay = json!({
        "resources": [format!("{}{}", "../".repeat(folder.iter().count() - 1), &deploy_folder().to_str().unwrap()[1..])],
        "images": [{"name": "localhost/mco-rs", "newName": "example.com/mco-rs", "newTag": version}],
        "patches": [{"target": {"kind": "Deployment"}, "patch": flag.to_string()}],
    });
    std::fs::write(folder.join("kustomization.yaml"), overlay.to_string()).unwrap();
    world.oc("apply --server-side -k .").await;
    for workload in [
        "deployment/machine-config-operator",
        "deployment/machine-config-controller",
        "daemonset/machine-config-daemon",
    ] {
        world
            .oc(&format!(
                "rollout status --timeout=120s -n {NAMESPACE} {workload}"
            ))
            .await;
    }
    let reported = world
        .sandbox
        .reported(&format!("example.com/mco-rs:{version}"))
        .await
        .unwrap();
    assert_eq!(reported.versions[0].version, version);
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn installing_upgrading_and_removing_reboot_no_node_and_a_change_in_between_reboots_it_once()
{
    let host = Container::reserve().await;
    let sandbox = Sandbox::empty_on(host.gateway).await.unwrap();
    let (plane, folder) = (&sandbox.plane, sandbox.plane.folder().to_owned());
    let controllers = "deployment,replicaset,daemonset,serviceaccount,root-ca-cert-publisher,garbagecollector,namespace,nodelifecycle";
    let _others = [
        plane.start_controllers(controllers).unwrap(),
        plane.start_scheduler().unwrap(),
    ];
    let images = folder.join("images");
    std::fs::create_dir(&images).unwrap();
    save_images(&images);
    let volumes = [
        (plane.sibling("kubelet").unwrap(), "/usr/local/bin/kubelet"),
        (images, "/images"),
    ];
    let volumes = volumes.map(|(from, to)| format!("--volume={}:{to}:ro", from.display()));
    host.boot(
        &[&FLAGS[..], &volumes.each_ref().map(String::as_str)].concat(),
        BOOT,
        &files(plane),
    );
    host.until("ctr version").await;
    let import = "ctr -n k8s.io images import /images/$1.tar && shift && ctr -n k8s.io images tag $(cat /images/tag) $@";
    host.sh(&format!(
        "load() {{ {import}; }}; load pause localhost/pause:1 && load ours example.com/mco-rs:1 example.com/mco-rs:2"
    ))
    .unwrap();
    let world = World {
        fleet: SimulatedFleet::start(plane.client(), Default::default()),
        sandbox,
    };
    world.fleet.hold(NODE);

    deploy(&world, "1").await;
    let empty = world.rolled_out("worker", "").await;
    world.done(NODE, &empty).await;
    assert_eq!(host.boots(), 1);

    let pools =
        json!({"matchLabels": {"pools.operator.machineconfiguration.openshift.io/worker": ""}});
    let spec = json!({"machineConfigPoolSelector": pools, "kubeletConfig": {"maxPods": 42}});
    world
        .apply(json!({"apiVersion": API_VERSION, "kind": "KubeletConfig", "metadata": {"name": "pods"}, "spec": spec}))
        .await;
    eventually("the reboot", async || {
        Ok(host.sh("test $(wc -l < /var/log/boots) = 2").ok())
    })
    .await
    .unwrap();
    let changed = world.rolled_out("worker", &empty).await;
    world
        .node_where(NODE, |node: &Node| {
            json!(node.status)["capacity"]["pods"] == "42"
        })
        .await;

    world.updated_nodes().await;
    deploy(&world, "2").await;
    world.done(NODE, &changed).await;

    // The manual's steps.
    world
        .oc(&format!(
            "delete --cascade=foreground --timeout=120s -n {NAMESPACE} deployments,daemonsets --all"
        ))
        .await;
    let mut kubectl = tokio::process::Command::new(world.sandbox.plane.sibling("kubectl").unwrap());
    kubectl
        .env_clear()
        .env("HOME", &folder)
        .env("KUBECONFIG", world.sandbox.plane.kubeconfig("admin"));
    kubectl.args([
        "debug",
        &format!("node/{NODE}"),
        "-n",
        NAMESPACE,
        "--image=example.com/mco-rs:2",
        "--profile=sysadmin",
        "--custom",
    ]);
    kubectl.arg(deploy_folder().join("as-root.json")).args([
        "--",
        "machine-config-daemon",
        "release",
        "--root",
        "/host",
    ]);
    assert_eq!(
        kubectl
            .output()
            .await
            .map(|output| String::from_utf8_lossy(&output.stderr).into_owned())
            .unwrap(),
        ""
    );
    host.until("! test -e /var/lib/machine-config-daemon && test -z \"$(ls /etc/kubernetes/kubelet.conf.d)\"").await;
    let configs = world.oc("get mc -o name").await.trim().replace('\n', " ");
    world
        .oc(&format!(
            r#"patch {configs} --type=merge -p {{"metadata":{{"finalizers":null}}}}"#
        ))
        .await;
    world
        .oc("delete --ignore-not-found --timeout=120s -k .")
        .await;
    assert_eq!((host.boots(), world.updated_nodes().await), (2, Vec::new()));
    assert_eq!(
        serde_json::from_str::<Value>(&world.oc("get crds -o json").await).unwrap()["items"],
        json!([])
    );
}
