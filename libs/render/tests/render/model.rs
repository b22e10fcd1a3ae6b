//! Random inputs for the property tests.
//!
//! A [`Meaning`] is a small model of what a node gets, and a [`Style`] picks one of the many ways
//! to write it as a spec. The models draw on very few paths and names, so that they overlap often.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::{collection, option, sample};
use serde_json::{Value, json};

use crate::support::*;

pub(crate) const PATHS: &[&str] = &["/a", "/b", "/c/d"];
const FILE_TEXTS: &[&str] = &["", "x", "é\n"];
const UNIT_NAMES: &[&str] = &["a.service", "b.timer"];
const SSH_KEYS: &[&str] = &["k1", "k2", "k3"];
const KERNEL_ARGUMENTS: &[&str] = &["p=1", "q"];

/// What a node gets. Two models are equal exactly when they mean the same.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Meaning {
    pub(crate) files: BTreeMap<&'static str, FileModel>,
    pub(crate) units: BTreeMap<&'static str, UnitModel>,
    pub(crate) ssh_keys: Vec<&'static str>,
    pub(crate) kernel_arguments: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FileModel {
    text: &'static str,
    is_private: bool,
    is_owned_by_adm: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct UnitModel {
    enabled: Option<bool>,
    has_dropin: bool,
}

/// Choices in writing a spec that make no difference to its meaning.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Style {
    reverses_lists: bool,
    compresses: bool,
    uses_base64: bool,
    writes_default_mode: bool,
    writes_default_owner: bool,
    uses_oldest_version: bool,
    joins_kernel_arguments: bool,
    writes_default_kernel: bool,
}

/// The part of a [`Meaning`] that [`Meaning::with_part_of`] takes from another.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Part {
    FirstFile,
    FirstUnit,
    SshKeys,
    KernelArguments,
}

prop_compose! {
    fn file_model()(
        text in sample::select(FILE_TEXTS),
        is_private in any::<bool>(),
        is_owned_by_adm in any::<bool>(),
    ) -> FileModel {
        FileModel { text, is_private, is_owned_by_adm }
    }
}

prop_compose! {
    fn unit_model()(
        enabled in option::of(any::<bool>()),
        has_dropin in any::<bool>(),
    ) -> UnitModel {
        UnitModel { enabled, has_dropin }
    }
}

prop_compose! {
    pub(crate) fn meaning()(
        files in collection::btree_map(sample::select(PATHS), file_model(), 0..3),
        units in collection::btree_map(sample::select(UNIT_NAMES), unit_model(), 0..3),
        ssh_keys in sample::subsequence(SSH_KEYS, 0..3),
        kernel_arguments in collection::vec(sample::select(KERNEL_ARGUMENTS), 0..3),
    ) -> Meaning {
        Meaning { files, units, ssh_keys, kernel_arguments }
    }
}

prop_compose! {
    pub(crate) fn style()(choices in any::<[bool; 8]>()) -> Style {
        Style {
            reverses_lists: choices[0],
            compresses: choices[1],
            uses_base64: choices[2],
            writes_default_mode: choices[3],
            writes_default_owner: choices[4],
            uses_oldest_version: choices[5],
            joins_kernel_arguments: choices[6],
            writes_default_kernel: choices[7],
        }
    }
}

prop_compose! {
    fn valid_spec()(meaning in meaning(), style in style()) -> Value {
        meaning.to_spec(style)
    }
}

pub(crate) fn valid_specs() -> impl Strategy<Value = Vec<Value>> {
    collection::vec(valid_spec(), 1..6)
}

pub(crate) fn part() -> impl Strategy<Value = Part> {
    sample::select(vec![
        Part::FirstFile,
        Part::FirstUnit,
        Part::SshKeys,
        Part::KernelArguments,
    ])
}

impl Meaning {
    pub(crate) fn to_spec(&self, style: Style) -> Value {
        let version = if style.uses_oldest_version {
            "3.0.0"
        } else {
            "3.6.0"
        };
        let mut spec = versioned(version, self.to_ignition(style));

        spec["kernelArguments"] = if style.joins_kernel_arguments {
            json!([self.kernel_arguments.join(" ")])
        } else {
            json!(self.kernel_arguments)
        };
        spec["kernelType"] = json!(if style.writes_default_kernel {
            "default"
        } else {
            ""
        });
        spec
    }

    fn to_ignition(&self, style: Style) -> Value {
        let mut files = Vec::new();
        for (path, file) in &self.files {
            files.push(file.to_ignition(path, style));
        }
        let mut units = Vec::new();
        for (name, unit) in &self.units {
            units.push(unit.to_ignition(name));
        }
        let mut ssh_keys = self.ssh_keys.clone();
        if style.reverses_lists {
            files.reverse();
            units.reverse();
            ssh_keys.reverse();
        }

        let users = if ssh_keys.is_empty() {
            Value::Null
        } else {
            json!([{"name": "core", "sshAuthorizedKeys": ssh_keys}])
        };
        json!({
            "storage": {"files": files},
            "systemd": {"units": units},
            "passwd": {"users": users},
        })
    }

    /// A copy with one part taken from `other`. The copy differs from `self` in at most that part,
    /// whereas two random meanings would nearly always differ everywhere.
    pub(crate) fn with_part_of(&self, other: &Self, part: Part) -> Self {
        let mut copy = self.clone();
        match part {
            Part::FirstFile => copy.files.extend(other.files.iter().take(1)),
            Part::FirstUnit => copy.units.extend(other.units.iter().take(1)),
            Part::SshKeys => copy.ssh_keys.clone_from(&other.ssh_keys),
            Part::KernelArguments => copy.kernel_arguments.clone_from(&other.kernel_arguments),
        }
        copy
    }
}

impl FileModel {
    fn to_ignition(self, path: &str, style: Style) -> Value {
        let bytes = self.text.as_bytes();
        let contents = if style.compresses {
            gzipped_contents(bytes)
        } else if style.uses_base64 {
            json!({"source": base64_url(bytes)})
        } else {
            json!({"source": mco_render::data_url(bytes)})
        };

        let mut file =
            json!({"path": path, "contents": contents, "mode": null, "user": {"name": null}});
        if self.is_private {
            file["mode"] = json!(0o600);
        } else if style.writes_default_mode {
            file["mode"] = json!(0o644);
        }
        if self.is_owned_by_adm {
            file["user"]["name"] = json!("adm");
        } else if style.writes_default_owner {
            file["user"]["name"] = json!("root");
        }
        file
    }
}

impl UnitModel {
    fn to_ignition(self, name: &str) -> Value {
        let mut unit = json!({"name": name, "enabled": self.enabled, "dropins": null});
        if self.has_dropin {
            unit["dropins"] = json!([{"name": "d.conf", "contents": "[Unit]"}]);
        }
        unit
    }
}

/// Any JSON. Its keys and strings are words that the schema knows, so that it gets deep into the
/// reader.
pub(crate) fn arbitrary_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        schema_word().prop_map(Value::from),
    ];
    leaf.prop_recursive(6, 200, 12, |inner| {
        prop_oneof![
            collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            collection::btree_map(schema_word(), inner, 0..12).prop_map(Value::from_iter),
        ]
    })
}

fn schema_word() -> impl Strategy<Value = &'static str> {
    const WORDS: &[&str] = &[
        "storage",
        "files",
        "links",
        "disks",
        "partitions",
        "systemd",
        "units",
        "dropins",
        "passwd",
        "users",
        "path",
        "name",
        "contents",
        "source",
        "mode",
        "append",
        "sshAuthorizedKeys",
        "user",
        "config",
        "core",
        "/a",
        "a.service",
        "data:,é",
    ];
    sample::select(WORDS)
}
