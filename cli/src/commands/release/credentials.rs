//! Finds the logins for registries, in the places where podman and docker keep them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::bail;
use mco_release::Credentials;

/// `flag` is the file that `--registry-config` names. Having no logins at all is not an error.
pub(super) fn load_credentials(flag: Option<&Path>) -> anyhow::Result<Credentials> {
    let Some(path) = find_logins(flag) else {
        return Ok(Credentials::default());
    };
    match read_credentials(&path) {
        Ok(credentials) => Ok(credentials),
        Err(error) => bail!(
            "cannot use the logins in {path:?}: {error}; name another file with --registry-config"
        ),
    }
}

fn read_credentials(path: &Path) -> anyhow::Result<Credentials> {
    Credentials::parse(&fs::read(path)?)
}

/// A file that the user has named must exist, while the usual ones are used only if they do.
fn find_logins(flag: Option<&Path>) -> Option<PathBuf> {
    if let Some(path) = flag {
        return Some(path.to_owned());
    }
    if let Some(path) = path_from_env("REGISTRY_AUTH_FILE") {
        return Some(path);
    }
    if let Some(path) = podman_logins()
        && path.is_file()
    {
        return Some(path);
    }
    docker_logins().filter(|path| path.is_file())
}

fn podman_logins() -> Option<PathBuf> {
    Some(path_from_env("XDG_RUNTIME_DIR")?.join("containers/auth.json"))
}

fn docker_logins() -> Option<PathBuf> {
    match path_from_env("DOCKER_CONFIG") {
        Some(folder) => Some(folder.join("config.json")),
        None => Some(path_from_env("HOME")?.join(".docker/config.json")),
    }
}

fn path_from_env(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from)
}
