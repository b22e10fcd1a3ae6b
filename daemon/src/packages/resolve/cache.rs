//! Remembers how resolving has ended, so that the same request does not download everything again.
//!
//! An update is prepared once more after its drain, and must then need no repository. One that cannot
//! be prepared is tried again every minute, which would be hard on the repositories.

use std::time::Duration;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{PackageRequest, ResolvedPackages};
use crate::packages::inventory::Inventory;
use crate::packages::workspace::{ToolFailure, Workspace};
use crate::rootfs::sha256;

/// This is among the downloads, and goes when they do.
const SUCCESS: &str = "downloads/resolved.json";
const FAILURE: &str = "failure.json";

/// A failed try is followed by a pause this many times as long as the try took.
const PAUSE_FACTOR: u32 = 5;
const MAX_PAUSE: Duration = Duration::from_secs(30 * 60);

#[derive(Serialize, Deserialize)]
struct Success {
    input_hash: String,
    resolved: ResolvedPackages,
}

#[derive(Serialize, Deserialize)]
struct Failure {
    input_hash: String,
    next_try: Timestamp,
    message: String,
    output: String,
}

/// Calls `resolve`, unless its result for this request and these packages is known.
pub(super) fn resolve_once(
    workspace: &Workspace,
    request: &PackageRequest,
    inventory: &Inventory,
    resolve: impl FnOnce() -> anyhow::Result<ResolvedPackages>,
) -> anyhow::Result<ResolvedPackages> {
    let input_hash = hash_input(request, inventory)?;
    if let Some(success) = read::<Success>(workspace, SUCCESS)
        && success.input_hash == input_hash
    {
        return Ok(success.resolved);
    }
    let began = Timestamp::now();
    if let Some(failure) = read::<Failure>(workspace, FAILURE)
        && failure.input_hash == input_hash
        && began < failure.next_try
    {
        return Err(failure.into_error());
    }

    forget(workspace)?;
    workspace.remove_downloads()?;
    match resolve() {
        Ok(resolved) => {
            workspace.sync_downloads()?;
            let success = Success {
                input_hash,
                resolved,
            };
            workspace.write(SUCCESS, &serde_json::to_vec(&success)?)?;
            Ok(success.resolved)
        }
        Err(error) => {
            let failure = Failure::new(input_hash, &error, began);
            // The downloads may have filled the disk, and that error is the one to report.
            let _ = workspace.write(FAILURE, &serde_json::to_vec(&failure)?);
            Err(error)
        }
    }
}

/// Makes sure that the next request asks the repositories again.
pub(in crate::packages) fn forget(workspace: &Workspace) -> anyhow::Result<()> {
    workspace.root.remove(&workspace.path(SUCCESS))?;
    workspace.root.remove(&workspace.path(FAILURE))
}

impl Failure {
    fn new(input_hash: String, error: &anyhow::Error, began: Timestamp) -> Self {
        let now = Timestamp::now();
        let pause = now.duration_since(began).unsigned_abs() * PAUSE_FACTOR;
        let tool = error.downcast_ref::<ToolFailure>();
        Self {
            input_hash,
            next_try: now + pause.min(MAX_PAUSE),
            message: format!("{error:#}"),
            output: tool.map(|tool| tool.output.clone()).unwrap_or_default(),
        }
    }

    fn into_error(self) -> anyhow::Error {
        anyhow::Error::new(ToolFailure {
            summary: self.message,
            output: self.output,
        })
    }
}

fn hash_input(request: &PackageRequest, inventory: &Inventory) -> anyhow::Result<String> {
    let mut file_hashes = Vec::new();
    for (path, contents) in request.future_files {
        file_hashes.push((path, contents.as_deref().map(sha256).transpose()?));
    }
    let input = serde_json::json!({
        "wanted": request.wanted.packages,
        "managed": request.managed,
        "patch": request.patch,
        "files": file_hashes,
        "inventory": inventory,
    });
    Ok(sha256(input.to_string().as_bytes())?)
}

fn read<T: DeserializeOwned>(workspace: &Workspace, name: &str) -> Option<T> {
    let json = workspace.root.read(&workspace.path(name)).ok()??;
    serde_json::from_str(&json).ok()
}
