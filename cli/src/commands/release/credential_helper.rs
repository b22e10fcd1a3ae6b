//! Asks a program `docker-credential-<name>` for a login. Docker Desktop and the registries of the
//! large clouds keep their logins in such helpers, and not in a file.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, ensure};
use mco_release::{Credentials, PullSpec};
use serde_json::{Value, json};

/// The name under which `docker login` stores the login for Docker Hub.
const DOCKER_HUB_SERVER: &str = "https://index.docker.io/v1/";
/// With this as the user's name, a helper's secret is an identity token and not a password.
const IDENTITY_TOKEN_USER: &str = "<token>";
/// What a helper prints when it has no login for a server.
const NOT_FOUND: &str = "credentials not found";

pub(super) struct CredentialHelper<'a> {
    program: String,
    /// The registry, as the helper knows it.
    server: &'a str,
}

impl<'a> CredentialHelper<'a> {
    /// The helper that a file of logins names for the registry of `image`, or for all registries.
    pub(super) fn named_in(json: &[u8], image: &'a PullSpec) -> Option<Self> {
        let file: Value = serde_json::from_slice(json).ok()?;
        let helpers = &file["credHelpers"];
        let server = match image.registry() {
            "docker.io" if helpers["docker.io"].is_null() => DOCKER_HUB_SERVER,
            registry => registry,
        };

        let name = helpers[server].as_str().or(file["credsStore"].as_str())?;
        // With a slash, the program's name would be a path, and would not be looked up in `PATH`.
        if name.is_empty() || name.contains('/') {
            return None;
        }
        Some(Self {
            program: format!("docker-credential-{name}"),
            server,
        })
    }

    /// Returns `None` if the helper has no login. An error does not quote what the helper printed.
    pub(super) fn get_login(&self) -> anyhow::Result<Option<Credentials>> {
        let program = &self.program;
        let output = self
            .run()
            .with_context(|| format!("cannot run {program:?}"))?;
        if String::from_utf8_lossy(&output.stdout).starts_with(NOT_FOUND) {
            return Ok(None);
        }
        ensure!(
            output.status.success(),
            "{program:?} ended with {}",
            output.status
        );

        let reply: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let secret = reply["Secret"].as_str();
        let secret = secret.with_context(|| format!("{program:?} did not print a login"))?;
        let entry = match reply["Username"].as_str() {
            _ if secret.is_empty() => return Ok(None),
            Some(IDENTITY_TOKEN_USER) => json!({"identitytoken": secret}),
            username => json!({"username": username, "password": secret}),
        };
        let file = json!({"auths": {self.server: entry}});
        Ok(Some(Credentials::parse(file.to_string().as_bytes())?))
    }

    fn run(&self) -> std::io::Result<Output> {
        let mut child = Command::new(&self.program)
            .arg("get")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        if let Some(mut stdin) = child.stdin.take() {
            // A helper may end without reading. Its exit status then says whether it has failed.
            let _ = stdin.write_all(self.server.as_bytes());
        }
        child.wait_with_output()
    }
}
