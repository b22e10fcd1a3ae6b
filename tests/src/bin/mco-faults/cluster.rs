//! The cluster under test: a control plane, our two programs, and seven simulated nodes.
//!
//! A fault may restart the API server at any time, so every read and write here tolerates errors.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Context;
use mco_crds::MachineConfigPool;
use mco_crds::names::WORKER;
use mco_tests::{
    DaemonBehavior, Faults, Registry, Sandbox, SimulatedFleet, StandInDaemons, eventually,
};
use serde_json::{Value, json};

use crate::checker::InvariantChecker;
use crate::objects;
use crate::program::{Component, Program};

pub(crate) const POOLS_PATH: &str = "/apis/machineconfiguration.openshift.io/v1/machineconfigpools";
pub(crate) const CONFIGS_PATH: &str = "/apis/machineconfiguration.openshift.io/v1/machineconfigs";

const MASTERS: usize = 3;
const WORKERS: usize = 4;
/// This is above the cap on control-plane nodes, so only the cap protects them.
const MASTER_MAX_UNAVAILABLE: usize = 3;
const WORKER_MAX_UNAVAILABLE: usize = 2;

pub(crate) struct ClusterUnderTest {
    // The fields are dropped in this order, so the programs stop before their API server.
    operator: Program,
    controller: Program,
    _daemons: StandInDaemons,
    registry: Registry,
    scenarios_started: Cell<u32>,
    pub(crate) sandbox: Sandbox,
}

impl ClusterUnderTest {
    /// Creates the cluster. The operator and the controller do not run yet.
    pub(crate) async fn create() -> anyhow::Result<Self> {
        let sandbox = Sandbox::empty_with(&InvariantChecker::API_SERVER_FLAGS).await?;
        sandbox.install(None).await?;
        sandbox.allow_releases().await?;

        // The fleet only creates the nodes. The stand-ins below act as their daemons.
        SimulatedFleet::start(sandbox.plane.client(), Duration::ZERO)
            .populate(MASTERS, WORKERS)
            .await?;
        create_pools(&sandbox).await?;
        objects::apply(&sandbox, &objects::os_image_config_map(1)).await?;
        objects::apply(&sandbox, &objects::worker_config("good=0")).await?;

        let registry = Registry::in_memory().await?;
        let first_release = push_release(&registry, &sandbox, "1.0.0").await?;
        let operator_flags = vec![
            "--manage-cluster-version".to_owned(),
            format!("--release-image={first_release}"),
        ];
        let controller_flags = vec!["--settle=0s".to_owned()];

        Ok(Self {
            operator: Program::new(&sandbox, Component::Operator, operator_flags).await?,
            controller: Program::new(&sandbox, Component::Controller, controller_flags).await?,
            _daemons: StandInDaemons::start(
                sandbox.plane.client(),
                DaemonBehavior::DrainingWithFailures,
            ),
            registry,
            scenarios_started: Cell::new(0),
            sandbox,
        })
    }

    pub(crate) async fn start_programs(&self) -> anyhow::Result<()> {
        self.controller.restart(&self.sandbox).await?;
        self.operator.restart(&self.sandbox).await
    }

    pub(crate) fn program(&self, component: Component) -> &Program {
        match component {
            Component::Operator => &self.operator,
            Component::Controller => &self.controller,
        }
    }

    pub(crate) fn inject_for_both_programs(&self, faults: &Faults) {
        self.operator.proxy.inject(faults.clone());
        self.controller.proxy.inject(faults.clone());
    }

    pub(crate) async fn logs(&self) -> String {
        self.operator.logs().await + &self.controller.logs().await
    }

    /// Numbers the scenarios from 1, so that each can make a config or a release of its own.
    pub(crate) fn next_scenario_number(&self) -> u32 {
        let number = self.scenarios_started.get() + 1;
        self.scenarios_started.set(number);
        number
    }

    /// Pushes a release of this version, and returns its image.
    pub(crate) async fn push_release(&self, version: &str) -> anyhow::Result<String> {
        push_release(&self.registry, &self.sandbox, version).await
    }

    pub(crate) async fn apply(&self, object: &Value) -> anyhow::Result<()> {
        objects::apply(&self.sandbox, object).await
    }

    /// Waits until the object or list at `path` exists and passes `test`, and returns it.
    pub(crate) async fn wait_for(
        &self,
        path: &str,
        what: &str,
        test: impl Fn(&Value) -> bool,
    ) -> anyhow::Result<Value> {
        let mut last_seen = Value::Null;
        let result = eventually(what, async || {
            last_seen = self.get(path).await;
            let passes = !last_seen.is_null() && test(&last_seen);
            Ok(passes.then_some(()))
        })
        .await;
        result.with_context(|| format!("{path} has the status {}", last_seen["status"]))?;
        Ok(last_seen)
    }

    /// Waits until the spec of the rendered config that the workers target passes `test`.
    pub(crate) async fn wait_for_worker_target(
        &self,
        what: &str,
        test: impl Fn(&Value) -> bool,
    ) -> anyhow::Result<()> {
        eventually(what, async || {
            let pool = self.get(&format!("{POOLS_PATH}/{WORKER}")).await;
            let target = pool["spec"]["configuration"]["name"].as_str();
            let path = format!("{CONFIGS_PATH}/{}", target.unwrap_or("none"));
            let config = self.get(&path).await;
            Ok(test(&config["spec"]).then_some(()))
        })
        .await
    }

    /// Returns the object or list at `path`, or null if it cannot be read.
    async fn get(&self, path: &str) -> Value {
        let Ok(request) = http::Request::get(path).body(Vec::new()) else {
            return Value::Null;
        };
        let client = self.sandbox.plane.client();
        client.request(request).await.unwrap_or_default()
    }
}

async fn create_pools(sandbox: &Sandbox) -> anyhow::Result<()> {
    for pool in MachineConfigPool::built_in() {
        let mut pool = json!(pool);
        let max_unavailable = if pool["metadata"]["name"] == WORKER {
            WORKER_MAX_UNAVAILABLE
        } else {
            MASTER_MAX_UNAVAILABLE
        };
        pool["spec"]["maxUnavailable"] = json!(max_unavailable);
        objects::apply(sandbox, &pool).await?;
    }
    Ok(())
}

/// The release has two manifests, so that a fault can interrupt it between them.
async fn push_release(
    registry: &Registry,
    sandbox: &Sandbox,
    version: &str,
) -> anyhow::Result<String> {
    let manifests = [
        ("0000_10_a_map", objects::release_config_map("a", version)),
        ("0000_20_b_map", objects::release_config_map("b", version)),
    ];
    registry.release(sandbox, version, &manifests, &[]).await
}
