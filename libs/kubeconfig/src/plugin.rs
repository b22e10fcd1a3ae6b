//! Runs a kubeconfig's `exec` plugin, which prints a credential.

use std::io::{self, ErrorKind, IsTerminal};
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow, bail};
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::credential::{Credential, bearer, certified_key};

/// The `status` of the ExecCredential that a plugin prints.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<String>,
}

/// Runs the plugin, and blocks until it ends. An error has no source, so that callers which show
/// only an error's root cause still name the plugin.
pub(crate) fn run(plugin: &ExecConfig) -> anyhow::Result<Credential> {
    // The arguments may hold a secret, so a message names only the program.
    let program = plugin.command.as_deref().unwrap_or_default();
    let credential = output_of(program, plugin).and_then(|output| parse_output(&output));
    credential.map_err(|error| anyhow!("cannot log in with the plugin {program:?}: {error:#}"))
}

fn output_of(program: &str, plugin: &ExecConfig) -> anyhow::Result<Vec<u8>> {
    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten());
    for variable in plugin.env.iter().flatten() {
        if let Some(name) = variable.get("name") {
            command.env(name, variable.get("value").map_or("", String::as_str));
        }
    }

    // Input that is not from a terminal is meant for us, as with `-f -`.
    let is_interactive = is_interactive(plugin)?;
    if is_interactive {
        command.stdin(Stdio::inherit());
    } else {
        command.stdin(Stdio::null());
    }
    // Even without a terminal, a plugin may print a link that the user has to open.
    command.stderr(Stdio::inherit());
    command.env("KUBERNETES_EXEC_INFO", exec_info(plugin, is_interactive));

    match command.output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => bail!("it ended with {}", output.status),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("it was not found; {}", install_hint(plugin))
        }
        Err(error) => Err(error.into()),
    }
}

fn is_interactive(plugin: &ExecConfig) -> anyhow::Result<bool> {
    let has_terminal = io::stdin().is_terminal();
    match plugin.interactive_mode {
        Some(ExecInteractiveMode::Never) => Ok(false),
        Some(ExecInteractiveMode::Always) if !has_terminal => {
            bail!("its interactiveMode is Always, and standard input is not a terminal")
        }
        _ => Ok(has_terminal),
    }
}

fn exec_info(plugin: &ExecConfig, is_interactive: bool) -> String {
    let mut info = json!({
        "apiVersion": plugin.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if let Some(cluster) = &plugin.cluster {
        info["spec"]["cluster"] = json!(cluster);
    }
    info.to_string()
}

/// The kubeconfig's `installHint`, on one line.
fn install_hint(plugin: &ExecConfig) -> String {
    let hint = plugin.install_hint.as_deref().unwrap_or_default();
    let hint = hint.replace(char::is_control, " ");
    let words: Vec<&str> = hint.split_whitespace().collect();
    if words.is_empty() {
        return "install it".into();
    }
    words.join(" ")
}

fn parse_output(output: &[u8]) -> anyhow::Result<Credential> {
    // The parsers' messages are dropped, because they quote the output.
    let as_json = serde_json::from_slice::<Value>(output).ok();
    let document = as_json.or_else(|| serde_saphyr::from_slice(output).ok());
    let Ok(status) = Status::deserialize(&document.unwrap_or_default()["status"]) else {
        bail!("it did not print an ExecCredential with a status");
    };

    let non_empty = |text: Option<String>| text.filter(|text| !text.is_empty());
    let token = non_empty(status.token);
    let certificate = match non_empty(status.client_certificate_data) {
        Some(chain) => {
            let key = status.client_key_data.unwrap_or_default();
            Some(certified_key(chain.as_bytes(), key.as_bytes())?)
        }
        None if token.is_none() => bail!("it printed neither a token nor a certificate"),
        None => None,
    };
    let expires = match status.expiration_timestamp {
        // A plugin in Go prints its language's zero time for a credential that does not expire.
        Some(time) if time.starts_with("0001-01-01") => None,
        Some(time) => Some(time.parse().context("its expirationTimestamp is no time")?),
        None => None,
    };

    Ok(Credential {
        bearer: token.as_deref().map(bearer).transpose()?,
        certificate,
        expires,
    })
}
