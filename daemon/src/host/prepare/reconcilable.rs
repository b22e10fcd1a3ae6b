//! Checks that a config is valid, and that this host can move to it from its current config.

use anyhow::{anyhow, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::listing;
use mco_render::{FipsMode, HostConfig, Source};

use super::request::UpdateRequest;
use crate::os_update;
use crate::rootfs::Root;

/// Returns the requested config, parsed. An error means that this host can never take it.
pub(super) fn check(
    root: &Root,
    old: &HostConfig,
    request: &UpdateRequest,
) -> anyhow::Result<HostConfig> {
    let new = validate(request)?;

    let overrides = &request.settings.irreconcilable_validation_overrides;
    let irreconcilable = new.irreconcilable_changes(old, overrides, read_fips_mode(root)?);
    ensure!(irreconcilable.is_empty(), list_problems(&irreconcilable));

    os_update::check_supported(root, old, &new)?;
    Ok(new)
}

/// Repeats the renderer's checks, because anyone who can annotate a Node can name a MachineConfig
/// that the renderer has never seen.
fn validate(request: &UpdateRequest) -> anyhow::Result<HostConfig> {
    let metadata = ObjectMeta {
        name: Some(request.name.clone()),
        ..ObjectMeta::default()
    };
    let source = Source::read(&metadata, &request.spec);
    let mut errors = Vec::new();
    for diagnostic in source.diagnostics() {
        if diagnostic.is_error() {
            errors.push(diagnostic);
        }
    }
    ensure!(errors.is_empty(), list_problems(&errors));

    HostConfig::read(&request.name, &request.spec).map_err(|errors| list_problems(&errors))
}

fn read_fips_mode(root: &Root) -> anyhow::Result<FipsMode> {
    let flag = root.read("/proc/sys/crypto/fips_enabled")?;
    match flag.unwrap_or_default().trim() {
        "1" => Ok(FipsMode::Enabled),
        _ => Ok(FipsMode::Disabled),
    }
}

fn list_problems(problems: &[impl ToString]) -> anyhow::Error {
    let lines = problems.iter().map(ToString::to_string);
    anyhow!(listing(lines, problems.len(), "\n"))
}
