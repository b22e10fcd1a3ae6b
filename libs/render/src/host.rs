//! What a config means on a node, with every accident of spelling removed.
//!
//! **The JSON of [`HostConfig`] is a stored format.** Its SHA-256 names rendered configs, so a change to it renames
//! them. A new field must be left out of the JSON while it has its default. `docs/rendering.md` lists what counts
//! as the same meaning, and the golden tests pin it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::Diagnostic;
use crate::check::split_arguments;
use crate::ignition::{self, contents};
use crate::report::Report;
use crate::tree::{is_blank, list, text};

/// The sections that Ignition applies on a machine's first boot, and nothing applies later.
pub(crate) const FIRST_BOOT_SECTIONS: [(&str, &str); 11] = [
    ("ignition", "config"),
    ("ignition", "proxy"),
    ("ignition", "security"),
    ("ignition", "timeouts"),
    ("kernelArguments", "shouldExist"),
    ("kernelArguments", "shouldNotExist"),
    ("passwd", "groups"),
    ("storage", "disks"),
    ("storage", "filesystems"),
    ("storage", "luks"),
    ("storage", "raid"),
];

/// The SHA-256 of a [`HostConfig`]: equal exactly when the meanings are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The name of the rendered config with this digest.
    pub fn name_for(self, pool: &str) -> String {
        format!("rendered-{pool}-{}", hex::encode(&self.0[..16]))
    }
}

/// The meaning of a rendered config. The default is the empty config.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostConfig {
    pub(crate) entries: BTreeMap<String, Entry>,
    pub(crate) units: BTreeMap<String, Unit>,
    pub(crate) users: BTreeMap<String, User>,
    pub(crate) kernel_arguments: Vec<String>,
    /// `None` for the default kernel.
    pub(crate) kernel_type: Option<String>,
    pub(crate) extensions: BTreeSet<String>,
    pub(crate) fips: bool,
    pub(crate) os_image: String,
    pub(crate) extensions_image: String,
    /// By dotted name, such as `storage.disks`.
    pub(crate) first_boot: BTreeMap<String, Value>,
}

/// A file, directory or link.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// Which of the three.
    pub kind: EntryKind,
    /// Its owner.
    pub user: Owner,
    /// Its group.
    pub group: Owner,
}

/// What an [`Entry`] is.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the variants and fields are Ignition's")]
pub enum EntryKind {
    File { mode: u32, contents: Contents },
    Directory { mode: u32 },
    Link { target: String, hard: bool },
}

/// A user or a group. Root is always `Id(0)`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Owner {
    /// By number.
    Id(i64),
    /// By a name that the host knows.
    Name(String),
}

/// A file's bytes, kept encoded and compared by their hash.
#[derive(Clone, Debug, Serialize)]
pub struct Contents {
    sha256: String,
    #[serde(skip)]
    source: String,
    #[serde(skip)]
    gzip: bool,
}

/// A systemd unit.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Unit {
    /// Empty when the host's own unit file stays.
    pub contents: String,
    /// `None` leaves it as the host has it.
    pub enabled: Option<bool>,
    /// Likewise.
    pub mask: Option<bool>,
    /// Empty contents remove the drop-in.
    pub dropins: BTreeMap<String, String>,
}

/// An account.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    /// One line each.
    pub ssh_keys: BTreeSet<String>,
    /// As `/etc/shadow` holds it.
    pub password_hash: Option<String>,
    /// The fields that only a first boot applies, such as `uid`.
    pub(crate) other: BTreeMap<String, Value>,
}

impl HostConfig {
    /// Reads the spec of an existing rendered config, ours or upstream's.
    ///
    /// Only its shape is checked: nodes already run it, so it is a fact even if we would not render it today.
    pub fn read(name: &str, spec: &Value) -> Result<Self, Vec<Diagnostic>> {
        let mut report = Report::new(name);
        let (spec, _) = ignition::read_spec(spec, &mut report);
        report.diagnostics.retain(Diagnostic::is_error);
        if report.diagnostics.is_empty() {
            Ok(Self::of_checked(&spec))
        } else {
            Err(report.diagnostics)
        }
    }

    /// The digest that names it.
    pub fn digest(&self) -> Digest {
        let mut hash = Sha256::new();
        // Neither can fail: the keys are all strings, and a hash takes any bytes.
        let _ = serde_json::to_writer(&mut hash, self);
        Digest(hash.finalize().into())
    }

    /// Its files, directories and links, by path.
    pub fn entries(&self) -> &BTreeMap<String, Entry> {
        &self.entries
    }

    /// Its units, by name.
    pub fn units(&self) -> &BTreeMap<String, Unit> {
        &self.units
    }

    /// Its users, by name.
    pub fn users(&self) -> &BTreeMap<String, User> {
        &self.users
    }

    /// Its kernel arguments, one each, in order and with repeats.
    pub fn kernel_arguments(&self) -> &[String] {
        &self.kernel_arguments
    }

    /// `None` for the default kernel.
    pub fn kernel_type(&self) -> Option<&str> {
        self.kernel_type.as_deref()
    }

    /// Its extensions.
    pub fn extensions(&self) -> &BTreeSet<String> {
        &self.extensions
    }

    /// Empty leaves the OS alone.
    pub fn os_image(&self) -> &str {
        &self.os_image
    }

    /// Empty when extensions come from the host's own repositories.
    pub fn extensions_image(&self) -> &str {
        &self.extensions_image
    }

    pub(crate) fn file_contents(&self, path: &str) -> Option<Vec<u8>> {
        if let EntryKind::File { contents, .. } = &self.entries.get(path)?.kind {
            contents.bytes()
        } else {
            None
        }
    }

    pub(crate) fn of_checked(spec: &Value) -> Self {
        let config = &spec["config"];
        let storage = &config["storage"];
        let files = list(&storage["files"]).map(|file| {
            Entry::read(
                file,
                EntryKind::File {
                    mode: mode(file, 0o644),
                    contents: Contents::read(&file["contents"]),
                },
            )
        });
        let directories = list(&storage["directories"]).map(|dir| {
            Entry::read(
                dir,
                EntryKind::Directory {
                    mode: mode(dir, 0o755),
                },
            )
        });
        let links = list(&storage["links"]).map(|link| {
            Entry::read(
                link,
                EntryKind::Link {
                    target: text(&link["target"]).into(),
                    hard: link["hard"] == true,
                },
            )
        });
        let first_boot = FIRST_BOOT_SECTIONS
            .iter()
            .filter(|(section, key)| !is_blank(&config[section][key]));
        Self {
            entries: files.chain(directories).chain(links).collect(),
            units: by_name(&config["systemd"]["units"], Unit::read),
            users: by_name(&config["passwd"]["users"], User::read),
            kernel_arguments: list(&spec["kernelArguments"])
                .map(text)
                .flat_map(split_arguments)
                .map(Into::into)
                .collect(),
            kernel_type: Some(text(&spec["kernelType"]))
                .filter(|kernel| !matches!(*kernel, "" | "default"))
                .map(Into::into),
            extensions: list(&spec["extensions"])
                .map(|name| text(name).into())
                .collect(),
            fips: spec["fips"] == true,
            os_image: text(&spec["osImageURL"]).into(),
            extensions_image: text(&spec["baseOSExtensionsContainerImage"]).into(),
            first_boot: first_boot
                .map(|(section, key)| (format!("{section}.{key}"), pruned(&config[section][key])))
                .collect(),
        }
    }
}

impl Entry {
    fn read(entry: &Value, kind: EntryKind) -> (String, Self) {
        (
            text(&entry["path"]).into(),
            Self {
                kind,
                user: Owner::read(&entry["user"]),
                group: Owner::read(&entry["group"]),
            },
        )
    }
}

impl Owner {
    fn read(owner: &Value) -> Self {
        match (owner["id"].as_i64(), text(&owner["name"])) {
            (Some(id), _) => Self::Id(id),
            (None, "" | "root") => Self::Id(0),
            (None, name) => Self::Name(name.into()),
        }
    }
}

impl Contents {
    fn read(resource: &Value) -> Self {
        let (source, gzip) = (text(&resource["source"]), resource["compression"] == "gzip");
        let mut hash = Sha256::new();
        let sha256 = match contents::copy(source, gzip, &mut hash) {
            Ok(_) => hex::encode(hash.finalize()),
            // Only a config that we did not render gets here. It must equal nothing that we do.
            Err(_) => format!("undecodable-{}", hex::encode(Sha256::digest(source))),
        };
        Self {
            sha256,
            source: source.into(),
            gzip,
        }
    }

    /// `None` if they cannot be decoded.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        contents::copy(&self.source, self.gzip, &mut bytes)
            .ok()
            .map(|_| bytes)
    }
}

impl PartialEq for Contents {
    fn eq(&self, other: &Self) -> bool {
        self.sha256 == other.sha256
    }
}

impl Unit {
    /// Whether it says nothing about the unit itself.
    pub(crate) fn is_bare(&self) -> bool {
        self.contents.is_empty() && self.enabled.is_none() && self.mask.is_none()
    }

    fn read(unit: &Value) -> Self {
        Self {
            contents: text(&unit["contents"]).into(),
            enabled: unit["enabled"].as_bool(),
            mask: unit["mask"].as_bool(),
            dropins: by_name(&unit["dropins"], |dropin| text(&dropin["contents"]).into()),
        }
    }
}

impl User {
    fn read(user: &Value) -> Self {
        let fields = user.as_object().into_iter().flatten();
        let other = fields.filter(|(key, value)| {
            !is_blank(value)
                && !matches!(key.as_str(), "name" | "sshAuthorizedKeys" | "passwordHash")
        });
        let lines = list(&user["sshAuthorizedKeys"])
            .flat_map(|keys| text(keys).lines())
            .map(str::trim);
        Self {
            ssh_keys: lines
                .filter(|line| !line.is_empty())
                .map(Into::into)
                .collect(),
            password_hash: Some(text(&user["passwordHash"]))
                .filter(|hash| !hash.is_empty())
                .map(Into::into),
            other: other
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
        }
    }
}

fn by_name<T>(items: &Value, read: impl Fn(&Value) -> T) -> BTreeMap<String, T> {
    list(items)
        .map(|item| (text(&item["name"]).into(), read(item)))
        .collect()
}

/// Ignition 3.5 ignores the setuid, setgid and sticky bits.
fn mode(entry: &Value, default: u32) -> u32 {
    entry["mode"]
        .as_u64()
        .map_or(default, |mode| (mode & 0o777) as u32)
}

/// Without the empty mappings that upstream's serialiser leaves everywhere, and with sorted keys.
fn pruned(value: &Value) -> Value {
    match value {
        Value::Array(_) => list(value).map(pruned).collect(),
        Value::Object(fields) => {
            let said = fields
                .iter()
                .filter(|(key, value)| !is_blank(value) && (*key != "compression" || *value != ""));
            said.map(|(key, value)| (key.clone(), pruned(value)))
                .collect::<BTreeMap<_, _>>()
                .into_iter()
                .collect()
        }
        _ => value.clone(),
    }
}
