//! The daemon is killed after each single step, or its disk is full. The host must end wholly old or wholly new.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use k8s_openapi::api::core::v1::Node;
use mco_crds::names::annotation::{CURRENT_CONFIG, DESIRED_CONFIG, STATE};
use mco_tests::{FolderHost, Process, eventually};
use serde_json::{Value, json};

use crate::support::*;

type Tree = BTreeMap<PathBuf, String>;

/// Two configs between which every kind of item is added, changed or removed, and a node that is aimed by hand.
struct Bench {
    host: FolderHost,
    /// Each one's name, and the host with it.
    configs: Vec<(String, Tree)>,
    _running: Running,
    world: World,
}

impl Bench {
    async fn new(world: World, host: FolderHost, running: Running) -> Self {
        host.write("/etc/theirs", "original").unwrap();
        host.write("/etc/z/.keep", "").unwrap();
        let drain = json!([{"type": "Drain"}]);
        world.set_policy(json!({"files": [{"path": "/etc", "actions": drain}], "units": [{"name": "a.service", "actions": drain}]})).await;
        world.set_pool("worker", json!({"paused": true})).await;
        let mut bench = Self {
            host,
            configs: Vec::new(),
            _running: running,
            world,
        };
        let _daemon = bench.start(None);
        bench.world.done("real", "none").await;
        for config in [old(), new()] {
            let name = bench.world.retarget(for_workers("50-all", config)).await;
            bench.aim(&name).await;
            bench.world.done("real", &name).await;
            bench.configs.push((name, bench.host.tree().unwrap()));
        }
        bench.aim(&bench.configs[0].0).await;
        bench.ends_at(0).await;
        bench
    }

    fn start(&self, crash_after: Option<usize>) -> Process {
        let mut command = self.host.command(&self.world.sandbox).unwrap();
        command.envs(crash_after.map(|steps| ("MCO_CRASH_AFTER", steps.to_string())));
        Process::spawn(
            &mut command,
            self.world.sandbox.file("daemon.log", "").unwrap(),
        )
        .unwrap()
    }

    async fn aim(&self, config: &str) {
        self.world
            .annotate("real", json!({DESIRED_CONFIG: config}))
            .await;
    }

    async fn node(&self) -> Node {
        self.world.sandbox.api::<Node>().get("real").await.unwrap()
    }

    /// Runs the daemon until it crashes, and returns its last step; or until `finished` holds.
    async fn crash(&self, steps: usize, finished: impl Fn(&Node) -> bool) -> Option<String> {
        let mut daemon = self.start(Some(steps));
        let over = eventually("a crash or the end", async || {
            Ok((daemon.exit_status().is_some() || finished(&self.node().await)).then_some(()))
        });
        over.await.unwrap();
        daemon.terminate().await.unwrap();
        let node = self.node().await;
        let claimed = self.configs.iter().find(|(name, _)| is_done(&node, name));
        assert!(
            claimed.is_none_or(|(_, tree)| *tree == self.host.tree().unwrap()),
            "Done is untrue after {steps} steps"
        );
        daemon
            .log()
            .lines()
            .find_map(|line| Some(line.split_once("crashing after: ")?.1.into()))
    }

    async fn ends_at(&self, config: usize) {
        let (name, tree) = &self.configs[config];
        assert!(!is_cordoned(&self.world.done("real", name).await));
        assert_eq!(self.host.tree().unwrap(), *tree);
    }

    /// The number of steps after which the update to the new config has changed its first file.
    async fn half_way(&self) -> usize {
        for steps in 1.. {
            self.aim(&self.configs[1].0).await;
            let last = self.crash(steps, |_| false).await.unwrap();
            let _daemon = self.start(None);
            self.ends_at(1).await;
            self.aim(&self.configs[0].0).await;
            self.ends_at(0).await;
            if last == "wrote \"/etc/changed\"" {
                return steps;
            }
        }
        unreachable!()
    }
}

fn old() -> Value {
    let files = [
        file("/etc/changed", &"old".repeat(9000)),
        file("/etc/gone", "old"),
        file("/etc/kind", "a file"),
    ];
    json!({"storage": {"files": files}, "passwd": {"users": [{"name": "core", "passwordHash": "$6$old"}]}})
}

fn new() -> Value {
    let files = [
        file("/etc/changed", "new"),
        file("/etc/kind/below", ""),
        file("/etc/theirs", ""),
        file("/etc/z/last", &"new".repeat(9000)),
    ];
    json!({
        "storage": {"files": files, "links": [{"path": "/etc/link", "target": "changed"}]},
        "systemd": {"units": [{"name": "a.service", "enabled": true, "contents": "[Install]\nWantedBy=a.target"}]},
        "passwd": {"users": [{"name": "core", "passwordHash": "$6$new", "sshAuthorizedKeys": ["key"]}]},
    })
}

async fn bench() -> Bench {
    let (world, running) = World::settled(1, 0).await;
    let host = world.folder_host("real").await;
    Bench::new(world, host, running).await
}

#[tokio::test]
#[cfg_attr(
    not(debug_assertions),
    ignore = "only a debug build can be made to crash"
)]
async fn an_update_is_finished_after_a_crash_at_any_step() {
    let (bench, mut seen) = (bench().await, Vec::new());
    for steps in 1.. {
        let before = seen.len();
        for config in [1, 0] {
            let name = &bench.configs[config].0;
            bench.aim(name).await;
            seen.extend(bench.crash(steps, |node| is_done(node, name)).await);
            let _daemon = bench.start(None);
            bench.ends_at(config).await;
        }
        if seen.len() == before {
            break;
        }
    }
    let kinds = [
        "annotated",
        "staged \"/etc/changed\"",
        "removed \"/etc/gone\"",
        "wrote \"/etc/shadow\"",
        "state.json",
    ];
    assert_says(&seen.join("\n"), &kinds);
}

#[tokio::test]
#[cfg_attr(
    not(debug_assertions),
    ignore = "only a debug build can be made to crash"
)]
async fn an_update_that_cannot_be_finished_is_undone_after_a_crash_at_any_step() {
    let bench = bench().await;
    let (half_way, [(old, tree), (new, _)]) = (bench.half_way().await, &bench.configs[..]) else {
        unreachable!()
    };
    let (z, aside) = (bench.host.path("/etc/z"), bench.host.path("/../z"));
    for steps in 1.. {
        bench.aim(new).await;
        bench.crash(half_way, |_| false).await.unwrap();
        std::fs::rename(&z, &aside)
            .and_then(|()| bench.host.write("/etc/z", "in the way"))
            .unwrap();
        let crashed = bench
            .crash(steps, |node| said(node, STATE) == "Degraded")
            .await;

        let _daemon = bench.start(None);
        let node = bench.world.failed("real", "Degraded", "/etc/z").await;
        assert_eq!(said(&node, CURRENT_CONFIG), old);
        let without_z = |mut tree: Tree| {
            tree.retain(|path, _| !path.starts_with("etc/z"));
            tree
        };
        assert_eq!(
            without_z(bench.host.tree().unwrap()),
            without_z(tree.clone())
        );
        bench.aim(old).await;
        bench.world.done("real", old).await;
        std::fs::remove_file(&z)
            .and_then(|()| std::fs::rename(&aside, &z))
            .unwrap();
        bench.ends_at(0).await;
        if crashed.is_none() {
            return assert!(steps > 20);
        }
    }
}

#[tokio::test]
#[ignore = "needs root, to mount a small disk"]
async fn a_full_disk_leaves_the_host_wholly_old_until_there_is_room() {
    let (world, running) = World::settled(1, 0).await;
    let folder = tempfile::tempdir().unwrap();
    // The mount is in a namespace of its own, and ends with this process.
    let mut holder = Command::new("unshare");
    holder.args([
        "--mount",
        "sh",
        "-c",
        r#"mount -t tmpfs -o size=1m tmpfs "$0" && echo mounted && exec sleep infinity"#,
    ]);
    let holder = Process::spawn(
        holder.arg(folder.path()),
        world.sandbox.file("disk.log", "").unwrap(),
    )
    .unwrap();
    logged(&holder, "mounted").await;
    let disk = PathBuf::from(format!(
        "/proc/{}/root{}",
        holder.id(),
        folder.path().display()
    ));
    world.fleet.add_bare("real").await.unwrap();
    let host = FolderHost::at(&world.sandbox, disk.join("root"), "real")
        .await
        .unwrap();
    let bench = Bench::new(world, host, running).await;
    let (filler, [(old, tree), (new, _)]) = (disk.join("filler"), &bench.configs[..]) else {
        unreachable!()
    };
    let fill = |leave: u64| {
        assert_eq!(
            std::fs::write(&filler, vec![1; 1 << 20])
                .unwrap_err()
                .kind(),
            std::io::ErrorKind::StorageFull
        );
        let file = std::fs::File::options().write(true).open(&filler).unwrap();
        file.set_len(file.metadata().unwrap().len() - leave)
            .unwrap();
    };
    let stays_old = async |words| {
        let node = bench.world.failed("real", "Degraded", words).await;
        assert_eq!(
            (said(&node, CURRENT_CONFIG), &bench.host.tree().unwrap()),
            (&**old, tree)
        );
    };

    // Full before the update: each of its writes in turn is the first that does not fit.
    let daemon = bench.start(None);
    for pages in 0.. {
        fill(pages * 4096);
        bench.aim(new).await;
        let node = bench
            .world
            .node_where("real", |node| {
                is_done(node, new) || said(node, STATE) == "Degraded"
            })
            .await;
        if is_done(&node, new) {
            assert!(pages > 10);
            bench.ends_at(1).await;
            break;
        }
        stays_old("No space left").await;
        bench.aim(old).await;
        bench.ends_at(0).await;
    }
    std::fs::remove_file(&filler).unwrap();
    bench.aim(old).await;
    bench.ends_at(0).await;
    drop(daemon);

    // Filled by someone else in mid-update, and then freed.
    let half_way = bench.half_way().await;
    bench.aim(new).await;
    bench.crash(half_way, |_| false).await.unwrap();
    fill(0);
    let daemon = bench.start(None);
    logged(&daemon, "was undone").await;
    stays_old("No space left").await;
    std::fs::remove_file(&filler).unwrap();
    bench.ends_at(1).await;
}
