//! Which keys a release must be signed with, and where its signatures are.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::ListParams;
use mco_common::Cluster;
use mco_crds::names::{VERIFICATION_CONFIG_MAP, annotation, label};
use mco_release::{Digest, PullSpec};
use mco_web::Web;

use super::Releases;
use super::signature::{self, Keyring};
use crate::decide::Trust;
use crate::decide::preconditions::Signature;
use crate::job::blocking;

const KEY: &str = "verifier-public-key-";
const STORE: &str = "store-";
/// Where `oc adm release mirror` puts signatures.
const OPENSHIFT_NAMESPACE: &str = "openshift-config-managed";

/// A ConfigMap's entries. A key in binary form must be refused, and not overlooked.
pub(crate) fn entries(map: ConfigMap) -> BTreeMap<String, String> {
    let binary = map
        .binary_data
        .into_iter()
        .flatten()
        .map(|(key, bytes)| (key, String::from_utf8_lossy(&bytes.0).into()));
    map.data.into_iter().flatten().chain(binary).collect()
}

pub(super) async fn verify(
    releases: &Releases,
    trust: &Trust,
    image: &PullSpec,
) -> anyhow::Result<Signature> {
    let digest = image
        .digest()
        .context("a tag can be moved to other content; name the release by its digest")?
        .clone();
    let mut sources = vec![(VERIFICATION_CONFIG_MAP.to_owned(), trust.config_map.clone())];
    sources.retain(|(_, entries)| !entries.is_empty());
    if let Some(target) = &trust.release {
        let current = releases
            .target(target)
            .await
            .context("the current release, which may hold keys, cannot be read")?;
        let mut maps = current
            .manifests
            .iter()
            .chain(&current.left_out)
            .filter(|it| it.is("", "ConfigMap"));
        if let Some(map) = maps.find(|map| map.annotation(annotation::VERIFICATION).is_some()) {
            sources.push((
                map.identity.name.clone(),
                entries(serde_json::from_value(map.object.clone())?),
            ));
        }
    }
    if sources.is_empty() {
        return Ok(Signature::NotRequired);
    }

    let (mut keyrings, mut stores) = (Vec::new(), Vec::new());
    for (map, entries) in sources {
        let keys: Vec<_> = entries
            .iter()
            .filter(|(name, _)| name.starts_with(KEY))
            .collect();
        ensure!(
            !keys.is_empty(),
            "ConfigMap {map} has no entry {KEY}<name>; put a public key there"
        );
        keyrings.extend(
            keys.into_iter()
                .map(|(name, text)| (format!("{name} of ConfigMap {map}"), text.clone())),
        );
        stores.extend(
            entries
                .into_iter()
                .filter(|(name, _)| name.starts_with(STORE))
                .map(|(_, url)| url),
        );
    }
    let (signatures, web) = (in_cluster(releases, &digest).await?, releases.web.clone());
    blocking(move || check(&keyrings, signatures, &stores, &web, &digest))
        .await
        .map(|()| Signature::Good)
}

async fn in_cluster(releases: &Releases, digest: &Digest) -> anyhow::Result<Vec<Vec<u8>>> {
    let (prefix, labelled) = (
        format!("sha256-{}", digest.hex()),
        ListParams::default().labels(label::SIGNATURES),
    );
    let mut signatures = Vec::new();
    for namespace in [&releases.namespace, OPENSHIFT_NAMESPACE] {
        let maps = Api::<ConfigMap>::namespaced(releases.cluster.client(), namespace);
        let maps = match Cluster::call("list signatures", maps.list(&labelled)).await {
            Err(error) if error.is_lasting() && namespace == OPENSHIFT_NAMESPACE => continue,
            maps => maps?,
        };
        for map in maps {
            let binary = map
                .binary_data
                .into_iter()
                .flatten()
                .map(|(name, bytes)| (name, bytes.0));
            let armoured = map
                .data
                .into_iter()
                .flatten()
                .map(|(name, text)| (name, text.into_bytes()));
            signatures.extend(
                binary
                    .chain(armoured)
                    .filter(|(name, _)| name.starts_with(&prefix))
                    .map(|(_, bytes)| bytes),
            );
        }
    }
    Ok(signatures)
}

/// Every keyring must vouch for the digest. Stores are asked only as long as one does not.
fn check(
    keyrings: &[(String, String)],
    in_cluster: Vec<Vec<u8>>,
    stores: &[String],
    web: &Web,
    digest: &Digest,
) -> anyhow::Result<()> {
    let now = Timestamp::now();
    let parse = |(name, text): &(String, String)| {
        Ok((
            name.clone(),
            Keyring::parse(text, now).context(name.clone())?,
        ))
    };
    let mut unconvinced = keyrings
        .iter()
        .map(parse)
        .collect::<anyhow::Result<Vec<_>>>()?;
    let mut objections = Vec::new();
    for found in in_cluster
        .into_iter()
        .map(Ok)
        .chain(stores.iter().flat_map(|store| in_store(web, store, digest)))
    {
        match found {
            Ok(signature) => unconvinced.retain(|(_, keyring)| {
                keyring
                    .check(&signature, digest, now)
                    .map_err(|why| objections.push(format!("one {why:#}")))
                    .is_err()
            }),
            Err(error) => objections.push(format!("{error:#}")),
        }
        if unconvinced.is_empty() {
            return Ok(());
        }
    }
    objections.dedup();
    let names: Vec<_> = unconvinced.into_iter().map(|(name, _)| name).collect();
    let found = if objections.is_empty() {
        "none was found".into()
    } else {
        objections.join("; ")
    };
    bail!(
        "{digest} has no valid signature by {} ({found}); sign it, and publish the signature",
        names.join(" or by ")
    )
}

/// `signature-1` to `signature-9`, up to the first that is missing.
fn in_store(
    web: &Web,
    store: &str,
    digest: &Digest,
) -> impl Iterator<Item = anyhow::Result<Vec<u8>>> {
    let fetch = |url: String| match url.strip_prefix("file://").map(std::fs::File::open) {
        Some(Err(error)) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Some(file) => {
            let mut bytes = Vec::new();
            file?.take(signature::LIMIT).read_to_end(&mut bytes)?;
            Ok(Some(bytes))
        }
        None => match web.get(&url, "*/*", signature::LIMIT)? {
            (200, bytes) => Ok(Some(bytes)),
            (404, _) => Ok(None),
            (status, _) => bail!("it answered {status}"),
        },
    };
    let (store, mut has_failed) = (store.trim().trim_end_matches('/'), false);
    (1..=9).map_while(move |number| {
        let url = Some(format!(
            "{store}/sha256={}/signature-{number}",
            digest.hex()
        ))
        .filter(|_| !has_failed)?;
        let found = fetch(url).with_context(|| format!("the store {store}"));
        has_failed = found.is_err();
        found.transpose()
    })
}
