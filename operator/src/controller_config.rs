//! Decides what the ControllerConfig should be.

use std::collections::BTreeMap;

use mco_crds::names::{self, annotation};
use mco_crds::{ControllerConfig, ControllerConfigSpec};
use serde_json::Value;

use crate::release::Release;

/// The data of the OS image's ConfigMap.
pub(crate) type OsImageData = BTreeMap<String, String>;

/// Upstream's CRD requires these, and plain Kubernetes has nothing to put in them.
const REQUIRED_EMPTY: [&str; 4] = [
    "cloudProviderConfig",
    "clusterDNSIP",
    "ipFamilies",
    "releaseImage",
];
/// These must be base64 and may not be empty, so they get a single newline: a bundle of no certificates.
const REQUIRED_BUNDLES: [&str; 2] = ["kubeAPIServerServingCAData", "rootCAData"];
const REQUIRED_NULL: [&str; 6] = [
    "additionalTrustBundle",
    "cloudProviderCAData",
    "dns",
    "infra",
    "network",
    "proxy",
];

/// `current` with every field that the operator owns set, and all others as they are.
pub(crate) fn desired(
    current: Option<&ControllerConfig>,
    release: &Release,
    os_images: Option<&OsImageData>,
) -> Result<ControllerConfig, String> {
    let mut config = current.cloned().unwrap_or_else(|| {
        ControllerConfig::new(names::CONTROLLER_CONFIG, ControllerConfigSpec::default())
    });
    config.metadata.annotations.get_or_insert_default().extend([
        (
            annotation::GENERATED_BY_VERSION.into(),
            release.build_version.clone(),
        ),
        (
            annotation::RELEASE_VERSION.into(),
            release.payload_version.clone(),
        ),
    ]);
    let spec = &mut config.spec;
    (
        spec.base_os_container_image,
        spec.base_os_extensions_container_image,
    ) = images(os_images, &release.payload_version)
        .map_err(|problem| format!("ConfigMap {}: {problem}", names::OS_IMAGE_CONFIG_MAP))?;
    spec.images = [("machineConfigOperator".into(), release.image.clone())].into();
    spec.other
        .extend(REQUIRED_EMPTY.map(|key| (key.into(), "".into())));
    spec.other
        .extend(REQUIRED_BUNDLES.map(|key| (key.into(), "Cg==".into())));
    spec.other
        .extend(REQUIRED_NULL.map(|key| (key.into(), Value::Null)));
    Ok(config)
}

fn images(data: Option<&OsImageData>, payload_version: &str) -> Result<(String, String), String> {
    let value = |key| {
        data.and_then(|data| data.get(key))
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    };
    if let Some(version) = value("releaseVersion").filter(|version| *version != payload_version) {
        return Err(format!(
            "refusing to read osImageURL version {version:?}, operator version {payload_version:?}; \
             set releaseVersion to {payload_version:?} together with that release's images, or remove the key"
        ));
    }
    let image = |key| match value(key) {
        Some(image) if image.starts_with('-') || !image.bytes().all(|c| c.is_ascii_graphic()) => {
            Err(format!(
                "{key} is not an image's name; write registry/repository@sha256:<digest>"
            ))
        }
        image => Ok(image.unwrap_or_default().to_owned()),
    };
    let os_key = if value("baseOSContainerImage").is_some() {
        "baseOSContainerImage"
    } else {
        "osImageURL"
    };
    Ok((image(os_key)?, image("baseOSExtensionsContainerImage")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn os_image(data: &[(&str, &str)]) -> Result<String, String> {
        let data = data
            .iter()
            .map(|(key, value)| ((*key).into(), (*value).into()))
            .collect();
        images(Some(&data), "2.0").map(|(os, _)| os)
    }

    #[test]
    fn the_os_image_is_optional_and_tied_to_the_release_only_if_it_says_so() {
        assert_eq!(images(None, "2.0"), Ok(Default::default()));
        assert_eq!(os_image(&[]).unwrap(), "");
        assert_eq!(os_image(&[("osImageURL", "old\n")]).unwrap(), "old");
        assert_eq!(
            os_image(&[
                ("osImageURL", "old"),
                ("baseOSContainerImage", "new"),
                ("releaseVersion", "2.0")
            ])
            .unwrap(),
            "new"
        );
        assert!(
            os_image(&[("releaseVersion", "1.0")])
                .unwrap_err()
                .contains(r#"version "1.0", operator version "2.0""#)
        );
        assert!(
            os_image(&[("baseOSContainerImage", "a b")])
                .unwrap_err()
                .starts_with("baseOSContainerImage is not")
        );
    }
}
