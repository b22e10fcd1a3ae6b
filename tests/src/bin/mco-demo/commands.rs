//! Runs commands against the demo's cluster, and prints each one with its output.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::ensure;
use serde_json::Value;

use crate::cluster::DemoCluster;
use crate::terminal::{print, shell_quote};

impl DemoCluster {
    /// Runs `oc`, or `kubectl` where there is no `oc`.
    pub(crate) async fn oc(&self, arguments: &[&str]) -> anyhow::Result<()> {
        let quoted: Vec<String> = arguments.iter().copied().map(shell_quote).collect();
        self.oc_shown_as(&quoted.join(" "), arguments).await
    }

    /// Runs `kubectl mco`.
    pub(crate) async fn kubectl_mco(&self, arguments: &[&str]) -> anyhow::Result<()> {
        let output = tokio::process::Command::from(self.sandbox.command("kubectl-mco")?)
            .env("KUBECONFIG", self.sandbox.plane.kubeconfig("admin"))
            .args(arguments)
            .output()
            .await?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );

        let stdout = String::from_utf8_lossy(&output.stdout);
        print(&format!(
            "\n$ kubectl mco {}\n{stdout}",
            arguments.join(" ")
        ))
    }

    /// Applies a file or a folder. The printed command has `shown_path` in place of the real path.
    pub(crate) async fn apply_path(&self, shown_path: &str, path: &Path) -> anyhow::Result<()> {
        let shown = format!("apply -f {}", shell_quote(shown_path));
        let arguments = [OsStr::new("apply"), OsStr::new("-f"), path.as_os_str()];
        self.oc_shown_as(&shown, &arguments).await
    }

    /// Applies an object as if it were in a file of this name.
    pub(crate) async fn apply_object(&self, file_name: &str, object: &Value) -> anyhow::Result<()> {
        let path = self.sandbox.file(file_name, object.to_string())?;
        self.apply_path(file_name, &path).await
    }

    /// Asks the cluster to move to the release in `image`.
    pub(crate) async fn request_release(&self, image: &str) -> anyhow::Result<()> {
        if self.sandbox.plane.client_program().ends_with("oc") {
            let explicit = "--allow-explicit-upgrade";
            return self
                .oc(&["adm", "upgrade", explicit, "--to-image", image])
                .await;
        }

        // kubectl has no `adm upgrade`, so it makes the same request with a patch.
        let patch = serde_json::json!({"spec": {"desiredUpdate": {"image": image}}}).to_string();
        self.oc(&cluster_version_patch(&patch)).await
    }

    /// Shows the status, reason and message of one of an object's conditions.
    pub(crate) async fn show_condition(
        &self,
        object: &str,
        condition_type: &str,
    ) -> anyhow::Result<()> {
        let selection = format!(r#".status.conditions[?(@.type=="{condition_type}")]"#);
        let fields = r#"{.status} {.reason}{"\n"}{.message}"#;
        let output = format!("jsonpath={{range {selection}}}{fields}{{end}}");

        let shown = format!(
            "get {} -o jsonpath=...   # its {condition_type} condition",
            shell_quote(object)
        );
        self.oc_shown_as(&shown, &["get", object, "-o", &output])
            .await
    }

    /// Shows a file that a daemon wrote. The path begins with the node, as in `worker-0/etc/motd`.
    pub(crate) fn show_host_file(&self, path: &str) -> anyhow::Result<()> {
        let text = std::fs::read_to_string(self.host_path(path))?;
        print(&format!("\n$ cat hosts/{path}\n{text}"))
    }

    /// Runs `oc` with `arguments`, and prints `shown` in their place.
    async fn oc_shown_as(
        &self,
        shown: &str,
        arguments: &[impl AsRef<OsStr>],
    ) -> anyhow::Result<()> {
        let client = self.sandbox.plane.client_program();
        let client_name = client.file_name().unwrap_or_default().display();
        print(&format!("\n$ {client_name} {shown}\n"))?;

        let output = self.sandbox.oc(arguments).await?;
        print(&format!("{}\n", output.trim_end()))
    }
}

/// The arguments with which `oc` applies a merge patch to the ClusterVersion.
pub(crate) fn cluster_version_patch(patch: &str) -> [&str; 6] {
    [
        "patch",
        "clusterversion",
        "version",
        "--type=merge",
        "-p",
        patch,
    ]
}
