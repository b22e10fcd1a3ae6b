//! A real daemon whose host is a plain folder.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Process, Sandbox};

/// A folder that stands for a node's root file system. It has no systemd, so nothing can be restarted from it.
pub struct FolderHost {
    node: String,
    root: PathBuf,
    kubeconfig: PathBuf,
}

impl FolderHost {
    /// The folder `hosts/<node>` of the sandbox, with a user `core`. The Node must exist.
    pub async fn create(sandbox: &Sandbox, node: &str) -> anyhow::Result<Self> {
        Self::at(
            sandbox,
            sandbox.plane.folder().join("hosts").join(node),
            node,
        )
        .await
    }

    /// Likewise in any folder.
    pub async fn at(sandbox: &Sandbox, root: PathBuf, node: &str) -> anyhow::Result<Self> {
        let host = Self {
            node: node.into(),
            root,
            kubeconfig: sandbox.daemon_kubeconfig(node).await?,
        };
        host.write(
            "/etc/passwd",
            "root:x:0:0::/root:/bin/sh\ncore:x:1000:1000::/home/core:/bin/sh\n",
        )?;
        host.write("/etc/group", "root:x:0:\ncore:x:1000:\n")?;
        host.write("/etc/shadow", "root:*:1::::::\ncore:*:1::::::\n")?;
        ["/run", "/var/lib", "/home/core"]
            .iter()
            .try_for_each(|folder| fs::create_dir_all(host.path(folder)))?;
        Ok(host)
    }

    /// Where one of the host's paths is.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    /// Writes a file on the host.
    pub fn write(&self, path: &str, text: &str) -> std::io::Result<()> {
        self.path(path)
            .parent()
            .map_or(Ok(()), fs::create_dir_all)?;
        fs::write(self.path(path), text)
    }

    /// A file's text, if it is there.
    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.path(path)).ok()
    }

    /// The mode and the contents or the target of each path, but for the daemon's own state and for lock files.
    pub fn tree(&self) -> anyhow::Result<BTreeMap<PathBuf, String>> {
        let is_theirs =
            |path: &Path| !path.ends_with("machine-config-daemon") && !path.ends_with(".pwd.lock");
        let entries = walkdir::WalkDir::new(&self.root)
            .into_iter()
            .filter_entry(|entry| is_theirs(entry.path()));
        let describe = |entry: walkdir::DirEntry| {
            let link = fs::read_link(entry.path()).map(|target| target.display().to_string());
            let contents = link
                .or_else(|_| fs::read_to_string(entry.path()))
                .unwrap_or_default();
            anyhow::Ok((
                entry.path().strip_prefix(&self.root)?.into(),
                format!("{:o} {contents}", entry.metadata()?.mode()),
            ))
        };
        entries.map(|entry| describe(entry?)).collect()
    }

    /// The command that starts its daemon.
    pub fn command(&self, sandbox: &Sandbox) -> anyhow::Result<Command> {
        let mut command = sandbox.command("machine-config-daemon")?;
        command
            .args(["start", "--node-name", &self.node, "--root"])
            .arg(&self.root);
        command.arg("--kubeconfig").arg(&self.kubeconfig);
        Ok(command)
    }

    /// Starts its daemon.
    pub fn start(&self, sandbox: &Sandbox, flags: &[&str]) -> anyhow::Result<Process> {
        Process::spawn(
            self.command(sandbox)?.args(flags),
            sandbox.file(&format!("{}.log", self.node), "")?,
        )
    }
}
