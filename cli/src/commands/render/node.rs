//! `render --node` shows what one node gets.

use anyhow::{Context, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use mco_crds::HostFacts;
use mco_manifests::{Kind, Object, Secrets};
use mco_render::node_config::{HostFile, host_files};
use mco_render::{Description, HostConfig, Item, Provenance};
use serde::Serialize;

use super::{Args, describe_setters, render_or_fail};
use crate::change::Change;
use crate::check::check_objects;
use crate::exit::Exit;
use crate::forecast::TemplateFailures;
use crate::input::{ClusterArgs, Scope, snapshot_of_files};
use crate::output::changes::{
    AttributesJson, ItemJson, as_text, describe_attributes, describe_item,
};
use crate::output::style::{BOLD, DIM, PLAIN};
use crate::output::{Output, Page};
use crate::snapshot::{Pool, Snapshot, filled, unknown_name};

/// What one node gets. This is also its JSON form.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeRender<'a> {
    node: &'a str,
    pool: &'a str,
    config: String,
    items: Vec<RenderedItem>,
    /// The files that the daemon makes of sysctls, modules, authorities and mirrors.
    host_files: Vec<RenderedItem>,
}

#[derive(Serialize)]
struct RenderedItem {
    #[serde(skip)]
    heading: String,
    item: ItemJson,
    attributes: AttributesJson,
    #[serde(flatten)]
    contents: Contents,
}

#[derive(Serialize)]
#[serde(tag = "contents", rename_all = "lowercase")]
enum Contents {
    None,
    Text { text: String },
    Binary { base64: String },
    Hidden,
    Secret,
}

pub(super) fn run(
    node_name: &str,
    args: &Args,
    cluster: &ClusterArgs,
    output: &mut Output,
) -> anyhow::Result<Exit> {
    let (snapshot, is_complete) = read_snapshot(node_name, args, cluster, output)?;
    output.fail_on_errors()?;
    let node = snapshot.node(node_name)?;
    let pool_name = snapshot.node_selectors().membership(node).pool;
    let pool_name = pool_name.with_context(|| {
        format!("node {node_name} is in no pool, or in several; check its labels")
    })?;
    let pool = snapshot.pool(&pool_name)?;
    let rendered = render_or_fail(&snapshot, &pool, output)?;
    if args.files.is_empty() {
        warn_of_other_target(&pool, &rendered.name, output);
    }

    let facts = node.host_facts();
    let provenance = snapshot.provenance(&pool);
    let config = match snapshot.template_outputs(&rendered.host, node_name, facts.as_ref()) {
        Ok(outputs) => filled(&rendered.host, &outputs),
        Err(error) => {
            let mut failures = TemplateFailures::default();
            failures.add(node_name, error);
            output
                .problems
                .extend(failures.errors(&snapshot, &provenance));
            output.problems.extend(failures.unknown_outputs());
            output.fail_on_errors()?;
            bail!("the templates cannot be filled in for node {node_name}");
        }
    };

    let host_files = files_of_host(&config, node_name, facts.as_ref(), output)?;
    let result = NodeRender {
        node: node_name,
        pool: pool.name(),
        config: if is_complete {
            rendered.name
        } else {
            unknown_name(pool.name())
        },
        items: items_of(&config, &provenance, output.secrets),
        host_files: host_files
            .into_iter()
            .map(|file| RenderedItem::of_host_file(file, output.secrets))
            .collect(),
    };
    match args.output {
        Some(format) => output.page.data(format, &result)?,
        None => print_text(&mut output.page, &result),
    }
    Ok(Exit::Success)
}

/// The files alone if they have the node and no cluster is named, and otherwise the cluster with
/// the files applied. The flag beside it says whether the effect of every object is known.
fn read_snapshot(
    node_name: &str,
    args: &Args,
    cluster: &ClusterArgs,
    output: &mut Output,
) -> anyhow::Result<(Snapshot, bool)> {
    let request = args.files.read(output)?;
    output.fail_on_errors()?;
    let is_the_node = |object: &Object| object.kind == Kind::Node && object.name == node_name;
    if request.applied.iter().any(is_the_node) && !cluster.is_named() {
        let (snapshot, left_out) = snapshot_of_files(request, &cluster.assumptions(), output);
        let is_complete = left_out.is_empty();
        output.problems.extend(left_out);
        return Ok((snapshot, is_complete));
    }

    let before = cluster.read_for(&request, Scope::All, output)?;
    let change = Change::make(&before, &request, &mut output.problems);
    check_objects(&change.after, &request.applied, &mut output.problems);
    let left_out = change.consequences.into_warnings();
    let is_complete = left_out.is_empty();
    output.problems.extend(left_out);
    Ok((change.after, is_complete))
}

fn warn_of_other_target(pool: &Pool, rendered_name: &str, output: &mut Output) {
    let target = pool.target();
    if !target.is_empty() && target != rendered_name {
        let problem =
            format!("this is what the pool's configs render to, but its target is {target}");
        output.warn(&problem, "see why with kubectl mco status");
    }
}

fn files_of_host(
    config: &HostConfig,
    node_name: &str,
    facts: Option<&HostFacts>,
    output: &mut Output,
) -> anyhow::Result<Vec<HostFile>> {
    let items = config.node_items();
    let needs_facts = !items.trusted_cas.is_empty() || !items.registry_mirrors.is_empty();
    if facts.is_none() && needs_facts {
        let problem =
            format!("node {node_name} has no facts, so the files of its host are left out");
        output.warn(&problem, "check that this version's daemon runs there");
        return Ok(Vec::new());
    }
    match host_files(config, facts.unwrap_or(&HostFacts::default()), &|_| {
        String::new()
    }) {
        Ok(files) => Ok(files),
        Err(refusal) => bail!("node {node_name} would refuse this config: {refusal}"),
    }
}

fn items_of(config: &HostConfig, provenance: &Provenance, secrets: Secrets) -> Vec<RenderedItem> {
    let mut items = Vec::new();
    for item in config.items() {
        let description = describe_item(config, &item).unwrap_or_default();
        items.push(RenderedItem::new(
            &item,
            description,
            &describe_setters(&item, provenance),
            secrets,
        ));
    }
    items
}

impl RenderedItem {
    fn new(item: &Item, description: Description, set_by: &str, secrets: Secrets) -> Self {
        let heading = match describe_attributes(&description).as_str() {
            "" => format!("# {item} (from {set_by})"),
            attributes => format!("# {item}: {attributes} (from {set_by})"),
        };
        let contents = match &description.contents {
            _ if description.attributes.contains_key("secret") => Contents::Secret,
            None => Contents::None,
            Some(_) if description.private && secrets == Secrets::Hide => Contents::Hidden,
            Some(bytes) => match as_text(bytes) {
                Some(text) => Contents::Text {
                    text: text.to_owned(),
                },
                None => Contents::Binary {
                    base64: BASE64.encode(bytes),
                },
            },
        };
        Self {
            heading,
            item: ItemJson::new(item),
            attributes: description.attributes,
            contents,
        }
    }

    fn of_host_file(file: HostFile, secrets: Secrets) -> Self {
        let mut description = Description::default();
        description.attributes.insert("type", "file".to_owned());
        description
            .attributes
            .insert("mode", format!("{:04o}", file.mode));
        description
            .attributes
            .insert("owner", "root:root".to_owned());
        // A private file gets the host's own logins only on the host, so this text may be shown.
        description.contents = Some(file.text.into());
        Self::new(&Item::Path(file.path), description, "the daemon", secrets)
    }
}

fn print_text(page: &mut Page, result: &NodeRender) {
    page.span(BOLD, format!("Node {}", result.node));
    page.line(
        PLAIN,
        format!(" in pool {} gets {}", result.pool, result.config),
    );
    if result.items.is_empty() {
        page.line(PLAIN, "It sets nothing.");
    }
    for item in result.items.iter().chain(&result.host_files) {
        page.blank_line();
        page.line(BOLD, &item.heading);
        match &item.contents {
            Contents::None => {}
            Contents::Text { text } => {
                for line in text.split_terminator('\n') {
                    page.line(PLAIN, line);
                }
            }
            Contents::Binary { .. } => {
                page.line(DIM, "# the contents are binary; -o yaml has them in base64")
            }
            Contents::Hidden => page.line(
                DIM,
                "# the contents are private; add --show-secrets to see them",
            ),
            Contents::Secret => page.line(DIM, "# the contents of a Secret are never shown"),
        }
    }
}
