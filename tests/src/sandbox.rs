//! A control plane and the means to run our programs and `oc` against it.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use kube::{Api, Resource};
use mco_crds::names::{self, condition};
use mco_crds::{
    ClusterOperator, ClusterOperatorStatus, ClusterVersion, ClusterVersionStatus,
    MachineConfigPool, MachineConfigPoolStatus,
};
use serde::de::DeserializeOwned;

use crate::process::isolated;
use crate::{ControlPlane, Process, binary};

/// Far more than anything needs. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(90);

/// Asks `check` until it has an answer.
pub async fn eventually<T>(
    what: &str,
    mut check: impl AsyncFnMut() -> anyhow::Result<Option<T>>,
) -> anyhow::Result<T> {
    let started = Instant::now();
    loop {
        if let Some(answer) = check().await? {
            return Ok(answer);
        }
        ensure!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
}

/// A cluster of our own.
pub struct Sandbox {
    /// The control plane.
    pub plane: ControlPlane,
    files: AtomicUsize,
}

impl Sandbox {
    /// A cluster with nothing of ours in it.
    pub async fn empty() -> anyhow::Result<Self> {
        Self::empty_on(std::net::Ipv4Addr::LOCALHOST.into()).await
    }

    /// Likewise with the API server on this address.
    pub async fn empty_on(ip: std::net::IpAddr) -> anyhow::Result<Self> {
        Self::new(ip, &[]).await
    }

    /// Likewise with these further flags for the API server.
    pub async fn empty_with(flags: &[&str]) -> anyhow::Result<Self> {
        Self::new(std::net::Ipv4Addr::LOCALHOST.into(), flags).await
    }

    async fn new(ip: std::net::IpAddr, flags: &[&str]) -> anyhow::Result<Self> {
        tokio::task::spawn_blocking(|| binary("machine-config-operator")).await??;
        Ok(Self {
            plane: ControlPlane::start_with(ip, flags).await?,
            files: AtomicUsize::new(0),
        })
    }

    /// Writes a new file in the sandbox's folder, whose name ends in `name`.
    pub fn file(
        &self,
        name: &str,
        contents: impl AsRef<[u8]>,
    ) -> anyhow::Result<std::path::PathBuf> {
        let path = self.plane.folder().join(format!(
            "{}-{name}",
            self.files.fetch_add(1, Ordering::Relaxed)
        ));
        std::fs::write(&path, contents)?;
        Ok(path)
    }

    /// One of our binaries, with an empty environment.
    pub fn command(&self, name: &str) -> anyhow::Result<Command> {
        Ok(isolated(&binary(name)?, self.plane.folder()))
    }

    /// Starts the `operator` or the `controller` as this build version, with its own account.
    pub fn start(&self, component: &str, version: &str, flags: &[&str]) -> anyhow::Result<Process> {
        self.start_with(&self.plane.kubeconfig(component), component, version, flags)
    }

    /// Likewise with this kubeconfig.
    pub fn start_with(
        &self,
        kubeconfig: &Path,
        component: &str,
        version: &str,
        flags: &[&str],
    ) -> anyhow::Result<Process> {
        let mut command = self.command(&format!("machine-config-{component}"))?;
        command
            .args(["start", "--build-version", version, "--kubeconfig"])
            .arg(kubeconfig)
            .args(flags);
        Process::spawn(
            &mut command,
            self.file(&format!("{component}-{version}.log"), "")?,
        )
    }

    /// Runs `oc` as the administrator, and returns what it printed.
    pub async fn oc(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> anyhow::Result<String> {
        Ok(self.oc_with_warnings(arguments).await?.0)
    }

    /// Likewise, with its standard error too.
    pub async fn oc_with_warnings(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> anyhow::Result<(String, String)> {
        let mut command = isolated(self.plane.client_program(), self.plane.folder());
        command
            .env("KUBECONFIG", self.plane.kubeconfig("admin"))
            .args(arguments);
        let output = tokio::process::Command::from(command)
            .kill_on_drop(true)
            .output()
            .await?;
        let warnings = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        ensure!(output.status.success(), "{warnings}");
        Ok((String::from_utf8(output.stdout)?, warnings))
    }

    /// Applies one object with `oc`.
    pub async fn apply(&self, object: &serde_json::Value) -> anyhow::Result<()> {
        let path = self.file("object.json", object.to_string())?;
        self.oc([
            OsStr::new("apply"),
            "--validate=false".as_ref(),
            "-f".as_ref(),
            path.as_ref(),
        ])
        .await
        .map(drop)
    }

    /// Applies a MachineConfiguration with this `nodeDisruptionPolicy`.
    pub async fn set_policy(&self, policy: serde_json::Value) -> anyhow::Result<()> {
        self.apply(&serde_json::json!({
            "apiVersion": "operator.openshift.io/v1",
            "kind": "MachineConfiguration",
            "metadata": {"name": names::MACHINE_CONFIGURATION},
            "spec": {"managementState": "Managed", "nodeDisruptionPolicy": policy},
        }))
        .await
    }

    /// The objects of a cluster-scoped kind.
    pub fn api<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.plane.client())
    }

    /// Waits until an object exists and passes `test`.
    pub async fn wait_for<K>(
        &self,
        name: &str,
        what: &str,
        test: impl Fn(&K) -> bool,
    ) -> anyhow::Result<K>
    where
        K: Resource<DynamicType = ()>
            + Clone
            + std::fmt::Debug
            + DeserializeOwned
            + serde::Serialize,
    {
        let mut last = None;
        let what = format!("{} {name} {what}", K::kind(&()));
        let found = eventually(&what, async || {
            last = self.api::<K>().get_opt(name).await?;
            Ok(last.clone().filter(&test))
        });
        found
            .await
            .with_context(|| format!("last seen: {}", serde_json::json!(last)))
    }

    /// Waits until a pool's status describes its current spec and passes `test`.
    pub async fn pool_where(
        &self,
        name: &str,
        what: &str,
        test: impl Fn(&MachineConfigPool, &MachineConfigPoolStatus) -> bool,
    ) -> anyhow::Result<MachineConfigPool> {
        let current = |pool: &MachineConfigPool| {
            pool.status.as_ref().is_some_and(|status| {
                Some(status.observed_generation) == pool.metadata.generation && test(pool, status)
            })
        };
        self.wait_for(name, what, current).await
    }

    /// Waits until every node of a pool runs a target other than `before`, and returns that.
    pub async fn rolled_out(&self, name: &str, before: &str) -> anyhow::Result<String> {
        let done = |pool: &MachineConfigPool, status: &MachineConfigPoolStatus| {
            pool.spec.configuration.name != before && status.conditions.holds(condition::UPDATED)
        };
        Ok(self
            .pool_where(name, "to finish a new rollout", done)
            .await?
            .spec
            .configuration
            .name)
    }

    /// Waits until our ClusterOperator's status passes `test`.
    pub async fn report_where(
        &self,
        what: &str,
        test: impl Fn(&ClusterOperatorStatus) -> bool,
    ) -> anyhow::Result<ClusterOperatorStatus> {
        let passes = |operator: &ClusterOperator| operator.status.as_ref().is_some_and(&test);
        Ok(self
            .wait_for(names::CLUSTER_OPERATOR, what, passes)
            .await?
            .status
            .unwrap_or_default())
    }

    /// Waits until the ClusterVersion's status describes its spec, and has a condition that says these words.
    ///
    /// A condition reads `<status> <reason>: <message>`, or `absent`.
    pub async fn version_says(
        &self,
        type_: &str,
        words: &str,
    ) -> anyhow::Result<ClusterVersionStatus> {
        let says = |status: &ClusterVersionStatus| {
            let said = status
                .conditions
                .get(type_)
                .map(|it| format!("{} {}: {}", it.status, it.reason, it.message));
            said.as_deref().unwrap_or("absent").contains(words)
        };
        let passes = |version: &ClusterVersion| {
            version.status.as_ref().is_some_and(|it| {
                Some(it.observed_generation) == version.metadata.generation && says(it)
            })
        };
        let what = format!("to have {type_} with {words:?}");
        Ok(self
            .wait_for(names::CLUSTER_VERSION, &what, passes)
            .await?
            .status
            .unwrap_or_default())
    }

    /// Waits until our ClusterOperator lists this version or image.
    pub async fn reported(&self, version: &str) -> anyhow::Result<ClusterOperatorStatus> {
        self.report_where(&format!("to report {version}"), |status| {
            status.versions.iter().any(|entry| entry.version == version)
        })
        .await
    }
}
