//! Measures how soon a standby controller works after its leader is stopped or killed.

use std::time::Instant;

use mco_crds::names::WORKER;
use mco_tests::{Sandbox, eventually};
use rustix::process::Signal;

use crate::objects::small_config;
use crate::report::Report;

struct Case {
    name: &'static str,
    signal: Signal,
    limit_seconds: f64,
}

const CASES: [Case; 2] = [
    // The leader releases its lease as it exits.
    Case {
        name: "SIGTERM",
        signal: Signal::TERM,
        limit_seconds: 3.0,
    },
    // The standby must wait for the lease, which lasts 15 s from its last renewal.
    Case {
        name: "SIGKILL",
        signal: Signal::KILL,
        limit_seconds: 18.0,
    },
];

pub(crate) async fn run(report: &mut Report) -> anyhow::Result<()> {
    let sandbox = Sandbox::empty().await?;
    sandbox.install(None).await?;
    let _operator = sandbox.start("operator", "1", &[])?;
    let mut leader = sandbox.start("controller", "1", &[])?;
    let mut target = sandbox.rolled_out(WORKER, "").await?;

    report.heading("From a signal to the controller's leader, to its standby's first render")?;
    for case in CASES {
        let standby = sandbox.start("controller", "1", &[])?;
        eventually("a standby", async || {
            Ok(standby.log().contains("standing by").then_some(()))
        })
        .await?;

        let started = Instant::now();
        leader.signal(case.signal)?;
        leader.exited().await?;
        target = render_new_target(&sandbox, case.name, &target).await?;
        let seconds = started.elapsed().as_secs_f64();

        report.at_most(case.name, seconds, case.limit_seconds, "s")?;
        leader = standby;
    }
    Ok(())
}

/// Writes `text` into the workers' config, and returns their new target once it is rendered.
async fn render_new_target(
    sandbox: &Sandbox,
    text: &str,
    old_target: &str,
) -> anyhow::Result<String> {
    sandbox.put(&small_config("50-mine", WORKER, text)).await?;
    let pool = sandbox
        .pool_where(WORKER, "to be rendered", |pool, _| {
            pool.spec.configuration.name != old_target
        })
        .await?;
    Ok(pool.spec.configuration.name)
}
