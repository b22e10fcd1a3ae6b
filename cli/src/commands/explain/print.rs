//! The answer of `explain`, as text and as JSON.

use std::collections::BTreeMap;

use mco_render::Setter;
use serde::Serialize;

use super::search::{Explanation, LocatedSetter};
use crate::output::changes::{AttributesJson, ItemJson, describe_attributes, setter_name};
use crate::output::style::{BOLD, DIM, PLAIN};
use crate::output::{Page, Table};

pub(super) fn print_explanation(page: &mut Page, explanation: &Explanation) {
    page.blank_line();
    print_heading(page, explanation);

    let mut table = Table::new();
    for located in &explanation.setters {
        let setter = &located.setter;
        let style = if setter.is_overridden() { DIM } else { PLAIN };
        let effect = describe_effect(setter);
        table.add_row(
            style,
            [&setter_name(setter), &effect, &describe_place(located)],
        );
    }
    table.print(page, "  ");
}

fn print_heading(page: &mut Page, explanation: &Explanation) {
    let mut context = format!(" in pool {}", explanation.pool_name);
    if let Some(result) = &explanation.result {
        let attributes = describe_attributes(result);
        if !attributes.is_empty() {
            context += &format!(": {attributes}");
        }
    }
    page.span(BOLD, explanation.item.to_string());
    page.line(PLAIN, context);
}

fn describe_effect(setter: &Setter) -> String {
    if setter.attributes.is_empty() {
        return "sets it".to_owned();
    }

    let mut phrases = Vec::new();
    for (attribute, overridden_by) in &setter.attributes {
        match overridden_by {
            Some(config) => phrases.push(format!("{attribute} (overridden by {config})")),
            None => phrases.push(attribute.clone()),
        }
    }
    format!("sets {}", phrases.join(", "))
}

/// The place is empty for a MachineConfig that was read from a cluster.
fn describe_place(located: &LocatedSetter) -> String {
    let file = located.manifest.file().unwrap_or_default();
    match located.line {
        Some(line) => format!("{file}:{line}"),
        None => file.to_owned(),
    }
}

#[derive(Serialize)]
pub(super) struct ExplainJson<'a> {
    items: Vec<ExplanationJson<'a>>,
}

impl<'a> ExplainJson<'a> {
    pub(super) fn new(explanations: &'a [Explanation]) -> Self {
        Self {
            items: explanations.iter().map(ExplanationJson::new).collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ExplanationJson<'a> {
    pool: &'a str,
    item: ItemJson,
    result: Option<&'a AttributesJson>,
    set_by: Vec<SetterJson<'a>>,
}

impl<'a> ExplanationJson<'a> {
    fn new(explanation: &'a Explanation) -> Self {
        Self {
            pool: &explanation.pool_name,
            item: ItemJson::new(&explanation.item),
            result: explanation.result.as_ref().map(|result| &result.attributes),
            set_by: explanation.setters.iter().map(SetterJson::new).collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SetterJson<'a> {
    machine_config: &'a str,
    /// The NodeConfig that the MachineConfig was generated from. The field is then that one's.
    node_config: Option<&'a str>,
    field: String,
    file: Option<&'a str>,
    line: Option<usize>,
    /// Each attribute that is set, with the MachineConfig that overrides it, if there is one.
    sets: &'a BTreeMap<String, Option<String>>,
}

impl<'a> SetterJson<'a> {
    fn new(located: &'a LocatedSetter) -> Self {
        Self {
            machine_config: &located.setter.config,
            node_config: located.setter.node_config.as_deref(),
            field: located.setter.field.to_string(),
            file: located.manifest.file(),
            line: located.line,
            sets: &located.setter.attributes,
        }
    }
}
