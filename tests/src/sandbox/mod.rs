//! A control plane, and the means to run our programs and `oc` against it.
//!
//! `install` puts the manifests into a sandbox, and `wait` waits for objects to reach a state.

mod install;
mod wait;

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use kube::{Api, Resource};
use mco_crds::names;
use serde_json::{Value, json};

use crate::binaries::binary;
use crate::control_plane::ControlPlane;
use crate::process::{Process, isolated};

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// A command that hangs fails its test after this long. No test gives `oc` a longer `--timeout`.
const OC_DEADLINE: Duration = Duration::from_secs(150);

/// A cluster that belongs to one test, or to the demo.
pub struct Sandbox {
    /// The control plane.
    pub plane: ControlPlane,
    /// The number in front of the next file's name, which keeps the names apart.
    next_file_number: AtomicUsize,
}

/// What a successful run of `oc` printed.
pub struct OcOutput {
    /// Its standard output.
    pub stdout: String,
    /// Its standard error, trimmed.
    pub warnings: String,
}

impl Sandbox {
    /// A new cluster with nothing of ours in it.
    pub async fn empty() -> anyhow::Result<Self> {
        Self::start_empty(LOOPBACK, &[]).await
    }

    /// An empty cluster whose API server listens on this address of a private network.
    pub async fn empty_on(ip: IpAddr) -> anyhow::Result<Self> {
        Self::start_empty(ip, &[]).await
    }

    /// An empty cluster whose API server has these further flags.
    pub async fn empty_with(api_server_flags: &[&str]) -> anyhow::Result<Self> {
        Self::start_empty(LOOPBACK, api_server_flags).await
    }

    /// A cluster with the manifests installed and nothing else in it, for one `#[tokio::test]`.
    ///
    /// Its servers may have served an earlier test, and may serve a later one.
    pub async fn installed() -> anyhow::Result<Self> {
        Self::installed_on(LOOPBACK).await
    }

    /// As [`Self::installed`], with the API server on this address of a private network. The
    /// network must last as long as this process.
    pub async fn installed_on(ip: IpAddr) -> anyhow::Result<Self> {
        if let Some(plane) = ControlPlane::reuse(ip).await? {
            return Ok(Self::on(plane));
        }
        let sandbox = Self::empty_on(ip).await?;
        sandbox.install_for_test().await?;
        sandbox.plane.pass_on_after_test().await?;
        Ok(sandbox)
    }

    async fn start_empty(ip: IpAddr, api_server_flags: &[&str]) -> anyhow::Result<Self> {
        // The first call builds our programs. Later calls, made on the runtime's thread, are quick.
        tokio::task::spawn_blocking(|| binary("machine-config-operator")).await??;
        Ok(Self::on(ControlPlane::start(ip, api_server_flags).await?))
    }

    fn on(plane: ControlPlane) -> Self {
        Self {
            plane,
            next_file_number: AtomicUsize::new(0),
        }
    }

    /// Writes a new file in the sandbox's folder. Its name ends in `name`.
    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> anyhow::Result<PathBuf> {
        let number = self.next_file_number.fetch_add(1, Ordering::Relaxed);
        let path = self.plane.folder().join(format!("{number}-{name}"));
        std::fs::write(&path, contents)?;
        Ok(path)
    }

    /// A command for one of our programs, with an empty environment.
    pub fn command(&self, name: &str) -> anyhow::Result<Command> {
        Ok(isolated(&binary(name)?, self.plane.folder()))
    }

    /// Starts the `operator` or the `controller` as this build version, under its ServiceAccount.
    pub fn start(&self, component: &str, version: &str, flags: &[&str]) -> anyhow::Result<Process> {
        self.start_with(&self.plane.kubeconfig(component), component, version, flags)
    }

    /// Does what [`Self::start`] does, but with this kubeconfig.
    pub fn start_with(
        &self,
        kubeconfig: &Path,
        component: &str,
        version: &str,
        flags: &[&str],
    ) -> anyhow::Result<Process> {
        let mut command = self.command(&format!("machine-config-{component}"))?;
        command.args(["start", "--build-version", version]);
        command.arg("--kubeconfig").arg(kubeconfig);
        command.args(flags);

        let log = self.file(&format!("{component}-{version}.log"), "")?;
        Process::spawn(&mut command, log)
    }

    /// Runs `oc` as the administrator, and returns its standard output.
    pub async fn oc(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> anyhow::Result<String> {
        Ok(self.oc_output(arguments).await?.stdout)
    }

    /// Runs `oc` as the administrator. If it fails, the error is what it printed to standard error.
    pub async fn oc_output(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> anyhow::Result<OcOutput> {
        let mut command = tokio::process::Command::from(self.plane.client_command());
        command.args(arguments).kill_on_drop(true);
        let output = tokio::time::timeout(OC_DEADLINE, command.output()).await;
        let output = output.with_context(|| format!("{:?} hangs", command.as_std()))??;

        let warnings = String::from_utf8_lossy(&output.stderr).trim().to_owned();
        ensure!(output.status.success(), "{warnings}");
        Ok(OcOutput {
            stdout: String::from_utf8(output.stdout)?,
            warnings,
        })
    }

    /// Applies one object with `oc`.
    pub async fn apply(&self, object: &Value) -> anyhow::Result<()> {
        let path = self.file("object.json", object.to_string())?;
        let file_flag = format!("--filename={}", path.display());
        self.oc(["apply", "--validate=false", &file_flag]).await?;
        Ok(())
    }

    /// Applies a MachineConfiguration with this `nodeDisruptionPolicy`.
    pub async fn set_policy(&self, policy: Value) -> anyhow::Result<()> {
        let configuration = json!({
            "apiVersion": "operator.openshift.io/v1",
            "kind": "MachineConfiguration",
            "metadata": {"name": names::MACHINE_CONFIGURATION},
            "spec": {"managementState": "Managed", "nodeDisruptionPolicy": policy},
        });
        self.apply(&configuration).await
    }

    /// The administrator's API for a kind, across all namespaces.
    pub fn api<K: Resource<DynamicType = ()>>(&self) -> Api<K> {
        Api::all(self.plane.client())
    }
}
