//! A KubeletConfig or a ContainerRuntimeConfig as the controller caches it.
//!
//! An object of either kind is called a generator, because MachineConfigs are generated from it.

use std::sync::{Arc, OnceLock};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::Resource;
use mco_common::Raw;
use mco_crds::{ContainerRuntimeConfig, GeneratorStatus, KubeletConfig};
use mco_render::generators::{GeneratedConfig, GeneratorKind, GeneratorSettings, generate};
use serde_json::value::RawValue;

#[derive(Debug)]
pub(crate) struct CachedGenerator {
    /// The object's metadata, without its annotations.
    pub(crate) metadata: ObjectMeta,
    /// The reference that makes this object the controlling owner of a MachineConfig.
    pub(crate) owner_reference: Option<OwnerReference>,
    pub(crate) status: GeneratorStatus,
    kind: GeneratorKind,
    spec: Box<RawValue>,
    generated: OnceLock<Arc<GeneratedConfig>>,
}

impl CachedGenerator {
    pub(crate) fn from_kubelet_config(raw: Raw<KubeletConfig>) -> Self {
        Self::new(GeneratorKind::KubeletConfig, raw)
    }

    pub(crate) fn from_runtime_config(raw: Raw<ContainerRuntimeConfig>) -> Self {
        Self::new(GeneratorKind::ContainerRuntimeConfig, raw)
    }

    fn new<K: Resource<DynamicType = ()>>(kind: GeneratorKind, raw: Raw<K>) -> Self {
        Self {
            kind,
            // Any JSON is a valid `RawValue`, so the default is never used.
            spec: raw.parse_spec().unwrap_or_default(),
            generated: OnceLock::new(),
            owner_reference: raw.controller_owner_ref(&()),
            status: raw.status(),
            metadata: ObjectMeta {
                annotations: None,
                ..raw.metadata
            },
        }
    }

    /// What the renderer makes of the object. The first call works that out and later calls reuse
    /// it, so every call must pass the same settings.
    ///
    /// This cannot be done as the object arrives, because a store's constructor of values is a
    /// plain function, which has no access to the controller's flags.
    pub(crate) fn generated(&self, settings: &GeneratorSettings) -> Arc<GeneratedConfig> {
        let name = self.metadata.name.as_deref().unwrap_or_default();
        self.generated
            .get_or_init(|| Arc::new(generate(self.kind, name, &self.spec, settings)))
            .clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generate_from(spec: &str) -> Arc<GeneratedConfig> {
        let json = format!(r#"{{"metadata": {{"name": "pods"}}, "spec": {spec}}}"#);
        let generator = CachedGenerator::from_kubelet_config(serde_json::from_str(&json).unwrap());
        generator.generated(&GeneratorSettings::new("/etc/kubelet.d"))
    }

    #[test]
    fn a_kubelet_config_becomes_a_dropin_in_the_configured_directory() {
        let generated = generate_from(r#"{"kubeletConfig": {"maxPods": 50}}"#);

        let ignition = generated.output().unwrap().ignition();
        let path = &ignition["storage"]["files"][0]["path"];
        assert_eq!(path, "/etc/kubelet.d/50-pods.conf");
    }

    #[test]
    fn the_selector_is_read_even_if_the_settings_are_nested_too_deeply() {
        let deep_list = format!("{}{}", "[".repeat(200), "]".repeat(200));
        let spec = format!(
            r#"{{
                "machineConfigPoolSelector": {{"matchLabels": {{"team": "a"}}}},
                "kubeletConfig": {{"deep": {deep_list}}}
            }}"#
        );

        let generated = generate_from(&spec);

        assert!(generated.output().is_err());
        assert!(generated.pool_selector().unwrap().matches(|_| Some("a")));
    }
}
