//! Works out the output of a config's templates on one node of a snapshot.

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
    /// Whether any config has a template, so that a plan needs the whole Nodes.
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
        if !has_templates(config) {
            return Ok(Outputs::new());
        }
        let mut templates = config.node_items().templates();
        if facts.is_none() && templates.any(|(_, template)| may_use_facts(template)) {
            return Err(FillError::UnknownValues);
        }
        let node = self
            .manifests
            .get(Kind::Node, node_name)
            .ok_or(FillError::UnknownValues)?;

        let metadata = node.metadata();
        let values = NodeValues::new(
            node_name,
            metadata.labels.unwrap_or_default(),
            metadata.annotations.unwrap_or_default(),
            &node.value["status"]["addresses"],
        );
        let outputs = config.template_outputs(&values, facts.unwrap_or(&HostFacts::default()));
        outputs.map_err(FillError::Template)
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
