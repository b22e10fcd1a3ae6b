//! Ignition's merge rules.
//!
//! Each config to merge is a *layer*, and later layers win:
//!
//! - A string, number or boolean comes from the last layer that sets it.
//! - A struct is merged field by field.
//! - List items with the same [key](ListItem::key) are merged into one, at the place of the first.
//! - The few lists marked `concatenate` below are joined instead, and keep their repeats.
//!
//! All layers are merged in one pass, so that the time grows only linearly with their number.

use std::borrow::Cow;

use indexmap::IndexMap;

use super::config::{Config, KernelArguments};
use super::disks::{Cex, Clevis, CustomClevis, Disk, Filesystem, Luks, Partition, Raid, Tang};
use super::entries::{CommonFields, Directory, File, Link, Owner};
use super::list::{List, ListItem, non_empty};
use super::metadata::{ConfigReferences, Metadata, Proxy, Security, Timeouts, Tls};
use super::passwd::{FirstBootUserFields, Group, Passwd, User};
use super::resource::{HttpHeader, Resource, Verification};
use super::storage::Storage;
use super::systemd::{Dropin, Systemd, Unit};

/// Merges configs. Later ones win.
pub(crate) fn merge(configs: &[&Config]) -> Config {
    Config::merge(configs)
}

trait Merge {
    fn merge(layers: &[&Self]) -> Self;
}

/// Merges one field of all the layers.
macro_rules! merge_field {
    ($layers:ident, $field:ident) => {{
        let values: Vec<_> = $layers.iter().map(|layer| &layer.$field).collect();
        Merge::merge(&values)
    }};
}

/// Implements [`Merge`] for structs. A field that is not listed is a compile error, so a field
/// that is added to a struct cannot get lost in the merge.
///
/// Each struct is written as `Name { merged fields; concatenate joined lists }`.
macro_rules! merge_field_by_field {
    ($($name:ident { $($field:ident),* $(; concatenate $($list:ident),*)? })*) => {$(
        impl Merge for $name {
            fn merge(layers: &[&Self]) -> Self {
                Self {
                    $($field: merge_field!(layers, $field),)*
                    $($($list: concatenate(layers.iter().map(|layer| &layer.$list)),)*)?
                }
            }
        }
    )*};
}

merge_field_by_field! {
    Config { ignition, storage, systemd, passwd, kernel_arguments }

    Metadata { version, config, proxy, security, timeouts }
    ConfigReferences { merge, replace }
    Proxy { http_proxy, https_proxy, no_proxy }
    Security { tls }
    Tls { certificate_authorities }
    Timeouts { http_response_headers, http_total }

    Verification { hash }
    HttpHeader { name, value }

    File { common, mode, contents; concatenate append }
    Directory { common, mode }
    Link { common, target, hard }
    CommonFields { path, overwrite, user, group }
    Owner { id, name }

    Disk { device, wipe_table, partitions }
    Partition {
        label, number, size_mib, start_mib, guid, type_guid, wipe_partition_entry, should_exist,
        resize
    }
    Filesystem {
        device, format, path, label, uuid, wipe_filesystem;
        concatenate options, mount_options
    }
    Raid { name, level, devices, spares; concatenate options }
    Luks {
        name, device, key_file, label, uuid, wipe_volume, clevis, discard, open_options, cex;
        concatenate options
    }
    Clevis { tang, tpm2, threshold, custom }
    Tang { url, thumbprint, advertisement }
    CustomClevis { pin, config, needs_network }
    Cex { enabled }

    Systemd { units }
    Unit { name, contents, enabled, mask, dropins }
    Dropin { name, contents }

    Passwd { users, groups }
    User { name, password_hash, ssh_authorized_keys, first_boot }
    FirstBootUserFields {
        uid, gecos, home_dir, no_create_home, primary_group, groups, no_user_group, no_log_init,
        shell, system, should_exist
    }
    Group { name, gid, password_hash, system, should_exist }
}

impl Merge for Storage {
    /// Files, directories and links share their paths. An entry of another type replaces the
    /// earlier entry outright, and inherits nothing from it.
    fn merge(layers: &[&Self]) -> Self {
        let mut files = ItemsByKey::default();
        let mut directories = ItemsByKey::default();
        let mut links = ItemsByKey::default();
        for layer in layers {
            files.discard(&layer.directories);
            files.discard(&layer.links);
            files.add(&layer.files);

            directories.discard(&layer.files);
            directories.discard(&layer.links);
            directories.add(&layer.directories);

            links.discard(&layer.files);
            links.discard(&layer.directories);
            links.add(&layer.links);
        }

        Self {
            files: files.merge(),
            directories: directories.merge(),
            links: links.merge(),
            disks: merge_field!(layers, disks),
            filesystems: merge_field!(layers, filesystems),
            luks: merge_field!(layers, luks),
            raid: merge_field!(layers, raid),
        }
    }
}

impl Merge for KernelArguments {
    /// A later layer can move an argument from one list to the other.
    fn merge(layers: &[&Self]) -> Self {
        let mut should_exist = ItemsByKey::default();
        let mut should_not_exist = ItemsByKey::default();
        for layer in layers {
            should_exist.discard(&layer.should_not_exist);
            should_exist.add(&layer.should_exist);

            should_not_exist.discard(&layer.should_exist);
            should_not_exist.add(&layer.should_not_exist);
        }

        Self {
            should_exist: should_exist.merge(),
            should_not_exist: should_not_exist.merge(),
        }
    }
}

impl Merge for Resource {
    /// Compression describes one source. A new source therefore drops the earlier compression,
    /// while an empty `compression` without a new source leaves it in place.
    fn merge(layers: &[&Self]) -> Self {
        let mut compression = None;
        for layer in layers {
            if layer.source.is_some() {
                compression = None;
            }
            if let Some(name) = non_empty(&layer.compression) {
                compression = Some(name);
            }
        }

        Self {
            source: merge_field!(layers, source),
            compression: compression.map(str::to_owned),
            verification: merge_field!(layers, verification),
            http_headers: merge_field!(layers, http_headers),
        }
    }
}

/// A value that is replaced as a whole.
trait Scalar: Clone + Default {}
impl Scalar for String {}
impl Scalar for bool {}
impl Scalar for i64 {}

impl<T: Scalar> Merge for T {
    fn merge(layers: &[&Self]) -> Self {
        layers.last().copied().cloned().unwrap_or_default()
    }
}

impl<T: Merge> Merge for Option<T> {
    /// Only the layers that set the field take part.
    fn merge(layers: &[&Self]) -> Self {
        let values: Vec<&T> = layers.iter().copied().flatten().collect();
        if values.is_empty() {
            return None;
        }
        Some(T::merge(&values))
    }
}

impl<T: ListItem + Merge + Default> Merge for List<T> {
    fn merge(layers: &[&Self]) -> Self {
        let mut items = ItemsByKey::default();
        for layer in layers {
            items.add(layer);
        }
        items.merge()
    }
}

fn concatenate<'a, T: Clone + Default + 'a>(lists: impl Iterator<Item = &'a List<T>>) -> List<T> {
    let mut joined = List::default();
    for list in lists {
        joined.append(list);
    }
    joined
}

/// The items of one list from all layers, grouped by key, in the order of each key's first use.
#[derive(Default)]
struct ItemsByKey<'a, T>(IndexMap<Cow<'a, str>, Vec<&'a T>>);

impl<'a, T: ListItem + Merge + Default> ItemsByKey<'a, T> {
    fn add(&mut self, list: &'a List<T>) {
        for item in list.iter() {
            self.0.entry(item.key()).or_default().push(item);
        }
    }

    /// Forgets the items that have the key of one of `replacements`. Such a key keeps its place in
    /// the order, in case a later layer brings it back.
    fn discard(&mut self, replacements: &List<impl ListItem>) {
        for replacement in replacements.iter() {
            if let Some(group) = self.0.get_mut(replacement.key().as_ref()) {
                group.clear();
            }
        }
    }

    fn merge(self) -> List<T> {
        let mut merged = List::default();
        for group in self.0.values() {
            if !group.is_empty() {
                merged.push(T::merge(group));
            }
        }
        merged
    }
}
