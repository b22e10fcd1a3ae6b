//! Checks that a release image is signed by every configured keyring.
//!
//! [`config`] reads which keyrings and signature stores are configured. [`signatures`] finds an
//! image's signatures, and [`keyring`] checks one of them against the keys that [`signing_keys`]
//! allows.

mod config;
mod keyring;
mod signatures;
mod signing_keys;

use std::collections::BTreeMap;

use anyhow::{Context, anyhow};
use itertools::Itertools;
use jiff::Timestamp;
use mco_common::Cluster;
use mco_crds::names::{VERIFICATION_CONFIG_MAP, annotation};
use mco_release::{Digest, Manifest, Payload, PullSpec};
use mco_web::HttpClient;

use self::config::VerificationConfig;
pub(crate) use self::config::config_map_entries;
use self::keyring::Keyring;
use crate::decide::{KeySources, Target, Verification};
use crate::payloads::Payloads;
use crate::task::blocking;

/// Verifies release images. It holds the clients with which it finds keys and signatures.
#[derive(Clone)]
pub(crate) struct Verifier {
    cluster: Cluster,
    namespace: String,
    http: HttpClient,
    payloads: Payloads,
}

impl Verifier {
    pub(crate) fn new(
        cluster: &Cluster,
        namespace: &str,
        http: &HttpClient,
        payloads: &Payloads,
    ) -> Self {
        Self {
            cluster: cluster.clone(),
            namespace: namespace.into(),
            http: http.clone(),
            payloads: payloads.clone(),
        }
    }

    /// Verifies an image. An image that is named by a tag fails even if no keys are configured.
    pub(crate) async fn verify(
        &self,
        sources: &KeySources,
        image: &PullSpec,
    ) -> anyhow::Result<Verification> {
        let digest = image
            .digest()
            .context("a tag can be moved to other content; name the release by its digest")?
            .clone();

        let config = self.read_config(sources).await?;
        if config.keyrings.is_empty() {
            return Ok(Verification::NotRequired);
        }

        let in_cluster = signatures::in_cluster(&self.cluster, &self.namespace, &digest).await?;
        let http = self.http.clone();
        blocking(move || check_signatures(&config, &in_cluster, &http, &digest)).await?;
        Ok(Verification::Verified)
    }

    /// Combines the verification ConfigMap with the one that the current release may hold.
    async fn read_config(&self, sources: &KeySources) -> anyhow::Result<VerificationConfig> {
        let in_release = match &sources.current_release {
            Some(target) => self.config_map_in_release(target).await?,
            None => None,
        };

        let mut config = VerificationConfig::default();
        if !sources.config_map.is_empty() {
            config.add(VERIFICATION_CONFIG_MAP, &sources.config_map)?;
        }
        if let Some(config_map) = in_release {
            config.add(&config_map.name, &config_map.entries)?;
        }
        Ok(config)
    }

    async fn config_map_in_release(
        &self,
        target: &Target,
    ) -> anyhow::Result<Option<ReleaseConfigMap>> {
        let loaded = self.payloads.load_target(target).await;
        let payload = loaded.context("the current release, which may hold keys, cannot be read")?;
        let Some(manifest) = verification_manifest(&payload) else {
            return Ok(None);
        };
        let config_map = serde_json::from_value(manifest.object.clone())?;
        Ok(Some(ReleaseConfigMap {
            name: manifest.identity.name.clone(),
            entries: config_map_entries(config_map),
        }))
    }
}

/// The verification ConfigMap of a release.
struct ReleaseConfigMap {
    name: String,
    entries: BTreeMap<String, String>,
}

/// The first ConfigMap in a release that is annotated as holding keys. The ConfigMap counts even if
/// it is not among the objects that are applied to this cluster.
fn verification_manifest(payload: &Payload) -> Option<&Manifest> {
    let mut manifests = payload.manifests.iter().chain(&payload.left_out);
    manifests.find(|manifest| {
        manifest.is("", "ConfigMap") && manifest.annotation(annotation::VERIFICATION).is_some()
    })
}

/// Tries the signatures in the cluster, and then those in each store, until every keyring has
/// accepted one. No store is asked once that has happened.
fn check_signatures(
    config: &VerificationConfig,
    in_cluster: &[Vec<u8>],
    http: &HttpClient,
    digest: &Digest,
) -> anyhow::Result<()> {
    let mut search = Search::new(config, digest)?;
    for signature in in_cluster {
        search.try_signature(signature);
        if search.is_complete() {
            return Ok(());
        }
    }
    for store in &config.stores {
        search.try_store(http, store);
        if search.is_complete() {
            return Ok(());
        }
    }
    Err(search.into_error())
}

/// The search for a valid signature by each keyring.
struct Search<'a> {
    digest: &'a Digest,
    now: Timestamp,
    /// The keyrings that have not accepted a signature yet.
    unsatisfied: Vec<NamedKeyring<'a>>,
    /// What to tell the administrator about rejected signatures and failed stores.
    findings: Vec<String>,
}

struct NamedKeyring<'a> {
    name: &'a str,
    keyring: Keyring,
}

impl<'a> Search<'a> {
    fn new(config: &'a VerificationConfig, digest: &'a Digest) -> anyhow::Result<Self> {
        let now = Timestamp::now();
        let mut unsatisfied = Vec::new();
        for configured in &config.keyrings {
            let name = &configured.name;
            let keyring = Keyring::parse(&configured.armored, now).context(name.clone())?;
            unsatisfied.push(NamedKeyring { name, keyring });
        }
        Ok(Self {
            digest,
            now,
            unsatisfied,
            findings: Vec::new(),
        })
    }

    fn is_complete(&self) -> bool {
        self.unsatisfied.is_empty()
    }

    fn try_signature(&mut self, signature: &[u8]) {
        for named in std::mem::take(&mut self.unsatisfied) {
            if let Err(error) = named.keyring.check(signature, self.digest, self.now) {
                // "One" stands for a signature, as in "one has expired".
                self.findings.push(format!("one {error}"));
                self.unsatisfied.push(named);
            }
        }
    }

    /// Tries a store's signatures in order, up to the first that is missing or cannot be fetched.
    fn try_store(&mut self, http: &HttpClient, store: &str) {
        for number in signatures::NUMBERS_IN_STORE {
            match signatures::in_store(http, store, self.digest, number) {
                Ok(Some(signature)) => self.try_signature(&signature),
                Ok(None) => return,
                Err(error) => {
                    self.findings.push(format!("{error:#}"));
                    return;
                }
            }
            if self.is_complete() {
                return;
            }
        }
    }

    fn into_error(self) -> anyhow::Error {
        let digest = self.digest;
        let mut names = self.unsatisfied.iter().map(|keyring| keyring.name);
        let names = names.join(" or by ");
        let findings = if self.findings.is_empty() {
            "none was found".into()
        } else {
            self.findings.iter().dedup().join("; ")
        };
        anyhow!(
            "{digest} has no valid signature by {names} ({findings}); sign it, and publish the \
             signature"
        )
    }
}
