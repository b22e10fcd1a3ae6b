//! Validation of a rollout policy's health gates, which must be open before a node may start.

use std::time::Duration;

use super::validate::{
    check_name, check_optional_name, check_prefixed_name, field_error, invalid_text, parse_timeout,
    required_selector,
};
use crate::diagnostic::{Diagnostic, FieldPath};
use crate::duration;
use crate::resources::rollout_policy::{Gate, KeyReference, ObjectGate, PodsGate, PrometheusGate};
use crate::selector::Selector;

const DEFAULT_QUERY_TIMEOUT: Duration = Duration::from_secs(30);
/// Prometheus itself ends a query after this time, unless it is told otherwise.
const MAX_QUERY_TIMEOUT: Duration = Duration::from_secs(120);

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

        if let Some(timeout) = &gate.timeout {
            check_query_timeout(field.key("timeout"), timeout)?;
        }
        if let Some(secret) = &gate.token_secret {
            check_key_reference(&field.key("tokenSecret"), secret)?;
        }
        if let Some(config_map) = &gate.ca_config_map {
            check_key_reference(&field.key("caConfigMap"), config_map)?;
            if !gate.url.starts_with("https://") {
                return Err(field_error(
                    field.key("caConfigMap"),
                    "it has no effect on a plain HTTP server",
                    "begin the url with https://",
                ));
            }
        }
        Ok(Self::Prometheus(gate.clone()))
    }
}

impl PrometheusGate {
    /// How long the query of a validated gate may take.
    pub fn query_timeout(&self) -> Duration {
        match self.timeout.as_deref().map(duration::parse) {
            Some(Ok(timeout)) => timeout,
            _ => DEFAULT_QUERY_TIMEOUT,
        }
    }
}

fn check_query_timeout(field: FieldPath, text: &str) -> Result<(), Diagnostic> {
    match parse_timeout(field.clone(), text) {
        Ok(timeout) if timeout.unsigned_abs() <= MAX_QUERY_TIMEOUT => Ok(()),
        _ => Err(invalid_text(
            field,
            text,
            "write a time such as 45s, up to 2m",
        )),
    }
}

fn check_key_reference(field: &FieldPath, reference: &KeyReference) -> Result<(), Diagnostic> {
    check_name(&field.key("name"), &reference.name)?;

    let is_key_character = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    if let Some(key) = &reference.key
        && (key.is_empty() || !key.bytes().all(is_key_character))
    {
        let remedy = "write letters, digits and -._";
        return Err(invalid_text(field.key("key"), key, remedy));
    }
    Ok(())
}
