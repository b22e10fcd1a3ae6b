//! Builds a kustomization with the user's own program.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, bail, ensure};
use mco_manifests::{Inventory, Kind, Object, ReadOptions, parse_documents};
use serde_json::{Value, json};

/// The programs that can build a kustomization, each with its subcommand. The first one found runs.
const BUILDERS: [(&str, &str); 3] = [
    ("kustomize", "build"),
    ("kubectl", "kustomize"),
    ("oc", "kustomize"),
];

/// On request, kustomize notes in this annotation which file an object came from.
const ORIGIN: &str = "config.kubernetes.io/origin";

/// The name of the file in which each object is written, by the object's kind and name.
type FilesByObject = BTreeMap<(Kind, String), String>;

/// Adds the objects that the kustomization in `folder` builds to the inventory.
pub(crate) fn build_into(folder: &Path, inventory: &mut Inventory) -> anyhow::Result<()> {
    let name = folder.display().to_string();
    // An absolute path cannot be taken for a flag, or for the address of a repository.
    let real_folder = folder.canonicalize().ok().filter(|folder| folder.is_dir());
    let real_folder = real_folder
        .with_context(|| format!("-k {name} is not a folder; name one that has a kustomization"))?;
    let built = build(&real_folder).with_context(|| format!("cannot build -k {name}"))?;

    let objects_so_far = inventory.objects.len();
    inventory.add(&format!("<built from {name}>"), built);

    // The folder's name stands in for each file that is not known.
    let files = files_of_objects(&real_folder).unwrap_or_default();
    for object in &mut inventory.objects[objects_so_far..] {
        object.attribute_to_file(files.get(&object.key()).unwrap_or(&name));
    }
    Ok(())
}

/// Asks kustomize which file each object comes from. The request must stand in a kustomization, so
/// this builds one of our own that includes the user's. That build loses the user's order of
/// objects, and so serves for nothing else.
fn files_of_objects(folder: &Path) -> anyhow::Result<FilesByObject> {
    let wrapper = tempfile::tempdir()?;
    let wrapper_folder = wrapper.path().canonicalize()?;
    let kustomization = json!({
        "resources": [relative_path(&wrapper_folder, folder)],
        "buildMetadata": ["originAnnotations"],
    });
    fs::write(
        wrapper_folder.join("kustomization.yaml"),
        kustomization.to_string(),
    )?;

    let mut inventory = Inventory::new(ReadOptions::default());
    inventory.add("", build(&wrapper_folder)?);
    let mut files = FilesByObject::new();
    for object in &inventory.objects {
        if let Some(file) = file_of_origin(object) {
            files.insert(object.key(), path_for_user(&wrapper_folder.join(file)));
        }
    }
    Ok(files)
}

fn build(folder: &Path) -> anyhow::Result<Vec<u8>> {
    for (program, subcommand) in BUILDERS {
        let mut command = Command::new(program);
        command.arg(subcommand).arg(folder).stdin(Stdio::null());
        let result = match command.output() {
            Ok(result) => result,
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            Err(error) => bail!("{program} does not start: {error}"),
        };
        ensure!(
            result.status.success(),
            "{program} says: {}; if the build needs flags, pipe its output to -f -",
            String::from_utf8_lossy(&result.stderr).trim()
        );
        return Ok(result.stdout);
    }
    bail!("none of kustomize, kubectl and oc is in $PATH; install one")
}

/// The file that kustomize says an object came from, relative to the folder that it built. A file
/// in another repository gives `None`.
pub(crate) fn file_of_origin(object: &Object) -> Option<String> {
    let annotation = object.value["metadata"]["annotations"][ORIGIN].as_str()?;
    let origin: Value = parse_documents(annotation).ok()?.pop()?;
    if !origin["repo"].is_null() {
        return None;
    }
    Some(origin["path"].as_str()?.to_owned())
}

/// kustomize takes no absolute path of a folder. Both of these paths are absolute.
fn relative_path(from: &Path, to: &Path) -> String {
    let depth = from.components().count() - 1;
    format!(
        "{}{}",
        "../".repeat(depth),
        to.to_string_lossy().trim_start_matches('/')
    )
}

/// The path without `..`, and relative to the working directory if it is below that.
fn path_for_user(absolute_path: &Path) -> String {
    let mut path = PathBuf::new();
    for component in absolute_path.components() {
        match component {
            Component::ParentDir => {
                path.pop();
            }
            other => path.push(other),
        }
    }
    let working_directory = env::current_dir().unwrap_or_default();
    path.strip_prefix(working_directory)
        .unwrap_or(&path)
        .display()
        .to_string()
}
