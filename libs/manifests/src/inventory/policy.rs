//! Finds the objects inside the policies of Advanced Cluster Management (ACM).
//!
//! A Policy wraps ConfigurationPolicies, and each of those wraps objects. Both wrap them as
//! `objectDefinition` in a list of templates.

use mco_crds::diagnostic::Severity;
use serde_json::Value;

use super::{Inventory, Purpose};
use crate::check::{mentions_any_known_kind, mentions_our_kinds};
use crate::kind::TypeMeta;
use crate::object::{Compliance, Form};
use crate::position::Origin;
use crate::problem::Problem;

const GROUP: &str = "policy.open-cluster-management.io";
const TEMPLATE_LISTS: [&str; 2] = ["policy-templates", "object-templates"];
const RAW_TEMPLATES: &str = "object-templates-raw";
const DEFINITION: &str = "objectDefinition";

pub(super) fn is_policy(type_meta: &TypeMeta) -> bool {
    type_meta.group() == GROUP && matches!(&*type_meta.kind, "Policy" | "ConfigurationPolicy")
}

impl Inventory {
    pub(super) fn add_policy(&mut self, mut policy: Value, origin: &Origin) {
        let spec_origin = origin.field("spec");
        let Some(spec) = policy.get_mut("spec") else {
            return;
        };

        let raw_templates = spec[RAW_TEMPLATES].as_str().unwrap_or_default();
        let hides_objects = match self.options.purpose {
            Purpose::Review => mentions_our_kinds(raw_templates),
            _ => mentions_any_known_kind(raw_templates),
        };
        if hides_objects {
            let problem = "this template holds objects that change nodes, and they are left out";
            let remedy = "write them as object-templates, or pass them in a file of their own";
            let warning = Problem::new(Severity::Warning, problem, remedy);
            self.add_unread(warning.with_origin(spec_origin.field(RAW_TEMPLATES)));
        }

        for list in TEMPLATE_LISTS {
            let Some(Value::Array(templates)) = spec.get_mut(list).map(Value::take) else {
                continue;
            };
            for (index, template) in templates.into_iter().enumerate() {
                self.add_template(template, &spec_origin.field(list).item(index));
            }
        }
    }

    fn add_template(&mut self, mut template: Value, origin: &Origin) {
        let compliance = template["complianceType"].as_str().unwrap_or_default();
        let compliance = compliance.parse().unwrap_or(Compliance::MustHave);
        if let Some(definition) = template.get_mut(DEFINITION).map(Value::take)
            && !only_observes(&definition)
        {
            self.add_document(
                definition,
                origin.field(DEFINITION),
                Form::Policy(compliance),
            );
        }
    }
}

/// Policies are also used to wait for a status, and such a definition changes nothing.
fn only_observes(definition: &Value) -> bool {
    let metadata = &definition["metadata"];
    let settable_parts = [
        &definition["spec"],
        &definition["data"],
        &metadata["labels"],
        &metadata["annotations"],
    ];
    !definition["status"].is_null() && settable_parts.into_iter().all(Value::is_null)
}
