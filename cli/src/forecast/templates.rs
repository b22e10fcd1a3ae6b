//! Splits the nodes that share an update by the output of their templates.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use mco_crds::HostFacts;
use mco_crds::text::{counted, inline_listing};
use mco_manifests::Problem;
use mco_render::{Diagnostic, HostConfig, Item, Provenance, Severity};

use crate::output::changes::OutputChange;
use crate::snapshot::{FillError, Outputs, Snapshot, filled, has_templates};

const MAX_LISTED_NODES: usize = 5;

/// A message may quote a node's value, and then each node has a message of its own.
const MAX_LISTED_FAILURES: usize = 20;

/// An update from one config to another, on hosts that run the same.
pub(crate) struct TemplatedUpdate<'a> {
    /// The snapshot that has the values with which the old config was written.
    pub(crate) before: &'a Snapshot,
    pub(crate) after: &'a Snapshot,
    pub(crate) old: &'a HostConfig,
    pub(crate) new: &'a HostConfig,
    pub(crate) facts: Option<&'a HostFacts>,
}

/// Nodes whose daemons plan from the same two configs, with the templates filled in.
pub(crate) struct Variant<'a, 'n> {
    pub(crate) node_names: Vec<&'n str>,
    pub(crate) old: Cow<'a, HostConfig>,
    pub(crate) new: Cow<'a, HostConfig>,
    /// The files of templates whose contents change.
    pub(crate) outputs: Vec<OutputChange>,
}

impl<'a> TemplatedUpdate<'a> {
    /// A side without output keeps its templates, so that a plan counts on their full actions.
    pub(crate) fn variants<'n>(
        &self,
        node_names: &[&'n str],
        failures: &mut TemplateFailures,
    ) -> impl Iterator<Item = Variant<'a, 'n>> + use<'a, 'n> {
        let mut names_by_outputs = BTreeMap::<_, Vec<&str>>::new();
        for &name in node_names {
            let old = self.before.template_outputs(self.old, name, self.facts);
            let new = self.after.template_outputs(self.new, name, self.facts);
            let new = new.map_err(|error| failures.add(name, error));
            let outputs = (old.unwrap_or_default(), new.unwrap_or_default());
            names_by_outputs.entry(outputs).or_default().push(name);
        }

        // A config can be large, so only one variant's copies exist at a time.
        let Self { old, new, .. } = *self;
        names_by_outputs
            .into_iter()
            .map(move |((old_outputs, new_outputs), node_names)| {
                let old = with_outputs(old, &old_outputs);
                let new = with_outputs(new, &new_outputs);
                let paths = old_outputs.keys().chain(new_outputs.keys()).collect();
                let outputs = changed_outputs(&old, &new, paths);
                Variant {
                    node_names,
                    old,
                    new,
                    outputs,
                }
            })
    }
}

fn with_outputs<'a>(config: &'a HostConfig, outputs: &Outputs) -> Cow<'a, HostConfig> {
    if has_templates(config) {
        Cow::Owned(filled(config, outputs))
    } else {
        Cow::Borrowed(config)
    }
}

fn changed_outputs(
    old: &HostConfig,
    new: &HostConfig,
    paths: BTreeSet<&String>,
) -> Vec<OutputChange> {
    let mut changes = Vec::new();
    for path in paths {
        let item = Item::Path(path.clone());
        let sides = [old, new].map(|config| config.describe(&item).unwrap_or_default());
        // The other side of a secret may well be the same secret, in the clear.
        if sides
            .iter()
            .any(|side| side.attributes.contains_key("secret"))
        {
            continue;
        }
        let is_private = sides.iter().any(|side| side.private);
        let [old, new] = sides.map(|side| side.contents.unwrap_or_default());
        if old != new {
            changes.push(OutputChange::new(path, &old, &new, is_private));
        }
    }
    changes
}

/// The nodes on which the new config's templates give no output.
#[derive(Default)]
pub(crate) struct TemplateFailures {
    /// The names of nodes, by the template's path and the cause.
    failed: BTreeMap<(String, String), Vec<String>>,
    /// The names of the nodes whose values are not known.
    unknown: Vec<String>,
}

impl TemplateFailures {
    pub(crate) fn add(&mut self, node_name: &str, error: FillError) {
        let names = match error {
            FillError::Template(error) => self.failed.entry((error.path, error.cause)).or_default(),
            FillError::UnknownValues => &mut self.unknown,
        };
        names.push(node_name.to_owned());
    }

    /// An error for each cause. It points at the NodeConfig, if `provenance` shows which that is.
    pub(crate) fn errors(&self, snapshot: &Snapshot, provenance: &Provenance) -> Vec<Problem> {
        let mut errors = Vec::new();
        for ((path, cause), names) in self.failed.iter().take(MAX_LISTED_FAILURES) {
            let (cause, remedy) = cause
                .rsplit_once("; ")
                .unwrap_or((cause, "correct the template"));
            let problem = format!(
                "the template for {path} fails on {}: {cause}",
                describe_nodes(names)
            );
            let setter = provenance.setters(&Item::Path(path.clone())).last();
            errors.push(match setter {
                Some(setter) if let Some(config) = snapshot.machine_config(&setter.config) => {
                    let mut error = Diagnostic::of_pool(Severity::Error, problem, remedy);
                    error.node_config.clone_from(&setter.node_config);
                    error.field = setter.field.key("template");
                    snapshot.manifests.problem(&error, config)
                }
                _ => Problem::new(Severity::Error, &problem, remedy),
            });
        }
        let unlisted = self.failed.len().saturating_sub(MAX_LISTED_FAILURES);
        if unlisted > 0 {
            let problem = format!("templates fail for {}", counted(unlisted, "more reason"));
            errors.push(Problem::new(
                Severity::Error,
                &problem,
                "correct the others first",
            ));
        }
        errors
    }

    /// The warning that the output on some nodes is not known.
    pub(crate) fn unknown_outputs(&self) -> Option<Problem> {
        if self.unknown.is_empty() {
            return None;
        }
        let problem = format!(
            "the output of templates on {} is not known, because the facts of the hosts are not",
            describe_nodes(&self.unknown)
        );
        Some(Problem::new(
            Severity::Warning,
            &problem,
            "check that this version's daemon runs there",
        ))
    }
}

fn describe_nodes(names: &[String]) -> String {
    let mut names = names.to_vec();
    names.sort();
    format!(
        "{} ({})",
        counted(names.len(), "node"),
        inline_listing(&names, MAX_LISTED_NODES)
    )
}
