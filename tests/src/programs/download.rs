//! Downloads the releases of Kubernetes, etcd and Helm, and checks their published checksums.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};

use super::bundle::Bundle;
use super::versions::{ETCD_VERSION, HELM_VERSION, KUBERNETES_VERSION};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(900);

/// The base URLs below which the projects publish their releases.
pub(super) struct ReleaseSites {
    pub(super) kubernetes: String,
    pub(super) etcd: String,
    pub(super) helm: String,
}

impl ReleaseSites {
    pub(super) fn official() -> Self {
        Self {
            kubernetes: "https://dl.k8s.io/release".into(),
            etcd: "https://github.com/etcd-io/etcd/releases/download".into(),
            helm: "https://get.helm.sh".into(),
        }
    }

    /// Puts all of the bundle's programs in `folder`.
    pub(super) fn download_into(&self, bundle: Bundle, folder: &Path) -> anyhow::Result<()> {
        let architecture = architecture()?;
        fs::create_dir_all(folder)?;
        match bundle {
            Bundle::ControlPlane => {
                self.download_kubernetes(architecture, folder)?;
                self.download_etcd(architecture, folder)
            }
            Bundle::Helm => self.download_helm(architecture, folder),
        }
    }

    /// Kubernetes publishes each program as a file of its own, with a checksum beside it.
    fn download_kubernetes(&self, architecture: &str, folder: &Path) -> anyhow::Result<()> {
        let release = format!("{}/v{KUBERNETES_VERSION}", self.kubernetes);
        for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
            let url = format!("{release}/bin/linux/{architecture}/{name}");
            let checksum_file = io::read_to_string(get(&format!("{url}.sha256"))?)?;
            let program = download_verified(&url, first_word(&checksum_file), folder)?;
            save_executable(program, &folder.join(name))?;
        }
        Ok(())
    }

    /// etcd publishes an archive for each platform, and one file with the checksums of them all.
    fn download_etcd(&self, architecture: &str, folder: &Path) -> anyhow::Result<()> {
        let release = format!("{}/v{ETCD_VERSION}", self.etcd);
        let archive_name = format!("etcd-v{ETCD_VERSION}-linux-{architecture}.tar.gz");

        let checksums = io::read_to_string(get(&format!("{release}/SHA256SUMS"))?)?;
        let Some(line) = checksums.lines().find(|line| line.ends_with(&archive_name)) else {
            bail!("SHA256SUMS lacks {archive_name}");
        };
        let url = format!("{release}/{archive_name}");
        let archive = download_verified(&url, first_word(line), folder)?;
        unpack_program(archive, "etcd", folder)
    }

    /// Helm publishes an archive for each platform, with a checksum beside it.
    fn download_helm(&self, architecture: &str, folder: &Path) -> anyhow::Result<()> {
        let url = format!(
            "{}/helm-v{HELM_VERSION}-linux-{architecture}.tar.gz",
            self.helm
        );
        let checksum_file = io::read_to_string(get(&format!("{url}.sha256sum"))?)?;
        let archive = download_verified(&url, first_word(&checksum_file), folder)?;
        unpack_program(archive, "helm", folder)
    }
}

fn unpack_program(archive: File, name: &str, folder: &Path) -> anyhow::Result<()> {
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(name) {
            return save_executable(entry, &folder.join(name));
        }
    }
    bail!("the downloaded archive has no {name} in it")
}

/// This machine's architecture, by the name that the releases use for it.
pub(super) fn architecture() -> anyhow::Result<&'static str> {
    match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => Ok("amd64"),
        ("linux", "aarch64") => Ok("arm64"),
        (os, architecture) => bail!("kube-apiserver is not released for {os} on {architecture}"),
    }
}

fn first_word(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}

fn get(url: &str) -> anyhow::Result<impl Read + use<>> {
    // This fails only if a provider is installed already.
    #[expect(deprecated, reason = "the product uses ring too")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let response = ureq::get(url)
        .config()
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(DOWNLOAD_TIMEOUT))
        .build()
        .call()
        .with_context(|| format!("cannot download {url}"))?;
    Ok(response.into_body().into_reader())
}

/// Downloads to an unnamed file in `folder`, and returns that file if its SHA-256 is `checksum`.
fn download_verified(url: &str, checksum: &str, folder: &Path) -> anyhow::Result<File> {
    let mut file = tempfile::tempfile_in(folder)?;
    io::copy(&mut get(url)?, &mut file).with_context(|| format!("cannot download {url}"))?;

    let mut hash = Sha256::new();
    file.rewind()?;
    io::copy(&mut file, &mut hash)?;
    ensure!(
        hex::encode(hash.finalize()) == checksum,
        "{url} does not match its published checksum"
    );

    file.rewind()?;
    Ok(file)
}

fn save_executable(mut contents: impl Read, path: &Path) -> anyhow::Result<()> {
    io::copy(&mut contents, &mut File::create(path)?)?;
    fs::set_permissions(path, PermissionsExt::from_mode(0o755))?;
    Ok(())
}
