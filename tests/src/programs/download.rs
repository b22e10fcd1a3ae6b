//! The Kubernetes and etcd projects' own release downloads, checked against their published checksums.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use sha2::{Digest, Sha256};

use super::KUBERNETES_VERSION;

const ETCD_VERSION: &str = "3.5.21";

/// Where releases are downloaded from.
pub(super) struct Releases {
    kubernetes: String,
    etcd: String,
}

impl Releases {
    pub(super) fn official() -> Self {
        Self {
            kubernetes: "https://dl.k8s.io/release".into(),
            etcd: "https://github.com/etcd-io/etcd/releases/download".into(),
        }
    }

    pub(super) fn fetch(&self, into: &Path) -> anyhow::Result<()> {
        let architecture = architecture()?;
        fs::create_dir_all(into)?;
        for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
            let url = format!(
                "{}/v{KUBERNETES_VERSION}/bin/linux/{architecture}/{name}",
                self.kubernetes
            );
            let sum = io::read_to_string(get(&format!("{url}.sha256"))?)?;
            save(
                verified(
                    &url,
                    sum.split_whitespace().next().unwrap_or_default(),
                    into,
                )?,
                &into.join(name),
            )?;
        }

        let (release, archive) = (
            format!("{}/v{ETCD_VERSION}", self.etcd),
            format!("etcd-v{ETCD_VERSION}-linux-{architecture}.tar.gz"),
        );
        let sums = io::read_to_string(get(&format!("{release}/SHA256SUMS"))?)?;
        let sum = sums
            .lines()
            .find(|line| line.ends_with(&archive))
            .and_then(|line| line.split_whitespace().next());
        let file = verified(
            &format!("{release}/{archive}"),
            sum.with_context(|| format!("SHA256SUMS lacks {archive}"))?,
            into,
        )?;
        for entry in tar::Archive::new(flate2::read::GzDecoder::new(file)).entries()? {
            let entry = entry?;
            if entry.header().entry_type().is_file() && entry.path()?.ends_with("etcd") {
                return save(entry, &into.join("etcd"));
            }
        }
        bail!("{archive} has no etcd in it")
    }
}

fn architecture() -> anyhow::Result<&'static str> {
    match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => Ok("amd64"),
        ("linux", "aarch64") => Ok("arm64"),
        (os, architecture) => bail!("kube-apiserver is not released for {os} on {architecture}"),
    }
}

fn get(url: &str) -> anyhow::Result<impl Read + use<>> {
    #[expect(deprecated, reason = "the product uses ring too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let request = ureq::get(url)
        .config()
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_global(Some(Duration::from_secs(900)));
    Ok(request
        .build()
        .call()
        .with_context(|| format!("cannot download {url}"))?
        .into_body()
        .into_reader())
}

/// Downloads to a nameless file in `folder`.
fn verified(url: &str, sum: &str, folder: &Path) -> anyhow::Result<File> {
    let (mut file, mut hash) = (tempfile::tempfile_in(folder)?, Sha256::new());
    io::copy(&mut get(url)?, &mut file).with_context(|| format!("cannot download {url}"))?;
    file.rewind()?;
    io::copy(&mut file, &mut hash)?;
    ensure!(
        hex::encode(hash.finalize()) == sum,
        "{url} does not match its published checksum"
    );
    file.rewind()?;
    Ok(file)
}

fn save(mut from: impl Read, to: &Path) -> anyhow::Result<()> {
    io::copy(&mut from, &mut File::create(to)?)?;
    Ok(fs::set_permissions(to, PermissionsExt::from_mode(0o755))?)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use axum::http::{StatusCode, Uri};

    use super::*;
    use crate::programs::install;

    /// Serves releases, laid out as the projects do, in which each program's contents are its name.
    fn serve(runtime: &tokio::runtime::Runtime, corrupt: &str) -> Releases {
        let (architecture, sum) = (architecture().unwrap(), |bytes: &[u8]| {
            hex::encode(Sha256::digest(bytes))
        });
        let mut files = BTreeMap::<String, Vec<u8>>::new();
        for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
            let path = format!("/k8s/v{KUBERNETES_VERSION}/bin/linux/{architecture}/{name}");
            files.extend([
                (format!("{path}.sha256"), sum(name.as_bytes()).into()),
                (path, name.into()),
            ]);
        }
        let folder = format!("etcd-v{ETCD_VERSION}-linux-{architecture}");
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
            Vec::new(),
            Default::default(),
        ));
        for name in ["etcdctl", "etcd"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(name.len() as u64);
            archive
                .append_data(&mut header, format!("{folder}/{name}"), name.as_bytes())
                .unwrap();
        }
        let archive = archive.into_inner().unwrap().finish().unwrap();
        let sums = format!("00  etcd-other.zip\n{}  {folder}.tar.gz\n", sum(&archive));
        files.insert(format!("/etcd/v{ETCD_VERSION}/SHA256SUMS"), sums.into());
        files.insert(format!("/etcd/v{ETCD_VERSION}/{folder}.tar.gz"), archive);
        files
            .iter_mut()
            .filter(|(path, _)| path.ends_with(corrupt))
            .for_each(|(_, bytes)| bytes.push(0));

        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let address = listener.local_addr().unwrap();
        let routes = axum::Router::new().fallback(async move |uri: Uri| {
            files.get(uri.path()).cloned().ok_or(StatusCode::NOT_FOUND)
        });
        runtime.spawn(async { axum::serve(listener, routes).await });
        Releases {
            kubernetes: format!("http://{address}/k8s"),
            etcd: format!("http://{address}/etcd"),
        }
    }

    #[test]
    fn without_conda_the_releases_are_downloaded_once() {
        let (cache, runtime) = (
            tempfile::tempdir().unwrap(),
            tokio::runtime::Runtime::new().unwrap(),
        );
        let releases = serve(&runtime, "nothing");
        let programs = install(cache.path(), &[], &releases).unwrap();
        for (path, name) in [
            (programs.etcd, "etcd"),
            (programs.api_server, "kube-apiserver"),
            (programs.client, "kubectl"),
        ] {
            assert_eq!(fs::read_to_string(&path).unwrap(), name);
            assert_eq!(
                fs::metadata(path).unwrap().permissions().mode() & 0o777,
                0o755
            );
        }
        drop(runtime);
        install(cache.path(), &[], &releases).unwrap();
    }

    #[test]
    fn a_wrong_checksum_installs_nothing_and_the_error_says_what_was_tried() {
        let (cache, runtime) = (
            tempfile::tempdir().unwrap(),
            tokio::runtime::Runtime::new().unwrap(),
        );
        for corrupt in ["kube-apiserver", ".tar.gz"] {
            let error = install(cache.path(), &[], &serve(&runtime, corrupt))
                .unwrap_err()
                .to_string();
            for words in [
                "micromamba",
                &format!("{corrupt} does not match its published checksum"),
                "KUBEBUILDER_ASSETS",
            ] {
                assert!(error.contains(words), "{error}");
            }
        }
    }
}
