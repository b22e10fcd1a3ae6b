//! A host that is only a folder, for running a real daemon without touching this machine.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use walkdir::{DirEntry, WalkDir};

use crate::process::Process;
use crate::sandbox::Sandbox;

/// A folder that stands for a node's root file system.
///
/// The folder has no systemd, so its daemon can neither restart a unit nor reboot.
pub struct FolderHost {
    node: String,
    root: PathBuf,
    /// The kubeconfig with which the daemon is started.
    pub kubeconfig: PathBuf,
}

impl FolderHost {
    /// Creates a host with a user `core` in the sandbox's folder `hosts/<node>`.
    ///
    /// The Node must exist, because the daemon's token is bound to it.
    pub async fn create(sandbox: &Sandbox, node: &str) -> anyhow::Result<Self> {
        let root = sandbox.plane.folder().join("hosts").join(node);
        Self::create_in(sandbox, root, node).await
    }

    /// Creates a host as [`Self::create`] does, but in the folder `root`.
    pub async fn create_in(sandbox: &Sandbox, root: PathBuf, node: &str) -> anyhow::Result<Self> {
        let host = Self {
            node: node.into(),
            root,
            kubeconfig: sandbox.daemon_kubeconfig(node).await?,
        };

        host.write(
            "/etc/passwd",
            "root:x:0:0::/root:/bin/sh\ncore:x:1000:1000::/home/core:/bin/sh\n",
        )?;
        host.write("/etc/hostname", &format!("{node}\n"))?;
        host.write("/etc/group", "root:x:0:\ncore:x:1000:\n")?;
        host.write("/etc/shadow", "root:*:1::::::\ncore:*:1::::::\n")?;
        for folder in ["/run", "/var/lib", "/home/core"] {
            fs::create_dir_all(host.path(folder))?;
        }
        Ok(host)
    }

    /// Turns a path on the host into a path on this machine.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    /// Writes a file on the host, and creates its folder if that is missing.
    pub fn write(&self, path: &str, text: &str) -> std::io::Result<()> {
        let path = self.path(path);
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::write(path, text)
    }

    /// Returns the text of a file on the host, if the file can be read.
    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.path(path)).ok()
    }

    /// Describes each path on the host by its mode and its contents or link target.
    ///
    /// The daemon's own state and the lock file of the user database are left out.
    pub fn tree(&self) -> anyhow::Result<BTreeMap<PathBuf, String>> {
        let mut tree = BTreeMap::new();
        let entries = WalkDir::new(&self.root).into_iter();
        for entry in entries.filter_entry(is_part_of_tree) {
            let entry = entry?;
            let path = entry.path().strip_prefix(&self.root)?;
            let mode = entry.metadata()?.mode();
            let contents = link_target_or_text(entry.path());
            tree.insert(path.to_owned(), format!("{mode:o} {contents}"));
        }
        Ok(tree)
    }

    /// Returns the command that starts the host's daemon.
    pub fn command(&self, sandbox: &Sandbox) -> anyhow::Result<Command> {
        let mut command = sandbox.command("machine-config-daemon")?;
        command.args(["start", "--node-name", &self.node]);
        command.arg("--root").arg(&self.root);
        command.arg("--kubeconfig").arg(&self.kubeconfig);
        Ok(command)
    }

    /// Starts the host's daemon with these further flags.
    pub fn start(&self, sandbox: &Sandbox, flags: &[&str]) -> anyhow::Result<Process> {
        let mut command = self.command(sandbox)?;
        command.args(flags);
        let log = sandbox.file(&format!("{}.log", self.node), "")?;
        Process::spawn(&mut command, log)
    }
}

fn is_part_of_tree(entry: &DirEntry) -> bool {
    let path = entry.path();
    !path.ends_with("machine-config-daemon") && !path.ends_with(".pwd.lock")
}

/// The result is empty for a folder, and for a file that cannot be read as text.
fn link_target_or_text(path: &Path) -> String {
    match fs::read_link(path) {
        Ok(target) => target.display().to_string(),
        Err(_) => fs::read_to_string(path).unwrap_or_default(),
    }
}
