//! The changes between two configs, as a table, as a diff and as JSON.

use std::collections::BTreeSet;
use std::time::Duration;

use mco_render::plan::{Action, Change, ChangeKind, Plan};
use mco_render::{Description, HostConfig, Item};
use serde_json::{Value, json};
use similar::TextDiff;

use super::{Page, Style};

/// Two configs, and the plan from one to the other.
pub(crate) struct Comparison<'a> {
    pub(crate) old: &'a HostConfig,
    pub(crate) new: &'a HostConfig,
    pub(crate) plan: &'a Plan,
    pub(crate) show_secrets: bool,
}

/// One change, with both sides decoded.
struct Detail<'a> {
    change: &'a Change,
    before: Option<Description>,
    after: Option<Description>,
    show_secrets: bool,
}

/// How the contents differ.
enum Contents {
    Same,
    Hidden,
    Binary(usize, usize),
    /// The hunks of a unified diff.
    Text(String),
}

impl Comparison<'_> {
    /// A line for each change, with what it calls for.
    pub(crate) fn table(&self, page: &mut Page) {
        let row = |detail: Detail| {
            let (sign, style) = sign(detail.change.kind);
            (
                style,
                vec![
                    format!("{sign} {}", detail.change.item),
                    actions_text(&detail.change.actions),
                    detail.summary(),
                ],
            )
        };
        page.table("  ", &self.details().map(row).collect::<Vec<_>>());
    }

    /// A unified diff. Lines that begin with `#` stand for what has no text.
    pub(crate) fn unified(&self, page: &mut Page) {
        for detail in self.details() {
            let (item, summary) = (&detail.change.item, detail.summary());
            page.line(
                Style::Bold,
                format!(
                    "# {} {item}{}{summary}",
                    detail.change.kind,
                    if summary.is_empty() { "" } else { ": " }
                ),
            );
            match detail.contents() {
                Contents::Same => {}
                Contents::Hidden => page.line(
                    Style::Dim,
                    "# the contents are private; add --show-secrets to see them",
                ),
                Contents::Binary(old, new) => page.line(
                    Style::Dim,
                    format!("# binary contents, {old} -> {new} bytes"),
                ),
                Contents::Text(hunks) => {
                    let label = |side: &Option<_>, prefix| {
                        if side.is_some() {
                            format!("{prefix}/{}", path(item))
                        } else {
                            "/dev/null".into()
                        }
                    };
                    page.line(Style::Bold, format!("--- {}", label(&detail.before, "a")));
                    page.line(Style::Bold, format!("+++ {}", label(&detail.after, "b")));
                    for line in hunks.split_terminator('\n') {
                        let styles = [('+', Style::Green), ('-', Style::Red), ('@', Style::Cyan)];
                        page.line(
                            styles
                                .iter()
                                .find(|(mark, _)| line.starts_with(*mark))
                                .map_or(Style::Plain, |(_, style)| *style),
                            line,
                        );
                    }
                }
            }
        }
    }

    pub(crate) fn json(&self) -> Value {
        let entry = |detail: Detail| {
            let (contents, diff) = match detail.contents() {
                Contents::Same => ("same", None),
                Contents::Hidden => ("hidden", None),
                Contents::Binary(..) => ("binary", None),
                Contents::Text(hunks) => ("text", Some(hunks)),
            };
            let [before, after] = [&detail.before, &detail.after]
                .map(|side| side.as_ref().map(|side| &side.attributes));
            let change = detail.change;
            json!({
                "change": change.kind.to_string(), "item": item_json(&change.item), "before": before, "after": after,
                "contents": contents, "diff": diff,
                "disruption": change.disruption().to_string(), "actions": actions_json(&change.actions),
            })
        };
        self.details().map(entry).collect()
    }

    fn details(&self) -> impl Iterator<Item = Detail<'_>> {
        self.plan.changes().iter().map(|change| Detail {
            change,
            before: self.old.describe(&change.item),
            after: self.new.describe(&change.item),
            show_secrets: self.show_secrets,
        })
    }
}

impl Detail<'_> {
    /// The attributes that differ, or all of them for an item that comes or goes.
    fn summary(&self) -> String {
        let (Some(before), Some(after)) = (&self.before, &self.after) else {
            return self
                .after
                .as_ref()
                .or(self.before.as_ref())
                .map(attributes_text)
                .unwrap_or_default();
        };
        let keys: BTreeSet<_> = before
            .attributes
            .keys()
            .chain(after.attributes.keys())
            .collect();
        let differing = keys.into_iter().filter_map(|key| {
            let [old, new] = [before, after]
                .map(|side| side.attributes.get(key).map_or("unset", String::as_str));
            (old != new).then(|| labelled(key, &format!("{old} -> {new}")))
        });
        differing
            .chain((before.contents != after.contents).then(|| "contents".into()))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn contents(&self) -> Contents {
        let sides = [&self.before, &self.after];
        let [old, new] = sides.map(|side| {
            side.as_ref()
                .and_then(|side| side.contents.as_deref())
                .unwrap_or_default()
        });
        let [old_text, new_text] = [old, new].map(|bytes| {
            str::from_utf8(bytes)
                .ok()
                .filter(|text| !text.contains('\0'))
        });
        match old_text.zip(new_text) {
            _ if old == new => Contents::Same,
            _ if !self.show_secrets && sides.into_iter().flatten().any(|side| side.private) => {
                Contents::Hidden
            }
            None => Contents::Binary(old.len(), new.len()),
            Some((old, new)) => {
                let [old, new] =
                    [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
                // Past the timeout the diff is still right, only longer than it need be.
                let diff = TextDiff::configure()
                    .timeout(Duration::from_secs(2))
                    .newline_terminated(true)
                    .diff_slices(&old, &new);
                Contents::Text(diff.unified_diff().to_string())
            }
        }
    }
}

fn sign(kind: ChangeKind) -> (char, Style) {
    match kind {
        ChangeKind::Added => ('+', Style::Green),
        ChangeKind::Changed => ('~', Style::Yellow),
        ChangeKind::Removed => ('-', Style::Red),
    }
}

/// Where an item's text lies on a node, without the leading slash.
fn path(item: &Item) -> String {
    match item {
        Item::Path(path) => path.trim_start_matches('/').into(),
        Item::Unit(_) | Item::Dropin(..) => format!("etc/systemd/system/{}", item.name()),
        _ => item.name(),
    }
}

fn labelled(key: &str, value: &str) -> String {
    if ["type", "value"].contains(&key) {
        value.into()
    } else {
        format!("{key} {value}")
    }
}

pub(crate) fn attributes_text(description: &Description) -> String {
    let mut attributes: Vec<_> = description.attributes.iter().collect();
    attributes.sort_by_key(|(key, _)| **key != "type");
    attributes
        .into_iter()
        .map(|(key, value)| labelled(key, value))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Each action once.
pub(crate) fn actions_text(actions: &[Action]) -> String {
    let mut seen = BTreeSet::new();
    let distinct: Vec<_> = actions
        .iter()
        .map(ToString::to_string)
        .filter(|action| seen.insert(action.clone()))
        .collect();
    if distinct.is_empty() {
        "no action".into()
    } else {
        distinct.join(", ")
    }
}

pub(crate) fn actions_json(actions: &[Action]) -> Value {
    let entry = |action: &Action| match action {
        Action::Reload(unit) => json!({"type": "reload", "unit": unit}),
        Action::Restart(unit) => json!({"type": "restart", "unit": unit}),
        other => json!({"type": other.to_string()}),
    };
    actions.iter().map(entry).collect()
}

pub(crate) fn item_json(item: &Item) -> Value {
    json!({"type": item.kind(), "name": item.name()})
}
