//! A small cluster on which stories are told, one after the other.

use std::cell::Cell;

use mco_crds::MachineConfigPool;
use mco_tests::{Manner, Registry, Sandbox, SimulatedFleet, StandIns, eventually};
use serde_json::{Value, json};

use crate::observer::Observer;
use crate::program::{Name, Program};
use crate::scenario;

pub(crate) struct Rig {
    // Dropped in this order.
    pub(crate) cluster: Cluster,
    pub(crate) observer: Observer,
}

pub(crate) struct Cluster {
    operator: Program,
    controller: Program,
    _daemons: StandIns,
    pub(crate) registry: Registry,
    /// Counts the stories, so that each makes a config and a release of its own.
    pub(crate) serial: Cell<u32>,
    pub(crate) sandbox: Sandbox,
}

impl Cluster {
    pub(crate) fn program(&self, name: Name) -> &Program {
        if name == Name::Operator {
            &self.operator
        } else {
            &self.controller
        }
    }
}

impl Rig {
    /// Three control-plane nodes, whose budget is above their cap, and four workers with a budget of two.
    pub(crate) async fn start() -> anyhow::Result<Self> {
        let sandbox = Sandbox::empty_with(&Observer::API_SERVER_FLAGS).await?;
        sandbox.install(None).await?;
        sandbox.allow_releases().await?;
        SimulatedFleet::start(sandbox.plane.client(), Default::default())
            .populate(3, 4)
            .await?;
        for (mut pool, budget) in MachineConfigPool::built_in()
            .map(|pool| json!(pool))
            .into_iter()
            .zip([3, 2])
        {
            pool["spec"]["maxUnavailable"] = budget.into();
            put(&sandbox, &pool).await?;
        }
        put(&sandbox, &scenario::os_image(1)).await?;
        put(&sandbox, &scenario::config("good=0")).await?;

        let registry = Registry::stand_in().await?;
        let first = format!(
            "--release-image={}",
            scenario::push(&registry, &sandbox, "1.0.0").await?
        );
        let cluster = Cluster {
            operator: Program::new(
                &sandbox,
                "operator",
                vec!["--manage-cluster-version".into(), first],
            )
            .await?,
            controller: Program::new(&sandbox, "controller", vec!["--settle=0s".into()]).await?,
            _daemons: StandIns::start(sandbox.plane.client(), Manner::Troubled),
            registry,
            serial: Cell::new(0),
            sandbox,
        };
        let observer = Observer::start(cluster.sandbox.plane.client()).await?;
        cluster.controller.restart(&cluster.sandbox, None).await?;
        cluster.operator.restart(&cluster.sandbox, None).await?;
        cluster.converge().await?;
        Ok(Self { cluster, observer })
    }
}

/// Applies an object, also across a restart of the API server.
pub(crate) async fn put(sandbox: &Sandbox, object: &Value) -> anyhow::Result<()> {
    eventually(&format!("{} to be applied", object["kind"]), async || {
        Ok(sandbox.put(object).await.ok())
    })
    .await
}
