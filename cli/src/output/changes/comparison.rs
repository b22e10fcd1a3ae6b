//! Decodes both sides of each change, and works out how they differ.

use std::collections::BTreeSet;
use std::time::Duration;

use mco_manifests::Secrets;
use mco_render::node_config::SecretFile;
use mco_render::plan::{Change, Plan};
use mco_render::{Description, HostConfig, Item};
use similar::TextDiff;

use super::notes::{Cause, ChangeNotes, Remark};
use super::phrases::{describe_attribute, describe_attributes};

/// After this time a diff is still correct, but it may be longer than necessary.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

const CONTEXT_LINES: usize = 3;

/// Two configs, and the plan from one to the other.
pub(crate) struct Comparison<'a> {
    pub(crate) old: &'a HostConfig,
    pub(crate) new: &'a HostConfig,
    pub(crate) plan: &'a Plan,
    pub(crate) notes: &'a ChangeNotes,
    pub(crate) secrets: Secrets,
}

/// One change, with both sides decoded.
pub(super) struct DecodedChange<'a> {
    pub(super) change: &'a Change,
    /// This is `None` if the item is added.
    pub(super) before: Option<Description>,
    /// This is `None` if the item is removed.
    pub(super) after: Option<Description>,
    pub(super) remark: Option<Remark>,
    pub(super) causes: &'a [Cause],
    pub(super) is_only_written: bool,
    /// How the contents differ, if either side has them from a Secret.
    secret_diff: Option<ContentsDiff>,
    secrets: Secrets,
}

/// How the contents of an item differ. The variant's name is the value of `contents` in JSON.
#[derive(Clone, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(super) enum ContentsDiff {
    /// The contents are equal, or the item has none.
    Same,
    /// The contents change, and the new ones cannot be worked out.
    Unknown,
    /// The contents differ, and at least one side is private.
    Hidden,
    /// The contents differ, and at least one side is from a Secret. No flag shows either side.
    Secret,
    /// The contents differ, and at least one side is not text.
    Binary { old_bytes: usize, new_bytes: usize },
    /// The contents differ as these hunks of a unified diff show.
    Text { hunks: String },
}

impl Comparison<'_> {
    /// Decodes the changes one at a time, because a single file can be very large.
    pub(super) fn decoded_changes(&self) -> impl Iterator<Item = DecodedChange<'_>> {
        self.plan.changes().iter().map(|change| DecodedChange {
            change,
            before: describe_item(self.old, &change.item),
            after: describe_item(self.new, &change.item),
            remark: self.notes.remarks.get(&change.item).copied(),
            causes: self
                .notes
                .causes
                .get(&change.item)
                .map_or(&[], Vec::as_slice),
            is_only_written: self.notes.only_written.contains(&change.item),
            secret_diff: self.secret_diff(&change.item),
            secrets: self.secrets,
        })
    }

    fn secret_diff(&self, item: &Item) -> Option<ContentsDiff> {
        let [old, new] = [self.old, self.new].map(|config| secret_at(config, item));
        old.or(new)?;
        Some(if old == new {
            ContentsDiff::Same
        } else {
            ContentsDiff::Secret
        })
    }
}

fn secret_at<'a>(config: &'a HostConfig, item: &Item) -> Option<&'a SecretFile> {
    let mut secrets = config.node_items().secrets();
    let (_, file) =
        secrets.find(|(path, _)| matches!(item, Item::Path(wanted) if wanted == path))?;
    Some(file)
}

/// What a config says about an item. A secret's version is left out, because it may be a stand-in.
pub(crate) fn describe_item(config: &HostConfig, item: &Item) -> Option<Description> {
    let mut description = config.describe(item)?;
    if description.attributes.contains_key("secret") {
        description.attributes.remove("version");
    }
    Some(description)
}

impl DecodedChange<'_> {
    /// Lists the attributes that differ, or all of them if the item is added or removed.
    pub(super) fn summary(&self) -> String {
        if let Some(remark) = self.remark {
            return remark.phrase().to_owned();
        }
        match (&self.before, &self.after) {
            (Some(before), Some(after)) => self.describe_differences(before, after),
            (Some(only), None) | (None, Some(only)) => describe_attributes(only),
            (None, None) => String::new(),
        }
    }

    pub(super) fn contents_diff(&self) -> ContentsDiff {
        if self.remark == Some(Remark::Unpredicted) {
            return ContentsDiff::Unknown;
        }
        if let Some(diff) = &self.secret_diff {
            return diff.clone();
        }
        let old = contents_of(self.before.as_ref());
        let new = contents_of(self.after.as_ref());
        if old == new {
            return ContentsDiff::Same;
        }

        let has_private_side = is_private(self.before.as_ref()) || is_private(self.after.as_ref());
        if has_private_side && self.secrets == Secrets::Hide {
            return ContentsDiff::Hidden;
        }

        match (as_text(old), as_text(new)) {
            (Some(old), Some(new)) => ContentsDiff::Text {
                hunks: diff_lines(old, new, CONTEXT_LINES),
            },
            _ => ContentsDiff::Binary {
                old_bytes: old.len(),
                new_bytes: new.len(),
            },
        }
    }

    fn describe_differences(&self, before: &Description, after: &Description) -> String {
        let mut names = BTreeSet::<&str>::new();
        names.extend(before.attributes.keys());
        names.extend(after.attributes.keys());

        let mut differences = Vec::new();
        for name in names {
            let old = attribute_or_unset(before, name);
            let new = attribute_or_unset(after, name);
            if old != new {
                differences.push(describe_attribute(name, &format!("{old} -> {new}")));
            }
        }
        if matches!(self.secret_diff, Some(ContentsDiff::Secret)) {
            differences.push("the secret changes".to_owned());
        } else if before.contents != after.contents {
            differences.push("contents".to_owned());
        }
        differences.join(", ")
    }
}

fn attribute_or_unset<'a>(description: &'a Description, name: &str) -> &'a str {
    match description.attributes.get(name) {
        Some(value) => value,
        None => "unset",
    }
}

fn contents_of(side: Option<&Description>) -> &[u8] {
    match side {
        Some(description) => description.contents.as_deref().unwrap_or_default(),
        None => &[],
    }
}

fn is_private(side: Option<&Description>) -> bool {
    side.is_some_and(|description| description.private)
}

pub(crate) fn as_text(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok()?;
    if text.contains('\0') {
        return None;
    }
    Some(text)
}

pub(super) fn diff_lines(old: &str, new: &str, context_lines: usize) -> String {
    let old_lines: Vec<_> = old.split_inclusive('\n').collect();
    let new_lines: Vec<_> = new.split_inclusive('\n').collect();
    let diff = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .newline_terminated(true)
        .diff_slices(&old_lines, &new_lines);
    diff.unified_diff()
        .context_radius(context_lines)
        .to_string()
}
