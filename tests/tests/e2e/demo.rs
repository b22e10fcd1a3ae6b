//! `cargo demo`.

use std::process::Command;

use mco_tests::Process;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::*;

struct Demo {
    process: Process,
    /// The demo makes its own folder in `tmp` below this.
    folder: TempDir,
}

impl Demo {
    fn start(flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("tmp")).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_mco-demo"));
        command
            .args(flags)
            .env("TMPDIR", folder.path().join("tmp"))
            .env(
                "MCO_BINARIES",
                mco_tests::binary("mco-demo").unwrap().parent().unwrap(),
            );
        Self {
            process: Process::spawn(&mut command, folder.path().join("demo.log")).unwrap(),
            folder,
        }
    }

    /// Whether a process of the demo's still runs; each has its working folder there.
    fn has_children(&self) -> bool {
        let mut folders = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|process| process.path().join("cwd").read_link().ok());
        folders.any(|folder| folder.starts_with(self.folder.path()))
    }

    async fn ends_cleanly_with(&mut self, code: i32) {
        assert_eq!(self.process.exited().await.unwrap().code(), Some(code));
        assert!(!self.has_children());
        assert_eq!(
            std::fs::read_dir(self.folder.path().join("tmp"))
                .unwrap()
                .count(),
            0
        );
    }
}

#[tokio::test]
async fn the_demo_tells_its_story_and_cleans_up() {
    let mut demo = Demo::start(&[]);
    logged(&demo.process, "An upgrade").await;
    demo.ends_cleanly_with(0).await;
    let story = [
        "nine daemons are real",
        "pool pool.ntp.org iburst",
        "content mismatch for file",
        "release 1.1.0, role master",
        "6 updates on 6 of the nodes. Down at once, at most: 2 of the workers",
        "False DegradedPool",
        "No node was touched",
        "6/6  RolledBack",
        "2 updates on 1 of the nodes",
        "LowDesiredVersion",
        "waiting on machine-config",
        "1.1.0,1.0.0   Completed,Completed",
        "True VersionMismatch",
        "The old controller has rendered 0 configs",
        "made 2 rendered configs",
        "9 updates on 9 of the nodes",
    ];
    assert_says(&demo.process.log(), &story);
}

#[tokio::test]
async fn the_demo_takes_own_configs_keeps_running_and_cleans_up_on_ctrl_c() {
    let configs = tempfile::tempdir().unwrap();
    for (name, config) in [
        ("a.json", motd("master", "mine")),
        ("b.json", bad_config("worker")),
        ("c.json", motd("wroker", "lost")),
    ] {
        std::fs::write(configs.path().join(name), config.to_string()).unwrap();
    }
    let mut demo = Demo::start(&["--keep", "--configs", configs.path().to_str().unwrap()]);
    let export = logged(&demo.process, "export KUBECONFIG=").await;
    assert!(
        std::path::Path::new(export.split_once('=').unwrap().1).is_file() && demo.has_children()
    );
    assert_says(
        &demo.process.log(),
        &[
            "3 updates on 3 of the nodes",
            "MachineConfig 60-worker-bad",
            "No pool selects 50-wroker-motd",
        ],
    );

    demo.process.signal(Signal::INT).unwrap();
    demo.ends_cleanly_with(130).await;
}

#[tokio::test]
async fn the_demos_processes_die_with_it_even_if_it_is_killed() {
    let mut demo = Demo::start(&[]);
    logged(&demo.process, "A new cluster").await;
    assert!(demo.has_children());
    demo.process.signal(Signal::KILL).unwrap();
    mco_tests::eventually("the children to die", async || {
        Ok((!demo.has_children()).then_some(()))
    })
    .await
    .unwrap();
}
