//! Reads the files of a release, and checks them before anything is applied.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, ensure};
use mco_crds::Release;
use mco_manifests::decode_text;

use super::files::{is_manifest_file, parse_objects};
use super::manifest::{Identity, Manifest};
use super::metadata::{ReleaseMetadata, read_image_references, read_release_metadata};
use super::template::{self, TemplateValues};
use crate::contents::{Contents, TEMPLATE_FOLDER};

/// A release whose files have all been read and found valid.
#[derive(Debug)]
#[non_exhaustive]
pub struct Payload {
    /// The release as a ClusterVersion lists it.
    pub release: Release,
    /// The version of the release.
    pub version: semver::Version,
    /// The result of [`Contents::hash`].
    pub hash: String,
    /// The images of the components, by name.
    pub images: BTreeMap<String, String>,
    /// The objects to apply, in the order of their files' paths.
    pub manifests: Vec<Manifest>,
    /// The objects whose annotations say that they are meant for other clusters.
    pub left_out: Vec<Manifest>,
}

impl Payload {
    /// Reads a release. `image` is the name of the image that `contents` came from.
    pub fn load(contents: &Contents, image: &str) -> anyhow::Result<Self> {
        let ReleaseMetadata { version, release } = read_release_metadata(contents, image)?;
        let images = read_image_references(contents, &release.version)?;

        let template_values = TemplateValues {
            release_image: image,
            images: &images,
        };
        let all_manifests = read_manifests(contents, &template_values)?;
        let (included, left_out) = all_manifests.into_iter().partition(Manifest::is_included);

        Ok(Self {
            release,
            version,
            hash: contents.hash(),
            images,
            manifests: remove_duplicates(included)?,
            left_out,
        })
    }
}

fn read_manifests(contents: &Contents, values: &TemplateValues) -> anyhow::Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for (path, bytes) in contents.iter() {
        if is_manifest_file(path) {
            let manifests_in_file = read_manifest_file(path, bytes, values)
                .with_context(|| path.escape_debug().to_string())?;
            manifests.extend(manifests_in_file);
        }
    }
    Ok(manifests)
}

fn read_manifest_file(
    path: &str,
    bytes: &[u8],
    values: &TemplateValues,
) -> anyhow::Result<Vec<Manifest>> {
    let mut text = decode_text(bytes)?;
    if Path::new(path).starts_with(TEMPLATE_FOLDER) {
        text = template::render(&text, values)?;
    }

    let mut manifests = Vec::new();
    for object in parse_objects(&text)? {
        manifests.push(Manifest::new(path, object)?);
    }
    Ok(manifests)
}

/// Keeps the first of identical manifests. Two manifests that differ for one object are an error,
/// because applying each would undo the other for ever.
fn remove_duplicates(manifests: Vec<Manifest>) -> anyhow::Result<Vec<Manifest>> {
    let mut unique: Vec<Manifest> = Vec::new();
    let mut index_by_identity: BTreeMap<Identity, usize> = BTreeMap::new();

    for manifest in manifests {
        if let Some(&index) = index_by_identity.get(&manifest.identity) {
            let first = &unique[index];
            ensure!(
                first.object == manifest.object,
                "{} is in {:?} and again in {:?}; keep one",
                first.identity,
                first.file,
                manifest.file
            );
        } else {
            index_by_identity.insert(manifest.identity.clone(), unique.len());
            unique.push(manifest);
        }
    }
    Ok(unique)
}
