//! Builds the client from the flags and the environment.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use http::HeaderValue;
use http::header::USER_AGENT;
use kube::Config;
use kube::config::Kubeconfig;
use mco_kubeconfig::{ClientFactory, read_file, read_from_env, select_context};

use crate::api::cluster::Cluster;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Builds the client of the program `name`. No request is sent yet.
pub(super) async fn connect(
    kubeconfig: Option<&Path>,
    name: &'static str,
    version: &str,
) -> anyhow::Result<Cluster> {
    let mut config = find_config(kubeconfig)?;

    // The client's own retries have no overall deadline, so they would stall renewals of the Lease.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    let user_agent = HeaderValue::try_from(format!("{name}/{version}"))
        .context("the build version is not plain text")?;
    config.headers.push((USER_AGENT, user_agent));

    let remedy = "mend the kubeconfig's certificates or credentials";
    let clients = ClientFactory::new(config).await.context(remedy)?;
    Cluster::new(clients, name).context(remedy)
}

/// Takes the first of `--kubeconfig`, the pod's service account and `$KUBECONFIG`.
///
/// Unlike kubectl, this never falls back to `~/.kube/config`. These programs reboot nodes, so they
/// must not reach a cluster by accident.
fn find_config(kubeconfig_flag: Option<&Path>) -> anyhow::Result<Config> {
    if let Some(path) = kubeconfig_flag {
        return current_context(read_file(path))
            .with_context(|| format!("mend --kubeconfig {path:?}"));
    }

    if let Ok(config) = Config::incluster() {
        return Ok(config);
    }

    let Some(file) = read_from_env() else {
        bail!(
            "not running in a cluster, and no kubeconfig was given; pass --kubeconfig or set \
             KUBECONFIG"
        );
    };
    current_context(file).context("mend the file in KUBECONFIG")
}

fn current_context(kubeconfig: anyhow::Result<Kubeconfig>) -> anyhow::Result<Config> {
    select_context(&kubeconfig?, None)
}
