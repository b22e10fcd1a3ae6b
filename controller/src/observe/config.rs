//! A MachineConfig as the controller caches it: a validated source, or a rendered config's summary.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::{Raw, SpecError};
use mco_crds::MachineConfig;
use mco_crds::names::annotation::{OS_IMAGE_OVERRIDDEN, SET_BY};
use mco_render::{HostConfig, Settings, Source, Target};
use serde_json::Value;

const LAST_APPLIED_CONFIGURATION: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Debug)]
pub(crate) struct CachedConfig {
    pub(crate) metadata: ObjectMeta,
    pub(crate) content: ConfigContent,
}

/// What the controller keeps of a MachineConfig's spec.
#[derive(Debug)]
pub(crate) enum ConfigContent {
    /// An input of rendering. A source that is invalid carries its errors.
    Source(Box<Source>),
    /// A rendered config, without the contents of its files.
    Rendered {
        target: Box<Target>,
        /// The cluster's settings at the time of the render. They are unknown if a user's
        /// MachineConfig has overridden the OS image.
        settings: Option<Settings>,
    },
    /// A rendered config that cannot be read, because someone has edited it.
    Damaged,
}

impl CachedConfig {
    pub(crate) fn new(raw: Raw<MachineConfig>) -> Self {
        let spec = raw.parse_spec::<Value>();
        let mut metadata = raw.metadata;

        // `kubectl apply` keeps a second copy of every file in this annotation.
        let annotations = metadata.annotations.get_or_insert_default();
        annotations.remove(LAST_APPLIED_CONFIGURATION);
        // This one is large too, and only the CLI reads it.
        annotations.remove(SET_BY);

        let content = if mco_render::is_rendered(&metadata) {
            read_rendered(&metadata, spec)
        } else {
            ConfigContent::Source(Box::new(read_source(&metadata, spec)))
        };
        Self { metadata, content }
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        annotation(&self.metadata, key)
    }

    pub(crate) fn created(&self) -> Option<Timestamp> {
        Some(self.metadata.creation_timestamp.as_ref()?.0)
    }

    pub(crate) fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Returns `None` for a rendered config.
    pub(crate) fn source(&self) -> Option<&Source> {
        match &self.content {
            ConfigContent::Source(source) => Some(source),
            ConfigContent::Rendered { .. } | ConfigContent::Damaged => None,
        }
    }

    /// Returns `None` unless this is a rendered config that can be a pool's target.
    pub(crate) fn target(&self) -> Option<&Target> {
        match &self.content {
            ConfigContent::Rendered { target, .. } => Some(target),
            ConfigContent::Source(_) | ConfigContent::Damaged => None,
        }
    }
}

fn read_source(metadata: &ObjectMeta, spec: Result<Value, SpecError>) -> Source {
    match spec {
        Ok(spec) => Source::read(metadata, &spec),
        // Skipping this config would remove its files from nodes. As a source with an error, it
        // holds its pools at their present targets instead.
        Err(error) => {
            let source = Source::read(metadata, &Value::Null);
            source.with_error(&["spec"], &error.to_string(), "correct or delete it")
        }
    }
}

fn read_rendered(metadata: &ObjectMeta, spec: Result<Value, SpecError>) -> ConfigContent {
    let name = metadata.name.as_deref().unwrap_or_default();
    let Ok(spec) = spec else {
        return ConfigContent::Damaged;
    };
    let Ok(host_config) = HostConfig::read(name, &spec) else {
        return ConfigContent::Damaged;
    };
    // The JSON is as large as the config itself, and is no longer needed.
    drop(spec);

    let settings = match annotation(metadata, OS_IMAGE_OVERRIDDEN) {
        Some(_) => None,
        None => Some(Settings::with_images_of(&host_config)),
    };
    ConfigContent::Rendered {
        target: Box::new(Target::new(name, &host_config)),
        settings,
    }
}

fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}
