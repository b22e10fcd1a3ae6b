//! Validation of a rollout policy's health gates, which must be open before a node may start.

use super::validate::{
    check_name, check_optional_name, check_prefixed_name, field_error, required_selector,
};
use crate::diagnostic::{Diagnostic, FieldPath};
use crate::resources::rollout_policy::{Gate, ObjectGate, PodsGate, PrometheusGate};
use crate::selector::Selector;

/// One health gate of a validated rollout policy.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct HealthGate<'a> {
    /// The name under which the gate appears in the status.
    pub name: &'a str,
    /// What must hold for the gate to be open.
    pub check: &'a HealthCheck,
}

/// What a health gate checks. The namespaces, names and labels in it are safe to put in a URL.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum HealthCheck {
    /// All the selected pods must be Ready.
    Pods {
        /// The namespace of the pods, or empty for all namespaces.
        namespace: String,
        /// Selects the pods by their labels.
        selector: Selector,
        /// The minimum number of Ready pods.
        least: usize,
    },
    /// An object's condition or field must have a value. Exactly one of the two is named.
    Object(ObjectGate),
    /// A Prometheus query must return nothing.
    Prometheus(PrometheusGate),
}

impl HealthCheck {
    /// Validates the gate at `field`.
    pub(super) fn new(field: &FieldPath, gate: &Gate) -> Result<Self, Diagnostic> {
        match (&gate.pods, &gate.object, &gate.prometheus) {
            (Some(pods), None, None) => Self::pods(&field.key("pods"), pods),
            (None, Some(object), None) => Self::object(&field.key("object"), object),
            (None, None, Some(query)) => Self::prometheus(&field.key("prometheus"), query),
            _ => Err(field_error(
                field.clone(),
                "it is not of one kind",
                "set exactly one of pods, object and prometheus",
            )),
        }
    }

    fn pods(field: &FieldPath, gate: &PodsGate) -> Result<Self, Diagnostic> {
        check_optional_name(&field.key("namespace"), &gate.namespace)?;
        let selector = required_selector(&field.key("selector"), &gate.selector)?;

        Ok(Self::Pods {
            namespace: gate.namespace.clone(),
            selector,
            least: usize::try_from(gate.min_ready).unwrap_or(0),
        })
    }

    fn object(field: &FieldPath, gate: &ObjectGate) -> Result<Self, Diagnostic> {
        let names_both_or_neither = gate.condition.is_some() == gate.field.is_some();
        if names_both_or_neither {
            return Err(field_error(
                field.clone(),
                "it does not say what to look at",
                "set exactly one of condition and field",
            ));
        }

        check_prefixed_name(&field.key("apiVersion"), &gate.api_version)?;
        check_name(&field.key("name"), &gate.name)?;
        check_optional_name(&field.key("namespace"), &gate.namespace)?;
        Ok(Self::Object(gate.clone()))
    }

    fn prometheus(field: &FieldPath, gate: &PrometheusGate) -> Result<Self, Diagnostic> {
        let has_scheme = gate.url.starts_with("http://") || gate.url.starts_with("https://");
        if !has_scheme {
            return Err(field_error(
                field.key("url"),
                "it has no scheme",
                "begin it with http:// or https://",
            ));
        }
        Ok(Self::Prometheus(gate.clone()))
    }
}
