//! Collects the nodes on which templates give no output, and reports them.

use std::collections::BTreeMap;

use mco_crds::text::{counted, inline_listing};
use mco_manifests::Problem;
use mco_render::{Diagnostic, Item, Provenance, Severity};

use crate::snapshot::{FillError, Snapshot};

const MAX_LISTED_NODES: usize = 5;

/// A message may quote a node's value, and then each node has a message of its own.
const MAX_LISTED_FAILURES: usize = 20;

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
