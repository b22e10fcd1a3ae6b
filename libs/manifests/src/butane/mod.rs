//! Translates a Butane config of the variant `openshift` into the MachineConfig that it stands for.
//!
//! Butane is Ignition with its keys in snake case, and with some *sugar*: short ways to say what
//! is long in Ignition. This module renames the keys and expands the sugar. The result is then
//! checked like any other MachineConfig.
//!
//! | Module | Job |
//! |---|---|
//! | `version` | What each version of the variant has |
//! | `keys` | Renames the keys, and leads from a MachineConfig's field back to Butane's |
//! | `last_line` | Reads the end of a file as Butane does |
//! | `local` | Reads the files that a config names, from inside `--files-dir` |
//! | `contents` | Turns bytes into a `data:` URL |
//! | `storage`, `mount_units`, `units_and_users` | Expand the sugar of each section |

mod contents;
mod keys;
mod last_line;
mod local;
mod mount_units;
mod storage;
mod units_and_users;
mod version;

use std::path::Path;

use mco_crds::diagnostic::{FieldPath, Severity};
use mco_crds::names::label::ROLE;
use serde_json::{Map, Value, json};

pub(crate) use self::keys::steps_in_butane;
pub(crate) use self::last_line::document_without_added_break;
use self::version::Version;
use crate::kind::Kind;
use crate::object::{Form, Object};
use crate::position::{Layout, Origin};
use crate::problem::Problem;

const IGNITION_SECTIONS: [&str; 4] = ["ignition", "passwd", "storage", "systemd"];
const OPENSHIFT_KEYS: [&str; 4] = ["extensions", "fips", "kernel_arguments", "kernel_type"];

/// The sugar that we do not translate, as the keys that lead to it.
const UNTRANSLATED: [&[&str]; 3] = [&["boot_device"], &["grub"], &["systemd", "quadlets"]];

/// What Butane refuses in this variant, because OpenShift cannot change it on a running node.
const REFUSED: [&[&str]; 4] = [
    &["kernel_arguments"],
    &["passwd", "groups"],
    &["storage", "directories"],
    &["storage", "links"],
];

pub(crate) enum Translation {
    Done(Object),
    /// Butane would refuse the config. The errors are among the problems.
    Refused,
    /// The config may be valid, but we cannot translate all of it.
    Incomplete(Problem),
}

pub(crate) fn is_for_openshift(document: &Value) -> bool {
    document["variant"] == "openshift" && document.get("kind").is_none()
}

/// Translates the config `document`, and adds its errors and warnings to `problems`.
pub(crate) fn translate(
    document: Value,
    origin: &Origin,
    files_dir: Option<&Path>,
    problems: &mut Vec<Problem>,
) -> Translation {
    let written_version = document["version"].as_str().unwrap_or_default();
    let version = Version::parse(written_version);
    let mut translator = Translator {
        name: document["metadata"]["name"]
            .as_str()
            .unwrap_or_default()
            .to_owned(),
        version: version.unwrap_or(Version::NEWEST),
        origin,
        files_dir,
        problems: Vec::new(),
        untranslated: None,
    };
    if version.is_none() {
        translator.refuse_version(written_version);
    }

    let value = translator.machine_config(document);

    let is_refused = translator.problems.iter().any(Problem::is_error);
    problems.append(&mut translator.problems);
    if is_refused {
        return Translation::Refused;
    }
    if let Some(problem) = translator.untranslated {
        return Translation::Incomplete(problem);
    }

    let mut object = Object::new(Kind::MachineConfig, value);
    object.form = Form::Butane;
    object.origin = Some(origin.with_layout(Layout::Butane));
    Translation::Done(object)
}

/// The translation of one config.
struct Translator<'a> {
    /// The name of the MachineConfig.
    name: String,
    version: Version,
    origin: &'a Origin,
    files_dir: Option<&'a Path>,
    problems: Vec<Problem>,
    /// The first thing that we could not translate.
    untranslated: Option<Problem>,
}

impl Translator<'_> {
    fn machine_config(&mut self, mut document: Value) -> Value {
        self.check_sections(&document);
        self.expand_files(&mut document);
        self.expand_trees(&mut document);
        self.expand_units(&mut document);
        self.expand_users(&mut document);
        self.expand_mount_units(&mut document);

        let mut spec = json!({"config": self.ignition_config(&mut document)});
        for (key, value) in take_fields(&mut document, "openshift") {
            if OPENSHIFT_KEYS.contains(&key.as_str()) {
                spec[keys::to_ignition(&key)] = value;
            } else {
                self.warn_of_unused_key(&path_of(&["openshift", &key]));
            }
        }

        let resource = Kind::MachineConfig.resource();
        json!({
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": self.metadata(&mut document),
            "spec": spec,
        })
    }

    fn check_sections(&mut self, document: &Value) {
        for section in ["ignition", "metadata", "openshift"] {
            if is_given(document, &[section]) && !document[section].is_object() {
                let remedy = "write its keys below it, with no dashes";
                self.error(&path_of(&[section]), "this is not a mapping", remedy);
            }
        }
        for keys in UNTRANSLATED {
            if is_given(document, keys) {
                self.leave_sugar_untranslated(&path_of(keys));
            }
        }
        for keys in REFUSED {
            if is_given(document, keys) {
                let remedy = match keys {
                    ["kernel_arguments"] => "move them to openshift.kernel_arguments",
                    _ => "remove it; a file in /etc/tmpfiles.d or /etc/sysusers.d can do the same",
                };
                self.error(
                    &path_of(keys),
                    "Butane refuses this in the variant openshift",
                    remedy,
                );
            }
        }

        let own_keys = ["variant", "version", "metadata", "openshift"];
        for key in document.as_object().into_iter().flat_map(Map::keys) {
            let key = key.as_str();
            let is_known = own_keys.contains(&key)
                || IGNITION_SECTIONS.contains(&key)
                || UNTRANSLATED.contains(&&[key][..])
                || REFUSED.contains(&&[key][..]);
            if !is_known {
                self.warn_of_unused_key(&path_of(&[key]));
            }
        }
    }

    fn ignition_config(&mut self, document: &mut Value) -> Value {
        let mut config = json!({});
        for section in IGNITION_SECTIONS {
            if let Some(value) = take(document, section) {
                config[section] = self.rename_keys(value, &path_of(&[section]));
            }
        }
        if !config["ignition"].is_object() {
            config["ignition"] = json!({});
        }
        config["ignition"]["version"] = json!(self.version.ignition());
        config
    }

    fn metadata(&mut self, document: &mut Value) -> Value {
        let mut metadata = json!({});
        for (key, value) in take_fields(document, "metadata") {
            if key == "name" || key == "labels" {
                metadata[key] = value;
            } else {
                self.warn_of_unused_key(&path_of(&["metadata", &key]));
            }
        }
        if metadata["labels"][ROLE].is_null() {
            let remedy = format!("add the label {ROLE}: worker");
            self.error(
                &path_of(&["metadata", "labels"]),
                "Butane needs a role",
                &remedy,
            );
        }
        metadata
    }

    fn refuse_version(&mut self, written: &str) {
        let field = path_of(&["version"]);
        let remedy = format!("write a version from {}", Version::RANGE);
        if Version::may_be_newer(written) {
            let problem = "we do not know this version of Butane, so the config is left out";
            self.leave_untranslated(
                &field,
                problem,
                &format!("{remedy}, or pass butane's output"),
            );
        } else {
            self.error(
                &field,
                "this is not a version of the variant openshift",
                &remedy,
            );
        }
    }

    fn error(&mut self, field: &FieldPath, problem: &str, remedy: &str) {
        self.problems.push(self.problem(field, problem, remedy));
    }

    fn warn_of_unused_key(&mut self, field: &FieldPath) {
        let problem = "this version of Butane has no such key, and ignores it";
        let remedy = "check its spelling and its indentation; Butane's keys are in snake case";
        self.problems
            .push(self.problem(field, problem, remedy).into_warning());
    }

    fn leave_sugar_untranslated(&mut self, field: &FieldPath) {
        let problem = "we do not translate this part of Butane, so the config is left out";
        let remedy = "run butane on the file, and pass its output";
        self.leave_untranslated(field, problem, remedy);
    }

    fn leave_untranslated(&mut self, field: &FieldPath, problem: &str, remedy: &str) {
        if self.untranslated.is_none() {
            self.untranslated = Some(self.problem(field, problem, remedy));
        }
    }

    fn problem(&self, field: &FieldPath, problem: &str, remedy: &str) -> Problem {
        let mut problem = Problem::new(Severity::Error, problem, remedy);
        problem.object = Some(format!("{}/{}", Kind::MachineConfig, self.name));
        problem.field = Some(field.to_string());
        problem.with_origin(self.origin.join(field.steps()))
    }
}

fn path_of(keys: &[&str]) -> FieldPath {
    let mut path = FieldPath::default();
    for &key in keys {
        path = path.key(key.to_owned());
    }
    path
}

/// Whether the keys lead to a value that says anything.
fn is_given(document: &Value, keys: &[&str]) -> bool {
    match keys.iter().fold(document, |value, key| &value[key]) {
        Value::Null => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    }
}

/// Removes a field from a mapping. A null counts as absent.
fn take(mapping: &mut Value, key: &str) -> Option<Value> {
    let value = mapping.as_object_mut()?.remove(key)?;
    (!value.is_null()).then_some(value)
}

fn take_fields(mapping: &mut Value, key: &str) -> Map<String, Value> {
    match take(mapping, key) {
        Some(Value::Object(fields)) => fields,
        _ => Map::new(),
    }
}

/// An item of a list in a config, with its path there.
struct Entry<'a> {
    value: &'a mut Value,
    path: FieldPath,
}

/// The mappings in the list that `keys` lead to from `parent`, which is at `parent_path`. A value
/// of another type is left for the checks of the MachineConfig to report.
fn entries<'a>(parent: &'a mut Value, parent_path: &FieldPath, keys: &[&str]) -> Vec<Entry<'a>> {
    let mut list_path = parent_path.clone();
    for &key in keys {
        list_path = list_path.key(key.to_owned());
    }
    let Some(Value::Array(items)) = parent.pointer_mut(&format!("/{}", keys.join("/"))) else {
        return Vec::new();
    };

    let mut entries = Vec::new();
    for (index, value) in items.iter_mut().enumerate() {
        if value.is_object() {
            let path = list_path.index(index, None);
            entries.push(Entry { value, path });
        }
    }
    entries
}

/// The list `section.key` of a config. It is created if it is absent. Returns `None` if the config
/// has something else in its place.
fn list_to_extend<'a>(
    document: &'a mut Value,
    section: &str,
    key: &str,
) -> Option<&'a mut Vec<Value>> {
    let section = document
        .as_object_mut()?
        .entry(section)
        .or_insert(Value::Null);
    if section.is_null() {
        *section = json!({});
    }
    let list = section.as_object_mut()?.entry(key).or_insert(Value::Null);
    if list.is_null() {
        *list = json!([]);
    }
    list.as_array_mut()
}
