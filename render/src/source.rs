//! One MachineConfig, read and checked once, ready for any number of renders.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_crds::names::{annotation, label};
use serde_json::Value;

use crate::diagnostic::Report;
use crate::tree::At;
use crate::{Diagnostic, FieldPath, check, ignition};

/// A MachineConfig as an input of rendering.
///
/// A faulty one is still a source: leaving it out would take its files off the nodes, so it stops its pools instead.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    name: String,
    labels: BTreeMap<String, String>,
    generated_by: Option<String>,
    /// In the Ignition 3.x shape.
    spec: Value,
    diagnostics: Vec<Diagnostic>,
}

impl Source {
    /// Reads a MachineConfig. `spec` may be any JSON; what is wrong with it shows in [`Self::diagnostics`].
    pub fn read(metadata: &ObjectMeta, spec: &Value) -> Self {
        let name = metadata.name.clone().unwrap_or_default();
        let mut report = Report::new(&name);
        let (spec, version) = ignition::read_spec(spec, &mut report);
        check::source(&At::spec(&spec), version, &mut report);
        let generated_by = metadata.annotations.as_ref().and_then(|all| all.get(annotation::GENERATED_BY_CONTROLLER));
        Self {
            diagnostics: report.diagnostics,
            labels: metadata.labels.clone().unwrap_or_default(),
            generated_by: generated_by.filter(|version| !version.is_empty()).cloned(),
            name,
            spec,
        }
    }

    /// Adds an error that the caller found, at the field with these keys.
    pub fn with_error(mut self, keys: &[&'static str], problem: &str, remedy: &str) -> Self {
        let mut report = Report::new(&self.name);
        report.error(&keys.iter().fold(FieldPath::default(), |path, key| path.key(*key)), problem, remedy);
        self.diagnostics.extend(report.diagnostics);
        self
    }

    /// The MachineConfig's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// One of its labels.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// The version of the controller that generated it; `None` for a user's own.
    pub fn generated_by(&self) -> Option<&str> {
        self.generated_by.as_deref()
    }

    /// Its errors and warnings.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// Configs of the role worker come first, so that a custom pool's own always win over those it inherits.
    pub(crate) fn merge_position(&self) -> (bool, &str) {
        (self.label(label::ROLE) != Some(mco_crds::names::WORKER), &self.name)
    }

    pub(crate) fn spec(&self) -> &Value {
        &self.spec
    }
}
