//! From a pull spec to contents. Every byte is checked against a digest before any of it is returned.

use std::io::{self, Read};

use anyhow::{Context, ensure};
use http::Method;
use serde::Deserialize;
use sha2::{Digest as _, Sha256};

use super::{OCI_INDEX, OCI_MANIFEST, layer};
use crate::{Contents, Digest, Registry, own_architecture};

const DOWNLOAD_LIMIT: u64 = 2 << 30;
const MANIFEST_LIMIT: u64 = 4 << 20;
const DOCKER_TYPES: &str = "application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";

/// What a registry had.
#[derive(Debug)]
#[non_exhaustive]
pub struct Pulled {
    /// The image's digest, or that of its index.
    pub digest: Digest,
    /// The architectures in its index, if it has one.
    pub architectures: Vec<String>,
    /// The release's files.
    pub contents: Contents,
}

/// An image's manifest has layers, and an index has manifests.
#[derive(Deserialize)]
struct Document {
    layers: Option<Vec<Descriptor>>,
    #[serde(default)]
    manifests: Vec<Descriptor>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: Digest,
    size: u64,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

impl Registry {
    /// Downloads the image, and from an index that for `architecture`, which is by default this program's.
    pub fn pull(&mut self, architecture: Option<&str>) -> anyhow::Result<Pulled> {
        let (digest, mut document) =
            self.document(&self.image.reference(), self.image.digest().cloned())?;
        let images = std::mem::take(&mut document.manifests);
        let linux = images.iter().filter_map(|image| {
            Some((
                image.platform.as_ref().filter(|it| it.os == "linux")?,
                image,
            ))
        });
        let (architectures, images): (Vec<_>, Vec<_>) = linux
            .map(|(it, image)| (it.architecture.clone(), image))
            .unzip();
        if document.layers.is_none() {
            let wanted = architecture.unwrap_or(own_architecture());
            let (_, image) = architectures.iter().zip(images).find(|(own, _)| *own == wanted).with_context(|| {
                format!("it has no image for linux/{wanted}, only for {architectures:?}; add one to its index")
            })?;
            (_, document) = self.document(&image.digest.to_string(), Some(image.digest.clone()))?;
        }
        let layers = document
            .layers
            .context("its index lists another index; push one that lists images")?;
        let size = layers
            .iter()
            .fold(0u64, |sum, layer| sum.saturating_add(layer.size));
        ensure!(
            size <= DOWNLOAD_LIMIT,
            "its layers have {} MiB, over the limit of 2 GiB; make it smaller",
            size >> 20
        );

        let mut contents = Contents::default();
        for layer in &layers {
            self.layer(layer, &mut contents)
                .with_context(|| format!("layer {:.12}", layer.digest.hex()))?;
        }
        Ok(Pulled {
            digest,
            architectures,
            contents,
        })
    }

    fn document(
        &mut self,
        reference: &str,
        expected: Option<Digest>,
    ) -> anyhow::Result<(Digest, Document)> {
        let accept = format!("{OCI_MANIFEST}, {OCI_INDEX}, {DOCKER_TYPES}");
        let reply = self.call(
            &Method::GET,
            &format!("manifests/{reference}"),
            &accept,
            None,
        )?;
        let bytes = self
            .web
            .read(reply, MANIFEST_LIMIT)
            .context("the image's manifest")?;
        let digest = Digest::of(&bytes);
        expected
            .map_or(Ok(()), |expected| check(&digest, &expected))
            .context("the image's manifest")?;
        Ok((
            digest,
            serde_json::from_slice(&bytes).context("it is not an OCI or Docker image")?,
        ))
    }

    fn layer(&mut self, layer: &Descriptor, contents: &mut Contents) -> anyhow::Result<()> {
        let reply = self.call(
            &Method::GET,
            &format!("blobs/{}", layer.digest),
            "*/*",
            None,
        )?;
        let body = reply.into_body().into_reader().take(layer.size);
        let mut download = Download {
            body,
            hasher: Sha256::new(),
            failure: None,
        };
        let unpacked = layer::unpack(&mut download, contents);
        // A damaged archive is only the symptom of a broken download or a wrong digest.
        let _ = io::copy(&mut download, &mut io::sink());
        if let Some(error) = download.failure {
            return Err(self.web.broken(error).into());
        }
        check(&Digest::finish(download.hasher), &layer.digest).and(unpacked)
    }
}

fn check(found: &Digest, expected: &Digest) -> anyhow::Result<()> {
    ensure!(
        found == expected,
        "the registry sent content with digest {found}, not {expected}; push the image again"
    );
    Ok(())
}

/// Hashes what passes through, and ends at the first error, which it keeps.
struct Download<R> {
    body: R,
    hasher: Sha256,
    failure: Option<io::Error>,
}

impl<R: Read> Read for Download<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.failure.is_some() {
            return Ok(0);
        }
        match self.body.read(buffer) {
            Ok(read) => {
                self.hasher.update(&buffer[..read]);
                Ok(read)
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Err(error),
            Err(error) => {
                self.failure = Some(error);
                Ok(0)
            }
        }
    }
}
