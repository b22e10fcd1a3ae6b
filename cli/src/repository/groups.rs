//! Splits the objects of a repository into groups that are likely to be applied together.
//!
//! All objects are one group, with these exceptions:
//!
//! - A folder is a group of its own if it has a kustomization, or a *variant*: an object whose name
//!   another folder gives to a different one.
//! - Each patch, each object in a policy, and each further variant in a folder is checked alone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use mco_manifests::{Form, Kind, Manifests, Object, Problem};
use mco_render::Severity;

use super::butane::compare_with_butane;
use super::kustomization::Kustomizations;
use super::patches;
use crate::snapshot::Origin;

/// Objects that are checked together.
pub(crate) struct Group {
    pub(crate) manifests: Manifests,
    pub(crate) origin: Origin,
}

impl Group {
    /// The groups of what a kustomization has built. Only the objects in policies stand apart.
    pub(crate) fn of_build(objects: Vec<Object>, problems: &mut Vec<Problem>) -> Vec<Self> {
        let mut manifests = Manifests::default();
        let mut in_policies = Vec::new();
        for object in objects
            .into_iter()
            .filter(|object| has_checks(object) || object.kind.holds_data())
        {
            match object.form {
                Form::Policy(_) => in_policies.push(object),
                _ => {
                    problems.extend(missing_api_version(&object));
                    manifests.insert(object);
                }
            }
        }
        problems.append(&mut manifests.problems);

        let mut groups = split_into_groups(in_policies, problems);
        groups.push(Self {
            manifests,
            origin: Origin::Files,
        });
        groups
    }

    fn of_one(object: Object, origin: Origin) -> Self {
        let mut manifests = Manifests::default();
        manifests.put(object);
        Self { manifests, origin }
    }
}

/// The problems of the objects' metadata, and of their names among each other, go to `problems`.
pub(crate) fn split_into_groups(objects: Vec<Object>, problems: &mut Vec<Problem>) -> Vec<Group> {
    let mut splitter = Splitter {
        kustomizations: Kustomizations::default(),
        groups: Vec::new(),
        problems,
    };

    let mut data_objects = Vec::new();
    let mut whole_objects = Vec::new();
    for object in objects {
        if object.kind.holds_data() {
            let is_patch = splitter.kustomizations.list_as_patch(file_of(&object));
            if !is_patch && object.form == Form::Manifest {
                data_objects.push(object);
            }
            continue;
        }
        if !has_checks(&object) || patches::only_names_its_target(&object) {
            continue;
        }
        let is_listed_patch = splitter.kustomizations.list_as_patch(file_of(&object));
        if !is_listed_patch {
            splitter.problems.extend(missing_api_version(&object));
        }
        if is_listed_patch || patches::has_shape_of_patch(&object) {
            splitter.add_patch(object, is_listed_patch);
            continue;
        }

        splitter.problems.extend(object.check_envelope());
        match object.form {
            Form::Policy(_) => splitter.add_alone(object),
            _ => whole_objects.push(object),
        }
    }
    let whole_objects = without_duplicates_in_butane(whole_objects, splitter.problems);

    let folders_with_variants = folders_with_variants(&whole_objects);
    let mut shared = Manifests::default();
    let mut by_folder = BTreeMap::<PathBuf, Manifests>::new();
    for object in whole_objects {
        let folder = folder_of(&object).to_owned();
        let has_kustomization = splitter.kustomizations.in_folder(&folder).is_some();
        let group = if has_kustomization || folders_with_variants.contains(&folder) {
            by_folder.entry(folder).or_default()
        } else {
            &mut shared
        };
        splitter.add_to_group(object, group, has_kustomization);
    }

    let origin = if by_folder.is_empty() {
        Origin::Files
    } else {
        Origin::PartOfRepository
    };
    let mut groups = splitter.groups;
    groups.push(Group {
        manifests: shared,
        origin,
    });
    for manifests in by_folder.into_values() {
        groups.push(Group { manifests, origin });
    }
    share_data_objects(&data_objects, &mut groups);
    groups
}

/// Gives the groups with NodeConfigs the ConfigMaps and Secrets that these may refer to. If there
/// are different ones of a name, it is not known which is meant, and no group gets any.
fn share_data_objects(objects: &[Object], groups: &mut [Group]) {
    let mut by_key = BTreeMap::<_, Vec<&Object>>::new();
    for object in objects {
        by_key.entry(object.key()).or_default().push(object);
    }
    by_key.retain(|_, namesakes| {
        namesakes
            .iter()
            .all(|other| other.has_same_contents(namesakes[0]))
    });

    for group in groups {
        if group.manifests.of(Kind::NodeConfig).next().is_some() {
            for namesakes in by_key.values() {
                group.manifests.put(namesakes[0].clone());
            }
        }
    }
}

struct Splitter<'a> {
    kustomizations: Kustomizations,
    /// The groups of one object.
    groups: Vec<Group>,
    problems: &'a mut Vec<Problem>,
}

impl Splitter<'_> {
    fn add_patch(&mut self, mut patch: Object, is_listed: bool) {
        patches::complete(&mut patch);
        let mut problems = patch.check_envelope();
        // A kustomization or a policy can find the target by other means than its name.
        if is_listed || patch.form != Form::Manifest {
            problems.retain(|problem| problem.field.as_deref() != Some("metadata.name"));
        }
        self.problems.append(&mut problems);
        self.groups.push(Group::of_one(patch, Origin::Patch));
    }

    fn add_alone(&mut self, object: Object) {
        self.groups
            .push(Group::of_one(object, Origin::PartOfRepository));
    }

    fn add_to_group(&mut self, object: Object, group: &mut Manifests, has_kustomization: bool) {
        let Some(earlier) = group.counterpart(&object) else {
            return group.put(object);
        };
        if earlier.has_same_contents(&object) {
            return;
        }

        if !object.name.is_empty() {
            self.problems
                .extend(name_conflict(earlier, &object, has_kustomization));
        }
        self.add_alone(object);
    }
}

/// Leaves out each Butane config whose folder has a MachineConfig of the same name and meaning. If
/// the folder has only ones that mean something else, this warns and keeps the Butane config.
fn without_duplicates_in_butane(objects: Vec<Object>, problems: &mut Vec<Problem>) -> Vec<Object> {
    let (from_butane, mut objects): (Vec<_>, Vec<_>) = objects
        .into_iter()
        .partition(|object| object.form == Form::Butane);

    let mut written = BTreeMap::<_, Vec<&Object>>::new();
    for object in &objects {
        written
            .entry((folder_of(object), object.key()))
            .or_default()
            .push(object);
    }

    let mut still_to_check = Vec::new();
    for object in from_butane {
        let Some(namesakes) = written.get(&(folder_of(&object), object.key())) else {
            still_to_check.push(object);
            continue;
        };
        let mut differences = Vec::new();
        for namesake in namesakes {
            differences.extend(compare_with_butane(namesake, &object));
        }
        let differs_from_all = differences.len() == namesakes.len();
        if differs_from_all {
            problems.push(differences.remove(0).into_warning());
            still_to_check.push(object);
        }
    }
    objects.append(&mut still_to_check);
    objects
}

/// Of two objects of one name in one folder, kubectl applies both, and the last one wins.
fn name_conflict(earlier: &Object, object: &Object, has_kustomization: bool) -> Option<Problem> {
    let conflict = object.name_conflict_with(earlier);
    if earlier.file() == object.file() {
        return Some(conflict);
    }
    // A kustomization picks one of the two, and kubectl reads no Butane config.
    if has_kustomization || object.form == Form::Butane {
        return None;
    }
    if are_named_as_alternatives(earlier, object) {
        return Some(conflict.into_warning());
    }
    Some(conflict)
}

/// Files such as `tuning.yaml` and `tuning-arm.yaml` offer a choice. If `motd.yaml` has the object
/// of `chrony.yaml`, someone has copied a file and forgotten to rename the object.
fn are_named_as_alternatives(first: &Object, second: &Object) -> bool {
    let stem_of = |object| {
        file_of(object)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
    };
    let first_stem = stem_of(first);
    let second_stem = stem_of(second);
    first_stem.starts_with(&*second_stem)
        || second_stem.starts_with(&*first_stem)
        || (first_stem.contains(&first.name) && second_stem.contains(&second.name))
}

fn folders_with_variants(objects: &[Object]) -> BTreeSet<PathBuf> {
    let mut by_key = BTreeMap::<_, Vec<&Object>>::new();
    for object in objects {
        by_key.entry(object.key()).or_default().push(object);
    }

    let mut folders = BTreeSet::new();
    for namesakes in by_key.values() {
        let first = namesakes[0];
        let has_variants = namesakes
            .iter()
            .any(|other| !other.has_same_contents(first));
        let has_several_folders = namesakes
            .iter()
            .any(|other| folder_of(other) != folder_of(first));
        if has_variants && has_several_folders {
            folders.extend(namesakes.iter().map(|object| folder_of(object).to_owned()));
        }
    }
    folders
}

fn missing_api_version(object: &Object) -> Option<Problem> {
    if !object.value["apiVersion"].is_null() {
        return None;
    }
    let remedy = format!("write apiVersion: {}", object.kind.resource().api_version);
    Some(object.problem(Severity::Error, &["apiVersion"], "it is missing", &remedy))
}

fn has_checks(object: &Object) -> bool {
    !matches!(
        object.kind,
        Kind::ConfigMap
            | Kind::Secret
            | Kind::ClusterVersion
            | Kind::MachineOSConfig
            | Kind::Other(_)
    )
}

fn file_of(object: &Object) -> &Path {
    let name = object.file().unwrap_or_default();
    Path::new(name.strip_prefix("./").unwrap_or(name))
}

fn folder_of(object: &Object) -> &Path {
    file_of(object).parent().unwrap_or(Path::new(""))
}
