//! Finds the login for a registry, in the places where podman and docker keep it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::anyhow;
use mco_release::{Credentials, PullSpec};

use super::credential_helper::CredentialHelper;
use crate::output::Output;

/// `flag` is the file that `--registry-config` names. Having no login at all is not an error.
pub(super) fn load_credentials(
    flag: Option<&Path>,
    image: &PullSpec,
    output: &mut Output,
) -> anyhow::Result<Credentials> {
    // A file that the user names must exist, and is the only one that is read. It may be a pull
    // secret from a cluster, so it does not get to run a credential helper.
    let named = flag.map(Path::to_owned);
    if let Some(path) = named.or_else(|| path_from_env("REGISTRY_AUTH_FILE")) {
        let json = fs::read(&path).map_err(|error| unusable(&path, error))?;
        return parse(&path, &json);
    }

    for path in usual_files() {
        if let Some(credentials) = login_in_usual_file(&path, image, output)? {
            return Ok(credentials);
        }
    }
    Ok(Credentials::default())
}

/// The files that podman searches, in its order.
fn usual_files() -> Vec<PathBuf> {
    let in_home = |name: &str| Some(path_from_env("HOME")?.join(name));
    let user_id = rustix::process::getuid().as_raw();

    let mut files = vec![match path_from_env("XDG_RUNTIME_DIR") {
        Some(folder) => folder.join("containers/auth.json"),
        None => format!("/run/containers/{user_id}/auth.json").into(),
    }];
    if let Some(folder) = path_from_env("XDG_CONFIG_HOME").or_else(|| in_home(".config")) {
        files.push(folder.join("containers/auth.json"));
    }
    if let Some(folder) = path_from_env("DOCKER_CONFIG").or_else(|| in_home(".docker")) {
        files.push(folder.join("config.json"));
    }
    files
}

/// Returns `None` if neither the file nor its credential helper has a login for `image`.
fn login_in_usual_file(
    path: &Path,
    image: &PullSpec,
    output: &mut Output,
) -> anyhow::Result<Option<Credentials>> {
    let json = match fs::read(path) {
        Ok(json) => json,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        // After `su`, the variables can still point into another user's folders.
        Err(_) if !path.is_file() => return Ok(None),
        Err(error) => return Err(unusable(path, error)),
    };
    let credentials = parse(path, &json)?;

    if let Some(helper) = CredentialHelper::named_in(&json, image) {
        match helper.get_login() {
            Ok(Some(credentials)) => return Ok(Some(credentials)),
            Ok(None) => {}
            // A public image needs no login, so the command goes on.
            Err(error) => output.warn(
                &format!("{error:#}"),
                &format!("mend that helper, or remove it from {path:?}"),
            ),
        }
    }
    Ok(credentials.has_login_for(image).then_some(credentials))
}

fn parse(path: &Path, json: &[u8]) -> anyhow::Result<Credentials> {
    if json.trim_ascii().is_empty() {
        return Ok(Credentials::default());
    }
    Credentials::parse(json).map_err(|error| unusable(path, error))
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("cannot use the logins in {path:?}: {cause}; name another file with --registry-config")
}

/// An empty variable counts as unset.
fn path_from_env(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty())?;
    Some(value.into())
}
