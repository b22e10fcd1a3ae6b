//! Turns what some files hold into a request to apply them.

use std::collections::BTreeSet;
use std::path::Path;

use mco_manifests::{Form, Inventory, Kind, Manifests, Object, Problem};
use mco_render::Severity;

use crate::change::Request;
use crate::repository::{Kustomization, compare_with_butane, is_kustomization};

/// The problems of the files, and of the objects' metadata, go to `problems`.
pub(super) fn request_from(mut inventory: Inventory, problems: &mut Vec<Problem>) -> Request {
    problems.append(&mut inventory.problems);

    let mut request = Request::default();
    let mut from_butane = Vec::new();
    let mut seen = Manifests::default();
    for object in inventory.objects {
        match object.form {
            Form::Policy(_) => request.in_policies.push(object),
            Form::Butane => from_butane.push(object),
            _ => add_object(object, &mut seen, &mut request.applied),
        }
    }

    // People commit a Butane config together with the MachineConfig that was made from it.
    let written_names: BTreeSet<_> = seen
        .of(Kind::MachineConfig)
        .map(|config| config.name.clone())
        .collect();
    for object in from_butane {
        match seen
            .counterpart(&object)
            .filter(|_| written_names.contains(&object.name))
        {
            Some(written) => problems.extend(compare_with_butane(written, &object)),
            None => add_object(object, &mut seen, &mut request.applied),
        }
    }
    for unread in inventory.unread {
        if unread
            .machine_config
            .is_some_and(|name| written_names.contains(&name))
        {
            problems.push(unread.problem.into_warning());
        } else {
            request.unread.push(unread.problem);
        }
    }

    request.unread.extend(
        inventory
            .files
            .iter()
            .filter_map(|name| unbuilt_kustomization(name)),
    );
    problems.append(&mut seen.problems);
    request
}

/// An object that is given twice is applied once.
fn add_object(object: Object, seen: &mut Manifests, applied: &mut Vec<Object>) {
    if seen.counterpart(&object).is_some() {
        applied.retain(|earlier| earlier.key() != object.key());
    }
    applied.push(object.clone());
    seen.insert(object);
}

/// A kustomization that does more than list files makes something else of them than `-f` does.
fn unbuilt_kustomization(file_name: &str) -> Option<Problem> {
    let path = Path::new(file_name);
    if !is_kustomization(path) || Kustomization::read(path).only_lists_files_beside_it() {
        return None;
    }
    let problem = "this kustomization is not built, so what it adds or changes is left out";
    let mut warning = Problem::new(Severity::Warning, problem, "pass its folder with -k");
    warning.file = Some(file_name.to_owned());
    Some(warning)
}
