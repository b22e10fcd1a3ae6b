//! The CustomResourceDefinitions, generated from the types.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray,
};
use kube::CustomResourceExt;

use crate::{
    ClusterOperator, ClusterVersion, ContainerRuntimeConfig, ControllerConfig, KubeletConfig,
    MachineConfig, MachineConfigNode, MachineConfigPool, MachineConfiguration, RolloutPolicy,
};

/// Every CRD that the product uses.
pub fn definitions() -> Vec<CustomResourceDefinition> {
    let mut all = vec![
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
    ];
    for crd in &mut all {
        let is_own = !crd.spec.group.ends_with("openshift.io");
        for root in crd
            .spec
            .versions
            .iter_mut()
            .filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
        {
            // Upstream accepts a MachineConfig with no spec.
            root.required = None;
            tidy(root, is_own);
        }
    }
    all
}

/// [`definitions`] as one YAML stream.
pub fn definitions_yaml() -> Result<String, impl std::error::Error + Send + Sync + 'static> {
    serde_saphyr::to_string_multiple(&definitions())
}

fn tidy(schema: &mut JSONSchemaProps, is_own: bool) {
    // Serde's defaults are for reading. In a CRD they make the API server add fields to users' objects, which
    // is wanted only for the telling ones of our own kinds.
    schema
        .default
        .take_if(|JSON(value)| !is_own || !(value.as_str() > Some("") || value.as_i64() > Some(0)));
    schema.description = schema
        .description
        .take()
        .map(|text| text.replace('\n', " "));
    schema
        .properties
        .iter_mut()
        .flat_map(|properties| properties.values_mut())
        .for_each(|field| tidy(field, is_own));
    if let Some(JSONSchemaPropsOrArray::Schema(items)) = &mut schema.items {
        tidy(items, is_own);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checked_in_yaml_is_current() {
        assert!(
            definitions_yaml().unwrap() == include_str!("../crds.yaml"),
            "run: cargo run --bin machine-config-operator crds > crds/crds.yaml"
        );
    }

    #[test]
    fn every_field_has_a_description() {
        fn undescribed(path: &str, schema: &JSONSchemaProps) -> Vec<String> {
            let schema = match &schema.items {
                Some(JSONSchemaPropsOrArray::Schema(items)) => items,
                _ => schema,
            };
            let fields = schema.properties.iter().flatten();
            fields
                .flat_map(|(name, field)| {
                    let path = format!("{path}.{name}");
                    undescribed(&path, field)
                        .into_iter()
                        .chain(field.description.is_none().then_some(path))
                })
                .collect()
        }
        for crd in definitions() {
            let root = crd.spec.versions[0]
                .schema
                .as_ref()
                .unwrap()
                .open_api_v3_schema
                .as_ref()
                .unwrap();
            assert_eq!(
                undescribed(&crd.spec.names.kind, root),
                Vec::<String>::new()
            );
        }
    }
}
