//! Generates the CustomResourceDefinitions from the resource types.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray,
};
use kube::CustomResourceExt;
use serde_json::Value;

use crate::resources::cluster_operator::ClusterOperator;
use crate::resources::cluster_version::ClusterVersion;
use crate::resources::container_runtime_config::ContainerRuntimeConfig;
use crate::resources::controller_config::ControllerConfig;
use crate::resources::kubelet_config::KubeletConfig;
use crate::resources::machine_config::MachineConfig;
use crate::resources::machine_config_node::MachineConfigNode;
use crate::resources::machine_config_pool::MachineConfigPool;
use crate::resources::machine_configuration::MachineConfiguration;
use crate::resources::node_config::NodeConfig;
use crate::resources::rollout_policy::RolloutPolicy;

/// Every CRD that the product uses.
pub fn definitions() -> Vec<CustomResourceDefinition> {
    let mut crds = vec![
        MachineConfig::crd(),
        MachineConfigPool::crd(),
        ControllerConfig::crd(),
        ClusterOperator::crd(),
        MachineConfiguration::crd(),
        MachineConfigNode::crd(),
        KubeletConfig::crd(),
        ContainerRuntimeConfig::crd(),
        ClusterVersion::crd(),
        RolloutPolicy::crd(),
        NodeConfig::crd(),
    ];
    for crd in &mut crds {
        adjust_derived_crd(crd);
    }
    crds
}

/// [`definitions`] as one YAML stream.
pub fn definitions_yaml() -> Result<String, impl std::error::Error + Send + Sync + 'static> {
    serde_saphyr::to_string_multiple(&definitions())
}

/// Which of the derived default values stay in a CRD.
///
/// The types have serde defaults so that incomplete objects can be read. A default in a CRD does
/// more than that: the API server adds the field to the user's object.
#[derive(Clone, Copy)]
enum Defaults {
    /// For upstream's kinds, whose objects must stay as their authors wrote them.
    RemoveAll,
    /// For our own kinds, where it helps the user to see a value such as `nodeTimeout: 30m`.
    KeepInformative,
}

impl Defaults {
    fn keeps(self, default: &Value) -> bool {
        match self {
            Self::RemoveAll => false,
            Self::KeepInformative => match default {
                Value::String(text) => !text.is_empty(),
                Value::Number(number) => number.as_i64().unwrap_or(0) > 0,
                _ => false,
            },
        }
    }
}

fn adjust_derived_crd(crd: &mut CustomResourceDefinition) {
    let defaults = if crd.spec.group.ends_with("openshift.io") {
        Defaults::RemoveAll
    } else {
        Defaults::KeepInformative
    };

    for version in &mut crd.spec.versions {
        if let Some(validation) = &mut version.schema
            && let Some(root) = &mut validation.open_api_v3_schema
        {
            // The derived schema requires `spec`, but upstream accepts a MachineConfig without one.
            root.required = None;
            adjust_schema(root, defaults);
        }
    }
}

/// Removes unwanted defaults and unwraps descriptions, in `schema` and in everything below it.
fn adjust_schema(schema: &mut JSONSchemaProps, defaults: Defaults) {
    if let Some(JSON(default)) = &schema.default
        && !defaults.keeps(default)
    {
        schema.default = None;
    }

    // A description has the line breaks of its doc comment, but `oc explain` wraps text itself.
    if let Some(description) = &mut schema.description {
        *description = description.replace('\n', " ");
    }

    if let Some(fields) = &mut schema.properties {
        for field in fields.values_mut() {
            adjust_schema(field, defaults);
        }
    }
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        adjust_schema(items, defaults);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checked_in_yaml_is_current() {
        let generated = definitions_yaml().unwrap();

        // `assert_eq!` would print both copies in full.
        assert!(
            generated == include_str!("../crds.yaml"),
            "run: cargo run --bin machine-config-operator crds > crds/crds.yaml"
        );
    }

    /// The paths of the fields below `schema` that have no description.
    fn undescribed_fields(path: &str, schema: &JSONSchemaProps) -> Vec<String> {
        let object = match &schema.items {
            Some(JSONSchemaPropsOrArray::Schema(items)) => items,
            _ => schema,
        };
        let Some(fields) = &object.properties else {
            return Vec::new();
        };

        let mut undescribed = Vec::new();
        for (name, field) in fields {
            let field_path = format!("{path}.{name}");
            undescribed.extend(undescribed_fields(&field_path, field));
            if field.description.is_none() {
                undescribed.push(field_path);
            }
        }
        undescribed
    }

    #[test]
    fn every_field_has_a_description() {
        for crd in definitions() {
            let validation = crd.spec.versions[0].schema.as_ref().unwrap();
            let root = validation.open_api_v3_schema.as_ref().unwrap();

            let undescribed = undescribed_fields(&crd.spec.names.kind, root);

            assert!(undescribed.is_empty(), "{undescribed:?}");
        }
    }
}
