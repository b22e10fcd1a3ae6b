//! Decides what the ControllerConfig should hold, and whether it must be written.

use std::collections::BTreeMap;

use mco_crds::names::{CONTROLLER_CONFIG, OS_IMAGE_CONFIG_MAP, annotation};
use mco_crds::{ControllerConfig, ControllerConfigSpec, Revision};
use serde_json::Value;

use crate::os_images::{ConfigMapData, OsImages, OsImagesError};
use crate::release::Release;

/// The key of the operator's own image in `spec.images`.
const OPERATOR_IMAGE_KEY: &str = "machineConfigOperator";

/// Why no ControllerConfig can be made.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum ControllerConfigError {
    #[error("ConfigMap {OS_IMAGE_CONFIG_MAP}: {0}")]
    OsImages(OsImagesError),
}

/// How the stored ControllerConfig compares with the desired one.
pub(crate) enum Comparison {
    /// The stored ControllerConfig is right, and has this revision.
    UpToDate(Revision),
    /// The stored ControllerConfig is missing or differs, and this one must be written.
    Outdated(Box<ControllerConfig>),
}

/// Compares the `stored` ControllerConfig with the [`desired`] one.
pub(crate) fn compare(
    stored: Option<&ControllerConfig>,
    release: &Release,
    os_image_data: Option<&ConfigMapData>,
) -> Result<Comparison, ControllerConfigError> {
    let desired = desired(stored, release, os_image_data)?;
    if stored == Some(&desired) {
        Ok(Comparison::UpToDate(Revision::of(&desired.metadata)))
    } else {
        Ok(Comparison::Outdated(Box::new(desired)))
    }
}

/// Returns `stored` with every field that the operator owns set, and all other fields unchanged.
pub(crate) fn desired(
    stored: Option<&ControllerConfig>,
    release: &Release,
    os_image_data: Option<&ConfigMapData>,
) -> Result<ControllerConfig, ControllerConfigError> {
    let os_images = OsImages::read(os_image_data, &release.payload_version)
        .map_err(ControllerConfigError::OsImages)?;

    let mut config = match stored {
        Some(stored) => stored.clone(),
        None => ControllerConfig::new(CONTROLLER_CONFIG, ControllerConfigSpec::default()),
    };
    annotate_with_versions(&mut config, release);

    let spec = &mut config.spec;
    spec.base_os_container_image = os_images.base;
    spec.base_os_extensions_container_image = os_images.extensions;
    spec.images = BTreeMap::from([(OPERATOR_IMAGE_KEY.into(), release.image.clone())]);
    fill_in_required_fields(spec);
    Ok(config)
}

/// The versions go in the same write as the spec, so the controller never sees the spec of one
/// version under the annotation of another. The version gate depends on that.
fn annotate_with_versions(config: &mut ControllerConfig, release: &Release) {
    let annotations = config.metadata.annotations.get_or_insert_default();
    annotations.insert(
        annotation::GENERATED_BY_VERSION.into(),
        release.build_version.clone(),
    );
    annotations.insert(
        annotation::RELEASE_VERSION.into(),
        release.payload_version.clone(),
    );
}

/// Upstream's CRD requires fields for which plain Kubernetes has no value. Each of them gets the
/// emptiest value that the CRD accepts.
fn fill_in_required_fields(spec: &mut ControllerConfigSpec) {
    const STRINGS: [&str; 4] = [
        "cloudProviderConfig",
        "clusterDNSIP",
        "ipFamilies",
        "releaseImage",
    ];
    const CERTIFICATE_BUNDLES: [&str; 2] = ["kubeAPIServerServingCAData", "rootCAData"];
    const NULLABLE: [&str; 6] = [
        "additionalTrustBundle",
        "cloudProviderCAData",
        "dns",
        "infra",
        "network",
        "proxy",
    ];
    // A bundle must be base64 and may not be empty. This one is a single newline.
    const NO_CERTIFICATES: &str = "Cg==";

    for field in STRINGS {
        spec.other.insert(field.into(), "".into());
    }
    for field in CERTIFICATE_BUNDLES {
        spec.other.insert(field.into(), NO_CERTIFICATES.into());
    }
    for field in NULLABLE {
        spec.other.insert(field.into(), Value::Null);
    }
}
