//! The pairs of configs between which the tests switch a node.

use mco_tests::FolderHost;
use rcgen::generate_simple_self_signed;
use serde_json::{Value, json};

use crate::support::*;

/// The kind of object that holds the configs. From the old config to the new one, each item that
/// the kind has and that a folder can hold is added, changed or removed.
#[derive(Clone, Copy)]
pub(super) enum Configs {
    MachineConfigs,
    NodeConfigs,
}

impl Configs {
    /// Gives the host and the cluster what the configs expect to find.
    pub(super) async fn prepare(self, cluster: &Cluster, host: &FolderHost) {
        host.write("/etc/theirs", "original").unwrap();
        host.write("/etc/z/.keep", "").unwrap();
        if let Self::NodeConfigs = self {
            host.write("/etc/hosts", "127.0.0.1 localhost\n").unwrap();
            // Plain files stand in for the kernel's.
            host.write("/proc/sys/vm/swappiness", "60\n").unwrap();
            host.write("/sys/module/dummy/refcnt", "0\n").unwrap();
            cluster.apply(token_secret("old", "one")).await;
            cluster.apply(token_secret("new", "two")).await;
        }
    }

    pub(super) fn old_and_new(self) -> [Value; 2] {
        match self {
            Self::MachineConfigs => {
                [old_sections(), new_sections()].map(|sections| worker_config("50-all", sections))
            }
            Self::NodeConfigs => [old_spec(), new_spec()].map(|spec| node_config("all", spec)),
        }
    }

    /// Parts of the log lines of steps that a switch must take.
    pub(super) fn kinds_of_step(self) -> &'static [&'static str] {
        match self {
            Self::MachineConfigs => &[
                "annotated",
                "staged \"/etc/changed\"",
                "removed \"/etc/gone\"",
                "wrote \"/etc/shadow\"",
                "state.json",
            ],
            Self::NodeConfigs => &[
                "/etc/hosts",
                "/etc/token",
                "/etc/shadow",
                "/etc/group",
                "authorized_keys",
                "vm.swappiness",
                "modules-load.d",
                "mco-rs-corp",
            ],
        }
    }
}

fn old_sections() -> Value {
    let files = [
        file("/etc/changed", &"old".repeat(9000)),
        file("/etc/gone", "old"),
        file("/etc/kind", "a file"),
    ];
    let user = json!({"name": "core", "passwordHash": "$6$old"});
    json!({"storage": {"files": files}, "passwd": {"users": [user]}})
}

fn new_sections() -> Value {
    let files = [
        file("/etc/changed", "new"),
        // A file of the old config becomes a directory.
        file("/etc/kind/below", ""),
        // The host had this file before any config.
        file("/etc/theirs", ""),
        file("/etc/z/last", &"new".repeat(9000)),
    ];
    let link = json!({"path": "/etc/link", "target": "changed"});
    let unit = json!({
        "name": "a.service",
        "enabled": true,
        "contents": "[Install]\nWantedBy=a.target",
    });
    let user = json!({"name": "core", "passwordHash": "$6$new", "sshAuthorizedKeys": ["key"]});
    json!({
        "storage": {"files": files, "links": [link]},
        "systemd": {"units": [unit]},
        "passwd": {"users": [user]},
    })
}

fn old_spec() -> Value {
    let files = json!([
        {"path": "/etc/changed", "text": "old".repeat(9000)},
        {"path": "/etc/hosts", "block": "10.0.0.1 old\n"},
        token_file("/etc/token", "old"),
    ]);
    json!({"files": files})
}

fn new_spec() -> Value {
    let authority = generate_simple_self_signed(["corp.test".to_owned()]).unwrap();
    let files = json!([
        {"path": "/etc/changed", "template": "{{ node.name }}"},
        {"path": "/etc/hosts", "block": "10.0.0.2 new\n"},
        {"path": "/etc/made-for-a-block", "block": "new\n"},
        token_file("/etc/token", "new"),
        {"path": "/etc/z/last", "text": "new".repeat(9000)},
    ]);
    json!({
        "files": files,
        "sysctls": {"vm.swappiness": "10"},
        "kernelModules": ["dummy"],
        "trustedCAs": [{"name": "corp", "text": authority.cert.pem()}],
        "users": [{"name": "ops", "groups": ["core"], "sshKeys": [SSH_KEY]}],
    })
}
