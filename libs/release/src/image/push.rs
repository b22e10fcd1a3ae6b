//! From contents to an image. It holds no time, so equal contents have one digest.

use std::io::Write;

use anyhow::ensure;
use flate2::write::GzEncoder;
use http::{Method, header};
use mco_web::Web;
use serde_json::{Value, json};

use super::registry::header_of;
use super::{OCI_INDEX, OCI_MANIFEST};
use crate::{Contents, Digest, Registry, own_architecture};

impl Registry {
    /// Pushes an image under the pull spec's tag, or an index if there are several architectures.
    pub fn push(
        &mut self,
        contents: &Contents,
        architectures: &[String],
    ) -> anyhow::Result<Digest> {
        ensure!(
            self.image.digest().is_none(),
            "an image is pushed to a tag; write registry/repository:<tag>"
        );
        let tar = archive(contents)?;
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::default());
        gzip.write_all(&tar)?;
        let layer = self.put_blob(
            "application/vnd.oci.image.layer.v1.tar+gzip",
            &gzip.finish()?,
        )?;
        let root = json!({"type": "layers", "diff_ids": [Digest::of(&tar).to_string()]});
        let image = |this: &mut Self, architecture: &str| {
            let config =
                json!({"architecture": architecture, "os": "linux", "config": {}, "rootfs": root});
            let config = this.put_blob(
                "application/vnd.oci.image.config.v1+json",
                config.to_string().as_bytes(),
            )?;
            anyhow::Ok(
                json!({"schemaVersion": 2, "mediaType": OCI_MANIFEST, "config": config, "layers": [layer]}),
            )
        };

        let (media_type, top) = match architectures {
            [] => (OCI_MANIFEST, image(self, own_architecture())?),
            [one] => (OCI_MANIFEST, image(self, one)?),
            several => {
                let mut entries = Vec::new();
                for architecture in several {
                    let manifest = image(self, architecture)?.to_string();
                    self.put_manifest(&Digest::of(&manifest).to_string(), OCI_MANIFEST, &manifest)?;
                    let mut entry = descriptor(OCI_MANIFEST, manifest.as_bytes());
                    entry["platform"] = json!({"architecture": architecture, "os": "linux"});
                    entries.push(entry);
                }
                (
                    OCI_INDEX,
                    json!({"schemaVersion": 2, "mediaType": OCI_INDEX, "manifests": entries}),
                )
            }
        };
        let top = top.to_string();
        self.put_manifest(&self.image.reference(), media_type, &top)
            .map(|()| Digest::of(top))
    }

    fn put_blob(&mut self, media_type: &str, bytes: &[u8]) -> anyhow::Result<Value> {
        const BYTES: &str = "application/octet-stream";
        let upload = self.call(&Method::POST, "blobs/uploads/", BYTES, Some(&[]))?;
        let url = Web::with_query(
            header_of(&upload, header::LOCATION),
            &[("digest", &Digest::of(bytes).to_string())],
        );
        self.call(&Method::PUT, &url, BYTES, Some(bytes))?;
        Ok(descriptor(media_type, bytes))
    }

    fn put_manifest(
        &mut self,
        reference: &str,
        media_type: &str,
        json: &str,
    ) -> anyhow::Result<()> {
        self.call(
            &Method::PUT,
            &format!("manifests/{reference}"),
            media_type,
            Some(json.as_bytes()),
        )
        .map(drop)
    }
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": Digest::of(bytes).to_string(), "size": bytes.len()})
}

fn archive(contents: &Contents) -> std::io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    let folders =
        Contents::FOLDERS.map(|folder| (folder, tar::EntryType::Directory, 0o755, &[][..]));
    let files = contents
        .iter()
        .map(|(path, bytes)| (path, tar::EntryType::Regular, 0o644, bytes));
    for (path, type_, mode, bytes) in folders.into_iter().chain(files) {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(type_);
        header.set_mode(mode);
        header.set_size(bytes.len() as u64);
        header.set_uid(0);
        header.set_gid(0);
        tar.append_data(&mut header, path, bytes)?;
    }
    tar.into_inner()
}
