//! Finds a release's files, which upstream calls its payload: in memory, in the cache on disk, or
//! in the release's registry.

mod cache;

use std::sync::Arc;

use anyhow::anyhow;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use mco_common::Cluster;
use mco_crds::names::PULL_SECRET;
use mco_release::{Contents, Credentials, Payload, PullSpec, Registry};
use mco_web::{HttpClient, Unavailable};
use tokio::sync::watch;

pub(crate) use self::cache::Cache;
use crate::decide::Target;
use crate::task::blocking;

/// Loads payloads, and keeps two in memory: the target's, and that of the last request. Clones
/// share those two, so a release that was loaded for a request is not pulled again to be applied.
#[derive(Clone)]
pub(crate) struct Payloads {
    cluster: Cluster,
    /// The namespace of the pull secret.
    namespace: String,
    http: HttpClient,
    cache: Option<Cache>,
    // These two channels have no receivers. They serve as cells that the clones share.
    target: watch::Sender<Option<Arc<Payload>>>,
    requested: watch::Sender<Option<Arc<Payload>>>,
}

/// Why a payload cannot be loaded.
pub(crate) enum PayloadError {
    /// The image cannot be pulled.
    Download(anyhow::Error),
    /// The image was pulled, but it is no valid release, or not the one that was accepted.
    InvalidContents(anyhow::Error),
}

/// Which files of an image will do.
#[derive(Clone, Copy)]
enum Wanted<'a> {
    AnyFiles,
    /// Only the files that the image held when it was accepted.
    FilesOf(&'a Target),
}

impl Wanted<'_> {
    fn allows(self, hash: &str) -> bool {
        match self {
            Self::AnyFiles => true,
            Self::FilesOf(target) => target.matches_hash(hash),
        }
    }
}

impl Payloads {
    pub(crate) fn new(
        cluster: &Cluster,
        namespace: &str,
        http: &HttpClient,
        cache: Option<Cache>,
    ) -> Self {
        Self {
            cluster: cluster.clone(),
            namespace: namespace.into(),
            http: http.clone(),
            cache,
            target: watch::Sender::new(None),
            requested: watch::Sender::new(None),
        }
    }

    /// Loads exactly the files that were accepted, even if the target's tag has moved since.
    pub(crate) async fn load_target(&self, target: &Target) -> anyhow::Result<Arc<Payload>> {
        let image = target.image().parse()?;
        match self.find(&image, Wanted::FilesOf(target)).await {
            Ok(payload) => {
                self.target.send_replace(Some(payload.clone()));
                Ok(payload)
            }
            Err(PayloadError::Download(error) | PayloadError::InvalidContents(error)) => Err(error),
        }
    }

    /// Loads the files that a requested image holds at this moment.
    pub(crate) async fn load_requested(
        &self,
        image: &PullSpec,
    ) -> Result<Arc<Payload>, PayloadError> {
        let payload = if image.digest().is_some() {
            self.find(image, Wanted::AnyFiles).await?
        } else {
            // A tag may have moved since it was last pulled.
            self.pull(image, Wanted::AnyFiles).await?
        };
        self.requested.send_replace(Some(payload.clone()));
        Ok(payload)
    }

    async fn find(
        &self,
        image: &PullSpec,
        wanted: Wanted<'_>,
    ) -> Result<Arc<Payload>, PayloadError> {
        let name = image.to_string();
        if let Some(payload) = self.find_in_memory(&name, wanted) {
            return Ok(payload);
        }
        if let Some(payload) = self.read_cache(name).await
            && wanted.allows(&payload.hash)
        {
            return Ok(Arc::new(payload));
        }
        self.pull(image, wanted).await
    }

    fn find_in_memory(&self, image: &str, wanted: Wanted) -> Option<Arc<Payload>> {
        for cell in [&self.target, &self.requested] {
            if let Some(payload) = cell.borrow().as_ref()
                && payload.release.image == image
                && wanted.allows(&payload.hash)
            {
                return Some(payload.clone());
            }
        }
        None
    }

    /// Any error counts as a miss, since the image can be pulled again.
    async fn read_cache(&self, image: String) -> Option<Payload> {
        let cache = self.cache.clone()?;
        let read = blocking(move || Payload::load(&cache.read(&image)?, &image));
        read.await.ok()
    }

    async fn pull(
        &self,
        image: &PullSpec,
        wanted: Wanted<'_>,
    ) -> Result<Arc<Payload>, PayloadError> {
        let download = self.download(image).await.map_err(PayloadError::Download)?;
        if !wanted.allows(&download.hash) {
            return Err(PayloadError::InvalidContents(anyhow!(
                "it no longer holds the files that were accepted, as far as status.versionHash \
                 shows; put the tag back, or force a request for the new content by its digest"
            )));
        }
        let payload = self.load_and_cache(image.to_string(), download.contents);
        payload.await.map_err(PayloadError::InvalidContents)
    }

    async fn download(&self, image: &PullSpec) -> anyhow::Result<Download> {
        let credentials = self.credentials().await?;
        let mut registry = Registry::new(&self.http, image, &credentials);
        blocking(move || {
            let contents = registry.pull(None)?.contents;
            let hash = contents.hash();
            Ok(Download { contents, hash })
        })
        .await
    }

    /// Only a valid release is cached. A cache that cannot be written is no reason to fail.
    async fn load_and_cache(
        &self,
        image: String,
        contents: Contents,
    ) -> anyhow::Result<Arc<Payload>> {
        let cache = self.cache.clone();
        let target_image = self.target_image();
        blocking(move || {
            let payload = Payload::load(&contents, &image)?;
            if let Some(cache) = cache
                && let Err(error) = cache.write(&image, &contents, &target_image)
            {
                tracing::warn!("cannot cache {image}: {error}; a restart will pull it again");
            }
            Ok(Arc::new(payload))
        })
        .await
    }

    /// The image of the target in memory, or an empty string if there is none.
    fn target_image(&self) -> String {
        match self.target.borrow().as_ref() {
            Some(payload) => payload.release.image.clone(),
            None => String::new(),
        }
    }

    /// The pull secret is read for each pull, so that a renewed login works at once. For the same
    /// reason every error is [`Unavailable`], which makes the caller retry soon.
    async fn credentials(&self) -> Result<Credentials, Unavailable> {
        let namespace = &self.namespace;
        let secrets = Api::<Secret>::namespaced(self.cluster.client(), namespace);
        let secret = match Cluster::call("read the pull secret", secrets.get_opt(PULL_SECRET)).await
        {
            Ok(Some(secret)) => secret,
            Ok(None) => return Ok(Credentials::default()),
            Err(error) => return Err(Unavailable(error.to_string())),
        };

        let mut data = secret.data.unwrap_or_default();
        let docker_config = data.remove(".dockerconfigjson").unwrap_or_default();
        Credentials::parse(&docker_config.0).map_err(|error| {
            Unavailable(format!(
                "Secret {namespace}/{PULL_SECRET}, .dockerconfigjson: {error}; make it with \
                 kubectl create secret docker-registry"
            ))
        })
    }
}

/// An image's files with their hash, which is slow enough to belong on the download's thread.
struct Download {
    contents: Contents,
    hash: String,
}
