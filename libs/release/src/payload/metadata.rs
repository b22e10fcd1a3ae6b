//! Reads and writes the two files that describe a release.
//!
//! `release-metadata` gives the release's version, and `image-references` the images of its
//! components. Both have OpenShift's format.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, bail, ensure};
use mco_crds::Release;
use mco_manifests::decode_text;
use serde_json::{Value, json};

use super::files::parse_objects;
use crate::contents::Contents;

pub(super) const RELEASE_METADATA: &str = "release-manifests/release-metadata";
pub(super) const IMAGE_REFERENCES: &str = "release-manifests/image-references";

const METADATA_KIND: &str = "cincinnati-metadata-v0";
pub(super) const URL_KEY: &str = "url";
pub(super) const ARCHITECTURE_KEY: &str = "release.openshift.io/architecture";
const CHANNELS_KEY: &str = "io.openshift.upgrades.graph.release.channels";

/// The architecture of a release that has an image for each of several architectures.
pub(super) const MULTI_ARCHITECTURE: &str = "multi";

/// The metadata of a release states an architecture other than `multi`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{ARCHITECTURE_KEY} is {architecture:?}; write multi, or leave it out")]
#[non_exhaustive]
pub struct UnknownArchitecture {
    /// The value that the metadata has.
    pub architecture: String,
}

/// Describes a release as a ClusterVersion lists it.
///
/// `metadata` is the mapping of that name in the release's image, or in a node of an update graph.
/// The two have the same keys.
pub fn describe_release(
    version: &str,
    image: &str,
    metadata: &Value,
) -> Result<Release, UnknownArchitecture> {
    let url = metadata[URL_KEY].as_str().unwrap_or_default();
    let channels = metadata[CHANNELS_KEY].as_str().unwrap_or_default();
    let architecture = metadata[ARCHITECTURE_KEY].as_str().unwrap_or_default();

    let mut release = Release::new(version, image);
    release.url = url.to_owned();
    release.channels = parse_channels(channels);
    release.architecture = match architecture {
        "" => String::new(),
        MULTI_ARCHITECTURE => Release::MULTI.to_owned(),
        _ => {
            let architecture = architecture.to_owned();
            return Err(UnknownArchitecture { architecture });
        }
    };
    Ok(release)
}

/// Splits a list at its commas, and returns the names sorted and without repeats.
fn parse_channels(list: &str) -> Vec<String> {
    let mut channels = BTreeSet::new();
    for channel in list.split(',').map(str::trim) {
        if !channel.is_empty() {
            channels.insert(channel.to_owned());
        }
    }
    channels.into_iter().collect()
}

/// What `release-metadata` says.
pub(super) struct ReleaseMetadata {
    pub(super) version: semver::Version,
    pub(super) release: Release,
}

pub(super) fn read_release_metadata(
    contents: &Contents,
    image: &str,
) -> anyhow::Result<ReleaseMetadata> {
    let document = read_required_file(contents, RELEASE_METADATA)?;
    ensure!(
        document["kind"] == METADATA_KIND,
        "{RELEASE_METADATA}: kind must be {METADATA_KIND}"
    );

    let written_version = document["version"].as_str().unwrap_or_default();
    let Ok(version) = written_version.parse() else {
        bail!(
            "{RELEASE_METADATA}: version {written_version:?} must be a semantic version, \
             such as 1.2.3"
        );
    };

    match describe_release(written_version, image, &document["metadata"]) {
        Ok(release) => Ok(ReleaseMetadata { version, release }),
        Err(error) => bail!("{RELEASE_METADATA}: {error}"),
    }
}

/// Returns the images of the components by name. The file is an ImageStream with a tag for each
/// component, and it must be named after the release's version.
pub(super) fn read_image_references(
    contents: &Contents,
    version: &str,
) -> anyhow::Result<BTreeMap<String, String>> {
    let image_stream = read_required_file(contents, IMAGE_REFERENCES)?;
    let name = &image_stream["metadata"]["name"];
    ensure!(
        name == version,
        "{IMAGE_REFERENCES}: metadata.name is {name}, and must be the version, {version:?}"
    );

    let mut images = BTreeMap::new();
    let Some(tags) = image_stream["spec"]["tags"].as_array() else {
        return Ok(images);
    };
    for tag in tags {
        if let Some(component) = tag["name"].as_str()
            && let Some(image) = tag["from"]["name"].as_str()
        {
            images.insert(component.to_owned(), image.to_owned());
        }
    }
    Ok(images)
}

/// Returns the first object in a file that every release has, or null if the file is empty.
fn read_required_file(contents: &Contents, path: &'static str) -> anyhow::Result<Value> {
    let Some(bytes) = contents.get(path) else {
        bail!("it has no {path}, so it is no release; build one with kubectl mco release new");
    };
    let text = decode_text(bytes).context(path)?;
    let objects = parse_objects(&text).context(path)?;
    Ok(objects.into_iter().next().unwrap_or_default())
}

/// The document for `release-metadata`.
pub(super) fn release_metadata_document(version: &semver::Version, metadata: Value) -> Value {
    json!({"kind": METADATA_KIND, "version": version.to_string(), "metadata": metadata})
}

/// The document for `image-references`.
pub(super) fn image_references_document(
    version: &semver::Version,
    images: &BTreeMap<String, String>,
) -> Value {
    let mut tags = Vec::new();
    for (component, image) in images {
        tags.push(json!({"name": component, "from": {"kind": "DockerImage", "name": image}}));
    }
    json!({
        "apiVersion": "image.openshift.io/v1",
        "kind": "ImageStream",
        "metadata": {"name": version.to_string()},
        "spec": {"tags": tags},
    })
}
