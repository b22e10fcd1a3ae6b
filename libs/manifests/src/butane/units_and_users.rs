//! Expands the sugar that takes the text of a unit, or SSH keys, from local files.

use mco_crds::diagnostic::FieldPath;
use serde_json::{Value, json};

use super::{Entry, Translator, entries, take};

const LOCAL_CONTENTS: &str = "contents_local";
const LOCAL_KEYS: &str = "ssh_authorized_keys_local";
const KEYS: &str = "ssh_authorized_keys";

impl Translator<'_> {
    pub(super) fn expand_units(&mut self, document: &mut Value) {
        for mut unit in entries(document, &FieldPath::default(), &["systemd", "units"]) {
            self.expand_local_contents(&mut unit);
            for mut dropin in entries(unit.value, &unit.path, &["dropins"]) {
                self.expand_local_contents(&mut dropin);
            }
        }
    }

    fn expand_local_contents(&mut self, unit: &mut Entry) {
        let Some(name) = self.take_local_sugar(unit, LOCAL_CONTENTS) else {
            return;
        };
        let field = unit.path.key(LOCAL_CONTENTS);
        if !unit.value["contents"].is_null() {
            let problem = "the contents are given in more than one way";
            self.error(&field, problem, "keep one of contents and contents_local");
        } else if let Some(text) = self.read_local_text(&name, &field) {
            unit.value["contents"] = json!(text);
        }
    }

    pub(super) fn expand_users(&mut self, document: &mut Value) {
        for mut user in entries(document, &FieldPath::default(), &["passwd", "users"]) {
            let field = user.path.key(LOCAL_KEYS);
            let names = match self.take_local_sugar(&mut user, LOCAL_KEYS) {
                None => continue,
                Some(Value::Array(names)) => names,
                Some(_) => {
                    self.error(
                        &field,
                        "this is not a list",
                        "write a dash before each path",
                    );
                    continue;
                }
            };

            let mut keys = user.value[KEYS].as_array().cloned().unwrap_or_default();
            for (index, name) in names.iter().enumerate() {
                let text = self.read_local_text(name, &field.index(index, None));
                for line in text.unwrap_or_default().lines() {
                    if !line.is_empty() {
                        keys.push(json!(line));
                    }
                }
            }
            user.value[KEYS] = Value::Array(keys);
        }
    }

    /// Removes the sugar `key` from an entry, and returns its value if this version has it.
    fn take_local_sugar(&mut self, entry: &mut Entry, key: &'static str) -> Option<Value> {
        let value = take(entry.value, key)?;
        if !self.version.has_local_units_and_keys() {
            self.warn_of_unused_key(&entry.path.key(key));
            return None;
        }
        Some(value)
    }
}
