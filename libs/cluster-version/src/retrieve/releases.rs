//! Finds a release: in memory, in the cache, or in its registry.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use mco_common::Cluster;
use mco_crds::names::PULL_SECRET;
use mco_release::{Credentials, Payload, PullSpec, Registry};
use mco_web::{Unavailable, Web};
use tokio::sync::watch;

use super::cache::Cache;
use crate::Settings;
use crate::decide::record::Target;
use crate::job::blocking;

/// Clones share what they hold.
#[derive(Clone)]
pub(crate) struct Releases {
    pub(super) cluster: Cluster,
    pub(super) namespace: String,
    pub(super) web: Web,
    cache: Option<Cache>,
    target: watch::Sender<Option<Arc<Payload>>>,
    requested: watch::Sender<Option<Arc<Payload>>>,
}

pub(super) enum Unusable {
    Download(anyhow::Error),
    Contents(anyhow::Error),
}

impl Releases {
    pub(crate) fn new(cluster: &Cluster, namespace: &str, settings: &Settings) -> Self {
        Self {
            cluster: cluster.clone(),
            namespace: namespace.into(),
            web: settings.web.clone(),
            cache: settings.cache.clone(),
            target: watch::Sender::new(None),
            requested: watch::Sender::new(None),
        }
    }

    /// The very files that were accepted.
    pub(crate) async fn target(&self, target: &Target) -> anyhow::Result<Arc<Payload>> {
        let found = self
            .find(&target.image().parse()?, |hash| target.is(hash))
            .await;
        let payload =
            found.map_err(|(Unusable::Download(error) | Unusable::Contents(error))| error)?;
        self.target.send_replace(Some(payload.clone()));
        Ok(payload)
    }

    pub(super) async fn requested(&self, image: &PullSpec) -> Result<Arc<Payload>, Unusable> {
        // A tag may have moved since it was last pulled.
        let payload = match image.digest() {
            Some(_) => self.find(image, |_| true).await?,
            None => self.pull(image, |_| true).await?,
        };
        self.requested.send_replace(Some(payload.clone()));
        Ok(payload)
    }

    async fn find(
        &self,
        image: &PullSpec,
        is_right: impl Fn(&str) -> bool,
    ) -> Result<Arc<Payload>, Unusable> {
        let name = image.to_string();
        let held = [&self.target, &self.requested].map(|slot| slot.borrow().clone());
        if let Some(payload) = held
            .into_iter()
            .flatten()
            .find(|it| it.release.image == name && is_right(&it.hash))
        {
            return Ok(payload);
        }
        let cache = self.cache.clone();
        let cached = blocking(move || {
            Payload::load(&cache.context("there is no cache")?.read(&name)?, &name)
        })
        .await;
        match cached {
            Ok(payload) if is_right(&payload.hash) => Ok(payload.into()),
            _ => self.pull(image, is_right).await,
        }
    }

    async fn pull(
        &self,
        image: &PullSpec,
        is_right: impl Fn(&str) -> bool,
    ) -> Result<Arc<Payload>, Unusable> {
        let mut registry = Registry::new(
            &self.web,
            image,
            &self.credentials().await.map_err(Unusable::Download)?,
        );
        let pulled = blocking(move || {
            registry
                .pull(None)
                .map(|pulled| (pulled.contents.hash(), pulled.contents))
        })
        .await;
        let (hash, contents) = pulled.map_err(Unusable::Download)?;
        if !is_right(&hash) {
            let remedy = "put the tag back, or force a request for the new content by its digest";
            return Err(Unusable::Contents(anyhow!(
                "it no longer holds the files that were accepted; {remedy}"
            )));
        }
        let (cache, name, target) = (
            self.cache.clone(),
            image.to_string(),
            self.target.borrow().clone(),
        );
        let load = move || {
            let payload = Payload::load(&contents, &name)?;
            let spare = target.as_ref().map_or("", |target| &target.release.image);
            if let Some(Err(error)) = cache.map(|cache| cache.write(&name, &contents, spare)) {
                tracing::warn!("cannot cache {name}: {error}; a restart will pull it again");
            }
            Ok(payload.into())
        };
        blocking(load).await.map_err(Unusable::Contents)
    }

    /// Read for each pull, so that a renewed login works at once.
    async fn credentials(&self) -> anyhow::Result<Credentials> {
        let secrets = Api::<Secret>::namespaced(self.cluster.client(), &self.namespace);
        let secret = Cluster::call("read the pull secret", secrets.get_opt(PULL_SECRET)).await;
        let Some(secret) = secret.map_err(|error| Unavailable(error.to_string()))? else {
            return Ok(Credentials::default());
        };
        let json = secret
            .data
            .unwrap_or_default()
            .remove(".dockerconfigjson")
            .unwrap_or_default();
        Credentials::parse(&json.0).map_err(|error| {
            let remedy = "make it with kubectl create secret docker-registry";
            Unavailable(format!(
                "Secret {}/{PULL_SECRET}, .dockerconfigjson: {error}; {remedy}",
                self.namespace
            ))
            .into()
        })
    }
}
