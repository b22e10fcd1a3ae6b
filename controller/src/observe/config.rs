//! A MachineConfig: a checked source, or the summary of a rendered one.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Raw;
use mco_crds::MachineConfig;
use mco_crds::names::annotation;
use mco_render::{HostConfig, Settings, Source, Target};
use serde_json::Value;

#[derive(Debug)]
pub(crate) struct Config {
    pub(crate) metadata: ObjectMeta,
    pub(crate) body: Body,
}

#[derive(Debug)]
pub(crate) enum Body {
    Source(Source),
    Rendered {
        target: Target,
        /// The cluster's settings when it was rendered, unless a user's OS image hides them.
        settings: Option<Settings>,
    },
    /// A rendered config that someone has edited into nonsense.
    Damaged,
}

impl Config {
    pub(crate) fn new(raw: Raw<MachineConfig>) -> Self {
        let spec = raw.spec::<Value>();
        let mut metadata = raw.metadata;
        let annotations = metadata.annotations.get_or_insert_default();
        // It holds a second copy of every file.
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        let overridden = annotations.contains_key(annotation::OS_IMAGE_OVERRIDDEN);
        let name = metadata.name.as_deref().unwrap_or_default();

        let body = match spec {
            spec if mco_render::is_rendered(&metadata) => {
                match spec.map(|spec| HostConfig::read(name, &spec)) {
                    Ok(Ok(host)) => Body::Rendered {
                        target: Target::new(name, &host),
                        settings: (!overridden).then(|| Settings::of(&host)),
                    },
                    _ => Body::Damaged,
                }
            }
            Ok(spec) => Body::Source(Source::read(&metadata, &spec)),
            Err(problem) => Body::Source(Source::read(&metadata, &Value::Null).with_error(
                &["spec"],
                &problem,
                "correct or delete it",
            )),
        };
        Self { metadata, body }
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata
            .annotations
            .as_ref()?
            .get(key)
            .map(String::as_str)
    }

    pub(crate) fn created(&self) -> Option<Timestamp> {
        self.metadata.creation_timestamp.as_ref().map(|time| time.0)
    }

    pub(crate) fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub(crate) fn source(&self) -> Option<&Source> {
        if let Body::Source(source) = &self.body {
            Some(source)
        } else {
            None
        }
    }

    pub(crate) fn target(&self) -> Option<&Target> {
        if let Body::Rendered { target, .. } = &self.body {
            Some(target)
        } else {
            None
        }
    }
}
