//! A release in the making.

use std::collections::BTreeMap;

use anyhow::Context;
use serde_json::{Value, json};

use super::manifest::{INCLUDE, INCLUDE_PREFIX};
use super::{
    ARCHITECTURE, IMAGE_REFERENCES, METADATA, METADATA_KIND, is_manifest, objects, text_of,
};
use crate::{Contents, Manifest};

/// What goes into a new release.
#[derive(Debug)]
pub struct Draft {
    version: semver::Version,
    manifests: Contents,
    /// The components' images, by name.
    pub images: BTreeMap<String, String>,
    /// Where people can read about it.
    pub url: Option<String>,
    /// Whether it is for several architectures.
    pub multi: bool,
}

impl Draft {
    /// A release with no manifests.
    pub fn new(version: semver::Version) -> Self {
        Self {
            version,
            manifests: Contents::default(),
            images: BTreeMap::new(),
            url: None,
            multi: false,
        }
    }

    /// Whether a file of this name would be read as manifests.
    pub fn takes(name: &str) -> bool {
        is_manifest(name)
    }

    /// Adds a file. An object that names no cluster profile gets the default one, without which it would be left out.
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> anyhow::Result<()> {
        let mut documents = Vec::new();
        for object in objects(&text_of(bytes)?)? {
            let mut object = Manifest::new(name, object)?.object;
            let annotations = &mut object["metadata"]["annotations"];
            if !annotations
                .as_object()
                .is_some_and(|all| all.keys().any(|key| key.starts_with(INCLUDE_PREFIX)))
            {
                annotations[INCLUDE] = "true".into();
            }
            documents.push(mco_manifests::to_json(&object));
        }
        // JSON means the same to every reader, and is YAML too.
        let text = documents.join(if name.ends_with(".json") { "" } else { "---\n" });
        self.manifests
            .insert(&format!("release-manifests/{name}"), text.into())
    }

    /// The files of the image.
    pub fn contents(self) -> anyhow::Result<Contents> {
        let Self {
            version,
            manifests: mut contents,
            images,
            url,
            multi,
        } = self;
        let facts = url
            .map(|url| ("url", url))
            .into_iter()
            .chain(multi.then(|| (ARCHITECTURE, "multi".into())));
        let metadata = json!({"kind": METADATA_KIND, "version": version.to_string(), "metadata": Value::from_iter(facts)});
        let tags = images.iter().map(
            |(name, image)| json!({"name": name, "from": {"kind": "DockerImage", "name": image}}),
        );
        let stream = json!({
            "apiVersion": "image.openshift.io/v1",
            "kind": "ImageStream",
            "metadata": {"name": version.to_string()},
            "spec": {"tags": Value::from_iter(tags)},
        });
        for (path, value) in [(METADATA, metadata), (IMAGE_REFERENCES, stream)] {
            contents
                .insert(path, mco_manifests::to_json(&value).into())
                .context("the release")?;
        }
        Ok(contents)
    }
}
