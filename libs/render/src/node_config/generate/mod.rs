//! Turns a NodeConfig into the spec of a MachineConfig.
//!
//! This only translates, and refuses what cannot be translated. The result is then read like any
//! other MachineConfig, which is where most mistakes are found.

mod certificates;
mod commands;
mod files;
mod referenced;
mod units;
mod unreadable;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_crds::diagnostic::{Diagnostic, FieldPath, quoted};
use mco_crds::names::label::ROLE;
use mco_crds::{MachineConfigSpec, NodeConfigSpec, NodePackage, NodeUser, NumberOrText};
use serde_json::{Value, json};

pub use self::referenced::{MissingData, ReferencedData};
use super::carrier::Carrier;
use super::items::{Account, NodeItems, Package};
use super::locate::entry_field;
use super::name::{MAX_NAME_BYTES, is_name};
use crate::ignition::{OUTPUT_VERSION, ssh_keys_in};
use crate::report::Report;
use crate::source::Source;

/// What [`generate`] made of one NodeConfig. The caller builds a MachineConfig from it for each role.
#[derive(Clone, Debug, PartialEq)]
pub struct GeneratedNodeConfig {
    name: String,
    roles: BTreeSet<String>,
    spec: MachineConfigSpec,
    diagnostics: Vec<Diagnostic>,
}

impl GeneratedNodeConfig {
    /// The roles in `spec.pools`, even if the rest of the spec is faulty.
    pub fn roles(&self) -> &BTreeSet<String> {
        &self.roles
    }

    /// The spec of the MachineConfigs, unless the NodeConfig has errors.
    pub fn spec(&self) -> Option<&MachineConfigSpec> {
        let has_errors = self.diagnostics.iter().any(Diagnostic::is_error);
        (!has_errors).then_some(&self.spec)
    }

    /// The errors and the warnings, with the NodeConfig's own fields.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// What the pools of a role see in place of the MachineConfig of a NodeConfig with errors. It
    /// holds nothing but those, so the pools keep their targets and say why.
    pub fn placeholder(&self, role: &str) -> Source {
        let name = config_name(role, &self.name);
        let mut errors = self.diagnostics.clone();
        errors.retain(Diagnostic::is_error);
        for error in &mut errors {
            error.config = Some(name.clone());
        }
        let metadata = ObjectMeta {
            name: Some(name),
            labels: Some(BTreeMap::from([(ROLE.to_owned(), role.to_owned())])),
            ..ObjectMeta::default()
        };
        Source::read(&metadata, &json!({})).with_diagnostics(errors)
    }
}

/// The name of the MachineConfig that a NodeConfig has for one role.
pub fn config_name(role: &str, node_config: &str) -> String {
    format!("99-{role}-generated-nodeconfig-{node_config}")
}

/// The valid roles in the `pools` of a NodeConfig's spec, which may be any JSON.
pub fn roles_of(spec: &Value) -> BTreeSet<String> {
    let listed = spec["pools"].as_array().into_iter().flatten();
    let roles = listed
        .filter_map(Value::as_str)
        .filter(|role| is_name(role));
    roles.map(str::to_owned).collect()
}

/// Checks the NodeConfig `name`, and generates its MachineConfig. `spec` may be any JSON; whatever is
/// wrong with it shows in the result.
pub fn generate(name: &str, spec: &Value, data: &dyn ReferencedData) -> GeneratedNodeConfig {
    let mut translation = Translation {
        name,
        data,
        report: Report::new(name),
        ignition: json!({"ignition": {"version": OUTPUT_VERSION}}),
        items: NodeItems::default(),
    };
    let mut generated = MachineConfigSpec::default();
    if let Some(typed) = translation.read_spec(spec) {
        translation.add_all(&typed);
        generated.kernel_arguments = typed.kernel_arguments;
    }
    let carrier = Carrier::new(Some(name), std::mem::take(&mut translation.items));
    translation.push("storage", "files", carrier.to_file());
    generated.config = Some(translation.ignition);

    let mut diagnostics = translation.report.into_diagnostics();
    let source = Source::read(&ObjectMeta::default(), &json!(generated));
    diagnostics.extend_from_slice(source.diagnostics());
    for diagnostic in &mut diagnostics {
        diagnostic.config = None;
        diagnostic.node_config = Some(name.to_owned());
    }
    GeneratedNodeConfig {
        name: name.to_owned(),
        roles: roles_of(spec),
        spec: generated,
        diagnostics,
    }
}

/// One NodeConfig on its way to a MachineConfig.
struct Translation<'a> {
    name: &'a str,
    data: &'a dyn ReferencedData,
    report: Report,
    ignition: Value,
    items: NodeItems,
}

impl Translation<'_> {
    fn read_spec(&mut self, spec: &Value) -> Option<NodeConfigSpec> {
        match serde_path_to_error::deserialize::<_, Option<NodeConfigSpec>>(spec) {
            Ok(typed) => Some(typed.unwrap_or_default()),
            Err(error) => {
                unreadable::report(&error, &mut self.report);
                None
            }
        }
    }

    fn add_all(&mut self, spec: &NodeConfigSpec) {
        self.check_name();
        self.check_pools(&spec.pools);
        self.add_each("files", &spec.files, |file| &file.path, Self::add_file);
        self.add_each("units", &spec.units, |unit| &unit.name, Self::add_unit);
        self.add_each("trustedCAs", &spec.trusted_cas, |ca| &ca.name, Self::add_ca);
        self.add_each("users", &spec.users, |user| &user.name, Self::add_user);
        self.add_each("checks", &spec.checks, |check| &check.name, Self::add_check);
        self.add_each(
            "packages",
            &spec.packages,
            |package| &package.name,
            Self::add_package,
        );
        if let Some(hooks) = &spec.hooks {
            self.add_hooks(hooks);
        }
        self.add_each(
            "registryMirrors",
            &spec.registry_mirrors,
            |entry| &entry.registry,
            |this, entry, _| {
                let urls = entry
                    .mirrors
                    .iter()
                    .map(|url| url.trim_end_matches('/').to_owned());
                this.items
                    .registry_mirrors
                    .insert(entry.registry.clone(), urls.collect());
            },
        );
        self.items.kernel_modules = spec.kernel_modules.iter().cloned().collect();
        for (name, value) in &spec.sysctls {
            let value = match value {
                NumberOrText::Number(number) => number.to_string(),
                NumberOrText::Text(text) => text.trim().to_owned(),
            };
            self.items.sysctls.insert(name.clone(), value);
        }
    }

    /// Adds the entries of one list, apart from any whose name an earlier entry has.
    fn add_each<T>(
        &mut self,
        list: &'static str,
        entries: &[T],
        name_of: impl Fn(&T) -> &String,
        add: impl Fn(&mut Self, &T, &FieldPath),
    ) {
        let mut names = BTreeSet::new();
        for (index, entry) in entries.iter().enumerate() {
            let name = name_of(entry);
            let field = entry_field(list, index, name);
            if names.insert(name) {
                add(self, entry, &field);
            } else {
                self.report
                    .error(&field, "it is listed twice", "keep one entry");
            }
        }
    }

    fn check_name(&mut self) {
        if !is_name(self.name) {
            self.report.error(
                &FieldPath::default().key("metadata").key("name"),
                "it is not a name that a NodeConfig can have",
                format!("write up to {MAX_NAME_BYTES} lower-case letters, digits, dots and dashes"),
            );
        }
    }

    fn check_pools(&mut self, pools: &[String]) {
        let field = FieldPath::spec().key("pools");
        if pools.is_empty() {
            let remedy = "list the roles that get this config, such as pools: [worker]";
            self.report.error(&field, "it names no pool", remedy);
        }
        for (index, role) in pools.iter().enumerate() {
            if !is_name(role) {
                let problem = format!("{} cannot be a pool's role", quoted(role));
                let remedy = "write a name that kubectl get machineconfigpools shows";
                self.report
                    .error(&field.index(index, None), problem, remedy);
            }
        }
    }

    fn add_user(&mut self, user: &NodeUser, _: &FieldPath) {
        let keys = user.ssh_keys.iter().flat_map(|keys| ssh_keys_in(keys));
        let account = Account {
            groups: user.groups.iter().cloned().collect(),
            ssh_keys: keys.map(str::to_owned).collect(),
            uid: user.uid,
            shell: user.shell.clone(),
        };
        self.items.users.insert(user.name.clone(), account);
    }

    fn add_package(&mut self, package: &NodePackage, _: &FieldPath) {
        let item = Package {
            version: package.version.clone(),
        };
        self.items.packages.insert(package.name.clone(), item);
    }

    /// Appends an entry to a list of the Ignition config, such as `storage.files`.
    fn push(&mut self, section: &str, list: &str, entry: Value) {
        match &mut self.ignition[section][list] {
            Value::Array(entries) => entries.push(entry),
            absent => *absent = json!([entry]),
        }
    }
}
