//! Uploads the files of a release as an image with one layer.
//!
//! The image records no time, so the same files always give the same digest.

use anyhow::{Context, ensure};
use http::{Method, Response, Uri, header};
use mco_web::{resolve, with_query};
use serde_json::{Value, json};
use ureq::{Body, ResponseExt};

use super::client::Registry;
use crate::contents::Contents;
use crate::image::media_type::{OCI_CONFIG, OCI_GZIP_LAYER, OCI_INDEX, OCI_MANIFEST};
use crate::image::{Digest, native_architecture, pack_layer};

const OCTET_STREAM: &str = "application/octet-stream";

/// A layer that the registry has received. The images for all architectures share it.
struct UploadedLayer {
    descriptor: Value,
    /// The digest of the layer before compression.
    diff_id: Digest,
}

/// An image manifest or an index, as the exact text that its digest is computed from.
struct Document {
    media_type: &'static str,
    json: String,
}

impl Registry {
    /// Pushes an image under the tag of the pull spec, and returns its digest.
    ///
    /// With several architectures the tag names an index, which has one image for each. With none,
    /// the image is for the architecture of this program.
    pub fn push(
        &mut self,
        contents: &Contents,
        architectures: &[String],
    ) -> anyhow::Result<Digest> {
        ensure!(
            self.image.digest().is_none(),
            "an image is pushed to a tag; write registry/repository:<tag>"
        );

        let layer = self.upload_layer(contents)?;
        let document = match architectures {
            [] => self.prepare_image(&layer, native_architecture())?,
            [architecture] => self.prepare_image(&layer, architecture)?,
            _ => self.prepare_index(&layer, architectures)?,
        };

        self.upload_document(&self.image.reference(), &document)?;
        Ok(Digest::of(&document.json))
    }

    fn upload_layer(&mut self, contents: &Contents) -> anyhow::Result<UploadedLayer> {
        let layer = pack_layer(contents)?;
        self.upload_blob(&layer.compressed)?;
        Ok(UploadedLayer {
            descriptor: descriptor(OCI_GZIP_LAYER, &layer.compressed),
            diff_id: layer.diff_id,
        })
    }

    /// Uploads the config of an image, and returns the image manifest that refers to it.
    fn prepare_image(
        &mut self,
        layer: &UploadedLayer,
        architecture: &str,
    ) -> anyhow::Result<Document> {
        let config = json!({
            "architecture": architecture,
            "os": "linux",
            "config": {},
            "rootfs": {"type": "layers", "diff_ids": [layer.diff_id.to_string()]},
        });
        let config = config.to_string();
        self.upload_blob(config.as_bytes())?;

        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": OCI_MANIFEST,
            "config": descriptor(OCI_CONFIG, config.as_bytes()),
            "layers": [layer.descriptor],
        });
        Ok(Document {
            media_type: OCI_MANIFEST,
            json: manifest.to_string(),
        })
    }

    /// Uploads an image for each architecture, and returns the index that refers to them.
    fn prepare_index(
        &mut self,
        layer: &UploadedLayer,
        architectures: &[String],
    ) -> anyhow::Result<Document> {
        let mut entries = Vec::new();
        for architecture in architectures {
            let manifest = self.prepare_image(layer, architecture)?;
            self.upload_document(&Digest::of(&manifest.json).to_string(), &manifest)?;

            let mut entry = descriptor(manifest.media_type, manifest.json.as_bytes());
            entry["platform"] = json!({"architecture": architecture, "os": "linux"});
            entries.push(entry);
        }

        let index = json!({"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": entries});
        Ok(Document {
            media_type: OCI_INDEX,
            json: index.to_string(),
        })
    }

    /// An upload takes two requests: one asks where to send the blob, and the other sends it.
    fn upload_blob(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        let response = self.upload(Method::POST, "blobs/uploads/", OCTET_STREAM, &[])?;
        let location =
            location_in(&response).context("the registry does not say where to upload")?;

        let digest = Digest::of(bytes).to_string();
        let location = with_query(&location.to_string(), &[("digest", &digest)]);
        self.upload(Method::PUT, &location, OCTET_STREAM, bytes)?;
        Ok(())
    }

    /// Stores a document under `reference`, which is a tag or the document's digest.
    fn upload_document(&mut self, reference: &str, document: &Document) -> anyhow::Result<()> {
        let location = format!("manifests/{reference}");
        let body = document.json.as_bytes();
        self.upload(Method::PUT, &location, document.media_type, body)?;
        Ok(())
    }
}

/// The URL in a reply's `Location`, which may be relative to the server that sent the reply.
fn location_in(response: &Response<Body>) -> Option<Uri> {
    let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
    resolve(response.get_uri(), location)
}

/// The JSON by which one part of an image refers to the part with these bytes.
fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    json!({
        "mediaType": media_type,
        "digest": Digest::of(bytes).to_string(),
        "size": bytes.len(),
    })
}
