//! Parses one file, and sorts its documents into objects, mistakes and what does not concern us.

use std::rc::Rc;

use serde_json::Value;

use super::wrappers::warning_for_wrapper;
use super::{Inventory, Purpose, Unread, policy};
use crate::butane::{self, Translation};
use crate::check::{UnknownKind, judge_unknown_kind, mentions_our_kinds, mentions_secret};
use crate::kind::{Kind, TypeMeta, known_kind};
use crate::object::{Form, Object};
use crate::parse::{Cause, DecodeError, SyntaxError, decode_text, parse_with_warning};
use crate::position::{Origin, Place, Position, TextFile};
use crate::problem::Problem;

impl Inventory {
    /// Adds the objects and the problems of one file.
    pub fn add(&mut self, name: &str, bytes: Vec<u8>) {
        self.files.push(name.to_owned());
        let text = match decode_text(&bytes) {
            Ok(text) => text,
            Err(error) => {
                // Without its zero bytes, UTF-16 is readable enough to tell whose file this is.
                if self.is_our_business(&String::from_utf8_lossy(&bytes).replace('\0', "")) {
                    self.problems.push(encoding_problem(name, error));
                } else {
                    self.passed_over += 1;
                }
                return;
            }
        };
        // A dump can be large, so free its bytes before the parser needs memory.
        drop(bytes);
        let file = Rc::new(TextFile {
            name: name.to_owned(),
            text,
        });

        let mut parsed = match parse_with_warning(&file.text) {
            Ok(parsed) => parsed,
            Err(error) => return self.add_syntax_error(&file, &error),
        };
        // The lost half of a duplicate key may have been an object of ours.
        if let Some(warning) = &parsed.warning
            && self.is_our_business(&file.text)
        {
            self.problems
                .push(syntax_problem(&file, warning).into_warning());
        }

        if let Some(last) = parsed.documents.last_mut()
            && butane::is_for_openshift(last)
            && let Some(as_butane_reads_it) = butane::document_without_added_break(&file.text)
        {
            *last = as_butane_reads_it;
        }

        for (index, document) in parsed.documents.into_iter().enumerate() {
            self.add_document(document, Origin::of_document(&file, index), Form::Manifest);
        }
    }

    /// Whether the flaws of a file with this text are worth reporting.
    fn is_our_business(&self, text: &str) -> bool {
        !self.passes_over_foreign_files() || mentions_our_kinds(text)
    }

    fn passes_over_foreign_files(&self) -> bool {
        self.options.purpose == Purpose::Review && !self.expects_our_kinds
    }

    fn add_syntax_error(&mut self, file: &TextFile, error: &SyntaxError) {
        let mut problem = syntax_problem(file, error);
        let is_review = self.options.purpose == Purpose::Review;
        let is_expected_template = is_review && error.cause == Cause::UnrenderedTemplate;

        if is_expected_template && mentions_our_kinds(&file.text) {
            problem.problem = "this is an unrendered template, so it is not checked".into();
            self.problems.push(problem.into_warning());
        } else if !is_expected_template && self.is_our_business(&file.text) {
            self.problems.push(problem);
        } else {
            self.passed_over += 1;
        }
    }

    /// Adds a document or a list item, which can be a list itself.
    pub(super) fn add_document(&mut self, mut document: Value, origin: Origin, form: Form) {
        if let Value::Array(items) = document {
            return self.add_items(items, &origin, form);
        }

        let type_meta = TypeMeta::of(&document);
        let reads_other_forms = self.options.purpose != Purpose::Use;
        if let Some(items) = take_list_items(&mut document, &type_meta) {
            self.add_items(items, &origin.field("items"), form);
        } else if let Some(kind) = known_kind(&document) {
            self.add_object(kind, document, origin, form);
        } else if reads_other_forms && butane::is_for_openshift(&document) {
            self.add_butane(document, &origin);
        } else if reads_other_forms && policy::is_policy(&type_meta) {
            self.add_policy(document, &origin);
        } else if reads_other_forms
            && let Some(warning) = warning_for_wrapper(&document, &origin, self.options.purpose)
        {
            self.add_unread(warning);
        } else {
            match judge_unknown_kind(&document, &type_meta, &origin) {
                UnknownKind::Unrelated => {}
                UnknownKind::ForAnotherTool(_) if self.passes_over_foreign_files() => {}
                UnknownKind::WithoutApiVersion(kind, _)
                    if self.options.purpose == Purpose::Review =>
                {
                    self.add_object(kind, document, origin, form);
                }
                UnknownKind::ForAnotherTool(problem)
                | UnknownKind::Mistaken(problem)
                | UnknownKind::WithoutApiVersion(_, problem) => {
                    self.problems.push(problem);
                }
                UnknownKind::Unfamiliar(problem) => self.add_unread(problem),
            }
        }
    }

    fn add_items(&mut self, items: Vec<Value>, list_origin: &Origin, form: Form) {
        for (index, item) in items.into_iter().enumerate() {
            self.add_document(item, list_origin.item(index), form);
        }
    }

    fn add_object(&mut self, kind: Kind, mut document: Value, origin: Origin, form: Form) {
        if let Some(Value::Object(metadata)) = document.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        let mut object = Object::new(kind, document);
        object.origin = Some(origin);
        object.form = form;
        self.objects.push(object);
    }

    fn add_butane(&mut self, document: Value, origin: &Origin) {
        let name = document["metadata"]["name"].as_str().map(str::to_owned);
        let files_dir = self.options.files_dir.as_deref();
        match butane::translate(document, origin, files_dir, &mut self.problems) {
            Translation::Done(object) => self.objects.push(object),
            Translation::Refused => {}
            Translation::Incomplete(problem) => self.unread.push(Unread {
                machine_config: name,
                problem,
            }),
        }
    }
}

/// Takes the items out of a `List`, or out of a typed list such as `NodeList`.
fn take_list_items(document: &mut Value, type_meta: &TypeMeta) -> Option<Vec<Value>> {
    let item_kind = type_meta.kind.strip_suffix("List")?;
    let Value::Array(mut items) = document.get_mut("items")?.take() else {
        return None;
    };

    // The API server does not repeat the kind in each item of a typed list.
    if !item_kind.is_empty() {
        let api_version = type_meta.api_version.as_str();
        for item in &mut items {
            if let Value::Object(fields) = item {
                fields.entry("kind").or_insert(item_kind.into());
                fields.entry("apiVersion").or_insert(api_version.into());
            }
        }
    }
    Some(items)
}

fn encoding_problem(file_name: &str, error: DecodeError) -> Problem {
    let description = match error {
        DecodeError::Malformed { .. } => "this is not UTF-8 or UTF-16 text",
        DecodeError::NulCharacter { .. } => {
            "this line has a NUL character, so the file is UTF-16 without a byte order mark, \
             or is not text"
        }
    };
    let position = Position {
        line: error.line(),
        column: 1,
    };

    let mut problem = Problem::in_file(file_name, description, "save the file as UTF-8");
    problem.place = Some(Place::in_unparsed_text("", position));
    problem
}

fn syntax_problem(file: &TextFile, error: &SyntaxError) -> Problem {
    // In a text that does not parse, any word may be a part of a Secret's value. So nothing of
    // such a file is quoted, whether in a snippet or in the parser's own message.
    let has_secret = mentions_secret(&file.text);
    let description = match &error.cause {
        Cause::InvalidYaml { .. } if has_secret => "this is not valid YAML".to_owned(),
        cause => cause.to_string(),
    };
    let quotable_text = if has_secret { "" } else { &file.text };

    let mut problem = Problem::in_file(&file.name, &description, error.cause.remedy());
    if let Some(position) = error.position {
        problem.place = Some(Place::in_unparsed_text(quotable_text, position));
    }
    problem
}
