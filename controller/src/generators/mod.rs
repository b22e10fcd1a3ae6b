//! KubeletConfigs and ContainerRuntimeConfigs, each checked and turned into files as it arrives.

mod kubelet;
mod kubelet_fields;
mod runtime;
mod tls;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::Resource;
use mco_common::Raw;
use mco_crds::{ContainerRuntimeConfig, GeneratorStatus, KubeletConfig, LabelSelector, Selector};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Kubelet,
    Runtime,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Kubelet => "KubeletConfig",
            Self::Runtime => "ContainerRuntimeConfig",
        }
    }
}

#[derive(Debug)]
pub(crate) struct Generator {
    pub(crate) kind: Kind,
    pub(crate) metadata: ObjectMeta,
    pub(crate) as_owner: Option<OwnerReference>,
    pub(crate) pools: Result<Selector, String>,
    pub(crate) output: Result<Output, String>,
    pub(crate) status: GeneratorStatus,
}

/// What an object puts on nodes.
#[derive(Debug, Default)]
pub(crate) struct Output {
    /// The text of a file in the kubelet's config directory.
    pub(crate) kubelet_dropin: Option<String>,
    /// Further paths, each with its text.
    pub(crate) files: Vec<(String, String)>,
    /// It turns static pods off, which would stop a control plane.
    pub(crate) stops_static_pods: bool,
    pub(crate) warnings: Vec<String>,
}

impl Generator {
    pub(crate) fn kubelet(raw: Raw<KubeletConfig>) -> Self {
        Self::new(Kind::Kubelet, raw.spec().and_then(kubelet::generate), raw)
    }

    pub(crate) fn runtime(raw: Raw<ContainerRuntimeConfig>) -> Self {
        Self::new(Kind::Runtime, raw.spec().and_then(runtime::generate), raw)
    }

    fn new<K: Resource<DynamicType = ()>>(
        kind: Kind,
        output: Result<Output, String>,
        raw: Raw<K>,
    ) -> Self {
        // Read apart from the rest, so that an object with a fault still shows on its pools.
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Selects {
            machine_config_pool_selector: Option<LabelSelector>,
        }
        let pools = raw.spec().and_then(|spec: Selects| {
            Selector::new(spec.machine_config_pool_selector.as_ref())
                .map_err(|invalid| format!("spec.machineConfigPoolSelector.{invalid}"))
        });
        Self {
            kind,
            as_owner: raw.controller_owner_ref(&()),
            pools,
            output,
            status: raw.status(),
            metadata: ObjectMeta {
                annotations: None,
                ..raw.metadata
            },
        }
    }
}

/// All the problems in one message, or else the output.
fn unless(problems: Vec<String>, output: Output) -> Result<Output, String> {
    if problems.is_empty() {
        Ok(output)
    } else {
        Err(mco_common::listing(&problems, problems.len(), "\n"))
    }
}
