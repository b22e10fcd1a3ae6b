//! What people do to the cluster. Each story ends only when the cluster has converged.

use anyhow::Context;
use kube::api::{DeleteParams, Patch, PatchParams};
use mco_crds::names::{self, label};
use mco_crds::{ClusterVersion, RolloutPolicy};
use mco_tests::invariants::annotation;
use mco_tests::{Registry, Sandbox, eventually};
use serde_json::{Value, json};

use crate::program::Name;
use crate::rig::{Cluster, put};

const OURS: &str = "/apis/machineconfiguration.openshift.io/v1";
const VERSION: &str = "/apis/config.openshift.io/v1/clusterversions/version";
const POLICY: &str = "/apis/mco-rs.dev/v1alpha1/rolloutpolicies/worker";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum Scenario {
    /// A new MachineConfig for the workers
    Rollout,
    /// A new operator and a new controller, with a new OS image
    Upgrade,
    /// A bad config that a canary catches, and its removal
    Rollback,
    /// A refused downgrade, and an accepted update
    Release,
}

impl Scenario {
    pub(crate) const ALL: [Self; 4] = [Self::Rollout, Self::Upgrade, Self::Rollback, Self::Release];

    pub(crate) fn writers(self) -> &'static [Name] {
        if self == Self::Release {
            &[Name::Operator]
        } else {
            &[Name::Controller, Name::Operator]
        }
    }

    /// `first` is the program that an upgrade replaces first.
    pub(crate) async fn tell(self, cluster: &Cluster, first: Name) -> anyhow::Result<()> {
        let serial = cluster.serial.replace(cluster.serial.get() + 1) + 1;
        match self {
            Self::Rollout => cluster.roll_out(&format!("good={serial}")).await?,
            Self::Upgrade => cluster.upgrade(first).await?,
            Self::Rollback => cluster.roll_back(serial).await?,
            Self::Release => cluster.release(serial).await?,
        }
        cluster.converge().await
    }
}

pub(crate) fn os_image(version: u32) -> Value {
    let data =
        json!({"releaseVersion": version.to_string(), "osImageURL": format!("os-{version}")});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": names::OS_IMAGE_CONFIG_MAP, "namespace": names::NAMESPACE}, "data": data})
}

pub(crate) async fn push(
    registry: &Registry,
    sandbox: &Sandbox,
    version: &str,
) -> anyhow::Result<String> {
    let map = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "data": {"version": version}});
    registry
        .release(
            sandbox,
            version,
            &[("0000_10_a_map", map("a")), ("0000_20_b_map", map("b"))],
            &[],
        )
        .await
}

pub(crate) fn config(argument: &str) -> Value {
    let metadata = json!({"name": "50-mine", "labels": {label::ROLE: "worker"}});
    json!({"apiVersion": "machineconfiguration.openshift.io/v1", "kind": "MachineConfig", "metadata": metadata, "spec": {"kernelArguments": [argument]}})
}

fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|it| it["type"] == type_)
        .unwrap_or(&Value::Null)
}

impl Cluster {
    /// Null if it cannot be read.
    async fn get(&self, path: &str) -> Value {
        let Ok(request) = http::Request::get(path).body(Vec::new()) else {
            return Value::Null;
        };
        self.sandbox
            .plane
            .client()
            .request(request)
            .await
            .unwrap_or_default()
    }

    async fn until(
        &self,
        path: &str,
        what: &str,
        test: impl Fn(&Value) -> bool,
    ) -> anyhow::Result<Value> {
        let mut last = Value::Null;
        let found = eventually(what, async || {
            last = self.get(path).await;
            Ok((!last.is_null() && test(&last)).then(|| last.clone()))
        });
        found
            .await
            .with_context(|| format!("{path} has the status {}", last["status"]))
    }

    async fn target(&self, pool: &str) -> Value {
        let pool = self.get(&format!("{OURS}/machineconfigpools/{pool}")).await;
        self.get(&format!(
            "{OURS}/machineconfigs/{}",
            pool["spec"]["configuration"]["name"]
                .as_str()
                .unwrap_or("none")
        ))
        .await
    }

    async fn roll_out(&self, argument: &str) -> anyhow::Result<()> {
        put(&self.sandbox, &config(argument)).await?;
        eventually("the render", async || {
            Ok(
                (self.target("worker").await["spec"]["kernelArguments"][0] == argument)
                    .then_some(()),
            )
        })
        .await
    }

    async fn upgrade(&self, first: Name) -> anyhow::Result<()> {
        let version = self.program(first).version().await + 1;
        put(&self.sandbox, &os_image(version)).await?;
        self.program(first)
            .restart(&self.sandbox, Some(version))
            .await?;
        let is_blocked =
            |pool: &Value| condition(pool, "RenderBlocked")["reason"] == "VersionMismatch";
        self.until(
            &format!("{OURS}/machineconfigpools/master"),
            "the gate to close",
            is_blocked,
        )
        .await?;
        self.program(if first == Name::Operator {
            Name::Controller
        } else {
            Name::Operator
        })
        .restart(&self.sandbox, Some(version))
        .await
    }

    async fn roll_back(&self, serial: u32) -> anyhow::Result<()> {
        let spec = json!({"canary": {"soak": "1h"}, "onFailure": "Rollback"});
        put(&self.sandbox, &json!({"apiVersion": "mco-rs.dev/v1alpha1", "kind": "RolloutPolicy", "metadata": {"name": "worker"}, "spec": spec})).await?;
        self.until(POLICY, "the policy to be seen", |policy| {
            policy["status"]["state"] == "Done"
        })
        .await?;
        let good = self
            .until(
                &format!("{OURS}/machineconfigs/50-mine"),
                "the config",
                |_| true,
            )
            .await?;
        put(&self.sandbox, &config(&format!("bad={serial}"))).await?;
        self.until(POLICY, "the rollback", |policy| {
            policy["status"]["state"] == "RolledBack"
        })
        .await?;
        self.roll_out(
            good["spec"]["kernelArguments"][0]
                .as_str()
                .unwrap_or_default(),
        )
        .await?;
        self.until(POLICY, "the rollback to be forgotten", |policy| {
            policy["status"]["state"] == "Done"
        })
        .await?;
        let policies = self.sandbox.api::<RolloutPolicy>();
        let delete = async || {
            Ok(policies
                .delete_collection(&DeleteParams::default(), &Default::default())
                .await
                .ok())
        };
        eventually("the policy to go", delete).await.map(drop)
    }

    async fn release(&self, serial: u32) -> anyhow::Result<()> {
        let (version, versions) = (
            format!("1.0.{serial}"),
            self.sandbox.api::<ClusterVersion>(),
        );
        let ask = async |version: &str| {
            let image = push(&self.registry, &self.sandbox, version).await?;
            let patch = Patch::Merge(json!({"spec": {"desiredUpdate": {"image": image}}}));
            eventually("the request", async || {
                Ok(versions
                    .patch_metadata("version", &PatchParams::default(), &patch)
                    .await
                    .ok())
            })
            .await
        };
        let before = self
            .until(VERSION, "a history", |it| {
                it["status"]["history"][0]["state"] == "Completed"
            })
            .await?;
        ask("0.9.0").await?;
        self.until(VERSION, "the refusal", |it| {
            condition(it, "ReleaseAccepted")["reason"] == "PreconditionChecks"
        })
        .await?;
        ask(&version).await?;
        let is_one_more = |it: &Value| {
            let history = &it["status"]["history"];
            history[0]["version"] == version
                && history[0]["state"] == "Completed"
                && history[1] == before["status"]["history"][0]
        };
        self.until(VERSION, "the update", is_one_more).await?;
        self.until(
            "/api/v1/namespaces/default/configmaps/b",
            "its objects",
            |map| map["data"]["version"] == version,
        )
        .await
        .map(drop)
    }

    /// Every pool is done and well, every node is in service, and the running version is reported.
    pub(crate) async fn converge(&self) -> anyhow::Result<()> {
        let version = self.program(Name::Operator).version().await;
        let is_reported =
            |it: &Value| it["status"]["versions"][1]["version"] == format!("image-{version}");
        let operator = "/apis/config.openshift.io/v1/clusteroperators/machine-config";
        self.until(operator, "the report", |it| {
            is_reported(it) && condition(it, "Upgradeable")["status"] == "True"
        })
        .await?;
        let has_image = async || {
            Ok(
                (self.target("worker").await["spec"]["osImageURL"] == format!("os-{version}"))
                    .then_some(()),
            )
        };
        eventually("the workers' render", has_image).await?;
        let is_done = |pool: &Value| {
            pool["status"]["observedGeneration"] == pool["metadata"]["generation"]
                && [("Updated", "True"), ("Degraded", "False")]
                    .iter()
                    .all(|(type_, status)| condition(pool, type_)["status"] == *status)
        };
        let is_serving = |node: &Value| {
            annotation(node, "currentConfig") == annotation(node, "desiredConfig")
                && node["spec"]["unschedulable"] != true
                && !node["spec"]["taints"]
                    .to_string()
                    .contains(names::UPDATE_TAINT)
        };
        let all = |list: &Value, test: &dyn Fn(&Value) -> bool| {
            list["items"]
                .as_array()
                .is_some_and(|items| items.iter().all(test))
        };
        self.until(
            &format!("{OURS}/machineconfigpools"),
            "the pools",
            |pools| all(pools, &is_done),
        )
        .await?;
        self.until("/api/v1/nodes", "the nodes", |nodes| {
            all(nodes, &is_serving)
        })
        .await
        .map(drop)
    }
}
