//! Measures the controller's memory among many rendered configs that are near the limit on size.
//!
//! The *floor* is the controller's peak memory with the same pools, before any config is large.

use anyhow::ensure;
use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, PostParams};
use mco_crds::MachineConfig;
use mco_crds::names::{NO_CONFIG, WORKER};
use mco_tests::{DaemonBehavior, Process, Sandbox, StandInDaemons};
use serde_json::{Value, json};

use crate::objects::{custom_pool, machine_config, node, small_config};
use crate::report::Report;
use crate::usage::peak_memory_mib;

const RENDERED_CONFIGS: usize = 50;
/// The size of a rendered config's JSON, which is 1.3 MiB.
const CONFIG_BYTES: usize = (13 << 20) / 10;
const FILES: usize = 100;
const LIMIT_MIB: f64 = 50.0;

pub(crate) async fn run(report: &mut Report) -> anyhow::Result<()> {
    // A pool's history keeps ten configs, so five pools are the fewest that can have so many.
    run_with_pools(report, 5).await?;
    run_with_pools(report, RENDERED_CONFIGS).await
}

/// All pools share one large MachineConfig, so each edit of it renders all of them at once.
async fn run_with_pools(report: &mut Report, pool_count: usize) -> anyhow::Result<()> {
    let sandbox = Sandbox::empty().await?;
    sandbox.install(None).await?;
    let _operator = sandbox.start("operator", "1", &[])?;
    let mut pools = Pools::create(&sandbox, pool_count).await?;
    let _daemons = StandInDaemons::start(sandbox.plane.client(), DaemonBehavior::Instant);

    let mut controller = start_controller(&sandbox)?;
    pools.wait_for_new_targets().await?;
    let floor = peak_memory_mib(&controller)?;

    for edit in 0..RENDERED_CONFIGS / pool_count {
        sandbox.put(&large_config(edit as u64)).await?;
        pools.wait_for_new_targets().await?;
    }
    let while_rendering = peak_memory_mib(&controller)?;
    controller.terminate().await?;
    check_large_configs_exist(&sandbox).await?;

    // The new target shows that the next controller has read every config, and rendered every pool.
    let controller = start_controller(&sandbox)?;
    sandbox
        .put(&small_config("50-small", WORKER, "text"))
        .await?;
    pools.wait_for_new_targets().await?;
    let after_restart = peak_memory_mib(&controller)?;

    report.heading(&format!(
        "The controller's peak memory with {RENDERED_CONFIGS} rendered configs of 1.3 MiB, \
         in {pool_count} pools"
    ))?;
    report.note("the floor, before any config is large", floor, "MiB")?;
    report.at_most("while it renders them", while_rendering, LIMIT_MIB, "MiB")?;
    report.at_most("after a restart", after_restart, LIMIT_MIB, "MiB")
}

fn start_controller(sandbox: &Sandbox) -> anyhow::Result<Process> {
    sandbox.start("controller", "1", &["--settle=0s"])
}

/// The pools that take the workers' configs.
struct Pools<'a> {
    sandbox: &'a Sandbox,
    pools: Vec<Pool>,
}

struct Pool {
    name: String,
    target: String,
}

impl<'a> Pools<'a> {
    /// The pool `worker` is one of them. Each has a node, because a history keeps only the configs
    /// that a node has run.
    async fn create(sandbox: &'a Sandbox, count: usize) -> anyhow::Result<Self> {
        let mut names = vec![WORKER.to_owned()];
        for index in 1..count {
            let name = format!("pool-{index}");
            sandbox.put(&custom_pool(&name)).await?;
            names.push(name);
        }

        for (index, name) in names.iter().enumerate() {
            let mut member = node(index, NO_CONFIG);
            member["metadata"]["labels"]["pool"] = json!(name);
            let member: Node = serde_json::from_value(member)?;
            sandbox
                .api()
                .create(&PostParams::default(), &member)
                .await?;
        }

        let without_target = |name| Pool {
            name,
            target: String::new(),
        };
        Ok(Self {
            sandbox,
            pools: names.into_iter().map(without_target).collect(),
        })
    }

    async fn wait_for_new_targets(&mut self) -> anyhow::Result<()> {
        for pool in &mut self.pools {
            pool.target = self.sandbox.rolled_out(&pool.name, &pool.target).await?;
        }
        Ok(())
    }
}

/// The files hold random bytes, so that nothing can compress or share them.
fn large_config(seed: u64) -> Value {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut files = Vec::new();
    for index in 0..FILES {
        // Base64 makes four bytes of three.
        let mut contents = vec![0; CONFIG_BYTES / FILES * 3 / 4];
        random.fill(&mut contents);
        let source = format!("data:;base64,{}", BASE64_STANDARD.encode(contents));
        files.push(json!({"path": format!("/etc/large/{index}"), "contents": {"source": source}}));
    }
    machine_config("50-large", WORKER, &files)
}

async fn check_large_configs_exist(sandbox: &Sandbox) -> anyhow::Result<()> {
    let configs = sandbox.api::<MachineConfig>();
    let mut count = 0;
    for config in configs.list(&ListParams::default()).await? {
        let is_large = serde_json::to_vec(&config.spec)?.len() >= CONFIG_BYTES;
        if is_large && mco_render::is_rendered(&config.metadata) {
            count += 1;
        }
    }
    ensure!(
        count == RENDERED_CONFIGS,
        "{count} large rendered configs exist, and not {RENDERED_CONFIGS}"
    );
    Ok(())
}
