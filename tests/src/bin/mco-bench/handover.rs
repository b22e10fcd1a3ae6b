//! How long until a standby works, after its leader is stopped or killed.

use std::time::Instant;

use mco_crds::names::WORKER;
use mco_tests::{Sandbox, eventually};
use rustix::process::Signal;

use crate::measure::Report;

pub(crate) async fn run(report: &mut Report) -> anyhow::Result<()> {
    let sandbox = Sandbox::empty().await?;
    sandbox.install(None).await?;
    let (_operator, mut leader) = (
        sandbox.start("operator", "1", &[])?,
        sandbox.start("controller", "1", &[])?,
    );
    let mut target = sandbox.rolled_out(WORKER, "").await?;
    report.heading("From a signal to the controller's leader, to its standby's first render")?;
    // The lease lasts 15 s from its last renewal.
    for (name, signal, limit) in [
        ("SIGTERM", Signal::TERM, 3.0),
        ("SIGKILL", Signal::KILL, 18.0),
    ] {
        let standby = sandbox.start("controller", "1", &[])?;
        eventually("a standby", async || {
            Ok(standby.log().contains("standing by").then_some(()))
        })
        .await?;
        let started = Instant::now();
        leader.signal(signal)?;
        leader.exited().await?;
        sandbox
            .put(&crate::render::config("50-mine", WORKER, name))
            .await?;
        target = sandbox
            .pool_where(WORKER, "to be rendered", |pool, _| {
                pool.spec.configuration.name != target
            })
            .await?
            .spec
            .configuration
            .name;
        report.at_most(name, started.elapsed().as_secs_f64(), limit, "s")?;
        leader = standby;
    }
    Ok(())
}
