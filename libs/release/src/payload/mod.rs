//! What a release's files mean.

pub(crate) mod draft;
pub(crate) mod manifest;
mod template;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, anyhow, ensure};
use mco_crds::Release;
use serde_json::Value;

use crate::{Contents, Manifest};

const METADATA: &str = "release-manifests/release-metadata";
const IMAGE_REFERENCES: &str = "release-manifests/image-references";
const METADATA_KIND: &str = "cincinnati-metadata-v0";
const ARCHITECTURE: &str = "release.openshift.io/architecture";
const CHANNELS: &str = "io.openshift.upgrades.graph.release.channels";

/// A release that has been read and found whole.
#[derive(Debug)]
#[non_exhaustive]
pub struct Payload {
    /// How a ClusterVersion lists it.
    pub release: Release,
    /// Its version.
    pub version: semver::Version,
    /// [`Contents::hash`].
    pub hash: String,
    /// The components' images, by name.
    pub images: BTreeMap<String, String>,
    /// The objects to apply, in order.
    pub manifests: Vec<Manifest>,
    /// The objects whose annotations say that they are for other clusters.
    pub left_out: Vec<Manifest>,
}

impl Payload {
    /// Reads the contents of `image`.
    pub fn load(contents: &Contents, image: &str) -> anyhow::Result<Self> {
        let metadata = single(contents, METADATA)?;
        ensure!(
            metadata["kind"] == METADATA_KIND,
            "{METADATA}: kind must be {METADATA_KIND}"
        );
        let text = metadata["version"].as_str().unwrap_or_default();
        let version = text.parse().map_err(|_| {
            anyhow!("{METADATA}: version {text:?} must be a semantic version, such as 1.2.3")
        })?;
        let release = describe(text, image, &metadata["metadata"])
            .map_err(|why| anyhow!("{METADATA}: {why}"))?;

        let stream = single(contents, IMAGE_REFERENCES)?;
        let name = &stream["metadata"]["name"];
        ensure!(
            name == text,
            "{IMAGE_REFERENCES}: metadata.name is {name}, and must be the version, {text:?}"
        );
        let tags = stream["spec"]["tags"].as_array().into_iter().flatten();
        let images = tags
            .filter_map(|tag| {
                Some((
                    tag["name"].as_str()?.into(),
                    tag["from"]["name"].as_str()?.into(),
                ))
            })
            .collect();

        let mut all = Vec::new();
        for (path, bytes) in contents.iter().filter(|(path, _)| is_manifest(path)) {
            let read = || {
                let mut text = text_of(bytes)?;
                if path.starts_with("manifests/") {
                    text = template::render(&text, image, &images)?;
                }
                objects(&text)?
                    .into_iter()
                    .map(|object| Manifest::new(path, object))
                    .collect::<Result<Vec<_>, _>>()
            };
            all.extend(read().with_context(|| path.escape_debug().to_string())?);
        }
        let (manifests, left_out) = all.into_iter().partition(Manifest::is_included);
        Ok(Self {
            release,
            version,
            hash: contents.hash(),
            images,
            manifests: once_each(manifests)?,
            left_out,
        })
    }
}

/// A release with what its `metadata` says, which has the same keys in an image and in an update graph.
pub fn describe(version: &str, image: &str, metadata: &Value) -> Result<Release, String> {
    let text = |key| metadata[key].as_str().unwrap_or_default();
    let mut release = Release::new(version, image);
    release.url = text("url").into();
    let channels: BTreeSet<_> = text(CHANNELS)
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .collect();
    release.channels = channels.into_iter().map(Into::into).collect();
    release.architecture = match text(ARCHITECTURE) {
        "" => String::new(),
        "multi" => Release::MULTI.into(),
        other => {
            return Err(format!(
                "{ARCHITECTURE} is {other:?}; write multi, or leave it out"
            ));
        }
    };
    Ok(release)
}

fn is_manifest(path: &str) -> bool {
    [".yaml", ".yml", ".json"]
        .iter()
        .any(|ending| path.ends_with(ending))
}

fn text_of(bytes: &[u8]) -> anyhow::Result<String> {
    mco_manifests::decode(bytes.into())
        .map_err(|line| anyhow!("line {line} is not text; save the file as UTF-8"))
}

/// The documents of a text, with the items of a `List` in its place.
fn objects(text: &str) -> anyhow::Result<Vec<Value>> {
    let unlisted = |mut document: Value| {
        let is_list = document["kind"]
            .as_str()
            .is_some_and(|kind| kind.ends_with("List"));
        match document.get_mut("items") {
            Some(Value::Array(items)) if is_list => std::mem::take(items),
            _ => vec![document],
        }
    };
    Ok(mco_manifests::documents(text)
        .map_err(anyhow::Error::msg)?
        .into_iter()
        .flat_map(unlisted)
        .collect())
}

fn single(contents: &Contents, path: &'static str) -> anyhow::Result<Value> {
    let missing =
        || format!("it has no {path}, so it is no release; build one with kubectl mco release new");
    let found = text_of(contents.get(path).with_context(missing)?)
        .and_then(|text| objects(&text))
        .context(path)?;
    Ok(found.into_iter().next().unwrap_or_default())
}

/// Two forms of one object would each undo the other for ever.
fn once_each(manifests: Vec<Manifest>) -> anyhow::Result<Vec<Manifest>> {
    let (mut places, mut kept) = (BTreeMap::new(), Vec::<Manifest>::new());
    for manifest in manifests {
        match places.entry(manifest.identity.clone()) {
            Entry::Vacant(place) => {
                place.insert(kept.len());
                kept.push(manifest);
            }
            Entry::Occupied(place) => {
                let Manifest {
                    file,
                    object,
                    identity,
                    ..
                } = &kept[*place.get()];
                ensure!(
                    *object == manifest.object,
                    "{identity} is in {file:?} and again in {:?}; keep one",
                    manifest.file
                );
            }
        }
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Draft;

    fn map(name: &str, annotations: Value) -> String {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": annotations}})
            .to_string()
    }

    fn load(files: &[(&str, &str)]) -> Result<Payload, String> {
        let mut draft = Draft::new("1.2.3".parse().unwrap());
        draft
            .images
            .insert("tool".into(), "example.com/tool:1".into());
        let mut contents = draft.contents().unwrap();
        files
            .iter()
            .for_each(|(path, text)| contents.insert(path, text.as_bytes().into()).unwrap());
        Payload::load(&contents, "example.com/release:1").map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn templates_come_first_and_only_what_is_for_this_cluster_is_included() {
        let with = |name, key: &str, value: &str| {
            map(name, json!({manifest::INCLUDE: "true", key: value}))
        };
        let plain = [
            with("plain", "note", "{{.ReleaseImage}}"),
            with("plain", "note", "{{.ReleaseImage}}"),
            map("unmarked", json!({})),
            with(
                "preview",
                "release.openshift.io/feature-set",
                "TechPreviewNoUpgrade",
            ),
            with("default", "release.openshift.io/feature-set", "OKD,Default"),
            with("gated", "release.openshift.io/feature-gate", "A,-B"),
            with("ungated", "release.openshift.io/feature-gate", "-B"),
        ];
        let template = with("template", "note", "{{ .ReleaseImage }} {{.Images.tool}}");
        let payload = load(&[
            ("release-manifests/a.json", &plain.join("\n")),
            ("release-manifests/README", "no manifest"),
            ("manifests/z.yml", &template),
        ])
        .unwrap();
        let names = |all: &[Manifest]| {
            all.iter()
                .map(|one| one.identity.name.clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(
            names(&payload.manifests),
            ["template", "plain", "default", "ungated"]
        );
        assert_eq!(names(&payload.left_out), ["unmarked", "preview", "gated"]);
        assert_eq!(
            payload.manifests[0].annotation("note"),
            Some("example.com/release:1 example.com/tool:1")
        );
        assert_eq!(
            payload.manifests[1].annotation("note"),
            Some("{{.ReleaseImage}}")
        );
    }

    #[test]
    fn a_fault_names_its_file() {
        let with =
            |key: &str, value: Value| map("a", json!({manifest::INCLUDE: "true", key: value}));
        let file = "release-manifests/a.yaml";
        for (path, text, words) in [
            (
                METADATA,
                r#"{"kind": "cincinnati-metadata-v0", "version": "v1"}"#,
                "must be a semantic version",
            ),
            (METADATA, "[]", "kind must be"),
            (
                IMAGE_REFERENCES,
                r#"{"metadata": {"name": "1.2.4"}}"#,
                "must be the version",
            ),
            (file, "a: [", "not valid YAML"),
            (file, "text", "apiVersion"),
            (file, &map("../a", json!({})), "metadata.name"),
            (
                file,
                &with("release.openshift.io/delete", "yes".into()),
                "must be \"true\"",
            ),
            (
                file,
                &with("release.openshift.io/create-only", true.into()),
                "in quotes",
            ),
            (
                file,
                &[with("a", "1".into()), with("a", "2".into())].join("\n"),
                "keep one",
            ),
            (
                "manifests/a.yaml",
                "a: {{.Images.other}}",
                "{{.Images.other}}",
            ),
        ] {
            let error = load(&[(path, text)]).unwrap_err();
            assert!(
                error.contains(words) && error.contains(path.split_once('/').unwrap().1),
                "{error}"
            );
        }
    }
}
