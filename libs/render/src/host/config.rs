//! The meaning of a whole config.

use std::collections::{BTreeMap, BTreeSet};

use mco_crds::diagnostic::{Diagnostic, FieldPath};
use serde::Serialize;
use serde_json::Value;

use super::digest::Digest;
use super::entry::{Contents, Entry, EntryKind};
use super::uncompared::Uncompared;
use super::unit::Unit;
use super::user::User;
use crate::faults;
use crate::ignition::{FirstBootSection, text};
use crate::item::ItemError;
use crate::kernel_arguments::split_arguments;
use crate::node_config::carrier::{CARRIER_PATH, Carrier, UnreadableCarrier};
use crate::node_config::{FileContents, NodeItems};
use crate::read::ConformingSpec;
use crate::report::Report;
use crate::spec::Spec;

/// The meaning of a rendered config. The default is the empty config.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostConfig {
    pub(crate) entries: BTreeMap<String, Entry>,
    pub(crate) units: BTreeMap<String, Unit>,
    pub(crate) users: BTreeMap<String, User>,
    pub(crate) kernel_arguments: Vec<String>,
    pub(crate) kernel_type: Option<String>,
    pub(crate) extensions: BTreeSet<String>,
    pub(crate) fips: bool,
    pub(crate) os_image: String,
    pub(crate) extensions_image: String,
    /// The canonical JSON of each first-boot section that the config has.
    pub(crate) first_boot: BTreeMap<FirstBootSection, Value>,
    #[serde(rename = "nodeConfig", skip_serializing_if = "NodeItems::is_empty")]
    pub(crate) node_items: NodeItems,
    /// The templates and the secrets whose entries have been given their contents.
    #[serde(skip)]
    pub(crate) filled_paths: Uncompared<BTreeSet<String>>,
    #[serde(skip)]
    pub(crate) faults: Uncompared<Vec<ItemError>>,
}

impl HostConfig {
    /// Reads the spec of an existing rendered config, whether mco-rs or upstream rendered it.
    ///
    /// Only the shape of the spec is checked. Nodes may already run the config, so it has to be
    /// understood even if this renderer would refuse to produce it.
    pub fn read(name: &str, spec: &Value) -> Result<Self, Vec<Diagnostic>> {
        let mut report = Report::new(name);
        let spec = ConformingSpec::read(spec, &mut report).into_typed(&mut report);

        if Carrier::of(&spec.config).is_err() {
            report.error(
                &FieldPath::spec(),
                UnreadableCarrier::PROBLEM,
                UnreadableCarrier::REMEDY,
            );
        }
        let errors = report.into_errors();
        if !errors.is_empty() {
            return Err(errors);
        }
        Ok(Self::from_spec(&spec))
    }

    pub(crate) fn from_spec(spec: &Spec) -> Self {
        let config = &spec.config;
        let mut host = Self {
            kernel_type: spec.non_default_kernel().map(str::to_owned),
            extensions: spec.extensions.iter().cloned().collect(),
            fips: spec.fips,
            os_image: spec.os_image.clone(),
            extensions_image: spec.extensions_image.clone(),
            ..Self::default()
        };

        for entry in config.storage.entries() {
            let path = entry.path().into();
            host.entries.insert(path, Entry::from_ignition(entry));
        }
        for unit in config.systemd.units.iter() {
            let name = text(&unit.name).into();
            host.units.insert(name, Unit::from_ignition(unit));
        }
        for user in config.passwd.users.iter() {
            let name = text(&user.name).into();
            host.users.insert(name, User::from_ignition(user));
        }
        for arguments in spec.kernel_arguments.iter() {
            let arguments = split_arguments(arguments).map(str::to_owned);
            host.kernel_arguments.extend(arguments);
        }
        for &section in FirstBootSection::ALL {
            if let Some(json) = section.json_in(config) {
                host.first_boot.insert(section, json);
            }
        }
        if let Ok(Some(carrier)) = Carrier::of(config) {
            host.entries.remove(CARRIER_PATH);
            host.node_items = carrier.items;
            host.node_items.sort();
        }
        host.faults = Uncompared(faults::find(config, &host));
        host
    }

    /// The digest from which a rendered config with this meaning gets its name.
    pub fn digest(&self) -> Digest {
        Digest::of_json(self)
    }

    /// The files, directories and links, by path.
    pub fn entries(&self) -> &BTreeMap<String, Entry> {
        &self.entries
    }

    /// The systemd units, by name.
    pub fn units(&self) -> &BTreeMap<String, Unit> {
        &self.units
    }

    /// The users, by name.
    pub fn users(&self) -> &BTreeMap<String, User> {
        &self.users
    }

    /// The kernel arguments, one to an item, in order and with their repeats.
    pub fn kernel_arguments(&self) -> &[String] {
        &self.kernel_arguments
    }

    /// The kernel type, or `None` for the default kernel.
    pub fn kernel_type(&self) -> Option<&str> {
        self.kernel_type.as_deref()
    }

    /// The OS extensions.
    pub fn extensions(&self) -> &BTreeSet<String> {
        &self.extensions
    }

    /// The OS image. If it is empty, the OS is left alone.
    pub fn os_image(&self) -> &str {
        &self.os_image
    }

    /// The image that holds the extensions. If it is empty, they come from the host's repositories.
    pub fn extensions_image(&self) -> &str {
        &self.extensions_image
    }

    /// What NodeConfigs set that Ignition cannot hold.
    pub fn node_items(&self) -> &NodeItems {
        &self.node_items
    }

    /// Gives the file of a template or a secret the contents that it has on one node.
    ///
    /// The result describes that node, so its digest names no rendered config.
    pub fn fill(&mut self, path: &str, bytes: &[u8]) {
        if let Some(entry) = self.entries.get_mut(path)
            && let EntryKind::File { contents, .. } = &mut entry.kind
        {
            *contents = Contents::from_bytes(bytes);
            self.filled_paths.0.insert(path.to_owned());
        }
    }

    pub(crate) fn is_filled(&self, path: &str) -> bool {
        self.filled_paths.0.contains(path)
    }

    /// Whether both configs are known to put the same at `path`.
    pub(crate) fn has_same_file_as(&self, other: &Self, path: &str) -> bool {
        self.entries.get(path) == other.entries.get(path)
            && self.pending_contents(path) == other.pending_contents(path)
    }

    /// The template or the secret at `path`, unless its entry has been filled.
    fn pending_contents(&self, path: &str) -> Option<&FileContents> {
        let contents = &self.node_items.whole_file(path)?.contents;
        let is_pending = *contents != FileContents::Ignition && !self.is_filled(path);
        is_pending.then_some(contents)
    }

    /// The path of a file or a link that stands where `path` needs a directory.
    pub(crate) fn non_directory_above<'a>(&self, path: &'a str) -> Option<&'a str> {
        let mut ancestors = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        ancestors.find(|ancestor| {
            let entry = self.entries.get(*ancestor);
            entry.is_some_and(|entry| !matches!(entry.kind, EntryKind::Directory { .. }))
        })
    }

    /// The path of an entry that needs `path` to be a directory.
    pub(crate) fn entry_below(&self, path: &str) -> Option<&str> {
        let prefix = format!("{path}/");
        let (next_path, _) = self.entries.range(prefix.clone()..).next()?;
        next_path.starts_with(&prefix).then_some(next_path)
    }

    /// The bytes of the file at `path`, or `None` if there is no file or it cannot be decoded.
    ///
    /// A preview shares one plan among nodes whose files differ, unless
    /// [`depends_on_contents_of`](crate::plan::depends_on_contents_of) names the path.
    pub(crate) fn file_contents(&self, path: &str) -> Option<Vec<u8>> {
        debug_assert!(crate::plan::depends_on_contents_of(path), "{path}");
        match &self.entries.get(path)?.kind {
            EntryKind::File { contents, .. } => contents.bytes(),
            EntryKind::Directory { .. } | EntryKind::Link { .. } => None,
        }
    }
}
