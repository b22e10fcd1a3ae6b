//! Collects the objects that some files hold.
//!
//! Each item of a `List` counts as a document. A document of a kind that we do not read is skipped.

use std::collections::BTreeMap;
use std::rc::Rc;

use mco_crds::diagnostic::{Diagnostic, Severity, printable};
use mco_crds::{MachineConfigurationSpec, names};
use serde_json::{Value, json};

use crate::check::{check_envelope, check_unknown_kind};
use crate::kind::{Kind, TypeMeta};
use crate::object::Object;
use crate::parse::{DecodeError, SyntaxError, decode_text, parse_with_warning};
use crate::position::{Origin, Place, Position, Secrets, TextFile};
use crate::problem::Problem;

/// The objects that some files hold, and the problems with those files.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Manifests {
    /// The objects, by kind and name.
    pub objects: BTreeMap<(Kind, String), Rc<Object>>,
    /// The errors and warnings that have been found.
    pub problems: Vec<Problem>,
}

/// The errors in some manifests, printed one to a line.
///
/// A program prints `error: ` before a failure, so each line after the first begins with it too.
#[derive(Debug, thiserror::Error)]
#[error("{}", .messages.join("\nerror: "))]
pub struct InvalidManifests {
    /// An error must be `Send`, and a [`Problem`] is not, so only the messages are kept.
    messages: Vec<String>,
}

impl Manifests {
    /// Adds the objects and the problems of one file.
    pub fn add(&mut self, name: &str, bytes: Vec<u8>) {
        let text = match decode_text(&bytes) {
            Ok(text) => text,
            Err(error) => {
                self.problems.push(encoding_problem(name, error));
                return;
            }
        };
        // A dump can be large, so free its bytes before the parser needs memory.
        drop(bytes);
        let file = Rc::new(TextFile {
            name: name.to_owned(),
            text,
        });

        let parsed = match parse_with_warning(&file.text) {
            Ok(parsed) => parsed,
            Err(error) => {
                let problem = syntax_problem(&file, Severity::Error, &error);
                self.problems.push(problem);
                return;
            }
        };
        if let Some(warning) = &parsed.warning {
            let problem = syntax_problem(&file, Severity::Warning, warning);
            self.problems.push(problem);
        }

        for (index, document) in parsed.documents.into_iter().enumerate() {
            self.add_document(document, Origin::of_document(&file, index));
        }
    }

    /// The objects of one kind, in the order of their names.
    pub fn of(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        let objects = self.objects.values().map(Rc::as_ref);
        objects.filter(move |object| object.kind == kind)
    }

    /// The object of this kind and name.
    pub fn get(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.objects.get(&(kind, name.to_owned())).map(Rc::as_ref)
    }

    /// Adds an object without checking it. It replaces any object of the same kind and name.
    pub fn put(&mut self, object: Object) {
        let key = (object.kind, object.name.clone());
        self.objects.insert(key, Rc::new(object));
    }

    /// The spec of the MachineConfiguration `cluster`, or the default spec if there is none.
    pub fn machine_configuration(&self) -> Result<MachineConfigurationSpec, Box<Problem>> {
        let object = self.get(Kind::MachineConfiguration, names::MACHINE_CONFIGURATION);
        let Some(object) = object else {
            return Ok(MachineConfigurationSpec::default());
        };
        serde_path_to_error::deserialize(object.spec()).map_err(|error| {
            let problem = format!("{} cannot be read ({})", error.path(), error.inner());
            Box::new(object.problem(Severity::Error, &["spec"], &problem, "correct it"))
        })
    }

    /// The problem that reports a diagnostic from rendering `pool`. It points at the MachineConfig
    /// that the diagnostic names, or at the pool if the diagnostic names none.
    pub fn problem(&self, diagnostic: &Diagnostic, pool: &Object) -> Problem {
        let Some(config_name) = diagnostic.config.as_deref() else {
            return Problem::of(diagnostic, pool);
        };
        if let Some(config) = self.get(Kind::MachineConfig, config_name) {
            return Problem::of(diagnostic, config);
        }

        // A generated MachineConfig is in no file, so the problem can only give its name.
        let name_only = json!({"metadata": {"name": config_name}});
        Problem::of(diagnostic, &Object::new(Kind::MachineConfig, name_only))
    }

    /// Locates and sorts the problems, and moves the errors among them into the result. The
    /// warnings stay in [`Self::problems`].
    pub fn fail_on_errors(&mut self) -> Result<(), InvalidManifests> {
        Problem::locate_and_sort(&mut self.problems, Secrets::Hide);

        let mut messages = Vec::new();
        for error in self.problems.extract_if(.., |problem| problem.is_error()) {
            messages.push(error.to_string());
        }
        if messages.is_empty() {
            Ok(())
        } else {
            Err(InvalidManifests { messages })
        }
    }

    /// Adds a document or a list item, which can be a list itself.
    fn add_document(&mut self, mut document: Value, origin: Origin) {
        if let Value::Array(items) = document {
            self.add_items(items, &origin);
            return;
        }

        let type_meta = TypeMeta::of(&document);
        if let Some(items) = take_list_items(&mut document, &type_meta) {
            self.add_items(items, &origin.field("items"));
        } else if let Some(kind) = type_meta.known_kind() {
            let mut object = Object::new(kind, document);
            object.origin = Some(origin);
            self.add_object(object);
        } else if let Some(problem) = check_unknown_kind(&document, &type_meta, &origin) {
            self.problems.push(problem);
        }
    }

    fn add_items(&mut self, items: Vec<Value>, list_origin: &Origin) {
        for (index, item) in items.into_iter().enumerate() {
            self.add_document(item, list_origin.item(index));
        }
    }

    fn add_object(&mut self, mut object: Object) {
        if let Some(Value::Object(metadata)) = object.value.get_mut("metadata") {
            metadata.remove("managedFields");
        }

        // ConfigMaps are not checked. Most belong to other programs, and those in different
        // namespaces may share a name.
        if object.kind != Kind::ConfigMap {
            self.problems.extend(check_envelope(&object));
            if let Some(conflict) = self.check_name_conflict(&object) {
                self.problems.push(conflict);
            }
        }
        self.put(object);
    }

    /// An object may be given twice, but only with the same spec and the same labels.
    fn check_name_conflict(&self, object: &Object) -> Option<Problem> {
        if object.name.is_empty() {
            return None;
        }
        let earlier = self.get(object.kind, &object.name)?;
        if earlier.value["spec"] == object.value["spec"]
            && earlier.metadata().labels == object.metadata().labels
        {
            return None;
        }

        let earlier_file = printable(earlier.file().unwrap_or_default());
        Some(object.problem(
            Severity::Error,
            &["metadata", "name"],
            &format!("{earlier_file} has a different one of this name"),
            "rename or remove one of the two",
        ))
    }
}

/// Takes the items out of a `List`, or out of a typed list such as `NodeList`.
fn take_list_items(document: &mut Value, type_meta: &TypeMeta) -> Option<Vec<Value>> {
    let item_kind = type_meta.kind.strip_suffix("List")?;
    let Value::Array(mut items) = document.get_mut("items")?.take() else {
        return None;
    };

    // The API server does not repeat the kind in each item of a typed list.
    if !item_kind.is_empty() {
        let api_version = type_meta.api_version.as_str();
        for item in &mut items {
            if let Value::Object(fields) = item {
                fields.entry("kind").or_insert(item_kind.into());
                fields.entry("apiVersion").or_insert(api_version.into());
            }
        }
    }
    Some(items)
}

fn encoding_problem(file_name: &str, error: DecodeError) -> Problem {
    let description = match error {
        DecodeError::Malformed { .. } => "this is not UTF-8 or UTF-16 text",
        DecodeError::NulCharacter { .. } => {
            "this line has a NUL character, so the file is UTF-16 without a byte order mark, \
             or is not text"
        }
    };
    let position = Position {
        line: error.line(),
        column: 1,
    };

    let mut problem = Problem::in_file(file_name, description, "save the file as UTF-8");
    problem.place = Some(Place::in_unparsed_text("", position));
    problem
}

fn syntax_problem(file: &TextFile, severity: Severity, error: &SyntaxError) -> Problem {
    let mut problem = Problem::in_file(&file.name, &error.cause.to_string(), error.cause.remedy());
    problem.severity = severity;
    if let Some(position) = error.position {
        problem.place = Some(Place::in_unparsed_text(&file.text, position));
    }
    problem
}
