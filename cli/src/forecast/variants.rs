//! Splits the nodes that share an update by the output of their templates.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use mco_crds::HostFacts;
use mco_render::plan::{Action, depends_on_contents_of};
use mco_render::{HostConfig, Item};

use super::templates::TemplateFailures;
use crate::output::changes::{Outcome, OutputChange};
use crate::snapshot::{Outputs, Snapshot, filled, has_templates};

/// An update from one config to another, on hosts that run the same.
pub(crate) struct TemplatedUpdate<'a> {
    /// The snapshot that has the values with which the old config was written.
    pub(crate) before: &'a Snapshot,
    pub(crate) after: &'a Snapshot,
    pub(crate) old: &'a HostConfig,
    pub(crate) new: &'a HostConfig,
    pub(crate) facts: Option<&'a HostFacts>,
}

/// Nodes whose daemons come to the same plan, although the output of their templates may differ.
pub(crate) struct Variant<'a, 'n> {
    pub(crate) node_names: Vec<&'n str>,
    /// The two configs, with the templates filled in as on the first of the nodes.
    pub(crate) old: Cow<'a, HostConfig>,
    pub(crate) new: Cow<'a, HostConfig>,
    groups: Vec<OutputGroup<'n>>,
}

/// Nodes on which the templates give the same output. A side without output keeps its templates, so
/// that a plan counts on their full actions.
struct OutputGroup<'n> {
    node_names: Vec<&'n str>,
    old: Outputs,
    new: Outputs,
}

/// All that a plan can learn from the output at one path.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PlanInput {
    path: String,
    /// Whether the old and the new config have output here.
    is_filled: [bool; 2],
    is_unchanged: bool,
    /// The old and the new output, if this is one of the few files that a plan reads.
    contents: Option<[Option<Vec<u8>>; 2]>,
}

impl<'a> TemplatedUpdate<'a> {
    /// Each of 5,000 nodes may have output of its own, but it is rare that this makes a difference to
    /// the plan. So there are few variants.
    pub(crate) fn variants<'n>(
        &self,
        node_names: &[&'n str],
        failures: &mut TemplateFailures,
    ) -> impl Iterator<Item = Variant<'a, 'n>> + use<'a, 'n> {
        let mut configs = FilledConfigs::new(self.old, self.new);
        let mut index_by_inputs = BTreeMap::new();
        let mut variants = Vec::<Vec<OutputGroup>>::new();
        for group in self.group_by_outputs(node_names, failures) {
            let inputs = plan_inputs(&group, configs.fill(&group));
            let index = *index_by_inputs.entry(inputs).or_insert(variants.len());
            match variants.get_mut(index) {
                Some(groups) => groups.push(group),
                None => variants.push(vec![group]),
            }
        }

        // A config can be large, so only one variant's copies exist at a time.
        let Self { old, new, .. } = *self;
        variants.into_iter().map(move |groups| Variant {
            node_names: (groups.iter().flat_map(|group| &group.node_names))
                .copied()
                .collect(),
            old: with_outputs(old, &groups[0].old),
            new: with_outputs(new, &groups[0].new),
            groups,
        })
    }

    fn group_by_outputs<'n>(
        &self,
        node_names: &[&'n str],
        failures: &mut TemplateFailures,
    ) -> Vec<OutputGroup<'n>> {
        let Self { before, after, .. } = self;
        let old = before.template_outputs_on_each(self.old, node_names, self.facts);
        let new = after.template_outputs_on_each(self.new, node_names, self.facts);

        let mut names_by_outputs = BTreeMap::<_, Vec<&str>>::new();
        for (&name, (old, new)) in node_names.iter().zip(old.into_iter().zip(new)) {
            let new = new.map_err(|error| failures.add(name, error));
            let outputs = (old.unwrap_or_default(), new.unwrap_or_default());
            names_by_outputs.entry(outputs).or_default().push(name);
        }

        let mut groups = Vec::new();
        for ((old, new), node_names) in names_by_outputs {
            groups.push(OutputGroup {
                node_names,
                old,
                new,
            });
        }
        groups
    }
}

impl Variant<'_, '_> {
    /// One outcome for each group of the nodes on which the files of templates change alike.
    pub(crate) fn outcomes(&self, actions: &[Action], refusals: &[String]) -> Vec<Outcome> {
        let mut configs = FilledConfigs::new(&self.old, &self.new);
        let mut outcomes = Vec::new();
        for group in &self.groups {
            let [old, new] = configs.fill(group);
            outcomes.push(Outcome {
                node_names: group.node_names.iter().map(ToString::to_string).collect(),
                actions: actions.to_vec(),
                outputs: changed_outputs(old, new, group.paths()),
                refusals: refusals.to_vec(),
            });
        }
        outcomes
    }
}

impl OutputGroup<'_> {
    fn paths(&self) -> BTreeSet<&String> {
        self.old.keys().chain(self.new.keys()).collect()
    }
}

/// The old and the new config, for one group of nodes after another. Copying both for each group
/// would take most of a plan's time.
struct FilledConfigs<'a> {
    sides: [FilledConfig<'a>; 2],
}

struct FilledConfig<'a> {
    original: &'a HostConfig,
    copy: Cow<'a, HostConfig>,
}

impl<'a> FilledConfigs<'a> {
    fn new(old: &'a HostConfig, new: &'a HostConfig) -> Self {
        let sides = [old, new].map(|original| FilledConfig {
            original,
            copy: Cow::Borrowed(original),
        });
        Self { sides }
    }

    fn fill(&mut self, group: &OutputGroup) -> [&HostConfig; 2] {
        let [old, new] = &mut self.sides;
        [old.fill(&group.old), new.fill(&group.new)]
    }
}

impl FilledConfig<'_> {
    /// A node has output for all templates or for none, so nothing of an earlier group remains.
    fn fill(&mut self, outputs: &Outputs) -> &HostConfig {
        if outputs.is_empty() {
            return self.original;
        }
        for (path, output) in outputs {
            self.copy.to_mut().fill(path, output);
        }
        &self.copy
    }
}

fn plan_inputs(group: &OutputGroup, [old, new]: [&HostConfig; 2]) -> Vec<PlanInput> {
    let mut inputs = Vec::new();
    for path in group.paths() {
        let outputs = [group.old.get(path), group.new.get(path)];
        let copy_outputs = || outputs.map(Option::<&Vec<u8>>::cloned);
        inputs.push(PlanInput {
            path: path.clone(),
            is_filled: outputs.map(|output| output.is_some()),
            is_unchanged: old.entries().get(path) == new.entries().get(path),
            contents: depends_on_contents_of(path).then(copy_outputs),
        });
    }
    inputs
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
