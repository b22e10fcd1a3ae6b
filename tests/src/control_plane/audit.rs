//! The API server's audit log, from which tests learn what our programs wrote.

use std::fs;
use std::path::Path;

use anyhow::Context;
use serde::Deserialize;
use serde_json::json;

pub(super) const POLICY_FILE: &str = "audit-policy.json";
pub(super) const LOG_FILE: &str = "audit.jsonl";

/// The user name of one of our programs is this prefix and `operator`, `controller` or `daemon`.
const ACCOUNT_PREFIX: &str = "system:serviceaccount:machine-config-system:machine-config-";

/// A write that one of our programs sent.
#[derive(Clone, Debug)]
pub struct Write {
    /// `operator`, `controller`, `daemon` or `standby`.
    pub user: String,
    /// The resource, with its subresource after a slash.
    pub resource: String,
    /// The object's name.
    pub name: String,
    /// Whether the API server accepted the write.
    pub succeeded: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuditEvent {
    user: User,
    #[serde(default)]
    object_ref: ObjectReference,
    #[serde(default)]
    response_status: ResponseStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseStatus {
    code: u16,
}

#[derive(Deserialize)]
struct User {
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ObjectReference {
    resource: String,
    subresource: Option<String>,
    name: String,
}

/// Writes a policy that logs the writes of our programs and of the user `standby`.
pub(super) fn write_policy(folder: &Path) -> anyhow::Result<()> {
    let users = [
        format!("{ACCOUNT_PREFIX}operator"),
        format!("{ACCOUNT_PREFIX}controller"),
        format!("{ACCOUNT_PREFIX}daemon"),
        "standby".to_owned(),
    ];
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            // An access review is sent as a `create`, but stores nothing.
            {"level": "None", "resources": [{"group": "authorization.k8s.io"}]},
            {"level": "Metadata", "users": users, "verbs": ["create", "update", "patch", "delete"]},
        ],
    });
    fs::write(folder.join(POLICY_FILE), policy.to_string())?;
    Ok(())
}

/// Every write in the log, in the order in which they finished.
pub(super) fn read_writes(folder: &Path) -> anyhow::Result<Vec<Write>> {
    let log = fs::read(folder.join(LOG_FILE)).context("cannot read the audit log")?;

    let mut writes = Vec::new();
    for event in serde_json::Deserializer::from_slice(&log).into_iter::<AuditEvent>() {
        match event {
            Ok(event) => writes.push(Write::from(event)),
            // The API server is in the middle of writing the last line.
            Err(error) if error.is_eof() => break,
            Err(error) => return Err(error).context("cannot parse the audit log"),
        }
    }
    Ok(writes)
}

impl From<AuditEvent> for Write {
    fn from(event: AuditEvent) -> Self {
        let object = event.object_ref;
        let resource = match object.subresource {
            Some(subresource) => format!("{}/{subresource}", object.resource),
            None => object.resource,
        };
        Self {
            user: event.user.username.replace(ACCOUNT_PREFIX, ""),
            resource,
            name: object.name,
            succeeded: (200..300).contains(&event.response_status.code),
        }
    }
}
