//! The demo's cluster, and how the demo talks.

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use mco_crds::MachineConfigNode;
use mco_tests::{FolderHost, Process, Registry, Sandbox, SimulatedFleet};
use serde_json::json;

pub(crate) const OLD: &str = "1.0.0";
pub(crate) const NEW: &str = "1.1.0";
pub(crate) const OLDER: &str = "0.9.0";

pub(crate) struct Stage {
    // Dropped in this order.
    pub(crate) operator: Process,
    pub(crate) controller: Process,
    _daemons: Vec<Process>,
    /// It only keeps the history.
    pub(crate) fleet: SimulatedFleet,
    registry: Registry,
    pub(crate) sandbox: Sandbox,
}

impl Stage {
    pub(crate) async fn set() -> anyhow::Result<Self> {
        print("Starting etcd and kube-apiserver on loopback.\n")?;
        let sandbox = Sandbox::empty().await?;
        sandbox.install(None).await?;
        sandbox.allow_releases().await?;
        let fleet = SimulatedFleet::start(sandbox.plane.client(), Duration::ZERO);
        let nodes: Vec<_> = (0..3)
            .map(|n| format!("master-{n}"))
            .chain((0..6).map(|n| format!("worker-{n}")))
            .collect();
        let mut daemons = Vec::new();
        for node in &nodes {
            fleet.add_bare(node).await?;
            daemons.push(
                FolderHost::create(&sandbox, node)
                    .await?
                    .start(&sandbox, &[])?,
            );
        }
        for node in &nodes {
            sandbox
                .wait_for::<MachineConfigNode>(node, "to be adopted", |_| true)
                .await?;
        }
        let registry = Registry::stand_in().await?;
        let stage = Self {
            operator: operator(&sandbox, OLD, &release(&registry, &sandbox, OLD).await?)?,
            registry,
            controller: controller(&sandbox, OLD)?,
            _daemons: daemons,
            fleet,
            sandbox,
        };
        stage.drain_only(&[]).await.map(|()| stage)
    }

    /// A folder cannot reboot, so every path, and each of these units, costs a drain and no more.
    pub(crate) async fn drain_only(&self, units: &[&str]) -> anyhow::Result<()> {
        let actions = json!([{"type": "Drain"}]);
        let units: Vec<_> = units
            .iter()
            .map(|name| json!({"name": name, "actions": actions}))
            .collect();
        self.sandbox
            .set_policy(json!({"files": [{"path": "/", "actions": actions}], "units": units}))
            .await
    }

    /// Pushes the release of this version, and returns its image.
    pub(crate) async fn release(&self, version: &str) -> anyhow::Result<String> {
        release(&self.registry, &self.sandbox, version).await
    }

    /// kubectl has no `adm upgrade`, so with it the same request is a patch.
    pub(crate) async fn ask_for(&self, image: &str) -> anyhow::Result<()> {
        if self.sandbox.plane.client_program().ends_with("oc") {
            return self
                .oc(&[
                    "adm",
                    "upgrade",
                    "--allow-explicit-upgrade",
                    "--to-image",
                    image,
                ])
                .await;
        }
        let patch = json!({"spec": {"desiredUpdate": {"image": image}}}).to_string();
        self.oc(&[
            "patch",
            "clusterversion",
            "version",
            "--type=merge",
            "-p",
            &patch,
        ])
        .await
    }

    /// Where a path such as `worker-0/etc/motd` is.
    pub(crate) fn on_host(&self, path: &str) -> std::path::PathBuf {
        self.sandbox.plane.folder().join("hosts").join(path)
    }

    /// Shows a file that a daemon wrote.
    pub(crate) fn cat(&self, path: &str) -> anyhow::Result<()> {
        print(&format!(
            "\n$ cat hosts/{path}\n{}",
            std::fs::read_to_string(self.on_host(path))?
        ))
    }

    pub(crate) fn chapter(&self, title: &str) -> anyhow::Result<()> {
        let colour = std::io::stdout().is_terminal()
            && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        print(&if colour {
            format!("\n\x1b[1m== {title}\x1b[0m\n")
        } else {
            format!("\n== {title}\n")
        })
    }

    pub(crate) fn say(&self, text: &str) -> anyhow::Result<()> {
        print(&format!("\n{text}\n"))
    }

    /// Runs `oc`, and shows the command and its output.
    pub(crate) async fn oc(&self, arguments: &[&str]) -> anyhow::Result<()> {
        self.show(
            &arguments
                .iter()
                .map(|word| quoted(word))
                .collect::<Vec<_>>()
                .join(" "),
            arguments,
        )
        .await
    }

    /// Runs `kubectl mco`, and shows the command and its output.
    pub(crate) async fn mco(&self, arguments: &[&str]) -> anyhow::Result<()> {
        let mut command = tokio::process::Command::from(self.sandbox.command("kubectl-mco")?);
        let output = command
            .env("KUBECONFIG", self.sandbox.plane.kubeconfig("admin"))
            .args(arguments)
            .output()
            .await?;
        anyhow::ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        print(&format!(
            "\n$ kubectl mco {}\n{}",
            arguments.join(" "),
            String::from_utf8_lossy(&output.stdout)
        ))
    }

    /// Applies a file or a folder, and calls it `label`.
    pub(crate) async fn apply(&self, label: &str, path: &Path) -> anyhow::Result<()> {
        self.show(
            &format!("apply -f {}", quoted(label)),
            &[Path::new("apply"), Path::new("-f"), path],
        )
        .await
    }

    /// Shows the status, reason and message of a condition.
    pub(crate) async fn condition(&self, object: &str, type_: &str) -> anyhow::Result<()> {
        let path = format!(
            r#"jsonpath={{range .status.conditions[?(@.type=="{type_}")]}}{{.status}} {{.reason}}{{"\n"}}{{.message}}{{end}}"#
        );
        self.show(
            &format!(
                "get {} -o jsonpath=...   # its {type_} condition",
                quoted(object)
            ),
            &["get", object, "-o", &path],
        )
        .await
    }

    async fn show(
        &self,
        command: &str,
        arguments: &[impl AsRef<std::ffi::OsStr>],
    ) -> anyhow::Result<()> {
        let program = self
            .sandbox
            .plane
            .client_program()
            .file_name()
            .unwrap_or_default()
            .display();
        print(&format!("\n$ {program} {command}\n"))?;
        print(&format!(
            "{}\n",
            self.sandbox.oc(arguments).await?.trim_end()
        ))
    }

    /// Never returns, unless it cannot print.
    pub(crate) async fn keep(&self) -> anyhow::Result<()> {
        let plane = &self.sandbox.plane;
        self.say(&format!(
            "The cluster stays up until you press Ctrl-C. In another terminal:\n\n  export KUBECONFIG={}\n  {} get mcp\n\n\
             The logs are in {}, and each node's files are in hosts/ there.",
            quoted(&plane.kubeconfig("admin").to_string_lossy()),
            quoted(&plane.client_program().to_string_lossy()),
            plane.folder().display(),
        ))?;
        std::future::pending().await
    }
}

/// With no kubelet to run Deployments, a release here holds only what machine-config must report.
async fn release(registry: &Registry, sandbox: &Sandbox, version: &str) -> anyhow::Result<String> {
    let expected = json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": "ClusterOperator",
        "metadata": {"name": mco_crds::names::CLUSTER_OPERATOR},
        "status": {"versions": [{"name": "operator", "version": version}]},
    });
    registry
        .release(
            sandbox,
            version,
            &[("0000_80_machine-config_operator", expected)],
            &[],
        )
        .await
}

pub(crate) fn operator(sandbox: &Sandbox, version: &str, release: &str) -> anyhow::Result<Process> {
    let image = format!("example.com/mco-rs:{version}");
    sandbox.start(
        "operator",
        version,
        &[
            "--operator-image",
            &image,
            "--manage-cluster-version",
            "--release-image",
            release,
        ],
    )
}

pub(crate) fn controller(sandbox: &Sandbox, version: &str) -> anyhow::Result<Process> {
    let templates = sandbox.plane.folder().join("templates");
    std::fs::create_dir_all(templates.join("common/files/etc"))?;
    if version == NEW {
        std::fs::write(
            templates.join("common/files/etc/mco-release"),
            "release {{ release }}, role {{ role }}\n",
        )?;
    }
    sandbox.start(
        "controller",
        version,
        &["--settle=1s", "--templates=templates"],
    )
}

/// As a shell would need it.
fn quoted(word: &str) -> String {
    match word
        .bytes()
        .all(|c| c.is_ascii_alphanumeric() || b"-_=./:,@".contains(&c))
    {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

fn print(text: &str) -> anyhow::Result<()> {
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
