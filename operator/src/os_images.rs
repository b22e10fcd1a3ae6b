//! Reads the OS images from ConfigMap `machine-config-osimageurl`.
//!
//! The ConfigMap and each of its keys are optional. Without an image, the nodes' OS is left alone.

use std::collections::BTreeMap;

/// The `data` of a ConfigMap.
pub(crate) type ConfigMapData = BTreeMap<String, String>;

const RELEASE_VERSION_KEY: &str = "releaseVersion";
const BASE_IMAGE_KEY: &str = "baseOSContainerImage";
/// Upstream's older name for [`BASE_IMAGE_KEY`].
const LEGACY_BASE_IMAGE_KEY: &str = "osImageURL";
const EXTENSIONS_IMAGE_KEY: &str = "baseOSExtensionsContainerImage";

/// The images that the ConfigMap names. An image that it does not name is empty.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct OsImages {
    pub(crate) base: String,
    pub(crate) extensions: String,
}

/// Why the ConfigMap cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum OsImagesError {
    #[error(
        "refusing to read osImageURL version {found:?}, operator version {expected:?}; \
         set releaseVersion to {expected:?} together with that release's images, or remove the key"
    )]
    OtherRelease { found: String, expected: String },
    #[error("{key} is not an image's name; write registry/repository@sha256:<digest>")]
    InvalidImage { key: &'static str },
}

impl OsImages {
    /// Reads the images, unless the ConfigMap says that they belong to another release.
    pub(crate) fn read(
        data: Option<&ConfigMapData>,
        payload_version: &str,
    ) -> Result<Self, OsImagesError> {
        let Some(data) = data else {
            return Ok(Self::default());
        };
        if let Some(version) = value(data, RELEASE_VERSION_KEY)
            && version != payload_version
        {
            return Err(OsImagesError::OtherRelease {
                found: version.into(),
                expected: payload_version.into(),
            });
        }

        let base_key = if value(data, BASE_IMAGE_KEY).is_some() {
            BASE_IMAGE_KEY
        } else {
            LEGACY_BASE_IMAGE_KEY
        };
        Ok(Self {
            base: image(data, base_key)?,
            extensions: image(data, EXTENSIONS_IMAGE_KEY)?,
        })
    }
}

/// A key's value without surrounding white space. A blank value counts as absent.
fn value<'a>(data: &'a ConfigMapData, key: &str) -> Option<&'a str> {
    let value = data.get(key)?.trim();
    if value.is_empty() { None } else { Some(value) }
}

fn image(data: &ConfigMapData, key: &'static str) -> Result<String, OsImagesError> {
    let image = value(data, key).unwrap_or_default();
    let looks_like_a_flag = image.starts_with('-');
    let is_one_word = image.bytes().all(|byte| byte.is_ascii_graphic());
    if looks_like_a_flag || !is_one_word {
        return Err(OsImagesError::InvalidImage { key });
    }
    Ok(image.into())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Reads a ConfigMap with this data, as an operator of payload version 2.0.
    fn read(data: Value) -> Result<OsImages, OsImagesError> {
        let data = serde_json::from_value(data).unwrap();
        OsImages::read(Some(&data), "2.0")
    }

    #[test]
    fn the_config_map_and_its_keys_are_optional() {
        assert_eq!(OsImages::read(None, "2.0"), Ok(OsImages::default()));
        assert_eq!(read(json!({})), Ok(OsImages::default()));
    }

    #[test]
    fn the_legacy_key_is_read_and_trimmed() {
        let images = read(json!({"osImageURL": "old\n"})).unwrap();

        assert_eq!(images.base, "old");
    }

    #[test]
    fn the_newer_key_wins_over_the_legacy_key() {
        let data = json!({
            "osImageURL": "old",
            "baseOSContainerImage": "new",
            "releaseVersion": "2.0",
        });

        assert_eq!(read(data).unwrap().base, "new");
    }

    #[test]
    fn images_of_another_release_are_refused() {
        let error = read(json!({"releaseVersion": "1.0"})).unwrap_err();

        let message = error.to_string();
        assert!(message.contains(r#"version "1.0", operator version "2.0""#));
    }

    #[test]
    fn an_image_with_a_space_is_refused() {
        let error = read(json!({"baseOSContainerImage": "a b"})).unwrap_err();

        assert!(error.to_string().starts_with("baseOSContainerImage is not"));
    }
}
