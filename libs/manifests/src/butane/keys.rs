//! Turns Butane's keys into Ignition's, and back.

use mco_crds::diagnostic::{FieldPath, Step};
use serde_json::{Map, Value};

use super::Translator;

impl Translator<'_> {
    /// Gives all keys below `path` their names in Ignition.
    pub(super) fn rename_keys(&mut self, value: Value, path: &FieldPath) -> Value {
        match value {
            Value::Array(items) => {
                let mut renamed = Vec::new();
                for (index, item) in items.into_iter().enumerate() {
                    renamed.push(self.rename_keys(item, &path.index(index, None)));
                }
                Value::Array(renamed)
            }
            Value::Object(fields) => {
                let mut renamed = Map::new();
                for (key, field) in fields {
                    let field_path = path.key(key.clone());
                    // Ignition would read a key such as `passwordHash`, but Butane drops it.
                    if key.contains(char::is_uppercase) {
                        self.warn_of_unused_key(&field_path);
                    } else {
                        renamed.insert(to_ignition(&key), self.rename_keys(field, &field_path));
                    }
                }
                Value::Object(renamed)
            }
            scalar => scalar,
        }
    }
}

/// Turns `size_mib` into `sizeMiB`, and `home_dir` into `homeDir`.
pub(super) fn to_ignition(butane_key: &str) -> String {
    let mut words = butane_key.split('_');
    let mut key = words.next().unwrap_or_default().to_owned();
    for word in words {
        if word == "mib" {
            key.push_str("MiB");
            continue;
        }
        let mut letters = word.chars();
        key.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        key.extend(letters);
    }
    key
}

fn to_butane(ignition_key: &str) -> String {
    let mut key = String::new();
    for letter in ignition_key.replace("MiB", "Mib").chars() {
        if letter.is_ascii_uppercase() {
            key.push('_');
        }
        key.push(letter.to_ascii_lowercase());
    }
    key
}

/// The way to a field in a Butane config, given the way to it in the translated MachineConfig.
pub(crate) fn steps_in_butane(steps: &[Step]) -> Vec<Step> {
    let mut translated = Vec::new();
    let rest = match steps {
        [Step::Key(spec), Step::Key(config), rest @ ..] if spec == "spec" && config == "config" => {
            rest
        }
        [Step::Key(spec), rest @ ..] if spec == "spec" => {
            translated.push(Step::Key("openshift".into()));
            rest
        }
        metadata => return metadata.to_vec(),
    };

    for step in rest {
        translated.push(match step {
            Step::Key(key) => Step::Key(to_butane(key).into()),
            Step::Index(index) => Step::Index(*index),
        });
    }
    translated
}
