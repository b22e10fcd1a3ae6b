//! Finds out whose operator a snapshot is meant for, and with which settings that runs.

use mco_crds::names::{self, annotation};
use mco_manifests::{Kind, Manifests, Object};
use mco_render::SourceRules;
use mco_render::generators::GeneratorSettings;

use super::pool::Pool;
use crate::openshift::Version;

/// What the user has said about the cluster. It wins over what the objects show.
#[derive(Clone, Default)]
pub(crate) struct Assumptions {
    pub(crate) openshift: Option<Version>,
    pub(crate) generator_settings: Option<GeneratorSettings>,
    /// The controller's namespace, if it is not the usual one.
    pub(crate) namespace: Option<String>,
}

/// The operator that renders the pools.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    McoRs,
    OpenShift(Version),
    /// This is treated as the newest release.
    OpenShiftOfUnknownVersion,
    /// No pool has been rendered, as is usual in files. The rules of mco-rs apply.
    Unknown,
}

impl Operator {
    pub(crate) fn detect(manifests: &Manifests, assumptions: &Assumptions) -> Self {
        if let Some(version) = assumptions.openshift {
            return Self::OpenShift(version);
        }

        // Our controller annotates the pools that it renders.
        let pools: Vec<_> = manifests
            .of(Kind::MachineConfigPool)
            .map(Pool::new)
            .collect();
        if pools
            .iter()
            .any(|pool| pool.annotations().rendered_from.is_some())
        {
            return Self::McoRs;
        }
        if pools.iter().all(|pool| pool.target().is_empty()) {
            return Self::Unknown;
        }
        match openshift_version(manifests, &pools) {
            Some(version) => Self::OpenShift(version),
            None => Self::OpenShiftOfUnknownVersion,
        }
    }

    /// The release whose behavior counts, if this is OpenShift.
    pub(crate) fn openshift(self) -> Option<Version> {
        match self {
            Self::OpenShift(version) => Some(version),
            Self::OpenShiftOfUnknownVersion => Some(Version::NEWEST),
            Self::McoRs | Self::Unknown => None,
        }
    }

    pub(super) fn source_rules(self) -> SourceRules {
        match self.openshift() {
            Some(version) => version.source_rules(),
            None => SourceRules::default(),
        }
    }
}

/// During an upgrade the ClusterVersion is ahead of the operator, so it is asked last.
fn openshift_version(manifests: &Manifests, pools: &[Pool]) -> Option<Version> {
    let mut annotated =
        Vec::from_iter(manifests.get(Kind::ControllerConfig, names::CONTROLLER_CONFIG));
    for pool in pools {
        annotated.extend(manifests.get(Kind::MachineConfig, pool.target()));
    }
    for object in annotated {
        if let Some(text) = annotation_of(object, annotation::RELEASE_VERSION)
            && let Ok(version) = text.parse()
        {
            return Some(version);
        }
    }

    let cluster_version = manifests.get(Kind::ClusterVersion, names::CLUSTER_VERSION)?;
    cluster_version.value["status"]["desired"]["version"]
        .as_str()?
        .parse()
        .ok()
}

/// The settings of our controller's generators. It publishes them on its base configs.
pub(super) fn generator_settings(
    manifests: &Manifests,
    assumptions: &Assumptions,
) -> GeneratorSettings {
    if let Some(settings) = &assumptions.generator_settings {
        return settings.clone();
    }
    if let Some(base_config) = manifests.get(Kind::MachineConfig, "00-worker")
        && let Some(directory) = annotation_of(base_config, annotation::KUBELET_CONFIG_DIR)
        && let Ok(settings) = directory.parse()
    {
        return settings;
    }
    GeneratorSettings::default()
}

pub(crate) fn annotation_of<'a>(object: &'a Object, key: &str) -> Option<&'a str> {
    object.value["metadata"]["annotations"][key].as_str()
}
