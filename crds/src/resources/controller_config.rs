//! ControllerConfig: the operator's versioned hand-over to the controller.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Conditions;
use crate::names::annotation;

/// The cluster-wide inputs of rendering. Fields that are not listed here are kept, and templates can read them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machineconfiguration.openshift.io",
    version = "v1",
    kind = "ControllerConfig",
    status = "ControllerConfigStatus",
    derive = "PartialEq",
    doc = "What the operator tells the controller. The operator stamps it with its own version and undoes edits; \
           a controller of any other version renders nothing from it."
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ControllerConfigSpec {
    /// The OS image for nodes whose MachineConfigs name none. Empty leaves the OS alone.
    #[serde(rename = "baseOSContainerImage")]
    pub base_os_container_image: String,
    /// The image that extensions are installed from.
    #[serde(rename = "baseOSExtensionsContainerImage")]
    pub base_os_extensions_container_image: String,
    /// Container images by purpose. machineConfigOperator is the operator's own.
    pub images: BTreeMap<String, String>,
    /// Every other field.
    #[serde(flatten)]
    pub other: BTreeMap<String, Value>,
}

/// What the controller made of the ControllerConfig.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct ControllerConfigStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// TemplateControllerRunning, TemplateControllerCompleted and TemplateControllerFailing, about the base configs.
    pub conditions: Conditions,
}

/// Identifies one state of the ControllerConfig.
///
/// The generation alone would not do: it stands still when only a version annotation changes, and it starts
/// again when the object is recreated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Revision {
    /// The object's UID.
    pub uid: String,
    /// The generation of its spec.
    pub generation: i64,
    /// The build version of the operator that wrote it.
    pub version: Option<String>,
    /// The payload version.
    pub release: Option<String>,
}

impl Revision {
    /// The revision of the ControllerConfig with this metadata.
    pub fn of(metadata: &ObjectMeta) -> Self {
        let annotation = |key| metadata.annotations.as_ref()?.get(key).cloned();
        Self {
            uid: metadata.uid.clone().unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            version: annotation(annotation::GENERATED_BY_VERSION),
            release: annotation(annotation::RELEASE_VERSION),
        }
    }
}
