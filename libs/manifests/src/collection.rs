//! Objects by kind and name, as a cluster would hold them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use mco_crds::diagnostic::{Diagnostic, Severity, printable};
use mco_crds::{MachineConfigurationSpec, names};
use serde_json::json;

use crate::inventory::{Inventory, ReadOptions, Subfolders};
use crate::kind::Kind;
use crate::object::Object;
use crate::position::Secrets;
use crate::problem::Problem;

/// Reads each path as kubectl would: a file, a folder of manifests, or `-` for standard input.
pub fn read_paths(paths: &[PathBuf], subfolders: Subfolders) -> Manifests {
    let options = ReadOptions {
        subfolders,
        ..ReadOptions::default()
    };
    let mut inventory = Inventory::new(options);
    for path in paths {
        inventory.read(path);
    }

    let mut manifests = Manifests::default();
    manifests.take_in(inventory);
    manifests
}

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
        let mut inventory = Inventory::new(ReadOptions::default());
        inventory.add(name, bytes);
        self.take_in(inventory);
    }

    /// Adds an object, with the problems in its metadata. It is an error if a different object has
    /// the same kind and name.
    pub fn insert(&mut self, object: Object) {
        self.problems.extend(object.check_envelope());
        self.problems.extend(self.check_name_conflict(&object));
        self.put(object);
    }

    /// The objects of one kind, in the order of their names.
    pub fn of(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        let from_first = self.objects.range((kind, String::new())..);
        let objects = from_first.map(|(_, object)| object.as_ref());
        objects.take_while(move |object| object.kind == kind)
    }

    /// The object that has the same kind, namespace and name as `object`.
    pub fn counterpart(&self, object: &Object) -> Option<&Object> {
        self.objects.get(&object.key()).map(Rc::as_ref)
    }

    /// The object of this kind and name. A ConfigMap or a Secret may be in any namespace.
    pub fn get(&self, kind: Kind, name: &str) -> Option<&Object> {
        if kind.holds_data() {
            return self.of(kind).find(|object| object.name == name);
        }
        self.objects.get(&(kind, name.to_owned())).map(Rc::as_ref)
    }

    /// Adds an object without checking it. It replaces any object of the same kind and name.
    pub fn put(&mut self, object: Object) {
        self.objects.insert(object.key(), Rc::new(object));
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

    /// The problem that reports a diagnostic from rendering `pool`. It points at the NodeConfig or
    /// the MachineConfig that the diagnostic names, or at the pool if the diagnostic names none.
    pub fn problem(&self, diagnostic: &Diagnostic, pool: &Object) -> Problem {
        if let Some(name) = &diagnostic.node_config {
            let name_only = Object::new(Kind::NodeConfig, json!({"metadata": {"name": name}}));
            let node_config = self.get(Kind::NodeConfig, name).unwrap_or(&name_only);
            return Problem::of(diagnostic, node_config);
        }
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

    fn take_in(&mut self, mut inventory: Inventory) {
        self.problems.append(&mut inventory.problems);
        for unread in inventory.unread {
            self.problems.push(unread.problem);
        }
        for object in inventory.objects {
            self.insert(object);
        }
    }

    /// An object may be given twice, but only with the same contents and the same labels.
    fn check_name_conflict(&self, object: &Object) -> Option<Problem> {
        // ConfigMaps and Secrets that name no namespace may be meant for different ones.
        if object.name.is_empty() || object.kind.is_mostly_unrelated() {
            return None;
        }
        let earlier = self.counterpart(object)?;
        if earlier.has_same_contents(object) {
            return None;
        }
        Some(object.name_conflict_with(earlier))
    }
}

impl Object {
    /// Whether two objects are written with the same labels, and the same spec or data.
    pub fn has_same_contents(&self, other: &Self) -> bool {
        let mut sections = ["spec", "data", "stringData", "binaryData"].into_iter();
        sections.all(|section| self.value[section] == other.value[section])
            && self.metadata().labels == other.metadata().labels
    }

    /// The error that this object has the name of an `earlier` one, from which it differs.
    pub fn name_conflict_with(&self, earlier: &Self) -> Problem {
        let earlier_file = printable(earlier.file().unwrap_or_default());
        self.problem(
            Severity::Error,
            &["metadata", "name"],
            &format!("{earlier_file} has a different one of this name"),
            "rename or remove one of the two",
        )
    }
}
