//! Finds the signatures of an image, in the cluster's ConfigMaps and in signature stores.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::ops::RangeInclusive;

use anyhow::{Context, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::ListParams;
use mco_common::{ApiError, Cluster};
use mco_crds::names::label;
use mco_release::Digest;
use mco_web::HttpClient;

use super::keyring::MAX_SIGNATURE_BYTES;

/// A store holds an image's signatures as `signature-1` to `signature-9`.
pub(super) const NUMBERS_IN_STORE: RangeInclusive<u8> = 1..=9;

/// The namespace in which `oc adm release mirror` puts signatures.
const OPENSHIFT_NAMESPACE: &str = "openshift-config-managed";

/// The signatures of `digest` in labelled ConfigMaps, in our namespace and in OpenShift's.
pub(super) async fn in_cluster(
    cluster: &Cluster,
    namespace: &str,
    digest: &Digest,
) -> Result<Vec<Vec<u8>>, ApiError> {
    let mut signatures = Vec::new();
    for namespace in [namespace, OPENSHIFT_NAMESPACE] {
        let api = Api::<ConfigMap>::namespaced(cluster.client(), namespace);
        let labelled = ListParams::default().labels(label::SIGNATURES);
        let config_maps = match Cluster::call("list signatures", api.list(&labelled)).await {
            Ok(config_maps) => config_maps,
            // The operator need not have permission to read OpenShift's namespace.
            Err(error) if error.is_lasting() && namespace == OPENSHIFT_NAMESPACE => continue,
            Err(error) => return Err(error),
        };
        for config_map in config_maps {
            signatures.extend(in_config_map(config_map, digest));
        }
    }
    Ok(signatures)
}

/// A signature is either binary, in `binaryData`, or in ASCII armor, in `data`.
fn in_config_map(config_map: ConfigMap, digest: &Digest) -> Vec<Vec<u8>> {
    let prefix = format!("sha256-{}", digest.hex());
    let mut signatures = Vec::new();
    for (name, bytes) in config_map.binary_data.unwrap_or_default() {
        if name.starts_with(&prefix) {
            signatures.push(bytes.0);
        }
    }
    for (name, armored) in config_map.data.unwrap_or_default() {
        if name.starts_with(&prefix) {
            signatures.push(armored.into_bytes());
        }
    }
    signatures
}

/// Fetches one signature from a store, or returns `None` if the store does not have it.
pub(super) fn in_store(
    http: &HttpClient,
    store: &str,
    digest: &Digest,
    number: u8,
) -> anyhow::Result<Option<Vec<u8>>> {
    let store = store.trim().trim_end_matches('/');
    let url = format!("{store}/sha256={}/signature-{number}", digest.hex());
    let signature = match url.strip_prefix("file://") {
        Some(path) => read_file(path),
        None => download(http, &url),
    };
    signature.with_context(|| format!("the store {store}"))
}

fn read_file(path: &str) -> anyhow::Result<Option<Vec<u8>>> {
    let file = match File::open(path) {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    let mut signature = Vec::new();
    file.take(MAX_SIGNATURE_BYTES).read_to_end(&mut signature)?;
    Ok(Some(signature))
}

fn download(http: &HttpClient, url: &str) -> anyhow::Result<Option<Vec<u8>>> {
    let reply = http.fetch(url, "*/*", MAX_SIGNATURE_BYTES)?;
    match reply.status {
        200 => Ok(Some(reply.body)),
        404 => Ok(None),
        status => bail!("it answered {status}"),
    }
}
