//! Finds where in a text some fields are. It runs only when there is something to report.
//!
//! A snippet is built from the one key and value, never cut from the line: a line of JSON can hold a whole Secret.

use std::collections::HashMap;

use mco_render::{Step, printable};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span, StrInput};

use crate::Place;

/// Keys whose values are never private.
const HARMLESS: [&str; 27] = [
    "apiversion",
    "kind",
    "name",
    "path",
    "mode",
    "version",
    "variant",
    "filesystem",
    "compression",
    "hash",
    "overwrite",
    "target",
    "id",
    "enable",
    "enabled",
    "mask",
    "device",
    "label",
    "format",
    "level",
    "fips",
    "kerneltype",
    "kernelarguments",
    "extensions",
    "osimageurl",
    "operator",
    "maxunavailable",
];
const LONGEST: usize = 100;

/// Keys in lower case, since Ignition matches them so, and indexes as digits.
type Path = Vec<String>;

#[derive(Clone)]
struct Found {
    line: usize,
    column: usize,
    /// What stands before it on its line, if that is only indentation and dashes.
    indent: Option<String>,
    key: Option<String>,
    /// The key that the value, or the list that it is in, belongs to.
    owner: String,
    value: Option<String>,
}

/// The places of some paths, and of all that lead to them.
pub(crate) struct Index<'a> {
    text: &'a str,
    wanted: HashMap<Path, Option<Found>>,
}

type Events<'a> = Parser<'a, StrInput<'a>>;

fn path_of(steps: &[Step]) -> Path {
    let part = |step: &Step| match step {
        Step::Key(key) => key.to_lowercase(),
        Step::Index(index) => index.to_string(),
    };
    steps.iter().map(part).collect()
}

impl<'a> Index<'a> {
    pub(crate) fn new<'s>(text: &'a str, paths: impl Iterator<Item = &'s [Step]>) -> Self {
        let prefixes = paths
            .flat_map(|steps| (1..=steps.len()).map(|length| (path_of(&steps[..length]), None)));
        let mut index = Self {
            text,
            wanted: prefixes.collect(),
        };
        let mut events = Parser::new_from_str(text);
        let mut documents = 0;
        while let Some((event, span)) = next_node(&mut events) {
            let is_empty = matches!(
                event.scalar(),
                Some((
                    "" | "~" | "null" | "Null" | "NULL",
                    ScalarStyle::Plain { .. }
                ))
            );
            if !is_empty {
                index.node(
                    &mut events,
                    &event,
                    span,
                    &mut vec![documents.to_string()],
                    None,
                );
                documents += 1;
            }
        }
        index
    }

    /// The place of `steps`, or of the nearest thing above it. `show` says which further keys' values may be shown.
    pub(crate) fn place(&self, steps: &[Step], show: impl Fn(&str) -> bool) -> Option<Place> {
        let path = path_of(steps);
        let found = (1..=path.len())
            .rev()
            .find_map(|length| self.wanted.get(&path[..length])?.as_ref())?;
        let is_role = found.owner.ends_with("/role");
        let value = found.value.as_deref().map(|value| {
            match HARMLESS.contains(&&*found.owner) || is_role || show(&found.owner) {
                true => value,
                false => "...",
            }
        });
        let body = match (&found.key, value) {
            (Some(key), Some(value)) => format!("{key}: {value}"),
            (Some(key), None) => format!("{key}:"),
            (None, value) => value.unwrap_or_default().into(),
        };
        Some(place(
            found.line,
            found.column,
            found.indent.as_deref().unwrap_or("... "),
            &body,
        ))
    }

    /// Reads one node, whose first event is `event`. `key` is the span of its key, if it has one.
    fn node(
        &mut self,
        events: &mut Events<'a>,
        event: &Event,
        span: Span,
        path: &mut Path,
        key: Option<Span>,
    ) -> Option<()> {
        if !self.wanted.contains_key(path) {
            return skip(events, event);
        }
        self.record(path, path, event, span, key);
        match event {
            Event::SequenceStart { .. } => {
                for index in 0usize.. {
                    let (item, span) = next_node(events).filter(|(item, _)| item.is_node())?;
                    self.child(events, &item, span, path, index.to_string(), None);
                }
            }
            Event::MappingStart { .. } => {
                for position in 0usize.. {
                    let (name, name_span) = next_node(events).filter(|(name, _)| name.is_node())?;
                    skip(events, &name);
                    let (value, span) = next_node(events)?;
                    let name = name
                        .scalar()
                        .map(|(name, _)| name.to_lowercase())
                        .unwrap_or_default();
                    // A list item or a document has no key of its own, so its first field stands for it.
                    if position == 0 && key.is_none() {
                        self.record(
                            path,
                            std::slice::from_ref(&name),
                            &value,
                            span,
                            Some(name_span),
                        );
                    }
                    self.child(events, &value, span, path, name, Some(name_span));
                }
            }
            _ => {}
        }
        Some(())
    }

    fn child(
        &mut self,
        events: &mut Events<'a>,
        event: &Event,
        span: Span,
        path: &mut Path,
        step: String,
        key: Option<Span>,
    ) {
        path.push(step);
        self.node(events, event, span, path, key);
        path.pop();
    }

    fn record(
        &mut self,
        path: &Path,
        keys: &[String],
        event: &Event,
        span: Span,
        key: Option<Span>,
    ) {
        let start = key.unwrap_or(span).start;
        let before = start
            .byte_offset()
            .and_then(|offset| self.text.get(..offset))
            .unwrap_or_default();
        let indent: Vec<_> = before
            .chars()
            .rev()
            .take(start.col().min(LONGEST))
            .collect();
        let written = |span: Span| {
            span.slice(self.text)
                .and_then(|text| text.lines().next())
                .unwrap_or_default()
                .to_owned()
        };
        let found = Found {
            line: start.line(),
            column: start.col() + 1,
            indent: indent
                .iter()
                .all(|c| " -\t".contains(*c))
                .then(|| indent.iter().rev().collect()),
            key: key.map(written),
            owner: keys
                .iter()
                .rfind(|key| key.parse::<usize>().is_err())
                .cloned()
                .unwrap_or_default(),
            value: event.scalar().map(|_| written(span)),
        };
        self.wanted.insert(path.clone(), Some(found));
    }
}

/// The next event that begins or ends a node.
fn next_node<'a>(events: &mut Events<'a>) -> Option<(Event<'a>, Span)> {
    let is_structure = |(event, _): &(Event, Span)| {
        event.is_node() || matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. })
    };
    events.map_while(Result::ok).find(is_structure)
}

fn skip(events: &mut Events, first: &Event) -> Option<()> {
    let step = |event: &Event| match event {
        Event::SequenceStart { .. } | Event::MappingStart { .. } => 1,
        Event::SequenceEnd { .. } | Event::MappingEnd { .. } => -1,
        _ => 0,
    };
    let mut depth = step(first);
    while depth > 0 {
        depth += step(&next_node(events)?.0);
    }
    Some(())
}

/// A place in a text that does not parse. Nothing is known of the line, so only what is plainly a key is shown.
pub(crate) fn unparsed(text: &str, line: usize, column: usize) -> Place {
    let whole = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let rest = whole.trim_start_matches([' ', '-', '\t']);
    let is_key = |key: &str| {
        key.len() <= 64
            && key
                .chars()
                .all(|c| c.is_ascii_alphabetic() || "./\"".contains(c))
    };
    let body = match rest.split_once(':').filter(|(key, _)| is_key(key)) {
        Some((key, value)) => format!(
            "{key}:{}",
            if value.trim().is_empty() { "" } else { " ..." }
        ),
        None => String::new(),
    };
    place(line, column, &whole[..whole.len() - rest.len()], &body)
}

fn place(line: usize, column: usize, indent: &str, body: &str) -> Place {
    let cut = |text: &str| {
        let short: String = text.chars().take(LONGEST).collect();
        printable(&short).into_owned() + if short.len() < text.len() { "..." } else { "" }
    };
    let (indent, body) = (cut(&indent.replace('\t', "    ")), cut(body));
    let start = indent.chars().count();
    Place {
        line,
        column,
        marked: start..start + body.chars().count(),
        snippet: if body.is_empty() {
            body
        } else {
            indent + &body
        },
    }
}
