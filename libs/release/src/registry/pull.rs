//! Downloads the files of a release.
//!
//! Nothing is returned until every layer has been checked against its digest, and the image's
//! manifest against the digest in the pull spec, if there is one.

use std::io::{self, Read};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use sha2::{Digest as _, Sha256};

use super::client::Registry;
use crate::contents::Contents;
use crate::image::media_type::{DOCKER_INDEX, DOCKER_MANIFEST, OCI_INDEX, OCI_MANIFEST};
use crate::image::{Digest, native_architecture, unpack_layer};

/// The limit on all the layers of an image together, as the registry stores them.
const MAX_DOWNLOAD_BYTES: u64 = 2 << 30;
const MAX_DOCUMENT_BYTES: u64 = 4 << 20;

/// The result of a pull.
#[derive(Debug)]
#[non_exhaustive]
pub struct PulledImage {
    /// The digest of the image, or of its index if it has one.
    pub digest: Digest,
    /// The Linux architectures in the image's index. Empty if the image has no index.
    pub architectures: Vec<String>,
    /// The files of the release.
    pub contents: Contents,
}

/// What a registry serves under `manifests/`: either an image manifest or an index.
#[derive(Deserialize)]
struct Document {
    /// The layers of an image manifest, lowest first. An index has none.
    layers: Option<Vec<Descriptor>>,
    /// The image manifests that an index lists.
    #[serde(default)]
    manifests: Vec<Descriptor>,
}

/// A reference to a layer or to an image manifest.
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

struct FetchedDocument {
    /// The digest of the bytes that the registry sent.
    digest: Digest,
    document: Document,
}

impl Registry {
    /// Downloads the image. From an index it takes the image for `architecture`, which defaults to
    /// the architecture of this program.
    pub fn pull(&mut self, architecture: Option<&str>) -> anyhow::Result<PulledImage> {
        let reference = self.image.reference();
        let pinned_digest = self.image.digest().cloned();
        let FetchedDocument { digest, document } =
            self.fetch_document(&reference, pinned_digest.as_ref())?;
        let architectures = document.linux_architectures();

        let layers = match document.layers {
            Some(layers) => layers,
            None => {
                let architecture = architecture.unwrap_or(native_architecture());
                self.layers_from_index(&document, architecture)?
            }
        };
        ensure_within_download_limit(&layers)?;

        let mut contents = Contents::default();
        for layer in &layers {
            self.pull_layer(layer, &mut contents)
                .with_context(|| format!("layer {:.12}", layer.digest.hex()))?;
        }
        Ok(PulledImage {
            digest,
            architectures,
            contents,
        })
    }

    fn layers_from_index(
        &mut self,
        index: &Document,
        architecture: &str,
    ) -> anyhow::Result<Vec<Descriptor>> {
        let Some(image) = index.linux_image(architecture) else {
            bail!(
                "it has no image for linux/{architecture}, only for {:?}; add one to its index",
                index.linux_architectures()
            );
        };
        let fetched = self.fetch_document(&image.digest.to_string(), Some(&image.digest))?;
        let layers = fetched.document.layers;
        layers.context("its index lists another index; push one that lists images")
    }

    fn fetch_document(
        &mut self,
        reference: &str,
        expected_digest: Option<&Digest>,
    ) -> anyhow::Result<FetchedDocument> {
        let accept = [OCI_MANIFEST, OCI_INDEX, DOCKER_MANIFEST, DOCKER_INDEX].join(", ");
        let response = self.get(&format!("manifests/{reference}"), &accept)?;
        let bytes = self
            .http
            .read_body(response, MAX_DOCUMENT_BYTES)
            .context("the image's manifest")?;

        let digest = Digest::of(&bytes);
        if let Some(expected_digest) = expected_digest {
            verify_digest(&digest, expected_digest).context("the image's manifest")?;
        }

        let document =
            serde_json::from_slice(&bytes).context("it is not an OCI or Docker image")?;
        Ok(FetchedDocument { digest, document })
    }

    /// Unpacks a layer while it downloads, so that the whole layer is never in memory.
    fn pull_layer(&mut self, layer: &Descriptor, contents: &mut Contents) -> anyhow::Result<()> {
        let response = self.get(&format!("blobs/{}", layer.digest), "*/*")?;
        let mut download = Download::new(response.into_body().into_reader().take(layer.size));
        let unpack_result = unpack_layer(&mut download, contents);

        // A broken download or a wrong digest also makes the archive look damaged. So those two
        // causes are checked first, and an error from unpacking is reported only after them.
        let digest = match download.finish() {
            Ok(digest) => digest,
            Err(error) => return Err(self.http.body_error(error).into()),
        };
        verify_digest(&digest, &layer.digest)?;
        unpack_result
    }
}

impl Document {
    fn linux_architectures(&self) -> Vec<String> {
        let mut architectures = Vec::new();
        for image in &self.manifests {
            if let Some(architecture) = image.linux_architecture() {
                architectures.push(architecture.to_owned());
            }
        }
        architectures
    }

    fn linux_image(&self, architecture: &str) -> Option<&Descriptor> {
        self.manifests
            .iter()
            .find(|image| image.linux_architecture() == Some(architecture))
    }
}

impl Descriptor {
    fn linux_architecture(&self) -> Option<&str> {
        match &self.platform {
            Some(platform) if platform.os == "linux" => Some(&platform.architecture),
            _ => None,
        }
    }
}

fn ensure_within_download_limit(layers: &[Descriptor]) -> anyhow::Result<()> {
    let mut total_bytes = 0_u64;
    for layer in layers {
        total_bytes = total_bytes.saturating_add(layer.size);
    }
    ensure!(
        total_bytes <= MAX_DOWNLOAD_BYTES,
        "its layers have {} MiB, over the limit of 2 GiB; make it smaller",
        total_bytes >> 20
    );
    Ok(())
}

fn verify_digest(actual: &Digest, expected: &Digest) -> anyhow::Result<()> {
    ensure!(
        actual == expected,
        "the registry sent content with digest {actual}, not {expected}; push the image again"
    );
    Ok(())
}

/// Reads the body of a reply, and hashes it on the way.
///
/// To its reader, an error of the network looks like the end of the data. [`Self::finish`] returns
/// that error, which keeps it apart from the errors of the archive.
struct Download<R> {
    body: R,
    hasher: Sha256,
    network_error: Option<io::Error>,
}

impl<R: Read> Download<R> {
    fn new(body: R) -> Self {
        Self {
            body,
            hasher: Sha256::new(),
            network_error: None,
        }
    }

    /// Reads what is left of the body, and returns the digest of all of it.
    fn finish(mut self) -> io::Result<Digest> {
        io::copy(&mut self, &mut io::sink())?;
        match self.network_error {
            Some(error) => Err(error),
            None => Ok(Digest::from_hasher(self.hasher)),
        }
    }
}

impl<R: Read> Read for Download<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.network_error.is_some() {
            return Ok(0);
        }
        match self.body.read(buffer) {
            Ok(bytes_read) => {
                self.hasher.update(&buffer[..bytes_read]);
                Ok(bytes_read)
            }
            // An interruption is not a failure, because the reader tries again.
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Err(error),
            Err(error) => {
                self.network_error = Some(error);
                Ok(0)
            }
        }
    }
}
