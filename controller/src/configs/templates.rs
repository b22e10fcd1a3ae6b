//! `--templates`: a folder of files and units, filled in from the ControllerConfig.
//!
//! Each template is one file's text, not YAML, so no value can change the structure of a config.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, bail};
use mco_crds::names::{MASTER, WORKER};
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde_json::{Value, json};
use walkdir::WalkDir;

const COMMON: &str = "common";
const LAYOUT: &str =
    "{common,master,worker}/files/PATH, .../units/NAME or .../units/NAME.d/DROPIN.conf";

/// Read once at start-up: templates are part of the controller's version.
#[derive(Default)]
pub(crate) struct Templates {
    environment: Environment<'static>,
    /// By folder (`common` or a role) and what they become.
    all: BTreeMap<(String, Output), Template>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Output {
    File(String),
    Unit(String),
    Dropin(String, String),
}

struct Template {
    /// Its path below the templates' folder.
    name: String,
    executable: bool,
}

impl Templates {
    pub(crate) fn load(folder: Option<&Path>) -> anyhow::Result<Self> {
        let mut environment = Environment::new();
        environment.set_syntax(
            minijinja::syntax::SyntaxConfig::builder()
                .keep_trailing_newline(true)
                .build()?,
        );
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        // Debug information quotes the template, and errors end up in conditions.
        environment.set_debug(false);
        let mut templates = Self {
            environment,
            all: BTreeMap::new(),
        };
        if let Some(folder) = folder {
            templates
                .add_all(folder)
                .with_context(|| format!("mend --templates {folder:?}"))?;
        }
        Ok(templates)
    }

    fn add_all(&mut self, folder: &Path) -> anyhow::Result<()> {
        std::fs::read_dir(folder)?;
        // A mounted ConfigMap keeps its real files in folders whose names begin with two dots.
        let hidden = |entry: &walkdir::DirEntry| {
            entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(if entry.depth() < 3 { b"." } else { b".." })
        };
        for entry in WalkDir::new(folder)
            .min_depth(1)
            .follow_links(true)
            .into_iter()
            .filter_entry(|entry| !hidden(entry))
        {
            let entry = entry?;
            if !entry.file_type().is_file() {
                continue;
            }
            let path = entry.path().strip_prefix(folder)?;
            let name = path
                .to_str()
                .with_context(|| format!("the name {path:?} is not UTF-8"))?
                .to_owned();
            let Some(key) = place(&name) else {
                bail!("{name:?} is in no known place; the layout is {LAYOUT}")
            };
            let text = std::fs::read_to_string(entry.path())
                .with_context(|| format!("cannot read {name:?} as text"))?;
            self.environment.add_template_owned(name.clone(), text)?;
            self.all.insert(
                key,
                Template {
                    name,
                    executable: entry.metadata()?.permissions().mode() & 0o111 != 0,
                },
            );
        }
        Ok(())
    }

    /// The Ignition config of a role. A role's own template replaces the common one of the same name.
    pub(super) fn fill(&self, role: &str, variables: &Value) -> Result<Value, String> {
        let of = |folder| {
            self.all
                .iter()
                .filter(move |((own, _), _)| own == folder)
                .map(|((_, output), template)| (output, template))
        };
        let variables = minijinja::Value::from(Serde(variables));
        let mut files = Vec::new();
        let mut units = BTreeMap::<&str, Value>::new();
        for (output, Template { name, executable }) in
            of(COMMON).chain(of(role)).collect::<BTreeMap<_, _>>()
        {
            let filled = self
                .environment
                .get_template(name)
                .and_then(|template| template.render(&variables));
            let text =
                filled.map_err(|error| format!("a template cannot be filled in: {error}"))?;
            match output {
                Output::File(path) => files.push(json!({
                    "path": path,
                    "mode": if *executable { 0o755 } else { 0o644 },
                    "contents": {"source": mco_render::data_url(text.as_bytes())},
                })),
                Output::Unit(name) => {
                    let mut unit = json!({"name": name, "contents": text});
                    if mco_render::is_installable(&text) {
                        unit["enabled"] = true.into();
                    }
                    units.insert(name, unit);
                }
                // These sort after all units.
                Output::Dropin(unit, name) => {
                    let dropin = json!({"name": name, "contents": text});
                    match &mut units.entry(unit).or_insert_with(|| json!({"name": unit}))["dropins"]
                    {
                        Value::Array(dropins) => dropins.push(dropin),
                        absent => *absent = json!([dropin]),
                    }
                }
            }
        }
        let mut config = json!({"ignition": {"version": "3.5.0"}});
        if !files.is_empty() {
            config["storage"]["files"] = files.into();
        }
        if !units.is_empty() {
            config["systemd"]["units"] = units.into_values().collect();
        }
        Ok(config)
    }
}

fn place(name: &str) -> Option<(String, Output)> {
    let (folder, rest) = name
        .split_once('/')
        .filter(|(folder, _)| [COMMON, MASTER, WORKER].contains(folder))?;
    let output = match rest.split('/').collect::<Vec<_>>()[..] {
        ["files", _, ..] => Output::File(rest.strip_prefix("files")?.into()),
        ["units", unit] => Output::Unit(unit.into()),
        ["units", unit, dropin] => Output::Dropin(unit.strip_suffix(".d")?.into(), dropin.into()),
        _ => return None,
    };
    Some((folder.into(), output))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(files: &[(&str, &str)]) -> anyhow::Result<Templates> {
        let folder = tempfile::tempdir()?;
        for (name, text) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap())?;
            std::fs::write(&path, text)?;
            std::fs::set_permissions(
                path,
                PermissionsExt::from_mode(if name.ends_with(".sh") { 0o700 } else { 0o600 }),
            )?;
        }
        Templates::load(Some(folder.path()))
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
        ]);
        let config = templates
            .unwrap()
            .fill("worker", &json!({"value": "<a>"}))
            .unwrap();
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
                {"name": "a.service", "enabled": true, "contents": "[Install]\nWantedBy=b.target", "dropins": [{"name": "1.conf", "contents": "[Unit]"}]},
                {"name": "b.service", "dropins": [{"name": "2.conf", "contents": "[Unit]"}]},
            ])
        );
    }

    #[test]
    fn mistakes_are_named_by_file() {
        let error = |files| format!("{:#}", load(files).err().unwrap());
        assert!(
            error(&[("infra/files/a", "")]).contains(r#""infra/files/a" is in no known place"#)
        );
        assert!(error(&[("worker/files/a", "\n{{")]).contains("worker/files/a:2"));
        let undefined = load(&[("worker/files/a", "secret {{ typo }}")])
            .unwrap()
            .fill("worker", &json!({}))
            .unwrap_err();
        assert!(
            undefined.contains("worker/files/a:1") && !undefined.contains("secret"),
            "{undefined}"
        );
    }
}
