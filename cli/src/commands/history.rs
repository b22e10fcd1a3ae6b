//! `history` lists the configs that a pool has had.

use jiff::Timestamp;
use mco_crds::names::annotation::SET_BY;
use mco_crds::text::inline_listing;
use mco_manifests::Kind;
use mco_render::node_config::SecretFile;
use mco_render::plan::{DisruptionPolicy, Plan};
use mco_render::{Attribution, HostConfig, Item};
use mco_rollout::{Record, Rejection};
use serde::Serialize;

use crate::change::Request;
use crate::exit::Exit;
use crate::input::kustomize::file_of_origin;
use crate::input::{ClusterArgs, Scope};
use crate::output::changes::{Cause, ItemJson};
use crate::output::style::{BOLD, DIM, PLAIN, RED};
use crate::output::{Format, Output, Page, Table};
use crate::snapshot::{Snapshot, annotation_of};

/// The most changed items that a row names. JSON has them all.
const MAX_LISTED_ITEMS: usize = 3;

/// List the configs that a pool has had, newest first, and what each changed
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The pool
    pool: String,
    /// Print the list as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// A pool's history. This is also its JSON form.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct History<'a> {
    pool: &'a str,
    /// The configs, newest first.
    configs: Vec<HistoryRow<'a>>,
    last_good: Option<&'a str>,
    rejected: &'a [Rejection],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct HistoryRow<'a> {
    config: &'a str,
    rolled_out: Option<String>,
    state: ConfigState,
    /// The items in which this config differs from the one before it.
    changed: Vec<String>,
    /// The same items, each with the objects that made it differ.
    changes: Vec<ItemChange>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ItemChange {
    item: ItemJson,
    /// This is empty if a config has no record of who set its items.
    caused_by: Vec<Cause>,
}

#[derive(Clone, Copy, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum ConfigState {
    /// The cluster no longer has the config, or it cannot be read.
    Deleted,
    /// The config is the pool's target.
    Target,
    /// The pool was rolled back from the config.
    Rejected,
    /// The pool had the config, and has moved on.
    Earlier,
}

/// A config that the pool's record names.
struct RecordedConfig<'a> {
    name: &'a str,
    rolled_out: Option<Timestamp>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let snapshot = cluster.read_for(&Request::default(), Scope::Configs, output)?;
    let pool = snapshot.pool(&args.pool)?;
    let record = snapshot.load_record(&pool).record;

    let history = History {
        pool: &args.pool,
        configs: history_rows(&snapshot, &record),
        last_good: record.last_good(),
        rejected: &record.rejected,
    };

    match args.output {
        Some(format) => output.page.data(format, &history)?,
        None => print_table(&mut output.page, &history),
    }
    Ok(Exit::Success)
}

fn history_rows<'a>(snapshot: &Snapshot, record: &'a Record) -> Vec<HistoryRow<'a>> {
    let configs = recorded_configs(record);

    let mut rows = Vec::new();
    for (index, config) in configs.iter().enumerate() {
        let mut row = HistoryRow {
            config: config.name,
            rolled_out: config.rolled_out.map(|time| time.to_string()),
            state: ConfigState::Deleted,
            changed: Vec::new(),
            changes: Vec::new(),
        };
        if let Some(host_config) = snapshot.host_config(config.name) {
            row.state = state_of_existing(config.name, record);
            if let Some(predecessor) = configs.get(index + 1)
                && let Some(earlier_host_config) = snapshot.host_config(predecessor.name)
            {
                let old = attribution_of(snapshot, predecessor.name);
                let new = attribution_of(snapshot, config.name);
                for item in changed_items(&earlier_host_config, &host_config) {
                    let mut caused_by = Vec::new();
                    for object in objects_that_changed(&item, old.as_ref(), new.as_ref()) {
                        caused_by.push(cause(snapshot, object));
                    }
                    if let Some(name) = changed_secret(&item, &earlier_host_config, &host_config) {
                        caused_by.push(cause(snapshot, &format!("{}/{name}", Kind::Secret)));
                    }
                    row.changed.push(item.to_string());
                    row.changes.push(ItemChange {
                        item: ItemJson::new(&item),
                        caused_by,
                    });
                }
            }
        }
        rows.push(row);
    }
    rows
}

/// The record's configs, newest first.
fn recorded_configs(record: &Record) -> Vec<RecordedConfig<'_>> {
    let mut configs = Vec::new();
    for entry in &record.history {
        configs.push(RecordedConfig {
            name: &entry.config,
            rolled_out: entry.at,
        });
    }

    // The config that the MachineConfigs render to comes first, and then the target, which differs
    // from it after a rollback. Both are listed even if they were never rolled out in full.
    move_to_front(&mut configs, &record.target);
    move_to_front(&mut configs, &record.wanted);
    configs
}

/// Adds the config at the front if the list lacks it.
fn move_to_front<'a>(configs: &mut Vec<RecordedConfig<'a>>, name: &'a str) {
    if name.is_empty() {
        return;
    }
    let rolled_out = match configs.iter().position(|config| config.name == name) {
        Some(index) => configs.remove(index).rolled_out,
        None => None,
    };
    configs.insert(0, RecordedConfig { name, rolled_out });
}

fn state_of_existing(config: &str, record: &Record) -> ConfigState {
    if config == record.target {
        ConfigState::Target
    } else if record.rejection(config).is_some() {
        ConfigState::Rejected
    } else {
        ConfigState::Earlier
    }
}

fn changed_items(old: &HostConfig, new: &HostConfig) -> Vec<Item> {
    // The disruption policy decides only the actions, and those are not shown.
    let plan = Plan::new(old, new, &DisruptionPolicy::default());
    let changes = plan.changes().iter();
    changes.map(|change| change.item.clone()).collect()
}

fn attribution_of(snapshot: &Snapshot, config: &str) -> Option<Attribution> {
    let annotation = annotation_of(snapshot.machine_config(config)?, SET_BY)?;
    Attribution::from_annotation(annotation)
}

/// The objects that began to set the item, or ceased to. If there are none, an object that sets it
/// in both configs has been edited.
fn objects_that_changed<'a>(
    item: &Item,
    old: Option<&'a Attribution>,
    new: Option<&'a Attribution>,
) -> Vec<&'a str> {
    let setters = |side: Option<&'a Attribution>| side.map(|side| side.objects_setting(item));
    let old_setters = setters(old).unwrap_or_default();
    let Some(new_setters) = setters(new) else {
        return Vec::new();
    };

    let come_or_gone: Vec<_> = old_setters
        .symmetric_difference(&new_setters)
        .copied()
        .collect();
    if come_or_gone.is_empty() {
        new_setters.into_iter().collect()
    } else {
        come_or_gone
    }
}

/// The name of the Secret that a file comes from in both configs, if its value differs. The random
/// versions of the values show that, so no Secret has to be read.
fn changed_secret<'a>(item: &Item, old: &HostConfig, new: &'a HostConfig) -> Option<&'a str> {
    let old = secret_of(item, old)?;
    let new = secret_of(item, new)?;
    let has_changed = old.from == new.from && old.value.version != new.value.version;
    has_changed.then_some(new.from.name.as_str())
}

fn secret_of<'a>(item: &Item, config: &'a HostConfig) -> Option<&'a SecretFile> {
    let Item::Path(wanted) = item else {
        return None;
    };
    let mut secrets = config.node_items().secrets();
    let (_, secret) = secrets.find(|(path, _)| path == wanted)?;
    Some(secret)
}

/// The cluster knows an object's file only if kustomize has noted it on the object.
fn cause(snapshot: &Snapshot, label: &str) -> Cause {
    let (kind, name) = label.split_once('/').unwrap_or_default();
    let object = kind
        .parse()
        .ok()
        .and_then(|kind| snapshot.manifests.get(kind, name));
    Cause {
        object: label.to_owned(),
        file: object.and_then(file_of_origin),
        line: None,
    }
}

fn causes_of(row: &HistoryRow) -> Vec<String> {
    let mut causes = Vec::new();
    for cause in row.changes.iter().flat_map(|change| &change.caused_by) {
        let text = cause.to_string();
        if !causes.contains(&text) {
            causes.push(text);
        }
    }
    causes
}

fn print_table(page: &mut Page, history: &History) {
    let mut table = Table::with_header(["CONFIG", "ROLLED OUT", "STATE", "CHANGED", "BY"]);
    for row in &history.configs {
        let style = match row.state {
            ConfigState::Deleted => DIM,
            ConfigState::Target => BOLD,
            ConfigState::Rejected => RED,
            ConfigState::Earlier => PLAIN,
        };
        let rolled_out = row.rolled_out.as_deref().unwrap_or("-");
        let changed = inline_listing(&row.changed, MAX_LISTED_ITEMS);
        let causes = inline_listing(&causes_of(row), MAX_LISTED_ITEMS);
        table.add_row(
            style,
            [row.config, rolled_out, row.state.into(), &changed, &causes],
        );
    }
    table.print(page, "");
}
