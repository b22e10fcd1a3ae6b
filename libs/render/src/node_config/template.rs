//! Works out the text of a template for one node.
//!
//! A node's values are only ever data. They are not read as a template themselves, and no path or
//! command is a template, so a value can end up nowhere but in the contents of its file.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use mco_crds::HostFacts;
use mco_crds::diagnostic::{abridged, printable};
use mco_crds::names::is_written_by_us;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Enumerator, Object, ObjectRepr, Serde};
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value, context};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::host::HostConfig;

const MAX_TEMPLATE_BYTES: usize = 64 << 10;
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// One unit pays for one step or for 64 bytes of data, so this bounds both time and memory. Unlike a
/// clock, it gives the same result on every machine.
const FUEL: u64 = 100_000;
const VARIABLES: [&str; 2] = ["host", "node"];

/// What templates see of a Node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeValues {
    name: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    addresses: Vec<Address>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Address {
    #[serde(rename = "type")]
    address_type: String,
    address: String,
}

impl NodeValues {
    /// `addresses` is the Node's `status.addresses`.
    ///
    /// The labels and annotations that an update itself changes are left out. A template that used
    /// one would give its node a new turn after each turn.
    pub fn new(
        name: &str,
        mut labels: BTreeMap<String, String>,
        mut annotations: BTreeMap<String, String>,
        addresses: &serde_json::Value,
    ) -> Self {
        labels.retain(|key, _| !is_written_by_us(key));
        annotations.retain(|key, _| !is_written_by_us(key));
        Self {
            name: name.to_owned(),
            labels,
            annotations,
            addresses: Vec::deserialize(addresses).unwrap_or_default(),
        }
    }

    fn to_context(&self, host: &HostFacts) -> Value {
        let node = context! {
            name => self.name.as_str(),
            labels => Value::from(Serde(&self.labels)),
            annotations => Value::from(Serde(&self.annotations)),
            addresses => Value::from_object(Addresses(self.addresses.clone())),
        };
        context! {node => node, host => Value::from(Serde(host_values(host)))}
    }
}

/// A fact that is not known is left out, so that a template fails instead of printing nothing.
fn host_values(host: &HostFacts) -> serde_json::Value {
    let mut values = json!({"os": {}, "distribution": host.distribution});
    for (name, fact) in [
        ("id", &host.os_id),
        ("version", &host.os_version),
        ("name", &host.os),
    ] {
        if !fact.is_empty() {
            values["os"][name] = json!(fact);
        }
    }
    if !host.architecture.is_empty() {
        values["architecture"] = json!(host.architecture);
    }
    if let Some(runtime) = host.runtime {
        values["runtime"] = json!(runtime);
    }
    values
}

/// The Node's list of addresses. It also has the first address of each type as an attribute, as in
/// `node.addresses.InternalIP`.
#[derive(Debug)]
struct Addresses(Vec<Address>);

impl Object for Addresses {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        if let Some(wanted) = key.as_str() {
            let entry = self.0.iter().find(|entry| entry.address_type == wanted)?;
            return Some(Value::from(entry.address.as_str()));
        }
        Some(Value::from(Serde(self.0.get(key.as_usize()?)?)))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.len())
    }
}

/// A template gives no text for one node.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the template for {path:?} fails on node {}: {cause}", printable(.node))]
#[non_exhaustive]
pub struct TemplateError {
    /// The name of the node.
    pub node: String,
    /// The path of the template's file.
    pub path: String,
    /// What is wrong, and the remedy. It is the same on all nodes that lack the same value.
    pub cause: String,
}

impl HostConfig {
    /// The output of each of the config's templates on one node, by path.
    pub fn template_outputs(
        &self,
        node: &NodeValues,
        host: &HostFacts,
    ) -> Result<BTreeMap<String, Vec<u8>>, TemplateError> {
        let mut outputs = BTreeMap::new();
        let context = node.to_context(host);
        for (path, template) in self.node_items().templates() {
            let output = evaluate(template, &context).map_err(|cause| TemplateError {
                node: node.name.clone(),
                path: path.to_owned(),
                cause,
            })?;
            outputs.insert(path.to_owned(), output);
        }
        Ok(outputs)
    }

    /// The config as one node gets it, with the output of each template as its file's contents.
    pub fn for_node(&self, node: &NodeValues, host: &HostFacts) -> Result<Self, TemplateError> {
        let mut config = self.clone();
        for (path, output) in self.template_outputs(node, host)? {
            config.fill(&path, &output);
        }
        Ok(config)
    }
}

/// What is wrong with a template on every node, and the remedy.
pub(super) fn find_mistake(template: &str) -> Option<(String, &'static str)> {
    if template.len() > MAX_TEMPLATE_BYTES {
        let problem = "the template is longer than 64 KiB".to_owned();
        return Some((
            problem,
            "move what is the same on all nodes to a file of its own",
        ));
    }
    let environment = environment();
    let compiled = match environment.template_from_str(template) {
        Ok(compiled) => compiled,
        Err(error) => {
            let remedy =
                "write Jinja, such as {{ node.labels.rack }}, or use text for a plain file";
            return Some((describe(&error), remedy));
        }
    };

    let is_known = |name: &str| {
        VARIABLES.contains(&name) || environment.globals().any(|(global, _)| global == name)
    };
    let variables = compiled.undeclared_variables(false);
    let unknown = variables.iter().filter(|name| !is_known(name)).min()?;
    let problem = format!("the template uses {}, which no node has", abridged(unknown));
    let remedy = "begin with node or host, and write a key that has dots, dashes or slashes as in \
                  node.labels[\"example.com/rack-id\"]";
    Some((problem, remedy))
}

fn evaluate(template: &str, context: &Value) -> Result<Vec<u8>, String> {
    let environment = environment();
    let mut output = BoundedOutput::default();
    let result = environment
        .template_from_str(template)
        .and_then(|compiled| compiled.render_captured_to(context.clone(), &mut output));
    let Err(error) = result else {
        return Ok(output.0);
    };

    Err(match error.kind() {
        ErrorKind::WriteFailure => "its output is longer than 1 MiB; make it shorter".to_owned(),
        ErrorKind::OutOfFuel => {
            "it needs more steps or memory than a template may use; make it simpler".to_owned()
        }
        ErrorKind::UndefinedError => {
            let expression = error.range().and_then(|range| template.get(range));
            format!(
                "{} on line {} is undefined; give the node that value, or add | default(\"...\")",
                abridged(expression.unwrap_or("a value")),
                error.line().unwrap_or(1)
            )
        }
        _ => format!("{}; correct the template", describe(&error)),
    })
}

fn describe(error: &minijinja::Error) -> String {
    let line = error.line().unwrap_or(1);
    match error.detail() {
        Some(detail) => format!("line {line}: {}: {}", error.kind(), abridged(detail)),
        None => format!("line {line}: {}", error.kind()),
    }
}

fn environment<'a>() -> Environment<'a> {
    let mut environment = Environment::new();
    if let Ok(syntax) = SyntaxConfig::builder().keep_trailing_newline(true).build() {
        environment.set_syntax(syntax);
    }
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(FUEL));
    environment.set_debug(false);
    // Its output differs from one build to another, so an upgrade would give every node a turn.
    environment.remove_global("debug");
    environment
}

#[derive(Default)]
struct BoundedOutput(Vec<u8>);

impl io::Write for BoundedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
