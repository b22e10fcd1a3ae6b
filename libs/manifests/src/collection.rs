//! From files' contents to the objects that we know. Lists are opened, and other kinds are passed over.

use std::collections::BTreeMap;
use std::rc::Rc;

use mco_crds::{MachineConfigurationSpec, names};
use mco_render::{Diagnostic, Severity, Step, printable};
use serde_json::Value;

use crate::documents::{Parsed, SyntaxError};
use crate::envelope::{envelope_problems, stranger};
use crate::object::KINDS;
use crate::problem::{Origin, TextFile};
use crate::{Kind, Object, Problem, documents, encoding};

/// What some files hold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Manifests {
    /// By kind and name.
    pub objects: BTreeMap<(Kind, String), Rc<Object>>,
    /// What is wrong with the files.
    pub problems: Vec<Problem>,
}

impl Manifests {
    /// Adds the contents of one file.
    pub fn add(&mut self, name: &str, bytes: Vec<u8>) {
        let text = match encoding::decode(bytes) {
            Ok(text) => text,
            Err(line) => {
                let problem = Problem::in_file(
                    name,
                    "this is not UTF-8 or UTF-16 text",
                    "save the file as UTF-8",
                );
                return self.problems.push(problem.on_line(line, 1, None));
            }
        };
        let at_line = |severity, error: SyntaxError| {
            let mut problem = Problem::in_file(name, &error.problem, error.remedy);
            problem.severity = severity;
            error
                .at
                .into_iter()
                .fold(problem, |problem, (line, column)| {
                    problem.on_line(line, column, Some(&text))
                })
        };
        let Parsed { documents, warning } = match documents::parse(&text) {
            Ok(parsed) => parsed,
            Err(error) => return self.problems.push(at_line(Severity::Error, error)),
        };
        self.problems
            .extend(warning.map(|warning| at_line(Severity::Warning, warning)));
        let file = Rc::new(TextFile {
            name: name.into(),
            text,
        });
        for (index, document) in documents.into_iter().enumerate() {
            self.add_document(
                document,
                Origin {
                    file: file.clone(),
                    steps: vec![Step::Index(index)],
                },
            );
        }
    }

    /// The objects of one kind, by name.
    pub fn of(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects
            .values()
            .map(Rc::as_ref)
            .filter(move |object| object.kind == kind)
    }

    /// One object.
    pub fn get(&self, kind: Kind, name: &str) -> Option<&Object> {
        self.objects.get(&(kind, name.to_owned())).map(Rc::as_ref)
    }

    /// Adds an object, in place of any of its kind and name.
    pub fn put(&mut self, object: Object) {
        self.objects
            .insert((object.kind, object.name.clone()), object.into());
    }

    /// The spec of MachineConfiguration `cluster`, or the default if there is none.
    pub fn machine_configuration(&self) -> Result<MachineConfigurationSpec, Box<Problem>> {
        let Some(object) = self.get(Kind::MachineConfiguration, names::MACHINE_CONFIGURATION)
        else {
            return Ok(Default::default());
        };
        serde_path_to_error::deserialize(object.spec()).map_err(|error| {
            let problem = format!("{} cannot be read ({})", error.path(), error.inner());
            object
                .problem(Severity::Error, &["spec"], &problem, "correct it")
                .into()
        })
    }

    /// A diagnostic from the render of `pool`, laid on the MachineConfig that it names, or else on the pool.
    pub fn problem(&self, diagnostic: &Diagnostic, pool: &Object) -> Problem {
        match diagnostic
            .config
            .as_deref()
            .map(|name| (name, self.get(Kind::MachineConfig, name)))
        {
            None => Problem::of(diagnostic, pool),
            Some((_, Some(config))) => Problem::of(diagnostic, config),
            Some((name, None)) => Problem::of(
                diagnostic,
                &Object::new(
                    Kind::MachineConfig,
                    serde_json::json!({"metadata": {"name": name}}),
                ),
            ),
        }
    }

    /// If there are errors, takes them out and returns them, one to a line.
    pub fn take_errors(&mut self) -> Option<String> {
        Problem::tidy(&mut self.problems, false);
        let errors: Vec<_> = self
            .problems
            .extract_if(.., |problem| problem.is_error())
            .map(|error| error.to_string())
            .collect();
        (!errors.is_empty()).then(|| errors.join("\nerror: "))
    }

    fn add_document(&mut self, mut document: Value, origin: Origin) {
        let text = |key| document[key].as_str().unwrap_or_default().to_owned();
        let (kind, api_version) = (text("kind"), text("apiVersion"));
        if let Value::Array(items) = document {
            return self.add_items(items, origin, None);
        }
        if let Some(item_kind) = kind.strip_suffix("List")
            && let Some(Value::Array(items)) = document.get_mut("items").map(Value::take)
        {
            return self.add_items(
                items,
                origin.then(&[Step::Key("items".into())]),
                Some((item_kind, &api_version)),
            );
        }
        match KINDS
            .iter()
            .find(|known| (known.1, known.2) == (&*kind, &*api_version))
        {
            Some((kind, ..)) => self.add_object(Object {
                origin: Some(origin),
                ..Object::new(*kind, document)
            }),
            None => self
                .problems
                .extend(stranger(&document, &kind, &api_version).map(
                    |(severity, key, problem, remedy)| {
                        Problem::new(severity, &problem, &remedy)
                            .at(Some(&origin), &[Step::Key(key.into())])
                    },
                )),
        }
    }

    /// The items of a typed list, as the API server sends it, do not repeat their kind.
    fn add_items(&mut self, items: Vec<Value>, origin: Origin, implied: Option<(&str, &str)>) {
        for (index, mut item) in items.into_iter().enumerate() {
            if let (Some(fields), Some((kind, api_version))) = (
                item.as_object_mut(),
                implied.filter(|(kind, _)| !kind.is_empty()),
            ) {
                fields.entry("kind").or_insert(kind.into());
                fields.entry("apiVersion").or_insert(api_version.into());
            }
            self.add_document(item, origin.then(&[Step::Index(index)]));
        }
    }

    fn add_object(&mut self, mut object: Object) {
        if let Some(metadata) = object
            .value
            .get_mut("metadata")
            .and_then(Value::as_object_mut)
        {
            metadata.remove("managedFields");
        }
        // ConfigMaps are namespaced, and mostly none of our business.
        if object.kind != Kind::ConfigMap {
            self.problems.extend(envelope_problems(&object));
            let says = |object: &Object| (object.value["spec"].clone(), object.metadata().labels);
            if let Some(earlier) = self
                .get(object.kind, &object.name)
                .filter(|earlier| !object.name.is_empty() && says(earlier) != says(&object))
            {
                let problem = format!(
                    "{} has a different one of this name",
                    printable(earlier.file().unwrap_or_default())
                );
                self.problems.push(object.problem(
                    Severity::Error,
                    &["metadata", "name"],
                    &problem,
                    "rename or remove one of the two",
                ));
            }
        }
        self.put(object);
    }
}
