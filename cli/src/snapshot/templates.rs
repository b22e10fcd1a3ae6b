//! Works out the output of a config's templates on one node of a snapshot.

use std::borrow::Cow;
use std::collections::BTreeMap;

use mco_crds::HostFacts;
use mco_manifests::Kind;
use mco_render::HostConfig;
use mco_render::node_config::{NodeValues, TemplateError};

use super::objects::Snapshot;

/// The output of each template, by path.
pub(crate) type Outputs = BTreeMap<String, Vec<u8>>;

/// Why there is no output for a node.
pub(crate) enum FillError {
    /// The node's daemon would fail in the same way.
    Template(TemplateError),
    /// The Node was not read, or a template uses facts that its daemon has not published.
    UnknownValues,
}

impl Snapshot {
    /// Whether any config has a template, so that a plan needs more of the nodes than their summaries.
    pub(crate) fn has_templates(&self) -> bool {
        self.configs_with_node_items()
            .any(|config| has_templates(&config))
    }

    pub(crate) fn template_outputs(
        &self,
        config: &HostConfig,
        node_name: &str,
        facts: Option<&HostFacts>,
    ) -> Result<Outputs, FillError> {
        let mut results = self.template_outputs_on_each(config, &[node_name], facts);
        results.pop().unwrap_or(Err(FillError::UnknownValues))
    }

    /// The outputs on each of these nodes, in their order.
    pub(crate) fn template_outputs_on_each(
        &self,
        config: &HostConfig,
        node_names: &[&str],
        facts: Option<&HostFacts>,
    ) -> Vec<Result<Outputs, FillError>> {
        let names = node_names.iter();
        if !has_templates(config) {
            return names.map(|_| Ok(Outputs::new())).collect();
        }
        let mut templates = config.node_items().templates();
        if facts.is_none() && templates.any(|(_, template)| may_use_facts(template)) {
            return names.map(|_| Err(FillError::UnknownValues)).collect();
        }

        let values: Vec<_> = names.map(|name| self.values_of_node(name)).collect();
        let known: Vec<&NodeValues> = values.iter().flatten().map(Cow::as_ref).collect();
        let no_facts = HostFacts::default();
        let outputs = config.template_outputs_on_each(&known, facts.unwrap_or(&no_facts));

        let mut outputs = outputs.into_iter();
        let mut results = Vec::new();
        for node in &values {
            results.push(match node.as_ref().and_then(|_| outputs.next()) {
                Some(result) => result.map_err(FillError::Template),
                None => Err(FillError::UnknownValues),
            });
        }
        results
    }

    fn values_of_node(&self, name: &str) -> Option<Cow<'_, NodeValues>> {
        let Some(node) = self.manifests.get(Kind::Node, name) else {
            return self.node_values.get(name).map(Cow::Borrowed);
        };
        let metadata = node.metadata();
        Some(Cow::Owned(NodeValues::new(
            name,
            metadata.labels.unwrap_or_default(),
            metadata.annotations.unwrap_or_default(),
            &node.value["status"]["addresses"],
        )))
    }
}

pub(crate) fn has_templates(config: &HostConfig) -> bool {
    config.node_items().templates().next().is_some()
}

/// The config with these outputs as the contents of its templates' files.
pub(crate) fn filled(config: &HostConfig, outputs: &Outputs) -> HostConfig {
    let mut config = config.clone();
    for (path, output) in outputs {
        config.fill(path, output);
    }
    config
}

/// Whether the word `host` stands between any of a template's braces.
fn may_use_facts(template: &str) -> bool {
    template.split('{').skip(1).any(|after_brace| {
        let expression = after_brace.split('}').next().unwrap_or_default();
        let mut words = expression.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words.any(|word| word == "host")
    })
}
