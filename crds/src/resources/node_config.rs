//! NodeConfig: node configuration that people write by hand.
//!
//! These types mirror the stored object. The schema refuses what it can, and `mco_render` repeats
//! those checks, because a file on a disk has been through no API server.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::rollout_policy::DURATION_PATTERN;
use crate::condition::Conditions;

const ROLE_PATTERN: &str = "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";
const PATH_PATTERN: &str = "^(/[^/]+)+$";
const UNIT_PATTERN: &str = r"^[-a-zA-Z0-9:_.@\\]+\.(service|socket|device|mount|automount|swap|target|path|timer|slice|scope)$";
const NAME_PATTERN: &str = "^[a-zA-Z0-9][-a-zA-Z0-9_.]*$";
const ACCOUNT_PATTERN: &str = "^[a-zA-Z_][-a-zA-Z0-9_.]*$";
const PACKAGE_PATTERN: &str = "^[a-zA-Z0-9][-a-zA-Z0-9_.+]*$";
const VERSION_PATTERN: &str = "^[a-zA-Z0-9][-a-zA-Z0-9_.+~:^]*$";

/// What the nodes of some pools get. Each change costs a node the cheapest action that makes it
/// true, and whatever you remove is taken back.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "mco-rs.dev",
    version = "v1alpha1",
    kind = "NodeConfig",
    status = "NodeConfigStatus",
    derive = "PartialEq",
    doc = "Files, units, packages, kernel settings, certificate authorities, registry mirrors and \
           users for the nodes of some pools. It rolls out within each pool's budget and behind its canary. \
           Two NodeConfigs may not set one thing differently. Preview a change with kubectl mco \
           plan -f FILE.",
    printcolumn(name = "Pools", type_ = "string", json_path = ".spec.pools"),
    printcolumn(
        name = "Accepted",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Accepted\")].status"
    ),
    printcolumn(
        name = "Applied",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Applied\")].status"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    ),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Applied\")].message"
    )
)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["pools"]))]
#[non_exhaustive]
pub struct NodeConfigSpec {
    /// The roles of the pools that get this config, such as worker and master. A custom pool has
    /// the role of its own name, and also gets everything for worker.
    #[schemars(
        length(min = 1, max = 100),
        inner(length(max = 63), pattern(ROLE_PATTERN))
    )]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub pools: Vec<String>,
    /// Files, directories, links, and blocks of lines in files that others own. Each has a path and
    /// exactly one of text, base64, template, configMapKeyRef, secretKeyRef, block, directory and
    /// link. Whatever was at the path comes back when the entry is removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 2000))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["path"]))]
    pub files: Vec<NodeFile>,
    /// systemd units. After a change systemd is reloaded, a running unit whose text has changed is
    /// restarted, and the unit is brought to its state.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub units: Vec<NodeUnit>,
    /// Kernel settings by name, such as vm.max_map_count: "262144". Each is set at once and at every
    /// boot. A setting that is removed gets its earlier value back.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sysctls: BTreeMap<String, NumberOrText>,
    /// Kernel modules by name, such as br_netfilter. Each is loaded at once and at every boot.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200), inner(length(max = 55), pattern(NAME_PATTERN)))]
    #[schemars(extend("x-kubernetes-list-type" = "set"))]
    pub kernel_modules: Vec<String>,
    /// Arguments for the kernel's command line, such as nosmt. A change drains and reboots each
    /// node.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200), inner(length(min = 1)))]
    pub kernel_arguments: Vec<String>,
    /// Certificate authorities that the host trusts. A change runs the distribution's trust tool
    /// and restarts the container runtime, whose containers keep running.
    #[serde(rename = "trustedCAs", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub trusted_cas: Vec<TrustedCa>,
    /// Mirrors from which the container runtime pulls images. They are written for whatever the
    /// host runs: containerd, CRI-O, k3s or RKE2.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["registry"]))]
    pub registry_mirrors: Vec<RegistryMirror>,
    /// Users who can log in with SSH keys. A user that the host lacks is created. When it is
    /// removed it is locked, and keeps its home. A user that the host already had only gains and
    /// loses the groups and the keys.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub users: Vec<NodeUser>,
    /// Packages, which apt or dnf installs from the host's repositories. A file of this config may add
    /// a repository. A package that is removed here leaves the host, unless the host had it before or
    /// another package depends on it. A node reboots only if its operating system then asks for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub packages: Vec<NodePackage>,
    /// Commands that must succeed on a node after each of its updates. If one does not, the node
    /// undoes the update and fails, which stops a rollout at its canary.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub checks: Vec<NodeCheck>,
    /// Commands that a node runs at certain points of each turn, whether that is for a config, a
    /// reboot or patches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hooks: Option<NodeHooks>,
}

/// A file, a directory, a link, or a block of lines in a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["path"]))]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.text), has(self.base64), has(self.template), has(self.configMapKeyRef), has(self.secretKeyRef), has(self.block), has(self.directory) && self.directory, has(self.link)].exists_one(given, given)",
        "message": "give exactly one of text, base64, template, configMapKeyRef, secretKeyRef, block, directory and link",
    },
    {
        "rule": "!has(self.block) || !(has(self.mode) || has(self.owner) || has(self.group))",
        "message": "a block leaves the mode and the owner of its file alone; remove mode, owner and group",
    },
]))]
#[non_exhaustive]
pub struct NodeFile {
    /// The absolute path on the host. Missing directories above it are created.
    #[schemars(length(max = 4095), pattern(PATH_PATTERN))]
    pub path: String,
    /// The file's contents, exactly as they are written here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The file's contents in base64, for a file that is not text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base64: Option<String>,
    /// The file's contents as a Jinja template, such as "{{ node.labels.rack }}". It sees node.name,
    /// node.labels, node.annotations, node.addresses, host.os.id, host.os.version, host.os.name,
    /// host.architecture, host.distribution and host.runtime. A value that a node lacks fails that
    /// node, unless the filter default gives one. A node whose output changes takes a turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 65536))]
    pub template: Option<String>,
    /// The file's contents come from this key of a ConfigMap. A change to it is rolled out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map_key_ref: Option<DataKeyReference>,
    /// The file's contents come from this key of a Secret. Only the nodes of the pools can read
    /// them. A change to the Secret is rolled out, and a rollback brings the old value back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_key_ref: Option<DataKeyReference>,
    /// Lines to keep in a file that others own, such as /etc/hosts. They stand between two comment
    /// lines at its end, and the rest of the file is left alone. A missing file is created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block: Option<String>,
    /// What begins a comment in the file of a block. The default is #.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 10))]
    pub comment_prefix: Option<String>,
    /// If true, the path is a directory.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub directory: bool,
    /// The path is a symbolic link to this target.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub link: Option<String>,
    /// The permissions in octal, such as "0640". The default is 0644, or 0600 for a file from a
    /// Secret, or 0755 for a directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "mode_schema")]
    pub mode: Option<NumberOrText>,
    /// The user that owns the path, by name or by number. The default is root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<NumberOrText>,
    /// The group that owns the path, by name or by number. The default is root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<NumberOrText>,
    /// What a node does when the entry is added, changed or removed. Without this, the cluster's
    /// nodeDisruptionPolicy decides, and if no rule covers the path, the file is only written. An
    /// empty onChange means that the file is only written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_change: Option<OnChange>,
}

fn mode_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "x-kubernetes-int-or-string": true,
        "pattern": "^0?[0-7]{3}$",
        "minimum": 0,
        "maximum": 0o777,
    })
}

/// A value that may be written with or without quotes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a string, or a whole number that fits in 63 bits"
)]
pub enum NumberOrText {
    /// A whole number.
    Number(i64),
    /// A string.
    Text(String),
}

impl JsonSchema for NumberOrText {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "NumberOrText".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        crate::schema::int_or_string(generator)
    }
}

/// One key of a Secret or a ConfigMap in the controller's namespace.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[non_exhaustive]
pub struct DataKeyReference {
    /// The name of the object, which must be in the controller's namespace. By default that is
    /// machine-config-system.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The key in the object's data.
    #[schemars(length(max = 253), pattern("^[-._a-zA-Z0-9]+$"))]
    pub key: String,
}

/// What a node does to make a change take effect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct OnChange {
    /// If true, the node's pods are evicted before the change is written.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drain: bool,
    /// If true, systemd reads its unit files again. It does so anyway before a reload or a restart.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub daemon_reload: bool,
    /// The units to reload, by their full names, such as nginx.service.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20), inner(length(max = 253), pattern(UNIT_PATTERN)))]
    pub reload: Vec<String>,
    /// The units to restart, by their full names, such as chrony.service.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20), inner(length(max = 253), pattern(UNIT_PATTERN)))]
    pub restart: Vec<String>,
    /// If true, the node is drained and rebooted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reboot: bool,
}

/// A systemd unit, which may be one that the host already has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name"]))]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(has(self.masked) && self.masked && has(self.state) && self.state == 'started')",
    "message": "a masked unit cannot be started; remove masked or state",
}]))]
#[non_exhaustive]
pub struct NodeUnit {
    /// The unit's full name, such as iscsid.service.
    #[schemars(length(max = 253), pattern(UNIT_PATTERN))]
    pub name: String,
    /// The text of the unit file. Without it, the host's own unit file stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Drop-ins, which change single settings of the unit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub dropins: Vec<NodeDropin>,
    /// Whether systemd starts the unit at boot. Without this, the host's own setting stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Whether the unit is masked, so that nothing can start it. Without this, the host's own
    /// setting stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub masked: Option<bool>,
    /// Whether the unit must be started or stopped. Without this, it stays as it is. When the state
    /// is removed, the unit goes back to the one that it had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<UnitState>,
    /// What a node does after a change to the text, the drop-ins, enabled or masked, instead of
    /// restarting the unit if it runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_change: Option<OnChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[expect(
    missing_docs,
    reason = "a CRD cannot describe single values, so the field describes them all"
)]
pub enum UnitState {
    Started,
    Stopped,
}

/// A drop-in of a systemd unit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NodeDropin {
    /// The drop-in's file name, such as 10-limits.conf.
    #[schemars(length(max = 253), pattern(r"^[^/]+\.conf$"))]
    pub name: String,
    /// The drop-in's text. An empty one hides any other drop-in of its name.
    pub text: String,
}

/// One or more certificate authorities.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name"]))]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.text) != has(self.configMapKeyRef)",
    "message": "give exactly one of text and configMapKeyRef",
}]))]
#[non_exhaustive]
pub struct TrustedCa {
    /// A name of your choice, such as corp.
    #[schemars(length(max = 63), pattern(NAME_PATTERN))]
    pub name: String,
    /// The certificates in PEM format.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The certificates come from this key of a ConfigMap, in PEM format.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map_key_ref: Option<DataKeyReference>,
    /// What a node does besides restarting its container runtime, such as restarting another
    /// service that reads the authorities only when it starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_change: Option<OnChange>,
}

/// The mirrors of one registry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RegistryMirror {
    /// The registry as an image's name gives it, such as docker.io or registry.example.com:5000.
    /// CRI-O also takes a part of one, such as quay.io/team, and a pattern such as *.example.com.
    #[schemars(length(min = 1, max = 253))]
    pub registry: String,
    /// The mirrors' URLs, such as https://mirror.example.com. They are tried in this order, and then
    /// the registry itself. A path in a URL is put in front of each image's name.
    #[schemars(
        length(min = 1, max = 20),
        inner(length(max = 500), pattern("^https?://."))
    )]
    pub mirrors: Vec<String>,
}

/// A user of the host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name"]))]
#[non_exhaustive]
pub struct NodeUser {
    /// The name with which the user logs in.
    #[schemars(length(max = 32), pattern(ACCOUNT_PATTERN))]
    pub name: String,
    /// Further groups of the user, such as sudo or wheel. The host must have them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(max = 32), pattern(ACCOUNT_PATTERN)))]
    pub groups: Vec<String>,
    /// Public SSH keys, each as one line of authorized_keys. The user's other keys stay.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200), inner(length(min = 1)))]
    pub ssh_keys: Vec<String>,
    /// The number of the user, if it has to be created. By default each host takes its first free
    /// one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "uid_schema")]
    pub uid: Option<u32>,
    /// The login shell of a user that is created. The default is /bin/bash, or /bin/sh on a host
    /// that lacks it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(PATH_PATTERN))]
    pub shell: Option<String>,
}

fn uid_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "integer", "minimum": 1, "maximum": i32::MAX})
}

/// A package of the host's distribution.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NodePackage {
    /// The package's name, such as nfs-common.
    #[schemars(length(max = 100), pattern(PACKAGE_PATTERN))]
    pub name: String,
    /// The version as the package manager writes it, such as "2.1.8-1". It is installed and held.
    /// Without it, any version will do, and patching may upgrade the package.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100), pattern(VERSION_PATTERN))]
    pub version: Option<String>,
}

/// The commands for each point of a turn. Those of one NodeConfig run in the order of their list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeHooks {
    /// These run before a node is drained. While one fails, the node keeps its pods, says why, and
    /// tries again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub before_drain: Vec<NodeHook>,
    /// These run on the drained node, just before its reboot. If one fails, the node undoes the update
    /// and fails.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub before_reboot: Vec<NodeHook>,
    /// These run when the update has passed its checks, before the node gets pods again. If one fails,
    /// the node undoes the update and fails.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub after_update: Vec<NodeHook>,
}

/// A command that is a part of each turn. It may be run again after a crash, so it must be safe to
/// repeat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NodeHook {
    /// A name of your choice, which a failure quotes.
    #[schemars(length(max = 63), pattern(NAME_PATTERN))]
    pub name: String,
    /// The program and its arguments, such as [/usr/local/bin/flush, --all]. It runs on the host as
    /// root, and without a shell. Any exit status but 0 is a failure.
    #[schemars(length(min = 1, max = 100))]
    pub command: Vec<String>,
    /// How long the command may take before it is killed and counts as failed, such as 5m. The
    /// default is 1m, and the most is 1h.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION_PATTERN))]
    pub timeout: Option<String>,
}

/// A command that shows whether a node works.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NodeCheck {
    /// A name of your choice, which a failure quotes.
    #[schemars(length(max = 63), pattern(NAME_PATTERN))]
    pub name: String,
    /// The program and its arguments, such as [getent, hosts, example.com]. It runs on the host as
    /// root, and without a shell. The exit status 0 is a pass.
    #[schemars(length(min = 1, max = 100))]
    pub command: Vec<String>,
    /// How long the check has to pass, such as 30s. Until then it is repeated every second. The
    /// default is 10s, and the most is 10m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION_PATTERN))]
    pub timeout: Option<String>,
}

/// Whether the config is valid, and whether the nodes have it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeConfigStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// Accepted is True if the config is valid and conflicts with no other. While it is False, the
    /// config's pools keep what they have. Applied is True once every node of those pools has it.
    pub conditions: Conditions,
}
