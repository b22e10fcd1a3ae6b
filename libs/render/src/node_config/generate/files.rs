//! Translates the entries of a NodeConfig's `files`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use mco_crds::diagnostic::{FieldPath, quoted};
use mco_crds::{NodeFile, NumberOrText};
use serde_json::{Value, json};

use super::Translation;
use crate::ignition::data_url;
use crate::node_config::carrier::CARRIER_PATH;
use crate::node_config::items::{Block, FileContents, FileItem, SecretFile};

const FILE_MODE: i64 = 0o644;
const SECRET_MODE: i64 = 0o600;
const DIRECTORY_MODE: i64 = 0o755;

impl Translation<'_> {
    pub(super) fn add_file(&mut self, file: &NodeFile, field: &FieldPath) {
        self.check_combination(file, field);
        let mut item = FileItem {
            contents: FileContents::Ignition,
            on_change: file.on_change.clone(),
        };

        if file.path == CARRIER_PATH {
            self.report
                .error(field, "this path is the daemon's own", "choose another");
        } else if let Some(text) = &file.block {
            let blocks = BTreeMap::from([(self.name.to_owned(), block_of(file, text))]);
            item.contents = FileContents::Blocks(blocks);
            item.on_change = None;
        } else if let Some(target) = &file.link {
            let mut link = entry_of(file);
            link["target"] = json!(target);
            self.push("storage", "links", link);
        } else if file.directory {
            let mut directory = entry_of(file);
            directory["mode"] = json!(self.mode_of(file, DIRECTORY_MODE, field));
            self.push("storage", "directories", directory);
        } else {
            item.contents = self.add_regular_file(file, field);
        }
        self.items.files.insert(file.path.clone(), item);
    }

    fn add_regular_file(&mut self, file: &NodeFile, field: &FieldPath) -> FileContents {
        let mut contents = FileContents::Ignition;
        let mut default_mode = FILE_MODE;
        let mut bytes = Vec::new();
        if let Some(text) = &file.text {
            bytes = text.clone().into_bytes();
        } else if let Some(encoded) = &file.base64 {
            bytes = self.decode(encoded, field);
        } else if let Some(reference) = &file.config_map_key_ref {
            bytes = self.read_config_map(reference, field).unwrap_or_default();
        } else if let Some(template) = &file.template {
            contents = FileContents::Template(template.clone());
        } else if let Some(reference) = &file.secret_key_ref {
            default_mode = SECRET_MODE;
            if let Some(value) = self.read_secret(reference, field) {
                let from = reference.clone();
                contents = FileContents::Secret(SecretFile { from, value });
            }
        }

        let mut entry = entry_of(file);
        entry["mode"] = json!(self.mode_of(file, default_mode, field));
        entry["contents"] = json!({"source": data_url::encode(&bytes)});
        self.push("storage", "files", entry);
        contents
    }

    fn check_combination(&mut self, file: &NodeFile, field: &FieldPath) {
        let sources = [
            file.text.is_some(),
            file.base64.is_some(),
            file.template.is_some(),
            file.config_map_key_ref.is_some(),
            file.secret_key_ref.is_some(),
            file.block.is_some(),
            file.directory,
            file.link.is_some(),
        ];
        let problem = match sources.into_iter().filter(|is_given| *is_given).count() {
            0 => Some("it does not say what is at the path"),
            1 => None,
            _ => Some("it says in several ways what is at the path"),
        };
        if let Some(problem) = problem {
            let remedy = "give exactly one of text, base64, template, configMapKeyRef, secretKeyRef, \
                          block, directory and link";
            self.report.error(field, problem, remedy);
        }

        let has_owner = file.owner.is_some() || file.group.is_some();
        if file.block.is_some() && (file.mode.is_some() || has_owner) {
            let problem = "a block leaves the mode and the owner of its file alone";
            self.report
                .error(field, problem, "remove mode, owner and group");
        }
        if file.link.is_some() && file.mode.is_some() {
            self.report
                .error(&field.key("mode"), "a link has no mode", "remove it");
        }
        if file.block.is_none() && file.comment_prefix.is_some() {
            let field = field.key("commentPrefix");
            self.report
                .error(&field, "only a block has comment lines", "remove it");
        }
    }

    /// Ignition's checks judge a number, and know the mistake of a forgotten leading zero.
    fn mode_of(&mut self, file: &NodeFile, default: i64, field: &FieldPath) -> i64 {
        match &file.mode {
            None => default,
            Some(NumberOrText::Number(mode)) => *mode,
            Some(NumberOrText::Text(text)) => i64::from_str_radix(text, 8).unwrap_or_else(|_| {
                let problem = format!("{} is not an octal number", quoted(text));
                self.report
                    .error(&field.key("mode"), problem, "write one such as \"0644\"");
                default
            }),
        }
    }

    /// `base64` wraps its output into lines, so white space is skipped.
    fn decode(&mut self, encoded: &str, field: &FieldPath) -> Vec<u8> {
        let joined: String = encoded.split_ascii_whitespace().collect();
        BASE64.decode(joined).unwrap_or_else(|_| {
            let remedy = "write the output of base64 FILE";
            self.report
                .error(&field.key("base64"), "it is not valid base64", remedy);
            Vec::new()
        })
    }
}

fn block_of(file: &NodeFile, text: &str) -> Block {
    let mut block = Block::of_text(text.to_owned());
    if !text.is_empty() && !text.ends_with('\n') {
        block.text.push('\n');
    }
    if let Some(prefix) = &file.comment_prefix {
        block.comment_prefix.clone_from(prefix);
    }
    block.on_change.clone_from(&file.on_change);
    block
}

/// The fields that Ignition's files, directories and links share.
fn entry_of(file: &NodeFile) -> Value {
    let mut entry = json!({"path": file.path});
    for (key, owner) in [("user", &file.owner), ("group", &file.group)] {
        entry[key] = match owner {
            None => continue,
            Some(NumberOrText::Number(id)) => json!({"id": id}),
            Some(NumberOrText::Text(name)) => match name.parse::<u32>() {
                Ok(id) => json!({"id": id}),
                Err(_) => json!({"name": name}),
            },
        };
    }
    entry
}
