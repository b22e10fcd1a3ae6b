//! Finds etcd, kube-apiserver and a client, and installs what is missing.

mod download;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, anyhow, bail, ensure};

use self::download::Releases;

const KUBERNETES_VERSION: &str = "1.34.3";

#[derive(Clone, Debug)]
pub(crate) struct Programs {
    pub(crate) etcd: PathBuf,
    pub(crate) api_server: PathBuf,
    /// `oc`, or `kubectl` where there is none.
    pub(crate) client: PathBuf,
    controller_manager: Option<PathBuf>,
}

impl Programs {
    pub(crate) fn get() -> anyhow::Result<Self> {
        static FOUND: OnceLock<Result<Programs, String>> = OnceLock::new();
        FOUND
            .get_or_init(|| find_or_install().map_err(|error| format!("{error:#}")))
            .clone()
            .map_err(|error| anyhow!(error))
    }

    /// Few tests need it, so its absence causes an installation only here.
    pub(crate) fn controller_manager(&self) -> anyhow::Result<PathBuf> {
        let install = || {
            install(&cache()?, &own_folders(), &Releases::official())?
                .controller_manager
                .context("it was not installed")
        };
        self.controller_manager.clone().map_or_else(install, Ok)
    }

    fn find_all(folders: &[PathBuf]) -> Option<Self> {
        Self::find(folders).filter(|programs| programs.controller_manager.is_some())
    }

    fn find(folders: &[PathBuf]) -> Option<Self> {
        Some(Self {
            etcd: find("etcd", folders)?,
            api_server: find("kube-apiserver", folders)?,
            client: find("oc", folders).or_else(|| find("kubectl", folders))?,
            controller_manager: find("kube-controller-manager", folders),
        })
    }
}

fn find(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    folders
        .iter()
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .and_then(|path| std::path::absolute(path).ok())
}

fn find_or_install() -> anyhow::Result<Programs> {
    let own = own_folders();
    Programs::find(&own).map_or_else(|| install(&cache()?, &own, &Releases::official()), Ok)
}

fn own_folders() -> Vec<PathBuf> {
    let variables =
        ["KUBEBUILDER_ASSETS", "PATH"].map(|name| std::env::var_os(name).unwrap_or_default());
    variables
        .iter()
        .flat_map(std::env::split_paths)
        .filter(|folder| !folder.as_os_str().is_empty())
        .collect()
}

/// Outside `target`, so that `cargo clean` keeps it.
fn cache() -> anyhow::Result<PathBuf> {
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(cache
        .context("set XDG_CACHE_HOME to a folder for downloads")?
        .join("mco-rs"))
}

/// Installs into `cache`, unless that was done before. The programs in the folders `own` are preferred.
fn install(cache: &Path, own: &[PathBuf], releases: &Releases) -> anyhow::Result<Programs> {
    fs::create_dir_all(cache).with_context(|| {
        format!("cannot create {cache:?}; set XDG_CACHE_HOME to another folder")
    })?;
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;

    let prefix = cache.join(format!("control-plane-{KUBERNETES_VERSION}"));
    let (folders, complete) = (
        [own, &[prefix.join("bin")]].concat(),
        prefix.join("complete"),
    );
    if let Some(programs) = Programs::find_all(&folders).filter(|_| complete.exists()) {
        return Ok(programs);
    }
    let mut tried = vec!["KUBEBUILDER_ASSETS and PATH: not all are there".to_owned()];
    let sources: [(&str, &dyn Fn() -> anyhow::Result<()>); 2] = [
        ("conda-forge", &|| from_conda(&prefix, own)),
        ("the projects' release downloads", &|| {
            releases.fetch(&prefix.join("bin"))
        }),
    ];
    for (source, install) in sources {
        let _ = fs::remove_dir_all(&prefix);
        eprintln!(
            "Installing etcd and kube-apiserver {KUBERNETES_VERSION} from {source} into {}",
            prefix.display()
        );
        match install()
            .and_then(|()| Programs::find_all(&folders).context("a program is still missing"))
        {
            Ok(programs) => return Ok(fs::write(complete, "").map(|()| programs)?),
            Err(error) => tried.push(format!("{source}: {error:#}")),
        }
    }
    bail!(
        "cannot get etcd, kube-apiserver, kube-controller-manager and oc or kubectl. Tried:\n  {}\nInstall micromamba \
         and run this again, or put the programs in a folder and name it in KUBEBUILDER_ASSETS.",
        tried.join("\n  ")
    )
}

fn from_conda(prefix: &Path, folders: &[PathBuf]) -> anyhow::Result<()> {
    let conda = ["micromamba", "mamba", "conda"]
        .iter()
        .find_map(|name| find(name, folders));
    let mut command =
        Command::new(conda.context("none of micromamba, mamba and conda is installed")?);
    command
        .args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(prefix);
    command
        .args(["server", "client"].map(|part| format!("kubernetes-{part}={KUBERNETES_VERSION}")));
    let output = command
        .args(["etcd=3.4.16", "openshift-cli=4.20.2"])
        .output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}
