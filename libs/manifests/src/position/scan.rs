//! Walks the parser's events for one text, and records where the wanted paths are written.
//!
//! JSON is also YAML, so one scanner serves both.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput};

use super::place::{MAX_SNIPPET_CHARS, Position, YamlNode};

/// The way to a node: its document's index, then keys and indexes. Indexes are written as digits.
/// Keys are in lower case, because Ignition ignores their case.
pub(super) type Path = Vec<String>;

struct SpannedEvent<'a> {
    event: Event<'a>,
    span: Span,
}

/// One pass over a text. If the text stops parsing halfway, what was found until then is kept.
pub(super) struct Scanner<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    wanted: HashSet<Path>,
    found: HashMap<Path, YamlNode<'a>>,
    /// The path of the node that is being visited.
    current_path: Path,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            text,
            parser: Parser::new_from_str(text),
            wanted: HashSet::new(),
            found: HashMap::new(),
            current_path: Path::new(),
        }
    }

    /// Asks for the node at `path`, and for all its ancestors.
    pub(super) fn look_for(&mut self, path: &[String]) {
        for length in 1..=path.len() {
            self.wanted.insert(path[..length].to_vec());
        }
    }

    /// Returns those of the wanted nodes that the text has.
    pub(super) fn scan(mut self) -> HashMap<Path, YamlNode<'a>> {
        let mut document_index = 0_usize;
        while let Some(root) = self.next_event() {
            // Parsing leaves out the empty documents, so they must not be counted here either.
            if !is_null(&root.event) {
                self.visit(document_index.to_string(), &root, None);
                document_index += 1;
            }
        }
        self.found
    }

    /// Consumes the node that begins with `start`, which is one `step` below the current path.
    /// `key` is the span of the node's key. A document and a list item have none.
    fn visit(&mut self, step: String, start: &SpannedEvent<'a>, key: Option<Span>) {
        self.current_path.push(step);
        if self.wanted.contains(&self.current_path) {
            self.record(innermost_key(&self.current_path), start, key);
            match start.event {
                Event::SequenceStart { .. } => self.visit_items(),
                Event::MappingStart { .. } => self.visit_fields(key),
                _ => {}
            }
        } else {
            self.skip(&start.event);
        }
        self.current_path.pop();
    }

    fn visit_items(&mut self) {
        let mut index = 0_usize;
        while let Some(item) = self.next_child() {
            self.visit(index.to_string(), &item, None);
            index += 1;
        }
    }

    fn visit_fields(&mut self, key_of_mapping: Option<Span>) {
        for field_index in 0_usize.. {
            let Some(key) = self.next_child() else {
                return;
            };
            // YAML allows a whole list or mapping as a key.
            self.skip(&key.event);
            let Some(value) = self.next_event() else {
                return;
            };
            let name = match key.event.scalar() {
                Some((name, _style)) => name.to_lowercase(),
                None => String::new(),
            };

            // A document or a list item has no key to point at, so its first field stands for it.
            if field_index == 0 && key_of_mapping.is_none() {
                let field = innermost_key(std::slice::from_ref(&name));
                self.record(field, &value, Some(key.span));
            }
            self.visit(name, &value, Some(key.span));
        }
    }

    /// Consumes the rest of the node that begins with `start`.
    fn skip(&mut self, start: &Event) {
        let mut depth = depth_change(start);
        while depth > 0 {
            let Some(next) = self.next_event() else {
                return;
            };
            depth += depth_change(&next.event);
        }
    }

    /// The start of the next node in the current list or mapping, or `None` at its end.
    fn next_child(&mut self) -> Option<SpannedEvent<'a>> {
        self.next_event().filter(|next| next.event.is_node())
    }

    /// The next event that begins or ends a node.
    fn next_event(&mut self) -> Option<SpannedEvent<'a>> {
        while let Some(Ok((event, span))) = self.parser.next() {
            let is_end = matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. });
            if event.is_node() || is_end {
                return Some(SpannedEvent { event, span });
            }
        }
        None
    }

    /// Records this key and value as the node of the current path.
    fn record(&mut self, field: String, value: &SpannedEvent<'a>, key: Option<Span>) {
        let start = key.unwrap_or(value.span).start;
        let mut node = YamlNode {
            position: Position {
                line: start.line(),
                column: start.col() + 1,
            },
            indentation: self.indentation_before(start),
            field,
            key: key.map(|span| self.first_line_of(span)),
            value: None,
        };
        if value.event.scalar().is_some() {
            node.value = Some(self.first_line_of(value.span));
        }
        self.found.insert(self.current_path.clone(), node);
    }

    /// What precedes `start` on its line, if that is only white space and the dashes of lists.
    fn indentation_before(&self, start: Marker) -> Option<&'a str> {
        let offset = start.byte_offset().unwrap_or_default();
        let before = self.text.get(..offset).unwrap_or_default();

        let mut length = 0;
        for character in before
            .chars()
            .rev()
            .take(start.col().min(MAX_SNIPPET_CHARS))
        {
            if !matches!(character, ' ' | '-' | '\t') {
                return None;
            }
            length += character.len_utf8();
        }
        Some(&before[before.len() - length..])
    }

    fn first_line_of(&self, span: Span) -> &'a str {
        let written = span.slice(self.text).unwrap_or_default();
        written.lines().next().unwrap_or_default()
    }
}

fn is_null(event: &Event) -> bool {
    let Some((text, ScalarStyle::Plain { .. })) = event.scalar() else {
        return false;
    };
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

fn depth_change(event: &Event) -> i32 {
    match event {
        Event::SequenceStart { .. } | Event::MappingStart { .. } => 1,
        Event::SequenceEnd { .. } | Event::MappingEnd { .. } => -1,
        _ => 0,
    }
}

/// The last step of `path` that is not an index, or an empty string if all are.
fn innermost_key(path: &[String]) -> String {
    let key = path.iter().rfind(|step| step.parse::<usize>().is_err());
    key.cloned().unwrap_or_default()
}
