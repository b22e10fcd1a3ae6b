//! ControllerConfig: the inputs of rendering that the operator passes to the controller.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::condition::Conditions;
use crate::names::annotation;

/// The cluster-wide inputs of rendering. You may add fields of your own, and templates can read
/// them.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machineconfiguration.openshift.io",
    version = "v1",
    kind = "ControllerConfig",
    status = "ControllerConfigStatus",
    derive = "PartialEq",
    doc = "The settings that the operator passes to the controller. The operator marks this object \
           with its own version, and reverts edits to the fields that it sets. A controller of any \
           other version does not render from it."
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ControllerConfigSpec {
    /// The OS image for nodes whose MachineConfigs name none. If it is empty, the OS of those nodes
    /// is left alone.
    #[serde(rename = "baseOSContainerImage")]
    pub base_os_container_image: String,
    /// The image that extensions are installed from.
    #[serde(rename = "baseOSExtensionsContainerImage")]
    pub base_os_extensions_container_image: String,
    /// Container images, keyed by their purpose. The key machineConfigOperator holds the operator's
    /// own image.
    pub images: BTreeMap<String, String>,
    /// All other fields. The operator sets those that OpenShift's CRD requires to empty values, and
    /// leaves the rest unchanged.
    #[serde(flatten)]
    pub other: BTreeMap<String, Value>,
}

/// The result of the controller's work on this ControllerConfig.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct ControllerConfigStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// The conditions TemplateControllerRunning, TemplateControllerCompleted and
    /// TemplateControllerFailing, which report on the generation of the base MachineConfigs.
    pub conditions: Conditions,
}

/// Identifies one state of the ControllerConfig.
///
/// The generation alone would not be enough. It stays the same when only a version annotation
/// changes, and it starts again from 1 when the object is recreated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Revision {
    /// The UID of the object.
    pub uid: String,
    /// The generation of the object's spec.
    pub generation: i64,
    /// The build version of the operator that wrote the object.
    pub version: Option<String>,
    /// The payload version.
    pub release: Option<String>,
}

impl Revision {
    /// The revision of the ControllerConfig that has this metadata.
    pub fn of(metadata: &ObjectMeta) -> Self {
        Self {
            uid: metadata.uid.clone().unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            version: annotation_value(metadata, annotation::GENERATED_BY_VERSION),
            release: annotation_value(metadata, annotation::RELEASE_VERSION),
        }
    }
}

fn annotation_value(metadata: &ObjectMeta, key: &str) -> Option<String> {
    let annotations = metadata.annotations.as_ref()?;
    annotations.get(key).cloned()
}
