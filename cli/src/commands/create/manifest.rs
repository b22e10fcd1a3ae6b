//! The MachineConfig that `create` prints. Empty lists and sections are left out of it.

use std::collections::BTreeMap;

use anyhow::ensure;
use mco_crds::names::label;
use serde::Serialize;
use serde_json::Value;

use super::args::Args;
use super::local::read_text;
use super::storage::Storage;
use super::systemd::Systemd;

/// Every OpenShift since 4.7 reads this version, and `create` needs nothing from a later one.
const IGNITION_VERSION: &str = "3.2.0";
const SSH_USER: &str = "core";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct MachineConfigManifest<'a> {
    api_version: &'static str,
    kind: &'static str,
    metadata: Metadata<'a>,
    spec: Spec<'a>,
}

#[derive(Serialize)]
struct Metadata<'a> {
    labels: BTreeMap<&'static str, &'a str>,
    name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec<'a> {
    /// The Ignition config. It is plain JSON, because `--ignition` can name any config.
    #[serde(skip_serializing_if = "is_empty_collection")]
    config: Value,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    extensions: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    kernel_arguments: &'a [String],
}

impl<'a> MachineConfigManifest<'a> {
    /// Fails if the MachineConfig would set nothing.
    pub(super) fn new(args: &'a Args, ignition: Value) -> anyhow::Result<Self> {
        let is_empty = is_empty_collection(&ignition)
            && args.kernel_arg.is_empty()
            && args.extension.is_empty();
        ensure!(
            !is_empty,
            "there is nothing to put in it; \
             add --file, --unit, --kernel-arg or another flag from --help"
        );

        Ok(Self {
            api_version: "machineconfiguration.openshift.io/v1",
            kind: "MachineConfig",
            metadata: Metadata {
                labels: BTreeMap::from([(label::ROLE, args.role.as_str())]),
                name: &args.name,
            },
            spec: Spec {
                config: ignition,
                extensions: &args.extension,
                kernel_arguments: &args.kernel_arg,
            },
        })
    }
}

fn is_empty_collection(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

#[derive(Serialize)]
pub(super) struct IgnitionConfig {
    /// A config that sets nothing has no version either.
    #[serde(skip_serializing_if = "Option::is_none")]
    ignition: Option<IgnitionHeader>,
    #[serde(skip_serializing_if = "Storage::is_empty")]
    storage: Storage,
    #[serde(skip_serializing_if = "Systemd::is_empty")]
    systemd: Systemd,
    #[serde(skip_serializing_if = "Passwd::is_empty")]
    passwd: Passwd,
}

#[derive(Serialize)]
struct IgnitionHeader {
    version: &'static str,
}

/// Builds the Ignition config from the flags for files, keys and units.
pub(super) fn ignition_config(args: &Args) -> anyhow::Result<IgnitionConfig> {
    let storage = Storage::from_args(args)?;
    let passwd = Passwd::from_args(args)?;
    let systemd = Systemd::from_args(args)?;

    let ignition = if storage.is_empty() && passwd.is_empty() && systemd.is_empty() {
        None
    } else {
        Some(IgnitionHeader {
            version: IGNITION_VERSION,
        })
    };
    Ok(IgnitionConfig {
        ignition,
        storage,
        systemd,
        passwd,
    })
}

#[derive(Serialize)]
struct Passwd {
    users: Vec<User>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct User {
    name: &'static str,
    ssh_authorized_keys: Vec<String>,
}

impl Passwd {
    fn from_args(args: &Args) -> anyhow::Result<Self> {
        let mut keys = Vec::new();
        for path in &args.ssh_key {
            for line in read_text(path)?.lines() {
                let line = line.trim();
                if !line.is_empty() && !line.starts_with('#') {
                    keys.push(line.to_owned());
                }
            }
        }

        let mut users = Vec::new();
        if !keys.is_empty() {
            users.push(User {
                name: SSH_USER,
                ssh_authorized_keys: keys,
            });
        }
        Ok(Self { users })
    }

    fn is_empty(&self) -> bool {
        self.users.is_empty()
    }
}
