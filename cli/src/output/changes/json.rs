//! The JSON forms of changes, items and actions, which several commands share.

use std::collections::BTreeMap;

use mco_render::Item;
use mco_render::plan::Action;
use serde::Serialize;

use super::comparison::{Comparison, ContentsDiff, DecodedChange};
use super::notes::{Cause, Remark};

/// An item's attributes by name, such as `mode` and `owner`.
pub(crate) type AttributesJson = BTreeMap<&'static str, String>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ChangeJson {
    change: String,
    item: ItemJson,
    before: Option<AttributesJson>,
    after: Option<AttributesJson>,
    contents: &'static str,
    diff: Option<String>,
    disruption: String,
    actions: Vec<ActionJson>,
    respelled: bool,
    only_written: bool,
    caused_by: Vec<Cause>,
}

impl ChangeJson {
    pub(crate) fn list(comparison: &Comparison) -> Vec<Self> {
        comparison.decoded_changes().map(Self::new).collect()
    }

    fn new(decoded: DecodedChange) -> Self {
        let contents_diff = decoded.contents_diff();
        let contents = <&str>::from(&contents_diff);
        let diff = match contents_diff {
            ContentsDiff::Text { hunks } => Some(hunks),
            _ => None,
        };

        let change = decoded.change;
        Self {
            change: change.kind.to_string(),
            item: ItemJson::new(&change.item),
            before: decoded.before.map(|before| before.attributes),
            after: decoded.after.map(|after| after.attributes),
            contents,
            diff,
            disruption: change.disruption().to_string(),
            actions: ActionJson::list(&change.actions),
            respelled: decoded.remark == Some(Remark::Respelled),
            only_written: decoded.is_only_written,
            caused_by: decoded.causes.to_vec(),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct ItemJson {
    #[serde(rename = "type")]
    kind: &'static str,
    name: String,
}

impl ItemJson {
    pub(crate) fn new(item: &Item) -> Self {
        Self {
            kind: item.kind(),
            name: item.name(),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct ActionJson {
    #[serde(rename = "type")]
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
}

impl ActionJson {
    pub(crate) fn list(actions: &[Action]) -> Vec<Self> {
        actions.iter().map(Self::new).collect()
    }

    fn new(action: &Action) -> Self {
        match action {
            Action::Reload(unit) => Self::for_unit("reload", unit),
            Action::Restart(unit) => Self::for_unit("restart", unit),
            Action::RestartIfRunning(unit) => Self::for_unit("try-restart", unit),
            Action::Start(unit) => Self::for_unit("start", unit),
            Action::Stop(unit) => Self::for_unit("stop", unit),
            Action::RestoreState(unit) => Self::for_unit("restore-state", unit),
            _ => Self {
                kind: action.to_string().replace(' ', "-"),
                unit: None,
            },
        }
    }

    fn for_unit(kind: &str, unit: &str) -> Self {
        Self {
            kind: kind.to_owned(),
            unit: Some(unit.to_owned()),
        }
    }
}
