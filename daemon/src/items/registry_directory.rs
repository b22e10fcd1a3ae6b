//! The setting `config_path` in containerd's config, without which containerd 1 reads no mirrors.
//!
//! Installers and other tools edit that file too, so only this one key is changed.

use anyhow::{Context, ensure};
use mco_render::node_config::{CONTAINERD_CONFIG, MirrorFormat, registry_settings_table};
use serde::{Deserialize, Serialize};
use toml_edit::{DocumentMut, Table, TableLike};

use super::item::Item;
use super::kind::{Kind, Moment, PartOfFile, Planning};
use crate::rootfs::{FinalLink, FsObject, Root, check_can_edit, path};

const KEY: &str = "config_path";
/// What a host that has no config starts from.
const NEW_CONFIG: &str = "version = 2\n";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RegistryDirectory {
    /// `None` if the key is absent.
    config_path: Option<String>,
    has_file: bool,
}

impl Kind for RegistryDirectory {
    fn plan(planning: &mut Planning) -> anyhow::Result<Vec<Item>> {
        let config = planning.new;
        if config.node_items().registry_mirrors.is_empty()
            || config.entries().contains_key(CONTAINERD_CONFIG)
        {
            return Ok(Vec::new());
        }
        let Ok(MirrorFormat::Containerd {
            directory,
            needs_config_path,
        }) = MirrorFormat::of(config, planning.facts)
        else {
            return Ok(Vec::new());
        };
        let item = Item::RegistryDirectory(Self {
            config_path: Some(directory),
            has_file: true,
        });
        // The facts tell of the old config's file, which is about to give way to the host's own.
        let gets_original_back = planning.old.entries().contains_key(CONTAINERD_CONFIG);
        if !needs_config_path && !gets_original_back {
            // The host has the setting. It stays ours only if it is the one that we made.
            let is_ours = planning.installed.contains(&&item);
            return Ok(Vec::from_iter(is_ours.then_some(item)));
        }

        let root = planning.root;
        check_can_edit(root, &root.canonical(CONTAINERD_CONFIG, FinalLink::Follow)?)?;
        let document = read_config(root)?;
        let old_mirrors =
            settings_in(&document).and_then(|table| table.get("mirrors")?.as_table_like());
        ensure!(
            old_mirrors.is_none_or(TableLike::is_empty),
            "{CONTAINERD_CONFIG} has registry.mirrors, beside which containerd refuses the {KEY} that \
             registryMirrors need; move those mirrors to the NodeConfig"
        );
        Ok(vec![item])
    }

    fn name(&self) -> String {
        format!("containerd's {KEY}")
    }

    fn is_due(&self, moment: Moment) -> bool {
        moment == Moment::AfterFiles
    }

    fn apply(&self, root: &Root) -> anyhow::Result<()> {
        let path = root.canonical(CONTAINERD_CONFIG, FinalLink::Follow)?;
        let Some(bytes) = self.applied_to(root.read_for_editing(&path)?.as_deref())? else {
            root.remove_temporary_file(path::parent(&path))?;
            return root.remove(&path);
        };
        root.edit(&path, &bytes, &FsObject::file(0o644, String::new()))
    }

    fn check(&self, root: &Root) -> anyhow::Result<Option<String>> {
        let found = config_path_in(&read_config(root)?);
        let wanted = self.config_path.as_deref().unwrap_or_default();
        let mismatch = format!("{KEY} in {CONTAINERD_CONFIG:?} is not {wanted:?}");
        Ok((found != self.config_path).then_some(mismatch))
    }

    fn plan_undo(&self, root: &Root) -> anyhow::Result<Item> {
        let text = root.read(CONTAINERD_CONFIG)?;
        self.plan_removal_from(text.as_deref().map(str::as_bytes))
    }

    fn files(&self) -> Vec<String> {
        vec![CONTAINERD_CONFIG.to_owned()]
    }
}

impl PartOfFile for RegistryDirectory {
    fn path(&self) -> &str {
        CONTAINERD_CONFIG
    }

    fn applied_to(&self, file: Option<&[u8]>) -> anyhow::Result<Option<Vec<u8>>> {
        let mut document = parse_config(file)?;
        set_config_path(&mut document, self.config_path.as_deref()).with_context(|| {
            format!("{CONTAINERD_CONFIG} has a value where a table belongs; correct it")
        })?;
        let text = document.to_string();
        Ok((self.has_file || text != NEW_CONFIG).then(|| text.into_bytes()))
    }

    fn plan_removal_from(&self, file: Option<&[u8]>) -> anyhow::Result<Item> {
        Ok(Item::RegistryDirectory(Self {
            config_path: config_path_in(&parse_config(file)?),
            has_file: file.is_some(),
        }))
    }
}

fn read_config(root: &Root) -> anyhow::Result<DocumentMut> {
    parse_config(root.read(CONTAINERD_CONFIG)?.as_deref().map(str::as_bytes))
}

/// The parser's own error is left out, because it quotes the file, which may hold a login.
fn parse_config(file: Option<&[u8]>) -> anyhow::Result<DocumentMut> {
    let text = str::from_utf8(file.unwrap_or(NEW_CONFIG.as_bytes())).ok();
    let document = text.and_then(|text| text.parse().ok());
    document.with_context(|| format!("{CONTAINERD_CONFIG} is not valid TOML; correct it"))
}

fn keys_of_settings(document: &DocumentMut) -> [&'static str; 3] {
    registry_settings_table(
        document
            .get("version")
            .and_then(toml_edit::Item::as_integer),
    )
}

fn settings_in(document: &DocumentMut) -> Option<&dyn TableLike> {
    let mut table: &dyn TableLike = document.as_table();
    for key in keys_of_settings(document) {
        table = table.get(key)?.as_table_like()?;
    }
    Some(table)
}

fn config_path_in(document: &DocumentMut) -> Option<String> {
    Some(settings_in(document)?.get(KEY)?.as_str()?.to_owned())
}

/// Returns `None` if something else stands where the key's table belongs.
fn set_config_path(document: &mut DocumentMut, config_path: Option<&str>) -> Option<()> {
    let keys = keys_of_settings(document);
    let mut item = document.as_item_mut();
    for key in keys {
        let mut new_table = Table::new();
        new_table.set_implicit(true);
        item = item
            .as_table_like_mut()?
            .entry(key)
            .or_insert(new_table.into());
    }

    let Some(config_path) = config_path else {
        item.as_table_like_mut()?.remove(KEY);
        if let Some(table) = item.as_table_mut() {
            // An implicit table is not written while it has no values.
            table.set_implicit(true);
        }
        return Some(());
    };
    // Assigning to the entry keeps its place and its indentation.
    let entry = item
        .as_table_like_mut()?
        .entry(KEY)
        .or_insert(toml_edit::Item::None);
    *entry = toml_edit::value(config_path);
    Some(())
}
