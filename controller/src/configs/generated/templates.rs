//! The folder that `--templates` names. It holds the files and units of the base configs, which are
//! filled in from the ControllerConfig.
//!
//! A template is the text of one file or unit, and not YAML. So no value that is filled in can
//! change the structure of a config.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, bail};
use mco_crds::names::{MASTER, WORKER};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};

/// The folder of the templates that apply to every role.
const COMMON: &str = "common";
const LAYOUT: &str =
    "{common,master,worker}/files/PATH, .../units/NAME or .../units/NAME.d/DROPIN.conf";

/// How deep `files` and `units` are below the templates' folder.
const LAYOUT_DEPTH: usize = 2;
const EXECUTE_BITS: u32 = 0o111;
const EXECUTABLE_MODE: u32 = 0o755;
const REGULAR_MODE: u32 = 0o644;

/// All templates. They are read once at start-up, because they count as part of the controller's
/// version.
#[derive(Default)]
pub(crate) struct Templates {
    /// Holds the compiled templates, by name.
    environment: Environment<'static>,
    by_location: BTreeMap<Location, Template>,
}

/// What the path of a template says about it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Location {
    /// Either [`COMMON`] or a role.
    folder: String,
    destination: Destination,
}

/// What a template becomes on a node. Templates are filled in in the order of this type, so a unit
/// comes before its drop-ins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Destination {
    File { path: String },
    Unit { name: String },
    Dropin { unit: String, name: String },
}

struct Template {
    /// The template's path below the templates' folder.
    name: String,
    /// The mode of the file on the node. Units and drop-ins have none.
    mode: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("a template cannot be filled in: {0}")]
pub(super) struct FillError(minijinja::Error);

impl Templates {
    /// Reads and compiles the templates in `folder`. Without a folder there are no templates.
    pub(crate) fn load(folder: Option<&Path>) -> anyhow::Result<Self> {
        let mut templates = Self {
            environment: new_environment()?,
            by_location: BTreeMap::new(),
        };
        if let Some(folder) = folder {
            templates
                .add_folder(folder)
                .with_context(|| format!("mend --templates {folder:?}"))?;
        }
        Ok(templates)
    }

    fn add_folder(&mut self, folder: &Path) -> anyhow::Result<()> {
        // If this is a file, the walk below would find nothing and report no error.
        std::fs::read_dir(folder)?;

        let walk = WalkDir::new(folder).min_depth(1).follow_links(true);
        for entry in walk.into_iter().filter_entry(|entry| !is_hidden(entry)) {
            let entry = entry?;
            if entry.file_type().is_file() {
                self.add_file(folder, &entry)?;
            }
        }
        Ok(())
    }

    fn add_file(&mut self, folder: &Path, entry: &DirEntry) -> anyhow::Result<()> {
        let path = entry.path().strip_prefix(folder)?;
        let Some(name) = path.to_str() else {
            bail!("the name {path:?} is not UTF-8");
        };
        let Some(location) = Location::parse(name) else {
            bail!("{name:?} is in no known place; the layout is {LAYOUT}");
        };

        let text = std::fs::read_to_string(entry.path())
            .with_context(|| format!("cannot read {name:?} as text"))?;
        self.environment.add_template_owned(name.to_owned(), text)?;

        let is_executable = entry.metadata()?.permissions().mode() & EXECUTE_BITS != 0;
        let mode = if is_executable {
            EXECUTABLE_MODE
        } else {
            REGULAR_MODE
        };
        let name = name.to_owned();
        self.by_location.insert(location, Template { name, mode });
        Ok(())
    }

    /// Fills in the templates of `role`, and returns them as an Ignition config.
    pub(super) fn fill(&self, role: &str, variables: &Value) -> Result<Value, FillError> {
        let variables = minijinja::Value::from(Serde(variables));

        let mut ignition = IgnitionBuilder::default();
        for (destination, template) in self.of_role(role) {
            let compiled = self.environment.get_template(&template.name);
            let text = compiled
                .map_err(FillError)?
                .render(&variables)
                .map_err(FillError)?;

            match destination {
                Destination::File { path } => ignition.add_file(path, template.mode, &text),
                Destination::Unit { name } => ignition.add_unit(name, &text),
                Destination::Dropin { unit, name } => ignition.add_dropin(unit, name, &text),
            }
        }
        Ok(ignition.build())
    }

    /// The templates that apply to `role`. The role's own template replaces a common one that has
    /// the same destination.
    fn of_role(&self, role: &str) -> BTreeMap<&Destination, &Template> {
        let mut templates = BTreeMap::new();
        for folder in [COMMON, role] {
            for (location, template) in &self.by_location {
                if location.folder == folder {
                    templates.insert(&location.destination, template);
                }
            }
        }
        templates
    }
}

fn new_environment() -> anyhow::Result<Environment<'static>> {
    let mut environment = Environment::new();
    environment.set_syntax(
        SyntaxConfig::builder()
            .keep_trailing_newline(true)
            .build()?,
    );
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    // Errors end up in conditions, and debug information would quote the template's text there.
    environment.set_debug(false);
    Ok(environment)
}

/// Inside `files` and `units`, a name such as `.bashrc` is a template like any other. A name that
/// begins with two dots never is, because a mounted ConfigMap keeps its real files in such folders.
fn is_hidden(entry: &DirEntry) -> bool {
    let name = entry.file_name().as_encoded_bytes();
    if entry.depth() <= LAYOUT_DEPTH {
        name.starts_with(b".")
    } else {
        name.starts_with(b"..")
    }
}

impl Location {
    /// Returns `None` for a path that does not follow [`LAYOUT`].
    fn parse(template_path: &str) -> Option<Self> {
        let (folder, below_folder) = template_path.split_once('/')?;
        if ![COMMON, MASTER, WORKER].contains(&folder) {
            return None;
        }

        let components: Vec<&str> = below_folder.split('/').collect();
        let destination = match components[..] {
            ["files", _, ..] => Destination::File {
                path: below_folder.strip_prefix("files")?.to_owned(),
            },
            ["units", name] => Destination::Unit {
                name: name.to_owned(),
            },
            ["units", dropin_folder, name] => Destination::Dropin {
                unit: dropin_folder.strip_suffix(".d")?.to_owned(),
                name: name.to_owned(),
            },
            _ => return None,
        };
        Some(Self {
            folder: folder.to_owned(),
            destination,
        })
    }
}

/// Collects the filled-in templates as the JSON of an Ignition config.
#[derive(Default)]
struct IgnitionBuilder<'a> {
    files: Vec<Value>,
    units_by_name: BTreeMap<&'a str, Value>,
}

impl<'a> IgnitionBuilder<'a> {
    fn add_file(&mut self, path: &str, mode: u32, text: &str) {
        self.files.push(json!({
            "path": path,
            "mode": mode,
            "contents": {"source": mco_render::data_url(text.as_bytes())},
        }));
    }

    /// A unit must be added before its drop-ins, or it replaces them.
    fn add_unit(&mut self, name: &'a str, text: &str) {
        let mut unit = json!({"name": name, "contents": text});
        if mco_render::is_installable(text) {
            unit["enabled"] = true.into();
        }
        self.units_by_name.insert(name, unit);
    }

    fn add_dropin(&mut self, unit_name: &'a str, name: &str, text: &str) {
        let unit = self
            .units_by_name
            .entry(unit_name)
            .or_insert(json!({"name": unit_name}));

        let dropin = json!({"name": name, "contents": text});
        match unit["dropins"].as_array_mut() {
            Some(dropins) => dropins.push(dropin),
            None => unit["dropins"] = json!([dropin]),
        }
    }

    fn build(self) -> Value {
        let mut config = json!({"ignition": {"version": "3.5.0"}});
        if !self.files.is_empty() {
            config["storage"]["files"] = self.files.into();
        }
        if !self.units_by_name.is_empty() {
            config["systemd"]["units"] = self.units_by_name.into_values().collect();
        }
        config
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Loads a folder with these paths and texts. Shell scripts are made executable.
    fn load(files: &[(&str, &str)]) -> anyhow::Result<Templates> {
        let folder = tempfile::tempdir()?;
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap())?;
            fs::write(&path, text)?;

            let mode = if name.ends_with(".sh") { 0o700 } else { 0o600 };
            fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
        }
        Templates::load(Some(folder.path()))
    }

    fn load_error(files: &[(&str, &str)]) -> String {
        format!("{:#}", load(files).err().unwrap())
    }

    #[test]
    fn a_role_gets_the_common_templates_and_its_own() {
        let templates = load(&[
            ("common/files/etc/a.yaml", "common"),
            ("common/files/b.sh", "{{ value }}\n"),
            ("worker/files/etc/a.yaml", "{{ value }}"),
            ("master/files/c", ""),
            ("worker/units/a.service", "[Install]\nWantedBy=b.target"),
            ("common/units/a.service.d/1.conf", "[Unit]"),
            ("common/units/b.service.d/2.conf", "[Unit]"),
            ("..data/common/files/hidden", ""),
        ])
        .unwrap();

        let config = templates.fill("worker", &json!({"value": "<a>"})).unwrap();

        assert_eq!(
            config["storage"]["files"],
            json!([
                {"path": "/b.sh", "mode": 0o755, "contents": {"source": "data:,%3Ca%3E%0A"}},
                {"path": "/etc/a.yaml", "mode": 0o644, "contents": {"source": "data:,%3Ca%3E"}},
            ])
        );
        assert_eq!(
            config["systemd"]["units"],
            json!([
                {
                    "name": "a.service",
                    "enabled": true,
                    "contents": "[Install]\nWantedBy=b.target",
                    "dropins": [{"name": "1.conf", "contents": "[Unit]"}],
                },
                {"name": "b.service", "dropins": [{"name": "2.conf", "contents": "[Unit]"}]},
            ])
        );
    }

    #[test]
    fn a_file_outside_the_layout_is_named() {
        let error = load_error(&[("infra/files/a", "")]);

        assert!(error.contains(r#""infra/files/a" is in no known place"#));
    }

    #[test]
    fn a_syntax_error_names_the_file_and_the_line() {
        let error = load_error(&[("worker/files/a", "\n{{")]);

        assert!(error.contains("worker/files/a:2"));
    }

    #[test]
    fn an_undefined_variable_is_located_without_quoting_the_template() {
        let templates = load(&[("worker/files/a", "secret {{ typo }}")]).unwrap();

        let error = templates.fill("worker", &json!({})).unwrap_err();

        let message = error.to_string();
        assert!(message.contains("worker/files/a:1"), "{message}");
        assert!(!message.contains("secret"), "{message}");
    }
}
