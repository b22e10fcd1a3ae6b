//! Installs from a loopback server that is laid out like the projects' release sites.
//!
//! The search path is empty in these tests, so conda is never found and the downloads are used.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use axum::http::{StatusCode, Uri};
use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use super::bundle::Bundle;
use super::download::{ReleaseSites, architecture};
use super::install::install;
use super::search::{Programs, find_helm};
use super::versions::{ETCD_VERSION, HELM_VERSION, KUBERNETES_VERSION};

/// The contents of the server's files, by path.
type Files = BTreeMap<String, Vec<u8>>;

fn checksum(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Releases in which the contents of each program are its name.
fn release_files() -> Files {
    let architecture = architecture().unwrap();
    let mut files = Files::new();

    for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
        let path = format!("/k8s/v{KUBERNETES_VERSION}/bin/linux/{architecture}/{name}");
        files.insert(format!("{path}.sha256"), checksum(name.as_bytes()).into());
        files.insert(path, name.into());
    }

    let name = format!("etcd-v{ETCD_VERSION}-linux-{architecture}");
    let archive = archive_of(&name, &["etcdctl", "etcd"]);
    let checksums = format!(
        "00  etcd-other.zip\n{}  {name}.tar.gz\n",
        checksum(&archive)
    );
    files.insert(
        format!("/etcd/v{ETCD_VERSION}/SHA256SUMS"),
        checksums.into(),
    );
    files.insert(format!("/etcd/v{ETCD_VERSION}/{name}.tar.gz"), archive);

    let name = format!("helm-v{HELM_VERSION}-linux-{architecture}.tar.gz");
    let archive = archive_of("linux", &["LICENSE", "helm"]);
    let checksum_line = format!("{}  {name}\n", checksum(&archive));
    files.insert(format!("/helm/{name}.sha256sum"), checksum_line.into());
    files.insert(format!("/helm/{name}"), archive);
    files
}

fn archive_of(folder: &str, names: &[&str]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for name in names {
        let mut header = tar::Header::new_gnu();
        header.set_size(name.len() as u64);
        archive
            .append_data(&mut header, format!("{folder}/{name}"), name.as_bytes())
            .unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// Serves the files until `runtime` is dropped.
fn serve(runtime: &Runtime, files: Files) -> ReleaseSites {
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let routes = axum::Router::new().fallback(async move |uri: Uri| {
        files.get(uri.path()).cloned().ok_or(StatusCode::NOT_FOUND)
    });
    runtime.spawn(async { axum::serve(listener, routes).await });

    ReleaseSites {
        kubernetes: format!("http://{address}/k8s"),
        etcd: format!("http://{address}/etcd"),
        helm: format!("http://{address}/helm"),
    }
}

fn install_control_plane(cache: &Path, sites: &ReleaseSites) -> anyhow::Result<Programs> {
    install(Bundle::ControlPlane, cache, &[], sites, Programs::find_all)
}

#[track_caller]
fn assert_installed(path: &Path, name: &str) {
    assert_eq!(fs::read_to_string(path).unwrap(), name);
    let mode = fs::metadata(path).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o755);
}

#[test]
fn without_conda_the_releases_are_downloaded_once() {
    let cache = tempfile::tempdir().unwrap();
    let runtime = Runtime::new().unwrap();
    let sites = serve(&runtime, release_files());

    let programs = install_control_plane(cache.path(), &sites).unwrap();

    assert_installed(&programs.etcd, "etcd");
    assert_installed(&programs.api_server, "kube-apiserver");
    assert_installed(&programs.client, "kubectl");
    let helm = install(Bundle::Helm, cache.path(), &[], &sites, find_helm).unwrap();
    assert_installed(&helm, "helm");

    // With the server gone, only the cache can satisfy a second call.
    drop(runtime);
    install_control_plane(cache.path(), &sites).unwrap();
}

#[test]
fn a_wrong_checksum_installs_nothing_and_the_error_says_what_was_tried() {
    let cache = tempfile::tempdir().unwrap();
    let runtime = Runtime::new().unwrap();

    for corrupt_suffix in ["kube-apiserver", ".tar.gz"] {
        let mut files = release_files();
        for (path, contents) in &mut files {
            if path.ends_with(corrupt_suffix) {
                contents.push(0);
            }
        }
        let sites = serve(&runtime, files);

        let error = install_control_plane(cache.path(), &sites)
            .unwrap_err()
            .to_string();

        let mismatch = format!("{corrupt_suffix} does not match its published checksum");
        assert!(error.contains("micromamba"), "{error}");
        assert!(error.contains(&mismatch), "{error}");
        assert!(error.contains("KUBEBUILDER_ASSETS"), "{error}");
    }
}
