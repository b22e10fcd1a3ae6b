//! Builds the files of a new release.

use std::collections::BTreeMap;

use anyhow::Context;
use mco_manifests::{decode_text, to_json};
use serde_json::{Value, json};

use super::files::parse_objects;
use super::manifest::{INCLUDE_IN_PROFILE, INCLUDE_PREFIX, Manifest};
use super::metadata::{
    ARCHITECTURE_KEY, IMAGE_REFERENCES, MULTI_ARCHITECTURE, RELEASE_METADATA, URL_KEY,
    image_references_document, release_metadata_document,
};
use crate::contents::{Contents, PLAIN_MANIFEST_FOLDER};

/// A release that is being put together. [`Self::contents`] finishes it.
#[derive(Debug)]
pub struct Draft {
    version: semver::Version,
    manifests: Contents,
    /// The images of the components, by name.
    pub images: BTreeMap<String, String>,
    /// A page where people can read about the release.
    pub url: Option<String>,
    /// Whether the release is for several architectures.
    pub multi: bool,
}

impl Draft {
    /// A release that has no manifests yet.
    pub fn new(version: semver::Version) -> Self {
        Self {
            version,
            manifests: Contents::default(),
            images: BTreeMap::new(),
            url: None,
            multi: false,
        }
    }

    /// Checks the objects in a file, and adds the file to the release.
    ///
    /// An object that names no cluster profile gets the default one, since every cluster would
    /// otherwise leave it out.
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> anyhow::Result<()> {
        let text = decode_text(bytes)?;

        // Each object is stored as JSON, which means the same to every parser and is also YAML.
        let mut documents = Vec::new();
        for object in parse_objects(&text)? {
            let mut manifest = Manifest::new(name, object)?;
            if !names_a_profile(&manifest.object) {
                manifest.object["metadata"]["annotations"][INCLUDE_IN_PROFILE] = "true".into();
            }
            documents.push(to_json(&manifest.object));
        }

        let separator = if name.ends_with(".json") { "" } else { "---\n" };
        let path = format!("{PLAIN_MANIFEST_FOLDER}/{name}");
        self.manifests
            .insert(&path, documents.join(separator).into_bytes())
    }

    /// Returns the files of the image: the manifests, and the two files that describe the release.
    pub fn contents(self) -> anyhow::Result<Contents> {
        let release_metadata = release_metadata_document(&self.version, self.metadata());
        let image_references = image_references_document(&self.version, &self.images);

        let mut contents = self.manifests;
        contents
            .insert(RELEASE_METADATA, to_json(&release_metadata).into_bytes())
            .context("the release")?;
        contents
            .insert(IMAGE_REFERENCES, to_json(&image_references).into_bytes())
            .context("the release")?;
        Ok(contents)
    }

    fn metadata(&self) -> Value {
        let mut metadata = json!({});
        if let Some(url) = &self.url {
            metadata[URL_KEY] = url.as_str().into();
        }
        if self.multi {
            metadata[ARCHITECTURE_KEY] = MULTI_ARCHITECTURE.into();
        }
        metadata
    }
}

fn names_a_profile(object: &Value) -> bool {
    let Some(annotations) = object["metadata"]["annotations"].as_object() else {
        return false;
    };
    annotations
        .keys()
        .any(|key| key.starts_with(INCLUDE_PREFIX))
}
